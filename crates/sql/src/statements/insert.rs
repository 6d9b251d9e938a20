//! Single rows, from INSERT INTO … VALUES or from a stream of inserts.

use std::sync::Arc;

use moldau_expr::{Expr, Faults, Type, assign, quote_name};
use moldau_formats::Value;
use moldau_formats::serializers::Part;
use moldau_streams::Record;

use super::Context;
use crate::codec::Codec;
use crate::error::{Result, hint, invalid, refuse};
use crate::source::{Column, ROWTIME, Role, Source, SourceKind};
use crate::syntax::Name;
use crate::world::{RawRecord, SharedSchemas};

pub(crate) struct Inserter {
    pub(crate) target: Arc<Source>,
    /// The keys, the values, and ROWTIME.
    pub(crate) columns: Vec<Column>,
    codecs: [Arc<Codec>; 2],
}

impl Inserter {
    /// Rows are written with the schemas that their subjects have, which may be somebody else's.
    fn new(target: &Arc<Source>, schemas: &SharedSchemas) -> Result<Self> {
        let mut adapted = (**target).clone();
        for (part, encoding) in [(Part::Key, &mut adapted.key), (Part::Value, &mut adapted.value)] {
            if encoding.format.has_registry() && encoding.schema_id.is_none() {
                let count = if part == Part::Key { target.keys() } else { target.values() }.len();
                let has_all =
                    |schema: &moldau_formats::Schema| match schema.to_type().map(|it| it.kind) {
                        Ok(moldau_formats::Kind::Struct(known)) => known.fields().len() >= count,
                        _ => true,
                    };
                encoding.schema_id = schemas
                    .latest(&part.subject(&target.topic))?
                    .filter(|it| has_all(&it.1))
                    .map(|it| it.0);
            }
        }
        let columns = [target.keys(), target.values()]
            .concat()
            .into_iter()
            .cloned()
            .chain([Column::new(ROWTIME, Type::BigInt, Role::Value)])
            .collect();
        Ok(Self {
            target: Arc::clone(target),
            columns,
            codecs: [Part::Key, Part::Value].map(|it| Codec::new(&adapted, it, schemas)),
        })
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.columns.iter().position(|it| it.name == name).ok_or_else(|| {
            let advice = hint(name, self.columns.iter().map(|it| &*it.name)).unwrap_or_default();
            invalid(format!(
                "{} has no column {} that can be written{advice}",
                self.target.name,
                quote_name(name)
            ))
        })
    }

    /// `values` has one for each of `columns`.
    pub(crate) fn record(&self, values: &[Value]) -> Result<RawRecord> {
        let (key, rest) = values.split_at(self.target.keys().len());
        let (value, time) = rest.split_at(rest.len() - 1);
        let is_keyless = key.iter().all(Value::is_null);
        if self.target.kind == SourceKind::Table && key.contains(&Value::Null) {
            refuse!("a row of a table needs a value for each column of its primary key");
        }
        let write = |codec: &Codec, values| {
            let mut bytes = Vec::new();
            codec.write(values, &mut bytes).map(|is_there| is_there.then_some(bytes))
        };
        let time = match time {
            [Value::Int(time @ 0..)] => *time,
            [Value::Null] => -1,
            _ => refuse!("ROWTIME is in milliseconds since 1970, and cannot be negative"),
        };
        Ok(Record::new(
            if is_keyless && key.len() < 2 { None } else { write(&self.codecs[0], key)? },
            write(&self.codecs[1], value)?,
            time,
        ))
    }
}

impl<'a> Context<'a> {
    pub(super) fn writable(&self, name: &Name) -> Result<&'a Arc<Source>> {
        let source = self.source(name)?;
        if source.is_read_only {
            refuse!(at: name.at, "{} was created as a SOURCE, which can only be read", source.name);
        }
        Ok(source)
    }

    pub(crate) fn inserter(&self, target: &Name) -> Result<Inserter> {
        let source = self.writable(target)?;
        if source.window.is_some() {
            refuse!(at: target.at, "the keys of {} have windows, which only a query can write", source.name);
        }
        Inserter::new(source, &self.world.schemas())
    }

    pub(super) fn insert_values(
        &self,
        target: &Name,
        names: &[Name],
        given: &[Expr],
    ) -> Result<()> {
        let inserter = self.inserter(target)?;
        let places = match names {
            [] if inserter.target.has_headers() && given.len() != inserter.columns.len() - 1 => {
                refuse!(at: target.at, "columns of headers cannot be written; name the others")
            }
            [] => (0..inserter.columns.len() - 1).collect(),
            _ => names
                .iter()
                .map(|it| inserter.position(&it.text).map_err(|error| it.at.error(error).into()))
                .collect::<Result<Vec<_>>>()?,
        };
        if places.len() != given.len() {
            let expected =
                Vec::from_iter(places.iter().map(|&it| &*inserter.columns[it].name)).join(", ");
            refuse!(at: target.at, "there are {} values for these {} columns: {expected}", given.len(), places.len());
        }
        let mut values = vec![None; inserter.columns.len()];
        for (place, expr) in places.into_iter().zip(given) {
            let (Column { name, ty, .. }, faults) = (&inserter.columns[place], Faults::default());
            let value = self.functions.compile(expr)?.value(&[], &faults);
            let value = faults
                .take()
                .map_or_else(|| assign(&value, ty), Err)
                .map_err(|it| expr.at.error(format!("{name}: {it}")))?;
            if values[place].replace(value).is_some() {
                refuse!(at: expr.at, "{name} is given twice");
            }
        }
        self.world.produce(
            &inserter.target.topic,
            inserter.record(&Vec::from_iter(values.into_iter().map(Option::unwrap_or_default)))?,
        )
    }
}
