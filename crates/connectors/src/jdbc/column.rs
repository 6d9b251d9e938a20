//! A column, and its values to and from what the database takes and gives.

use jiff::tz::TimeZone;
use moldau_connect::{Error, Result};
use moldau_formats::{Kind, Timestamp, Value};

use super::dialect::{Dialect, hex};

/// For a decimal that declares none. Its scale then grows with its values.
pub(super) const OPEN_PRECISION: u32 = 1000;

#[derive(Debug, Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) is_nullable: bool,
    pub(super) is_counter: bool,
    /// PostgreSQL converts no parameter by itself.
    pub(super) cast: String,
}

impl Column {
    pub(super) fn new(
        dialect: Dialect,
        name: &str,
        declared: &str,
        is_nullable: bool,
        is_counter: bool,
    ) -> Self {
        Self {
            name: name.into(),
            kind: kind_of(dialect, &declared.to_lowercase()),
            is_nullable,
            is_counter,
            cast: String::new(),
        }
    }

    pub(super) fn cast_as(self, cast: &str) -> Self {
        Self { cast: cast.into(), ..self }
    }

    /// From the text that the database has given.
    pub(super) fn read(&self, cell: Value, zone: &TimeZone) -> Result<Value> {
        let Value::String(text) = &cell else { return Ok(cell) };
        let value = match self.kind {
            Kind::String => return Ok(cell),
            Kind::Bool => Ok(Value::Bool(!["f", "false", "0"].contains(&&**text))),
            Kind::Decimal { precision: OPEN_PRECISION, .. } => {
                text.parse().map(|it| Value::Decimal(Box::new(it))).map_err(Error::new)
            }
            // MySQL's way to say that there is none.
            Kind::Date | Kind::Timestamp if text.starts_with("0000-00-00") && self.is_nullable => {
                Ok(Value::Null)
            }
            Kind::Timestamp => read_time(text, zone).map(Value::Timestamp),
            _ => self.kind.clone().required().parse(text).map_err(Error::from),
        };
        value.map_err(|it| it.within(format_args!("the column {}", self.name)))
    }

    /// As a parameter. A number for a time is Connect's: days, or milliseconds.
    pub(super) fn write(&self, value: &Value, dialect: Dialect, zone: &TimeZone) -> Result<Value> {
        Ok(match (value, &self.kind, dialect) {
            (Value::Null, ..) => Value::Null,
            (Value::Timestamp(at), ..) => dialect.moment(*at, zone)?.into(),
            (Value::String(text), Kind::Timestamp, _) => {
                dialect.moment(read_time(text, zone)?, zone)?.into()
            }
            (Value::Int(_), Kind::Date | Kind::Time | Kind::Timestamp, _) => {
                self.write(&self.kind.clone().required().conform(value.clone())?, dialect, zone)?
            }
            (Value::Bool(flag), Kind::Bool, Dialect::Postgres)
            | (Value::Bool(flag), Kind::String, _) => flag.to_string().into(),
            (Value::Bool(flag), ..) => self.write(&Value::Int((*flag).into()), dialect, zone)?,
            (Value::Bytes(bytes), _, Dialect::Postgres) => format!("\\x{}", hex(bytes)).into(),
            (
                Value::Int(_) | Value::Double(_) | Value::Bytes(_),
                _,
                Dialect::MySql | Dialect::Sqlite,
            ) => value.clone(),
            (Value::Array(items), _, Dialect::Postgres) if self.cast.ends_with("[]") => {
                array_literal(items).into()
            }
            _ => value.to_text().into(),
        })
    }
}

/// Without an offset it is in `zone`, and a bare number is milliseconds.
pub(super) fn read_time(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    if let Ok(millis) = text.parse() {
        return Ok(Timestamp::from_millis(millis));
    }
    let at = text.parse().or_else(|_| zone.to_timestamp(text.parse()?));
    let at =
        at.map_err(|_| Error::new(format!("{text:?} is no time between the years 0 and 9999")))?;
    Ok(Timestamp::from_nanos(at.as_nanosecond()))
}

fn array_literal(items: &[Value]) -> String {
    let each = items.iter().map(|item| match item {
        Value::Null => "NULL".into(),
        Value::Array(inner) => array_literal(inner),
        _ => format!("\"{}\"", item.to_text().replace('\\', "\\\\").replace('"', "\\\"")),
    });
    format!("{{{}}}", Vec::from_iter(each).join(","))
}

/// What it does not know, such as a UUID, an array or JSON, is its text.
fn kind_of(dialect: Dialect, declared: &str) -> Kind {
    let word = declared.split(['(', ' ']).next().unwrap_or(declared);
    let mut sizes = declared.split(['(', ',', ')']).filter_map(|it| it.trim().parse::<u32>().ok());
    let (is_unsigned, is_sqlite) = (declared.contains("unsigned"), dialect == Dialect::Sqlite);
    match word {
        _ if declared.ends_with("[]") => Kind::String,
        "bool" | "boolean" => Kind::Bool,
        "tinyint" if declared == "tinyint(1)" => Kind::Bool,
        "numeric" | "decimal" | "decimal_text" => match (sizes.next(), sizes.next().unwrap_or(0)) {
            (Some(precision), scale) if scale <= precision => Kind::Decimal { precision, scale },
            _ => Kind::Decimal { precision: OPEN_PRECISION, scale: 0 },
        },
        _ if is_sqlite && word.contains("int") => Kind::Int64,
        "real" | "float" | "double" if is_sqlite => Kind::Double,
        "bigint" if is_unsigned => Kind::Decimal { precision: 20, scale: 0 },
        "tinyint" if !is_unsigned => Kind::Int8,
        "smallint" if is_unsigned => Kind::Int32,
        "int" if is_unsigned => Kind::Int64,
        "tinyint" | "smallint" | "int2" | "year" => Kind::Int16,
        "mediumint" | "int" | "integer" | "int4" => Kind::Int32,
        "bigint" | "int8" => Kind::Int64,
        "real" | "float" | "float4" => Kind::Float,
        "double" | "float8" => Kind::Double,
        "date" => Kind::Date,
        "time" if !declared.contains("with time zone") => Kind::Time,
        "timestamp" | "timestamptz" | "datetime" => Kind::Timestamp,
        "bytea" | "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            Kind::Bytes
        }
        "bit" | "geometry" | "point" if dialect == Dialect::MySql => Kind::Bytes,
        _ => Kind::String,
    }
}
