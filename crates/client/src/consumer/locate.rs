//! Finds each partition's leader, and the offset to fetch from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{FutureExt, TryFutureExt};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    LeaderEpochPartition, LeaderEpochTopic, ListOffsetsPartition, ListOffsetsRequest,
    ListOffsetsTopic, MetadataResponse, OffsetForLeaderEpochRequest,
};
use tokio::time::{Instant, sleep};

use super::config::invalid;
use super::state::{Cursor, Leader, Partition, State};
use super::{Control, OffsetReset, Position};
use crate::connection::Connection;
use crate::retry::Backoff;
use crate::{Error, ErrorKind, Result, TopicPartition};

type Wanted = Vec<(TopicPartition, Partition)>;

struct Route {
    leader: Leader,
    connection: Connection,
}

/// Retries without end, and tells the caller of an outage each time the API timeout passes.
pub(super) async fn run(control: Control) {
    let (mut backoff, mut failing_since) = (Backoff::default(), None);
    loop {
        let wanted = control.until(wanted).await;
        let failure = locate_all(&control, &wanted).await;
        let Some(error) = failure else {
            (backoff, failing_since) = (Backoff::default(), None);
            continue;
        };
        tracing::debug!("{error}");
        control.0.client.turn_to_another_broker();
        let since = failing_since.get_or_insert_with(Instant::now);
        if since.elapsed() >= control.0.client.config().api_timeout {
            failing_since = None;
            control.update(|state| state.report(error));
        }
        sleep(backoff.next_pause()).await;
    }
}

impl Control {
    /// Asks the leader how far any partition can be read now: up to the high watermark, or under
    /// `read_committed` the last stable offset.
    pub async fn end_offset(&self, partition: &TopicPartition) -> Result<i64> {
        let client = &self.0.client;
        let attempt = || async {
            let metadata = client.fetch_metadata(Some(&[&partition.topic]), false).await?;
            let leader = leader_of(&metadata, partition)?;
            let route = Route { leader, connection: client.broker(leader.id).await? };
            list_offset(self, partition, &route, ListOffsetsPartition::LATEST).await
        };
        client.retrying(attempt).await
    }
}

/// Where `auto.offset.reset` leads.
pub(super) fn reset_position(reset: OffsetReset) -> Option<Position> {
    match reset {
        OffsetReset::Earliest => Some(Position::Earliest),
        OffsetReset::Latest => Some(Position::Latest),
        OffsetReset::None => None,
    }
}

fn wanted(state: &State) -> Option<Wanted> {
    let lost =
        state.partitions.iter().filter(|(_, it)| it.source.is_none() && !it.stalled && !it.paused);
    let wanted: Wanted = lost.map(|(id, partition)| (id.clone(), partition.clone())).collect();
    (!wanted.is_empty()).then_some(wanted)
}

/// Returns one of the failures that are worth another attempt.
async fn locate_all(control: &Control, wanted: &Wanted) -> Option<Error> {
    let topics = Vec::from_iter(BTreeSet::from_iter(wanted.iter().map(|(id, _)| &*id.topic)));
    let metadata = control.0.client.fetch_metadata(Some(&topics), false).await;
    let is_resuming = |it: &Partition| {
        it.position.is_none()
            && it.start == Position::Committed
            && control.0.config.group_id.is_some()
    };
    let resuming: Vec<_> =
        wanted.iter().filter(|(_, it)| is_resuming(it)).map(|(id, _)| id.clone()).collect();
    // Each is awaited only by the partitions that need it, so a dead broker holds up no others.
    let committed = control
        .fetch_committed(&resuming)
        .map_ok(|all| {
            Arc::new(BTreeMap::from_iter(all.into_iter().map(|(id, at)| (id, Cursor::from(at)))))
        })
        .boxed()
        .shared();
    let mut connections = BTreeMap::new();
    let lookups = wanted.iter().map(|(id, partition)| {
        let leader = metadata.as_ref().map_err(Error::clone).and_then(|known| leader_of(known, id));
        let route = leader.map(|leader| {
            let connect = || control.0.client.broker(leader.id).boxed().shared();
            (leader, connections.entry(leader.id).or_insert_with(connect).clone())
        });
        let committed = is_resuming(partition).then(|| committed.clone());
        async move {
            let lookup = async {
                let (leader, connection) = route?;
                let known = match committed {
                    Some(committed) => committed.await?.get(id).copied(),
                    None => partition.position,
                };
                let route = Route { leader, connection: connection.await? };
                Ok((leader, locate(control, id, &route, known, partition.start).await?))
            };
            settle(control, id, partition.version, lookup.await)
        }
    });
    let lookups = Vec::from_iter(lookups);
    join_all(lookups).await.into_iter().flatten().next()
}

