//! Runs a case: its statements, and then each query in turn over all that its sources have.

use std::sync::Arc;

use moldau_expr::Functions;
use moldau_formats::Schema;
use moldau_formats::serializers::Part;
use moldau_streams::{Config, Data, OnError, TestDriver};

use super::offline::Offline;
use super::records::{Translator, check_outputs, schema_in};
use super::{Case, Json, Verdict};
use crate::catalog::{Catalog, QueryKind, StoredQuery};
use crate::error::{Error, Kind, Result, invalid};
use crate::properties::{Properties, STOPS_AT_BAD_RESULT};
use crate::run::{Ending, Job, build};
use crate::statements::{Choices, Context, planned};
use crate::syntax::{Change, Piece, Statement, split};
use crate::world::{Layout, RawRecord, World};

/// Of a topic that a case uses and does not list.
const USUAL_PARTITIONS: i32 = 4;
const IS_EXACT: &str = "ksql.test.use.exact.numeric.comparison";

pub(super) struct Rehearsal<'a> {
    pub(super) case: &'a Case,
    pub(super) world: Offline,
    pub(super) catalog: Catalog,
    functions: &'a Functions,
    choices: Choices,
    /// They get their ids after those of the sources.
    schemas_of_sinks: Vec<(String, Schema)>,
    /// Those of the queries that have run.
    pub(super) internal_topics: Vec<String>,
}

impl Case {
    /// Says why, if it fails.
    pub fn run(&self, functions: &Functions) -> Verdict {
        let mut rehearsal = Rehearsal::new(self, functions)?;
        let (expected, count) = (self.test.at("expectedException"), self.statements.len());
        let fails_as_it_runs =
            expected.text("type").is_some_and(|it| it.ends_with("StreamsException"));
        match rehearsal.execute_all() {
            Err((index, error))
                if self.expects_error()
                    && !fails_as_it_runs
                    && index + 1 == count
                    && error.kind == Kind::Invalid =>
            {
                return Ok(());
            }
            Err((index, error)) => {
                return Err(format!("statement {} of {count}: {error}", index + 1));
            }
            Ok(()) if self.expects_error() && !fails_as_it_runs => {
                return Err(format!(
                    "the statements were accepted; expected: {}",
                    expected.at("message").0
                ));
            }
            Ok(()) if rehearsal.catalog.queries.is_empty() => {
                return Err("no statement starts a query".into());
            }
            Ok(()) => {}
        }
        let inputs = rehearsal.inputs()?;
        let mut queries = Vec::from_iter(rehearsal.catalog.queries.values().cloned());
        queries.sort_by_key(|it| it.number);
        match queries.iter().try_for_each(|it| rehearsal.run(it, &inputs)) {
            Err(error) if fails_as_it_runs && error.kind == Kind::Failed => return Ok(()),
            Ok(()) if fails_as_it_runs => return Err("no query has failed".into()),
            outcome => outcome?,
        }
        let written = |topic: &str| {
            Ok(rehearsal
                .world
                .topics
                .borrow()
                .get(topic)
                .map(|it| it.1.clone())
                .unwrap_or_default())
        };
        check_outputs(
            &self.test,
            &rehearsal.catalog,
            &rehearsal.world.schemas(),
            self.is_exact(),
            written,
        )?;
        rehearsal.check_post()
    }

    pub(super) fn is_exact(&self) -> bool {
        !self.properties.iter().any(|(key, value)| IS_EXACT.ends_with(&**key) && value == "false")
    }
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(case: &'a Case, functions: &'a Functions) -> Verdict<Self> {
        let (world, mut choices) = (Offline::default(), Choices::default());
        case.properties
            .iter()
            .try_for_each(|(key, value)| choices.properties.set(key, value).map(drop))?;
        let declared = Vec::from_iter(
            case.statements
                .iter()
                .flat_map(|it| split(it).unwrap_or_default())
                .filter_map(|it| declared_topic(&it)),
        );
        let mut schemas_of_sinks = Vec::new();
        for topic in case.test.list("topics") {
            let name = topic.text("name").unwrap_or_default();
            let wish = declared.iter().find(|it| it.0 == name).map(|it| it.1);
            let partitions =
                topic.number("partitions").map(|it| it as i32).or(wish.flatten()).unwrap_or(1);
            world.create_topic(
                &name,
                Layout { partitions, replicas: Some(topic.number("replicas").unwrap_or(1) as i16) },
                &[],
            )?;
            for part in [Part::Key, Part::Value] {
                let (Some(schema), id) = (
                    schema_in(&topic, part, None)?,
                    topic.number(&format!("{}SchemaId", part.name())),
                ) else {
                    continue;
                };
                match (id, wish) {
                    (None, None) => schemas_of_sinks.push((part.subject(&name), schema)),
                    _ => {
                        _ = world.registry.put(
                            &part.subject(&name),
                            id.map(|it| it as i32),
                            &schema,
                        )
                    }
                }
            }
        }
        let named = ["inputs", "outputs"]
            .into_iter()
            .flat_map(|it| case.test.list(it))
            .filter_map(|it| Some((it.text("topic")?, None)));
        for (name, partitions) in declared.into_iter().chain(named) {
            world.create_topic(
                &name,
                Layout { partitions: partitions.unwrap_or(USUAL_PARTITIONS), replicas: None },
                &[],
            )?;
        }
        Ok(Self {
            case,
            world,
            catalog: Catalog::default(),
            functions,
            choices,
            schemas_of_sinks,
            internal_topics: Vec::new(),
        })
    }

