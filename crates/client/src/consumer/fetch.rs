//! Fetches ahead of the caller, with one request in flight to each leader.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use moldau_wire::ErrorCode;
use moldau_wire::compression::Decompressor;
use moldau_wire::messages::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, FetchedPartition,
};
use tokio::time::Instant;

use super::aborted::Aborted;
use super::chunk::Chunk;
use super::locate::reset_position;
use super::state::{Cursor, State};
use super::{Control, IsolationLevel};
use crate::config::millis;
use crate::connection::Connection;
use crate::metadata::by_topic;
use crate::{Error, Result, TopicPartition};

/// The last that names topics.
const VERSION: i16 = 12;
/// Keeps a leader that fails at once from being asked in a tight loop.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

struct Asked {
    version: u64,
    leader_epoch: i32,
    from: Cursor,
    knows_end: bool,
}

type Plan = BTreeMap<TopicPartition, Asked>;

pub(super) async fn run(control: Control) {
    let mut connections: HashMap<i32, Connection> = HashMap::new();
    let mut busy = HashSet::new();
    let mut failing_for = HashMap::<i32, Duration>::new();
    let mut in_flight = FuturesUnordered::new();
    let mut decompressor = Decompressor::default();
    loop {
        tokio::select! {
            plans = control.until(|state| plan(state, &busy)) => {
                for (broker, plan) in plans {
                    busy.insert(broker);
                    in_flight.push(fetch(&control, broker, connections.remove(&broker), plan));
                }
            }
            Some((broker, plan, outcome, took)) = in_flight.next() => {
                busy.remove(&broker);
                match outcome {
                    Ok((connection, response)) => {
                        connections.insert(broker, connection);
                        failing_for.remove(&broker);
                        accept(&control, &plan, response, &mut decompressor);
                    }
                    Err(error) => control.update(|state| {
                        plan.iter().for_each(|(id, asked)| fail(state, id, asked, error.clone()));
                        // The metadata may go on naming a leader that we cannot reach.
                        let failing = failing_for.entry(broker).or_default();
                        *failing += took;
                        if *failing >= control.0.client.config().api_timeout {
                            failing_for.remove(&broker);
                            state.report(error);
                        }
                    }),
                }
            }
        }
    }
}

/// What to ask of each leader that is not busy, if anything.
fn plan(state: &State, busy: &HashSet<i32>) -> Option<BTreeMap<i32, Plan>> {
    if !state.has_room() {
        return None;
    }
    let mut plans = BTreeMap::<i32, Plan>::new();
    for (id, partition) in &state.partitions {
        if let Some((leader, from)) = partition.source
            && !partition.stalled
            && !busy.contains(&leader.id)
        {
            let knows_end = partition.end.is_some();
            let asked =
                Asked { version: partition.version, leader_epoch: leader.epoch, from, knows_end };
            plans.entry(leader.id).or_default().insert(id.clone(), asked);
        }
    }
    (!plans.is_empty()).then_some(plans)
}

async fn fetch(
    control: &Control,
    broker: i32,
    connection: Option<Connection>,
    plan: Plan,
) -> (i32, Plan, Result<(Connection, FetchResponse)>, Duration) {
    let (config, began) = (&control.0.config, Instant::now());
    let mut partitions = Vec::from_iter(plan.iter().map(|(id, asked)| {
        let partition = FetchPartition {
            index: id.partition,
            current_leader_epoch: asked.leader_epoch,
            fetch_offset: asked.from.offset,
            max_bytes: config.max_partition_fetch_bytes as i32,
            ..Default::default()
        };
        (id, partition)
    }));
    // The broker fills its reply in this order, so no partition may always be last.
    partitions.rotate_left(fastrand::usize(..plan.len()));
    // The first fetch does not park, so that the caller soon knows if there is nothing to read.
    let may_park = plan.values().all(|asked| asked.knows_end);
    let wait = if may_park { config.fetch_max_wait } else { Duration::ZERO };
    let request = FetchRequest {
        max_wait_ms: millis(wait),
        min_bytes: config.fetch_min_bytes as i32,
        max_bytes: config.fetch_max_bytes as i32,
        isolation_level: config.isolation_level as i8,
        topics: by_topic(partitions)
            .map(|(name, partitions)| FetchTopic { name, partitions, ..Default::default() })
            .collect(),
        ..Default::default()
    };
    let attempt = async {
        let connection = match connection {
            Some(connection) => connection,
            None => control.0.client.own_connection(broker).await?,
        };
        let response = connection.call_up_to(&request, VERSION, wait).await?;
        Error::check(response.error_code, "fetch records", None)?;
        Ok((connection, response))
    };
    let outcome: Result<_> = attempt.await;
    let is_fruitless = outcome.as_ref().map_or(true, |(_, response)| {
        let partitions = || response.topics.iter().flat_map(|topic| &topic.partitions);
        partitions().any(|fetched| fetched.error_code.is_error())
    });
    if is_fruitless {
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
    (broker, plan, outcome, began.elapsed())
}

fn accept(
    control: &Control,
    plan: &Plan,
    response: FetchResponse,
    decompressor: &mut Decompressor,
) {
    for topic in response.topics {
        let mut id = TopicPartition::new(topic.name, 0);
        for fetched in topic.partitions {
            id.partition = fetched.index;
            if let Some(asked) = plan.get(&id) {
                accept_partition(control, &id, asked, fetched, decompressor);
            }
        }
    }
    control.0.changed.notify_waiters();
}

fn accept_partition(
    control: &Control,
    id: &TopicPartition,
    asked: &Asked,
    fetched: FetchedPartition,
    decompressor: &mut Decompressor,
) {
    let (config, offset) = (&control.0.config, asked.from.offset);
    let bytes = fetched.records.unwrap_or_default().into_bytes();
    let (end, aborted) = match config.isolation_level {
        IsolationLevel::ReadUncommitted => (fetched.high_watermark, None),
        IsolationLevel::ReadCommitted => (fetched.last_stable_offset, fetched.aborted_transactions),
    };
    let aborted = Aborted::new(aborted.unwrap_or_default());
    let decoded =
        Error::check(fetched.error_code, format_args!("read {id} at offset {offset}"), None)
            .and_then(|()| {
                Chunk::decode(
                    id.clone(),
                    bytes,
                    asked.from,
                    aborted,
                    config.check_crcs,
                    decompressor,
                )
            });
    let mut state = control.state();
    let Some(partition) = state.current(id, asked.version) else { return };
    match (decoded, reset_position(config.auto_offset_reset)) {
        (Ok(chunk), _) => {
            partition.end = Some(end);
            partition.source = partition.source.map(|(leader, _)| (leader, chunk.end));
            if chunk.end != asked.from {
                state.push(chunk);
            }
        }
        (Err(error), Some(reset)) if error.code() == Some(ErrorCode::OFFSET_OUT_OF_RANGE) => {
            if partition.position == Some(asked.from) {
                tracing::warn!("{error}; starting again at {reset:?}");
                state.seek(id, reset);
            }
            // Otherwise the caller has yet to take what was fetched before, and we ask again.
        }
        (Err(error), _) => fail(&mut state, id, asked, error),
    }
}

fn fail(state: &mut State, id: &TopicPartition, asked: &Asked, error: Error) {
    if state.current(id, asked.version).is_none() {
        return;
    }
    if error.is_retriable() && error.code() != Some(ErrorCode::CORRUPT_MESSAGE) {
        tracing::debug!("looking for the leader of {id} again: {error}");
        state.rewind(id);
    } else {
        state.stall(id, error);
    }
}