/// Gives an error back if it is worth another attempt.
fn settle(
    control: &Control,
    id: &TopicPartition,
    version: u64,
    outcome: Result<(Leader, Cursor)>,
) -> Option<Error> {
    control.update(|state| {
        let partition = state.current(id, version)?;
        match outcome {
            Ok((leader, position)) => partition.locate(leader, position),
            Err(error) if error.is_retriable() => return Some(error),
            Err(error) => state.stall(id, error),
        }
        None
    })
}

async fn locate(
    control: &Control,
    id: &TopicPartition,
    route: &Route,
    known: Option<Cursor>,
    start: Position,
) -> Result<Cursor> {
    if let Some(cursor) = known {
        return check_for_truncation(control, id, route, cursor).await;
    }
    let start = match start {
        Position::Committed => reset_position(control.0.config.auto_offset_reset),
        start => Some(start),
    };
    let timestamp = match start {
        Some(Position::Earliest) => ListOffsetsPartition::EARLIEST,
        Some(Position::Time(time)) => time,
        Some(_) => ListOffsetsPartition::LATEST,
        None => {
            let cure = "seek, or set `auto.offset.reset` to earliest or latest";
            return Err(invalid(format!("{id} has no committed offset; {cure}")));
        }
    };
    // The end comes first, so that a record that arrives between the two questions is not skipped.
    let end = match timestamp {
        0.. => list_offset(control, id, route, ListOffsetsPartition::LATEST).await?,
        _ => 0,
    };
    let found = list_offset(control, id, route, timestamp).await?;
    Ok(Cursor::at(if found < 0 { end } else { found }))
}

fn leader_of(metadata: &MetadataResponse, id: &TopicPartition) -> Result<Leader> {
    let doing = format!("read {id}");
    let unknown =
        || Error::broker(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, &doing, Some("it does not exist"));
    let topic = metadata.topics.iter().find(|topic| topic.name.as_deref() == Some(&id.topic));
    let topic = topic.filter(|topic| topic.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let topic = topic.ok_or_else(unknown)?;
    Error::check(topic.error_code, &doing, None)?;
    let partition = topic.partitions.get(id.partition as usize).ok_or_else(unknown)?;
    if partition.leader_id < 0 {
        return Err(Error::broker(ErrorCode::LEADER_NOT_AVAILABLE, doing, None));
    }
    Ok(Leader { id: partition.leader_id, epoch: partition.leader_epoch })
}

async fn list_offset(
    control: &Control,
    id: &TopicPartition,
    Route { leader, connection }: &Route,
    timestamp: i64,
) -> Result<i64> {
    let asked =
        ListOffsetsPartition { index: id.partition, current_leader_epoch: leader.epoch, timestamp };
    let request = ListOffsetsRequest {
        replica_id: -1,
        isolation_level: control.0.config.isolation_level as i8,
        topics: vec![ListOffsetsTopic { name: id.topic.to_string(), partitions: vec![asked] }],
        timeout_ms: crate::config::millis(control.0.client.config().request_timeout),
    };
    let response = connection.call(&request).await?;
    let listed = only(response.topics.into_iter().flat_map(|topic| topic.partitions), id)?;
    Error::check(listed.error_code, format_args!("find an offset in {id}"), None)?;
    Ok(listed.offset)
}

/// A new leader may lack records that we read from the old one, and have others in their place.
async fn check_for_truncation(
    control: &Control,
    id: &TopicPartition,
    Route { leader, connection }: &Route,
    cursor: Cursor,
) -> Result<Cursor> {
    if cursor.epoch < 0 || cursor.epoch >= leader.epoch {
        return Ok(cursor);
    }
    let asked = LeaderEpochPartition {
        index: id.partition,
        current_leader_epoch: leader.epoch,
        leader_epoch: cursor.epoch,
    };
    let topics = vec![LeaderEpochTopic { name: id.topic.to_string(), partitions: vec![asked] }];
    let request = OffsetForLeaderEpochRequest { replica_id: -1, topics };
    let response = connection.call(&request).await?;
    let end = only(response.topics.into_iter().flat_map(|topic| topic.partitions), id)?;
    Error::check(end.error_code, format_args!("check {id} for truncation"), None)?;
    if !(0..cursor.offset).contains(&end.end_offset) {
        return Ok(cursor);
    }
    let detail = format!("its log was cut back to offset {}", end.end_offset);
    if control.0.config.auto_offset_reset == OffsetReset::None {
        let doing = format!("read {id} at offset {}", cursor.offset);
        return Err(Error::broker(ErrorCode::OFFSET_OUT_OF_RANGE, doing, Some(&detail)));
    }
    tracing::warn!(
        "{id} was read up to offset {}, but {detail}; reading on from there",
        cursor.offset
    );
    Ok(Cursor { offset: end.end_offset, epoch: end.leader_epoch })
}

fn only<T>(mut answers: impl Iterator<Item = T>, id: &TopicPartition) -> Result<T> {
    answers.next().ok_or_else(|| {
        Error::new(ErrorKind::Protocol, format!("the leader left {id} out of its reply"))
    })
}
