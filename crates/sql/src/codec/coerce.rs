//! What a record holds, as a value of the type that its column is declared with.

use moldau_expr::values::text;
use moldau_expr::{Type, assign, parse_text};
use moldau_formats::{Date, Time, Timestamp, Value};

use crate::error::{Error, Result, invalid};

/// The message leaves the value out, since the processing log has other readers than the topic.
fn misfit(value: &Value, ty: &Type) -> Error {
    let found = match value {
        Value::Bool(_) => "a boolean",
        Value::Int(_) | Value::Float(_) | Value::Double(_) | Value::Decimal(_) => "a number",
        Value::String(_) => "a text",
        Value::Array(_) => "an array",
        Value::Map(_) | Value::Struct(_) => "an object",
        _ => "a value",
    };
    invalid(format!("it has {found} that is no {ty}"))
}

/// By its exact name, or else in any case.
pub(super) fn member<'a>(whole: &'a Value, name: &str) -> Result<&'a Value> {
    let loosely = match whole {
        Value::Struct(fields) => {
            fields.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
        }
        Value::Map(entries) => entries
            .iter()
            .find(|it| it.0.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)))
            .map(|it| &it.1),
        Value::Null => None,
        _ => {
            return Err(invalid(
                "it is a single value, and not an object; set WRAP_SINGLE_VALUE=false",
            ));
        }
    };
    Ok(whole.get(name).or(loosely).unwrap_or(&Value::Null))
}

pub(crate) fn coerce(value: &Value, ty: &Type) -> Result<Value> {
    let entry =
        |key: &Value, value: &Value, keys, values| Ok((coerce(key, keys)?, coerce(value, values)?));
    Ok(match (value, ty) {
        (Value::Null, _) => Value::Null,
        (Value::Array(items), Type::Array(ty)) => {
            Value::Array(items.iter().map(|it| coerce(it, ty)).collect::<Result<_>>()?)
        }
        (Value::Map(entries), Type::Map(keys, values)) => Value::Map(
            entries.iter().map(|it| entry(&it.0, &it.1, keys, values)).collect::<Result<_>>()?,
        ),
        (Value::Struct(fields), Type::Map(keys, values)) => Value::Map(
            fields
                .iter()
                .map(|it| entry(&it.0.into(), it.1, keys, values))
                .collect::<Result<_>>()?,
        ),
        // Connect's way to write a map in Avro.
        (Value::Array(entries), Type::Map(keys, values)) => Value::Map(
            entries
                .iter()
                .map(|it| entry(member(it, "key")?, member(it, "value")?, keys, values))
                .collect::<Result<_>>()?,
        ),
        (Value::Map(_) | Value::Struct(_), Type::Struct(fields)) => fields.holding(
            fields
                .iter()
                .map(|(name, ty)| coerce(member(value, name)?, ty))
                .collect::<Result<_>>()?,
        ),
        _ => scalar(value, ty).ok_or_else(|| misfit(value, ty))?,
    })
}

fn scalar(value: &Value, ty: &Type) -> Option<Value> {
    Some(match (value, ty) {
        (&Value::Float(number), _) => scalar(&Value::Double(number.into()), ty)?,
        (Value::Array(_) | Value::Map(_) | Value::Struct(_), Type::String) => {
            value.to_string().into()
        }
        (_, Type::String) => text(value).into(),
        (Value::String(text), Type::Decimal(..)) => assign(
            &Value::Decimal(Box::new(text.trim().parse().ok().filter(|_| is_short(text))?)),
            ty,
        )
        .ok()?,
        (Value::String(text), _)
            if ty.is_temporal()
                && let Ok(number) = text.trim().parse() =>
        {
            scalar(&Value::Int(number), ty)?
        }
        (Value::String(text), _) => parse_text(text, ty).ok()?,
        (&Value::Int(number), Type::Int) => (number as i32).into(),
        (&Value::Int(days), Type::Date) => Date(days.try_into().ok()?).into(),
        (&Value::Int(millis @ 0..86_400_000), Type::Time) => Time::from_millis(millis).into(),
        (&Value::Int(millis), Type::Timestamp) => Timestamp::from_millis(millis).into(),
        (Value::Double(_) | Value::Decimal(_), Type::Int | Type::BigInt) => {
            scalar(&Value::Int(whole_part(value)?), ty)?
        }
        (Value::Date(date), Type::Int | Type::BigInt) => date.0.into(),
        (Value::Time(time), Type::Int | Type::BigInt | Type::Time) => {
            scalar(&time.millis().into(), ty)?
        }
        (Value::Timestamp(at), Type::BigInt | Type::Timestamp) => scalar(&at.millis().into(), ty)?,
        _ => assign(value, ty).ok()?,
    })
}

/// A long exponent would take long to spell out.
fn is_short(number: &str) -> bool {
    number.len() <= 1100 && number.split_once(['e', 'E']).is_none_or(|it| it.1.trim().len() <= 4)
}

fn whole_part(number: &Value) -> Option<i64> {
    match number {
        Value::Decimal(number) => number.with_scale(0).to_plain_string().parse().ok(),
        Value::Double(number) => Some(*number as i64),
        _ => None,
    }
}
