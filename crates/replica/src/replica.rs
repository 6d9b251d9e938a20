//! Appending, and the high watermark that follows it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::task::{Poll, Waker};

use moldau_config::{FlushPolicy, TopicConfig};
use moldau_log::{Log, LogError, Recovery, SegmentPolicy, Storage, SyncJob, Synced};
use moldau_wire::batch::{Attributes, NO_TIMESTAMP};
use moldau_wire::{ErrorCode, Uuid};

use crate::producers::Producers;
use crate::waiters::Waiters;
use crate::{CheckedBatch, Rejection, WaiterId};

/// Which partition a replica holds.
#[derive(Debug, Clone, Copy)]
pub struct Identity<'a> {
    pub topic: &'a str,
    pub topic_id: Uuid,
    pub index: i32,
}

impl Identity<'_> {
    pub fn directory_name(&self) -> String {
        format!("{}-{}", self.topic, self.index)
    }
}

/// Where a batch lies in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    /// The batch is committed once the high watermark is here.
    pub end_offset: i64,
    /// -1 unless the broker stamped the batch.
    pub log_append_time: i64,
}

/// The leader and only replica of a partition.
///
/// After each change, the caller wakes [`take_woken`](Self::take_woken) and starts a sync if it can
/// [`claim_sync`](Self::claim_sync).
#[derive(Debug)]
pub struct Replica {
    pub(crate) log: Log,
    pub(crate) config: Arc<TopicConfig>,
    pub(crate) producers: Producers,
    pub(crate) leader_epoch: i32,
    pub(crate) high_watermark: i64,
    /// Where the log ended when producers were last expired.
    pub(crate) end_at_last_expiry: i64,
    /// Why the replica serves no more, once it does not.
    closed: Option<ErrorCode>,
    waiters: Waiters,
    sync_is_claimed: bool,
    /// When the first record arrived that no sync has been started for.
    unsynced_since: Option<i64>,
    jitter_seed: u64,
}

impl Replica {
    /// Recovers the partition. What a crash left unsynced is committed only once it is synced.
    pub fn open(
        storage: &Arc<Storage>,
        identity: Identity<'_>,
        config: Arc<TopicConfig>,
        leader_epoch: i32,
        now: i64,
    ) -> Result<(Self, Recovery), LogError> {
        let mut hasher = DefaultHasher::new();
        (identity.topic_id, identity.index).hash(&mut hasher);
        let jitter_seed = hasher.finish();

        let mut producers = Producers::default();
        let (name, policy) = (identity.directory_name(), segment_policy(&config, jitter_seed));
        let (log, recovery) =
            Log::open(storage, &name, identity.topic_id, &mut producers, &policy, now)?;
        let mut replica = Self {
            high_watermark: log.synced_offset(),
            end_at_last_expiry: log.start_offset(),
            unsynced_since: (log.synced_offset() < log.end_offset()).then_some(now),
            log,
            config: Arc::clone(&config),
            producers,
            leader_epoch,
            closed: None,
            waiters: Waiters::default(),
            sync_is_claimed: false,
            jitter_seed,
        };
        replica.update(config, leader_epoch);
        Ok((replica, recovery))
    }

