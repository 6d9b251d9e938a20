//! Runs a case over HTTP, with the replies that it expects. The files are those of ksqlDB's REST tests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_client::Client;
use moldau_client::consumer::Position;
use moldau_expr::Functions;
use moldau_formats::registry::Registry;
use moldau_formats::serializers::Part;
use moldau_formats::{Value, json};
use reqwest::Response;
use serde_json::json;
use tokio::runtime::Handle;

use super::compare::{is_like, members};
use super::records::{Translator, check_outputs, schema_in};
use super::rehearsal::Rehearsal;
use super::{Case, Json, Verdict};
use crate::service::{Brokers, Feed, RegistrySchemas};
use crate::syntax::{Statement, split};
use crate::world::{RawRecord, World};

/// For queries to start, and to work off their inputs.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// A service, its brokers and its registry. They have to be empty, and a case leaves what it has made.
pub struct Live {
    url: String,
    registry_url: String,
    world: Brokers,
    http: reqwest::Client,
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

impl Live {
    /// `runtime` has threads of its own, and [`run`](Self::run) is called outside of it.
    pub fn new(url: &str, client: &Client, registry_url: &str, runtime: &Handle) -> Verdict<Self> {
        let http = moldau_net::web_client(None)
            .map_err(text)?
            .no_proxy()
            .timeout(PATIENCE)
            .build()
            .map_err(text)?;
        Ok(Self {
            url: url.into(),
            registry_url: registry_url.into(),
            world: Brokers::new(
                client,
                Arc::new(RegistrySchemas(Some(Registry::new(registry_url).map_err(text)?))),
                runtime,
            ),
            http,
        })
    }

    /// Says why, if it fails. The order of a query's rows does not count.
    pub fn run(&self, case: &Case) -> Verdict {
        let functions = Functions::built_in();
        let mut rehearsal = Rehearsal::new(case, &functions)?;
        self.prepare(&rehearsal)?;
        let (mut replies, mut inputs) =
            (case.test.list("responses").into_iter(), Some(case.test.list("inputs")));
        let waits = case.test.at("inputConditions").has("waitForActivePushQuery");
        for (index, statement) in case.statements.iter().enumerate() {
            let piece = split(statement).ok().and_then(|it| it.into_iter().next());
            let parsed = piece.as_ref().and_then(|it| it.parse(&Default::default(), None).ok());
            let is_query = matches!(parsed, Some(Statement::Query(_) | Statement::Print(_)));
            let mut produce = |rehearsal: &Rehearsal<'_>| {
                inputs.take().into_iter().flatten().try_for_each(|it| self.produce(&it, rehearsal))
            };
            if is_query && !waits {
                produce(&rehearsal)?;
            }
            let response = self.post(if is_query { "query" } else { "ksql" }, statement, case)?;
            if !response.status().is_success() {
                let (status, is_last) =
                    (i64::from(response.status().as_u16()), index + 1 == case.statements.len());
                let is_expected = case.expects_error()
                    && is_last
                    && status == case.test.at("expectedError").number("status").unwrap_or(400);
                return if is_expected {
                    Ok(())
                } else {
                    Err(format!("statement {}: {}", index + 1, self.body(response)?))
                };
            } else if is_query {
                produce(&rehearsal)?;
                self.check_query(response, replies.next(), statement, case)?;
            } else {
                // The same without a server, to know each topic's formats.
                _ = piece.map(|it| rehearsal.execute(&it));
                let Value::Array(entities) = self.body(response)? else {
                    return Err("the reply is no array".into());
                };
                entities.iter().zip(&mut replies).try_for_each(|(actual, expected)| {
                    check(&expected.at("admin").0, actual, statement)
                })?;
            }
        }
        if case.expects_error() || replies.next().is_some() {
            return Err("the statements were accepted, or gave fewer replies than expected".into());
        }
        inputs.into_iter().flatten().try_for_each(|it| self.produce(&it, &rehearsal))?;
        patiently(|| {
            check_outputs(
                &case.test,
                &rehearsal.catalog,
                &self.world.schemas(),
                case.is_exact(),
                |topic| self.read(topic),
            )
        })
    }

    fn prepare(&self, rehearsal: &Rehearsal<'_>) -> Verdict {
        rehearsal
            .world
            .topics
            .borrow()
            .iter()
            .try_for_each(|(name, topic)| self.world.create_topic(name, topic.0, &[]))?;
        let mut schemas = Vec::new();
        for (topic, part) in rehearsal
            .case
            .test
            .list("topics")
            .iter()
            .flat_map(|it| [(it, Part::Key), (it, Part::Value)])
        {
            let (id, subject) = (
                topic.number(&format!("{}SchemaId", part.name())),
                part.subject(&topic.text("name").unwrap_or_default()),
            );
            schemas.extend(
                schema_in(topic, part, None)?.map(|it| (id.unwrap_or(i64::MAX), subject, it)),
            );
        }
        schemas.sort_by_key(|it| it.0);
        schemas.iter().try_for_each(|(id, subject, schema)| match *id {
            i64::MAX => Ok(self.world.schemas().register(subject, schema).map(drop)?),
            id => self.import(subject, json!({"id": id, "version": 1, "schemaType": schema.kind().name(), "schema": schema.to_string()})),
        })
    }

