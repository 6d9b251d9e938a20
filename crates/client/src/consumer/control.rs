//! The part of a consumer that rebalance callbacks and background tasks hold too.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moldau_wire::Request;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::config::invalid;
use super::state::State;
use super::{ConsumerConfig, Position};
use crate::connection::Connection;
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

    /// Whether there are partitions, and all have been delivered up to their high watermark as of
    /// the last fetch. `poll` returns no records, once, when this becomes true.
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

/// Sends at no later a version than `newest`, for requests whose later ones have another shape.
pub(super) async fn call_up_to<R: Request>(
    connection: &Connection,
    request: &R,
    newest: i16,
    may_park: Duration,
) -> Result<R::Response> {
    connection.send_at(request, connection.version::<R>()?.min(newest), may_park).await
}

/// Gathers neighbours of the same topic, as requests list them.
pub(super) fn by_topic<'a, T>(
    items: impl IntoIterator<Item = (&'a TopicPartition, T)>,
) -> impl Iterator<Item = (String, Vec<T>)> {
    let mut topics: Vec<(String, Vec<T>)> = Vec::new();
    for (id, item) in items {
        match topics.last_mut() {
            Some((name, items)) if **name == *id.topic => items.push(item),
            _ => topics.push((id.topic.to_string(), vec![item])),
        }
    }
    topics.into_iter()
}
