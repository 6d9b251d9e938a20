//! Where a consumer reads, and what its group has committed.

use axum::body::Bytes;
use axum::http::StatusCode;
use moldau_client::TopicPartition;
use moldau_client::admin::OffsetAt;
use moldau_client::consumer::{Commit, Position};
use moldau_formats::Timestamp;
use moldau_service::Json;
use serde::{Deserialize, Serialize};
use utoipa_axum::routes;

use super::consumers::{Named, Partitions, optional};
use crate::Routes;
use crate::call::Call;
use crate::refusal::{Result, refuse};

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(commit, committed))
        .routes(routes!(seek))
        .routes(routes!(seek_to_beginning))
        .routes(routes!(seek_to_end))
}

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
struct Offsets {
    #[serde(default)]
    offsets: Vec<Offset>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
struct Offset {
    #[serde(flatten)]
    partition: Named,
    offset: i64,
    metadata: Option<String>,
}

/// Commits past these offsets, each that of a record that has been read. Without any, past all
/// that has been fetched.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/offsets", request_body = Offsets)]
async fn commit(call: Call, body: Bytes) -> Result<Json<[(); 0]>> {
    let (Offsets { offsets }, instance) = (optional(&body)?, call.instance().await?);
    let next = |it: Offset| {
        (
            it.partition.id(),
            Commit::at(it.offset.saturating_add(1)).with_metadata(it.metadata.unwrap_or_default()),
        )
    };
    match offsets.is_empty() {
        true => instance.consumer.commit().await?,
        false => {
            instance.consumer.commit_offsets(&Vec::from_iter(offsets.into_iter().map(next))).await?
        }
    }
    Ok(Json([]))
}

/// The group's offsets for the partitions in the body, each that of the next record to read.
#[utoipa::path(get, path = "/consumers/{group}/instances/{instance}/offsets", request_body = Partitions, responses((status = 200, body = Offsets)))]
async fn committed(
    call: Call,
    Json(Partitions { partitions }): Json<Partitions>,
) -> Result<Json<Offsets>> {
    let asked = Vec::from_iter(partitions.iter().map(Named::id));
    let found = call.instance().await?.consumer.commits(&asked).await?;
    let offsets = partitions.into_iter().filter_map(|partition| {
        let commit = found.get(&partition.id())?;
        Some(Offset { partition, offset: commit.offset, metadata: Some(commit.metadata.clone()) })
    });
    Ok(Json(Offsets { offsets: offsets.collect() }))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Positions {
    offsets: Option<Vec<Offset>>,
    timestamps: Option<Vec<Moment>>,
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Moment {
    #[serde(flatten)]
    partition: Named,
    /// In RFC 3339.
    timestamp: String,
}

/// Reads on from these offsets, or from the first records at or after these times.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/positions", request_body = Positions)]
async fn seek(
    call: Call,
    Json(Positions { offsets, timestamps }): Json<Positions>,
) -> Result<StatusCode> {
    let mut targets = Vec::from_iter(
        offsets.iter().flatten().map(|it| (it.partition.id(), Position::Offset(it.offset))),
    );
    for Moment { partition, timestamp } in timestamps.iter().flatten() {
        targets.push((
            partition.id(),
            Position::Time(timestamp.parse::<Timestamp>()?.millis().max(0)),
        ));
    }
    seek_all(&call, targets).await
}

/// Reads these partitions from their oldest records.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/positions/beginning", request_body = Partitions)]
async fn seek_to_beginning(
    call: Call,
    Json(Partitions { partitions }): Json<Partitions>,
) -> Result<StatusCode> {
    seek_all(&call, partitions.iter().map(|it| (it.id(), Position::Earliest)).collect()).await
}

/// Reads only what is written to these partitions from now on.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/positions/end", request_body = Partitions)]
async fn seek_to_end(
    call: Call,
    Json(Partitions { partitions }): Json<Partitions>,
) -> Result<StatusCode> {
    let ends = call
        .admin()
        .list_offsets(&Vec::from_iter(partitions.iter().map(Named::id)), OffsetAt::Latest)
        .await?;
    seek_all(&call, ends.into_iter().map(|(id, end)| (id, Position::Offset(end))).collect()).await
}

async fn seek_all(call: &Call, targets: Vec<(TopicPartition, Position)>) -> Result<StatusCode> {
    let instance = call.instance().await?;
    let assigned = instance.consumer.assignment();
    if let Some((other, _)) = targets.iter().find(|(id, _)| assigned.binary_search(id).is_err()) {
        let cure = "assign it, or after subscribing GET /records until it is";
        return Err(refuse(40903, format!("{other} is not assigned to this consumer; {cure}")));
    }
    targets.iter().try_for_each(|(id, position)| instance.consumer.seek(id, *position))?;
    Ok(StatusCode::NO_CONTENT)
}
