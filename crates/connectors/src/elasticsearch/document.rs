//! A record as lines of a bulk request.

use std::borrow::Cow;

use moldau_connect::{Config, Error, Received, Record, Result, write_plain_json};
use moldau_formats::{Kind, Struct, Value, json};
use serde_json::{Value as Json, json};

use super::mapping;

const MAX_INDEX_CHARS: usize = 255;
const MAX_ID_BYTES: usize = 512;
const TIME_FIELD: &str = "@timestamp";

pub(super) struct Operation<'a> {
    pub(super) record: &'a Received,
    pub(super) index: String,
    pub(super) lines: Vec<u8>,
    /// The server itself refuses it if it comes twice, or after a later one.
    pub(super) is_versioned: bool,
}

/// The settings that say how.
pub(super) struct Rules {
    ignores_keys: Topics,
    ignores_schemas: Topics,
    is_upsert: bool,
    on_null: &'static str,
    has_compact_maps: bool,
    /// With `${topic}` in it.
    data_stream: Option<String>,
}

struct Topics {
    is_all: bool,
    names: Vec<String>,
}

impl Topics {
    fn new(config: &Config, key: &str) -> Self {
        Self { is_all: config.flag(key), names: config.list(&format!("topic.{key}")) }
    }

    fn has(&self, topic: &str) -> bool {
        self.is_all || self.names.iter().any(|it| it == topic)
    }
}

impl Rules {
    pub(super) fn new(config: &Config) -> Self {
        let kind = config.get("data.stream.type").filter(|it| !it.eq_ignore_ascii_case("none"));
        let stream = kind.zip(config.get("data.stream.dataset"));
        Self {
            ignores_keys: Topics::new(config, "key.ignore"),
            ignores_schemas: Topics::new(config, "schema.ignore"),
            is_upsert: config.choice("write.method") == "upsert",
            on_null: config.choice("behavior.on.null.values"),
            has_compact_maps: config.flag("compact.map.entries"),
            data_stream: stream.map(|(kind, dataset)| {
                format!("{kind}-{dataset}-{}", config.text("data.stream.namespace"))
            }),
        }
    }

    /// For a new index, if this record has a say in that.
    pub(super) fn mapping(&self, record: &Record) -> Option<Json> {
        let ty = record.value.ty.as_ref().filter(|it| matches!(it.kind, Kind::Struct(_)))?;
        (self.data_stream.is_none() && !self.ignores_schemas.has(&record.topic))
            .then(|| mapping::of(ty, self.has_compact_maps))?
    }

    /// `None` if there is nothing to do.
    pub(super) fn operation<'a>(&self, received: &'a Received) -> Result<Option<Operation<'a>>> {
        let (record, has_own_id) =
            (&received.record, !self.ignores_keys.has(&received.record.topic));
        let action = match (record.value.value.is_null(), self.on_null) {
            (true, "fail") => {
                return Err(Error::new(
                    "it is a tombstone; set `behavior.on.null.values` to ignore or delete",
                ));
            }
            (true, "delete") if has_own_id && !record.key.value.is_null() => "delete",
            (true, _) => return Ok(None),
            _ if self.data_stream.is_some() => "create",
            _ if self.is_upsert => "update",
            _ => "index",
        };
        let id = if has_own_id {
            id_of(&record.key.value)?
        } else {
            format!("{}+{}+{}", received.from.topic, received.from.partition, received.offset)
        };
        let (index, is_versioned) =
            (self.index(&record.topic), action == "create" || has_own_id && !self.is_upsert);
        let mut target = json!({"_index": index, "_id": id});
        if is_versioned && action != "create" {
            (target["version"], target["version_type"]) =
                (received.offset.into(), "external".into());
        }
        let mut lines = format!("{}\n", json!({action: target})).into_bytes();
        if action != "delete" {
            let (opening, closing) = if action == "update" {
                (r#"{"doc_as_upsert":true,"doc":"#, "}\n")
            } else {
                ("", "\n")
            };
            lines.extend(opening.as_bytes());
            write_plain_json(&self.document(record), &mut lines);
            lines.extend(closing.as_bytes());
        }
        Ok(Some(Operation { record: received, index, lines, is_versioned }))
    }

    fn index(&self, topic: &str) -> String {
        let name = self
            .data_stream
            .as_ref()
            .map_or(topic.into(), |it| it.replace("${topic}", topic))
            .to_lowercase();
        name.strip_prefix(['-', '_']).unwrap_or(&name).chars().take(MAX_INDEX_CHARS).collect()
    }

    /// What is no object, and is not the text of one, becomes the field `value`.
    fn document<'a>(&self, record: &'a Record) -> Cow<'a, Value> {
        let value = &record.value.value;
        let text = match value {
            Value::String(text) => Some(text.as_bytes()),
            Value::Bytes(bytes) => Some(&**bytes),
            _ => None,
        };
        let parsed =
            text.and_then(|it| json::parse(it).ok()).filter(|it| matches!(it, Value::Map(_)));
        let own = parsed.map(Cow::Owned).unwrap_or(match (&record.value.ty, value) {
            (Some(_), Value::Struct(_) | Value::Map(_)) => Cow::Owned(self.respelt(value)),
            _ => Cow::Borrowed(value),
        });
        let mut document = if matches!(*own, Value::Struct(_) | Value::Map(_)) {
            own
        } else {
            Cow::Owned(Value::Map(vec![("value".into(), own.into_owned())]))
        };
        if self.data_stream.is_some() && document.get(TIME_FIELD).is_none() {
            let mut members = match document.into_owned() {
                Value::Struct(fields) => {
                    fields.iter().map(|(name, it)| (name.into(), it.clone())).collect()
                }
                Value::Map(members) => members,
                _ => Vec::new(),
            };
            members.push((TIME_FIELD.into(), record.timestamp.into()));
            document = Cow::Owned(Value::Map(members));
        }
        document
    }

    /// Only a string can be the name of a field, so other maps become lists of entries.
    fn respelt(&self, value: &Value) -> Value {
        match value {
            Value::Struct(it) => Struct::new(
                it.names().clone(),
                it.values().iter().map(|it| self.respelt(it)).collect(),
            )
            .into(),
            Value::Array(items) => Value::Array(items.iter().map(|it| self.respelt(it)).collect()),
            Value::Map(entries)
                if self.has_compact_maps && entries.iter().all(|it| it.0.as_str().is_some()) =>
            {
                Value::Map(
                    entries.iter().map(|(key, it)| (key.clone(), self.respelt(it))).collect(),
                )
            }
            Value::Map(entries) => {
                let entry = |(key, it): &(Value, Value)| {
                    Value::Map(vec![
                        ("key".into(), self.respelt(key)),
                        ("value".into(), self.respelt(it)),
                    ])
                };
                Value::Array(entries.iter().map(entry).collect())
            }
            // The server would take a number of days for milliseconds.
            Value::Date(date) => date.to_string().into(),
            _ => value.clone(),
        }
    }
}

/// One bad id would have the server refuse the whole request.
fn id_of(key: &Value) -> Result<String> {
    match key {
        Value::String(text) if (1..=MAX_ID_BYTES).contains(&text.len()) => Ok(text.clone()),
        Value::Int(number) => Ok(number.to_string()),
        _ => Err(Error::new(
            "its key is no document's id, which is an integer or a string of up to 512 bytes; set `key.ignore`",
        )),
    }
}
