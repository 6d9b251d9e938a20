//! The records of `_schemas`, in Confluent's format. A key's `magic` is its format's version.

use moldau_service::Change;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::content::Content;
use crate::subject::Subject;

/// With a context, the subject of the record that remembers the highest id after its schema has gone.
/// Other registries pass over a NOOP.
pub(crate) const HIGHEST_ID: &str = "__moldau_highest_id";

#[derive(Deserialize)]
pub(crate) struct Key {
    pub(crate) keytype: String,
    pub(crate) subject: Option<String>,
    pub(crate) version: Option<i32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredSchema {
    pub(crate) subject: String,
    pub(crate) version: i32,
    pub(crate) id: i32,
    /// Only one that another registry has written is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) guid: Option<String>,
    #[serde(flatten)]
    pub(crate) content: Content,
    #[serde(default)]
    pub(crate) deleted: bool,
}

/// Compaction compares keys as bytes, so their fields have the order that Confluent gives them.
fn change(key: Value, value: Option<Value>) -> Change {
    Change { key: key.to_string().into(), value: value.map(|it| it.to_string().into()) }
}

fn subject_key(keytype: &str, subject: &Subject) -> Value {
    json!({"keytype": keytype, "subject": Some(subject.as_str()).filter(|it| !it.is_empty()), "magic": 0})
}

fn schema_key(subject: &str, version: i32) -> Value {
    json!({"keytype": "SCHEMA", "subject": subject, "version": version, "magic": 1})
}

pub(crate) fn schema(stored: &StoredSchema) -> Change {
    change(schema_key(&stored.subject, stored.version), Some(json!(stored)))
}

pub(crate) fn tombstone(stored: &StoredSchema) -> Change {
    change(schema_key(&stored.subject, stored.version), None)
}

/// Soft-deletes all versions up to this one.
pub(crate) fn delete_subject(subject: &Subject, version: i32) -> Change {
    change(
        subject_key("DELETE_SUBJECT", subject),
        Some(json!({"subject": subject, "version": version})),
    )
}

pub(crate) fn config(subject: &Subject, config: Option<&Map<String, Value>>) -> Change {
    change(subject_key("CONFIG", subject), config.map(|it| json!(it)))
}

pub(crate) fn mode(subject: &Subject, mode: Option<&str>) -> Change {
    change(subject_key("MODE", subject), mode.map(|it| json!({"mode": it})))
}

pub(crate) fn highest_id(context: &str, id: i32) -> Change {
    change(subject_key("NOOP", &Subject::within(context, HIGHEST_ID)), Some(json!({"id": id})))
}
