//! One shard and its partition: loading the one from the other, and running operations.

use std::error::Error;
use std::sync::Arc;

use moldau_config::BrokerConfig;
use moldau_log::LogError;
use moldau_replica::{Mark, WaiterId};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Attributes, Batch, BatchError, BatchHeader, Marker, Record};
use moldau_wire::compression::Decompressor;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::journal::Journal;
use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::partition::Partition;

/// What fails now, such as a full disk, would fail again at once.
const RELOAD_PAUSE_MS: i64 = 500;
const LOAD_CHUNK_BYTES: usize = 1 << 20;

pub(super) type ReplayError = Box<dyn Error + Send + Sync>;

/// A coordinator's decisions for one partition of its topic.
pub(super) trait Core: Sized + Send + 'static {
    const TOPIC: &str;

    fn empty(config: &BrokerConfig, leader_epoch: i32) -> Self;
    fn replay_record(
        &mut self,
        batch: &BatchHeader,
        record: &Record<'_>,
    ) -> Result<(), ReplayError>;
    fn replay_marker(&mut self, _marker: Marker) {}
    /// Its first operation, once all is replayed.
    fn resume(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode>;
    fn deadline(&self) -> Option<i64>;
    fn meet_deadline(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode>;
}

/// Lasts while this broker leads the partition.
pub(super) struct Slot<C> {
    pub(super) partition: Arc<Partition>,
    /// The start of the log, under the leadership that the slot was made for.
    pub(super) origin: Mark,
    /// Wakes the requests that wait for the shard to finish something.
    pub(super) progress: Notify,
    /// The shard and the end of the log that it reflects, or what to tell clients in its absence.
    state: Mutex<State<C>>,
    /// When to load the shard again, after a failure.
    reload_at: Mutex<Option<i64>>,
}

type State<C> = Result<(C, i64), ErrorCode>;

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("it answers {0}")]
    Partition(ErrorCode),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Record(#[from] ReplayError),
}

impl<C> Slot<C> {
    pub(super) fn is_for(&self, partition: &Arc<Partition>) -> bool {
        Arc::ptr_eq(&self.partition, partition) && self.is_current()
    }

    pub(super) fn is_current(&self) -> bool {
        self.partition.read(-1, |replica| replica.mark(0)) == Ok(self.origin)
    }

    pub(super) fn mark(&self, offset: i64) -> Mark {
        let mut mark = self.origin;
        mark.offset = offset;
        mark
    }

    /// Waits for the log to be committed up to `offset`, as long as a client may be kept waiting.
    pub(super) async fn committed(
        &self,
        node: &Node,
        offset: i64,
        waiter: WaiterId,
    ) -> Result<(), ErrorCode> {
        let timeout = millis(node.view.load().settings.broker().offsets_commit_timeout_ms);
        let committed = self.partition.committed(self.mark(offset), waiter);
        match tokio::time::timeout(timeout, committed).await {
            Ok(committed) => committed.map_err(|_| ErrorCode::NOT_COORDINATOR),
            Err(_) => Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
        }
    }

    pub(super) fn retire(&self) {
        *self.state.lock() = Err(ErrorCode::NOT_COORDINATOR);
    }
}