    /// An error comes with the index of its statement.
    pub(super) fn execute_all(&mut self) -> Result<(), (usize, Error)> {
        let statements = &self.case.statements;
        let mut execute = |text: &String| split(text)?.iter().try_for_each(|it| self.execute(it));
        statements
            .iter()
            .enumerate()
            .try_for_each(|(index, it)| execute(it).map_err(|error| (index, error)))
    }

    pub(super) fn execute(&mut self, piece: &Piece) -> Result<()> {
        match piece.parse(&self.choices.variables, Some(&self.catalog.types))? {
            Statement::Session(statement) => self.choices.apply(statement).map(drop),
            Statement::Change(change) => {
                if !matches!(&change, Change::Create(create) if create.query.is_none()) {
                    self.schemas_of_sinks.drain(..).for_each(|(subject, schema)| {
                        _ = self.world.registry.put(&subject, None, &schema)
                    });
                }
                let context = Context::new(
                    &self.catalog,
                    &self.world,
                    self.functions,
                    &self.choices,
                    &Properties::default(),
                );
                let outcome = context.execute(change, piece)?;
                outcome.finish(&self.world)?;
                outcome.edits.into_iter().for_each(|it| self.catalog.edit(it));
                Ok(())
            }
            _ => Err(Kind::WrongRoute.error(
                "a case can only create, insert, alter and drop; put a SELECT into CREATE … AS",
            )),
        }
    }

    fn inputs(&self) -> Verdict<Vec<(String, RawRecord)>> {
        let input = |given: &Json| {
            let topic = given.text("topic").unwrap_or_default();
            Translator::new(&topic, &self.catalog, self.world.schemas())?
                .record(given)
                .map(|it| (topic, it))
        };
        self.case.test.list("inputs").iter().map(input).collect()
    }

    fn run(&mut self, query: &StoredQuery, inputs: &[(String, RawRecord)]) -> Result<()> {
        let job = Job::new(planned(query, self.functions)?, &query.properties, Arc::new(|_| {}));
        let ending = if query.kind == QueryKind::Materialize {
            Ending::Nowhere
        } else {
            Ending::Topic(query.sink.clone())
        };
        let topology = build(job, &self.world.schemas(), ending)?.topology;
        let mut config = Config::new("case", "");
        config.on_unreadable = OnError::Skip;
        config.on_failure =
            if query.properties.flag(&STOPS_AT_BAD_RESULT) { OnError::Stop } else { OnError::Skip };
        let (mut driver, raw) =
            (TestDriver::with_config(&topology, config)?, <Option<Vec<u8>>>::format());
        let mut topics = Vec::from_iter(query.sources.iter().map(|it| &it.topic));
        topics.dedup();
        let given = Vec::from_iter(inputs.iter().filter(|it| topics.contains(&&it.0)).cloned());
        topics.retain(|topic| given.iter().all(|it| it.0 != **topic));
        let stored = |topic: &&String| {
            Vec::from_iter(
                self.world
                    .topics
                    .borrow()
                    .get(*topic)
                    .into_iter()
                    .flat_map(|it| &it.1)
                    .map(|it| ((*topic).clone(), it.clone())),
            )
        };
        for (topic, record) in given.into_iter().chain(topics.iter().flat_map(stored)) {
            driver.send_all(&topic, [record], &raw, &raw)?;
        }
        let description = topology.describe().to_string();
        // A join by a foreign key always has two topics of its own, which move no rows of its tables.
        let is_repartition = |it: &&str| it.contains("-repartition") && !it.contains("-result-");
        self.internal_topics
            .extend(description.split_whitespace().filter(is_repartition).map(String::from));
        driver
            .take(&query.sink.topic)
            .map_err(invalid)?
            .into_iter()
            .try_for_each(|it| self.world.produce(&query.sink.topic, it))
    }
}

/// With its PARTITIONS.
fn declared_topic(piece: &Piece) -> Option<(String, Option<i32>)> {
    let Ok(Statement::Change(Change::Create(create))) = piece.parse(&Default::default(), None)
    else {
        return None;
    };
    let setting = |key: &str| {
        create.with.iter().find(|it| it.0.text.eq_ignore_ascii_case(key)).map(|it| it.1.clone())
    };
    setting("KAFKA_TOPIC")
        .filter(|_| create.query.is_none())
        .map(|it| (it, setting("PARTITIONS").and_then(|it| it.parse().ok())))
}
