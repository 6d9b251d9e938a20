//! Avro's binary encoding, read.

use super::{Id, Logical, Node, Notation, Schema, Shape, varint};
use crate::decimal;
use crate::limits::{DEPTH, spend};
use crate::primitive::utf8;
use crate::{Date, Error, ErrorKind, Result, Struct, Time, Timestamp, Value};

/// Nulls and empty records take no bytes, so a few bytes could stand for any number of them.
const FREE_VALUES: usize = 10_000;
const VALUES_PER_BYTE: usize = 8;
/// A name takes no bytes of the payload either, so a long one counts as several values.
const NAME_BYTES_A_VALUE: usize = 32;

impl Schema {
    pub(crate) fn decode(&self, payload: &[u8], notation: Notation) -> Result<Value> {
        match self.is_raw() {
            true => bytes(&self.nodes[self.root], payload, notation),
            false => self.decode_node(self.root, payload, notation),
        }
    }

    pub(super) fn decode_node(&self, id: Id, payload: &[u8], notation: Notation) -> Result<Value> {
        let values_left = FREE_VALUES + VALUES_PER_BYTE * payload.len();
        let mut decoder = Decoder { schema: self, notation, input: payload, values_left };
        let value = decoder.value(id, 0)?;
        match decoder.input.len() {
            0 => Ok(value),
            left => Err(Error::data(format!("{left} bytes follow the value; is this its schema?"))),
        }
    }

    /// The registry's serializers write a payload that is only `bytes` without a length.
    pub(super) fn is_raw(&self) -> bool {
        matches!(self.nodes[self.root].shape, Shape::Bytes)
    }
}

struct Decoder<'a> {
    schema: &'a Schema,
    notation: Notation,
    input: &'a [u8],
    values_left: usize,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, id: Id, depth: usize) -> Result<Value> {
        if depth > DEPTH {
            return Err(Error::too_deep(ErrorKind::Data));
        }
        if !spend(&mut self.values_left) {
            return Err(too_many());
        }
        let node = &self.schema.nodes[id];
        match &node.shape {
            Shape::Array(items) => self.array(*items, depth + 1),
            Shape::Map(values) => self.map(*values, depth + 1),
            Shape::Union(branches) => self.union(branches, depth),
            Shape::Record(record) => {
                let mut values = Vec::with_capacity(record.fields.len());
                for field in &record.fields {
                    self.pay_for(&field.name)?;
                    values.push(
                        self.value(field.node, depth + 1).map_err(|it| it.within(&field.name))?,
                    );
                }
                Ok(Struct::new(record.names.clone(), values).into())
            }
            _ => self.scalar(node),
        }
    }

    fn pay_for<'b>(&mut self, name: &'b str) -> Result<&'b str> {
        let left = self.values_left.checked_sub(name.len() / NAME_BYTES_A_VALUE);
        self.values_left = left.ok_or_else(too_many)?;
        Ok(name)
    }

    fn scalar(&mut self, node: &Node) -> Result<Value> {
        Ok(match &node.shape {
            Shape::Boolean => match self.take_array()? {
                [byte @ (0 | 1)] => Value::Bool(byte == 1),
                [byte] => return Err(Error::data(format!("{byte} is no boolean"))),
            },
            Shape::Int | Shape::Long => self.integer(node)?,
            Shape::Float => f32::from_le_bytes(self.take_array()?).into(),
            Shape::Double => f64::from_le_bytes(self.take_array()?).into(),
            Shape::String => utf8(self.take_counted()?)?.into(),
            Shape::Bytes => bytes(node, self.take_counted()?, self.notation)?,
            Shape::Fixed(size) => bytes(node, self.take(*size)?, self.notation)?,
            Shape::Enum(it) => {
                let symbol = self.choose(&it.symbols, "symbol")?;
                self.pay_for(symbol)?.into()
            }
            _ => Value::Null,
        })
    }

    fn integer(&mut self, node: &Node) -> Result<Value> {
        let number = varint::read(&mut self.input)?;
        if matches!(node.shape, Shape::Int) && i32::try_from(number).is_err() {
            return Err(Error::data(format!("{number} is too large for an int")));
        }
        Ok(match node.logical.filter(|_| self.notation == Notation::Plain) {
            Some(Logical::Date) => Date(number as i32).into(),
            Some(Logical::Time(unit)) => Time(number.saturating_mul(unit)).into(),
            Some(Logical::Timestamp(unit)) => {
                Timestamp::from_nanos(i128::from(number) * i128::from(unit)).into()
            }
            _ => number.into(),
        })
    }

    fn union(&mut self, branches: &[Id], depth: usize) -> Result<Value> {
        let branch = *self.choose(branches, "branch")?;
        let value = self.value(branch, depth)?;
        if self.notation == Notation::Plain || value.is_null() {
            return Ok(value);
        }
        Ok(Value::Map(vec![(self.pay_for(self.schema.label(branch))?.into(), value)]))
    }

    fn array(&mut self, node: Id, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        while let count @ 1.. = self.block()? {
            for _ in 0..count {
                items.push(self.value(node, depth).map_err(|it| it.within(items.len()))?);
            }
        }
        Ok(Value::Array(items))
    }

    fn map(&mut self, node: Id, depth: usize) -> Result<Value> {
        let mut entries = Vec::new();
        while let count @ 1.. = self.block()? {
            for _ in 0..count {
                let key = utf8(self.take_counted()?)?;
                entries.push((key.into(), self.value(node, depth).map_err(|it| it.within(key))?));
            }
        }
        Ok(Value::Map(entries))
    }

    /// How many items follow. A negative count comes with their size.
    fn block(&mut self) -> Result<u64> {
        let count = varint::read(&mut self.input)?;
        if count < 0 {
            varint::read(&mut self.input)?;
        }
        Ok(count.unsigned_abs())
    }

    fn choose<'b, T>(&mut self, choices: &'b [T], noun: &str) -> Result<&'b T> {
        let index = varint::read(&mut self.input)?;
        let chosen = usize::try_from(index).ok().and_then(|index| choices.get(index));
        chosen.ok_or_else(|| Error::data(format!("there is no {noun} number {index}")))
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.input.split_off(..len).ok_or_else(cut_short)
    }

    fn take_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| cut_short())
    }

    fn take_counted(&mut self) -> Result<&'a [u8]> {
        let len = varint::read(&mut self.input)?;
        self.take(len.try_into().map_err(|_| cut_short())?)
    }
}

fn bytes(node: &Node, bytes: &[u8], notation: Notation) -> Result<Value> {
    match (notation, node.logical) {
        (Notation::Json, _) => Ok(Value::String(bytes.iter().map(|&it| char::from(it)).collect())),
        (_, Some(Logical::Decimal { scale, .. })) => decimal::from_bytes(bytes, scale.into()),
        _ => Ok(Value::Bytes(bytes.into())),
    }
}

fn cut_short() -> Error {
    Error::data("the payload ends within the value; is this its schema?")
}

fn too_many() -> Error {
    Error::data(format!("it has more than {VALUES_PER_BYTE} values a byte"))
}
