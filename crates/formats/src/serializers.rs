//! Keys and values that name their schema in the registry, for the client's
//! [`typed_value`](moldau_client::producer::Record::typed_value) and
//! [`value_as`](moldau_client::consumer::ConsumedRecord::value_as).
//!
//! ```no_run
//! use moldau_client::producer::Record;
//! use moldau_formats::SchemaType;
//! use moldau_formats::registry::{Definition, Registry};
//! use moldau_formats::serializers::{Decoder, Encoder, Serde};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Tip { cents: i32 }
//!
//! # fn main() -> moldau_client::Result<()> {
//! let registry = Registry::new("http://127.0.0.1:8081")?;
//! let text = r#"{"type":"record","name":"Tip","fields":[{"name":"cents","type":"int"}]}"#;
//! let tips = Serde(Encoder::new(&registry, Definition::new(SchemaType::Avro, text)));
//! let record = Record::to("tips").typed_value(&tips, &Tip { cents: 50 })?;
//!
//! let any_schema = Serde(Decoder::new(&registry)); // For `record.value_as::<Tip>(&any_schema)`.
//! # Ok(()) }
//! ```
//!
//! The first record for a topic, and the first with an id, block their thread for a call to the
//! registry. [`Encoder::prepare`] and [`Decoder::prepare`] make that call without blocking.

use std::collections::HashMap;
use std::sync::Arc;

use moldau_client::format::{Deserializer, Serializer};
use parking_lot::RwLock;
use prost_reflect::prost;

use crate::registry::{Definition, Registry, block_on};
use crate::{Error, Result, Schema, Value, frame, from_value, to_value};

/// Which half of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Part {
    Key,
    Value,
}

/// How a schema's subject is named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SubjectStrategy {
    /// `TOPIC-key` or `TOPIC-value`.
    #[default]
    Topic,
    /// The [name](Schema::name) of the record.
    Record,
    /// `TOPIC-NAME`.
    TopicRecord,
}

impl Part {
    /// `key` or `value`.
    pub fn name(self) -> &'static str {
        if self == Self::Key { "key" } else { "value" }
    }

    /// Under the default strategy.
    pub fn subject(self, topic: &str) -> String {
        format!("{topic}-{}", self.name())
    }
}

impl SubjectStrategy {
    /// All but the default need a schema that has a name.
    pub fn subject(self, topic: &str, part: Part, schema: Option<&Schema>) -> Result<String> {
        let nameless =
            || Error::schema("this subject strategy needs a schema with a name or a `title`");
        let name = || schema.and_then(Schema::name).ok_or_else(nameless);
        match self {
            Self::Topic => Ok(part.subject(topic)),
            Self::Record => name().map(Into::into),
            Self::TopicRecord => name().map(|name| format!("{topic}-{name}")),
        }
    }
}

/// Writes values with one schema, which it finds or registers once for each topic.
#[derive(Debug, Clone)]
pub struct Encoder {
    registry: Registry,
    /// `None` for the subject's latest.
    definition: Option<Arc<Definition>>,
    message: Option<Arc<str>>,
    part: Part,
    strategy: SubjectStrategy,
    registers: bool,
    normalizes: bool,
    by_topic: Arc<RwLock<HashMap<String, (i32, Schema)>>>,
}

impl Encoder {
    /// For values, under the subject `TOPIC-value`, where it registers the schema if need be.
    pub fn new(registry: &Registry, schema: Definition) -> Self {
        Self { definition: Some(schema.into()), ..Self::latest(registry) }
    }

    /// With the schema that is the subject's latest when a topic is first written to.
    pub fn latest(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            definition: None,
            message: None,
            part: Part::Value,
            strategy: SubjectStrategy::default(),
            registers: true,
            normalizes: false,
            by_topic: Arc::default(),
        }
    }

    /// For keys or for values.
    #[must_use]
    pub fn part(self, part: Part) -> Self {
        Self { part, by_topic: Arc::default(), ..self }
    }

    /// Names the subject in another way.
    #[must_use]
    pub fn strategy(self, strategy: SubjectStrategy) -> Self {
        Self { strategy, by_topic: Arc::default(), ..self }
    }

    /// Writes this message of a Protobuf file, and not its first.
    #[must_use]
    pub fn message(self, name: &str) -> Self {
        Self { message: Some(name.into()), by_topic: Arc::default(), ..self }
    }

    /// With `false`, a schema that the subject lacks is an error.
    #[must_use]
    pub fn auto_register(self, registers: bool) -> Self {
        Self { registers, by_topic: Arc::default(), ..self }
    }

    /// Has the registry [normalize](Schema::normalized) the schema.
    #[must_use]
    pub fn normalize(self, normalizes: bool) -> Self {
        Self { normalizes, by_topic: Arc::default(), ..self }
    }

    /// The id and the schema that records for `topic` get.
    pub async fn prepare(&self, topic: &str) -> Result<(i32, Schema)> {
        if let Some(known) = self.by_topic.read().get(topic) {
            return Ok(known.clone());
        }
        let Self { registry, part, strategy, normalizes, .. } = self;
        let choose = |schema: Schema| {
            self.message.as_ref().map_or(Ok(schema.clone()), |it| schema.message(it))
        };
        let prepared = match &self.definition {
            Some(definition) => {
                let schema = choose(registry.compile(definition).await?)?;
                let subject = strategy.subject(topic, *part, Some(&schema))?;
                match self.registers {
                    true => (registry.register(&subject, definition, *normalizes).await?, schema),
                    false => {
                        (registry.look_up(&subject, definition, *normalizes).await?.id, schema)
                    }
                }
            }
            None => {
                let id = registry.version(&strategy.subject(topic, *part, None)?, None).await?.id;
                (id, choose(registry.schema(id).await?)?)
            }
        };
        self.by_topic.write().insert(topic.into(), prepared.clone());
        Ok(prepared)
    }

    /// Adds the schema's id and the value to `out`.
    pub fn encode(&self, topic: &str, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.begin(topic, out)?.encode(value, out).inspect_err(|_| out.truncate(start))
    }

    fn begin(&self, topic: &str, out: &mut Vec<u8>) -> Result<Schema> {
        let known = self.by_topic.read().get(topic).cloned();
        let (id, schema) = match known {
            Some(known) => known,
            None => {
                let (own, topic) = (self.clone(), topic.to_owned());
                block_on(async move { own.prepare(&topic).await })?
            }
        };
        frame::begin(id, &schema, out);
        Ok(schema)
    }
}

