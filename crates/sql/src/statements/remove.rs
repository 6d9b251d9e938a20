//! DROP.

use std::sync::Arc;

use moldau_client::admin::Operation;
use moldau_formats::serializers::Part;

use super::{Context, Outcome};
use crate::catalog::{Edit, QueryKind};
use crate::error::{Result, refuse};
use crate::source::{Source, SourceKind};
use crate::syntax::Name;
use crate::world::World;

impl Outcome {
    /// What is left to do once the edits are in force.
    pub(crate) fn finish(&self, world: &dyn World) -> Result<()> {
        let Some(source) = &self.doomed else { return Ok(()) };
        world.delete_topic(&source.topic)?;
        let mut parts = [(Part::Key, &source.key), (Part::Value, &source.value)]
            .into_iter()
            .filter(|it| it.1.format.has_registry());
        parts.try_for_each(|it| world.schemas().delete(&it.0.subject(&source.topic)))
    }
}

impl<'a> Context<'a> {
    pub(super) fn source_of_kind(&self, kind: SourceKind, name: &Name) -> Result<&'a Arc<Source>> {
        let source = self.source(name)?;
        if source.kind != kind {
            refuse!(at: name.at, "{} is a {}, and not a {kind}", source.name, source.kind);
        }
        Ok(source)
    }

    pub(super) fn drop_source(
        &self,
        kind: SourceKind,
        name: &Name,
        if_exists: bool,
        deletes_topic: bool,
    ) -> Result<Outcome> {
        let command = format!("{}/{}/drop", kind.to_string().to_lowercase(), name.text);
        if if_exists && !self.catalog.sources.contains_key(&name.text) {
            return Ok(Outcome::new(
                command,
                format!("Source `{}` does not exist.", name.text),
                [],
            ));
        }
        let source = self.source_of_kind(kind, name)?;
        self.world.demand(
            if source.is_read_only { Operation::Read } else { Operation::Write },
            &source.topic,
        )?;
        let inserts = self
            .catalog
            .queries
            .values()
            .filter(|it| it.kind == QueryKind::Insert && it.sink.name == source.name);
        let users =
            Vec::from_iter(self.catalog.readers_of(&source.name).chain(inserts).map(|it| &*it.id));
        if !users.is_empty() {
            refuse!(at: name.at, "{} is in use by {}; TERMINATE each, or drop what it makes", source.name, users.join(", "));
        } else if deletes_topic {
            self.check_deletion(source)?;
        }
        let maker = self.catalog.maker_of(&source.name).map(|it| Edit::Query(it.id.clone(), None));
        let message = format!("Source `{}` (topic: {}) was dropped.", source.name, source.topic);
        let outcome = Outcome::new(
            command,
            message,
            maker.into_iter().chain([Edit::Source(source.name.clone(), None)]),
        );
        Ok(Outcome { doomed: deletes_topic.then(|| Arc::clone(source)), ..outcome })
    }

    fn check_deletion(&self, source: &Source) -> Result<()> {
        if source.is_read_only {
            refuse!(
                "{} was created as a SOURCE, so its topic is not deleted here; leave DELETE TOPIC out",
                source.name
            );
        } else if let Some(other) = self
            .catalog
            .sources
            .values()
            .find(|it| it.topic == source.topic && it.name != source.name)
        {
            refuse!(
                "the topic {} is that of {} too; drop that first, or leave DELETE TOPIC out",
                source.topic,
                other.name
            );
        }
        self.world.demand(Operation::Delete, &source.topic)
    }

    pub(super) fn drop_type(&self, name: &Name, if_exists: bool) -> Result<Outcome> {
        let (command, text) = (format!("type/{}/drop", name.text), &name.text);
        match self.catalog.types.contains_key(text) {
            true => Ok(Outcome::new(
                command,
                format!("Dropped type '{text}'"),
                [Edit::Type(text.clone(), None)],
            )),
            false if if_exists => {
                Ok(Outcome::new(command, format!("Type '{text}' does not exist"), []))
            }
            false => refuse!(at: name.at, "there is no type {text}; SHOW TYPES lists them"),
        }
    }
}
