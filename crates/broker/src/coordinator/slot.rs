//! One shard and its partition: loading the one from the other, and writing back.

use std::sync::Arc;

use moldau_groups::{Config, Effects, Record, Reply, Shard};
use moldau_log::LogError;
use moldau_replica::{CheckedBatch, Mark, WaiterId};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Batch, BatchBuilder, BatchError};
use moldau_wire::compression::Decompressor;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::topics_of;
use crate::clock::now_ms;
use crate::node::Node;
use crate::partition::Partition;

/// What fails now, such as a full disk, would fail again at once.
const RELOAD_PAUSE_MS: i64 = 500;
const LOAD_CHUNK_BYTES: usize = 1 << 20;
/// The most that a record adds to its key and value.
const RECORD_OVERHEAD: usize = 32;

/// Takes a reply, and the offset up to which the log must be committed before it is sent.
pub(crate) type Waiter = oneshot::Sender<(Reply, i64)>;

/// Room for the generation of a group with thousands of members, if a segment can hold that.
pub(super) fn max_batch_bytes(segment_bytes: i32) -> usize {
    (segment_bytes as usize).min(8 << 20)
}

pub(super) struct Slot {
    partition: Arc<Partition>,
    /// The start of the log, under the leadership that the slot was made for.
    origin: Mark,
    config: Config,
    /// The shard and the end of the log that it reflects, or what to tell clients in its absence.
    state: Mutex<Result<(Shard<Waiter>, i64), ErrorCode>>,
    /// When to load the shard again, after a failure.
    reload_at: Mutex<Option<i64>>,
}

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("its partition answers {0}")]
    Partition(ErrorCode),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Record(#[from] moldau_groups::ReplayError),
}

impl Slot {
    /// `None` unless this broker leads the partition.
    pub(super) fn load(
        node: &Arc<Node>,
        partition: &Arc<Partition>,
        config: &Config,
    ) -> Option<Arc<Self>> {
        let (origin, size) =
            partition.read(-1, |replica| (replica.mark(0), replica.log().size())).ok()?;
        let (partition, config) = (Arc::clone(partition), config.clone());
        let state = Mutex::new(Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
        let slot = Arc::new(Self { partition, origin, config, state, reload_at: Mutex::new(None) });
        // A small log loads in less time than a client takes to be told to come back.
        if size > LOAD_CHUNK_BYTES as u64 {
            slot.start_reload(node);
        } else {
            slot.reload(node);
        }
        Some(slot)
    }

    pub(super) fn is_for(&self, partition: &Arc<Partition>) -> bool {
        Arc::ptr_eq(&self.partition, partition)
            && partition.read(-1, |replica| replica.mark(0)) == Ok(self.origin)
    }

    pub(super) async fn committed(&self, offset: i64, waiter: WaiterId) -> Result<(), ErrorCode> {
        let mut mark = self.origin;
        mark.offset = offset;
        self.partition.committed(mark, waiter).await
    }

    pub(super) fn retire(&self) {
        *self.state.lock() = Err(ErrorCode::NOT_COORDINATOR);
    }

    pub(super) fn next_deadline(&self) -> Option<i64> {
        let reload_at = *self.reload_at.lock();
        reload_at.or_else(|| self.state.lock().as_ref().ok()?.0.next_deadline())
    }

    /// Does what is due at [`next_deadline`](Self::next_deadline).
    pub(super) fn tick(self: &Arc<Self>, node: &Arc<Node>, now: i64) {
        if self.reload_at.lock().take_if(|at| *at <= now).is_some() {
            self.start_reload(node);
        } else {
            _ = self.operate(node, |shard| shard.tick(now));
        }
    }

    /// Runs an operation, appends its records and hands out its replies.
    pub(super) fn operate(
        self: &Arc<Self>,
        node: &Arc<Node>,
        operation: impl FnOnce(&mut Shard<Waiter>) -> Effects<Waiter>,
    ) -> Result<(), ErrorCode> {
        let mut state = self.state.lock();
        let (shard, end_offset) = state.as_mut().map_err(|code| *code)?;
        let Effects { records, replies } = operation(shard);
        if let Err(code) = self.append(&records, end_offset) {
            if code == ErrorCode::NOT_LEADER_OR_FOLLOWER {
                *state = Err(ErrorCode::NOT_COORDINATOR);
                return Err(ErrorCode::NOT_COORDINATOR);
            }
            // The shard has run ahead of its log, and only the log is true.
            *state = Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
            self.reload_later(node);
            return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        }
        let (end_offset, deadline) = (*end_offset, shard.next_deadline());
        drop(state);
        replies.into_iter().for_each(|(waiter, reply)| _ = waiter.send((reply, end_offset)));
        node.groups.wake_by(deadline);
        Ok(())
    }

    /// Records that must be atomic fit one batch; the shard sees to that.
    fn append(&self, records: &[Record], end_offset: &mut i64) -> Result<(), ErrorCode> {
        let mut records = records.iter().peekable();
        while records.peek().is_some() {
            let (now, mut builder) = (now_ms(), BatchBuilder::default());
            while let Some(Record { key, value }) = records.next_if(|Record { key, value }| {
                let size = RECORD_OVERHEAD + key.len() + value.as_ref().map_or(0, Vec::len);
                builder.record_count() == 0
                    || builder.uncompressed_size() + size <= self.config.max_batch_bytes
            }) {
                builder.push(now, Some(key), value.as_deref(), &[]);
            }
            let batch = CheckedBatch::own(builder);
            let appended =
                self.partition.change(now, |replica| match replica.mark(0) == self.origin {
                    true => replica.append(&batch, now),
                    // Another broker has led meanwhile, and the shard knows nothing of what it wrote.
                    false => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER.into()),
                })?;
            *end_offset = appended.map_err(|rejection| rejection.code)?.end.offset;
        }
        Ok(())
    }