/// Reads values with whichever schema they name.
#[derive(Debug, Clone)]
pub struct Decoder(Registry);

impl Decoder {
    /// It shares the registry's cache.
    pub fn new(registry: &Registry) -> Self {
        Self(registry.clone())
    }

    /// The schema that a key or a value was written with, and its payload.
    pub async fn prepare<'a>(&self, bytes: &'a [u8]) -> Result<(Schema, &'a [u8])> {
        let (id, rest) = frame::split(bytes)?;
        open_leniently(&self.0.schema(id).await?, rest)
    }

    /// Reads a key or a value.
    pub fn decode(&self, bytes: &[u8]) -> Result<Value> {
        self.open(bytes).and_then(|(schema, payload)| schema.decode(payload))
    }

    fn open<'a>(&self, bytes: &'a [u8]) -> Result<(Schema, &'a [u8])> {
        let (id, rest) = frame::split(bytes)?;
        let fetch = || {
            let registry = self.0.clone();
            block_on(async move { registry.schema(id).await })
        };
        open_leniently(&self.0.cached_schema(id).map_or_else(fetch, Ok)?, rest)
    }
}

/// KafkaJS leaves out the place of its Protobuf message, and means the first. A field's tag read as
/// a place is negative or four messages deep, so the two are hardly ever confused.
fn open_leniently<'a>(schema: &Schema, rest: &'a [u8]) -> Result<(Schema, &'a [u8])> {
    frame::open(schema, rest)
        .or_else(|error| schema.check(rest).map(|()| (schema.clone(), rest)).map_err(|_| error))
}

/// An [`Encoder`] or a [`Decoder`] for serde's types, in any of the three formats. Fields go by name,
/// so a type reads other versions of its schema as it would other JSON. See [`from_value`].
#[derive(Debug, Clone)]
pub struct Serde<T>(pub T);

/// An [`Encoder`] or a [`Decoder`] for prost's messages, which write and read their own bytes.
#[derive(Debug, Clone)]
pub struct Prost<T>(pub T);

impl Serializer<Value> for Encoder {
    fn serialize(
        &self,
        topic: &str,
        value: &Value,
        out: &mut Vec<u8>,
    ) -> moldau_client::Result<()> {
        Ok(self.encode(topic, value, out)?)
    }
}

impl Deserializer<'_, Value> for Decoder {
    fn deserialize(&self, _: &str, bytes: &[u8]) -> moldau_client::Result<Value> {
        Ok(self.decode(bytes)?)
    }
}

impl<T: serde::Serialize + ?Sized> Serializer<T> for Serde<Encoder> {
    fn serialize(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> moldau_client::Result<()> {
        Ok(self.0.encode(topic, &to_value(value)?, out)?)
    }
}

impl<T: serde::de::DeserializeOwned> Deserializer<'_, T> for Serde<Decoder> {
    fn deserialize(&self, _: &str, bytes: &[u8]) -> moldau_client::Result<T> {
        Ok(from_value(&self.0.decode(bytes)?)?)
    }
}

impl<T: prost::Message> Serializer<T> for Prost<Encoder> {
    fn serialize(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> moldau_client::Result<()> {
        self.0.begin(topic, out)?.require_protobuf()?;
        Ok(value.encode(out).map_err(Error::data)?)
    }
}

impl<T: prost::Message + Default> Deserializer<'_, T> for Prost<Decoder> {
    fn deserialize(&self, _: &str, bytes: &[u8]) -> moldau_client::Result<T> {
        let (schema, payload) = self.0.open(bytes)?;
        schema.require_protobuf()?;
        Ok(T::decode(payload).map_err(Error::data)?)
    }
}
