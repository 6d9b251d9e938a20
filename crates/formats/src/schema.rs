//! A compiled schema, in any of the registry's three languages.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::limits::{IMPORTED_BYTES, IMPORTS, SCHEMA_BYTES};
use crate::{
    Error, Incompatibility, Policy, Result, Type, Value, avro, json, json_schema, protobuf,
};

/// The language of a schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum SchemaType {
    /// Apache Avro.
    #[default]
    Avro,
    /// JSON Schema, from draft 4 to 2020-12. The default is draft 7.
    Json,
    /// Protocol Buffers, as source text or as a FileDescriptorProto in base64.
    Protobuf,
}

/// A schema that another refers to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Import {
    /// An Avro type's full name, a Protobuf import's path, or what a `$ref` says.
    pub name: String,
    /// In the language of the schema that refers to it.
    pub text: String,
}

/// Reads, writes and checks values. Cheap to clone. It displays as its canonical text, which is the
/// same however it was spaced.
///
/// A Protobuf schema stands for one message of its file: the first, until another is
/// [chosen](Self::message).
#[derive(Clone)]
pub struct Schema(Language);

#[derive(Clone)]
enum Language {
    Avro(Arc<avro::Schema>),
    Json(Arc<json_schema::Schema>),
    Protobuf(protobuf::Schema),
}

impl SchemaType {
    /// In the order in which the registry lists them.
    pub const ALL: [Self; 3] = [Self::Json, Self::Protobuf, Self::Avro];

    /// As the registry spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Json => "JSON",
            Self::Protobuf => "PROTOBUF",
        }
    }
}

impl fmt::Display for SchemaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for SchemaType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim())).ok_or_else(
            || Error::schema(format!("{name:?} is no schema type; use AVRO, JSON or PROTOBUF")),
        )
    }
}

impl Import {
    /// `text` under `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

impl Schema {
    /// Compiles a schema that stands alone.
    pub fn parse(kind: SchemaType, text: &str) -> Result<Self> {
        Self::parse_with(kind, text, &[])
    }

    /// `imports` are all that it refers to, directly or not, each after those that it needs.
    pub fn parse_with(kind: SchemaType, text: &str, imports: &[Import]) -> Result<Self> {
        if text.len() > SCHEMA_BYTES {
            return Err(Error::schema(format!("it has more than {SCHEMA_BYTES} bytes; split it")));
        }
        if imports.len() > IMPORTS
            || imports.iter().map(|it| it.text.len()).sum::<usize>() > IMPORTED_BYTES
        {
            return Err(Self::too_many_imports());
        }
        let text = text.trim_start_matches('\u{feff}');
        Ok(Self(match kind {
            SchemaType::Avro => Language::Avro(avro::parse(text, imports)?.into()),
            SchemaType::Json => Language::Json(json_schema::parse(text, imports)?.into()),
            SchemaType::Protobuf => Language::Protobuf(protobuf::parse(text, imports)?),
        }))
    }

    /// A schema for values of `ty`, spelt as Connect's converters do. `name` is the full name of the
    /// outermost struct, unless that has one. Protobuf needs a struct there.
    pub fn from_type(kind: SchemaType, ty: &Type, name: &str) -> Result<Self> {
        let text = match kind {
            SchemaType::Avro => avro::from_type(ty, name)?.to_string(),
            SchemaType::Json => json_schema::from_type(ty).to_string(),
            SchemaType::Protobuf => protobuf::from_type(ty, name)?,
        };
        Self::parse(kind, &text)
    }

    /// The type of its values.
    pub fn to_type(&self) -> Result<Type> {
        match &self.0 {
            Language::Avro(schema) => schema.to_type(),
            Language::Json(schema) => schema.to_type(),
            Language::Protobuf(schema) => schema.to_type(),
        }
    }

    /// Its language.
    pub fn kind(&self) -> SchemaType {
        match self.0 {
            Language::Avro(_) => SchemaType::Avro,
            Language::Json(_) => SchemaType::Json,
            Language::Protobuf(_) => SchemaType::Protobuf,
        }
    }

