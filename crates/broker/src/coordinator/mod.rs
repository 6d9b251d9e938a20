//! Drives the two coordinators, `groups` and `transactions`. Each has one shard for each partition
//! of its topic that this broker leads.
//!
//! An operation runs on the caller's thread under its shard's lock, and appends its records there
//! and then. Each reply travels with the offset at which the log ended, and its receiver waits for
//! the high watermark to get there. So nobody is told of anything that is not committed.

pub(crate) mod groups;
mod journal;
mod positions;
mod slot;
pub(crate) mod transactions;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use moldau_groups::partition_for;
use moldau_metadata::Image;
use moldau_wire::ErrorCode;

use self::slot::{Core, Slot};
use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::worker::{Alarm, Worker};

/// Bounds the error when the wall clock is set while the timer sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Coordinators {
    groups: Shards<groups::Shard>,
    transactions: Shards<moldau_transactions::Shard>,
    timer: Arc<Alarm>,
    /// When the timer next wakes by itself.
    timer_at: AtomicI64,
}

/// Starts the thread that ends sessions, rebalances and transactions when their time is up.
pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let own = Arc::clone(node);
    Worker::start("timer", &node.coordinators.timer, move |_| own.coordinators.tick(&own))
}

/// The partition of a coordinator's topic that a group or transactional id belongs to, and its leader.
pub(crate) fn place_of(image: &Image, topic: &str, key: &str) -> Option<(i32, i32)> {
    let topic = image.topic(topic)?;
    let index = partition_for(key, topic.partitions.len() as i32);
    Some((index, topic.partition(index)?.leader))
}

impl Coordinators {
    /// Follows the metadata: loads and drops shards as leaders change, and tells them of topics.
    pub(crate) fn reconcile(&self, node: &Arc<Node>, topics_were_deleted: bool) {
        self.transactions.reconcile(node);
        self.groups.reconcile(node);
        if topics_were_deleted {
            groups::forget_deleted_topics(node);
        }
        self.timer.ring();
    }

    fn wake_by(&self, deadline: Option<i64>) {
        if deadline.is_some_and(|at| at < self.timer_at.load(Ordering::SeqCst)) {
            self.timer.ring();
        }
    }

    /// Returns the pause until the next deadline.
    fn tick(&self, node: &Arc<Node>) -> Duration {
        let now = now_ms();
        self.groups.tick(node, now);
        self.transactions.tick(node, now);
        // From here until the next time is known, every new deadline rings.
        self.timer_at.store(i64::MAX, Ordering::SeqCst);
        let next = self.groups.next_deadline().min(self.transactions.next_deadline());
        self.timer_at.store(next, Ordering::SeqCst);
        millis(next - now).min(LONGEST_SLEEP)
    }
}

/// A place for each partition of the core's topic; none before its first use.
struct Shards<C>(ArcSwap<Vec<Option<Arc<Slot<C>>>>>);

impl<C> Default for Shards<C> {
    fn default() -> Self {
        Self(ArcSwap::default())
    }
}

impl<C: Core> Shards<C> {
    fn own(&self) -> Vec<Arc<Slot<C>>> {
        self.0.load().iter().flatten().cloned().collect()
    }

    fn at(&self, index: i32) -> Result<Arc<Slot<C>>, ErrorCode> {
        self.0.load().get(index as usize).cloned().flatten().ok_or(ErrorCode::NOT_COORDINATOR)
    }

    fn holding(&self, key: &str) -> Result<Arc<Slot<C>>, ErrorCode> {
        match self.0.load().len() {
            0 => Err(ErrorCode::NOT_COORDINATOR),
            count => self.at(partition_for(key, count as i32)),
        }
    }

    fn reconcile(&self, node: &Arc<Node>) {
        let view = node.view.load_full();
        let partitions = view.topic(C::TOPIC).map_or(&[][..], |topic| &topic.partitions);
        let old = self.0.load_full();
        let kept = |index: usize| {
            let partition = partitions.get(index)?.as_ref()?;
            old.get(index)?.as_ref().filter(|slot| slot.is_for(partition))
        };
        let new = (0..partitions.len()).map(|index| {
            kept(index).cloned().or_else(|| Slot::load(node, partitions[index].as_ref()?))
        });
        self.0.store(Arc::new(new.collect()));
        let lost = old.iter().enumerate().filter(|(index, _)| kept(*index).is_none());
        lost.flat_map(|(_, slot)| slot).for_each(|slot| slot.retire());
    }

    fn tick(&self, node: &Arc<Node>, now: i64) {
        let is_due = |slot: &Arc<Slot<C>>| slot.next_deadline().is_some_and(|at| at <= now);
        self.own().into_iter().filter(is_due).for_each(|slot| slot.tick(node, now));
    }

    fn next_deadline(&self) -> i64 {
        self.own().iter().filter_map(|slot| slot.next_deadline()).min().unwrap_or(i64::MAX)
    }
}
