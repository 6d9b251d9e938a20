//! Between SQL's types and the registry's schemas, spelt and named as ksqlDB does.

use moldau_expr::Type;
use moldau_formats::serializers::Part;
use moldau_formats::{Field, Kind, Schema, SchemaType, Value};

use super::Codec;
use super::coerce::member;
use crate::error::{Result, invalid};
use crate::source::{Encoding, ProtobufNulls, Source};

const NAMESPACE: &str = "io.confluent.ksql.avro_schemas";
const WRAPPERS: [(&str, &str); 6] = [
    ("int32", "Int32"),
    ("int64", "Int64"),
    ("double", "Double"),
    ("bool", "Bool"),
    ("string", "String"),
    ("bytes", "Bytes"),
];

pub(super) fn full_name(source: &Source, part: Part, encoding: &Encoding) -> String {
    let capitalized = |word: &str| {
        word.get(..1).unwrap_or_default().to_uppercase()
            + &word.get(1..).unwrap_or_default().to_lowercase()
    };
    let camel_case = || {
        String::from_iter(
            source.name.split(|it: char| !it.is_ascii_alphanumeric()).map(capitalized),
        )
    };
    encoding.full_name.clone().unwrap_or_else(|| match part {
        _ if encoding.format.is_protobuf() => "ConnectDefault1".into(),
        Part::Key => format!(
            "{NAMESPACE}.{}Key",
            camel_case().trim_start_matches(|it: char| it.is_ascii_digit())
        ),
        Part::Value => format!("{NAMESPACE}.KsqlDataSourceSchema"),
    })
}

/// `None` for a format without schemas.
pub(crate) fn derive(codec: &Codec) -> Result<Option<Schema>> {
    let Some(language) = codec.encoding.format.language() else { return Ok(None) };
    let has_nulls = language != SchemaType::Protobuf || codec.encoding.nulls.is_some();
    let whole = if codec.is_bare() {
        codec.columns.types()[0].clone()
    } else {
        Type::Struct(codec.columns.clone().into())
    };
    let schema =
        Schema::from_type(language, &kind_of(&whole, has_nulls).required(), &codec.full_name);
    let schema = schema.map_err(|it| {
        invalid(format!("the format {} cannot hold these columns: {it}", codec.encoding.format))
    })?;
    if codec.encoding.nulls != Some(ProtobufNulls::Wrapper) {
        return Ok(Some(schema));
    }
    let wrap = |text: String, (scalar, wrapper)| {
        text.replace(&format!("optional {scalar} "), &format!("google.protobuf.{wrapper}Value "))
    };
    let text = WRAPPERS.into_iter().fold(schema.to_string(), wrap).replacen(
        ';',
        ";\nimport \"google/protobuf/wrappers.proto\";",
        1,
    );
    Ok(Some(Schema::parse(language, &text)?))
}

pub(super) fn kind_of(ty: &Type, has_nulls: bool) -> Kind {
    let within = |it: &Type| {
        if has_nulls { kind_of(it, true).optional() } else { kind_of(it, false).required() }
    };
    match ty {
        Type::Boolean => Kind::Bool,
        Type::Int => Kind::Int32,
        Type::BigInt => Kind::Int64,
        Type::Double => Kind::Double,
        &Type::Decimal(precision, scale) => Kind::Decimal { precision, scale },
        Type::Bytes => Kind::Bytes,
        Type::Date => Kind::Date,
        Type::Time => Kind::Time,
        Type::Timestamp => Kind::Timestamp,
        Type::Array(items) => Kind::array(within(items)),
        Type::Map(keys, values) => Kind::map(within(keys), within(values)),
        Type::Struct(fields) => Kind::structure(
            None,
            fields.iter().map(|(name, ty)| Field::new(name, within(ty))).collect(),
        ),
        _ => Kind::String,
    }
}

/// A union, or a type within itself, is read as its text or its JSON.
pub(crate) fn type_of(kind: &Kind, keeps_case: bool) -> Type {
    let within = |it: &moldau_formats::Type| type_of(&it.kind, keeps_case);
    match kind {
        Kind::Bool => Type::Boolean,
        Kind::Int8 | Kind::Int16 | Kind::Int32 => Type::Int,
        Kind::Int64 => Type::BigInt,
        Kind::Float | Kind::Double => Type::Double,
        &Kind::Decimal { precision, scale } => {
            Type::Decimal(precision.clamp(1, 1000), scale.min(precision).min(1000))
        }
        Kind::Bytes => Type::Bytes,
        Kind::Date => Type::Date,
        Kind::Time => Type::Time,
        Kind::Timestamp => Type::Timestamp,
        Kind::Array(items) => Type::array(within(items)),
        Kind::Map(_, values) => Type::map(Type::String, within(values)),
        Kind::Struct(it) => {
            let has_twin = |name: &str| {
                it.names().iter().filter(|it| it.eq_ignore_ascii_case(name)).count() > 1
            };
            Type::structure(it.fields().iter().map(|it| {
                (
                    if keeps_case || has_twin(&it.name) {
                        it.name.clone()
                    } else {
                        it.name.to_uppercase()
                    },
                    within(&it.ty),
                )
            }))
        }
        _ => Type::String,
    }
}

/// The message that the encoding names, of a Protobuf file with several.
pub(crate) fn with_message(schema: Schema, encoding: &Encoding) -> Result<Schema> {
    match &encoding.full_name {
        Some(name) if schema.kind() == SchemaType::Protobuf => Ok(schema.message(name)?),
        _ => Ok(schema),
    }
}

/// With the names of somebody else's schema. A null that a field cannot take gives way to its default.
pub(crate) fn fit(value: &Value, ty: &moldau_formats::Type) -> Value {
    match (value, &ty.kind) {
        (Value::Array(items), Kind::Array(ty)) => {
            Value::Array(items.iter().map(|it| fit(it, ty)).collect())
        }
        (Value::Map(entries), Kind::Map(_, ty)) => {
            Value::Map(entries.iter().map(|it| (it.0.clone(), fit(&it.1, ty))).collect())
        }
        (Value::Map(_) | Value::Struct(_), Kind::Struct(known)) => {
            let each = known.fields().iter().map(|field| {
                (field, fit(member(value, &field.name).unwrap_or(&Value::Null), &field.ty))
            });
            let kept = each.filter(|(field, value)| {
                !value.is_null() || field.ty.is_optional && field.default.is_none()
            });
            Value::Map(kept.map(|(field, value)| (field.name.as_str().into(), value)).collect())
        }
        (Value::Array(_) | Value::Map(_) | Value::Struct(_), _) | (_, Kind::Any) => value.clone(),
        _ => super::coerce(value, &type_of(&ty.kind, true)).unwrap_or_else(|_| value.clone()),
    }
}
