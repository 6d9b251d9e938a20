//! Whether a value is the one that a file expects.

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_formats::{BigDecimal, Value};

const TOLERANCE: f64 = 1e-6;

pub(super) fn members(value: &Value) -> Option<Vec<(String, &Value)>> {
    match value {
        Value::Map(entries) => Some(entries.iter().map(|it| (it.0.to_text(), &it.1)).collect()),
        Value::Struct(fields) => Some(fields.iter().map(|it| (it.0.into(), it.1)).collect()),
        // Connect's way to write a map in Avro.
        Value::Array(entries) => {
            entries.iter().map(|it| Some((it.get("key")?.to_text(), it.get("value")?))).collect()
        }
        _ => None,
    }
}

fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Decimal(number) => Some((**number).clone()),
        Value::Int(_) | Value::Double(_) | Value::String(_) => value.to_text().parse().ok(),
        _ => None,
    }
}

/// Where `is_exact`, a decimal has to have the same scale too.
pub(super) fn is_like(expected: &Value, actual: &Value, is_exact: bool) -> bool {
    let is_number = matches!(expected, Value::Int(_) | Value::Decimal(_) | Value::Double(_));
    let is_near = |actual: f64| {
        expected
            .to_text()
            .parse()
            .is_ok_and(|it: f64| it == actual || (it - actual).abs() < TOLERANCE)
    };
    match (expected, actual) {
        (Value::Map(_) | Value::Struct(_), _) => {
            members(expected).zip(members(actual)).is_some_and(|(expected, actual)| {
                let find = |name: &str| {
                    actual.iter().find(|it| it.0 == name && !it.1.is_null()).map(|it| it.1)
                };
                let is_there = |(name, value): &(String, &Value)| {
                    is_like(
                        value,
                        find(name).or_else(|| find(&name.to_uppercase())).unwrap_or(&Value::Null),
                        is_exact,
                    )
                };
                expected.len() == actual.len() && expected.iter().all(is_there)
            })
        }
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len()
                && expected.iter().zip(actual).all(|it| is_like(it.0, it.1, is_exact))
        }
        (Value::String(text), Value::Bytes(bytes)) => *text == BASE64_STANDARD.encode(bytes),
        (_, Value::Decimal(number)) if is_number && !is_exact => {
            number.to_string().parse().is_ok_and(is_near)
        }
        (_, Value::Decimal(number)) => decimal(expected).is_some_and(|it| {
            it == **number
                && it.fractional_digit_count().max(0) == number.fractional_digit_count().max(0)
        }),
        (_, Value::Double(number)) if is_number => is_near(*number),
        (_, Value::Float(number)) if is_number => is_near((*number).into()),
        (_, Value::Int(number)) if is_number => {
            decimal(expected).is_some_and(|it| it.with_scale(0) == *number)
        }
        (Value::Int(days), Value::Date(date)) => *days == i64::from(date.0),
        (Value::Int(millis), Value::Time(time)) => *millis == time.millis(),
        (Value::Int(millis), Value::Timestamp(at)) => *millis == at.millis(),
        _ => expected == actual,
    }
}
