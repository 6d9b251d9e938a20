//! Keys and rows as they flow through a query, and their bytes in stores and internal topics.
//!
//! Those bytes are the version, which is 1, and then each value: a tag, and what the tag calls for.
//! Numbers and lengths are zigzag varints.

use moldau_formats::{Date, Names, Struct, Time, Timestamp, Value, decimal};
use moldau_streams::{Data, Error, Format, Result, Window};

const VERSION: u8 = 1;
const MAX_DEPTH: usize = 128;

/// One value for each key column, or none for a null key.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Key {
    pub(crate) values: Vec<Value>,
    pub(crate) window: Option<Window>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Row {
    pub(crate) values: Vec<Value>,
    /// The record had no value. The slots of its key are filled all the same.
    pub(crate) is_tombstone: bool,
}

impl Key {
    /// A single null is the null key, and the two zeros are one.
    pub(crate) fn new(mut values: Vec<Value>) -> Self {
        values
            .iter_mut()
            .filter(|it| matches!(it, Value::Double(0.0)))
            .for_each(|it| *it = Value::Double(0.0));
        Self { values: if values == [Value::Null] { Vec::new() } else { values }, window: None }
    }

    pub(crate) fn get(&self, index: usize) -> Value {
        self.values.get(index).cloned().unwrap_or_default()
    }
}

impl Row {
    pub(crate) const TOMBSTONE: Self = Self { values: Vec::new(), is_tombstone: true };
}

impl From<Vec<Value>> for Row {
    fn from(values: Vec<Value>) -> Self {
        Self { values, is_tombstone: false }
    }
}

/// Without its window.
impl Data for Key {
    fn format() -> Format<Self> {
        Format::custom(
            |_, bytes| Ok(Self { values: bytes.map_or(Ok(Vec::new()), unpack)?, window: None }),
            |_, key, out| Ok((!key.is_null()).then(|| pack(&key.values, out)).is_some()),
        )
    }

    fn is_null(&self) -> bool {
        self.values.is_empty()
    }
}

impl Data for Row {
    fn format() -> Format<Self> {
        Format::custom(
            |_, bytes| {
                Ok(Self {
                    values: bytes.map_or(Ok(Vec::new()), unpack)?,
                    is_tombstone: bytes.is_none(),
                })
            },
            |_, row, out| Ok((!row.is_tombstone).then(|| pack(&row.values, out)).is_some()),
        )
    }

    fn is_null(&self) -> bool {
        self.is_tombstone
    }
}

pub(crate) fn pack(values: &[Value], out: &mut Vec<u8>) {
    out.push(VERSION);
    put_number(values.len() as i64, out);
    values.iter().for_each(|it| put(it, out));
}

pub(crate) fn unpack(bytes: &[u8]) -> Result<Vec<Value>> {
    let values = bytes.strip_prefix(&[VERSION]).and_then(|rest| Reader(rest).list(0));
    values.ok_or_else(|| Error::new("a stored row is damaged, or a later release has written it"))
}

