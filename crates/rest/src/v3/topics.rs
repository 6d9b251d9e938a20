//! Listing, creating, growing and deleting topics.

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use moldau_client::admin::{NewTopic, ResourceType, Topic};
use moldau_service::Json;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Reply;
use super::configs::Setting;
use super::resource::{Cluster, constant};
use crate::Routes;
use crate::refusal::{Result, refuse};

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(list, create)).routes(routes!(get, grow, delete))
}

async fn describe(call: &Cluster, topic: &Topic) -> Result<Value> {
    let mut described = outline(
        call,
        &topic.name,
        topic.partitions.len() as i64,
        topic.replication_factor() as i64,
    );
    described["is_internal"] = topic.is_internal.into();
    if call
        .in_query("include_authorized_operations")
        .is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        let allowed = call.admin().authorized_operations(ResourceType::Topic, &topic.name).await?;
        described["authorized_operations"] = allowed.into_iter().map(constant).collect();
    }
    Ok(described)
}

fn outline(call: &Cluster, name: &str, partitions: i64, replicas: i64) -> Value {
    let place = call.place().topic(name);
    place.resource(
        "KafkaTopic",
        json!({
            "is_internal": false,
            "replication_factor": replicas,
            "partitions_count": partitions,
            "partitions": place.link_to("partitions"),
            "configs": place.link_to("configs"),
            "partition_reassignments": place.link_to("partitions/-/reassignment"),
            "authorized_operations": [],
        }),
    )
}

/// The topics, less the broker's own. Takes `include_authorized_operations`.
#[utoipa::path(get, path = "/topics")]
async fn list(call: Cluster) -> Reply {
    let mut described = Vec::new();
    for topic in call.admin().list_topics().await?.iter().filter(|it| !it.is_internal) {
        described.push(describe(&call, topic).await?);
    }
    Ok(call.place().list("topics", "KafkaTopic", described))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct CreateTopic {
    topic_name: String,
    partitions_count: Option<i32>,
    replication_factor: Option<i16>,
    /// In place of those two: each partition's brokers.
    replicas_assignments: Option<Vec<Placement>>,
    configs: Option<Vec<Setting>>,
    validate_only: Option<bool>,
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Placement {
    partition_id: usize,
    broker_ids: Vec<i32>,
}

/// Creates a topic.
#[utoipa::path(post, path = "/topics", request_body = CreateTopic)]
async fn create(call: Cluster, Json(wanted): Json<CreateTopic>) -> Result<Response> {
    let (partitions, replicas) =
        (wanted.partitions_count.unwrap_or(-1), wanted.replication_factor.unwrap_or(-1));
    let mut topic =
        NewTopic::new(&wanted.topic_name).partitions(partitions).replication_factor(replicas);
    let mut placements = wanted.replicas_assignments.unwrap_or_default();
    placements.sort_by_key(|it| it.partition_id);
    for (index, placement) in placements.iter().enumerate() {
        if placement.partition_id != index {
            return Err(refuse(
                400,
                "`replicas_assignments` must have each partition once, from 0 on",
            ));
        }
        topic = topic.partition_on(&placement.broker_ids);
    }
    for setting in wanted.configs.iter().flatten() {
        topic = topic.config(&setting.name, setting.value.text()?);
    }
    if wanted.validate_only == Some(true) {
        call.admin().validate_topic(topic).await?;
        return Ok(Json(outline(
            &call,
            &wanted.topic_name,
            partitions.max(0).into(),
            replicas.max(0).into(),
        ))
        .into_response());
    }
    let created = call.admin().create_topic(topic).await?;
    let location = [(LOCATION, call.place().topic(&created.name).url)];
    Ok((StatusCode::CREATED, location, Json(describe(&call, &created).await?)).into_response())
}

/// One topic. Takes `include_authorized_operations`.
#[utoipa::path(get, path = "/topics/{topic}")]
async fn get(call: Cluster) -> Reply {
    describe(&call, &call.topic().await?).await.map(Json)
}

#[derive(Deserialize, utoipa::ToSchema)]
struct GrowTopic {
    partitions_count: i32,
}

/// Adds partitions.
#[utoipa::path(patch, path = "/topics/{topic}", request_body = GrowTopic)]
async fn grow(call: Cluster, Json(wanted): Json<GrowTopic>) -> Reply {
    let grown = call.admin().grow_topic(call.in_path("topic"), wanted.partitions_count).await?;
    describe(&call, &grown).await.map(Json)
}

/// Deletes a topic and its records.
#[utoipa::path(delete, path = "/topics/{topic}")]
async fn delete(call: Cluster) -> Result<StatusCode> {
    call.admin().delete_topic(call.in_path("topic")).await?;
    Ok(StatusCode::NO_CONTENT)
}
