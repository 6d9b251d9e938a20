//! Finding the sound batches in a file that has damage among them.

use std::ops::Range;

use moldau_wire::batch::{Batch, BatchHeader, HEADER_LEN};

use crate::LogError;
use crate::disk::Access;
use crate::file_cache::CachedFile;
use crate::scan::Scan;
use crate::scrub::lies_within;

const SEARCH_STEP: usize = 64 << 10;

/// A stretch of a segment's file.
pub(super) struct Salvage<'a> {
    pub(super) log: &'a CachedFile,
    pub(super) size: u64,
    /// What the next batch must lie within.
    pub(super) offsets: Range<i64>,
    /// The size and the end offset that the checkpoint knows of. The file may have grown since.
    pub(super) known: (u64, i64),
}

impl Salvage<'_> {
    /// Gives `keep` each sound batch and its position.
    pub(super) fn run(&mut self, mut keep: impl FnMut(u64, &Batch<'_>)) -> Result<(), LogError> {
        let mut position = 0;
        while position < self.size {
            let mut scan = Scan::new(self.log, position..self.size)?;
            while let Some(batch) = unless_damaged(scan.next())?.flatten() {
                let (header, end) = (&batch.header, position + batch.header.size as u64);
                if lies_within(header, &self.offsets) && !self.has_leapt(header, end)? {
                    keep(position, &batch);
                    self.offsets.start = header.next_offset();
                }
                position = end;
            }
            position = self.next_batch_after(position)?;
        }
        Ok(())
    }

    /// Whether the gap before a batch comes from damage to its offset, as shown by the checkpoint
    /// or the next batch. Believing it would put every later batch out of place.
    fn has_leapt(&self, header: &BatchHeader, end: u64) -> Result<bool, LogError> {
        if header.base_offset == self.offsets.start {
            return Ok(false);
        }
        if end <= self.known.0 && header.next_offset() > self.known.1 {
            return Ok(true);
        }
        let rightful_end = self.offsets.start + i64::from(header.last_offset_delta) + 1;
        let overlap = rightful_end..header.next_offset();
        Ok(self.header_at(end)?.is_some_and(|next| overlap.contains(&next.base_offset)))
    }

    /// Where sound batches go on after the damaged one at `position`.
    fn next_batch_after(&self, position: u64) -> Result<u64, LogError> {
        // Its own length first, since a search may be misled by a record that holds a batch.
        if let Some(header) = self.header_at(position)? {
            let end = position + header.size as u64;
            if end == self.size || self.is_sound_at(end)? {
                return Ok(end);
            }
        }
        for start in (position + 1..self.size).step_by(SEARCH_STEP) {
            let Some(bytes) = self.read(start, SEARCH_STEP + HEADER_LEN)? else { continue };
            for (at, window) in (start..).zip(bytes.windows(HEADER_LEN).take(SEARCH_STEP)) {
                let is_plausible = BatchHeader::parse(window).is_ok_and(|header| {
                    lies_within(&header, &self.offsets) && at + header.size as u64 <= self.size
                });
                if is_plausible && self.is_sound_at(at)? {
                    return Ok(at);
                }
            }
        }
        Ok(self.size)
    }

    fn is_sound_at(&self, position: u64) -> Result<bool, LogError> {
        let mut scan = Scan::new(self.log, position.min(self.size)..self.size)?;
        Ok(unless_damaged(scan.next())?.flatten().is_some())
    }

    fn header_at(&self, position: u64) -> Result<Option<BatchHeader>, LogError> {
        Ok(self.read(position, HEADER_LEN)?.and_then(|bytes| BatchHeader::parse(&bytes).ok()))
    }

    /// `None` where the disk cannot be read.
    fn read(&self, position: u64, max_len: usize) -> Result<Option<Vec<u8>>, LogError> {
        let mut bytes = vec![0; self.size.saturating_sub(position).min(max_len as u64) as usize];
        let read = self.log.get(Access::Blocking)?.read_at(position, &mut bytes, Access::Blocking);
        unless_damaged(read.map(|()| bytes).map_err(|source| self.log.error("read", source)))
    }
}

pub(super) fn unless_damaged<T>(outcome: Result<T, LogError>) -> Result<Option<T>, LogError> {
    match outcome.map_err(LogError::unreadable_as_damage) {
        Err(LogError::Damaged { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
