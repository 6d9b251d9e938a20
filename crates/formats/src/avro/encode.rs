//! Avro's binary encoding, written.

use super::{Field, Id, Logical, Node, Notation, Record, Schema, Shape, split_name, varint};
use crate::decimal;
use crate::limits::{DEPTH, DIGITS, spend};
use crate::{Error, ErrorKind, Result, Value, to_value};

/// Defaults can hold records whose fields have defaults, and so multiply.
const MAX_DEFAULTS: usize = 1_000_000;
const MAX_DEFAULT_BYTES: usize = 16 << 20;

impl Schema {
    pub(crate) fn encode(
        &self,
        value: &Value,
        notation: Notation,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut encoder = Encoder::new(self, notation, out);
        if self.is_raw() {
            let bytes = encoder.bytes(&self.nodes[self.root], value)?;
            out.extend(bytes);
            return Ok(());
        }
        encoder.value(self.root, value, 0)
    }

    /// As it would be decoded. `None` if it has none that fits its type.
    pub(super) fn default_of(&self, field: &Field) -> Option<Value> {
        let (default, mut bytes) = (to_value(field.default.as_ref()?).ok()?, Vec::new());
        Encoder::new(self, Notation::Json, &mut bytes).value(field.node, &default, 0).ok()?;
        self.decode_node(field.node, &bytes, Notation::Plain).ok()
    }
}

struct Encoder<'a> {
    schema: &'a Schema,
    notation: Notation,
    out: &'a mut Vec<u8>,
    defaults_left: usize,
    default_bytes: usize,
}

impl<'a> Encoder<'a> {
    fn new(schema: &'a Schema, notation: Notation, out: &'a mut Vec<u8>) -> Self {
        Self { schema, notation, out, defaults_left: MAX_DEFAULTS, default_bytes: 0 }
    }

    fn value(&mut self, id: Id, value: &Value, depth: usize) -> Result<()> {
        if depth > DEPTH {
            return Err(Error::too_deep(ErrorKind::Data));
        }
        let node = &self.schema.nodes[id];
        match (&node.shape, value) {
            (Shape::Union(branches), _) => {
                let (index, value) = self.branch(branches, value)?;
                varint::write(index as i64, self.out);
                self.value(branches[index], value, depth)
            }
            (Shape::Record(record), Value::Struct(_) | Value::Map(_)) => {
                self.record(record, value, depth + 1)
            }
            (Shape::Array(node), Value::Array(items)) => {
                self.block(items.iter().enumerate(), |encoder, (index, item)| {
                    encoder.value(*node, item, depth + 1).map_err(|it| it.within(index))
                })
            }
            // Connect's form of a map whose keys are not strings.
            (Shape::Array(node), Value::Map(entries)) if self.is_entry(*node) => {
                self.block(entries.iter(), |encoder, (key, value)| {
                    let entry = vec![("key".into(), key.clone()), ("value".into(), value.clone())];
                    encoder.value(*node, &Value::Map(entry), depth + 1)
                })
            }
            (Shape::Map(node), Value::Struct(_) | Value::Map(_)) => {
                self.block(members(value)?.into_iter(), |encoder, (key, value)| {
                    encoder.counted(key.as_bytes());
                    encoder.value(*node, value, depth + 1).map_err(|it| it.within(key))
                })
            }
            _ => self.scalar(node, value),
        }
    }

    fn scalar(&mut self, node: &Node, value: &Value) -> Result<()> {
        match (&node.shape, value) {
            (Shape::Null, Value::Null) => {}
            (Shape::Boolean, Value::Bool(value)) => self.out.push((*value).into()),
            (Shape::Int | Shape::Long, _) => varint::write(integer(node, value)?, self.out),
            (Shape::Float, _) => self.out.extend((value.to_double()? as f32).to_le_bytes()),
            (Shape::Double, _) => self.out.extend(value.to_double()?.to_le_bytes()),
            (Shape::String, Value::String(text)) => self.counted(text.as_bytes()),
            (Shape::Bytes, _) => self.counted(&self.bytes(node, value)?),
            (Shape::Fixed(_), _) => self.out.extend(self.bytes(node, value)?),
            (Shape::Enum(it), _) => match value.as_str().and_then(|name| it.places.get(name)) {
                Some(&place) => varint::write(place as i64, self.out),
                None => return Err(Error::misfit(format!("a symbol of {}", node.label()), value)),
            },
            _ => return Err(Error::misfit(node.label(), value)),
        }
        Ok(())
    }

