//! Reading a connector's offsets, and changing those of one that is stopped.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::Path;
use moldau_client::admin::Admin;
use moldau_client::producer::{Producer, ProducerConfig};
use moldau_client::{ErrorCode, TopicPartition};
use moldau_config::ConfigMap;
use moldau_service::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::{Call, Outcome, Reply, Routes, bad, unavailable};
use crate::catalog::{Catalog, Target, TaskId};
use crate::plugin::{Role, SourceHooks};
use crate::site::Site;
use crate::{Result, offsets, task};

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(read, alter, reset))
}

#[derive(Deserialize, Serialize, utoipa::ToSchema)]
struct Entries {
    offsets: Vec<Entry>,
}

/// A sink's partition is `{kafka_topic, kafka_partition}`, and its offset `{kafka_offset}`.
#[derive(Deserialize, Serialize, utoipa::ToSchema)]
struct Entry {
    partition: Value,
    /// Null resets it.
    #[serde(default)]
    offset: Value,
}

/// How far a connector has come.
#[utoipa::path(get, path = "/connectors/{name}/offsets")]
async fn read(call: Call, Path(name): Path<String>) -> Outcome<Json<Entries>> {
    let (_, config) = call.connector(&name).await?;
    let offsets = entries(&call.site, &name, &config).await.map_err(unavailable)?;
    Ok(Json(Entries { offsets }))
}

/// Sets some offsets of a stopped connector.
#[utoipa::path(patch, path = "/connectors/{name}/offsets", request_body = Entries)]
async fn alter(call: Call, Path(name): Path<String>, Json(given): Json<Entries>) -> Reply {
    if given.offsets.is_empty() {
        return Err(bad("`offsets` is empty; name the partitions to change"));
    }
    change(&call, &name, Some(given.offsets)).await?;
    Ok(Json(json!({"message": "The offsets are altered."})))
}

/// Makes a stopped connector start from the beginning.
#[utoipa::path(delete, path = "/connectors/{name}/offsets")]
async fn reset(call: Call, Path(name): Path<String>) -> Reply {
    change(&call, &name, None).await?;
    Ok(Json(json!({"message": "The offsets are reset."})))
}

async fn entries(site: &Site, name: &str, config: &ConfigMap) -> Result<Vec<Entry>> {
    if !matches!(site.plugin_of(config).map(|it| it.role), Ok(Role::Sink(_))) {
        let all = offsets::read(site, &site.client, name).await?.into_values();
        return Ok(all.map(|(partition, offset)| Entry { partition, offset }).collect());
    }
    let committed =
        Admin::new(&site.client).committed_offsets(&task::group_of(name, config)).await?;
    let entry = |(at, offset): (TopicPartition, i64)| Entry {
        partition: json!({"kafka_partition": at.partition, "kafka_topic": *at.topic}),
        offset: json!({"kafka_offset": offset}),
    };
    Ok(committed.into_iter().map(entry).collect())
}

/// `None` resets all.
async fn change(call: &Call, name: &str, given: Option<Vec<Entry>>) -> Outcome<()> {
    let ((catalog, config), site) = (call.connector(name).await?, &*call.site);
    if catalog.target(name) != Target::Stopped {
        return Err(bad(format!("{name:?} is not stopped; PUT /connectors/{name}/stop first")));
    }
    await_stop(site, name).await;
    let entries = match given {
        Some(given) => given,
        None => {
            let all = entries(site, name, &config).await.map_err(unavailable)?;
            all.into_iter().map(|it| Entry { offset: Value::Null, ..it }).collect()
        }
    };
    match site.plugin_of(&config).map_err(bad)?.role {
        Role::Source(hooks) => change_source(site, &catalog, name, hooks, entries).await,
        Role::Sink(_) => change_sink(site, name, &config, &entries).await,
    }
}

/// A task's last commit must not come after the change. That of a dead worker never reports its end.
async fn await_stop(site: &Site, name: &str) {
    let ended = async {
        while site.statuses.current().await.is_ok_and(|it| it.has_tasks_of(name)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    _ = tokio::time::timeout(task::TIME_TO_STOP + Duration::from_secs(2), ended).await;
}

async fn change_source(
    site: &Site,
    catalog: &Catalog,
    name: &str,
    hooks: SourceHooks,
    entries: Vec<Entry>,
) -> Outcome<()> {
    let mut wanted = BTreeMap::new();
    for Entry { partition, offset } in entries {
        if !partition.is_object() || !(offset.is_object() || offset.is_null()) {
            return Err(bad("a `partition` is an object, and an `offset` an object or null"));
        } else if !offset.is_null() {
            (hooks.check_offset)(&partition, &offset).map_err(bad)?;
        }
        wanted.insert(offsets::canonical(&partition), offset);
    }
    let write = async {
        offsets::fence(site, &site.client, name, catalog.layouts(name).to_vec().into_iter())
            .await?;
        offsets::prepare_topic(site, &site.client).await?;
        let producer = Producer::new(&site.client, ProducerConfig::default())?;
        offsets::send(site, &producer, name, &wanted).await?;
        Result::<()>::Ok(producer.close().await?)
    };
    write.await.map_err(unavailable)
}

async fn change_sink(
    site: &Site,
    name: &str,
    config: &ConfigMap,
    entries: &[Entry],
) -> Outcome<()> {
    let number =
        |it: &Value| it.as_i64().or_else(|| it.as_str()?.parse().ok()).filter(|it| *it >= 0);
    let (mut set, mut reset) = (BTreeMap::new(), Vec::new());
    for Entry { partition, offset } in entries {
        let place = partition["kafka_topic"]
            .as_str()
            .zip(number(&partition["kafka_partition"]).and_then(|it| it.try_into().ok()));
        match (
            place.map(|(topic, index)| TopicPartition::new(topic, index)),
            number(&offset["kafka_offset"]),
        ) {
            (Some(at), Some(offset)) => _ = set.insert(at, offset),
            (Some(at), None) if offset.is_null() => reset.push(at),
            _ => {
                return Err(bad(
                    "a sink's partition has `kafka_topic` and `kafka_partition`, and its offset `kafka_offset`",
                ));
            }
        }
    }
    let (admin, group) = (Admin::new(&site.client), task::group_of(name, config));
    let members = admin.describe_group(&group).await.map_or(Vec::new(), |it| it.members);
    for id in members
        .iter()
        .filter_map(|it| TaskId::parse(it.instance_id.as_ref()?))
        .filter(|it| it.connector == name)
    {
        task::leave_group(&admin, &id, config).await;
    }
    let refusal = |it: moldau_client::Error| {
        let is_mistake =
            !it.is_retriable() || it.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        if is_mistake { bad(it) } else { unavailable(it) }
    };
    if !set.is_empty() {
        admin.set_offsets(&group, &set).await.map_err(refusal)?;
    }
    if !reset.is_empty() {
        admin.delete_offsets(&group, &reset).await.map_err(refusal)?;
    }
    Ok(())
}