    fn import(&self, subject: &str, schema: serde_json::Value) -> Verdict {
        let (mode, versions) = (
            format!("{}/mode/{subject}", self.registry_url),
            format!("{}/subjects/{subject}/versions", self.registry_url),
        );
        let calls = [
            self.http.put(&mode).body(r#"{"mode": "IMPORT"}"#),
            self.http.post(versions).body(schema.to_string()),
            self.http.delete(&mode),
        ];
        calls.into_iter().try_for_each(|it| {
            self.world.wait(async { it.send().await?.error_for_status() }).map(drop).map_err(text)
        })
    }

    fn produce(&self, given: &Json, rehearsal: &Rehearsal<'_>) -> Verdict {
        let topic = given.text("topic").unwrap_or_default();
        Ok(self.world.produce(
            &topic,
            Translator::new(&topic, &rehearsal.catalog, self.world.schemas())?.record(given)?,
        )?)
    }

    fn post(&self, route: &str, statement: &str, case: &Case) -> Verdict<Response> {
        let mut properties = json!({"auto.offset.reset": "earliest", "cache.max.bytes.buffering": 0, "commit.interval.ms": 20});
        if case.test.has("inputConditions") {
            properties["auto.offset.reset"] = "latest".into();
        }
        case.properties.iter().for_each(|(key, value)| properties[key] = value.as_str().into());
        let request = self
            .http
            .post(format!("{}/{route}", self.url))
            .body(json!({"ksql": statement, "streamsProperties": properties}).to_string());
        self.world.wait(async { request.send().await }).map_err(text)
    }

    fn body(&self, response: Response) -> Verdict<Value> {
        Ok(json::parse_exact(&self.world.wait(response.bytes()).map_err(text)?).map_err(text)?.0)
    }

    fn check_query(
        &self,
        first: Response,
        expected: Option<Json>,
        statement: &str,
        case: &Case,
    ) -> Verdict {
        let (mut first, Some(expected)) = (Some(first), expected) else { return Ok(()) };
        let Value::Array(expected) = expected.at("query").0 else {
            return Err("only a reply in JSON can be checked".into());
        };
        patiently(|| {
            let response = first.take().map_or_else(|| self.post("query", statement, case), Ok)?;
            let Value::Array(actual) = self.body(response)? else {
                return Err("the reply is no array".into());
            };
            let mut rest = actual.clone();
            let is_there = |one| {
                rest.iter()
                    .position(|it| check(one, it, statement).is_ok())
                    .map(|it| rest.remove(it))
                    .is_some()
            };
            let is_same = expected.len() == actual.len() && expected.iter().all(is_there);
            if is_same {
                Ok(())
            } else {
                Err(format!(
                    "{statement} expected {}, and found {}",
                    Value::Array(expected.clone()),
                    Value::Array(actual)
                ))
            }
        })
    }

    /// By time, since the order of the partitions says nothing.
    fn read(&self, topic: &str) -> Verdict<Vec<RawRecord>> {
        let (mut feed, mut all) =
            (Feed::open(&self.world, &[(topic, Position::Earliest)])?, Vec::new());
        while !feed.has_read_history() {
            feed.next(true, |it| {
                let mut record = RawRecord::new(
                    it.key().map(Into::into),
                    it.value().map(Into::into),
                    it.timestamp(),
                );
                record.headers.extend(
                    it.headers().map(|it| {
                        (String::from_utf8_lossy(it.key).into(), it.value.map(Into::into))
                    }),
                );
                all.push(record);
                Ok(true)
            })?;
        }
        Ok(all)
    }
}

fn patiently(mut attempt: impl FnMut() -> Verdict) -> Verdict {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
            verdict => return verdict,
        }
    }
}

/// An object may have more members than those expected, except within a row.
fn check(expected: &Value, actual: &Value, statement: &str) -> Verdict {
    let Some(wanted) = members(expected).filter(|_| !matches!(expected, Value::Array(_))) else {
        let is_statement =
            expected.as_str() == Some("{STATEMENT}") && actual.as_str() == Some(statement);
        return if is_statement || is_like(expected, actual, true) {
            Ok(())
        } else {
            Err(format!("expected {expected}, and found {actual}"))
        };
    };
    wanted.iter().try_for_each(|(key, value)| match key.strip_suffix("|starts_with") {
        Some(key)
            if actual.get(key).is_some_and(|it| it.to_text().starts_with(&value.to_text())) =>
        {
            Ok(())
        }
        _ => check(value, actual.get(key).unwrap_or(&Value::Null), statement),
    })
}
