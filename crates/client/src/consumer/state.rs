//! What the caller and the background tasks share. Does no I/O.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use super::chunk::Chunk;
use super::config::invalid;
use super::group::{Listener, Topics};
use super::remote::Standing;
use super::{Position, Records};
use crate::{Error, Result, TopicPartition};

/// Fetching stops while this much waits to be polled.
const PREFETCH_BYTES: usize = 2 << 20;

/// The next offset to read, and the leader epoch of the record before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Cursor {
    pub(super) offset: i64,
    pub(super) epoch: i32,
}

impl Cursor {
    pub(super) fn at(offset: i64) -> Self {
        Self { offset, epoch: -1 }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Leader {
    pub(super) id: i32,
    pub(super) epoch: i32,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Partition {
    /// Changes whenever replies in flight become useless.
    pub(super) version: u64,
    /// Where to begin, as long as there is no position.
    pub(super) start: Position,
    /// Past what the caller has been given.
    pub(super) position: Option<Cursor>,
    /// The number of the last poll that moved the position, and where that was before.
    moved: (u64, Option<Cursor>),
    /// Known once the position has been checked against this leader: where to fetch, and from what.
    pub(super) source: Option<(Leader, Cursor)>,
    /// How far the leader lets us read.
    pub(super) end: Option<i64>,
    pub(super) paused: bool,
    /// Has failed, and is not tried again until the caller has heard of it.
    pub(super) stalled: bool,
}

impl Partition {
    pub(super) fn locate(&mut self, leader: Leader, position: Cursor) {
        // After a truncation, nothing beyond the cut may be committed.
        self.moved.1 =
            self.moved.1.map(|was| if was.offset > position.offset { position } else { was });
        (self.position, self.source) = (Some(position), Some((leader, position)));
    }
}

/// How a rebalance waits for the caller to be done with the records it has been given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    #[default]
    Caller,
    Requested,
    Group,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Membership {
    pub(super) id: String,
    /// Or the member epoch. -1 for no member.
    pub(super) generation: i32,
}

impl Default for Membership {
    fn default() -> Self {
        Self { id: String::new(), generation: -1 }
    }
}

enum Ready {
    /// With the number of its records that have been taken.
    Chunk(Arc<Chunk>, usize),
    /// With the partition that it has stalled, if any.
    Failure(Error, Option<TopicPartition>),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) partitions: BTreeMap<TopicPartition, Partition>,
    ready: VecDeque<Ready>,
    ready_bytes: usize,
    versions: u64,
    pub(super) polls: u64,
    /// `None` during a poll.
    pub(super) idle_since: Option<Instant>,
    pub(super) end_reported: bool,

    pub(super) subscription: Option<Arc<Topics>>,
    pub(super) listener: Option<Listener>,
    pub(super) turn: Turn,
    pub(super) membership: Membership,
    pub(super) coordinator: Option<i32>,
    pub(super) assignment_data: Option<Bytes>,
    /// Why classic heartbeats say that this generation is over.
    pub(super) upset: Option<Error>,
    /// Unused under the classic protocol.
    pub(super) standing: Standing,
}

impl State {
    pub(super) fn assigned(&mut self, id: &TopicPartition) -> Result<&mut Partition> {
        let missing = || invalid(format!("{id} is not assigned to this consumer"));
        self.partitions.get_mut(id).ok_or_else(missing)
    }

    /// The partition, unless it has been moved or taken away since `version`.
    pub(super) fn current(&mut self, id: &TopicPartition, version: u64) -> Option<&mut Partition> {
        self.partitions.get_mut(id).filter(|partition| partition.version == version)
    }

    /// Assigns the partition if need be.
    pub(super) fn seek(&mut self, id: &TopicPartition, start: Position) {
        let partition = self.partitions.entry(id.clone()).or_default();
        let position = if let Position::Offset(at) = start { Some(Cursor::at(at)) } else { None };
        *partition = Partition { start, position, paused: partition.paused, ..Default::default() };
        self.end_reported = false;
        self.rewind(id);
    }

    pub(super) fn remove(&mut self, id: &TopicPartition) {
        self.rewind(id);
        self.partitions.remove(id);
    }

    /// Forgets the leader and all that was fetched ahead, failures too.
    pub(super) fn rewind(&mut self, id: &TopicPartition) {
        let Some(partition) = self.partitions.get_mut(id) else { return };
        self.versions += 1;
        (partition.version, partition.source, partition.stalled) = (self.versions, None, false);
        self.ready.retain(|ready| match ready {
            Ready::Chunk(chunk, _) if chunk.partition == *id => {
                self.ready_bytes -= chunk.size();
                false
            }
            Ready::Chunk(..) => true,
            Ready::Failure(_, stalled) => stalled.as_ref() != Some(id),
        });
    }

    pub(super) fn has_room(&self) -> bool {
        self.ready_bytes < PREFETCH_BYTES
    }

    pub(super) fn push(&mut self, chunk: Chunk) {
        self.ready_bytes += chunk.size();
        self.ready.push_back(Ready::Chunk(Arc::new(chunk), 0));
    }

    /// Queues an error for `poll`, unless the same one is waiting.
    pub(super) fn report(&mut self, error: Error) {
        let is_same = |ready: &Ready| matches!(ready, Ready::Failure(old, None) if *old == error);
        if !self.ready.iter().any(is_same) {
            self.ready.push_back(Ready::Failure(error, None));
        }
    }

    pub(super) fn stall(&mut self, id: &TopicPartition, error: Error) {
        if let Some(partition) = self.partitions.get_mut(id) {
            partition.stalled = true;
            self.ready.push_back(Ready::Failure(error, Some(id.clone())));
        }
    }

    /// The caller hears of an error once, however many partitions it has stalled.
    fn dismiss(&mut self, error: &Error) {
        self.ready.retain(|ready| match ready {
            Ready::Failure(same, stalled) if same == error => {
                if let Some(partition) = stalled.as_ref().and_then(|id| self.partitions.get_mut(id))
                {
                    partition.stalled = false;
                }
                false
            }
            _ => true,
        });
    }

    /// Hands out up to `max` records, and moves the positions past them.
    pub(super) fn take(&mut self, max: usize) -> Result<Records> {
        let mut records = Records::default();
        while records.len() < max {
            match self.ready.front_mut() {
                Some(Ready::Chunk(chunk, taken)) => {
                    let count = (chunk.entries.len() - *taken).min(max - records.len());
                    records.push(Arc::clone(chunk), *taken..*taken + count);
                    *taken += count;
                    let is_spent = *taken == chunk.entries.len();
                    let position = if is_spent {
                        chunk.end
                    } else {
                        let last = &chunk.entries[*taken - 1];
                        Cursor { offset: last.offset.saturating_add(1), epoch: last.epoch }
                    };
                    if let Some(partition) = self.partitions.get_mut(&chunk.partition) {
                        if partition.moved.0 != self.polls {
                            partition.moved = (self.polls, partition.position);
                        }
                        partition.position = Some(position);
                    }
                    self.end_reported = false;
                    if is_spent {
                        self.ready_bytes -= chunk.size();
                        self.ready.pop_front();
                    }
                }
                Some(Ready::Failure(error, _)) if records.is_empty() => {
                    let error = error.clone();
                    self.dismiss(&error);
                    return Err(error);
                }
                _ => break,
            }
        }
        Ok(records)
    }

    pub(super) fn is_at_end(&self) -> bool {
        let at_end = |partition: &Partition| {
            (partition.position.zip(partition.end))
                .is_some_and(|(position, end)| position.offset >= end)
        };
        !self.partitions.is_empty() && self.partitions.values().all(at_end)
    }

    /// Past all that the caller has been given.
    pub(super) fn delivered(&self) -> Vec<(TopicPartition, Cursor)> {
        self.partitions.iter().filter_map(|(id, at)| Some((id.clone(), at.position?))).collect()
    }

    /// Leaves out the latest poll, whose records the caller may still be working on.
    pub(super) fn processed(&self) -> Vec<(TopicPartition, Cursor)> {
        let cursor =
            |at: &Partition| if at.moved.0 == self.polls { at.moved.1 } else { at.position };
        self.partitions.iter().filter_map(|(id, at)| Some((id.clone(), cursor(at)?))).collect()
    }
}
