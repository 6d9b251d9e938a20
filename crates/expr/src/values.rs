//! Comparing and printing values, as Java does where ksqlDB shows that.

use std::cmp::Ordering;
use std::fmt::Write;

use moldau_formats::{Timestamp, Value, json};

/// Of two values of one type. Null comes first.
#[inline]
pub fn order(one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Value::Int(one), Value::Int(other)) => one.cmp(other),
        (Value::String(one), Value::String(other)) => one.cmp(other),
        (Value::Double(one), Value::Double(other)) => {
            one.partial_cmp(other).unwrap_or_else(|| one.is_nan().cmp(&other.is_nan()))
        }
        (Value::Decimal(one), Value::Decimal(other)) => one.cmp(other),
        (Value::Bool(one), Value::Bool(other)) => one.cmp(other),
        (Value::Bytes(one), Value::Bytes(other)) => one.cmp(other),
        (Value::Date(one), Value::Date(other)) => one.cmp(other),
        (Value::Time(one), Value::Time(other)) => one.cmp(other),
        (Value::Timestamp(one), Value::Timestamp(other)) => one.cmp(other),
        _ => other.is_null().cmp(&one.is_null()),
    }
}

/// The order of a map's entries does not matter, and null is the same as null.
pub fn same(one: &Value, other: &Value) -> bool {
    let all_same = |one: &[Value], other: &[Value]| {
        one.len() == other.len() && one.iter().zip(other).all(|it| same(it.0, it.1))
    };
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => all_same(one, other),
        (Value::Struct(one), Value::Struct(other)) => all_same(one.values(), other.values()),
        (Value::Map(one), Value::Map(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .all(|(key, value)| look_up(other, key).is_some_and(|it| same(it, value)))
        }
        _ => one == other,
    }
}

pub(crate) fn look_up<'a>(entries: &'a [(Value, Value)], key: &Value) -> Option<&'a Value> {
    entries.iter().rfind(|it| it.0 == *key).map(|it| &it.1)
}

/// Of entries with one key, the last one's value counts.
pub(crate) fn map_of(entries: impl IntoIterator<Item = (Value, Value)>) -> Value {
    let (mut places, mut all) = (std::collections::HashMap::new(), Vec::<(Value, Value)>::new());
    for entry in entries {
        match *places.entry(fingerprint(&entry.0)).or_insert(all.len()) {
            place if place < all.len() => all[place] = entry,
            _ => all.push(entry),
        }
    }
    Value::Map(all)
}

/// Equal for values of one type that are the [`same`], but for the order of maps.
pub(crate) fn fingerprint(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write(value, &mut bytes);
    bytes
}

/// What a cast to STRING gives.
pub fn text(value: &Value) -> String {
    let joined =
        |parts: &mut dyn Iterator<Item = String>, between| Vec::from_iter(parts).join(between);
    match value {
        Value::Double(number) => {
            let mut out = String::new();
            write_double(*number, &mut out);
            out
        }
        Value::Time(time) => clock(time.millis() / 1000, time.millis() % 60_000 != 0),
        Value::Timestamp(at) => timestamp(*at),
        Value::Array(items) => format!("[{}]", joined(&mut items.iter().map(text), ", ")),
        Value::Map(entries) => format!(
            "{{{}}}",
            joined(&mut entries.iter().map(|it| format!("{}={}", text(&it.0), text(&it.1))), ", ")
        ),
        Value::Struct(fields) => {
            let mut set = fields
                .iter()
                .filter(|it| !it.1.is_null())
                .map(|it| format!("{}={}", it.0, text(it.1)));
            format!("Struct{{{}}}", joined(&mut set, ","))
        }
        _ => value.to_text(),
    }
}

fn clock(seconds: i64, has_seconds: bool) -> String {
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    whole[..whole.len() - if has_seconds { 0 } else { 3 }].into()
}

fn timestamp(at: Timestamp) -> String {
    let (days, millis) = (at.millis().div_euclid(DAY), at.millis().rem_euclid(DAY));
    format!(
        "{}T{}.{:03}",
        moldau_formats::Date(days as i32),
        clock(millis / 1000, true),
        millis % 1000
    )
}

pub(crate) const DAY: i64 = 86_400_000;

fn write_double(number: f64, out: &mut String) {
    match number.abs() {
        size if size.is_infinite() => *out += if number < 0.0 { "-Infinity" } else { "Infinity" },
        0.0 | 1e-3..1e7 => _ = write!(out, "{number:?}"),
        _ => {
            let short = format!("{number:E}");
            *out += &if short.contains('.') { short } else { short.replace('E', ".0E") };
        }
    }
}

/// How dates and times are written in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Times {
    /// Days and milliseconds, as in topics.
    Numbers,
    /// As in the result of a query.
    Texts,
}

pub fn write_json(value: &Value, times: Times, out: &mut Vec<u8>) {
    match value {
        Value::Double(number) if number.is_finite() => out.extend(text(value).as_bytes()),
        Value::Time(_) | Value::Timestamp(_) | Value::Date(_) if times == Times::Texts => {
            json::write(&text(value).into(), out)
        }
        Value::Array(items) => write_json_array(items, times, out),
        Value::Map(entries) => {
            write_json_object(entries.iter().map(|it| (text(&it.0), &it.1)), times, out)
        }
        Value::Struct(fields) => write_json_object(fields.iter(), times, out),
        _ => json::write_with_numeric_times(value, out),
    }
}

pub fn write_json_array(items: &[Value], times: Times, out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write_json(item, times, out);
    }
    out.push(b']');
}

pub fn write_json_object<'a>(
    members: impl Iterator<Item = (impl AsRef<str>, &'a Value)>,
    times: Times,
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    for (index, (name, value)) in members.enumerate() {
        out.extend((index > 0).then_some(b','));
        json::write_string(name.as_ref(), out);
        out.push(b':');
        write_json(value, times, out);
    }
    out.push(b'}');
}
