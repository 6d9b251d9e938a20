//! Single values as Kafka's own serializers write them: big-endian numbers, UTF-8, and raw bytes.

use crate::{Error, Kind, Result, Value};

/// Reads a value of `kind`.
pub fn decode(kind: &Kind, bytes: &[u8]) -> Result<Value> {
    Ok(match kind {
        Kind::Bool => Value::Bool(exactly::<1>(bytes)? != [0]),
        Kind::Int8 => Value::Int(i8::from_be_bytes(exactly(bytes)?).into()),
        Kind::Int16 => Value::Int(i16::from_be_bytes(exactly(bytes)?).into()),
        Kind::Int32 => i32::from_be_bytes(exactly(bytes)?).into(),
        Kind::Int64 => i64::from_be_bytes(exactly(bytes)?).into(),
        Kind::Float => f32::from_be_bytes(exactly(bytes)?).into(),
        Kind::Double => f64::from_be_bytes(exactly(bytes)?).into(),
        Kind::String => utf8(bytes)?.into(),
        Kind::Bytes => Value::Bytes(bytes.into()),
        _ => return Err(no_primitive()),
    })
}

/// Adds `value` to `out`, as one of `kind`. A null has no bytes, so it is for the caller to send.
pub fn encode(kind: &Kind, value: &Value, out: &mut Vec<u8>) -> Result<()> {
    match (kind, value) {
        (Kind::Bool, Value::Bool(value)) => out.push((*value).into()),
        (Kind::Bool, _) => return Err(Error::misfit("true or false", value)),
        (Kind::Int8, _) => out.extend(value.to_integer::<i8>()?.to_be_bytes()),
        (Kind::Int16, _) => out.extend(value.to_integer::<i16>()?.to_be_bytes()),
        (Kind::Int32, _) => out.extend(value.to_integer::<i32>()?.to_be_bytes()),
        (Kind::Int64, _) => out.extend(value.to_integer::<i64>()?.to_be_bytes()),
        (Kind::Float, _) => out.extend((value.to_double()? as f32).to_be_bytes()),
        (Kind::Double, _) => out.extend(value.to_double()?.to_be_bytes()),
        (Kind::String, Value::String(text)) => out.extend(text.as_bytes()),
        (Kind::String, _) => return Err(Error::misfit("a string", value)),
        (Kind::Bytes, _) => out.extend(value.to_bytes()?),
        _ => return Err(no_primitive()),
    }
    Ok(())
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Error::data(format!("a string is not UTF-8: {error}")))
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| Error::data(format!("expected {N} bytes, found {}", bytes.len())))
}

fn no_primitive() -> Error {
    Error::schema("Kafka's primitives are booleans, integers, floats, strings and bytes")
}
