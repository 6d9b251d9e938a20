//! Keeping only the newest record of each key.
//!
//! A pass notes the newest offset of each key in the dirty part of the log, for as many keys as its
//! memory holds, and then rewrites the segments up to there, oldest first. That order matters: a
//! tombstone goes only after every value that it deletes, and a marker only after its records.

mod guards;
mod newest_offsets;
mod pass;
mod sieve;

pub use guards::Guards;
pub use pass::Compaction;

use crate::segment::{Segment, SegmentId};
use crate::{Log, SegmentPolicy};

#[derive(Debug, Clone, Copy)]
pub struct CompactionPolicy {
    pub segments: SegmentPolicy,
    pub min_dirty_ratio: f64,
    /// How long a record is safe from compaction.
    pub min_lag_ms: i64,
    /// How long a record may wait for compaction.
    pub max_lag_ms: i64,
    /// How long a tombstone stays after its first compaction.
    pub delete_retention_ms: i64,
    /// For the table of keys. A log with more keys takes several passes.
    pub memory_bytes: usize,
    /// Keys are compared by a 128-bit hash, so this must be unknown to whoever chooses them.
    pub hash_secret: u128,
}

/// Segments and the one that replaces them, for [`Log::install`].
#[derive(Debug)]
#[must_use]
pub struct Rewritten {
    sources: Vec<SegmentId>,
    /// Empty if nothing survived.
    output: Segment,
    /// Set when the pass is complete.
    clean_offset: Option<i64>,
    cleaned_to: i64,
}

impl Rewritten {
    /// Once this is installed, no aborted record lies below this offset.
    pub fn cleaned_to(&self) -> i64 {
        self.cleaned_to
    }
}

impl Log {
    /// A pass over the closed segments below `limit`, if the policy calls for one.
    ///
    /// No transaction may be undecided below `limit`. The first batch of each leader epoch stays,
    /// even if empty: a follower learns in no other way where the epoch before it ended.
    pub fn begin_compaction(
        &mut self,
        policy: &CompactionPolicy,
        limit: i64,
        guards: impl FnOnce() -> Guards,
        now: i64,
    ) -> Option<Compaction> {
        let is_overdue = |segment: &Segment| {
            segment.size() > 0 && now.saturating_sub(segment.summary.first_time) > policy.max_lag_ms
        };
        if self.active().is_some_and(is_overdue) {
            self.last_is_active = false;
        }
        let closed = &self.segments[..self.segments.len() - usize::from(self.active().is_some())];
        let is_dirty = |segment: &Segment| segment.summary.end_offset > self.clean_offset;
        let is_ready = |segment: &Segment| {
            let age = now.saturating_sub(segment.summary.newest_time);
            let too_young = policy.min_lag_ms > 0 && age < policy.min_lag_ms && is_dirty(segment);
            segment.summary.end_offset <= limit && !too_young
        };
        let ready = &closed[..closed.iter().take_while(|segment| is_ready(segment)).count()];
        let dirty = &ready[ready.partition_point(|segment| !is_dirty(segment))..];

        let size = |segments: &[Segment]| segments.iter().map(Segment::size).sum::<u64>() as f64;
        let is_due = (!dirty.is_empty() && size(dirty) >= size(ready) * policy.min_dirty_ratio)
            || dirty.first().is_some_and(is_overdue)
            || ready.iter().any(|segment| segment.summary.delete_horizon <= now);
        let dirty_from = self.clean_offset.max(self.start_offset);
        is_due.then(|| {
            let mut guards = guards();
            guards.pinned.extend(self.epochs.boundaries());
            Compaction::new(ready.to_vec(), dirty_from, guards, *policy, now)
        })
    }

    /// Puts a rewritten segment in the place of its sources. It lasts from the next checkpoint on.
    ///
    /// Returns false if retention took some of them meanwhile, or the log was cut; the pass must
    /// then be dropped.
    pub fn install(&mut self, rewritten: Rewritten) -> bool {
        let Rewritten { sources, output, clean_offset, .. } = rewritten;
        if output.files.log.directory.is_superseded() {
            // The cut has removed its file, and the name may belong to another by now.
            return false;
        }
        self.progress.changes += 1;
        let Ok(first) = self.segments.binary_search_by_key(&sources[0], |kept| kept.summary.id)
        else {
            self.retired.push(output);
            return false;
        };
        // Retention takes segments only from the front, so the others are there too.
        self.retired.extend(self.segments.drain(first..first + sources.len()));
        if output.size() > 0 {
            self.segments.insert(first, output);
        } else {
            self.retired.push(output);
        }
        self.clean_offset = clean_offset.unwrap_or(self.clean_offset);
        true
    }
}