    fn bytes(&self, node: &Node, value: &Value) -> Result<Vec<u8>> {
        let size = if let Shape::Fixed(size) = node.shape { Some(size) } else { None };
        let bytes = match (value, node.logical) {
            (Value::String(text), _) if self.notation == Notation::Json => {
                let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
                bytes.map_err(|_| Error::misfit("bytes, as characters up to \\u00ff", value))?
            }
            (Value::Bytes(bytes), _) => bytes.clone(),
            (_, Some(Logical::Decimal { precision, scale })) => {
                let bytes = decimal::to_bytes(&value.to_decimal_of(precision, scale)?);
                let sign = if bytes[0] < 0x80 { 0 } else { 0xff };
                let padding = size.unwrap_or(0).min(DIGITS).saturating_sub(bytes.len());
                [vec![sign; padding], bytes].concat()
            }
            _ => value.to_bytes()?,
        };
        match size {
            Some(size) if size != bytes.len() => Err(Error::misfit(format!("{size} bytes"), value)),
            _ => Ok(bytes),
        }
    }

    fn record(&mut self, record: &Record, value: &Value, depth: usize) -> Result<()> {
        let mut given = vec![None; record.fields.len()];
        match value {
            Value::Struct(it) if *it.names() == record.names => {
                given.iter_mut().zip(it.values()).for_each(|(slot, value)| *slot = Some(value));
            }
            _ => {
                for (name, value) in members(value)? {
                    let unknown = || Error::data("the schema has no such field").within(name);
                    given[*record.places.get(name).ok_or_else(unknown)?] = Some(value);
                }
            }
        }
        record.fields.iter().zip(given).try_for_each(|(field, value)| {
            let written = match value {
                Some(value) => self.value(field.node, value, depth),
                None => self.default(field, depth),
            };
            written.map_err(|it| it.within(&field.name))
        })
    }

    fn default(&mut self, field: &Field, depth: usize) -> Result<()> {
        if !spend(&mut self.defaults_left) || self.default_bytes > MAX_DEFAULT_BYTES {
            return Err(Error::data("the defaults of the missing fields expand too far"));
        }
        let Some(default) = &field.default else {
            let missing = |_| Error::data("the field is missing, and has no default");
            return self.value(field.node, &Value::Null, depth).map_err(missing);
        };
        let (notation, start) =
            (std::mem::replace(&mut self.notation, Notation::Json), self.out.len());
        let counted = self.default_bytes;
        self.value(field.node, &to_value(default)?, depth)?;
        (self.notation, self.default_bytes) = (notation, counted + self.out.len() - start);
        Ok(())
    }

