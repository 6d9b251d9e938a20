//! What passes between a connector and the runtime.

use std::sync::Arc;

use moldau_client::TopicPartition;
use moldau_formats::serializers::Part;
use moldau_formats::{Kind, Type, Value};

/// A key or a value, with its schema if it has one.
#[derive(Debug, Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
#[non_exhaustive]
pub struct Datum {
    pub value: Value,
    pub ty: Option<Type>,
}

/// A name, which may repeat, and a value, which may be null.
pub type Header = (String, Option<Vec<u8>>);

/// A record as connectors and transforms see it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// A transform may have changed it.
    pub topic: Arc<str>,
    /// A source can leave the choice to the producer.
    pub partition: Option<i32>,
    /// Milliseconds since 1970. A source can leave it to the producer too.
    pub timestamp: Option<i64>,
    /// Null by default.
    pub key: Datum,
    /// Null is a tombstone.
    pub value: Datum,
    /// Their bytes pass through unchanged.
    pub headers: Vec<Header>,
}

/// A record on its way into a sink.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Received {
    /// Where it was read, whatever the transforms have made of its topic.
    pub from: TopicPartition,
    /// In that partition.
    pub offset: i64,
    /// After the transforms.
    pub record: Record,
}

impl Datum {
    /// `value` has to be of that type.
    pub fn new(value: impl Into<Value>, ty: Type) -> Self {
        Self { value: value.into(), ty: Some(ty) }
    }

    /// A string. Bytes that are not UTF-8 stay bytes, so that none is lost.
    pub fn text(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::new(text, Kind::String.required()),
            Err(_) => Self::bytes(Some(bytes)),
        }
    }

    /// Bytes, or null.
    pub fn bytes(bytes: Option<&[u8]>) -> Self {
        Self::new(bytes.map_or(Value::Null, |it| Value::Bytes(it.into())), Kind::Bytes.optional())
    }

    pub(crate) fn schemaless(value: Value) -> Self {
        Self { value, ty: None }
    }
}

impl Record {
    /// With no key and no headers.
    pub fn new(topic: &Arc<str>, value: Datum) -> Self {
        let (topic, key) = (Arc::clone(topic), Datum::default());
        Self { topic, partition: None, timestamp: None, key, value, headers: Vec::new() }
    }

    pub(crate) fn part(&mut self, part: Part) -> &mut Datum {
        if part == Part::Key { &mut self.key } else { &mut self.value }
    }
}
