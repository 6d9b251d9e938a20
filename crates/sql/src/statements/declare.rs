//! CREATE and ALTER of a stream or a table over a topic.

use std::sync::Arc;

use moldau_client::admin::Operation;
use moldau_expr::{Type, quote_name};
use moldau_formats::serializers::Part;

use super::settings::{OF_WINDOWS, Settings};
use super::{Context, Outcome};
use crate::catalog::{Edit, QueryKind};
use crate::codec::Codec;
use crate::error::{Result, refuse};
use crate::properties::{KEY_FORMAT, VALUE_FORMAT, WRAPS};
use crate::run::TimeReader;
use crate::source::{Column, Format, RESERVED_COLUMNS, Role, Source, SourceKind, list_columns};
use crate::syntax::{Create, Name, Piece};
use crate::world::Layout;

const MAX_SOURCES: usize = 10_000;
const MAX_NAME_BYTES: usize = 200;

pub(super) fn command(kind: SourceKind, name: &str, action: &str) -> String {
    format!("{}/`{name}`/{action}", kind.to_string().to_lowercase())
}

impl Context<'_> {
    pub(super) fn create(&self, create: &Create, piece: &Piece) -> Result<Outcome> {
        let (Name { text: name, at }, shown) = (&create.name, quote_name(&create.name.text));
        match self.catalog.sources.get(name) {
            Some(known) if create.if_absent => {
                return Ok(Outcome::new(
                    String::new(),
                    format!("A {} named {shown} is there already.", known.kind),
                    [],
                ));
            }
            Some(known) if !create.replaces => {
                refuse!(at: at, "there is a {} {shown} already; drop it, or write CREATE OR REPLACE", known.kind)
            }
            known
                if create.replaces
                    && (create.is_read_only || known.is_some_and(|it| it.is_read_only)) =>
            {
                refuse!(at: at, "a SOURCE cannot be replaced; drop it first")
            }
            Some(known) => self.world.demand(Operation::Write, &known.topic)?,
            None if self.catalog.sources.len() >= MAX_SOURCES => {
                refuse!("there can be at most {MAX_SOURCES} streams and tables")
            }
            None if name.len() > MAX_NAME_BYTES
                || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it)) =>
            {
                refuse!(at: at, "{shown} cannot be a name; use up to {MAX_NAME_BYTES} of a-z A-Z 0-9 . _ -")
            }
            None => {}
        }
        match &create.query {
            Some(query) => self.create_as(create, query, piece),
            None => self.declare(create, piece),
        }
    }

    fn declare(&self, create: &Create, piece: &Piece) -> Result<Outcome> {
        let (settings, at) = (Settings::of_source(&create.with, &OF_WINDOWS)?, create.name.at);
        let Some(topic) = settings.text("KAFKA_TOPIC") else {
            refuse!(at: at, "name its topic: WITH (KAFKA_TOPIC='…', VALUE_FORMAT='JSON')")
        };
        let encoding = |part, default| match settings
            .format(part)?
            .or(self.properties.format(default))
        {
            Some(format) => settings.encoding(part, format, None),
            None => {
                refuse!(at: at, "say how its values are written, as in WITH (VALUE_FORMAT='JSON')")
            }
        };
        let mut source = Source {
            name: create.name.text.clone(),
            kind: create.kind,
            topic: topic.into(),
            columns: create.columns.iter().map(|it| it.1.clone()).collect(),
            key: encoding(Part::Key, &KEY_FORMAT)?,
            value: encoding(Part::Value, &VALUE_FORMAT)?,
            window: settings.window()?,
            timestamp: settings.timestamp()?,
            is_read_only: create.is_read_only,
            statement: piece.text.clone(),
        };
        self.world.demand(Operation::Read, topic)?;
        let inferred = self.infer(&mut source, settings.wraps()?)?;
        if source.columns.is_empty() {
            refuse!(at: at, "list its columns; only AVRO, PROTOBUF and JSON_SR have a schema to take them from");
        }
        check_names(source.columns.iter().map(|it| &it.name))?;
        self.complete(&mut source, &settings)?;
        if self.catalog.maker_of(&source.name).is_some() {
            refuse!(at: at, "a query makes {}; replace it with CREATE OR REPLACE … AS SELECT", source.name);
        }
        self.provide_topic(&source, &settings, None)?;
        self.register(&source, |part| !inferred.contains(&part) && !source.is_read_only, false)?;
        let source = Arc::new(source);
        let message =
            if source.kind == SourceKind::Stream { "Stream created" } else { "Table created" };
        let mut outcome = Outcome::new(
            command(source.kind, &source.name, "create"),
            message,
            [Edit::Source(source.name.clone(), Some(source.clone()))],
        );
        if source.is_read_only && source.kind == SourceKind::Table {
            self.start(
                &mut outcome,
                self.stored(QueryKind::Materialize, piece, vec![source.clone()], source),
            )?;
        }
        Ok(outcome)
    }

    /// Decides what is wrapped, and checks the whole.
    pub(super) fn complete(&self, source: &mut Source, settings: &Settings) -> Result<()> {
        let (format, is_single) = (source.value.format, source.values().len() == 1);
        source.key.wraps =
            (source.keys().len() == 1 && source.key.format.can_unwrap()).then_some(false);
        source.value.wraps = match settings.wraps()? {
            Some(_) if !is_single => {
                refuse!("WRAP_SINGLE_VALUE is for a value of exactly one column")
            }
            Some(wraps) if !format.can_unwrap() && wraps != format.is_protobuf() => {
                refuse!("the format {format} has no WRAP_SINGLE_VALUE={wraps}; leave that out")
            }
            None if is_single
                && format.can_unwrap()
                && !self.properties.text(&WRAPS).is_empty() =>
            {
                Some(self.properties.flag(&WRAPS))
            }
            chosen => chosen,
        };
        self.check(source)
    }

    fn check(&self, source: &Source) -> Result<()> {
        check_columns(&source.columns)?;
        if source.keys().is_empty() && (source.kind == SourceKind::Table || source.window.is_some())
        {
            refuse!(
                "a table, and whatever has windows, needs a key; mark a column as {}",
                if source.kind == SourceKind::Table { "PRIMARY KEY" } else { "KEY" }
            );
        } else if source.value.format == Format::None && !source.values().is_empty() {
            refuse!("NONE is a format for keys; choose another for the values");
        }
        [Part::Key, Part::Value]
            .into_iter()
            .try_for_each(|part| Codec::new(source, part, &self.world.schemas()).check())?;
        TimeReader::of(source, None)?;
        let Some(known) = self.catalog.sources.get(&source.name) else { return Ok(()) };
        let frame = |it: &Source| {
            (
                it.kind,
                it.topic.clone(),
                it.key.clone(),
                it.value.clone(),
                it.window,
                it.timestamp.clone(),
            )
        };
        if frame(known) != frame(source) {
            refuse!(
                "{} can get more columns, but not another kind, topic, format, window or timestamp; drop it and create it anew",
                known.name
            );
        } else if source.keys() != known.keys() || !source.values().starts_with(&known.values()) {
            refuse!(
                "{} can only get more value columns, after those that it has: {}",
                known.name,
                list_columns(&known.columns)
            );
        }
        Ok(())
    }

    /// `usual` is for a topic that has to be created. Without it, that takes PARTITIONS.
    pub(super) fn provide_topic(
        &self,
        source: &Source,
        settings: &Settings,
        usual: Option<Layout>,
    ) -> Result<()> {
        let (topic, partitions, replicas) = (
            &source.topic,
            settings.number("PARTITIONS", 1)?,
            settings.number::<i16>("REPLICAS", 1)?,
        );
        let retention = settings.number::<i64>("RETENTION_MS", -1)?;
        let policy = match (source.kind, source.window) {
            (SourceKind::Stream, _) => "delete",
            (SourceKind::Table, Some(_)) => "compact,delete",
            (SourceKind::Table, None) if retention.is_some() => {
                refuse!("a table without windows keeps its rows, so it takes no RETENTION_MS")
            }
            (SourceKind::Table, None) => "compact",
        };
        match (self.world.topic(topic)?, partitions.or(usual.map(|it| it.partitions))) {
            (Some(found), _)
                if partitions.is_some_and(|it| it != found.partitions)
                    || replicas.is_some_and(|it| Some(it) != found.replicas) =>
            {
                refuse!(
                    "the topic {topic} is there with {} partitions and {} replicas; leave PARTITIONS and REPLICAS out",
                    found.partitions,
                    found.replicas.unwrap_or(1)
                )
            }
            (Some(_), _) => Ok(()),
            (None, None) => refuse!(
                "there is no topic {topic}; to have it created, add PARTITIONS=1, or more, to WITH"
            ),
            (None, Some(partitions)) => {
                let configs = Vec::from_iter(
                    [("cleanup.policy", policy.into())]
                        .into_iter()
                        .chain(retention.map(|it| ("retention.ms", it.to_string()))),
                );
                self.world.create_topic(
                    topic,
                    Layout { partitions, replicas: replicas.or(usual.and_then(|it| it.replicas)) },
                    &configs,
                )
            }
        }
    }

    pub(super) fn add_columns(
        &self,
        kind: SourceKind,
        name: &Name,
        added: Vec<(Name, Type)>,
    ) -> Result<Outcome> {
        let mut source = (**self.source_of_kind(kind, name)?).clone();
        if source.is_read_only {
            refuse!(at: name.at, "a SOURCE cannot be altered; drop it and create it anew");
        } else if self.catalog.maker_of(&source.name).is_some() {
            refuse!(at: name.at, "a query makes {}; change that with CREATE OR REPLACE", source.name);
        } else if source.value.wraps == Some(false) {
            refuse!(at: name.at, "the value of {} is one bare column, and has no room for another", source.name);
        }
        self.world.demand(Operation::Write, &source.topic)?;
        check_names(added.iter().map(|it| &it.0.text))?;
        source
            .columns
            .extend(added.into_iter().map(|(name, ty)| Column::new(name.text, ty, Role::Value)));
        self.check(&source)?;
        let message = format!(
            "{} {} altered.",
            if kind == SourceKind::Stream { "Stream" } else { "Table" },
            source.name
        );
        Ok(Outcome::new(
            command(kind, &name.text, "alter"),
            message,
            [Edit::Source(name.text.clone(), Some(source.into()))],
        ))
    }
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    match names.find(|it| RESERVED_COLUMNS.contains(&it.as_str())) {
        Some(name) => refuse!("{name} is a reserved name; give the column another"),
        None => Ok(()),
    }
}

fn check_columns(columns: &[Column]) -> Result<()> {
    let headers = Type::array(Type::structure([("KEY", Type::String), ("VALUE", Type::Bytes)]));
    let mut names = std::collections::BTreeSet::new();
    for column in columns {
        let (name, ty) = (quote_name(&column.name), &column.ty);
        let clashes = |it: &&Column| it.role == column.role || it.role == Role::Headers;
        match &column.role {
            _ if !names.insert(&column.name) => refuse!("two columns are called {name}"),
            Role::Key if ty.any(&|it| matches!(it, Type::Map(..))) => refuse!(
                "the key column {name} has a MAP, whose entries have no order; use a STRUCT"
            ),
            Role::Headers if *ty != headers => {
                refuse!("{name} has all headers, so its type is {headers}")
            }
            Role::Header(_) if *ty != Type::Bytes => {
                refuse!("{name} has a header, so its type is BYTES")
            }
            Role::Headers | Role::Header(_) if columns.iter().filter(clashes).count() > 1 => {
                refuse!("{name} has a header that another column has too")
            }
            _ => {}
        }
    }
    Ok(())
}
