//! SHOW.

use std::collections::BTreeMap;

use moldau_client::admin::Operation;
use moldau_expr::{Function, FunctionKind};
use serde_json::{Value, json};

use super::Call;
use super::descriptions::type_schema;
use crate::error::Result;
use crate::properties::ALL;
use crate::source::{Source, SourceKind};
use crate::statements::Context;
use crate::syntax::Show;

fn kind_of(function: &Function) -> &'static str {
    match function.kind() {
        FunctionKind::Scalar => "SCALAR",
        FunctionKind::Aggregate => "AGGREGATE",
        FunctionKind::Table => "TABLE",
    }
}

/// People are shown what has a topic that they may know of.
pub(super) fn is_visible(cx: &Context<'_>, source: &Source) -> bool {
    cx.world.demand(Operation::Describe, &source.topic).is_ok()
}

impl Call {
    pub(super) fn show(&self, cx: &Context<'_>, show: &Show) -> Result<Value> {
        let sources = |kind: SourceKind| {
            cx.catalog.sources.values().filter(move |it| it.kind == kind && is_visible(cx, it))
        };
        let queries = cx.catalog.queries.values().filter(|it| is_visible(cx, &it.sink));
        Ok(match show {
            &Show::Sources(kind, false) => {
                let each = |it: &Source| json!({"type": kind, "name": it.name, "topic": it.topic, "keyFormat": it.key.format, "valueFormat": it.value.format, "isWindowed": it.window.is_some()});
                let key = if kind == SourceKind::Stream { "streams" } else { "tables" };
                json!({"@type": key, key: Vec::from_iter(sources(kind).map(|it| each(it)))})
            }
            &(Show::Sources(kind, is_extended) | Show::Descriptions(kind, is_extended)) => {
                json!({"@type": "source_descriptions", "sourceDescriptions": sources(kind).map(|it| self.describe(cx, it, is_extended)).collect::<Result<Vec<_>>>()?})
            }
            Show::Source(name, is_extended) => {
                json!({"@type": "sourceDescription", "sourceDescription": self.describe(cx, cx.source(name)?, *is_extended)?})
            }
            Show::Queries(false) => {
                json!({"@type": "queries", "queries": Vec::from_iter(queries.map(|it| self.summarize(it)).chain(self.list_passing()))})
            }
            Show::Queries(true) => {
                json!({"@type": "query_descriptions", "queryDescriptions": queries.map(|it| self.describe_query(cx, it)).collect::<Result<Vec<_>>>()?})
            }
            Show::Query(id) => {
                json!({"@type": "queryDescription", "queryDescription": self.describe_query(cx, cx.query(id)?)?})
            }
            &Show::Topics { with_hidden, is_extended } => {
                self.list_topics(with_hidden, is_extended)?
            }
            Show::Properties => {
                let each = ALL.iter().map(|it| json!({"name": it.name, "scope": "KSQL", "value": cx.properties.text(it), "editable": true, "level": "QUERY"}));
                let is_default = |name: &&str| cx.properties.iter().all(|it| it.0 != *name);
                let (own, usual) = (
                    Vec::from_iter(cx.choices.properties.iter().map(|it| it.0)),
                    Vec::from_iter(ALL.iter().map(|it| it.name).filter(is_default)),
                );
                json!({"@type": "properties", "properties": Vec::from_iter(each), "overwrittenProperties": own, "defaultProperties": usual})
            }
            Show::Functions => {
                json!({"@type": "function_names", "functions": Vec::from_iter(cx.functions.iter().map(|it| json!({"name": it.name(), "type": kind_of(it), "category": it.category()})))})
            }
            Show::Function(name) => {
                let it =
                    cx.functions.get(&name.text.to_uppercase()).map_err(|it| it.at(name.at))?;
                let argument = |ty: &str| json!({"name": "", "type": ty.trim_end_matches("..."), "description": "", "isVariadic": ty.ends_with("...")});
                let each = it.signatures().iter().map(|one| json!({"arguments": Vec::from_iter(one.parameters().into_iter().map(argument)), "returnType": one.result(), "description": it.help()}));
                json!({"@type": "describe_function", "name": it.name(), "description": it.help(), "author": "", "version": "", "path": "internal", "type": kind_of(it), "functions": Vec::from_iter(each)})
            }
            Show::Types => {
                json!({"@type": "type_list", "types": BTreeMap::from_iter(cx.catalog.types.iter().map(|(name, ty)| (name, type_schema(ty))))})
            }
            Show::Variables => {
                json!({"@type": "variables", "variables": Vec::from_iter(cx.choices.variables.iter().map(|(name, value)| json!({"name": name, "value": value})))})
            }
        })
    }

    fn list_topics(&self, with_hidden: bool, is_extended: bool) -> Result<Value> {
        self.world.wait(async {
            let (admin, mut readers) = (self.world.admin(), Vec::new());
            for group in if is_extended { admin.list_groups().await? } else { Vec::new() } {
                readers.extend(admin.describe_group(&group.name).await.map(|it| it.members));
            }
            let topics = admin.list_topics().await?.into_iter().filter(|it| with_hidden || !it.name.starts_with('_')).map(|topic| {
                let mut entry = json!({"name": topic.name, "replicaInfo": Vec::from_iter(topic.partitions.iter().map(|it| it.replicas.len()))});
                let counts = readers.iter().map(|members| members.iter().filter(|it| it.partitions.iter().any(|it| *it.topic == *topic.name)).count()).filter(|it| *it > 0);
                if is_extended {
                    (entry["consumerCount"], entry["consumerGroupCount"]) = (counts.clone().sum::<usize>().into(), counts.count().into());
                }
                entry
            });
            Ok(json!({"@type": if is_extended { "kafka_topics_extended" } else { "kafka_topics" }, "topics": Vec::from_iter(topics)}))
        })
    }
}
