//! A value that describes itself, whichever format it came from.

mod from_serde;
mod into_serde;
mod number;
mod time;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::BigDecimal;

pub use self::from_serde::to_value;
pub use self::into_serde::from_value;
pub(crate) use self::number::parse_decimal;
pub use self::time::{Date, Time, Timestamp};
use crate::{Error, Result};

/// A key, a value, or a part of one. It displays as JSON.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Of any width. Its [`Type`](crate::Type) says which.
    Int(i64),
    Float(f32),
    Double(f64),
    Decimal(Box<BigDecimal>),
    String(String),
    Bytes(Vec<u8>),
    Date(Date),
    Time(Time),
    Timestamp(Timestamp),
    Array(Vec<Value>),
    /// In the order in which it was written. A JSON object is one, until a type makes it a struct.
    Map(Vec<(Value, Value)>),
    Struct(Struct),
}

/// Named values in a fixed order.
#[derive(Debug, Clone, PartialEq)]
pub struct Struct {
    names: Names,
    values: Box<[Value]>,
}

/// The names of a struct's fields, which all structs of one type share.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names(Arc<Vec<String>>);

impl Value {
    /// A struct's field, or a map's entry under this string. Of repeated keys, the last counts.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Struct(fields) => fields.iter().find(|it| it.0 == name).map(|it| it.1),
            Self::Map(entries) => {
                entries.iter().rfind(|it| it.0.as_str() == Some(name)).map(|it| &it.1)
            }
            _ => None,
        }
    }

    /// Whether it is [`Null`](Self::Null).
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text of a [`String`](Self::String).
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The fields of a struct, or the entries of a map whose keys are all strings.
    pub(crate) fn members(&self) -> Option<Vec<(&str, &Value)>> {
        match self {
            Self::Struct(fields) => Some(fields.iter().collect()),
            Self::Map(entries) => entries.iter().map(|(k, v)| Some((k.as_str()?, v))).collect(),
            _ => None,
        }
    }

    /// Bytes, also from the base64 or the list of numbers that stand for them in JSON and serde.
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Bytes(bytes) => Some(bytes.clone()),
            Self::String(text) => BASE64_STANDARD.decode(text).ok(),
            Self::Array(items) => items.iter().map(|it| it.to_integer().ok()).collect(),
            _ => None,
        };
        bytes.ok_or_else(|| Error::misfit("bytes, in base64", self))
    }

    /// Like its display, but what JSON would put in quotes has none.
    pub fn to_text(&self) -> String {
        match self {
            Self::String(text) => text.clone(),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            Self::Date(date) => date.to_string(),
            Self::Time(time) => time.to_string(),
            Self::Timestamp(at) => at.to_string(),
            Self::Float(_) | Self::Double(_) => self.to_string().replace('"', ""),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        crate::json::write(self, &mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl Struct {
    /// # Panics
    /// Unless there is one value for each name.
    pub fn new(names: Names, values: Vec<Value>) -> Self {
        assert_eq!(names.len(), values.len(), "a struct has one value for each name");
        Self { names, values: values.into() }
    }

    /// The fields' names, in order.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The fields' values, in order.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The fields' values, in order.
    pub fn into_values(self) -> Vec<Value> {
        self.values.into()
    }

    /// Each field's name and value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.names.iter().map(String::as_str).zip(&self.values)
    }
}

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<S: Into<String>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(Arc::new(names.into_iter().map(Into::into).collect()))
    }
}

macro_rules! conversions {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    bool => Bool, i32 => Int, i64 => Int, f32 => Float, f64 => Double, BigDecimal => Decimal,
    &str => String, String => String, Date => Date, Time => Time, Timestamp => Timestamp,
    Struct => Struct,
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or_else(|_| BigDecimal::from(number).into(), Self::Int)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
