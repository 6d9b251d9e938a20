//! Between the bytes of a topic's keys or values, and the values of their columns.

mod coerce;
mod delimited;
mod json;
mod schemas;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use moldau_expr::values::{Times, write_json, write_json_object};
use moldau_expr::{Fields, Type};
use moldau_formats::serializers::Part;
use moldau_formats::{Kind, Schema, Value, frame, primitive};
use moldau_streams::{Format as Bytes, Windowed};

pub(crate) use self::coerce::coerce;
pub(crate) use self::schemas::{derive, fit, type_of, with_message};
use crate::error::{Error, Result, invalid, refuse};
use crate::row::{Key, Row};
use crate::source::{Encoding, Format, Source, WindowKind};
use crate::world::SharedSchemas;

/// For the keys or the values of one source.
pub(crate) struct Codec {
    pub(crate) encoding: Encoding,
    pub(crate) columns: Fields,
    pub(crate) subject: String,
    /// The name that a derived schema gets.
    pub(crate) full_name: String,
    schemas: SharedSchemas,
    writer: OnceLock<Writer>,
}

struct Writer {
    id: Option<i32>,
    schema: Schema,
    /// Unless it was derived from the columns, and so fits them.
    foreign: Option<moldau_formats::Type>,
}

/// For each column, its place in the row. One without a place is not read.
pub(crate) type Places = [Option<usize>];

impl Codec {
    pub(crate) fn new(source: &Source, part: Part, schemas: &SharedSchemas) -> Arc<Self> {
        let (encoding, columns) = if part == Part::Key {
            (&source.key, source.keys())
        } else {
            (&source.value, source.values())
        };
        Arc::new(Self {
            encoding: encoding.clone(),
            columns: columns.iter().map(|it| (&it.name, it.ty.clone())).collect(),
            subject: part.subject(&source.topic),
            full_name: schemas::full_name(source, part, encoding),
            schemas: Arc::clone(schemas),
            writer: OnceLock::new(),
        })
    }

    pub(crate) fn is_bare(&self) -> bool {
        self.encoding.wraps == Some(false) && self.columns.types().len() == 1
    }

    /// Whether the format can hold the columns.
    pub(crate) fn check(&self) -> Result<()> {
        let (format, count) = (self.encoding.format, self.columns.types().len());
        if format == Format::None && count > 0 || format == Format::Kafka && count > 1 {
            let most = if format == Format::None { "no" } else { "only one" };
            refuse!(
                "the format {format} holds {most} column, and here are {}; choose another, such as JSON",
                self.columns.names().join(", ")
            );
        }
        for (name, ty) in self.columns.iter() {
            let is_beyond = match format {
                Format::Kafka => !matches!(
                    ty,
                    Type::Int | Type::BigInt | Type::Double | Type::String | Type::Bytes
                ),
                Format::Delimited => ty.is_nested(),
                _ => false,
            };
            if is_beyond {
                refuse!(
                    "the format {format} cannot hold {name}, which is {ty}; choose another, such as JSON"
                );
            } else if ty.any(&|it| matches!(it, Type::Map(keys, _) if **keys != Type::String)) {
                refuse!(
                    "{name} has a map whose keys are not STRING, which no format can hold; cast them"
                );
            }
        }
        if count > 0 && self.encoding.schema_id.is_none() { derive(self).map(drop) } else { Ok(()) }
    }

    /// Has its schema registered now, so that an incompatible one is refused with its statement.
    pub(crate) fn prepare(&self) -> Result<()> {
        if self.columns.types().is_empty() || !self.encoding.format.has_registry() {
            Ok(())
        } else {
            self.writer().map(drop)
        }
    }

    fn writer(&self) -> Result<&Writer> {
        if let Some(known) = self.writer.get() {
            return Ok(known);
        }
        let writer = match self.encoding.schema_id {
            Some(id) => {
                let schema = with_message(self.schemas.by_id(id)?, &self.encoding)?;
                Writer { id: Some(id), foreign: Some(schema.to_type()?), schema }
            }
            None => {
                let schema = derive(self)?.ok_or_else(|| invalid("this format has no schema"))?;
                let id = self
                    .encoding
                    .format
                    .has_registry()
                    .then(|| self.schemas.register(&self.subject, &schema))
                    .transpose()?;
                Writer { id, schema, foreign: None }
            }
        };
        Ok(self.writer.get_or_init(|| writer))
    }