    /// The branch that the value names as Avro's JSON does, or else the first that suits it best.
    fn branch<'v>(&self, branches: &[Id], value: &'v Value) -> Result<(usize, &'v Value)> {
        let nodes = || branches.iter().map(|&id| &self.schema.nodes[id]);
        let fits = nodes().map(|node| self.fit(node, value)).enumerate();
        let best = fits.filter_map(|(index, fit)| Some((fit?, index))).min();
        if let Value::Map(entries) = value
            && let [(Value::String(name), inner)] = &**entries
            && (self.notation == Notation::Json || !matches!(best, Some((Fit::Exact, _))))
        {
            let by_simple_name = || nodes().position(|it| split_name(it.label()).1 == name);
            if let Some(index) = nodes().position(|it| it.label() == name).or_else(by_simple_name) {
                return Ok((index, inner));
            }
        }
        best.map(|(_, index)| (index, value)).ok_or_else(|| {
            let labels = Vec::from_iter(nodes().map(Node::label).take(20));
            Error::misfit(labels.join(" or "), value)
        })
    }

    /// Looks no deeper than the names of a record's fields, so choosing a branch never backtracks.
    fn fit(&self, node: &Node, value: &Value) -> Option<Fit> {
        let exact_if = |is_exact| Some(if is_exact { Fit::Exact } else { Fit::Converted });
        match (&node.shape, value) {
            (Shape::Null, Value::Null) | (Shape::Boolean, Value::Bool(_)) => Some(Fit::Exact),
            (Shape::String, Value::String(_)) | (Shape::Array(_), Value::Array(_)) => {
                Some(Fit::Exact)
            }
            (Shape::Array(items), Value::Map(_)) => self.is_entry(*items).then_some(Fit::Converted),
            (Shape::Map(_), Value::Map(_)) => Some(Fit::Close),
            (Shape::Map(_), Value::Struct(_)) => Some(Fit::Converted),
            (Shape::Enum(it), Value::String(name)) => it.places.get(name).map(|_| Fit::Exact),
            (Shape::Record(record), _) => {
                let given = value.members()?;
                let known = given.iter().filter(|it| record.places.contains_key(it.0)).count();
                Some(match known {
                    _ if known < given.len() => Fit::Doubtful,
                    _ if known < record.fields.len() => Fit::Converted,
                    _ => Fit::Exact,
                })
            }
            (Shape::Int | Shape::Long, _) => {
                integer(node, value).ok()?;
                exact_if(matches!(
                    (node.logical, value),
                    (None, Value::Int(_))
                        | (_, Value::Date(_) | Value::Time(_) | Value::Timestamp(_))
                ))
            }
            (Shape::Float, _) => value.to_double().ok().and(match value {
                Value::Float(_) => Some(Fit::Exact),
                _ => Some(Fit::Converted),
            }),
            (Shape::Double, _) => value.to_double().ok().and(match value {
                Value::Double(_) => Some(Fit::Exact),
                _ => Some(Fit::Close),
            }),
            (Shape::Bytes | Shape::Fixed(_), _) => {
                self.bytes(node, value).ok()?;
                exact_if(matches!(
                    (node.logical, value),
                    (None, Value::Bytes(_)) | (Some(_), Value::Decimal(_))
                ))
            }
            _ => None,
        }
    }

    fn is_entry(&self, id: Id) -> bool {
        matches!(&self.schema.nodes[id].shape, Shape::Record(it) if *it.names == ["key", "value"])
    }

    fn block<T>(
        &mut self,
        mut items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        if items.len() > 0 {
            varint::write(items.len() as i64, self.out);
            items.try_for_each(|item| write(self, item))?;
        }
        self.out.push(0);
        Ok(())
    }

    fn counted(&mut self, bytes: &[u8]) {
        varint::write(bytes.len() as i64, self.out);
        self.out.extend(bytes);
    }
}

/// How well a value suits a branch, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    Close,
    Converted,
    /// It will fail, with a better message than that no branch fits.
    Doubtful,
}

fn members(value: &Value) -> Result<Vec<(&str, &Value)>> {
    value.members().ok_or_else(|| Error::misfit("strings as keys", value))
}

/// A bare number is in the type's own unit.
fn integer(node: &Node, value: &Value) -> Result<i64> {
    let counted = match (node.logical, value) {
        (Some(Logical::Date), Value::Date(_) | Value::String(_)) => &value.to_date()?.0.into(),
        (Some(Logical::Time(unit)), Value::Time(_) | Value::String(_)) => {
            &(value.to_time()?.0 / unit).into()
        }
        (Some(Logical::Timestamp(unit)), Value::Timestamp(_) | Value::String(_)) => {
            let count = value.to_timestamp()?.nanos().div_euclid(unit.into());
            return count
                .try_into()
                .map_err(|_| Error::misfit("a timestamp nearer to 1970", value));
        }
        _ => value,
    };
    match node.shape {
        Shape::Int => counted.to_integer::<i32>().map(i64::from),
        _ => counted.to_integer(),
    }
}
