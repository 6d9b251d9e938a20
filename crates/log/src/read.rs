//! Finding batches by offset and records by time, without holding the log meanwhile.

use std::ops::Range;
use std::sync::Arc;

use moldau_wire::batch::{BatchHeader, HEADER_LEN};
use moldau_wire::compression::Decompressor;

use crate::disk::{Access, File};
use crate::index::Entry;
use crate::scan::{Scan, damaged_at};
use crate::segment::Segment;
use crate::{Log, LogError};

/// Covers the headers between two index entries, at the default interval, in one read.
const WINDOW_BYTES: usize = 4096 + HEADER_LEN;

impl Log {
    /// The segments that hold `offset` or anything later.
    pub(crate) fn segments_after(&self, offset: i64) -> &[Segment] {
        let before = self.segments.partition_point(|segment| segment.summary.end_offset <= offset);
        &self.segments[before..]
    }

    /// A reader of the batches from the one that holds `offsets.start`, or else the next, to the
    /// end of its segment or of `offsets`. `None` if there are none.
    pub fn reader(&self, offsets: Range<i64>) -> Option<SegmentReader> {
        if offsets.is_empty() {
            return None;
        }
        let segment = self.segments_after(offsets.start).first()?.clone();
        Some(SegmentReader { segment, offsets })
    }

    /// A search for the first record among `offsets` whose timestamp is `timestamp` or later.
    pub fn search_time(&self, timestamp: i64, offsets: Range<i64>) -> TimeSearch {
        let candidates = (self.segments_after(offsets.start).iter())
            .filter(|segment| segment.summary.max_timestamp >= timestamp);
        // The first may hold its matches only below the start of `offsets`; the second cannot.
        TimeSearch { segments: candidates.take(2).cloned().collect(), timestamp, offsets }
    }

    /// The largest timestamp in any segment, which may be below the start of the log.
    pub fn max_timestamp(&self) -> Option<i64> {
        let timestamps = self.segments.iter().map(|segment| segment.summary.max_timestamp);
        timestamps.max().filter(|&timestamp| timestamp >= 0)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct ReadLimits {
    pub max_bytes: usize,
    /// Take the first batch even if it is larger, so that a reader always makes progress.
    pub at_least_one_batch: bool,
}

/// Whole batches in a file, which stays open for as long as this lives.
#[derive(Debug, Clone)]
pub struct FileRange {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub len: usize,
    /// The batches hold no offset from this one on.
    pub end_offset: i64,
    /// More batches follow, but the next would exceed the limit on bytes.
    pub is_full: bool,
}

#[derive(Debug, Clone)]
pub struct SegmentReader {
    segment: Segment,
    offsets: Range<i64>,
}

impl SegmentReader {
    /// Whether the offsets go on in a later segment.
    pub fn has_more(&self) -> bool {
        self.segment.summary.end_offset < self.offsets.end
    }

    /// Finds the batches, reading only headers. The range is empty if the first does not fit.
    pub fn locate(&self, limits: ReadLimits, access: Access) -> Result<FileRange, LogError> {
        let Range { start: from, end: until } = self.offsets;
        let mut headers = Headers::new(&self.segment, access)?;
        let (start, first) = headers
            .seek(0, |entry| entry.offset <= from, |_, header| header.last_offset() >= from)?
            .ok_or_else(|| {
                let problem = format!("it ends before offset {from}");
                LogError::damaged(self.segment.files.log.path(), problem)
            })?;

        let least = if limits.at_least_one_batch { first.size } else { 0 };
        let max_end = start.saturating_add(limits.max_bytes.max(least) as u64);
        let size = self.segment.size();
        let excluded = if size <= max_end && self.segment.summary.end_offset <= until {
            None
        } else {
            headers.seek(
                start,
                |entry| entry.offset <= until && u64::from(entry.position) <= max_end.min(size),
                |position, header| {
                    header.last_offset() >= until || position + header.size as u64 > max_end
                },
            )?
        };
        let end = excluded.map_or(size, |(position, _)| position);
        let is_full = excluded.is_some_and(|(_, header)| header.last_offset() < until);
        let end_offset = excluded.map_or(self.segment.summary.end_offset, |(_, it)| it.base_offset);
        let len = (end - start) as usize;
        Ok(FileRange { file: headers.file, position: start, len, end_offset, is_full })
    }

    /// Copies out whole batches: one at least, and `max_bytes` if that allows more.
    pub fn read(&self, max_bytes: usize) -> Result<Vec<u8>, LogError> {
        let limits = ReadLimits { max_bytes, at_least_one_batch: true };
        let range = self.locate(limits, Access::Blocking)?;
        let mut bytes = vec![0; range.len];
        (range.file.read_at(range.position, &mut bytes, Access::Blocking))
            .map_err(|source| self.segment.files.log.error("read", source))?;
        Ok(bytes)
    }
}

/// Steps from header to header through a segment.
pub(crate) struct Headers<'a> {
    segment: &'a Segment,
    file: Arc<dyn File>,
    access: Access,
    window: [u8; WINDOW_BYTES],
    in_window: Range<u64>,
}

impl<'a> Headers<'a> {
    pub(crate) fn new(segment: &'a Segment, access: Access) -> Result<Self, LogError> {
        let file = segment.files.log.get(access)?;
        Ok(Self { segment, file, access, window: [0; WINDOW_BYTES], in_window: 0..0 })
    }