    /// Returns false for what stands for null.
    pub(crate) fn read(&self, bytes: &[u8], places: &Places, row: &mut [Value]) -> Result<bool> {
        let whole = match self.encoding.format {
            _ if places.is_empty() => return Ok(true),
            Format::Json | Format::JsonSr => {
                return json::read(self, frame::split(bytes).map_or(bytes, |it| it.1), places, row);
            }
            Format::Delimited => return delimited::read(self, bytes, places, row).map(|()| true),
            Format::Kafka | Format::None => {
                places[0].into_iter().try_for_each(|place| {
                    primitive::decode(&self.primitive(), bytes).map(|it| row[place] = it)
                })?;
                return Ok(true);
            }
            Format::ProtobufNosr => self.writer()?.schema.decode(bytes)?,
            Format::Avro | Format::Protobuf => {
                let (id, rest) = frame::split(bytes)?;
                let (schema, payload) = frame::open(&self.schemas.by_id(id)?, rest)?;
                schema.decode(payload)?
            }
        };
        for ((name, ty), place) in
            self.columns.iter().zip(places).filter_map(|(column, place)| Some((column, (*place)?)))
        {
            let own = if self.is_bare() { &whole } else { coerce::member(&whole, name)? };
            row[place] = coerce(own, ty).map_err(|it| in_column(name, &it))?;
        }
        Ok(!whole.is_null())
    }

    /// Returns false for what is written as null.
    pub(crate) fn write(&self, values: &[Value], out: &mut Vec<u8>) -> Result<bool> {
        let format = self.encoding.format;
        if values.is_empty() || (self.is_bare() || format == Format::Kafka) && values[0].is_null() {
            return Ok(false);
        }
        for ((name, ty), value) in self.columns.iter().zip(values) {
            if matches!((ty, value), (&Type::Decimal(precision, _), Value::Decimal(number)) if number.digits() > precision.into())
            {
                refuse!("{value} is too large for {name}, which is {ty}; cast it to more digits");
            }
        }
        let writer =
            (format.has_registry() || format.is_protobuf()).then(|| self.writer()).transpose()?;
        writer.and_then(|it| it.id.map(|id| frame::begin(id, &it.schema, out)));
        match (format, writer) {
            (Format::Kafka, _) => primitive::encode(&self.primitive(), &values[0], out)?,
            (Format::Delimited, _) => delimited::write(values, self.delimiter(), out),
            (_, Some(Writer { schema, foreign, .. }))
                if format != Format::JsonSr || foreign.is_some() =>
            {
                let whole = if self.is_bare() {
                    values[0].clone()
                } else {
                    self.columns.holding(values.into())
                };
                schema.encode(&foreign.as_ref().map(|it| fit(&whole, it)).unwrap_or(whole), out)?;
            }
            _ if self.is_bare() => write_json(&values[0], Times::Numbers, out),
            _ => write_json_object(self.columns.names().iter().zip(values), Times::Numbers, out),
        }
        Ok(true)
    }

    fn primitive(&self) -> Kind {
        schemas::kind_of(&self.columns.types()[0], true)
    }

    fn delimiter(&self) -> char {
        self.encoding.delimiter.unwrap_or(',')
    }

    pub(crate) fn keys(self: &Arc<Self>, window: Option<WindowKind>) -> Bytes<Key> {
        let (reader, writer, places) = (
            Arc::clone(self),
            Arc::clone(self),
            Vec::from_iter((0..self.columns.types().len()).map(Some)),
        );
        let read = move |_: &str, bytes: Option<&[u8]>| {
            let mut values = vec![Value::Null; bytes.map_or(0, |_| places.len())];
            let is_there = bytes.map_or(Ok(false), |it| reader.read(it, &places, &mut values))?;
            Ok(if is_there { Key::new(values) } else { Key::default() })
        };
        with_window(
            Bytes::custom(read, move |_, key, out| Ok(writer.write(&key.values, out)?)),
            window,
        )
    }

    /// It reads rows of so many slots, and writes rows that have one for each column.
    pub(crate) fn rows(self: &Arc<Self>, places: Vec<Option<usize>>, width: usize) -> Bytes<Row> {
        let (reader, writer) = (Arc::clone(self), Arc::clone(self));
        let read = move |_: &str, bytes: Option<&[u8]>| {
            let mut values = vec![Value::Null; width];
            let is_there = bytes.map_or(Ok(false), |it| reader.read(it, &places, &mut values))?;
            Ok(Row { values, is_tombstone: !is_there })
        };
        Bytes::custom(read, move |_, row: &Row, out| {
            Ok(!row.is_tombstone && writer.write(&row.values, out)?)
        })
    }
}

pub(crate) fn with_window(keys: Bytes<Key>, window: Option<WindowKind>) -> Bytes<Key> {
    let windowed = match window.map(WindowKind::size) {
        None => return keys,
        Some(Some(size)) => Bytes::time_windowed(keys, Duration::from_millis(size)),
        Some(None) => Bytes::session_windowed(keys),
    };
    windowed.adapt(Key::from, |key| Windowed {
        key: key.clone(),
        window: key.window.unwrap_or(moldau_streams::Window { start: 0, end: 0 }),
    })
}

impl From<Windowed<Key>> for Key {
    fn from(it: Windowed<Key>) -> Self {
        Self { window: Some(it.window), ..it.key }
    }
}

fn in_column(name: &str, error: &Error) -> Error {
    error.kind.error(format_args!("{name}: {error}"))
}
