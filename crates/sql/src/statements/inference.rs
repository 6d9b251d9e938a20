//! Columns from the registry's schemas, and schemas from columns.

use moldau_expr::Type;
use moldau_formats::serializers::Part;

use super::Context;
use crate::codec::{Codec, type_of, with_message};
use crate::error::{Result, refuse};
use crate::source::{Column, Encoding, Role, Source, SourceKind, list_columns};

const PARTS: [(Part, Role); 2] = [(Part::Key, Role::Key), (Part::Value, Role::Value)];

fn encoding_of(source: &Source, part: Part) -> &Encoding {
    if part == Part::Key { &source.key } else { &source.value }
}

impl Context<'_> {
    /// Adds the columns of each part that has a schema and no columns yet. Returns those parts.
    pub(super) fn infer(&self, source: &mut Source, wraps: Option<bool>) -> Result<Vec<Part>> {
        let mut inferred = Vec::new();
        for (part, role) in PARTS {
            let (encoding, is_listed) =
                (encoding_of(source, part), !source.with_role(&role).is_empty());
            let schema = match encoding.schema_id {
                Some(_) if is_listed => refuse!(
                    "the {} has a SCHEMA_ID, from which its columns come; leave those out",
                    part.name()
                ),
                Some(id) => self.world.schemas().by_id(id)?,
                None if is_listed || !encoding.format.has_registry() => continue,
                None => match self.world.schemas().latest(&part.subject(&source.topic))? {
                    Some((_, schema)) => schema,
                    None if part == Part::Key
                        && source.kind == SourceKind::Stream
                        && !source.values().is_empty() =>
                    {
                        continue;
                    }
                    None => refuse!(
                        "the registry has no subject {} to take columns from; list them",
                        part.subject(&source.topic)
                    ),
                },
            };
            let is_bare =
                if part == Part::Key { encoding.format.can_unwrap() } else { wraps == Some(false) };
            let columns = self.columns_of(&schema, encoding, &role, is_bare)?;
            let place = if part == Part::Key { 0 } else { source.columns.len() };
            source.columns.splice(place..place, columns);
            inferred.push(part);
        }
        Ok(inferred)
    }

    fn columns_of(
        &self,
        schema: &moldau_formats::Schema,
        encoding: &Encoding,
        role: &Role,
        is_bare: bool,
    ) -> Result<Vec<Column>> {
        if Some(schema.kind()) != encoding.format.language() {
            refuse!(
                "the registry's schema is {}, and the format is {}; make them agree",
                schema.kind().name(),
                encoding.format
            );
        }
        let ty = type_of(
            &with_message(schema.clone(), encoding)?.to_type()?.kind,
            encoding.schema_id.is_some(),
        );
        ty.check_size()?;
        Ok(match ty {
            _ if is_bare => vec![Column::new(
                if *role == Role::Key { "ROWKEY" } else { "ROWVAL" },
                ty,
                role.clone(),
            )],
            Type::Struct(fields) => fields
                .iter()
                .map(|(name, ty)| Column::new(name, ty.clone(), role.clone()))
                .collect(),
            _ => refuse!(
                "the registry's schema is a single {ty}, and no record; add WRAP_SINGLE_VALUE=false"
            ),
        })
    }

    /// A query's columns have to be the first fields of the schemas that it is told to write with.
    pub(super) fn check_schema_ids(&self, sink: &Source) -> Result<()> {
        for (part, role) in PARTS {
            let (encoding, own) = (encoding_of(sink, part), sink.with_role(&role));
            let Some(id) = encoding.schema_id else { continue };
            let is_bare = encoding.wraps == Some(false);
            let wanted =
                self.columns_of(&self.world.schemas().by_id(id)?, encoding, &role, is_bare)?;
            let is_like = |(own, wanted): (&&Column, &Column)| {
                own.ty == wanted.ty && (is_bare || own.name == wanted.name)
            };
            if own.len() > wanted.len() || !own.iter().zip(&wanted).all(is_like) {
                refuse!(
                    "schema {id} has {}, and the query has {}; select them in that order, by those names and types",
                    list_columns(&wanted),
                    list_columns(own)
                );
            }
        }
        Ok(())
    }

    /// Unless it `is_written`, a subject that is there is somebody else's, and is left alone.
    pub(super) fn register(
        &self,
        source: &Source,
        is_wanted: impl Fn(Part) -> bool,
        is_written: bool,
    ) -> Result<()> {
        let schemas = self.world.schemas();
        for part in [Part::Key, Part::Value] {
            let codec = Codec::new(source, part, &schemas);
            match codec.encoding.schema_id {
                Some(id) if !source.is_read_only => schemas.adopt(&codec.subject, id)?,
                None if codec.encoding.format.has_registry()
                    && is_wanted(part)
                    && (is_written || schemas.latest(&codec.subject)?.is_none()) =>
                {
                    codec.prepare()?
                }
                _ => {}
            }
        }
        Ok(())
    }
}
