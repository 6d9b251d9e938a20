//! Runs each statement that has one answer, and gives that as an entity.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Call, supervisor};
use crate::catalog::Catalog;
use crate::error::{Error, Kind, Result, refuse};
use crate::properties::OFFSET_RESET;
use crate::statements::{Choices, Outcome};
use crate::syntax::{Asserted, Assertion, Change, Control, Piece, Statement};
use crate::world::World;

const COMMANDS_KEPT: usize = 1000;
const TIME_TO_START: Duration = Duration::from_secs(10);
const LONGEST_ASSERTION: Duration = Duration::from_secs(100);
const PAUSE: Duration = Duration::from_millis(50);

impl Call {
    /// `None` for a statement without an entity. A warning waits in `warnings` for the next that has one.
    pub(super) async fn execute(
        &self,
        piece: &Piece,
        choices: &mut Choices,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Value>> {
        let catalog = self.node.catalog.current().await?;
        let (own_catalog, own_choices) = (Arc::clone(&catalog), choices.clone());
        let mut entity = match piece.parse(&choices.variables, Some(&catalog.types))? {
            Statement::Session(statement) => {
                return choices.apply(statement).map(|it| warnings.extend(it)).map(|()| None);
            }
            Statement::Query(_) | Statement::Print(_) => {
                return Err(Kind::WrongRoute.error(
                    "SELECT and PRINT stream their rows; send them to /query or /query-stream",
                ));
            }
            Statement::Change(change @ Change::InsertValues(..)) => {
                let piece = piece.clone();
                return self
                    .blocking(move |call| {
                        call.context(&own_catalog, &own_choices).execute(change, &piece)
                    })
                    .await
                    .map(|_| None);
            }
            Statement::Change(Change::Control(Control::Terminate, Some(id)))
                if self.end_passing(&id.text) =>
            {
                json!({"@type": "terminate_query", "queryId": id.text, "wasTerminated": true})
            }
            Statement::Change(_) => self.command(piece, own_choices).await?,
            Statement::Show(show) => {
                self.blocking(move |call| {
                    call.show(&call.context(&own_catalog, &own_choices), &show)
                })
                .await?
            }
            Statement::Explain(statement) => {
                self.blocking(move |call| {
                    call.explain(&call.context(&own_catalog, &own_choices), &statement)
                })
                .await?
            }
            Statement::Connector(statement) => self.about_connectors(statement, &catalog).await?,
            Statement::Assert(assertion) => self.assert(assertion).await?,
        };
        entity["statementText"] = piece.text.clone().into();
        entity["warnings"] = warnings.drain(..).map(|it| json!({"message": it})).collect();
        Ok(Some(entity))
    }

    async fn command(&self, piece: &Piece, choices: Choices) -> Result<Value> {
        let (call, piece) = (self.clone(), piece.clone());
        let decide = move |catalog: &Catalog| {
            let Statement::Change(change) =
                piece.parse(&choices.variables, Some(&catalog.types))?
            else {
                refuse!("this statement changes nothing")
            };
            let outcome = call.context(catalog, &choices).execute(change, &piece)?;
            Ok::<_, Error>((outcome.edits.iter().map(|it| it.to_change()).collect(), outcome))
        };
        let outcome: Outcome = self.node.catalog.write(decide).await?;
        supervisor::reconcile(&self.node).await;
        let outcome =
            self.blocking(move |call| outcome.finish(&*call.world).map(|()| outcome)).await?;
        if outcome.command.is_empty() {
            return Ok(json!({"@type": "warning_entity", "message": outcome.message}));
        }
        let catalog = self.node.catalog.known();
        // Or it could miss what is written right after its statement.
        if let Some(query) = outcome
            .query
            .as_ref()
            .and_then(|it| catalog.queries.get(it))
            .filter(|it| it.properties.is(&OFFSET_RESET, "latest"))
        {
            let began = Instant::now();
            while began.elapsed() < TIME_TO_START
                && self
                    .node
                    .queries
                    .get(query)
                    .and_then(|it| it.running)
                    .is_some_and(|it| !it.has_tasks())
            {
                tokio::time::sleep(PAUSE).await;
            }
        }
        let (status, mut history) = (
            json!({"status": "SUCCESS", "message": outcome.message, "queryId": outcome.query}),
            self.node.history.lock(),
        );
        history.truncate(COMMANDS_KEPT - 1);
        history.push_front((outcome.command.clone(), status.clone()));
        Ok(
            json!({"@type": "currentStatus", "commandId": outcome.command, "commandStatus": status, "commandSequenceNumber": catalog.sequence_number}),
        )
    }

    async fn assert(&self, assertion: Assertion) -> Result<Value> {
        let (assertion, began) = (Arc::new(assertion), Instant::now());
        let patience = Duration::from_millis(assertion.timeout);
        if patience > LONGEST_ASSERTION {
            refuse!("an assertion waits for at most {LONGEST_ASSERTION:?}");
        }
        loop {
            let own = Arc::clone(&assertion);
            if self.blocking(move |call| exists(&*call.world, &own)).await? == assertion.exists {
                return Ok(match &assertion.about {
                    Asserted::Topic(name, _) => {
                        json!({"@type": "assert_topic", "topicName": name, "exists": assertion.exists})
                    }
                    Asserted::Schema { subject, id } => {
                        json!({"@type": "assert_schema", "subject": subject, "id": id, "exists": assertion.exists})
                    }
                });
            } else if began.elapsed() >= patience {
                return Err(Kind::AssertionFailed.error(if assertion.exists {
                    "it is not there, or not as described"
                } else {
                    "it is there"
                }));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

fn exists(world: &dyn World, assertion: &Assertion) -> Result<bool> {
    match &assertion.about {
        Asserted::Topic(name, with) => {
            let Some(layout) = world.topic(name)? else { return Ok(false) };
            with.iter().try_fold(true, |all, (key, value)| match &*key.text.to_uppercase() {
                "PARTITIONS" => {
                    Ok(all && (!assertion.exists || value.parse() == Ok(layout.partitions)))
                }
                "REPLICAS" => {
                    Ok(all && (!assertion.exists || value.parse().ok() == layout.replicas))
                }
                _ => refuse!(at: key.at, "only PARTITIONS and REPLICAS can be asserted"),
            })
        }
        Asserted::Schema { subject: Some(subject), id } => Ok(world
            .schemas()
            .latest(subject)?
            .is_some_and(|it| id.is_none_or(|id| id == it.0 as u64))),
        Asserted::Schema { id, .. } => {
            match world.schemas().by_id(id.and_then(|it| it.try_into().ok()).unwrap_or(-1)) {
                Err(error) if error.kind != Kind::Invalid => Err(error),
                found => Ok(found.is_ok()),
            }
        }
    }
}
