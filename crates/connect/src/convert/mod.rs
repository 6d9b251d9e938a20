//! Between a record's bytes and its [`Datum`]s.

mod json;
mod json_type;
mod registry;

use moldau_formats::registry::Registry;
use moldau_formats::serializers::Part;
use moldau_formats::{Kind, SchemaType, Value, primitive};

use self::json::JsonConverter;
pub use self::json::write_plain_json;
use self::registry::RegistryConverter;
use crate::plugin::names_class;
use crate::{Config, Datum, Error, Result, Setting};

pub(crate) enum Converter {
    String,
    Primitive(Kind),
    Json(JsonConverter),
    Registry(Box<RegistryConverter>),
}

#[derive(Clone)]
pub(crate) enum Class {
    String,
    Primitive(Kind),
    Json,
    Registry(SchemaType),
}

pub(crate) const BYTES: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";

pub(crate) const CLASSES: [(&str, Class); 12] = [
    ("org.apache.kafka.connect.storage.StringConverter", Class::String),
    (BYTES, Class::Primitive(Kind::Bytes)),
    ("org.apache.kafka.connect.json.JsonConverter", Class::Json),
    ("io.confluent.connect.avro.AvroConverter", Class::Registry(SchemaType::Avro)),
    ("io.confluent.connect.protobuf.ProtobufConverter", Class::Registry(SchemaType::Protobuf)),
    ("io.confluent.connect.json.JsonSchemaConverter", Class::Registry(SchemaType::Json)),
    ("org.apache.kafka.connect.converters.BooleanConverter", Class::Primitive(Kind::Bool)),
    ("org.apache.kafka.connect.converters.ShortConverter", Class::Primitive(Kind::Int16)),
    ("org.apache.kafka.connect.converters.IntegerConverter", Class::Primitive(Kind::Int32)),
    ("org.apache.kafka.connect.converters.LongConverter", Class::Primitive(Kind::Int64)),
    ("org.apache.kafka.connect.converters.FloatConverter", Class::Primitive(Kind::Float)),
    ("org.apache.kafka.connect.converters.DoubleConverter", Class::Primitive(Kind::Double)),
];

impl Class {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let name = if name.eq_ignore_ascii_case("bytes") { BYTES } else { name };
        let found = CLASSES.into_iter().find(|it| names_class(name, it.0, "Converter"));
        found.map(|it| it.1).ok_or_else(|| {
            Error::new(format!(
                "there is no converter {name:?}; there are string, bytes, json, avro, protobuf, json-schema, \
                 boolean, short, integer, long, float and double"
            ))
        })
    }

    pub(crate) fn settings(&self) -> &'static [Setting] {
        match self {
            Self::String | Self::Primitive(_) => &[],
            Self::Json => json::SETTINGS,
            Self::Registry(_) => registry::SETTINGS,
        }
    }

    /// `usual` is the worker's registry.
    pub(crate) fn make(
        self,
        config: &Config,
        part: Part,
        usual: Option<&Registry>,
    ) -> Result<Converter> {
        Ok(match self {
            Self::String => Converter::String,
            Self::Primitive(kind) => Converter::Primitive(kind),
            Self::Json => Converter::Json(JsonConverter::new(config)),
            Self::Registry(kind) => {
                Converter::Registry(RegistryConverter::new(kind, config, part, usual)?.into())
            }
        })
    }
}

impl Converter {
    #[inline]
    pub(crate) fn read(&mut self, bytes: Option<&[u8]>) -> Result<Datum> {
        let Some(bytes) = bytes else { return Ok(Datum::default()) };
        match self {
            Self::String => Ok(Datum::text(bytes)),
            Self::Primitive(kind) => {
                Ok(Datum::new(primitive::decode(kind, bytes)?, kind.clone().optional()))
            }
            Self::Json(json) => json.read(bytes),
            Self::Registry(registry) => registry.read(bytes),
        }
    }

    /// The result lies in `buffer`, or in the datum itself. `None` is null.
    #[inline]
    pub(crate) fn write<'a>(
        &mut self,
        topic: &str,
        datum: &'a Datum,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>> {
        buffer.clear();
        match (self, &datum.value) {
            (_, Value::Null) => return Ok(None),
            (Self::String | Self::Primitive(Kind::Bytes), Value::String(text)) => {
                return Ok(Some(text.as_bytes()));
            }
            (Self::String | Self::Primitive(Kind::Bytes), Value::Bytes(bytes)) => {
                return Ok(Some(bytes));
            }
            (Self::String, value) => buffer.extend(value.to_text().as_bytes()),
            (Self::Primitive(kind), value) => primitive::encode(kind, value, buffer)?,
            (Self::Json(json), _) => json.write(datum, buffer),
            (Self::Registry(registry), _) => registry.write(topic, datum, buffer)?,
        }
        Ok(Some(buffer))
    }
}
