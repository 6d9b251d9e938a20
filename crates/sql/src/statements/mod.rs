//! What the statements that change something do: they prepare topics and schemas, and return edits.

mod declare;
mod derive;
mod inference;
mod insert;
mod remove;
mod settings;

use std::sync::Arc;

use moldau_expr::{Functions, Type, quote_name};

pub(crate) use self::derive::planned;
pub(crate) use self::insert::Inserter;
use crate::catalog::{Catalog, Edit, StoredQuery};
use crate::error::{Result, hint, refuse};
use crate::plan::{Plan, Purpose, plan};
use crate::properties::Properties;
use crate::source::Source;
use crate::syntax::{Change, Control, Name, Piece, Query, Session, Variables};
use crate::world::World;

const MAX_TYPES: usize = 10_000;

/// What SET and DEFINE have said.
#[derive(Clone, Default)]
pub(crate) struct Choices {
    pub(crate) properties: Properties,
    pub(crate) variables: Variables,
}

pub(crate) struct Context<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) world: &'a dyn World,
    pub(crate) functions: &'a Functions,
    /// The statement's own, over the service's.
    pub(crate) properties: Properties,
    pub(crate) choices: &'a Choices,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) edits: Vec<Edit>,
    /// As `type/entity/action`. Empty if the statement was no command, or was skipped.
    pub(crate) command: String,
    pub(crate) message: String,
    pub(crate) query: Option<String>,
    /// The source whose topic is to be deleted, once its query has stopped.
    doomed: Option<Arc<Source>>,
}

impl Choices {
    /// Returns a warning, if there is one.
    pub(crate) fn apply(&mut self, statement: Session) -> Result<Option<String>> {
        match statement {
            Session::Set(key, Some(value)) => return self.properties.set(&key, &value),
            Session::Set(key, None) => self.properties.unset(&key),
            Session::Define(name, Some(value)) => _ = self.variables.insert(name, value),
            Session::Define(name, None) => _ = self.variables.remove(&name),
        }
        Ok(None)
    }
}

impl Outcome {
    fn new(
        command: String,
        message: impl Into<String>,
        edits: impl IntoIterator<Item = Edit>,
    ) -> Self {
        Self {
            edits: edits.into_iter().collect(),
            command,
            message: message.into(),
            query: None,
            doomed: None,
        }
    }
}

impl<'a> Context<'a> {
    /// `defaults` are the service's.
    pub(crate) fn new(
        catalog: &'a Catalog,
        world: &'a dyn World,
        functions: &'a Functions,
        choices: &'a Choices,
        defaults: &Properties,
    ) -> Self {
        Self {
            catalog,
            world,
            functions,
            properties: choices.properties.over(&catalog.properties.over(defaults)),
            choices,
        }
    }

    pub(crate) fn execute(&self, change: Change, piece: &Piece) -> Result<Outcome> {
        if let Some(key) = &self.catalog.unreadable {
            refuse!(
                "the command topic's record {key:?} is damaged or from a later release, so nothing can be changed; upgrade this node"
            );
        }
        match change {
            Change::Create(create) => self.create(&create, piece),
            Change::InsertQuery(target, with, query) => {
                self.insert_query(&target, &with, &query, piece)
            }
            Change::InsertValues(target, columns, values) => {
                self.insert_values(&target, &columns, &values).map(|()| Outcome::default())
            }
            Change::Drop { kind, name, if_exists, deletes_topic } => {
                self.drop_source(kind, &name, if_exists, deletes_topic)
            }
            Change::AddColumns(kind, name, added) => self.add_columns(kind, &name, added),
            Change::CreateType { name, ty, if_absent } => self.create_type(&name, ty, if_absent),
            Change::DropType { name, if_exists } => self.drop_type(&name, if_exists),
            Change::Control(control, id) => self.control(control, id.as_ref()),
            Change::AlterSystem(key, value) => self.alter_system(&key, &value),
        }
    }

