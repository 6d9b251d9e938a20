//! DESCRIBE and EXPLAIN.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use moldau_client::admin::{OffsetAt, Operation};
use moldau_expr::Type;
use serde_json::{Value, json};

use super::Call;
use super::listings::is_visible;
use super::supervisor::application_id;
use crate::catalog::{QueryKind, StoredQuery};
use crate::error::{Result, refuse};
use crate::plan::{Plan, Purpose};
use crate::run::{Ending, Job, build};
use crate::source::{Column, Role, Source};
use crate::statements::{Context, planned};
use crate::syntax::{Change, Create, Statement};

pub(super) fn type_schema(ty: &Type) -> Value {
    let mut schema = json!({"type": ty.name(), "fields": null, "memberSchema": null});
    match ty {
        Type::Array(items) | Type::Map(_, items) => schema["memberSchema"] = type_schema(items),
        Type::Struct(fields) => {
            schema["fields"] = fields
                .iter()
                .map(|(name, ty)| json!({"name": name, "schema": type_schema(ty)}))
                .collect()
        }
        Type::Decimal(precision, scale) => {
            schema["parameters"] = json!({"precision": precision, "scale": scale})
        }
        _ => {}
    }
    schema
}

fn fields(columns: &[Column]) -> Value {
    let field = |column: &Column| {
        let mut field = json!({"name": column.name, "schema": type_schema(&column.ty)});
        match &column.role {
            Role::Key => field["type"] = "KEY".into(),
            Role::Headers => field["type"] = "HEADER".into(),
            Role::Header(name) => {
                (field["type"], field["headerKey"]) = ("HEADER".into(), name.as_str().into())
            }
            Role::Value => {}
        }
        field
    };
    columns.iter().map(field).collect()
}

impl Call {
    pub(super) fn summarize(&self, query: &StoredQuery) -> Value {
        let (state, sink) = (
            self.node.queries.state_of(query),
            Some(&query.sink).filter(|_| query.kind != QueryKind::Materialize),
        );
        let (sinks, topics) =
            (Vec::from_iter(sink.map(|it| &it.name)), Vec::from_iter(sink.map(|it| &it.topic)));
        json!({"id": query.id, "queryString": query.text, "sinks": sinks, "sinkKafkaTopics": topics, "statusCount": {state: 1}, "queryType": "PERSISTENT", "state": state})
    }

    pub(super) fn describe(
        &self,
        cx: &Context<'_>,
        source: &Source,
        is_extended: bool,
    ) -> Result<Value> {
        cx.world.demand(Operation::Describe, &source.topic)?;
        let readers = Vec::from_iter(
            cx.catalog.readers_of(&source.name).filter(|it| is_visible(cx, &it.sink)),
        );
        let writers =
            Vec::from_iter(cx.catalog.queries.values().filter(|it| it.sink.name == source.name));
        let counts = Vec::from_iter(
            writers
                .iter()
                .filter_map(|it| Some(self.node.queries.get(it)?.running?.streams.counts())),
        );
        let total = |of: fn(&moldau_streams::Counts) -> u64| counts.iter().map(of).sum::<u64>();
        let (layout, is_counted) =
            (cx.world.topic(&source.topic)?, is_extended && !counts.is_empty());
        let statistics = is_counted.then(|| {
            format!(
                "processed: {}  late: {}  without key or value: {}",
                total(|it| it.processed),
                total(|it| it.late),
                total(|it| it.null)
            )
        });
        let errors = is_counted.then(|| {
            format!("unreadable: {}  failed: {}", total(|it| it.unreadable), total(|it| it.failed))
        });
        Ok(json!({
            "name": source.name, "type": source.kind, "windowType": source.window.map(|it| it.name()), "fields": fields(&source.columns),
            "readQueries": Vec::from_iter(readers.iter().map(|it| self.summarize(it))), "writeQueries": Vec::from_iter(writers.iter().map(|it| self.summarize(it))),
            "timestamp": source.timestamp.as_ref().map_or("", |it| &it.name), "keyFormat": source.key.format, "valueFormat": source.value.format,
            "topic": source.topic, "partitions": layout.map_or(0, |it| it.partitions), "replication": layout.and_then(|it| it.replicas).unwrap_or(0),
            "statement": source.statement, "extended": is_extended, "statistics": statistics.unwrap_or_default(), "errorStats": errors.unwrap_or_default(),
            "queryOffsetSummaries": writers.iter().filter(|_| is_extended).map(|it| self.offsets(it)).collect::<Result<Vec<_>>>()?,
            "sourceConstraints": Vec::from_iter(readers.iter().filter(|it| it.kind == QueryKind::Create).map(|it| &it.sink.name)),
        }))
    }

