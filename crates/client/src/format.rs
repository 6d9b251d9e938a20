//! Typed keys and values.
//!
//! ```
//! use moldau_client::format::{BigEndian, Deserializer, Serializer};
//!
//! let bytes = BigEndian.to_bytes("counts", &258_i32)?;
//! assert_eq!(bytes, [0, 0, 1, 2]);
//! assert_eq!(BigEndian.deserialize("counts", &bytes), Ok(258_i32));
//! # Ok::<(), moldau_client::Error>(())
//! ```

use std::fmt::Display;

use crate::{Error, ErrorKind, Result};

/// Turns a `T` into a key or a value. The topic is for formats that keep a schema for each.
pub trait Serializer<T: ?Sized> {
    /// Adds the bytes of `value` to `out`.
    fn serialize(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> Result<()>;

    /// The bytes of `value`, in a new vector.
    fn to_bytes(&self, topic: &str, value: &T) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.serialize(topic, value, &mut bytes).map(|()| bytes)
    }
}

/// Reads a `T`, which may borrow from the record.
pub trait Deserializer<'a, T> {
    /// Reads a key or a value of a record of `topic`.
    fn deserialize(&self, topic: &str, bytes: &'a [u8]) -> Result<T>;
}

/// Bytes as they are.
#[derive(Debug, Clone, Copy, Default)]
pub struct Raw;

/// Text, like Java's `StringSerializer`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Utf8;

/// `i16`, `i32` and `i64`, like Java's `ShortSerializer`, `IntegerSerializer` and `LongSerializer`.
#[derive(Debug, Clone, Copy, Default)]
pub struct BigEndian;

/// Any type that serde can write or read.
#[derive(Debug, Clone, Copy, Default)]
pub struct Json;

fn misfit(topic: &str, format: &str, cause: impl Display) -> Error {
    Error::new(ErrorKind::Format, format!("a record of {topic:?} is not {format}: {cause}"))
}

impl<T: AsRef<[u8]> + ?Sized> Serializer<T> for Raw {
    fn serialize(&self, _: &str, value: &T, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(value.as_ref());
        Ok(())
    }
}

impl<'a, T: From<&'a [u8]>> Deserializer<'a, T> for Raw {
    fn deserialize(&self, _: &str, bytes: &'a [u8]) -> Result<T> {
        Ok(bytes.into())
    }
}

impl<T: AsRef<str> + ?Sized> Serializer<T> for Utf8 {
    fn serialize(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> Result<()> {
        Raw.serialize(topic, value.as_ref(), out)
    }
}

impl<'a, T: From<&'a str>> Deserializer<'a, T> for Utf8 {
    fn deserialize(&self, topic: &str, bytes: &'a [u8]) -> Result<T> {
        str::from_utf8(bytes).map(T::from).map_err(|error| misfit(topic, "UTF-8", error))
    }
}

macro_rules! big_endian {
    ($($integer:ty),*) => {$(
        impl Serializer<$integer> for BigEndian {
            fn serialize(&self, topic: &str, value: &$integer, out: &mut Vec<u8>) -> Result<()> {
                Raw.serialize(topic, &value.to_be_bytes(), out)
            }
        }

        impl Deserializer<'_, $integer> for BigEndian {
            fn deserialize(&self, topic: &str, bytes: &[u8]) -> Result<$integer> {
                bytes.try_into().map(<$integer>::from_be_bytes).map_err(|_| {
                    let cause = format!("it has {} bytes", bytes.len());
                    misfit(topic, concat!("an ", stringify!($integer)), cause)
                })
            }
        }
    )*};
}

big_endian!(i16, i32, i64);

impl<T: serde::Serialize + ?Sized> Serializer<T> for Json {
    fn serialize(&self, topic: &str, value: &T, out: &mut Vec<u8>) -> Result<()> {
        serde_json::to_writer(out, value).map_err(|error| misfit(topic, "fit for JSON", error))
    }
}

impl<'a, T: serde::Deserialize<'a>> Deserializer<'a, T> for Json {
    fn deserialize(&self, topic: &str, bytes: &'a [u8]) -> Result<T> {
        serde_json::from_slice(bytes).map_err(|error| misfit(topic, "the expected JSON", error))
    }
}
