//! What readers ask of a replica. They read nothing at or beyond the high watermark.

use moldau_log::{SegmentReader, TimeSearch};
use moldau_wire::ErrorCode;
use moldau_wire::messages::ActiveProducer;

use crate::Replica;
use crate::replica::Role;

impl Replica {
    /// A reader from `offset` on; `None` if nothing is committed there yet.
    pub fn reader(&self, offset: i64) -> Result<Option<SegmentReader>, ErrorCode> {
        self.reader_until(offset, self.high_watermark)
    }

    /// Like [`reader`](Self::reader), up to the last stable offset.
    pub fn stable_reader(&self, offset: i64) -> Result<Option<SegmentReader>, ErrorCode> {
        self.reader_until(offset, self.last_stable_offset())
    }

    fn reader_until(&self, offset: i64, end: i64) -> Result<Option<SegmentReader>, ErrorCode> {
        if !(self.log.start_offset()..=self.log.end_offset()).contains(&offset) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        Ok(self.log.reader(offset..end))
    }

    /// The largest known epoch not above `epoch`, and the offset at which it ended.
    pub fn end_of_epoch(&self, epoch: i32) -> Option<(i32, i64)> {
        self.log.epochs().end_of(epoch, self.log.end_offset())
    }

    /// For a reader that last saw `epoch` and asks for `offset`: where its history parts from ours,
    /// if it does.
    pub fn divergence(&self, epoch: i32, offset: i64) -> Result<Option<(i32, i64)>, ErrorCode> {
        let (known, end) = (self.end_of_epoch(epoch))
            .filter(|_| offset >= self.log.start_offset())
            .ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)?;
        Ok((known < epoch || end < offset).then_some((known, end)))
    }

    /// The high watermark, unless the last leader may have shown readers a higher one.
    pub fn latest_offset(&self) -> Result<i64, ErrorCode> {
        match &self.role {
            Role::Leader(leader) if self.high_watermark >= leader.epoch_start => {
                Ok(self.high_watermark)
            }
            _ => Err(ErrorCode::OFFSET_NOT_AVAILABLE),
        }
    }

    /// A search for the first record stamped `timestamp` or later.
    pub fn search_time(&self, timestamp: i64) -> TimeSearch {
        self.log.search_time(timestamp, self.log.start_offset()..self.high_watermark)
    }

    /// A search for the first record with the largest timestamp. As in Kafka, it also looks at
    /// deleted records whose segment is still there. What it finds may not be committed yet.
    pub fn search_max_timestamp(&self) -> Option<TimeSearch> {
        Some(self.log.search_time(self.log.max_timestamp()?, 0..self.log.end_offset()))
    }

    pub fn leader_epoch(&self) -> i32 {
        self.state.leader_epoch
    }

    pub fn active_producers(&self) -> Vec<ActiveProducer> {
        self.producers.describe(&self.transactions)
    }
}
