//! Persistent queries: CREATE … AS SELECT, and INSERT INTO … SELECT.

use std::sync::Arc;

use moldau_client::admin::Operation;
use moldau_expr::Functions;
use moldau_formats::serializers::Part;

use super::declare::command;
use super::settings::Settings;
use super::{Context, Outcome};
use crate::catalog::{Edit, QueryKind, StoredQuery};
use crate::error::{Result, invalid, refuse};
use crate::plan::{JoinKind, Plan, Purpose, plan};
use crate::properties::{KEY_FORMAT, PORTABLE, TOPIC_PREFIX};
use crate::run::{Ending, Job, build};
use crate::source::{Column, Format, Role, Source, SourceKind, list_columns};
use crate::syntax::{Change, Create, Name, Piece, Query, Statement, With, split};
use crate::world::Layout;

const MAX_QUERIES: usize = 1000;
const MAX_ID_BYTES: usize = 64;

/// The plan that it had when it was created.
pub(crate) fn planned(stored: &StoredQuery, functions: &Functions) -> Result<Plan> {
    let every_row = format!("SELECT * FROM `{}`", stored.sink.name);
    let pieces =
        split(if stored.kind == QueryKind::Materialize { &every_row } else { &stored.text })?;
    let query = match pieces
        .first()
        .map(|it| it.parse(&stored.variables, Some(&stored.types)))
        .transpose()?
    {
        Some(
            Statement::Change(
                Change::Create(Create { query: Some(query), .. }) | Change::InsertQuery(.., query),
            )
            | Statement::Query(query),
        ) => query,
        _ => refuse!("the stored text of {} is no query", stored.id),
    };
    let purpose =
        if stored.kind == QueryKind::Materialize { Purpose::Push } else { Purpose::Persistent };
    let mut plan = plan(&query, purpose, &stored.sources, functions, &stored.properties)?;
    match stored.kind {
        QueryKind::Materialize => plan.keep_only(&stored.sink.values()),
        QueryKind::Insert => plan.widen_for(&stored.sink)?,
        QueryKind::Create => {}
    }
    Ok(plan)
}

