//! How keys and values become bytes, in topics and in stores.

use std::sync::Arc;

use moldau_client::format::{BigEndian, Deserializer, Json, Raw, Serializer, Utf8};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Anything that can flow from one step to the next.
pub trait Item: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Item for T {}

/// An [`Item`] that can also go into a topic or a store.
///
/// Text, bytes, integers and floats are written as Java's serializers write them. `Option` makes
/// room for null, and `()` ignores what it reads and writes null. For your own types there is
/// [`json_data!`](crate::json_data).
pub trait Data: Item {
    /// What is used unless a source or a stream names another.
    fn format() -> Format<Self>;

    /// Joins and aggregates leave out a record whose key or value is null.
    fn is_null(&self) -> bool {
        false
    }
}

/// Implements [`Data`] as JSON, for types with serde's traits.
#[macro_export]
macro_rules! json_data {
    ($($type:ty),+) => {$(
        impl $crate::Data for $type {
            fn format() -> $crate::Format<Self> {
                $crate::Format::json()
            }
        }
    )+};
}

type Read<T> = dyn Fn(&str, Option<&[u8]>) -> Result<T> + Send + Sync;
type Write<T> = dyn Fn(&str, &T, &mut Vec<u8>) -> Result<bool> + Send + Sync;

/// A way to write a `T` and to read it back.
#[derive(Clone)]
pub struct Format<T> {
    read: Arc<Read<T>>,
    write: Arc<Write<T>>,
    /// So many bytes at a key's end are its window, which does not choose its partition.
    pub(crate) window_bytes: usize,
}

impl<T: Item> Format<T> {
    /// From the client's traits, as the Schema Registry's serializers have them. Null is an error.
    pub fn new(
        serializer: impl Serializer<T> + Send + Sync + 'static,
        deserializer: impl for<'a> Deserializer<'a, T> + Send + Sync + 'static,
    ) -> Self {
        Self::custom(
            move |topic, bytes| Ok(deserializer.deserialize(topic, not_null(bytes)?)?),
            move |topic, value, out| Ok(serializer.serialize(topic, value, out).map(|()| true)?),
        )
    }

    /// Both are given the topic. `write` adds to the vector, and returns false for null.
    pub fn custom(
        read: impl Fn(&str, Option<&[u8]>) -> Result<T> + Send + Sync + 'static,
        write: impl Fn(&str, &T, &mut Vec<u8>) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        Self { read: Arc::new(read), write: Arc::new(write), window_bytes: 0 }
    }

    /// JSON without a schema.
    pub fn json() -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        Self::new(Json, Json)
    }

    /// With `None` for null.
    pub fn nullable(self) -> Format<Option<T>> {
        let Self { read, write, window_bytes } = self;
        let format = Format::custom(
            move |topic, bytes| bytes.map(|it| read(topic, Some(it))).transpose(),
            move |topic, value: &Option<T>, out| {
                value.as_ref().map_or(Ok(false), |it| write(topic, it, out))
            },
        );
        Format { window_bytes, ..format }
    }

    /// The same bytes for another type.
    pub fn adapt<U: Item>(
        self,
        from: impl Fn(T) -> U + Send + Sync + 'static,
        to: impl Fn(&U) -> T + Send + Sync + 'static,
    ) -> Format<U> {
        let Self { read, write, window_bytes } = self;
        let format = Format::custom(
            move |topic, bytes| read(topic, bytes).map(&from),
            move |topic, value, out| write(topic, &to(value), out),
        );
        Format { window_bytes, ..format }
    }

    /// Reads a key or a value of `topic`.
    #[inline]
    pub fn read(&self, topic: &str, bytes: Option<&[u8]>) -> Result<T> {
        (self.read)(topic, bytes)
    }

    /// `None` is null.
    pub fn to_bytes(&self, topic: &str, value: &T) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.append(topic, value, &mut bytes)?.then_some(bytes))
    }

    #[inline]
    pub(crate) fn append(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> Result<bool> {
        (self.write)(topic, value, out)
    }

    /// Into a buffer that is used again.
    #[inline]
    pub(crate) fn write<'a>(
        &self,
        topic: &str,
        value: &T,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>> {
        buffer.clear();
        Ok(self.append(topic, value, buffer)?.then_some(buffer))
    }

    /// The inverse of [`nullable`](Self::nullable).
    pub(crate) fn from_nullable(nullable: Format<Option<T>>) -> Self {
        let writer = nullable.clone();
        Self::custom(
            move |topic, bytes| not_null(nullable.read(topic, bytes)?),
            move |topic, value: &T, out| writer.append(topic, &Some(value.clone()), out),
        )
    }
}

pub(crate) fn not_null<T>(bytes: Option<T>) -> Result<T> {
    bytes.ok_or_else(|| Error::new("it is null; read it as an `Option`, or as `()` to ignore it"))
}

macro_rules! data {
    ($($type:ty: $format:expr),+) => {$(
        impl Data for $type {
            fn format() -> Format<Self> {
                Format::new($format, $format)
            }
        }
    )+};
}

data!(String: Utf8, Vec<u8>: Raw, i16: BigEndian, i32: BigEndian, i64: BigEndian);
json_data!(serde_json::Value);

impl Data for f64 {
    fn format() -> Format<Self> {
        let bits = i64::format();
        Format::custom(
            move |topic, bytes| Ok(f64::from_bits(bits.read(topic, bytes)?.cast_unsigned())),
            |topic, value, out| {
                Ok(Raw.serialize(topic, &value.to_be_bytes(), out).map(|()| true)?)
            },
        )
    }
}

impl Data for () {
    fn format() -> Format<Self> {
        Format::custom(|_, _| Ok(()), |_, (), _| Ok(false))
    }
}

impl<T: Data> Data for Option<T> {
    fn format() -> Format<Self> {
        T::format().nullable()
    }

    fn is_null(&self) -> bool {
        self.as_ref().is_none_or(T::is_null)
    }
}
