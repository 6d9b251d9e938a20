//! A value as one of another type.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use bigdecimal::{RoundingMode, ToPrimitive};
use moldau_formats::{BigDecimal, Date, Time, TimePattern, Timestamp, Value};

use crate::types::MAX_PRECISION;
use crate::values::{DAY, text};
use crate::{Error, Result, Type};

/// Whether CAST knows a way.
pub(crate) fn is_castable(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => is_castable(from, to),
        (Type::Map(keys, values), Type::Map(to_keys, to_values)) => {
            is_castable(keys, to_keys) && is_castable(values, to_values)
        }
        (Type::Struct(from), Type::Struct(to)) => {
            to.iter().all(|(name, to)| from.find(name).is_none_or(|it| is_castable(it.1, to)))
        }
        (Type::Unit, _) => from == to,
        (Type::Null, _) | (_, Type::String) => true,
        (Type::String, _) => !to.is_nested() && *to != Type::Bytes,
        (Type::Timestamp, _) => to.is_temporal(),
        (Type::Date, Type::Timestamp) => true,
        _ => from == to || from.is_number() && to.is_number(),
    }
}

/// Integers wrap, and decimals are rounded.
pub(crate) fn cast(value: &Value, to: &Type) -> Result<Value> {
    convert(value, to, &|value, to| {
        Ok(match (value, to) {
            (Value::Int(number), Type::Int) => Value::from(*number as i32),
            (Value::Int(number), Type::Double) => Value::Double(*number as f64),
            (Value::Double(number), Type::Int) => Value::from(*number as i32),
            (Value::Double(number), Type::BigInt) => Value::Int(*number as i64),
            (Value::Decimal(number), Type::Int | Type::BigInt) => {
                let whole = number.with_scale_round(0, RoundingMode::Down).to_i128();
                cast(&Value::Int(whole.ok_or_else(|| misfit(value, to))? as i64), to)?
            }
            (Value::Decimal(number), Type::Double) => Value::Double(to_double(number)),
            (_, &Type::Decimal(precision, scale)) => {
                rounded(decimal(value)?.as_ref(), precision, scale)?
            }
            (Value::String(text), Type::Boolean) => parse_text(text, to).unwrap_or(false.into()),
            (Value::String(text), _) => parse_text(text, to)?,
            (_, Type::String) => text(value).into(),
            (Value::Timestamp(at), Type::Date) => Date(at.millis().div_euclid(DAY) as i32).into(),
            (Value::Timestamp(at), Type::Time) => {
                Time::from_millis(at.millis().rem_euclid(DAY)).into()
            }
            (Value::Date(date), Type::Timestamp) => midnight(*date).into(),
            _ => value.clone(),
        })
    })
}

/// For INSERT: a value as one of a column's type, if nothing of it is lost.
pub fn assign(value: &Value, to: &Type) -> Result<Value> {
    if let (Value::Struct(fields), Type::Struct(known)) = (value, to)
        && let Some((name, _)) = fields.iter().find(|it| known.find(it.0).is_none())
    {
        return Err(Error::new(format!("{to} has no field {name}")));
    }
    convert(value, to, &|value, to| {
        let fits = match (value, to) {
            (Value::Int(number), Type::Int) => i32::try_from(*number).is_ok(),
            (Value::Int(_), Type::BigInt)
            | (Value::Int(_) | Value::Double(_) | Value::Decimal(_), Type::Double) => true,
            (Value::Int(_) | Value::Double(_) | Value::Decimal(_), Type::Decimal(..)) => {
                decimal(&cast(value, to)?)? == decimal(value)?
            }
            (Value::String(text), Type::Bytes) => return parse_text(text, to),
            (Value::String(_), _) => *to == Type::String || to.is_temporal(),
            (Value::Bool(_), Type::Boolean)
            | (Value::Bytes(_), Type::Bytes)
            | (Value::Time(_), Type::Time) => true,
            (Value::Date(_), Type::Date)
            | (Value::Date(_) | Value::Timestamp(_), Type::Timestamp) => true,
            _ => false,
        };
        if fits { cast(value, to) } else { Err(misfit(value, to)) }
    })
}