    /// Takes on what the metadata now says.
    pub fn update(&mut self, config: Arc<TopicConfig>, leader_epoch: i32) {
        self.config = config;
        self.leader_epoch = leader_epoch;
        self.log.begin_epoch(leader_epoch);
        self.advance_high_watermark();
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn high_watermark(&self) -> i64 {
        self.high_watermark
    }

    /// Whether the replica may answer a client that believes in this leader epoch; -1 for any.
    pub fn check_serving(&self, leader_epoch: i32) -> Result<(), ErrorCode> {
        match self.closed {
            Some(reason) => Err(reason),
            None if leader_epoch == -1 || leader_epoch == self.leader_epoch => Ok(()),
            None if leader_epoch < self.leader_epoch => Err(ErrorCode::FENCED_LEADER_EPOCH),
            None => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
        }
    }

    /// Gives the batch its offsets and writes it. A retry gets the offsets of the original.
    pub fn append(&mut self, batch: &CheckedBatch<'_>, now: i64) -> Result<Appended, Rejection> {
        self.check_serving(-1)?;
        let mut header = batch.header;
        if header.size > self.config.segment_bytes as usize {
            let cause = "the batch is larger than a segment; raise the topic's segment.bytes";
            return Err(Rejection::new(ErrorCode::RECORD_LIST_TOO_LARGE, cause));
        }
        if let Some(earlier) = self.producers.check(&header, self.log.end_offset() == 0)? {
            return Ok(Appended {
                base_offset: earlier.base_offset,
                end_offset: earlier.last_offset + 1,
                log_append_time: append_time(header.attributes, earlier.timestamp),
            });
        }
        header.base_offset = self.log.end_offset();
        header.leader_epoch = self.leader_epoch;
        let written = self.log.append(&header, &batch.payload, &self.segment_policy(), now);
        written.map_err(|error| self.report(&error))?;
        self.producers.note(&header);
        self.unsynced_since.get_or_insert(now);
        self.advance_high_watermark();
        Ok(Appended {
            base_offset: header.base_offset,
            end_offset: header.next_offset(),
            log_append_time: append_time(header.attributes, header.max_timestamp),
        })
    }

    /// Ready once the high watermark has reached `offset`, or never can.
    pub fn poll_committed(
        &mut self,
        offset: i64,
        waiter: WaiterId,
        waker: &Waker,
    ) -> Poll<Result<(), ErrorCode>> {
        if self.high_watermark >= offset {
            return Poll::Ready(Ok(()));
        }
        self.check_serving(-1)?;
        self.waiters.add(waiter, offset, waker);
        Poll::Pending
    }

    pub fn stop_waiting(&mut self, waiter: WaiterId) {
        self.waiters.remove(waiter);
    }

    pub fn has_woken(&self) -> bool {
        self.waiters.any_up_to(self.high_watermark)
    }

    /// Those whose wait is over. Best woken once the replica's lock is released.
    pub fn take_woken(&mut self) -> impl Iterator<Item = Waker> {
        let reached = if self.closed.is_some() { i64::MAX } else { self.high_watermark };
        self.waiters.take_up_to(reached)
    }

    /// True if a sync is due and none is under way. The caller must then run
    /// [`begin_sync`](Self::begin_sync), as late as it can, and report with
    /// [`finish_sync`](Self::finish_sync).
    pub fn claim_sync(&mut self, now: i64) -> bool {
        let unsynced = self.log.end_offset() - self.log.synced_offset();
        if self.sync_is_claimed || self.closed.is_some() || unsynced == 0 {
            return false;
        }
        self.sync_is_claimed = self.high_watermark < self.log.end_offset()
            || unsynced >= self.config.flush_messages
            // Unsynced records with no time are those of a sync that could not be run.
            || self.unsynced_since.is_none_or(|since| now - since >= self.config.flush_ms);
        self.sync_is_claimed
    }

    pub fn begin_sync(&mut self) -> SyncJob {
        self.unsynced_since = None;
        self.log.begin_sync()
    }

    pub fn finish_sync(&mut self, outcome: Result<Synced, LogError>) {
        self.sync_is_claimed = false;
        match outcome {
            Ok(synced) if self.closed.is_none() => self.log.finish_sync(synced),
            Ok(_) => {}
            Err(error) => _ = self.report(&error),
        }
        self.advance_high_watermark();
    }

    /// Logs a failure of the log, takes the replica offline if the log can no longer be trusted,
    /// and gives the code for a client.
    pub fn report(&mut self, error: &LogError) -> ErrorCode {
        match error {
            _ if self.closed.is_some() => {}
            LogError::Failed { .. } => {
                tracing::error!("partition {} is offline: {error}", self.log.name());
                self.closed = Some(ErrorCode::KAFKA_STORAGE_ERROR);
            }
            _ => tracing::error!("partition {}: {error}", self.log.name()),
        }
        self.closed.unwrap_or(ErrorCode::KAFKA_STORAGE_ERROR)
    }

    /// Ends the replica, and moves its files to the trash.
    pub fn delete(&mut self) -> Result<(), LogError> {
        self.closed = Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        self.producers = Producers::default();
        self.log.delete()
    }

    pub(crate) fn segment_policy(&self) -> SegmentPolicy {
        segment_policy(&self.config, self.jitter_seed)
    }

    /// With no second machine to hold a record, `auto` asks for a sync just as `always` does.
    pub(crate) fn advance_high_watermark(&mut self) {
        let durable = match self.config.effective_flush_policy() {
            FlushPolicy::Auto | FlushPolicy::Always => self.log.synced_offset(),
            FlushPolicy::Background => self.log.end_offset(),
        };
        self.high_watermark = self.high_watermark.max(durable);
    }
}

fn append_time(attributes: Attributes, timestamp: i64) -> i64 {
    if attributes.has(Attributes::LOG_APPEND_TIME) { timestamp } else { NO_TIMESTAMP }
}

fn segment_policy(config: &TopicConfig, jitter_seed: u64) -> SegmentPolicy {
    let max_jitter = config.segment_jitter_ms.min(config.segment_ms) as u64;
    SegmentPolicy {
        max_bytes: config.segment_bytes as u32,
        max_ms: config.segment_ms - jitter_seed.checked_rem(max_jitter).unwrap_or(0) as i64,
        index_interval_bytes: config.index_interval_bytes as u32,
    }
}
