//! Any type that serde can write, as a [`Value`].

use bigdecimal::BigDecimal;
use serde::Serialize;
use serde::ser::{self, Serializer};

use crate::{Error, Result, Value};

/// Structs become maps. An enum's variant becomes its name, or a map from that to its contents.
pub fn to_value<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    value.serialize(Builder)
}

struct Builder;

#[derive(Default)]
struct Parts {
    variant: Option<&'static str>,
    items: Vec<Value>,
    entries: Vec<(Value, Value)>,
}

fn tagged(variant: Option<&str>, value: Value) -> Value {
    match variant {
        Some(name) => Value::Map(vec![(name.into(), value)]),
        None => value,
    }
}

macro_rules! scalars {
    ($($method:ident: $source:ty => $via:ty),* $(,)?) => {$(
        fn $method(self, value: $source) -> Result<Value> {
            Ok(<$via>::from(value).into())
        }
    )*};
}

impl Serializer for Builder {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Parts;
    type SerializeTuple = Parts;
    type SerializeTupleStruct = Parts;
    type SerializeTupleVariant = Parts;
    type SerializeMap = Parts;
    type SerializeStruct = Parts;
    type SerializeStructVariant = Parts;

    scalars! {
        serialize_bool: bool => bool, serialize_i8: i8 => i64, serialize_i16: i16 => i64,
        serialize_i32: i32 => i64, serialize_i64: i64 => i64, serialize_u8: u8 => i64,
        serialize_u16: u16 => i64, serialize_u32: u32 => i64, serialize_u64: u64 => u64,
        serialize_i128: i128 => BigDecimal, serialize_u128: u128 => BigDecimal,
        serialize_f32: f32 => f32, serialize_f64: f64 => f64, serialize_char: char => String,
        serialize_str: &str => String,
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        Ok(Value::Bytes(bytes.into()))
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        to_value(value)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<Value> {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Value> {
        to_value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<Value> {
        Ok(tagged(Some(variant), to_value(value)?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts> {
        Ok(Parts::default())
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts> {
        Ok(Parts::default())
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Parts> {
        Ok(Parts::default())
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Parts> {
        Ok(Parts { variant: Some(name), ..Parts::default() })
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts> {
        Ok(Parts::default())
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Parts> {
        Ok(Parts::default())
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Parts> {
        Ok(Parts { variant: Some(name), ..Parts::default() })
    }
}

macro_rules! lists {
    ($($trait:ident::$method:ident),*) => {$(
        impl ser::$trait for Parts {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
                to_value(item).map(|item| self.items.push(item))
            }

            fn end(self) -> Result<Value> {
                Ok(tagged(self.variant, Value::Array(self.items)))
            }
        }
    )*};
}

lists!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

macro_rules! structs {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Parts {
            type Ok = Value;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
                to_value(value).map(|value| self.entries.push((name.into(), value)))
            }

            fn end(self) -> Result<Value> {
                Ok(tagged(self.variant, Value::Map(self.entries)))
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        to_value(key).map(|key| self.items.push(key))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let key = self.items.pop().unwrap_or_default();
        to_value(value).map(|value| self.entries.push((key, value)))
    }

    fn end(self) -> Result<Value> {
        Ok(Value::Map(self.entries))
    }
}