impl<C: Core> Slot<C> {
    /// `None` unless this broker leads the partition.
    pub(super) fn load(node: &Arc<Node>, partition: &Arc<Partition>) -> Option<Arc<Self>> {
        let (origin, size) =
            partition.read(-1, |replica| (replica.mark(0), replica.log().size())).ok()?;
        let slot = Arc::new(Self {
            partition: Arc::clone(partition),
            origin,
            progress: Notify::new(),
            state: Mutex::new(Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)),
            reload_at: Mutex::new(None),
        });
        // A small log loads in less time than a client takes to be told to come back.
        if size > LOAD_CHUNK_BYTES as u64 {
            slot.start_reload(node);
        } else {
            slot.reload(node);
        }
        Some(slot)
    }

    pub(super) fn next_deadline(&self) -> Option<i64> {
        let reload_at = *self.reload_at.lock();
        reload_at.or_else(|| self.state.lock().as_ref().ok()?.0.deadline())
    }

    /// Does what is due at [`next_deadline`](Self::next_deadline).
    pub(super) fn tick(self: &Arc<Self>, node: &Arc<Node>, now: i64) {
        if self.reload_at.lock().take_if(|at| *at <= now).is_some() {
            self.start_reload(node);
        } else {
            _ = self.operate(node, C::meet_deadline);
        }
    }

    /// Runs an operation, whose error is that of a failed write.
    pub(super) fn operate<T>(
        self: &Arc<Self>,
        node: &Arc<Node>,
        operation: impl FnOnce(&mut C, &mut Journal<'_, C>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        self.operate_on(&mut self.state.lock(), node, operation)
    }

    fn operate_on<T>(
        self: &Arc<Self>,
        state: &mut State<C>,
        node: &Arc<Node>,
        operation: impl FnOnce(&mut C, &mut Journal<'_, C>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        let (shard, end_offset) = state.as_mut().map_err(|code| *code)?;
        let mut journal = Journal { node, slot: self, now: now_ms(), end_offset: *end_offset };
        match operation(shard, &mut journal) {
            Ok(outcome) => {
                *end_offset = journal.end_offset;
                node.coordinators.wake_by(shard.deadline());
                Ok(outcome)
            }
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) => {
                *state = Err(ErrorCode::NOT_COORDINATOR);
                Err(ErrorCode::NOT_COORDINATOR)
            }
            Err(_) => {
                // The shard has run ahead of its log, and only the log is true.
                *state = Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
                self.reload_later(node);
                Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)
            }
        }
    }

    fn reload_later(&self, node: &Node) {
        let at = Some(now_ms() + RELOAD_PAUSE_MS);
        *self.reload_at.lock() = at;
        node.coordinators.wake_by(at);
    }

    fn start_reload(self: &Arc<Self>, node: &Arc<Node>) {
        let (slot, own) = (Arc::clone(self), Arc::clone(node));
        node.pools.cold_reads.spawn(move || slot.reload(&own));
    }

    fn reload(self: &Arc<Self>, node: &Arc<Node>) {
        let loaded = self.replay_log(node);
        if !self.is_current() {
            return self.retire();
        }
        if matches!(loaded, Err(LoadError::Log(LogError::Io { .. }))) {
            self.reload_later(node);
        }
        let mut state = self.state.lock();
        *state = loaded.map_err(|error| {
            tracing::error!("cannot coordinate one partition of {}: {error}", C::TOPIC);
            ErrorCode::COORDINATOR_NOT_AVAILABLE
        });
        _ = self.operate_on(&mut state, node, C::resume);
    }

    fn replay_log(&self, node: &Node) -> Result<(C, i64), LoadError> {
        let epoch =
            self.partition.read(-1, |it| it.leader_epoch()).map_err(LoadError::Partition)?;
        let mut shard = C::empty(node.view.load().settings.broker(), epoch);
        let mut decompressor = Decompressor::default();
        let mut next = 0;
        loop {
            let (reader, end_offset) = (self.partition)
                .read(-1, |replica| {
                    let log = replica.log();
                    (log.reader(next.max(log.start_offset())..log.end_offset()), log.end_offset())
                })
                .map_err(LoadError::Partition)?;
            let Some(reader) = reader else { return Ok((shard, end_offset)) };
            let bytes = match reader.read(LOAD_CHUNK_BYTES) {
                // Compaction has replaced the segment.
                Err(LogError::Removed) => continue,
                bytes => bytes.inspect_err(|error| _ = self.partition.report(error))?,
            };
            for batch in Batch::all(&bytes) {
                let checked = batch.and_then(|batch| batch.verify_checksum().map(|()| batch));
                let doubt =
                    |_: &_| _ = self.partition.lock().map(|mut replica| replica.doubt(next));
                let batch = checked.inspect_err(doubt)?;
                if batch.header.attributes.has(Attributes::CONTROL) {
                    batch.marker().into_iter().for_each(|marker| shard.replay_marker(marker));
                } else {
                    for record in batch.records(&mut decompressor)? {
                        shard.replay_record(&batch.header, &record?)?;
                    }
                }
                next = batch.header.next_offset();
            }
        }
    }
}
