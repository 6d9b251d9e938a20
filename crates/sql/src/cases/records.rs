//! Between a file's records and their bytes, in the formats of the source that has their topic.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_expr::Type;
use moldau_formats::serializers::Part;
use moldau_formats::{Import, Schema, SchemaType, Value, frame, json};
use moldau_streams::{Record, Window};

use super::compare::is_like;
use super::{Json, Verdict};
use crate::catalog::Catalog;
use crate::codec::{Codec, coerce, derive, fit, with_message};
use crate::error::{Result, invalid};
use crate::source::{Format, Source, WindowKind};
use crate::world::{RawRecord, SharedSchemas};

pub(super) struct Translator {
    source: Arc<Source>,
    schemas: SharedSchemas,
}

/// The schema of an entry of `topics`, if it has one.
pub(super) fn schema_in(
    topic: &Json,
    part: Part,
    usual: Option<SchemaType>,
) -> Verdict<Option<Schema>> {
    let Some(text) = topic.text(&format!("{}Schema", part.name())) else { return Ok(None) };
    let kind = usual.unwrap_or(
        match topic.text(&format!("{}Format", part.name())).map(|it| it.to_uppercase()).as_deref() {
            Some("JSON" | "JSON_SR") => SchemaType::Json,
            Some("PROTOBUF" | "PROTOBUF_NOSR") => SchemaType::Protobuf,
            _ => SchemaType::Avro,
        },
    );
    let is_bare_name = kind == SchemaType::Avro && !text.trim_start().starts_with(['{', '[', '"']);
    let import = |it: &Json| {
        Import::new(it.text("name").unwrap_or_default(), it.text("schema").unwrap_or_default())
    };
    let imports =
        Vec::from_iter(topic.list(&format!("{}SchemaReferences", part.name())).iter().map(import));
    Schema::parse_with(kind, &if is_bare_name { format!("{text:?}") } else { text }, &imports)
        .map(Some)
        .map_err(|it| format!("a topic's schema: {it}"))
}

impl Translator {
    pub(super) fn new(topic: &str, catalog: &Catalog, schemas: SharedSchemas) -> Verdict<Self> {
        let source = catalog
            .sources
            .values()
            .filter(|it| it.topic == topic)
            .min_by_key(|it| catalog.maker_of(&it.name).is_none());
        Ok(Self {
            source: source
                .ok_or_else(|| format!("no stream or table has the topic {topic}"))?
                .clone(),
            schemas,
        })
    }

    pub(super) fn record(&self, given: &Json) -> Verdict<RawRecord> {
        let encode = |part: Part| {
            self.encode(part, &given.at(part.name()).0)
                .map_err(|it| format!("the {} of the input {}: {it}", part.name(), given.0))
        };
        let mut record = Record::new(
            encode(Part::Key)?,
            encode(Part::Value)?,
            given.number("timestamp").unwrap_or(0),
        );
        if let (Some(key), Some(Window { start, end })) = (&mut record.key, window_in(given)) {
            let is_session = given
                .at("window")
                .text("type")
                .is_some_and(|it| it.eq_ignore_ascii_case("session"));
            key.extend(
                is_session.then_some(end).into_iter().chain([start]).flat_map(i64::to_be_bytes),
            );
        }
        record.headers = headers_in(given)?;
        Ok(record)
    }

    fn encode(&self, part: Part, value: &Value) -> Result<Option<Vec<u8>>> {
        let (codec, mut out) = (Codec::new(&self.source, part, &self.schemas), Vec::new());
        match (codec.encoding.format, codec.columns.types()) {
            _ if value.is_null() => return Ok(None),
            (Format::None, _) => return Ok(None),
            (Format::Json, _) => json::write(value, &mut out),
            (Format::Kafka, [ty]) if *ty != Type::Bytes => {
                _ = codec.write(&[coerce(value, ty)?], &mut out)?
            }
            (Format::Kafka | Format::Delimited, _) => out = value.to_text().into(),
            (format, _) => {
                let known =
                    if format.has_registry() { self.schemas.latest(&codec.subject)? } else { None };
                let (id, schema) = match known {
                    Some((id, schema)) => (Some(id), with_message(schema, &codec.encoding)?),
                    None => {
                        let schema = derive(&codec)?.ok_or_else(|| invalid("it has no schema"))?;
                        (
                            format
                                .has_registry()
                                .then(|| self.schemas.register(&codec.subject, &schema))
                                .transpose()?,
                            schema,
                        )
                    }
                };
                id.into_iter().for_each(|id| frame::begin(id, &schema, &mut out));
                match format {
                    Format::JsonSr => json::write(value, &mut out),
                    _ => schema.encode(&fit(value, &schema.to_type()?), &mut out)?,
                }
            }
        }
        Ok(Some(out))
    }

