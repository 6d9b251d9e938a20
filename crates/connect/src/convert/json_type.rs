//! Connect's own way to spell a schema in JSON.

use std::collections::BTreeSet;

use moldau_formats::{Field, Kind, Type, Value};
use serde_json::{Value as Json, json};

use super::json::{from_payload, to_payload, write_plain_json};
use crate::{Error, Result};

const LOGICAL: &str = "org.apache.kafka.connect.data.";
const PRECISION: &str = "connect.decimal.precision";
/// For a decimal that names none, as Confluent's converters assume.
const USUAL_PRECISION: u32 = 64;

const SCALARS: [(&str, Kind); 9] = [
    ("int8", Kind::Int8),
    ("int16", Kind::Int16),
    ("int32", Kind::Int32),
    ("int64", Kind::Int64),
    ("float", Kind::Float),
    ("double", Kind::Double),
    ("boolean", Kind::Bool),
    ("string", Kind::String),
    ("bytes", Kind::Bytes),
];

pub(super) fn read(schema: &Value) -> Result<Type> {
    let text = |name| schema.get(name).and_then(Value::as_str);
    let part =
        |name| schema.get(name).ok_or_else(|| Error::new(format!("a schema lacks its `{name}`")));
    let parameter = |name| {
        schema.get("parameters")?.get(name)?.to_text().parse::<u32>().ok().filter(|it| *it <= 1000)
    };
    let kind = match (
        text("type").unwrap_or_default(),
        text("name").and_then(|it| it.strip_prefix(LOGICAL)),
    ) {
        ("bytes", Some("Decimal")) => {
            let scale = parameter("scale")
                .ok_or_else(|| Error::new("a decimal's scale must be from 0 to 1000"))?;
            Kind::Decimal {
                precision: parameter(PRECISION).unwrap_or(USUAL_PRECISION).max(scale),
                scale,
            }
        }
        ("int32", Some("Date")) => Kind::Date,
        ("int32", Some("Time")) => Kind::Time,
        ("int64", Some("Timestamp")) => Kind::Timestamp,
        ("array", _) => Kind::array(read(part("items")?)?),
        ("map", _) => Kind::map(read(part("keys")?)?, read(part("values")?)?),
        ("struct", _) => Kind::structure(text("name"), read_fields(part("fields")?)?),
        (other, _) => {
            let found = SCALARS.into_iter().find(|it| it.0 == other);
            found.ok_or_else(|| Error::new(format!("a schema cannot have the type {other:?}")))?.1
        }
    };
    Ok(if schema.get("optional") == Some(&Value::Bool(true)) {
        kind.optional()
    } else {
        kind.required()
    })
}

fn read_fields(list: &Value) -> Result<Vec<Field>> {
    let Value::Array(list) = list else {
        return Err(Error::new("a schema's `fields` must be an array"));
    };
    let mut names = BTreeSet::new();
    let each = list.iter().map(|schema| {
        let name = schema.get("field").and_then(Value::as_str).filter(|it| names.insert(*it));
        let name = name.ok_or_else(|| {
            Error::new("each field of a schema needs a `field` with a name of its own")
        })?;
        let mut field = Field::new(name, read(schema)?);
        let default = schema.get("default").filter(|it| !it.is_null());
        field.default = default.map(|it| from_payload(&field.ty, it.clone())).transpose()?;
        Ok(field)
    });
    each.collect()
}

/// `None` if a part of it can be of any kind, which Connect cannot say.
pub(super) fn write(ty: &Type) -> Option<Json> {
    let logical = |base: &str, name: &str| json!({"type": base, "optional": ty.is_optional, "name": format!("{LOGICAL}{name}"), "version": 1});
    let mut schema = match &ty.kind {
        Kind::Decimal { precision, scale } => {
            let mut schema = logical("bytes", "Decimal");
            schema["parameters"] =
                json!({"scale": scale.to_string(), PRECISION: precision.to_string()});
            schema
        }
        Kind::Date => logical("int32", "Date"),
        Kind::Time => logical("int32", "Time"),
        Kind::Timestamp => logical("int64", "Timestamp"),
        Kind::Array(items) => json!({"type": "array", "items": write(items)?}),
        Kind::Map(keys, values) => {
            json!({"type": "map", "keys": write(keys)?, "values": write(values)?})
        }
        Kind::Struct(it) => {
            json!({"type": "struct", "fields": it.fields().iter().map(write_field).collect::<Option<Json>>()?})
        }
        other => json!({"type": SCALARS.iter().find(|it| it.1 == *other)?.0}),
    };
    schema["optional"] = ty.is_optional.into();
    if let Kind::Struct(it) = &ty.kind
        && let Some(name) = it.name()
    {
        schema["name"] = name.into();
    }
    Some(schema)
}

fn write_field(field: &Field) -> Option<Json> {
    let mut schema = write(&field.ty)?;
    if let Some(default) = &field.default {
        let mut text = Vec::new();
        write_plain_json(&to_payload(&field.ty, default, true), &mut text);
        schema["default"] = serde_json::from_slice(&text).ok()?;
    }
    schema["field"] = field.name.as_str().into();
    Some(schema)
}
