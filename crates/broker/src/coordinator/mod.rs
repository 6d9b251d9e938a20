//! Drives the group coordinator: one shard for each partition of `__consumer_offsets` that this
//! broker leads.
//!
//! An operation runs on the caller's thread under its shard's lock, and appends its records there
//! and then. Each reply travels with the offset at which the log ended, and its receiver waits for
//! the high watermark to get there. So nobody is told of anything that is not committed.

mod slot;

use std::io;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use moldau_config::BrokerConfig;
use moldau_groups::{Config, Effects, Reply, Shard, TopicInfo, TopicLookup, partition_for};
use moldau_metadata::OFFSETS_TOPIC;
use moldau_replica::WaiterId;
use moldau_wire::ErrorCode;
use tokio::sync::oneshot;

use self::slot::Slot;
pub(crate) use self::slot::Waiter;
use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::view::View;
use crate::worker::{Alarm, Worker};

/// Bounds the error when the wall clock is set while the timer sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// What a shard's operation is given besides the shard.
pub(crate) struct Turn<'a> {
    pub(crate) now: i64,
    pub(crate) waiter: Waiter,
    view: &'a View,
}

impl<'a> Turn<'a> {
    pub(crate) fn topics(&self) -> impl TopicLookup + use<'a> {
        topics_of(self.view)
    }
}

fn topics_of(view: &View) -> impl TopicLookup {
    |name: &str| {
        let topic = view.topic(name).ok()?;
        Some(TopicInfo { id: topic.metadata.id, partitions: topic.partitions.len() as i32 })
    }
}

#[derive(Default)]
pub(crate) struct Coordinator {
    /// A place for each partition of the offsets topic; none before its first use.
    slots: arc_swap::ArcSwap<Vec<Option<Arc<Slot>>>>,
    timer: Arc<Alarm>,
    /// When the timer next wakes by itself.
    timer_at: AtomicI64,
    config: OnceLock<Config>,
}

/// Starts the thread that ends sessions and rebalances when their time is up.
pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let own = Arc::clone(node);
    Worker::start("group-timer", &node.groups.timer, move |_| own.groups.tick(&own))
}

impl Coordinator {
    pub(crate) fn own_shards(&self) -> Vec<usize> {
        let slots = self.slots.load();
        (0..slots.len()).filter(|&index| slots[index].is_some()).collect()
    }

    /// Follows the metadata: loads and drops shards as leaders change, and forgets deleted topics.
    pub(crate) fn reconcile(&self, node: &Arc<Node>, topics_were_deleted: bool) {
        let view = node.view.load_full();
        let partitions = view.topic(OFFSETS_TOPIC).map_or(&[][..], |topic| &topic.partitions);
        let old = self.slots.load_full();
        let kept = |index: usize| {
            let partition = partitions.get(index)?.as_ref()?;
            old.get(index)?.as_ref().filter(|slot| slot.is_for(partition))
        };
        let new = (0..partitions.len()).map(|index| {
            kept(index).cloned().or_else(|| {
                let config = self.config.get_or_init(|| shard_config(view.settings.broker()));
                Slot::load(node, partitions[index].as_ref()?, config)
            })
        });
        self.slots.store(Arc::new(new.collect()));
        for (index, slot) in old.iter().enumerate() {
            let Some(slot) = slot else { continue };
            if kept(index).is_none() {
                slot.retire();
            } else if topics_were_deleted {
                _ = slot.operate(node, |shard| shard.topics_deleted(topics_of(&view)));
            }
        }
        self.timer.ring();
    }

    /// Runs an operation on the group's shard, and waits for its reply to be committed.
    pub(crate) async fn ask<R: TryFrom<Reply>>(
        node: &Arc<Node>,
        waiter: WaiterId,
        group_id: &str,
        operation: impl FnOnce(&mut Shard<Waiter>, Turn<'_>) -> Effects<Waiter>,
    ) -> Result<R, ErrorCode> {
        let index = match node.groups.slots.load().len() {
            0 => return Err(ErrorCode::NOT_COORDINATOR),
            count => partition_for(group_id, count as i32) as usize,
        };
        Self::ask_shard(node, waiter, index, operation).await
    }

    pub(crate) async fn ask_shard<R: TryFrom<Reply>>(
        node: &Arc<Node>,
        waiter: WaiterId,
        index: usize,
        operation: impl FnOnce(&mut Shard<Waiter>, Turn<'_>) -> Effects<Waiter>,
    ) -> Result<R, ErrorCode> {
        let slot = node
            .groups
            .slots
            .load()
            .get(index)
            .cloned()
            .flatten()
            .ok_or(ErrorCode::NOT_COORDINATOR)?;
        let (sender, receiver) = oneshot::channel();
        // The view is taken under the shard's lock, so a topic's deletion comes before or after.
        slot.operate(node, |shard| {
            operation(shard, Turn { now: now_ms(), waiter: sender, view: &node.view.load() })
        })?;
        // A shard that is given up drops its waiters.
        let (reply, end_offset) = receiver.await.map_err(|_| ErrorCode::NOT_COORDINATOR)?;
        let timeout = millis(node.view.load().settings.broker().offsets_commit_timeout_ms);
        match tokio::time::timeout(timeout, slot.committed(end_offset, waiter)).await {
            Ok(Ok(())) => Ok(R::try_from(reply).ok().expect("an operation has one kind of reply")),
            Ok(Err(_)) => Err(ErrorCode::NOT_COORDINATOR),
            Err(_) => Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
        }
    }

    fn wake_by(&self, deadline: Option<i64>) {
        if deadline.is_some_and(|at| at < self.timer_at.load(Ordering::SeqCst)) {
            self.timer.ring();
        }
    }

    /// Returns the pause until the next deadline.
    fn tick(&self, node: &Arc<Node>) -> Duration {
        let now = now_ms();
        let slots = self.slots.load_full();
        for slot in
            slots.iter().flatten().filter(|slot| slot.next_deadline().is_some_and(|at| at <= now))
        {
            slot.tick(node, now);
        }
        // From here until the next time is known, every new deadline rings.
        self.timer_at.store(i64::MAX, Ordering::SeqCst);
        let next = slots
            .iter()
            .flatten()
            .filter_map(|slot| slot.next_deadline())
            .min()
            .unwrap_or(i64::MAX);
        self.timer_at.store(next, Ordering::SeqCst);
        millis(next - now).min(LONGEST_SLEEP)
    }
}

fn shard_config(config: &BrokerConfig) -> Config {
    Config {
        min_session_timeout_ms: config.group_min_session_timeout_ms,
        max_session_timeout_ms: config.group_max_session_timeout_ms,
        max_group_size: config.group_max_size as usize,
        initial_rebalance_delay_ms: config.group_initial_rebalance_delay_ms.into(),
        max_offset_metadata_bytes: config.offset_metadata_max_bytes as usize,
        offsets_retention_ms: i64::from(config.offsets_retention_minutes) * 60_000,
        offsets_retention_check_interval_ms: config.offsets_retention_check_interval_ms,
        max_batch_bytes: slot::max_batch_bytes(config.offsets_topic_segment_bytes),
    }
}