/// Applies `scalar` to each scalar within. A struct's fields go by their names.
pub(crate) fn convert(
    value: &Value,
    to: &Type,
    scalar: &dyn Fn(&Value, &Type) -> Result<Value>,
) -> Result<Value> {
    let each = |value, to| convert(value, to, scalar);
    Ok(match (value, to) {
        (Value::Null, _) => Value::Null,
        (Value::Array(items), Type::Array(to)) => {
            Value::Array(items.iter().map(|it| each(it, to)).collect::<Result<_>>()?)
        }
        (Value::Map(entries), Type::Map(keys, values)) => Value::Map(
            entries
                .iter()
                .map(|it| Ok((each(&it.0, keys)?, each(&it.1, values)?)))
                .collect::<Result<_>>()?,
        ),
        (Value::Struct(_), Type::Struct(fields)) => fields.holding(
            fields
                .iter()
                .map(|(name, to)| each(value.get(name).unwrap_or(&Value::Null), to))
                .collect::<Result<_>>()?,
        ),
        _ => scalar(value, to)?,
    })
}

/// A scalar from its text. A date or a time may lack its last parts.
pub fn parse_text(text: &str, to: &Type) -> Result<Value> {
    static PATTERNS: LazyLock<[Arc<TimePattern>; 2]> = LazyLock::new(|| {
        ["yyyy[-MM[-dd]][['T'][ ][kk][HH][:mm[:ss[.S]]]][X]", "HH[:mm[:ss[.S]]]"]
            .map(|it| TimePattern::new(it, "UTC").expect("sound").into())
    });
    let word = text.trim();
    let begins = |names: [&str; 2]| {
        !word.is_empty() && names.iter().any(|it| it.starts_with(&word.to_lowercase()))
    };
    let value = match *to {
        Type::String => Some(text.into()),
        Type::Boolean => [(["true", "yes"], true), (["false", "no"], false)]
            .into_iter()
            .find(|it| begins(it.0))
            .map(|it| it.1.into()),
        Type::Int => word.parse::<i32>().ok().map(Into::into),
        Type::BigInt => word.parse().ok().map(Value::Int),
        Type::Double => word.parse().ok().map(Value::Double),
        Type::Decimal(precision, scale) => {
            Some(rounded(decimal(&word.into())?.as_ref(), precision, scale)?)
        }
        Type::Bytes => moldau_formats::Kind::Bytes.required().parse(word).ok(),
        Type::Date | Type::Time | Type::Timestamp => {
            let at = PATTERNS[usize::from(*to == Type::Time)].parse(word).ok();
            at.map(|it| cast(&Timestamp::from_millis(it.millis()).into(), to)).transpose()?
        }
        _ => None,
    };
    value.ok_or_else(|| misfit(&text.into(), to))
}

fn misfit(value: &Value, to: &Type) -> Error {
    Error::new(format!("{:.80} is no {to}", value.to_string()))
}

pub(crate) fn midnight(date: Date) -> Timestamp {
    Timestamp::from_millis(i64::from(date.0) * DAY)
}

pub(crate) fn to_double(number: &BigDecimal) -> f64 {
    number.to_scientific_notation().parse().unwrap_or(f64::NAN)
}

pub(crate) fn decimal(value: &Value) -> Result<Cow<'_, BigDecimal>> {
    let parse = |text: &str| {
        (text.len() <= MAX_PRECISION as usize).then(|| text.parse::<BigDecimal>().ok()).flatten()
    };
    let number = match value {
        Value::Decimal(number) => return Ok(Cow::Borrowed(number)),
        Value::Int(number) => Some((*number).into()),
        Value::Double(number) => parse(&format!("{number:e}")),
        Value::String(text) => parse(text.trim()),
        _ => None,
    };
    let number =
        number.filter(|it| it.fractional_digit_count().unsigned_abs() <= MAX_PRECISION.into());
    number
        .map(Cow::Owned)
        .ok_or_else(|| Error::new(format!("{:.80} is no decimal number", value.to_string())))
}

pub(crate) fn rounded(number: &BigDecimal, precision: u32, scale: u32) -> Result<Value> {
    let rounded = number.with_scale_round(scale.into(), RoundingMode::HalfUp);
    match rounded.digits() <= precision.into() {
        true => Ok(rounded.into()),
        false => Err(Error::new(format!(
            "{:.80} is too large for DECIMAL({precision}, {scale})",
            number.to_string()
        ))),
    }
}
