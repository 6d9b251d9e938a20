//! A Parquet file with one row group. Values are shredded into columns as they come.

use std::sync::Arc;

use moldau_connect::{Error, Result};
use moldau_formats::{Field, Kind, Struct, Type, Value, decimal};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type as Node, TypePtr};

use super::Writer;

pub(super) struct ParquetFile {
    /// A struct. Any other value becomes its field `value`.
    ty: Type,
    is_wrapped: bool,
    schema: TypePtr,
    compression: Compression,
    columns: Vec<Column>,
    bytes: usize,
}

#[derive(Clone, Default)]
struct Column {
    /// All that are not null. Of the three, only one is used.
    integers: Vec<i64>,
    floats: Vec<f64>,
    texts: Vec<ByteArray>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

/// How many of the optional and repeated fields above a value are there, at which level it repeats,
/// and how many repeated fields are above it.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    depth: i16,
}

impl ParquetFile {
    pub(super) fn new(own: &Type, codec: &str) -> Result<Self> {
        let is_wrapped = !matches!(own.kind, Kind::Struct(_));
        let kind = if is_wrapped {
            Kind::structure(None, vec![Field::new("value", own.clone())])
        } else {
            own.kind.clone()
        };
        let ty = kind.required();
        let root = node("record", &ty).and_then(|it| {
            Node::group_type_builder("record").with_fields(it.get_fields().into()).build()
        });
        let compression = match codec {
            "snappy" => Compression::SNAPPY,
            "gzip" => Compression::GZIP(Default::default()),
            "zstd" => Compression::ZSTD(Default::default()),
            _ => Compression::UNCOMPRESSED,
        };
        let columns = vec![Column::default(); width(&ty)];
        Ok(Self {
            schema: root.map_err(Error::new)?.into(),
            ty,
            is_wrapped,
            compression,
            columns,
            bytes: 0,
        })
    }

    fn write(self) -> Result<Vec<u8>, ParquetError> {
        let properties = WriterProperties::builder().set_compression(self.compression).build();
        let mut file = SerializedFileWriter::new(Vec::new(), self.schema, Arc::new(properties))?;
        let mut group = file.next_row_group()?;
        for Column { integers, floats, texts, definitions, repetitions } in self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let (definitions, repetitions) = (Some(&*definitions), Some(&*repetitions));
            match column.untyped() {
                ColumnWriter::BoolColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(integers.iter().map(|it| *it != 0)),
                    definitions,
                    repetitions,
                ),
                ColumnWriter::Int32ColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(integers.iter().map(|it| *it as i32)),
                    definitions,
                    repetitions,
                ),
                ColumnWriter::Int64ColumnWriter(it) => {
                    it.write_batch(&integers, definitions, repetitions)
                }
                ColumnWriter::FloatColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(floats.iter().map(|it| *it as f32)),
                    definitions,
                    repetitions,
                ),
                ColumnWriter::DoubleColumnWriter(it) => {
                    it.write_batch(&floats, definitions, repetitions)
                }
                ColumnWriter::ByteArrayColumnWriter(it) => {
                    it.write_batch(&texts, definitions, repetitions)
                }
                _ => unreachable!("the schema has no other type"),
            }?;
            column.close()?;
        }
        group.close()?;
        file.into_inner()
    }
}

impl Writer for ParquetFile {
    fn add(&mut self, value: &Value) -> Result<()> {
        let whole = if self.is_wrapped {
            Struct::new(["value"].into_iter().collect(), vec![value.clone()]).into()
        } else {
            value.clone()
        };
        // First, so that no column gets a part of a record that another refuses.
        let whole = self.ty.conform(whole)?;
        self.bytes += shred(&self.ty, &whole, Levels::default(), &mut self.columns);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        self.write().map_err(Error::new)
    }
}

