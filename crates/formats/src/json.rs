//! Plain JSON, with every digit of its numbers.

use std::io::Write;

use jiter::{Jiter, JiterError, Peek};

use crate::limits::DEPTH;
use crate::value::parse_decimal;
use crate::{Error, ErrorKind, Result, Value};

/// So many survive any trip through a double.
const SAFE_DIGITS: usize = 15;

/// An object becomes a map. A number becomes an integer or a double if that holds it exactly, and
/// otherwise a decimal. [`Type::conform`](crate::Type::conform) makes more of them.
pub fn parse(text: &[u8]) -> Result<Value> {
    let mut input = Jiter::new(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    let first = input.peek().map_err(malformed)?;
    let value = read(&mut input, first, 0, number)?;
    input.finish().map_err(malformed)?;
    Ok(value)
}

/// Like [`parse`], but every number with a point is a decimal, with the scale that it was written with.
/// It reads one value, and returns what follows that.
#[doc(hidden)]
pub fn parse_exact(text: &[u8]) -> Result<(Value, &[u8])> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut input = Jiter::new(text);
    let first = input.peek().map_err(malformed)?;
    let value = read(&mut input, first, 0, |it| {
        it.parse().map(Value::Int).or_else(|_| parse_decimal(it).map(Into::into))
    })?;
    Ok((value, text[input.current_index()..].trim_ascii()))
}

/// Dates and times are written in ISO 8601, and bytes in base64.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    Writer { out, counts_time: false }.value(value);
}

/// Like [`write()`], but a date is its days and a time its milliseconds, as Connect has them.
#[doc(hidden)]
pub fn write_with_numeric_times(value: &Value, out: &mut Vec<u8>) {
    Writer { out, counts_time: true }.value(value);
}

/// In quotes, and escaped.
#[doc(hidden)]
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    Writer { out, counts_time: false }.scalar(text);
}

fn malformed(error: JiterError) -> Error {
    Error::data(format!("this is not JSON: {} at byte {}", error.error_type, error.index))
}

fn read(
    input: &mut Jiter<'_>,
    first: Peek,
    depth: usize,
    number: fn(&str) -> Result<Value>,
) -> Result<Value> {
    Ok(match first {
        Peek::Array | Peek::Object if depth >= DEPTH => {
            return Err(Error::too_deep(ErrorKind::Data));
        }
        Peek::Null => input.known_null().map(|()| Value::Null).map_err(malformed)?,
        Peek::True | Peek::False => input.known_bool(first).map_err(malformed)?.into(),
        Peek::String => input.known_str().map_err(malformed)?.into(),
        Peek::Array => {
            let (mut items, mut next) = (Vec::new(), input.known_array().map_err(malformed)?);
            while let Some(first) = next {
                items.push(read(input, first, depth + 1, number)?);
                next = input.array_step().map_err(malformed)?;
            }
            Value::Array(items)
        }
        Peek::Object => {
            let (mut entries, mut next) = (Vec::new(), input.known_object().map_err(malformed)?);
            while let Some(key) = next.map(Value::from) {
                let first = input.peek().map_err(malformed)?;
                entries.push((key, read(input, first, depth + 1, number)?));
                next = input.next_key().map_err(malformed)?;
            }
            Value::Map(entries)
        }
        _ => number(&String::from_utf8_lossy(input.known_number_bytes(first).map_err(malformed)?))?,
    })
}

fn number(text: &str) -> Result<Value> {
    if let Ok(integer) = text.parse() {
        return Ok(Value::Int(integer));
    }
    let double = text.parse().map_or(Value::Null, Value::Double);
    if text.len() <= SAFE_DIGITS && !text.contains(['e', 'E']) {
        return Ok(double);
    }
    let exact = parse_decimal(text)?;
    let is_double =
        text.contains(['.', 'e', 'E']) && double.to_decimal().is_ok_and(|it| it == exact);
    Ok(if is_double { double } else { exact.into() })
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    counts_time: bool,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.scalar(&()),
            Value::Bool(value) => self.scalar(value),
            Value::Int(number) => self.scalar(number),
            Value::Float(number) if number.is_finite() => self.scalar(number),
            Value::Float(number) => self.value(&Value::Double((*number).into())),
            Value::Double(number) if number.is_finite() => self.scalar(number),
            Value::Double(number) if number.is_nan() => self.scalar("NaN"),
            Value::Double(number) => {
                self.scalar(if *number > 0.0 { "Infinity" } else { "-Infinity" })
            }
            Value::Decimal(number) => _ = self.out.write_all(number.to_plain_string().as_bytes()),
            Value::String(text) => self.scalar(text),
            Value::Date(date) if self.counts_time => self.scalar(&date.0),
            Value::Time(time) if self.counts_time => self.scalar(&time.millis()),
            Value::Timestamp(at) if self.counts_time => self.scalar(&at.millis()),
            Value::Bytes(_) | Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                self.scalar(&value.to_text());
            }
            Value::Array(items) => self.list(*b"[]", items, Self::value),
            Value::Map(entries) => self.list(*b"{}", entries, |writer, (key, value)| match key {
                Value::String(name) => writer.member(name, value),
                _ => writer.member(&key.to_text(), value),
            }),
            Value::Struct(fields) => {
                self.list(*b"{}", fields.iter(), |writer, (name, value)| {
                    writer.member(name, value)
                });
            }
        }
    }

    fn scalar(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        // Neither a scalar nor a vector can fail.
        _ = serde_json::to_writer(&mut *self.out, value);
    }

    fn member(&mut self, name: &str, value: &Value) {
        self.scalar(name);
        self.out.push(b':');
        self.value(value);
    }

    fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        self.out.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            write(self, item);
        }
        self.out.push(close);
    }
}
