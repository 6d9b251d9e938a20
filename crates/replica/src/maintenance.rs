//! Retention, compaction and checkpoints, as the topic's settings ask for them.

use moldau_log::{
    CheckpointJob, Checkpointed, Compaction, CompactionPolicy, Guards, LogError, Rewritten,
};
use moldau_wire::ErrorCode;

use crate::{Replica, stored};

/// With this much synced since the last checkpoint, another is cheaper than rereading it.
const CHECKPOINT_AFTER_BYTES: u64 = 4 << 20;

impl Replica {
    pub fn apply_retention(&mut self, now: i64) {
        // A copy starts where its original does.
        if self.config.cleanup_policy.delete
            && !self.config.is_migrating()
            && self.check_open().is_ok()
        {
            let max_age = Some(self.config.retention_ms).filter(|&ms| ms >= 0);
            let max_bytes = self.config.retention_bytes.try_into().ok();
            let start_offset = self.log.start_offset();
            self.log.apply_retention(max_age, max_bytes, self.last_stable_offset(), now);
            if self.log.start_offset() > start_offset {
                // A leader sends consumers only to followers that it knows to hold their offset.
                self.waiters.wake_followers();
            }
        }
        self.transactions.forget_aborts_before(self.log.start_offset());
    }

    /// Hides the records below `offset`, or all of them for -1, and returns the log's new start.
    /// That lasts from the next checkpoint on.
    pub fn delete_records(&mut self, offset: i64) -> Result<i64, ErrorCode> {
        self.check_leading(-1)?;
        let policy = self.config.cleanup_policy;
        if policy.compact && !policy.delete {
            return Err(ErrorCode::POLICY_VIOLATION);
        }
        let offset = if offset == -1 { self.high_watermark } else { offset };
        if !(0..=self.high_watermark).contains(&offset) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        self.log.advance_start(offset);
        self.waiters.wake_followers();
        Ok(self.log.start_offset())
    }

    /// Forgets the producers that have been silent for `after_ms`, by their own timestamps. One
    /// that wrote since the last call stays, so that replaying old records keeps its retries safe.
    pub fn expire_producers(&mut self, after_ms: i64, now: i64) {
        self.producers.expire(now - after_ms, self.end_at_last_expiry, &self.transactions);
        self.end_at_last_expiry = self.log.end_offset();
    }

    /// Whether a checkpoint should not wait for its interval.
    pub fn wants_checkpoint(&self) -> bool {
        let is_being_synced = self.log.synced_offset() >= self.high_watermark;
        self.log.has_changed_segments()
            || (is_being_synced && self.log.bytes_since_checkpoint() >= CHECKPOINT_AFTER_BYTES)
    }

    /// `None` if the last checkpoint is still right.
    pub fn begin_checkpoint(&mut self) -> Result<Option<CheckpointJob>, ErrorCode> {
        self.check_open()?;
        Ok(self.log.begin_checkpoint(|| {
            stored::encode(&self.producers, &self.transactions, self.high_watermark)
        }))
    }

    pub fn finish_checkpoint(
        &mut self,
        outcome: Result<Checkpointed, LogError>,
    ) -> Result<(), ErrorCode> {
        let done = outcome.map_err(|error| self.report(&error))?;
        self.check_open()?;
        self.log.finish_checkpoint(done);
        self.note_sync();
        Ok(())
    }

    /// A pass of compaction, if one is due. `hash_secret` must be random.
    pub fn begin_compaction(
        &mut self,
        memory_bytes: usize,
        hash_secret: u128,
        now: i64,
    ) -> Option<Compaction> {
        // A copy stays whole until it has been compared with its source.
        if !self.config.cleanup_policy.compact
            || self.config.is_migrating()
            || self.check_open().is_err()
        {
            return None;
        }
        let policy = CompactionPolicy {
            segments: self.segment_policy(),
            min_dirty_ratio: self.config.min_cleanable_dirty_ratio,
            min_lag_ms: self.config.min_compaction_lag_ms,
            max_lag_ms: self.config.max_compaction_lag_ms,
            delete_retention_ms: self.config.delete_retention_ms,
            memory_bytes,
            hash_secret,
        };
        let limit = self.last_stable_offset();
        let guards = || Guards {
            pinned: self.producers.telling_offsets(),
            aborted: self.transactions.aborted_spans().collect(),
            keeps_markers: self.state.isr.len() < self.state.replicas.len(),
        };
        self.log.begin_compaction(&policy, limit, guards, now)
    }

    /// Returns false if the pass must be dropped.
    pub fn install(&mut self, rewritten: Rewritten) -> bool {
        let cleaned_to = rewritten.cleaned_to();
        let is_installed = self.check_open().is_ok() && self.log.install(rewritten);
        if is_installed {
            // Or a reader would wait for a marker that a later pass removes.
            self.transactions.forget_aborts_before(cleaned_to);
        }
        is_installed
    }
}
