//! A message from a [`Value`], or from JSON.

use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value as Proto};

use super::read::{check_required, walk};
use super::{DATE, DECIMAL, Schema, TIME, TIMESTAMP, is_wrapper};
use crate::decimal;
use crate::limits::DEPTH;
use crate::{Error, ErrorKind, Result, Value, json};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

impl Schema {
    pub(crate) fn encode(&self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        structure(self.message()?, value, 0)?.encode(out).map_err(Error::data)
    }

    pub(crate) fn encode_from_json(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut json = serde_json::Deserializer::from_slice(text);
        let message = DynamicMessage::deserialize(self.message()?.clone(), &mut json);
        let message = message.and_then(|it| json.end().map(|()| it)).map_err(Error::data)?;
        walk(&message, &mut check_required)?;
        message.encode(out).map_err(Error::data)
    }
}

fn structure(
    descriptor: &MessageDescriptor,
    value: &Value,
    depth: usize,
) -> Result<DynamicMessage> {
    if depth > DEPTH {
        return Err(Error::too_deep(ErrorKind::Data));
    }
    let mut message = DynamicMessage::new(descriptor.clone());
    let members = value.members().ok_or_else(|| Error::misfit(descriptor.full_name(), value))?;
    for (name, value) in members {
        set(&mut message, descriptor, name, value, depth).map_err(|it| it.within(name))?;
    }
    check_required(&message).map(|()| message)
}

fn set(
    message: &mut DynamicMessage,
    descriptor: &MessageDescriptor,
    name: &str,
    value: &Value,
    depth: usize,
) -> Result<()> {
    let field =
        descriptor.get_field_by_name(name).or_else(|| descriptor.get_field_by_json_name(name));
    let field = field.ok_or_else(|| Error::data("the schema has no such field"))?;
    if value.is_null() {
        return Ok(());
    }
    if let Some(oneof) = field.containing_oneof()
        && let Some(other) = oneof.fields().find(|it| message.has_field(it))
    {
        return Err(Error::data(format!(
            "{} is set too, and shares a oneof with it",
            other.name()
        )));
    }
    message.try_set_field(&field, whole_field(&field, value, depth + 1)?).map_err(Error::data)
}

fn whole_field(field: &FieldDescriptor, value: &Value, depth: usize) -> Result<Proto> {
    match (field.kind(), value) {
        (Kind::Message(entry), Value::Map(entries)) if field.is_map() => {
            let (keys, values) =
                (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
            let entries = entries.iter().map(|(key, value)| {
                let parsed = key
                    .as_str()
                    .filter(|_| keys != Kind::String)
                    .map(|it| json::parse(it.as_bytes()));
                let written = single(&keys, parsed.transpose()?.as_ref().unwrap_or(key), depth)?;
                let written = written.into_map_key().ok_or_else(|| Error::misfit("a key", key))?;
                Ok((written, single(&values, value, depth).map_err(|it| it.within(key.to_text()))?))
            });
            entries.collect::<Result<_>>().map(Proto::Map)
        }
        _ if field.is_map() => Err(Error::misfit("a map", value)),
        (kind, Value::Array(items)) if field.is_list() => {
            let each = |(index, item)| single(&kind, item, depth).map_err(|it| it.within(index));
            items.iter().enumerate().map(each).collect::<Result<_>>().map(Proto::List)
        }
        _ if field.is_list() => Err(Error::misfit("an array", value)),
        (kind, _) => single(&kind, value, depth),
    }
}

fn single(kind: &Kind, value: &Value, depth: usize) -> Result<Proto> {
    // Protobuf's own JSON has its long integers in quotes.
    let long =
        || value.as_str().and_then(|it| json::parse(it.as_bytes()).ok()).unwrap_or(value.clone());
    Ok(match (kind, value) {
        // No element of a list or a map can be null.
        (_, Value::Null) => Proto::default_value(kind),
        (Kind::Bool, Value::Bool(value)) => Proto::Bool(*value),
        (Kind::Int32 | Kind::Sint32 | Kind::Sfixed32, _) => Proto::I32(value.to_integer()?),
        (Kind::Int64 | Kind::Sint64 | Kind::Sfixed64, _) => Proto::I64(long().to_integer()?),
        (Kind::Uint32 | Kind::Fixed32, _) => Proto::U32(value.to_integer()?),
        (Kind::Uint64 | Kind::Fixed64, _) => Proto::U64(long().to_integer()?),
        (Kind::Float, _) => Proto::F32(value.to_double()? as f32),
        (Kind::Double, _) => Proto::F64(value.to_double()?),
        (Kind::String, Value::String(text)) => Proto::String(text.clone()),
        (Kind::Bytes, _) => Proto::Bytes(value.to_bytes()?.into()),
        (Kind::Enum(it), _) => match value.as_str().and_then(|name| it.get_value_by_name(name)) {
            Some(named) => Proto::EnumNumber(named.number()),
            None => Proto::EnumNumber(
                (long().to_integer())
                    .map_err(|_| Error::misfit(format!("a value of {}", it.name()), value))?,
            ),
        },
        (Kind::Message(it), Value::Struct(_) | Value::Map(_)) => {
            Proto::Message(structure(it, value, depth)?)
        }
        (Kind::Message(it), _) => Proto::Message(structure(it, &well_known(it, value)?, depth)?),
        _ => return Err(Error::misfit(format!("{kind:?}"), value)),
    })
}

/// The fields of a message that stands for a scalar.
fn well_known(message: &MessageDescriptor, value: &Value) -> Result<Value> {
    let fields =
        |fields: &[(&str, i64)]| Vec::from_iter(fields.iter().map(|it| (it.0.into(), it.1.into())));
    Ok(Value::Map(match message.full_name() {
        TIMESTAMP => {
            let (nanos, unit) = (value.to_timestamp()?.nanos(), i128::from(NANOS_PER_SECOND));
            fields(&[
                ("seconds", nanos.div_euclid(unit) as i64),
                ("nanos", nanos.rem_euclid(unit) as i64),
            ])
        }
        DATE => {
            let date = value.to_date()?.civil().ok_or_else(|| Error::misfit("a date", value))?;
            fields(&[
                ("year", date.year().into()),
                ("month", date.month().into()),
                ("day", date.day().into()),
            ])
        }
        TIME => {
            let nanos = value.to_time()?.0;
            let (seconds, nanos) = (nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND);
            let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
            fields(&[
                ("hours", hours),
                ("minutes", minutes),
                ("seconds", seconds),
                ("nanos", nanos),
            ])
        }
        DECIMAL => {
            let number = value.to_decimal()?;
            let mut all = fields(&[
                ("precision", number.digits() as i64),
                ("scale", number.fractional_digit_count()),
            ]);
            all.push(("value".into(), Value::Bytes(decimal::to_bytes(&number))));
            all
        }
        _ if is_wrapper(message) => vec![("value".into(), value.clone())],
        name => return Err(Error::misfit(name, value)),
    }))
}