    fn reload_later(&self, node: &Node) {
        let at = Some(now_ms() + RELOAD_PAUSE_MS);
        *self.reload_at.lock() = at;
        node.groups.wake_by(at);
    }

    fn start_reload(self: &Arc<Self>, node: &Arc<Node>) {
        let (slot, own) = (Arc::clone(self), Arc::clone(node));
        node.pools.cold_reads.spawn(move || slot.reload(&own));
    }

    fn reload(self: &Arc<Self>, node: &Arc<Node>) {
        let loaded = self.replay_log();
        if !self.is_for(&self.partition) {
            return self.retire();
        }
        let may_pass = matches!(loaded, Err(LoadError::Log(LogError::Io { .. })));
        *self.state.lock() = loaded.map_err(|error| {
            tracing::error!("the groups of one offsets partition are unavailable: {error}");
            ErrorCode::COORDINATOR_NOT_AVAILABLE
        });
        if may_pass {
            return self.reload_later(node);
        }
        // Topics may have been deleted while nobody was there to drop their offsets.
        _ = self.operate(node, |shard| shard.topics_deleted(topics_of(&node.view.load())));
    }

    fn replay_log(&self) -> Result<(Shard<Waiter>, i64), LoadError> {
        let mut shard = Shard::new(self.config.clone(), fastrand::u64(..));
        let mut decompressor = Decompressor::default();
        let mut next = 0;
        loop {
            let (reader, end_offset) = (self.partition)
                .read(-1, |replica| {
                    let log = replica.log();
                    (log.reader(next.max(log.start_offset())..log.end_offset()), log.end_offset())
                })
                .map_err(LoadError::Partition)?;
            let Some(reader) = reader else {
                shard.loaded(now_ms());
                return Ok((shard, end_offset));
            };
            let bytes = match reader.read(LOAD_CHUNK_BYTES) {
                // Compaction has replaced the segment.
                Err(LogError::Removed) => continue,
                bytes => bytes?,
            };
            for batch in Batch::all(&bytes) {
                let batch = batch?;
                batch.verify_checksum()?;
                for record in batch.records(&mut decompressor)? {
                    let record = record?;
                    shard.replay(record.key.unwrap_or_default(), record.value)?;
                }
                next = batch.header.next_offset();
            }
        }
    }
}