fn put_number(number: i64, out: &mut Vec<u8>) {
    let mut rest = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while rest > 127 {
        out.push(rest as u8 | 128);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn put(value: &Value, out: &mut Vec<u8>) {
    let mut head = |tag: u8, number: i64, bytes: &[u8]| {
        out.push(tag);
        put_number(number, out);
        out.extend(bytes);
    };
    match value {
        Value::Bool(truth) => head(1, (*truth).into(), &[]),
        Value::Int(number) => head(2, *number, &[]),
        Value::Double(number) => head(3, 8, &number.to_be_bytes()),
        Value::String(text) => head(4, text.len() as i64, text.as_bytes()),
        Value::Bytes(bytes) => head(5, bytes.len() as i64, bytes),
        Value::Date(date) => head(6, date.0.into(), &[]),
        Value::Time(time) => head(7, time.millis(), &[]),
        Value::Timestamp(at) => head(8, at.millis(), &[]),
        Value::Decimal(number) => {
            head(9, number.fractional_digit_count(), &[]);
            put(&Value::Bytes(decimal::to_bytes(number)), out);
        }
        Value::Array(items) => {
            head(10, items.len() as i64, &[]);
            items.iter().for_each(|it| put(it, out));
        }
        Value::Map(entries) => {
            head(11, 2 * entries.len() as i64, &[]);
            entries.iter().flat_map(|it| [&it.0, &it.1]).for_each(|it| put(it, out));
        }
        Value::Struct(fields) => {
            head(12, 2 * fields.values().len() as i64, &[]);
            fields.iter().for_each(|(name, value)| {
                [&name.into(), value].into_iter().for_each(|it| put(it, out))
            });
        }
        _ => out.push(0),
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first()?;
            zigzag |= u64::from(byte & 127) << shift;
            if *byte < 128 {
                return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        None
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?.try_into().ok()?;
        self.0.split_off(..length)
    }

    fn list(&mut self, depth: usize) -> Option<Vec<Value>> {
        let count = usize::try_from(self.number()?)
            .ok()
            .filter(|it| *it <= self.0.len() && depth < MAX_DEPTH)?;
        let mut all = Vec::with_capacity(count.min(64));
        (0..count).try_for_each(|_| self.value(depth + 1).map(|it| all.push(it))).map(|()| all)
    }

    fn pairs(&mut self, depth: usize) -> Option<impl Iterator<Item = (Value, Value)>> {
        let mut all = self.list(depth)?.into_iter();
        Some(std::iter::from_fn(move || all.next().zip(all.next())))
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        Some(match self.0.split_off_first()? {
            0 => Value::Null,
            1 => Value::Bool(self.number()? != 0),
            2 => Value::Int(self.number()?),
            3 => Value::Double(f64::from_be_bytes(self.bytes()?.try_into().ok()?)),
            4 => str::from_utf8(self.bytes()?).ok()?.into(),
            5 => Value::Bytes(self.bytes()?.into()),
            6 => Date(self.number()?.try_into().ok()?).into(),
            7 => Time::from_millis(self.number()?).into(),
            8 => Timestamp::from_millis(self.number()?).into(),
            9 => {
                let (scale, _tag, unscaled) =
                    (self.number()?, self.0.split_off_first()?, self.bytes()?);
                decimal::from_bytes(unscaled, scale).ok()?
            }
            10 => Value::Array(self.list(depth)?),
            11 => Value::Map(self.pairs(depth)?.collect()),
            12 => {
                let (names, values): (Vec<_>, _) = self.pairs(depth)?.unzip();
                Struct::new(Names::from_iter(names.iter().map(Value::to_text)), values).into()
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_reads_as_it_was_written_and_no_part_of_it_does() {
        let text = "STRUCT(a := ARRAY[-300, NULL], b := MAP('k' := -1.50), c := TRUE, d := 5e-1, e := TO_BYTES('x', 'utf8'), \
            f := FROM_DAYS(3), g := CAST('00:01' AS TIME), h := FROM_UNIXTIME(-1))";
        let value = moldau_expr::Functions::built_in()
            .compile(&text.parse().unwrap())
            .unwrap()
            .constant()
            .cloned()
            .unwrap();
        let stored = b"\x01\x02\x0c\x20\x04\x02A\x0a\x04\x02\xd7\x04\x00\x04\x02B\x0b\x04\x04\x02k\x09\x04\x05\x04\xff\x6a\x04\x02C\x01\x02\
            \x04\x02D\x03\x10\x3f\xe0\0\0\0\0\0\0\x04\x02E\x05\x02x\x04\x02F\x06\x06\x04\x02G\x07\xc0\xa9\x07\x04\x02H\x08\x01";
        let mut bytes = Vec::new();
        pack(std::slice::from_ref(&value), &mut bytes);
        assert_eq!((&bytes[..], unpack(stored).unwrap()), (&stored[..], vec![value]));
        assert!((0..stored.len()).all(|it| unpack(&stored[..it]).is_err()));
    }
}
