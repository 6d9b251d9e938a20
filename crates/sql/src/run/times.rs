//! A row's time, from the column that has it.

use moldau_expr::Type;
use moldau_formats::{TimePattern, Value};
use moldau_streams::Record;

use crate::error::{Result, hint, invalid, refuse};
use crate::row::{Key, Row};
use crate::source::{Role, Source};

pub(crate) struct TimeReader {
    name: String,
    is_in_key: bool,
    /// Among the key's values or the row's.
    place: usize,
    pattern: Option<TimePattern>,
}

impl TimeReader {
    /// `places` has each value column's place in the row, unless those are the columns' own.
    /// If the column has none yet, it is given the one that goes with them.
    pub(crate) fn of(
        source: &Source,
        places: Option<(&mut [Option<usize>], usize)>,
    ) -> Result<Option<Self>> {
        let Some(time) = &source.timestamp else { return Ok(None) };
        let name = &time.name;
        let Some(column) = source
            .columns
            .iter()
            .find(|it| it.name == *name && matches!(it.role, Role::Key | Role::Value))
        else {
            refuse!(
                "TIMESTAMP names {name}, which is no column here{}",
                hint(name, source.columns.iter().map(|it| &*it.name)).unwrap_or_default()
            );
        };
        let pattern = match (&column.ty, &time.pattern) {
            (Type::BigInt | Type::Timestamp, None) => None,
            (Type::String, Some(pattern)) => Some(TimePattern::new(pattern, "UTC")?),
            (ty, _) => refuse!(
                "the TIMESTAMP column {name} is {ty}; it has to be BIGINT, TIMESTAMP, or STRING with a TIMESTAMP_FORMAT"
            ),
        };
        let (is_in_key, index) = (
            column.role == Role::Key,
            source.with_role(&column.role).iter().position(|it| it.name == *name).unwrap_or(0),
        );
        let place = places
            .filter(|_| !is_in_key)
            .map_or(index, |(places, spare)| *places[index].get_or_insert(spare));
        Ok(Some(Self { name: name.clone(), is_in_key, place, pattern }))
    }

    /// A tombstone keeps its record's time.
    pub(crate) fn read(&self, record: &Record<Key, Row>) -> Result<i64> {
        let value = match self.is_in_key {
            true => record.key.values.get(self.place),
            false if record.value.is_tombstone => return Ok(record.timestamp),
            false => record.value.values.get(self.place),
        };
        let time = match (value, &self.pattern) {
            (Some(Value::Int(millis)), _) => Some(*millis),
            (Some(Value::Timestamp(at)), _) => Some(at.millis()),
            (Some(Value::String(text)), Some(pattern)) => {
                pattern.parse(text).ok().map(|it| it.millis())
            }
            _ => None,
        };
        time.filter(|it| *it >= 0).ok_or_else(|| {
            invalid(format!("its TIMESTAMP column {} has no time since 1970", self.name))
        })
    }
}
