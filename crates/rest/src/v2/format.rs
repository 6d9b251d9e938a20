//! The five formats, which media types name.

use axum::http::HeaderValue;
use moldau_formats::SchemaType;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Binary,
    Json,
    Schema(SchemaType),
}

pub(super) const NAMES: &str = "binary, json, avro, jsonschema or protobuf";
const ALL: [(&str, Format); 5] = [
    ("binary", Format::Binary),
    ("json", Format::Json),
    ("avro", Format::Schema(SchemaType::Avro)),
    ("jsonschema", Format::Schema(SchemaType::Json)),
    ("protobuf", Format::Schema(SchemaType::Protobuf)),
];

impl Format {
    pub(super) fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|it| it.0.eq_ignore_ascii_case(name.trim())).map(|it| it.1)
    }

    /// Those that a `Content-Type` or an `Accept` names.
    pub(super) fn in_header(header: Option<&HeaderValue>) -> Vec<Self> {
        let text = header.and_then(|it| it.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
        ALL.iter().map(|it| it.1).filter(|it| text.contains(&it.media_type())).collect()
    }

    pub(super) fn media_type(self) -> String {
        let name = ALL.iter().find(|it| it.1 == self).map_or("", |it| it.0);
        format!("application/vnd.kafka.{name}.v2+json")
    }
}
