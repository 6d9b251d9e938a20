//! Dropping the start of a log. The files go, and the change lasts, with the next checkpoint.

use crate::Log;

impl Log {
    /// Drops the oldest segments below `limit` while each is older than `max_age_ms`, or the rest
    /// still hold `max_bytes`.
    pub fn apply_retention(
        &mut self,
        max_age_ms: Option<i64>,
        max_bytes: Option<u64>,
        limit: i64,
        now: i64,
    ) {
        let mut size = self.size();
        let mut start = self.start_offset;
        for segment in &self.segments {
            size -= segment.size();
            let age = now.saturating_sub(segment.summary.newest_time);
            let expired = max_age_ms.is_some_and(|max| age > max);
            let surplus = max_bytes.is_some_and(|max| size >= max);
            if segment.summary.end_offset > limit || !(expired || surplus) {
                break;
            }
            start = segment.summary.end_offset;
        }
        if start > self.start_offset {
            self.advance_start(start);
        }
    }

    /// Hides the records below `offset`, and drops the segments that hold nothing else.
    pub fn advance_start(&mut self, offset: i64) {
        assert!(offset <= self.end_offset);
        if offset <= self.start_offset {
            // The start may be from a checkpoint that a killed process had not yet made durable.
            if self.start_offset > 0 && self.progress.changes == 0 {
                self.progress.changes += 1;
            }
            return;
        }
        self.start_offset = offset;
        self.epochs.forget_before(offset);
        // An empty segment stays: its successor would have its name, and lose its file with it.
        let dropped = self
            .segments
            .partition_point(|segment| segment.summary.end_offset <= offset && segment.size() > 0);
        self.retired.extend(self.segments.drain(..dropped));
        self.progress.changes += 1;
    }
}