fn node(name: &str, ty: &Type) -> Result<TypePtr, ParquetError> {
    let repetition = if ty.is_optional || ty.kind == Kind::Any {
        Repetition::OPTIONAL
    } else {
        Repetition::REQUIRED
    };
    let group = |name, repetition, logical, fields| {
        Node::group_type_builder(name)
            .with_repetition(repetition)
            .with_logical_type(logical)
            .with_fields(fields)
            .build()
            .map(Arc::new)
    };
    let (physical, logical) = match &ty.kind {
        Kind::Struct(it) if it.fields().is_empty() => {
            return Err(ParquetError::General(format!("{name} has no fields")));
        }
        Kind::Struct(it) => {
            return group(
                name,
                repetition,
                None,
                it.fields().iter().map(|it| node(&it.name, &it.ty)).collect::<Result<_, _>>()?,
            );
        }
        Kind::Array(items) => {
            let list = group("list", Repetition::REPEATED, None, vec![node("element", items)?])?;
            return group(name, repetition, Some(LogicalType::List), vec![list]);
        }
        Kind::Map(keys, values) => {
            let entries = group(
                "key_value",
                Repetition::REPEATED,
                None,
                vec![node("key", keys)?, node("value", values)?],
            )?;
            return group(name, repetition, Some(LogicalType::Map), vec![entries]);
        }
        Kind::Bool => (Physical::BOOLEAN, None),
        Kind::Int8 => (Physical::INT32, Some(LogicalType::integer(8, true))),
        Kind::Int16 => (Physical::INT32, Some(LogicalType::integer(16, true))),
        Kind::Int32 => (Physical::INT32, None),
        Kind::Int64 => (Physical::INT64, None),
        Kind::Float => (Physical::FLOAT, None),
        Kind::Double => (Physical::DOUBLE, None),
        Kind::Decimal { precision, scale } => {
            (Physical::BYTE_ARRAY, Some(LogicalType::decimal(*scale as i32, *precision as i32)))
        }
        Kind::Bytes => (Physical::BYTE_ARRAY, None),
        Kind::Date => (Physical::INT32, Some(LogicalType::Date)),
        Kind::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Kind::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let mut leaf = Node::primitive_type_builder(name, physical)
        .with_repetition(repetition)
        .with_logical_type(logical);
    if let Kind::Decimal { precision, scale } = ty.kind {
        leaf = leaf.with_precision(precision as i32).with_scale(scale as i32);
    }
    leaf.build().map(Arc::new)
}

/// How many columns it takes.
fn width(ty: &Type) -> usize {
    match &ty.kind {
        Kind::Struct(it) => it.fields().iter().map(|it| width(&it.ty)).sum(),
        Kind::Array(items) => width(items),
        Kind::Map(keys, values) => width(keys) + width(values),
        _ => 1,
    }
}

/// `columns` are those of `ty`, to which the value conforms. Returns about how many bytes it has added.
fn shred(ty: &Type, value: &Value, mut levels: Levels, columns: &mut [Column]) -> usize {
    levels.definition += i16::from((ty.is_optional || ty.kind == Kind::Any) && !value.is_null());
    let of_item = |index: usize| {
        let depth = levels.depth + 1;
        Levels {
            definition: levels.definition + 1,
            repetition: if index == 0 { levels.repetition } else { depth },
            depth,
        }
    };
    match (&ty.kind, value) {
        (Kind::Struct(ty), Value::Struct(it)) => {
            shred_each(ty.fields().iter().map(|it| &it.ty).zip(it.values()), levels, columns)
        }
        (Kind::Array(ty), Value::Array(items)) if !items.is_empty() => {
            items.iter().enumerate().map(|(index, it)| shred(ty, it, of_item(index), columns)).sum()
        }
        (Kind::Map(keys, values), Value::Map(entries)) if !entries.is_empty() => {
            let each = entries.iter().enumerate();
            each.map(|(index, it)| {
                shred_each([(&**keys, &it.0), (values, &it.1)].into_iter(), of_item(index), columns)
            })
            .sum()
        }
        (Kind::Struct(_) | Kind::Array(_) | Kind::Map(..), _) => {
            columns.iter_mut().map(|it| it.push(&Kind::Any, &Value::Null, levels)).sum()
        }
        (kind, _) => columns[0].push(kind, value, levels),
    }
}

fn shred_each<'a>(
    parts: impl Iterator<Item = (&'a Type, &'a Value)>,
    levels: Levels,
    mut columns: &mut [Column],
) -> usize {
    parts
        .map(|(ty, value)| {
            shred(
                ty,
                value,
                levels,
                columns.split_off_mut(..width(ty)).expect("counted by `width`"),
            )
        })
        .sum()
}

impl Column {
    fn push(&mut self, kind: &Kind, value: &Value, levels: Levels) -> usize {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
        let mut text =
            |bytes: Vec<u8>| size_of::<ByteArray>() + self.texts.push_mut(bytes.into()).len();
        match (value, kind) {
            (Value::Null, _) => {}
            (_, Kind::Any | Kind::String) => return text(value.to_text().into()),
            (Value::Bytes(bytes), _) => return text(bytes.clone()),
            (Value::Decimal(number), _) => return text(decimal::to_bytes(number)),
            (Value::Float(number), _) => self.floats.push((*number).into()),
            (Value::Double(number), _) => self.floats.push(*number),
            (Value::Bool(flag), _) => self.integers.push((*flag).into()),
            (Value::Int(number), _) => self.integers.push(*number),
            (Value::Date(date), _) => self.integers.push(date.0.into()),
            (Value::Time(time), _) => self.integers.push(time.0 / 1000),
            (Value::Timestamp(at), _) => self
                .integers
                .push(at.nanos().div_euclid(1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            _ => return text(value.to_text().into()),
        }
        12
    }
}
