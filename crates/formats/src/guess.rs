//! What some bytes hold, where nobody has said.

use crate::{Schema, SchemaType, Value, frame, json};

/// A key, a value or a header, as well as it can be read.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Guess {
    /// `null`, `avro`, `protobuf`, `json schema`, `json`, `text`, or `hex` for any other bytes.
    pub format: &'static str,
    /// Those other bytes stay bytes.
    pub value: Value,
}

impl Guess {
    /// The id of the schema that they seem to name.
    pub fn schema_id(bytes: Option<&[u8]>) -> Option<i32> {
        bytes?
            .first()
            .filter(|it| **it == 0)
            .and_then(|_| frame::split(bytes?).ok())
            .map(|it| it.0)
            .filter(|it| *it > 0)
    }

    /// `schema` is the one with that id, if it could be had.
    pub fn of(bytes: Option<&[u8]>, schema: Option<&Schema>) -> Self {
        let Some(bytes) = bytes else { return Self { format: "null", value: Value::Null } };
        let by_schema = schema.and_then(|schema| {
            let (own, payload) = frame::open(schema, frame::split(bytes).ok()?.1).ok()?;
            let format = match schema.kind() {
                SchemaType::Avro => "avro",
                SchemaType::Protobuf => "protobuf",
                _ => "json schema",
            };
            Some((format, own.decode(payload).ok()?))
        });
        let is_nested = matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]);
        let as_json = || {
            is_nested
                .then(|| json::parse_exact(bytes).ok())
                .flatten()
                .filter(|it| it.1.trim_ascii().is_empty())
                .map(|it| ("json", it.0))
        };
        let as_text = || {
            str::from_utf8(bytes)
                .ok()
                .filter(|it| !it.contains(|it: char| it.is_control() && !it.is_whitespace()))
                .map(|it| ("text", it.into()))
        };
        let (format, value) = by_schema
            .or_else(as_json)
            .or_else(as_text)
            .unwrap_or_else(|| ("hex", Value::Bytes(bytes.into())));
        Self { format, value }
    }

    /// For people.
    pub fn text(&self) -> String {
        match &self.value {
            Value::Bytes(bytes) => {
                let digit = |half: u8| char::from(b"0123456789abcdef"[usize::from(half)]);
                bytes.iter().flat_map(|it| [' ', digit(it >> 4), digit(it & 15)]).skip(1).collect()
            }
            other => other.to_text(),
        }
    }
}
