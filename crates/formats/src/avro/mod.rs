//! Apache Avro. A schema is a list of nodes that point at each other, so named types may recur.

mod compatibility;
mod decode;
mod encode;
mod parse;
mod print;
mod types;
pub(crate) mod varint;

use std::collections::HashMap;

pub(crate) use self::compatibility::compare;
pub(crate) use self::parse::parse;
pub(crate) use self::types::from_type;
use crate::Names;
use crate::schema_json::{Json, Object};

type Id = usize;

pub(crate) struct Schema {
    nodes: Vec<Node>,
    pub(crate) root: Id,
    /// The nodes before this one are imported.
    first_own: Id,
}

struct Node {
    shape: Shape,
    logical: Option<Logical>,
    name: Option<Name>,
    /// The attributes that mean nothing to Avro's encoding, the logical type's among them.
    properties: Object,
}

enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Enum),
    Array(Id),
    Map(Id),
    Union(Vec<Id>),
    Record(Record),
}

#[derive(Clone, Copy)]
enum Logical {
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    /// With the nanoseconds of its unit.
    Time(i64),
    Timestamp(i64),
}

struct Name {
    full: String,
    doc: Option<String>,
    /// Full names.
    aliases: Vec<String>,
}

struct Enum {
    symbols: Vec<String>,
    places: HashMap<String, usize>,
    default: Option<String>,
}

#[derive(Default)]
struct Record {
    fields: Vec<Field>,
    names: Names,
    places: HashMap<String, usize>,
    is_error: bool,
}

struct Field {
    name: String,
    node: Id,
    doc: Option<String>,
    default: Option<Json>,
    order: Option<String>,
    aliases: Vec<String>,
    properties: Object,
}

/// How a [`Value`](crate::Value) stands for an Avro value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notation {
    Plain,
    /// Avro's JSON encoding: unions are wrapped, a byte is a character, and no type is logical.
    Json,
}

impl Schema {
    /// What tells a node from the other branches of a union.
    pub(crate) fn label(&self, id: Id) -> &str {
        self.nodes[id].label()
    }
}

impl Node {
    fn label(&self) -> &str {
        self.name.as_ref().map_or(self.shape.keyword(), |name| &name.full)
    }
}

impl Shape {
    fn keyword(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(_) => "fixed",
            Self::Enum(_) => "enum",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Record(Record { is_error: true, .. }) => "error",
            Self::Record(_) => "record",
        }
    }
}

/// The namespace, which may be empty, and the simple name.
fn split_name(full: &str) -> (&str, &str) {
    full.rsplit_once('.').unwrap_or(("", full))
}