    fn decode(&self, part: Part, bytes: Option<&[u8]>) -> Result<Value> {
        let (codec, Some(bytes)) = (Codec::new(&self.source, part, &self.schemas), bytes) else {
            return Ok(Value::Null);
        };
        let is_empty = |it: &Value| *it == Value::Bytes(Vec::new());
        let whole = match (codec.encoding.format, codec.columns.types()) {
            (Format::Json, _) => return Ok(json::parse_exact(bytes)?.0),
            (Format::JsonSr, _) => return Ok(json::parse_exact(frame::split(bytes)?.1)?.0),
            (Format::Kafka, [ty]) if *ty != Type::Bytes => {
                let mut row = [Value::Null];
                codec.read(bytes, &[Some(0)], &mut row)?;
                std::mem::take(&mut row[0])
            }
            (Format::Kafka | Format::Delimited | Format::None, _) => {
                String::from_utf8_lossy(bytes).as_ref().into()
            }
            (Format::ProtobufNosr, _) => {
                derive(&codec)?.ok_or_else(|| invalid("it has no schema"))?.decode(bytes)?
            }
            (Format::Avro | Format::Protobuf, _) => {
                let (id, rest) = frame::split(bytes)?;
                frame::open(&self.schemas.by_id(id)?, rest)
                    .and_then(|(schema, payload)| schema.decode(payload))?
            }
        };
        Ok(match whole {
            Value::Struct(fields) => Value::Map(
                fields
                    .iter()
                    .map(|(name, it)| {
                        (name.into(), if is_empty(it) { Value::Null } else { it.clone() })
                    })
                    .collect(),
            ),
            other => other,
        })
    }

    /// Where `is_timeless`, an expected timestamp of 0 stands for any.
    pub(super) fn check(
        &self,
        expected: &Json,
        actual: &RawRecord,
        is_timeless: bool,
        is_exact: bool,
    ) -> Verdict {
        let (mut key, time) =
            (actual.key.as_deref(), |bytes: &[u8]| bytes.try_into().map_or(0, i64::from_be_bytes));
        let mut last_time = || {
            key.as_mut().and_then(|it| it.split_off(it.len().saturating_sub(8)..)).map_or(0, time)
        };
        let window = self.source.window.map(WindowKind::size).map(|size| {
            let start = last_time();
            Window {
                start,
                end: size.map_or_else(last_time, |it| start.saturating_add_unsigned(it)),
            }
        });
        let (key, value) =
            (self.decode(Part::Key, key)?, self.decode(Part::Value, actual.value.as_deref())?);
        let differences = [
            ("key", !is_like(&expected.at("key").0, &key, is_exact), key.to_string()),
            ("value", !is_like(&expected.at("value").0, &value, is_exact), value.to_string()),
            (
                "window",
                window_in(expected).is_some_and(|it| Some(it) != window),
                format!("{window:?}"),
            ),
            (
                "timestamp",
                expected
                    .number("timestamp")
                    .is_some_and(|it| it != actual.timestamp && !(it == 0 && is_timeless)),
                actual.timestamp.to_string(),
            ),
            ("headers", headers_in(expected)? != actual.headers, format!("{:?}", actual.headers)),
        ];
        differences.into_iter().find(|it| it.1).map_or(Ok(()), |(what, _, found)| {
            Err(format!("expected the {what} {}, and found {found}", expected.at(what).0))
        })
    }
}

fn window_in(record: &Json) -> Option<Window> {
    let window = record.at("window");
    Some(Window { start: window.number("start")?, end: window.number("end")? })
}

fn headers_in(record: &Json) -> Verdict<Vec<moldau_streams::Header>> {
    let header = |it: &Json| {
        let value = it.text("VALUE").map(|it| BASE64_STANDARD.decode(it)).transpose();
        Ok((
            it.text("KEY").unwrap_or_default(),
            value.map_err(|it| format!("a header's VALUE is not base64: {it}"))?,
        ))
    };
    record.list("headers").iter().map(header).collect()
}

/// Each topic that `outputs` name has to have exactly those, in their order.
pub(super) fn check_outputs(
    test: &Json,
    catalog: &Catalog,
    schemas: &SharedSchemas,
    is_exact: bool,
    mut read: impl FnMut(&str) -> Verdict<Vec<RawRecord>>,
) -> Verdict {
    let mut by_topic = std::collections::BTreeMap::<String, Vec<Json>>::new();
    test.list("outputs")
        .into_iter()
        .for_each(|it| by_topic.entry(it.text("topic").unwrap_or_default()).or_default().push(it));
    for (topic, expected) in by_topic {
        let (translator, actual, is_timeless) = (
            Translator::new(&topic, catalog, schemas.clone())?,
            read(&topic)?,
            test.list("inputs").is_empty(),
        );
        for (index, (expected, actual)) in expected.iter().zip(&actual).enumerate() {
            translator
                .check(expected, actual, is_timeless, is_exact)
                .map_err(|it| format!("record {index} of {topic}: {it}"))?;
        }
        if expected.len() != actual.len() {
            return Err(format!(
                "expected {} records in {topic}, and found {}",
                expected.len(),
                actual.len()
            ));
        }
    }
    Ok(())
}