    pub(crate) fn source(&self, name: &Name) -> Result<&'a Arc<Source>> {
        if let Some(source) = self.catalog.sources.get(&name.text) {
            return Ok(source);
        }
        let topics = [name.text.clone(), name.text.to_lowercase()];
        let topic = topics.iter().find(|it| matches!(self.world.topic(it), Ok(Some(_))));
        let declare = |topic| {
            format!(
                "; to read the topic, declare it: CREATE STREAM {} (column TYPE, …) WITH (KAFKA_TOPIC='{topic}', VALUE_FORMAT='JSON');",
                quote_name(&name.text)
            )
        };
        let advice = topic
            .map(declare)
            .or_else(|| hint(&name.text, self.catalog.sources.keys().map(String::as_str)));
        refuse!(at: name.at, "there is no stream or table {}{}", quote_name(&name.text), advice.unwrap_or("; SHOW STREAMS and SHOW TABLES list them".into()))
    }

    pub(crate) fn plan(&self, query: &Query, purpose: Purpose) -> Result<Plan> {
        let sources = query
            .relations()
            .map(|it| self.source(&it.source).cloned())
            .collect::<Result<Vec<_>>>()?;
        let plan = plan(query, purpose, &sources, self.functions, &self.properties)?;
        self.check_inputs(&plan).map(|()| plan)
    }

    pub(crate) fn query(&self, id: &Name) -> Result<&'a Arc<StoredQuery>> {
        match self
            .catalog
            .queries
            .get(&id.text)
            .or_else(|| self.catalog.queries.get(&id.text.to_uppercase()))
        {
            Some(query) => Ok(query),
            None => {
                let advice = hint(&id.text, self.catalog.queries.keys().map(String::as_str));
                refuse!(at: id.at, "there is no query {}{}", id.text, advice.unwrap_or("; SHOW QUERIES lists them".into()))
            }
        }
    }

    fn create_type(&self, name: &Name, ty: Type, if_absent: bool) -> Result<Outcome> {
        let command = format!("type/{}/create", name.text);
        match self.catalog.types.get(&name.text) {
            Some(known) if if_absent => Ok(Outcome::new(
                command,
                format!("The type {} is there already, as {known}.", name.text),
                [],
            )),
            Some(known) => {
                refuse!(at: name.at, "the type {} is there already, as {known}; drop it first", name.text)
            }
            None if self.catalog.types.len() >= MAX_TYPES => {
                refuse!("there can be at most {MAX_TYPES} types")
            }
            None => Ok(Outcome::new(
                command,
                format!("Registered custom type with name '{}' and SQL type {ty}", name.text),
                [Edit::Type(name.text.clone(), Some(ty))],
            )),
        }
    }

    fn control(&self, control: Control, id: Option<&Name>) -> Result<Outcome> {
        let chosen = match id {
            Some(id) => vec![self.query(id)?],
            None => self
                .catalog
                .queries
                .values()
                .filter(|it| it.kind != crate::catalog::QueryKind::Materialize)
                .collect(),
        };
        let edits = chosen.into_iter().map(|query| {
            if query.kind == crate::catalog::QueryKind::Materialize {
                refuse!(
                    "{} belongs to the source table {}, and ends when that is dropped",
                    query.id,
                    query.sink.name
                );
            }
            self.world.demand(moldau_client::admin::Operation::Write, &query.sink.topic)?;
            let changed = (control != Control::Terminate).then(|| {
                Arc::new(StoredQuery { is_paused: control == Control::Pause, ..(**query).clone() })
            });
            Ok(Edit::Query(query.id.clone(), changed))
        });
        let (verb, done) = match control {
            Control::Terminate => ("terminate", "terminated"),
            Control::Pause => ("pause", "paused"),
            Control::Resume => ("resume", "resumed"),
        };
        Ok(Outcome::new(
            format!("{verb}/{}/execute", id.map_or("ALL", |it| &it.text)),
            format!("Query {done}."),
            edits.collect::<Result<Vec<_>>>()?,
        ))
    }

    fn alter_system(&self, key: &str, value: &str) -> Result<Outcome> {
        self.world.demand_control()?;
        let mut one = Properties::default();
        if let Some(warning) = one.set(key, value)? {
            refuse!("{warning}");
        }
        let edits = one.iter().map(|(key, value)| Edit::Property(key.into(), value.into()));
        Ok(Outcome::new(
            format!("cluster/{key}/alter"),
            "Queries that start from now on have this property.",
            edits,
        ))
    }
}
