//! A message as a [`Value`], or as JSON.

use std::io;

use prost_reflect::prost::Message;
use prost_reflect::{
    Cardinality, DynamicMessage, FieldDescriptor, Kind, ReflectMessage, SerializeOptions,
    Value as Proto,
};

use super::{DATE, DECIMAL, Schema, TIME, TIMESTAMP, is_wrapper};
use crate::decimal;
use crate::{Date, Error, Result, Struct, Time, Timestamp, Value};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// An empty message takes two bytes, and stands for the defaults of all its fields.
const FREE_FIELDS: usize = 100_000;
const FIELDS_PER_BYTE: usize = 32;
/// Each of those fields spells its name out.
const MAX_JSON_BYTES: usize = 64 << 20;

/// With the bytes that it may still take.
struct Capped<'a>(&'a mut Vec<u8>, usize);

impl io::Write for Capped<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let full = || io::Error::other(format!("its JSON has more than {MAX_JSON_BYTES} bytes"));
        self.1 = self.1.checked_sub(bytes.len()).ok_or_else(full)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Schema {
    pub(crate) fn decode(&self, payload: &[u8]) -> Result<Value> {
        self.structure(&self.load(payload)?)
    }

    pub(crate) fn decode_to_json(&self, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let options = SerializeOptions::new().skip_default_fields(false);
        let mut json = serde_json::Serializer::new(Capped(out, MAX_JSON_BYTES));
        self.load(payload)?.serialize_with_options(&mut json, &options).map_err(Error::data)
    }

    pub(crate) fn check(&self, payload: &[u8]) -> Result<()> {
        walk(&self.load(payload)?, &mut |message| {
            if let Some(unknown) = message.unknown_fields().next() {
                let (name, number) = (message.descriptor(), unknown.number());
                return Err(Error::data(format!("{} has no field number {number}", name.name())));
            }
            check_required(message)
        })
    }

    fn load(&self, payload: &[u8]) -> Result<DynamicMessage> {
        let mut message = DynamicMessage::new(self.message()?.clone());
        message
            .merge(payload)
            .map_err(|error| Error::data(format!("{error}; is this its schema?")))?;
        let mut left = FREE_FIELDS + FIELDS_PER_BYTE * payload.len();
        walk(&message, &mut |it| {
            let too_many =
                || Error::data(format!("it has more than {FIELDS_PER_BYTE} fields a byte"));
            left = left.checked_sub(it.descriptor().fields().len()).ok_or_else(too_many)?;
            Ok(())
        })?;
        Ok(message)
    }

    fn structure(&self, message: &DynamicMessage) -> Result<Value> {
        let descriptor = message.descriptor();
        let values = descriptor.fields().map(|field| {
            let is_absent = field.supports_presence() && !message.has_field(&field);
            let has_default = field.field_descriptor_proto().default_value.is_some();
            match is_absent && !has_default {
                true => Ok(Value::Null),
                false => self
                    .value(&field, &message.get_field(&field))
                    .map_err(|it| it.within(field.name())),
            }
        });
        let names = self.compiled.names[descriptor.full_name()].clone();
        Ok(Struct::new(names, values.collect::<Result<_>>()?).into())
    }

    fn value(&self, field: &FieldDescriptor, value: &Proto) -> Result<Value> {
        Ok(match (value, field.kind()) {
            (Proto::Bool(value), _) => (*value).into(),
            (Proto::I32(number), _) => (*number).into(),
            (Proto::I64(number), _) => (*number).into(),
            (Proto::U32(number), _) => Value::Int((*number).into()),
            (Proto::U64(number), _) => (*number).into(),
            (Proto::F32(number), _) => (*number).into(),
            (Proto::F64(number), _) => (*number).into(),
            (Proto::String(text), _) => text.as_str().into(),
            (Proto::Bytes(bytes), _) => Value::Bytes(bytes.to_vec()),
            (Proto::EnumNumber(number), kind) => {
                (kind.as_enum().and_then(|it| it.get_value(*number)))
                    .map_or_else(|| number.to_string().into(), |it| it.name().into())
            }
            (Proto::Message(message), _) => self.message_value(message)?,
            (Proto::List(items), _) => {
                Value::Array(items.iter().map(|it| self.value(field, it)).collect::<Result<_>>()?)
            }
            (Proto::Map(entries), Kind::Message(entry)) => {
                let (keys, values) = (entry.map_entry_key_field(), entry.map_entry_value_field());
                let mut entries = Vec::from_iter(entries);
                entries.sort_by_key(|it| it.0);
                let entries = entries.into_iter().map(|(key, value)| {
                    Ok((self.value(&keys, &key.clone().into())?, self.value(&values, value)?))
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
            (Proto::Map(_), _) => Value::Null,
        })
    }

    /// The well-known types are scalars.
    fn message_value(&self, message: &DynamicMessage) -> Result<Value> {
        let (descriptor, whole) = (message.descriptor(), self.structure(message)?);
        let number = |name| whole.get(name).and_then(|it| it.to_integer::<i64>().ok()).unwrap_or(0);
        let small = |name| i64::from(number(name) as i32);
        Ok(match (descriptor.full_name(), whole.get("value")) {
            (TIMESTAMP, _) => {
                let nanos = i128::from(number("seconds")) * i128::from(NANOS_PER_SECOND);
                Timestamp::from_nanos(nanos + i128::from(number("nanos"))).into()
            }
            (TIME, _) => {
                let seconds = (small("hours") * 60 + small("minutes")) * 60 + small("seconds");
                Time(seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(small("nanos"))).into()
            }
            // One without a year or a day stays a struct.
            (DATE, _) => {
                let text =
                    format!("{:04}-{:02}-{:02}", number("year"), number("month"), number("day"));
                text.parse::<Date>().map_or(whole, Value::from)
            }
            (DECIMAL, Some(Value::Bytes(unscaled))) => {
                decimal::from_bytes(unscaled, number("scale"))?
            }
            (_, Some(wrapped)) if is_wrapper(&descriptor) => wrapped.clone(),
            _ => whole,
        })
    }
}

pub(super) fn check_required(message: &DynamicMessage) -> Result<()> {
    let descriptor = message.descriptor();
    let mut required = descriptor.fields().filter(|it| it.cardinality() == Cardinality::Required);
    required.find(|it| !message.has_field(it)).map_or(Ok(()), |missing| {
        Err(Error::data("the field is missing, and is required").within(missing.name()))
    })
}

/// Visits a message and all within it.
pub(super) fn walk(
    message: &DynamicMessage,
    visit: &mut impl FnMut(&DynamicMessage) -> Result<()>,
) -> Result<()> {
    visit(message)?;
    message.fields().try_for_each(|(field, value)| {
        let list = value.as_list().unwrap_or(std::slice::from_ref(value));
        let values = list.iter().chain(value.as_map().into_iter().flat_map(|it| it.values()));
        let outcome = values.filter_map(Proto::as_message).try_for_each(|it| walk(it, visit));
        outcome.map_err(|it| it.within(field.name()))
    })
}