impl Context<'_> {
    pub(super) fn create_as(
        &self,
        create: &Create,
        query: &Query,
        piece: &Piece,
    ) -> Result<Outcome> {
        let (settings, plan, name) = (
            Settings::of_source(&create.with, &[])?,
            self.plan(query, Purpose::Persistent)?,
            &create.name.text,
        );
        if plan.kind != create.kind {
            refuse!(at: create.name.at, "this query makes a {0}; write CREATE {0}", plan.kind);
        }
        let (first, has_key) =
            (&plan.inputs[0].source, plan.columns.iter().any(|it| it.role == Role::Key));
        let key_format = settings.format(Part::Key)?.unwrap_or(match first.key.format {
            _ if plan.new_key.as_ref().is_some_and(Vec::is_empty) => Format::None,
            Format::None if has_key => self.properties.format(&KEY_FORMAT).unwrap_or(Format::Kafka),
            inherited => inherited,
        });
        let usual_topic = || {
            self.catalog.sources.get(name).map_or_else(
                || format!("{}{name}", self.properties.text(&TOPIC_PREFIX)),
                |it| it.topic.clone(),
            )
        };
        let mut sink = Source {
            name: name.clone(),
            kind: plan.kind,
            topic: settings.text("KAFKA_TOPIC").map_or_else(usual_topic, String::from),
            columns: plan.columns.clone(),
            key: settings.encoding(Part::Key, key_format, Some(&first.key))?,
            value: settings.encoding(
                Part::Value,
                settings.format(Part::Value)?.unwrap_or(first.value.format),
                Some(&first.value),
            )?,
            window: plan.window,
            timestamp: settings.timestamp()?,
            is_read_only: false,
            statement: piece.text.clone(),
        };
        self.complete(&mut sink, &settings)?;
        self.check_schema_ids(&sink)?;
        let (usual, sink) = (self.layout_of(first)?, Arc::new(sink));
        let mut stored = self.stored(
            QueryKind::Create,
            piece,
            plan.inputs.iter().map(|it| it.source.clone()).collect(),
            sink.clone(),
        );
        if let Some(old) = self.catalog.maker_of(name) {
            self.succeed(old, &plan, &mut stored)?;
        }
        let mut outcome = Outcome::new(
            command(sink.kind, name, "create"),
            "",
            [Edit::Source(name.clone(), Some(sink.clone()))],
        );
        self.start(&mut outcome, stored)?;
        self.provide_topic(&sink, &settings, Some(usual))?;
        self.register(&sink, |_| true, true).map(|()| outcome)
    }

    /// It goes on where the old one is. A table that only follows another can be built anew instead.
    fn succeed(&self, old: &StoredQuery, plan: &Plan, new: &mut StoredQuery) -> Result<()> {
        let old_plan = planned(old, self.functions)?;
        let only_follows = |it: &Plan| {
            it.kind == SourceKind::Table && it.joins.is_empty() && it.grouping.is_none()
        };
        new.id.clone_from(&old.id);
        if old_plan.state_layout() == plan.state_layout() {
            new.number = old.number;
        } else if !(only_follows(plan)
            && only_follows(&old_plan)
            && old.sources[0].name == new.sources[0].name)
        {
            refuse!(
                "{} cannot go on with this query, whose sources, keys, joined columns or aggregates differ; drop {} and create it anew",
                old.id,
                old.sink.name
            );
        } else {
            new.properties.insert(crate::properties::OFFSET_RESET.name.into(), "earliest".into());
        }
        Ok(())
    }

    pub(super) fn insert_query(
        &self,
        target: &Name,
        with: &With,
        query: &Query,
        piece: &Piece,
    ) -> Result<Outcome> {
        let (sink, settings) = (self.writable(target)?, Settings::new(with, &["QUERY_ID".into()])?);
        let mut plan = self.plan(query, Purpose::Persistent)?;
        plan.widen_for(sink)?;
        let sorted = |all: &[Column]| {
            Vec::from_iter(
                [Role::Key, Role::Value]
                    .iter()
                    .flat_map(|role| all.iter().filter(move |it| it.role == *role))
                    .cloned(),
            )
        };
        if sink.kind != SourceKind::Stream || plan.kind != SourceKind::Stream {
            refuse!(at: target.at, "INSERT INTO … SELECT is from a stream to a stream; for a table, write CREATE TABLE … AS SELECT");
        } else if sink.has_headers() {
            refuse!(at: target.at, "{} has columns of headers, which a query cannot write", sink.name);
        } else if sorted(&plan.columns) != sorted(&sink.columns) || plan.window != sink.window {
            refuse!(at: query.at, "{} has {}, and the query has {}; make them the same, window included", sink.name, list_columns(&sink.columns), list_columns(&plan.columns));
        }
        let mut stored = self.stored(
            QueryKind::Insert,
            piece,
            plan.inputs.iter().map(|it| it.source.clone()).collect(),
            sink.clone(),
        );
        if let Some(id) = settings.text("QUERY_ID").map(str::to_uppercase) {
            let is_reserved =
                ["CSAS_", "CTAS_", "CST_", "INSERTQUERY_"].iter().any(|it| id.starts_with(it));
            if is_reserved
                || !(1..=MAX_ID_BYTES).contains(&id.len())
                || !id.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
            {
                refuse!(
                    "QUERY_ID takes up to {MAX_ID_BYTES} letters, digits and underscores, and none that begins as the generated ones do"
                );
            } else if self.catalog.queries.contains_key(&id) {
                refuse!("there is a query {id} already; choose another QUERY_ID");
            }
            stored.id = id;
        }
        let mut outcome = Outcome::new(command(sink.kind, &sink.name, "create"), "", []);
        self.start(&mut outcome, stored)?;
        self.register(sink, |_| true, true).map(|()| outcome)
    }

    pub(super) fn stored(
        &self,
        kind: QueryKind,
        piece: &Piece,
        sources: Vec<Arc<Source>>,
        sink: Arc<Source>,
    ) -> StoredQuery {
        let (number, text) = (self.catalog.next_number, piece.text.to_uppercase());
        let id = match (kind, sink.kind) {
            (QueryKind::Insert, _) => format!("INSERTQUERY_{number}"),
            (QueryKind::Materialize, _) => format!("CST_{}_{number}", sink.name),
            (_, SourceKind::Stream) => format!("CSAS_{}_{number}", sink.name),
            (_, SourceKind::Table) => format!("CTAS_{}_{number}", sink.name),
        };
        let variables = piece.variables(&self.choices.variables);
        let is_named = |name: &str| !variables.is_empty() || text.contains(&name.to_uppercase());
        let types = self
            .catalog
            .types
            .iter()
            .filter(|it| is_named(it.0))
            .map(|it| (it.0.clone(), it.1.clone()))
            .collect();
        StoredQuery {
            id,
            number,
            kind,
            text: piece.text.clone(),
            variables,
            types,
            properties: self.properties.clone(),
            sources,
            sink,
            is_paused: false,
        }
    }

    /// Adds the query to `outcome`, once it is sure to run.
    pub(super) fn start(&self, outcome: &mut Outcome, stored: StoredQuery) -> Result<()> {
        if stored.kind != QueryKind::Materialize {
            self.world.demand(Operation::Write, &stored.sink.topic)?;
            self.check_no_circle(&stored)?;
        }
        if self.catalog.queries.len() >= MAX_QUERIES {
            refuse!("there can be at most {MAX_QUERIES} persistent queries; terminate one");
        }
        let job = Job::new(planned(&stored, self.functions)?, &stored.properties, Arc::new(|_| {}));
        build(job, &self.world.schemas(), Ending::Topic(stored.sink.clone()))?;
        (outcome.message, outcome.query) =
            (format!("Created query with ID {}", stored.id), Some(stored.id.clone()));
        outcome.edits.extend([
            Edit::NextNumber(self.catalog.next_number + 1),
            Edit::Query(stored.id.clone(), Some(stored.into())),
        ]);
        Ok(())
    }

    fn check_no_circle(&self, stored: &StoredQuery) -> Result<()> {
        match stored.sources.iter().find(|it| it.topic == stored.sink.topic) {
            Some(source) => refuse!(
                "this query would read its own results from {} without end; write them to another topic",
                source.topic
            ),
            None => Ok(()),
        }
    }

    fn layout_of(&self, source: &Source) -> Result<Layout> {
        self.world.topic(&source.topic)?.ok_or_else(|| {
            invalid(format!(
                "{}, the topic of {}, is not there; create it",
                source.topic, source.name
            ))
        })
    }

    pub(super) fn check_inputs(&self, plan: &Plan) -> Result<()> {
        plan.inputs
            .iter()
            .try_for_each(|it| self.world.demand(Operation::Read, &it.source.topic))?;
        for (join, right) in plan
            .joins
            .iter()
            .zip(&plan.inputs[1..])
            .filter(|it| !matches!(it.0.kind, JoinKind::ForeignKey))
        {
            let (left, right) = (&plan.inputs[0].source, &right.source);
            let counts = [self.layout_of(left)?.partitions, self.layout_of(right)?.partitions];
            if counts[0] != counts[1]
                && (join.is_keyed == [true, true] || self.properties.flag(&PORTABLE))
            {
                refuse!(
                    "{} has {} partitions and {} has {}; to join them, copy one WITH (PARTITIONS=…) as many as the other",
                    left.name,
                    counts[0],
                    right.name,
                    counts[1]
                );
            }
        }
        Ok(())
    }
}
