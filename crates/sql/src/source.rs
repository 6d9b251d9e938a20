//! A stream or a table: a topic, and how to read it. As JSON, these types are a stored format.

use std::fmt;

use moldau_expr::Type;
use moldau_formats::SchemaType;
use serde::{Deserialize, Serialize};

pub(crate) const ROWTIME: &str = "ROWTIME";
pub(crate) const ROWPARTITION: &str = "ROWPARTITION";
pub(crate) const ROWOFFSET: &str = "ROWOFFSET";
pub(crate) const WINDOWSTART: &str = "WINDOWSTART";
pub(crate) const WINDOWEND: &str = "WINDOWEND";
pub(crate) const RESERVED_COLUMNS: [&str; 5] =
    [ROWTIME, ROWPARTITION, ROWOFFSET, WINDOWSTART, WINDOWEND];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) kind: SourceKind,
    pub(crate) topic: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) key: Encoding,
    pub(crate) value: Encoding,
    pub(crate) window: Option<WindowKind>,
    pub(crate) timestamp: Option<TimeColumn>,
    pub(crate) is_read_only: bool,
    pub(crate) statement: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum SourceKind {
    Stream,
    Table,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) role: Role,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Key,
    Value,
    Headers,
    /// The last one with this name.
    Header(String),
}

/// How a key or a value is written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Encoding {
    pub(crate) format: Format,
    /// Whether a single column is within an object. `None` is yes, where the format has objects.
    pub(crate) wraps: Option<bool>,
    pub(crate) delimiter: Option<char>,
    /// The schema to write with. Without one, it follows from the columns.
    pub(crate) schema_id: Option<i32>,
    pub(crate) full_name: Option<String>,
    pub(crate) nulls: Option<ProtobufNulls>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Format {
    Kafka,
    Json,
    JsonSr,
    Avro,
    Protobuf,
    ProtobufNosr,
    Delimited,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ProtobufNulls {
    Optional,
    Wrapper,
}

/// With a size in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum WindowKind {
    Tumbling(u64),
    Hopping(u64),
    Session,
}

/// The column that has a row's time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimeColumn {
    pub(crate) name: String,
    pub(crate) pattern: Option<String>,
}

impl Source {
    pub(crate) fn keys(&self) -> Vec<&Column> {
        self.with_role(&Role::Key)
    }

    pub(crate) fn values(&self) -> Vec<&Column> {
        self.with_role(&Role::Value)
    }

    pub(crate) fn with_role(&self, role: &Role) -> Vec<&Column> {
        self.columns.iter().filter(|it| it.role == *role).collect()
    }

    pub(crate) fn has_headers(&self) -> bool {
        self.columns.iter().any(|it| !matches!(it.role, Role::Key | Role::Value))
    }
}

impl Column {
    pub(crate) fn new(name: impl Into<String>, ty: Type, role: Role) -> Self {
        Self { name: name.into(), ty, role }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.name, self.ty)?;
        match &self.role {
            Role::Key => f.write_str(" KEY"),
            Role::Value => Ok(()),
            Role::Headers => f.write_str(" HEADERS"),
            Role::Header(name) => write!(f, " HEADER('{name}')"),
        }
    }
}

pub(crate) fn list_columns<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    Vec::from_iter(columns.into_iter().map(Column::to_string)).join(", ")
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Stream { "STREAM" } else { "TABLE" })
    }
}

impl Format {
    pub(crate) const ALL: [(&str, Self); 8] = [
        ("KAFKA", Self::Kafka),
        ("JSON", Self::Json),
        ("JSON_SR", Self::JsonSr),
        ("AVRO", Self::Avro),
        ("PROTOBUF", Self::Protobuf),
        ("PROTOBUF_NOSR", Self::ProtobufNosr),
        ("DELIMITED", Self::Delimited),
        ("NONE", Self::None),
    ];

    pub(crate) fn has_registry(self) -> bool {
        matches!(self, Self::JsonSr | Self::Avro | Self::Protobuf)
    }

    pub(crate) fn language(self) -> Option<SchemaType> {
        match self {
            Self::Avro => Some(SchemaType::Avro),
            Self::JsonSr => Some(SchemaType::Json),
            Self::Protobuf | Self::ProtobufNosr => Some(SchemaType::Protobuf),
            _ => None,
        }
    }

    pub(crate) fn is_protobuf(self) -> bool {
        matches!(self, Self::Protobuf | Self::ProtobufNosr)
    }

    pub(crate) fn can_unwrap(self) -> bool {
        matches!(self, Self::Json | Self::JsonSr | Self::Avro)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::ALL.iter().find(|it| it.1 == *self).map_or("", |it| it.0))
    }
}

impl Encoding {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, wraps: None, delimiter: None, schema_id: None, full_name: None, nulls: None }
    }
}

impl WindowKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tumbling(_) => "TUMBLING",
            Self::Hopping(_) => "HOPPING",
            Self::Session => "SESSION",
        }
    }

    pub(crate) fn size(self) -> Option<u64> {
        if let Self::Tumbling(size) | Self::Hopping(size) = self { Some(size) } else { None }
    }
}
