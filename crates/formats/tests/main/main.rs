//! The formats, without a registry. Those with one are in `crates/moldau`.

mod avro;
mod compatibility;
mod hostile;
mod json_schema;
mod protobuf;
mod values;

use moldau_formats::{Result, Schema, SchemaType, Value, json};

#[track_caller]
fn schema(kind: SchemaType, text: &str) -> Schema {
    Schema::parse(kind, text).unwrap()
}

#[track_caller]
fn value(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap()
}

fn encoded(schema: &Schema, json: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    schema.encode(&value(json), &mut bytes).map(|()| bytes)
}

/// What a value is after a trip through the schema.
#[track_caller]
fn trip(schema: &Schema, json: &str) -> String {
    schema.decode(&encoded(schema, json).unwrap()).unwrap().to_string()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(outcome: Result<T>, part: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}
