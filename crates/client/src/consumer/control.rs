//! The part of a consumer that rebalance callbacks and background tasks hold too.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::config::invalid;
use super::state::State;
use super::{ConsumerConfig, Position};
use crate::{Client, Result, TopicPartition};

/// Seeks, pauses and commits. A [`Consumer`](super::Consumer) dereferences to one, and its
/// rebalance callback is given one.
#[derive(Clone)]
pub struct Control(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) config: ConsumerConfig,
    state: Mutex<State>,
    pub(super) changed: Notify,
    /// Held to commit and to join, so that commits keep their order and name a live generation.
    pub(super) coordinating: tokio::sync::Mutex<()>,
}

impl Control {
    /// The partitions that this consumer reads now.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.state().partitions.keys().cloned().collect()
    }

    /// What the group's assignor sent along with the latest assignment.
    pub fn assignment_data(&self) -> Option<Bytes> {
        self.state().assignment_data.clone()
    }

    /// The offset of the next record, once it is known.
    pub fn position(&self, partition: &TopicPartition) -> Option<i64> {
        Some(self.state().partitions.get(partition)?.position?.offset)
    }

    /// How many offsets lie between its position and its end as of the last fetch, once both are known.
    pub fn lag(&self, partition: &TopicPartition) -> Option<i64> {
        let state = self.state();
        let partition = state.partitions.get(partition)?;
        Some((partition.end? - partition.position?.offset).max(0))
    }

    /// Every position that is known: the offsets to commit once the polled records are dealt with.
    pub fn positions(&self) -> Vec<(TopicPartition, i64)> {
        self.state().delivered().into_iter().map(|(id, at)| (id, at.offset)).collect()
    }

    /// Whether there are partitions, and all have been delivered up to their end as of the last
    /// fetch: the high watermark, or under `read_committed` the last stable offset.
    /// `poll` returns no records, once, when this becomes true.
    pub fn is_at_end(&self) -> bool {
        self.state().is_at_end()
    }

    /// Makes the partition's next record the one at `position`.
    pub fn seek(&self, partition: &TopicPartition, position: Position) -> Result<()> {
        self.check(position)?;
        self.update(|state| {
            state.assigned(partition)?;
            state.seek(partition, position);
            Ok(())
        })
    }

    /// Withholds the partition's records until it is resumed or revoked.
    pub fn pause(&self, partition: &TopicPartition) -> Result<()> {
        self.update(|state| {
            state.assigned(partition)?.paused = true;
            state.rewind(partition);
            Ok(())
        })
    }

    /// Goes on from where [`pause`](Self::pause) stopped.
    pub fn resume(&self, partition: &TopicPartition) -> Result<()> {
        self.update(|state| state.assigned(partition).map(|partition| partition.paused = false))
    }

    pub(super) fn new(client: Client, config: ConsumerConfig) -> Self {
        let (state, changed, coordinating) = Default::default();
        Self(Arc::new(Shared { client, config, state, changed, coordinating }))
    }

    pub(super) fn check(&self, position: Position) -> Result<()> {
        match position {
            Position::Offset(..0) | Position::Time(..0) => {
                Err(invalid(format!("{position:?} is negative; use `Earliest` or `Latest`")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Changes the state, and has everyone in [`until`](Self::until) look again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state());
        self.0.changed.notify_waiters();
        outcome
    }

    pub(super) async fn until<T>(&self, mut found: impl FnMut(&State) -> Option<T>) -> T {
        loop {
            let changed = self.0.changed.notified();
            if let Some(found) = found(&self.state()) {
                return found;
            }
            changed.await;
        }
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control").field("assignment", &self.assignment()).finish_non_exhaustive()
    }
}
