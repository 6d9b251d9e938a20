//! Reading a segment's batches in order, each checked against its checksum.

use std::ops::Range;
use std::sync::Arc;

use moldau_wire::batch::{Batch, BatchError, BatchHeader, HEADER_LEN};

use crate::LogError;
use crate::disk::{Access, File};
use crate::file_cache::CachedFile;

const READ_AHEAD: usize = 256 << 10;

pub(crate) struct Scan<'a> {
    source: &'a CachedFile,
    file: Arc<dyn File>,
    unread: Range<u64>,
    buffer: Vec<u8>,
    /// How much of `buffer` has been handed out.
    consumed: usize,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(source: &'a CachedFile, range: Range<u64>) -> Result<Self, LogError> {
        let file = source.get(Access::Blocking)?;
        Ok(Self { source, file, unread: range, buffer: Vec::new(), consumed: 0 })
    }

    /// Bytes that are not a whole, sound batch are [`LogError::Damaged`].
    pub(crate) fn next(&mut self) -> Result<Option<Batch<'_>>, LogError> {
        let buffered = self.buffer.len() - self.consumed;
        if buffered == 0 && self.unread.is_empty() {
            return Ok(None);
        }
        let (source, position) = (self.source, self.unread.start - buffered as u64);
        let damaged = |error| damaged_at(source, position, &error);

        self.fill(HEADER_LEN)?;
        let size = BatchHeader::parse(&self.buffer[self.consumed..]).map_err(damaged)?.size;
        let found = (self.unread.end - position) as usize;
        if size > found {
            return Err(damaged(BatchError::Truncated { needed: size, found }));
        }
        self.fill(size)?;
        let batch = Batch::parse(&self.buffer[self.consumed..]).map_err(damaged)?;
        batch.verify_checksum().map_err(damaged)?;
        self.consumed += size;
        Ok(Some(batch))
    }

    /// Buffers `wanted` bytes, or as many as are left.
    fn fill(&mut self, wanted: usize) -> Result<(), LogError> {
        let buffered = self.buffer.len() - self.consumed;
        if buffered >= wanted || self.unread.is_empty() {
            return Ok(());
        }
        self.buffer.copy_within(self.consumed.., 0);
        self.consumed = 0;
        let left = (self.unread.end - self.unread.start) as usize;
        let more = (wanted - buffered).max(READ_AHEAD).min(left);
        self.buffer.resize(buffered + more, 0);
        self.file
            .read_at(self.unread.start, &mut self.buffer[buffered..], Access::Blocking)
            .map_err(|source| self.source.error("read", source))?;
        self.unread.start += more as u64;
        Ok(())
    }
}

pub(crate) fn damaged_at(file: &CachedFile, position: u64, error: &BatchError) -> LogError {
    LogError::damaged(file.path(), format!("at byte {position}, {error}"))
}
