//! Taking another cluster's batches with their offsets, as a leader.

use moldau_wire::ErrorCode;
use moldau_wire::batch::{Batch, BatchHeader};

use crate::{Mark, Rejection, Replica};

/// Leaves room for any batch's length.
const MAX_OFFSET: i64 = i64::MAX / 2;

impl Replica {
    /// Appends those of `batches` that lie past the end, in this leader's epoch, and then makes the
    /// log reach `end_offset`. Their checksums have been verified. Returns the log's end.
    pub fn import(
        &mut self,
        batches: &[Batch<'_>],
        end_offset: i64,
        now: i64,
    ) -> Result<Mark, Rejection> {
        self.check_importing()?;
        self.check_room()?;
        let leader_epoch = self.state.leader_epoch;
        for batch in batches {
            let (header, end) =
                (BatchHeader { leader_epoch, ..batch.header }, self.log.end_offset());
            let is_sound =
                (0..MAX_OFFSET).contains(&header.base_offset) && header.last_offset_delta >= 0;
            if is_sound && header.base_offset >= end {
                self.write_placed(&header, batch.payload(), batch.marker(), now)?;
            } else if !is_sound || header.next_offset() > end {
                let cause = format!(
                    "the batch at offset {} does not continue a log that ends at {end}",
                    header.base_offset
                );
                return Err(Rejection::new(ErrorCode::OFFSET_OUT_OF_RANGE, cause));
            }
        }
        // Followers learn of an offset only from a batch. Readers pass over an empty one.
        if (self.log.end_offset() + 1..MAX_OFFSET).contains(&end_offset) {
            let mut filler = BatchHeader {
                base_offset: end_offset - 1,
                last_offset_delta: 0,
                leader_epoch,
                ..BatchHeader::default()
            };
            filler.seal(&[]);
            self.write_placed(&filler, &[], None, now)?;
        }
        Ok(self.mark(self.log.end_offset()))
    }

    /// Hides the committed records below `offset`, whatever the cleanup policy. Returns whether it has
    /// hidden any, which lasts from the next checkpoint on.
    pub fn import_start(&mut self, offset: i64) -> Result<bool, Rejection> {
        self.check_importing()?;
        let (old, new) = (self.log.start_offset(), offset.min(self.high_watermark));
        if new > old {
            self.log.advance_start(new);
            self.waiters.wake_followers();
        }
        Ok(new > old)
    }

    fn check_importing(&self) -> Result<(), Rejection> {
        self.check_enough_replicas()?;
        let cause = "the topic has no `migration.source`, so producers choose its offsets";
        self.config
            .is_migrating()
            .then_some(())
            .ok_or_else(|| Rejection::new(ErrorCode::POLICY_VIOLATION, cause))
    }
}