    fn offsets(&self, query: &StoredQuery) -> Result<Value> {
        let (admin, group, mut topics) = (
            moldau_client::admin::Admin::new(&self.node.client),
            application_id(&self.node, query),
            BTreeMap::<_, Vec<_>>::new(),
        );
        self.world.wait(async {
            let committed = admin.committed_offsets(&group).await?;
            let partitions = Vec::from_iter(committed.keys().cloned());
            let (starts, ends) = (admin.list_offsets(&partitions, OffsetAt::Earliest).await?, admin.list_offsets(&partitions, OffsetAt::Latest).await?);
            for (at, offset) in &committed {
                let entry = json!({"partition": at.partition, "logStartOffset": starts.get(at), "logEndOffset": ends.get(at), "consumerOffset": offset});
                topics.entry(at.topic.to_string()).or_default().push(entry);
            }
            Ok(json!({"groupId": group, "topicSummaries": Vec::from_iter(topics.iter().map(|(topic, all)| json!({"kafkaTopic": topic, "offsets": all})))}))
        })
    }

    pub(super) fn describe_query(&self, cx: &Context<'_>, query: &StoredQuery) -> Result<Value> {
        cx.world.demand(Operation::Describe, &query.sink.topic)?;
        let (mut description, summary) = (
            describe_plan(
                cx,
                planned(query, cx.functions)?,
                Ending::Topic(Arc::clone(&query.sink)),
            )?,
            self.summarize(query),
        );
        let errors = self.node.queries.get(query).map(|it| it.errors).unwrap_or_default().into_iter().map(|(at, message)| {
            json!({"timestamp": at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64, "errorMessage": message, "type": "UNKNOWN"})
        });
        let host = self.node.options.url.split_once("://").map_or("", |it| it.1);
        let own = json!({
            "id": query.id, "statementText": query.text, "sinks": summary["sinks"], "state": summary["state"], "queryType": "PERSISTENT",
            "overriddenProperties": query.properties, "ksqlHostQueryStatus": {host: summary["state"]}, "queryErrors": Vec::from_iter(errors),
        });
        own.as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| description[key] = value.clone());
        Ok(description)
    }

    /// Of a statement that is not run.
    pub(super) fn explain(&self, cx: &Context<'_>, statement: &Statement) -> Result<Value> {
        let (query, purpose, kind) = match statement {
            Statement::Query(query) if query.emit.is_none() => (query, Purpose::Pull, "PULL"),
            Statement::Query(query) => (query, Purpose::Push, "PUSH"),
            Statement::Change(
                Change::Create(Create { query: Some(query), .. }) | Change::InsertQuery(.., query),
            ) => (query, Purpose::Persistent, "PERSISTENT"),
            _ => refuse!("only a statement with a SELECT has a plan"),
        };
        let mut description = describe_plan(cx, cx.plan(query, purpose)?, Ending::Nowhere)?;
        description["queryType"] = kind.into();
        Ok(json!({"@type": "queryDescription", "queryDescription": description}))
    }
}

fn describe_plan(cx: &Context<'_>, plan: Plan, ending: Ending) -> Result<Value> {
    let runnable =
        build(Job::new(plan, &cx.properties, Arc::new(|_| {})), &cx.world.schemas(), ending)?;
    let plan = &runnable.job.plan;
    Ok(json!({
        "id": "", "statementText": "", "windowType": plan.window.map(|it| it.name()), "fields": fields(&plan.columns), "sinks": [],
        "sources": Vec::from_iter(plan.inputs.iter().map(|it| &it.source.name)), "topology": runnable.topology.describe().to_string(),
        "executionPlan": plan.to_string(), "overriddenProperties": cx.choices.properties, "ksqlHostQueryStatus": {}, "queryErrors": [], "state": null,
    }))
}
