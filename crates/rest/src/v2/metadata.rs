//! Brokers, topics and partitions.

use moldau_client::TopicPartition;
use moldau_client::admin::{OffsetAt, Partition, Resource};
use moldau_service::Json;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::of_topic;
use crate::Routes;
use crate::call::Call;
use crate::refusal::Result;

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(root))
        .routes(routes!(brokers))
        .routes(routes!(topics))
        .routes(routes!(topic))
        .routes(routes!(partitions))
        .routes(routes!(partition))
        .routes(routes!(offsets))
}

fn describe(partition: &Partition) -> Value {
    let replicas = partition.replicas.iter().map(|id| {
        json!({"broker": id, "leader": partition.leader == Some(*id), "in_sync": partition.in_sync_replicas.contains(id)})
    });
    json!({"partition": partition.index, "leader": partition.leader.unwrap_or(-1), "replicas": Value::from_iter(replicas)})
}

/// An empty object, to show that the proxy is there.
#[utoipa::path(get, path = "/")]
async fn root() -> Json<Value> {
    Json(json!({}))
}

/// The brokers' ids.
#[utoipa::path(get, path = "/brokers")]
async fn brokers(call: Call) -> Result<Json<Value>> {
    let brokers = call.admin().describe_cluster().await?.brokers;
    Ok(Json(json!({"brokers": Value::from_iter(brokers.iter().map(|it| it.id))})))
}

/// The names of the topics, less the broker's own.
#[utoipa::path(get, path = "/topics")]
async fn topics(call: Call) -> Result<Json<Vec<String>>> {
    let topics = call.admin().list_topics().await?;
    Ok(Json(topics.into_iter().filter(|it| !it.is_internal).map(|it| it.name).collect()))
}

/// A topic's `name`, `configs` and `partitions`.
#[utoipa::path(get, path = "/topics/{topic}")]
async fn topic(call: Call) -> Result<Json<Value>> {
    let topic = call.topic().await.map_err(of_topic)?;
    let configs = call.admin().describe_configs(Resource::Topic(&topic.name)).await?;
    let configs = Value::from_iter(configs.into_iter().map(|it| (it.key, it.value)));
    let partitions = Value::from_iter(topic.partitions.iter().map(describe));
    Ok(Json(json!({"name": topic.name, "configs": configs, "partitions": partitions})))
}

/// Each partition's leader and replicas.
#[utoipa::path(get, path = "/topics/{topic}/partitions")]
async fn partitions(call: Call) -> Result<Json<Value>> {
    Ok(Json(call.topic().await.map_err(of_topic)?.partitions.iter().map(describe).collect()))
}

/// One partition's leader and replicas.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}")]
async fn partition(call: Call) -> Result<Json<Value>> {
    Ok(Json(describe(call.partition(&call.topic().await.map_err(of_topic)?, 40402)?)))
}

/// A partition's `beginning_offset` and `end_offset`.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}/offsets")]
async fn offsets(call: Call) -> Result<Json<Value>> {
    let (topic, admin) = (call.topic().await.map_err(of_topic)?, call.admin());
    let only = [TopicPartition::new(&*topic.name, call.partition(&topic, 40402)?.index)];
    let first = admin.list_offsets(&only, OffsetAt::Earliest).await?.into_values().next();
    let end = admin.list_offsets(&only, OffsetAt::Latest).await?.into_values().next();
    Ok(Json(json!({"beginning_offset": first, "end_offset": end})))
}