    /// The full name of its record or message, or the `title` of a JSON Schema.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Language::Avro(schema) => Some(schema.label(schema.root)),
            Language::Json(schema) => schema.document.get("title")?.as_str(),
            Language::Protobuf(schema) => schema.message().ok().map(|it| it.full_name()),
        }
    }

    /// A text that is also the same whatever order its attributes, keys or fields were given in,
    /// where that order means nothing.
    pub fn normalized(&self) -> String {
        match &self.0 {
            Language::Avro(schema) => schema.print(true),
            Language::Json(schema) => schema.normalized(),
            Language::Protobuf(schema) => schema.print(true),
        }
    }

    /// A Protobuf schema as a FileDescriptorProto in base64.
    pub fn serialized(&self) -> Option<String> {
        self.protobuf().ok().map(protobuf::Schema::serialized)
    }

    /// The same Protobuf file, standing for the message of this name, with or without its package.
    pub fn message(&self, name: &str) -> Result<Self> {
        self.protobuf()?.with_name(name).map(|it| Self(Language::Protobuf(it)))
    }

    pub(crate) fn message_at(&self, indexes: &[usize]) -> Result<Self> {
        self.protobuf()?.with_indexes(indexes).map(|it| Self(Language::Protobuf(it)))
    }

    pub(crate) fn message_indexes(&self) -> Option<&[usize]> {
        self.protobuf().ok().map(protobuf::Schema::indexes)
    }

    pub(crate) fn too_many_imports() -> Error {
        Error::schema(format!(
            "it refers to more than {IMPORTS} schemas, or more than {IMPORTED_BYTES} bytes of them"
        ))
    }

    pub(crate) fn require_protobuf(&self) -> Result<()> {
        self.protobuf().map(drop)
    }

    fn protobuf(&self) -> Result<&protobuf::Schema> {
        match &self.0 {
            Language::Protobuf(schema) => Ok(schema),
            _ => Err(Error::schema(format!("the schema is {}, not PROTOBUF", self.kind()))),
        }
    }

    /// Reads a payload, without a [frame](crate::frame). A union gives the value of its branch. JSON is
    /// read as it is, and only [`check`](Self::check) holds it against its schema.
    pub fn decode(&self, payload: &[u8]) -> Result<Value> {
        match &self.0 {
            Language::Avro(schema) => schema.decode(payload, avro::Notation::Plain),
            Language::Json(_) => json::parse(payload),
            Language::Protobuf(schema) => schema.decode(payload),
        }
    }

    /// Whether a payload is a whole value of this schema, and nothing more.
    pub fn check(&self, payload: &[u8]) -> Result<()> {
        match &self.0 {
            Language::Avro(schema) => schema.decode(payload, avro::Notation::Plain).map(drop),
            Language::Json(schema) => schema.check(payload),
            Language::Protobuf(schema) => schema.check(payload),
        }
    }

    /// Adds the payload for `value` to `out`, which an error leaves as it was. A map serves as a
    /// struct, and a text as the bytes, decimal or time that [`Value::to_text`] would write so.
    pub fn encode(&self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        all_or_nothing(out, |out| match &self.0 {
            Language::Avro(schema) => schema.encode(value, avro::Notation::Plain, out),
            Language::Json(schema) => {
                let start = out.len();
                json::write_with_numeric_times(value, out);
                schema.check(&out[start..])
            }
            Language::Protobuf(schema) => schema.encode(value, out),
        })
    }

    /// Adds a payload to `out` in the JSON that its own specification defines. There, Avro wraps a
    /// union's value in the name of its type, and Protobuf has names in camel case.
    pub fn decode_to_json(&self, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        all_or_nothing(out, |out| match &self.0 {
            Language::Avro(schema) => {
                schema.decode(payload, avro::Notation::Json).map(|it| json::write(&it, out))
            }
            Language::Json(_) => json::parse(payload).map(|it| json::write(&it, out)),
            Language::Protobuf(schema) => schema.decode_to_json(payload, out),
        })
    }

    /// The reverse of [`decode_to_json`](Self::decode_to_json).
    pub fn encode_from_json(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        all_or_nothing(out, |out| match &self.0 {
            Language::Avro(schema) => schema.encode(&json::parse(text)?, avro::Notation::Json, out),
            Language::Json(schema) => schema.check(text).map(|()| out.extend(text)),
            Language::Protobuf(schema) => schema.encode_from_json(text, out),
        })
    }

    /// Why this schema cannot read all that `writer` may write: the first 20 reasons, or none.
    pub fn incompatibilities(&self, writer: &Self, policy: Policy) -> Vec<Incompatibility> {
        match (&self.0, &writer.0) {
            (Language::Avro(reader), Language::Avro(writer)) => avro::compare(reader, writer),
            (Language::Json(reader), Language::Json(writer)) => {
                json_schema::compare(reader, writer, policy)
            }
            (Language::Protobuf(reader), Language::Protobuf(writer)) => {
                protobuf::compare(reader, writer)
            }
            _ => {
                let detail =
                    format!("the reader is {} and the writer {}", self.kind(), writer.kind());
                vec![Incompatibility { path: "/".into(), rule: "SCHEMA_TYPE_CHANGED", detail }]
            }
        }
    }
}

fn all_or_nothing(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let start = out.len();
    write(out).inspect_err(|_| out.truncate(start))
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match &self.0 {
            Language::Avro(schema) => schema.print(false),
            Language::Json(schema) => schema.document.to_string(),
            Language::Protobuf(schema) => schema.print(false),
        })
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.kind()).field(&self.name()).finish()
    }
}