    /// The first batch from position `from` on that `is_goal`. The index skips what `is_before` it.
    pub(crate) fn seek(
        &mut self,
        from: u64,
        is_before: impl Fn(&Entry) -> bool,
        is_goal: impl Fn(u64, &BatchHeader) -> bool,
    ) -> Result<Option<(u64, BatchHeader)>, LogError> {
        let entry = self.segment.files.index.last(is_before, self.access)?;
        let mut position = entry.map_or(from, |entry| from.max(entry.position.into()));
        while position < self.segment.size() {
            let header = self.at(position)?;
            if is_goal(position, &header) {
                return Ok(Some((position, header)));
            }
            position += header.size as u64;
        }
        Ok(None)
    }

    pub(crate) fn at(&mut self, position: u64) -> Result<BatchHeader, LogError> {
        let (log, size) = (&self.segment.files.log, self.segment.size());
        if position < self.in_window.start || position + HEADER_LEN as u64 > self.in_window.end {
            let end = size.min(position + WINDOW_BYTES as u64);
            let bytes = &mut self.window[..(end - position) as usize];
            (self.file.read_at(position, bytes, self.access))
                .map_err(|source| log.error("read", source))?;
            self.in_window = position..end;
        }
        let Range { start, end } = self.in_window;
        let bytes = &self.window[(position - start) as usize..(end - start) as usize];
        let header =
            BatchHeader::parse(bytes).map_err(|error| damaged_at(log, position, &error))?;
        if position + header.size as u64 > size {
            let problem = format!("the batch at byte {position} runs past its end");
            return Err(LogError::damaged(log.path(), problem));
        }
        Ok(header)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimedOffset {
    pub offset: i64,
    pub timestamp: i64,
    pub leader_epoch: i32,
}

/// Waits for the disk and decompresses.
#[derive(Debug)]
#[must_use]
pub struct TimeSearch {
    segments: Vec<Segment>,
    timestamp: i64,
    offsets: Range<i64>,
}

impl TimeSearch {
    pub fn run(self) -> Result<Option<TimedOffset>, LogError> {
        for segment in &self.segments {
            if let Some(found) = self.search(segment)? {
                return Ok(Some(found).filter(|found| found.offset < self.offsets.end));
            }
        }
        Ok(None)
    }

    fn search(&self, segment: &Segment) -> Result<Option<TimedOffset>, LogError> {
        let (log, from) = (&segment.files.log, self.offsets.start);
        let mut headers = Headers::new(segment, Access::Blocking)?;
        let mut decompressor = Decompressor::default();
        let mut next = 0;
        while let Some((position, header)) = headers.seek(
            next,
            |entry| entry.max_timestamp_before < self.timestamp || entry.offset <= from,
            |_, header| header.max_timestamp >= self.timestamp && header.last_offset() >= from,
        )? {
            next = position + header.size as u64;
            let damaged = |error| damaged_at(log, position, &error);
            let mut scan = Scan::new(log, position..next)?;
            let Some(batch) = scan.next()? else { break };
            for record in batch.records(&mut decompressor).map_err(damaged)? {
                let record = record.map_err(damaged)?;
                if record.timestamp >= self.timestamp && record.offset >= from {
                    let (offset, timestamp) = (record.offset, record.timestamp);
                    return Ok(Some(TimedOffset {
                        offset,
                        timestamp,
                        leader_epoch: header.leader_epoch,
                    }));
                }
            }
        }
        Ok(None)
    }
}
