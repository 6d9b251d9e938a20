//! The coordinator of one partition of `__consumer_offsets`: its life cycle and timers.

use std::sync::Arc;

use crate::classic::ClassicGroups;
use crate::consumer::ConsumerGroup;
use crate::context::Context;
use crate::live::LiveGroups;
use crate::{Catalog, Config, Effects, ReplayError, Reply};

/// The groups of one partition of `__consumer_offsets`.
///
/// Create it, [`replay`](Self::replay) the partition, call [`loaded`](Self::loaded), then serve
/// requests and call [`tick`](Self::tick) at [`next_deadline`](Self::next_deadline). Times are
/// milliseconds since the Unix epoch.
///
/// Each request comes with a waiter `W`, which comes back exactly once: with its reply in the
/// [`Effects`] of this or a later operation, or from [`into_waiters`](Self::into_waiters).
///
/// The shard runs ahead of its log, having applied the records it returns. So the caller holds
/// every reply, to reads too, until all records so far are committed. If a write fails, it drops
/// the shard and loads a new one.
pub struct Shard<W> {
    pub(crate) cx: Context<W>,
    pub(crate) classic: ClassicGroups<W>,
    pub(crate) consumers: LiveGroups<ConsumerGroup>,
    /// When to look for expired offsets. `None` while loading.
    next_expiry: Option<i64>,
}

impl<W> Shard<W> {
    /// An empty shard. `seed` decides the member ids, so it must differ from one load to the next.
    pub fn new(config: Config, seed: u64) -> Self {
        Self {
            cx: Context::new(config, fastrand::Rng::with_seed(seed)),
            classic: ClassicGroups::default(),
            consumers: LiveGroups::default(),
            next_expiry: None,
        }
    }

    /// Applies one record of the log while loading. Records in [`Effects`] are already applied.
    ///
    /// A record that cannot be read changes nothing.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), ReplayError> {
        assert!(self.next_expiry.is_none(), "the shard is already loaded");
        self.cx.replay(key, value)
    }

    /// Like [`replay`](Self::replay), for a record in a producer's transaction.
    pub fn replay_pending(
        &mut self,
        producer_id: i64,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), ReplayError> {
        assert!(self.next_expiry.is_none(), "the shard is already loaded");
        self.cx.replay_pending(producer_id, key, value)
    }

    /// Applies a transaction's marker, while loading or as the caller appends it.
    pub fn end_transaction(&mut self, producer_id: i64, is_commit: bool) {
        self.cx.replay_marker(producer_id, is_commit);
    }

    /// Tells the shard of the cluster, before [`loaded`](Self::loaded) and then at any time. A group
    /// notices a change with its next heartbeat. Giving the same catalog again costs nothing.
    pub fn set_catalog(&mut self, catalog: &Arc<Catalog>) {
        if !Arc::ptr_eq(&self.cx.catalog, catalog) {
            self.cx.catalog = Arc::clone(catalog);
        }
    }

    /// Ends loading, and gives each restored member a full session to get in touch.
    pub fn loaded(&mut self, now: i64) {
        assert!(self.next_expiry.is_none(), "the shard is already loaded");
        self.cx.now = now;
        self.classic.restore(&mut self.cx);
        self.consumers.restore(&mut self.cx);
        self.schedule_expiry();
    }

    /// When [`tick`](Self::tick) next has work. Any operation may move it.
    pub fn next_deadline(&self) -> Option<i64> {
        [self.classic.next_deadline(), self.consumers.next_deadline(), self.next_expiry]
            .into_iter()
            .flatten()
            .min()
    }

    /// Ends the sessions and rebalances whose time is up, and once in each
    /// [check interval](Config::offsets_retention_check_interval_ms) expires offsets.
    pub fn tick(&mut self, now: i64) -> Effects<W> {
        self.begin(now);
        self.classic.tick(&mut self.cx);
        self.remove_late_consumers();
        if self.next_expiry.is_some_and(|at| at <= now) {
            self.expire_offsets();
            self.schedule_expiry();
        }
        self.cx.take_effects()
    }

    /// Gives up the shard, returning the joins and syncs that are still parked.
    pub fn into_waiters(self) -> Vec<W> {
        self.classic.into_waiters()
    }

    /// Opens an operation that depends on the time.
    pub(crate) fn begin(&mut self, now: i64) {
        assert!(self.next_expiry.is_some(), "the shard is still loading");
        self.cx.now = now;
    }

    /// Closes an operation that is answered at once.
    pub(crate) fn finish(&mut self, waiter: W, reply: impl Into<Reply>) -> Effects<W> {
        self.cx.reply(waiter, reply);
        self.cx.take_effects()
    }

    fn schedule_expiry(&mut self) {
        let interval = self.cx.config.offsets_retention_check_interval_ms.max(1);
        self.next_expiry = Some(self.cx.after(interval));
    }
}
