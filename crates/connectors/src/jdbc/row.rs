//! A row as a struct.

use jiff::tz::TimeZone;
use moldau_connect::{Config, Datum, Error, Result};
use moldau_formats::{Field, Kind, Names, Struct, Type, Value};

use super::column::{Column, OPEN_PRECISION};

/// The struct that the rows of one result become.
pub(super) struct Shape {
    name: Option<String>,
    columns: Vec<Column>,
    numbers: &'static str,
    times: &'static str,
    names: Names,
    ty: Type,
}

impl Shape {
    /// A decimal without a declared scale keeps the one that it has grown to in an `earlier` result.
    pub(super) fn new(
        config: &Config,
        name: Option<&str>,
        mut columns: Vec<Column>,
        earlier: Option<Self>,
    ) -> Self {
        let is_open =
            |it: &Column| matches!(it.kind, Kind::Decimal { precision: OPEN_PRECISION, .. });
        for old in earlier.iter().flat_map(|it| &it.columns).filter(|it| is_open(it)) {
            columns
                .iter_mut()
                .filter(|it| it.name == old.name && is_open(it))
                .for_each(|it| it.kind = old.kind.clone());
        }
        // Avro and Protobuf allow only these in a type's name.
        let name = name
            .map(|it| it.replace(|it: char| !it.is_ascii_alphanumeric(), "_"))
            .filter(|it| !it.starts_with(char::is_numeric));
        let (numbers, times) =
            (config.choice("numeric.mapping"), config.choice("timestamp.granularity"));
        let names = columns.iter().map(|it| &*it.name).collect();
        let mut shape = Self { name, columns, numbers, times, names, ty: Kind::Any.required() };
        shape.derive_type();
        shape
    }

    fn derive_type(&mut self) {
        let field = |column: &Column| {
            let kind = self.mapped(&column.kind);
            Field::new(
                &column.name,
                if column.is_nullable { kind.optional() } else { kind.required() },
            )
        };
        self.ty = Kind::structure(self.name.as_deref(), self.columns.iter().map(field).collect())
            .required();
    }

    fn mapped(&self, kind: &Kind) -> Kind {
        match (kind, self.numbers, self.times) {
            (Kind::Timestamp, _, "micros_long" | "nanos_long") => Kind::Int64,
            (Kind::Timestamp, _, "nanos_string" | "nanos_iso_datetime_string") => Kind::String,
            (_, "none", _) => kind.clone(),
            (Kind::Decimal { precision: ..=2, scale: 0 }, ..) => Kind::Int8,
            (Kind::Decimal { precision: ..=4, scale: 0 }, ..) => Kind::Int16,
            (Kind::Decimal { precision: ..=9, scale: 0 }, ..) => Kind::Int32,
            (Kind::Decimal { precision: ..=18, scale: 0 }, ..) => Kind::Int64,
            (Kind::Decimal { precision: ..=18, .. }, "best_fit", _)
            | (
                Kind::Decimal { scale: 1.., .. } | Kind::Decimal { precision: OPEN_PRECISION, .. },
                "best_fit_eager_double",
                _,
            ) => Kind::Double,
            _ => kind.clone(),
        }
    }

    pub(super) fn read(&mut self, cells: Vec<Value>, zone: &TimeZone) -> Result<Datum> {
        let mut values = Vec::with_capacity(cells.len());
        for (index, cell) in cells.into_iter().enumerate() {
            let value = self.columns[index].read(cell, zone)?;
            if let (Value::Decimal(number), Kind::Decimal { precision: OPEN_PRECISION, scale }) =
                (&value, &mut self.columns[index].kind)
                && number.fractional_digit_count() > (*scale).into()
            {
                *scale = number.fractional_digit_count().min(OPEN_PRECISION.into()) as u32;
                self.derive_type();
            }
            let nanos = |nanos: i128| {
                i64::try_from(nanos)
                    .map_err(|_| Error::new("a time is too far from 1970 for nanoseconds"))
            };
            values.push(match (value, self.times) {
                (Value::Timestamp(at), "micros_long") => nanos(at.nanos().div_euclid(1000))?.into(),
                (Value::Timestamp(at), "nanos_long") => nanos(at.nanos())?.into(),
                (Value::Timestamp(at), "nanos_string") => at.nanos().to_string().into(),
                (Value::Timestamp(at), "nanos_iso_datetime_string") => at.to_string().into(),
                (value @ Value::Decimal(_), _) => {
                    self.mapped(&self.columns[index].kind).required().conform(value)?
                }
                (value, _) => value,
            });
        }
        Ok(Datum::new(Struct::new(self.names.clone(), values), self.ty.clone()))
    }
}
