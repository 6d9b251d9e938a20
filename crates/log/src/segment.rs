//! A file of consecutive batches, and its index.

use std::sync::Arc;

use moldau_wire::batch::{BatchHeader, NO_TIMESTAMP};
use moldau_wire::wire_structs;

use crate::LogError;
use crate::directory::Directory;
use crate::disk::Access;
use crate::file_cache::CachedFile;
use crate::index::{Entry, Index};
use crate::runway::Runway;

pub(crate) const LOG_SUFFIX: &str = ".log";
/// Not `.index`, which Kafka's tools would read as their own format.
pub(crate) const INDEX_SUFFIX: &str = ".idx";

wire_structs! {
    #[derive(Copy, PartialOrd, Ord)]
    pub(crate) struct SegmentId {
        /// Where the log ended when the segment began, so that a lost tail shows as a gap.
        base_offset: i64,
        /// How often compaction has rewritten it. Only after a cut is a name used again.
        generation: u32,
    }

    /// All that the log knows of a segment without opening it. Checkpoints store it.
    #[derive(Copy)]
    pub(crate) struct Summary {
        id: SegmentId,
        end_offset: i64,
        size: u32,
        max_timestamp: i64 = NO_TIMESTAMP,
        /// Times for rolling and retention: a batch's timestamp, or else its arrival.
        first_time: i64,
        newest_time: i64,
        index_entries: u32,
        last_indexed_position: u32,
        /// When compaction may next drop a tombstone here.
        delete_horizon: i64 = i64::MAX,
    }
}

impl SegmentId {
    pub(crate) fn file_name(self, suffix: &str) -> String {
        match self.generation {
            0 => format!("{:020}{suffix}", self.base_offset),
            generation => format!("{:020}.{generation}{suffix}", self.base_offset),
        }
    }

    /// The segment whose batches or index the file holds.
    pub(crate) fn of_file(file_name: &str) -> Option<Self> {
        Self::parse(file_name, LOG_SUFFIX).or_else(|| Self::parse(file_name, INDEX_SUFFIX))
    }

    pub(crate) fn parse(file_name: &str, suffix: &str) -> Option<Self> {
        let stem = file_name.strip_suffix(suffix)?;
        let (base_offset, generation) = stem.split_once('.').unwrap_or((stem, "0"));
        let id =
            Self { base_offset: base_offset.parse().ok()?, generation: generation.parse().ok()? };
        (id.file_name(suffix) == file_name).then_some(id)
    }
}

impl Summary {
    pub(crate) fn empty(id: SegmentId) -> Self {
        Self { id, end_offset: id.base_offset, ..Self::default() }
    }

    /// Accounts for a batch in all but the index.
    pub(crate) fn note_batch(&mut self, header: &BatchHeader, now: i64) {
        let time = time_of(header, now);
        if self.size == 0 {
            self.first_time = time;
        }
        self.newest_time = self.newest_time.max(time);
        // A batch that compaction has emptied keeps a timestamp that no search could find.
        if header.record_count > 0 {
            self.max_timestamp = self.max_timestamp.max(header.max_timestamp);
        }
        self.delete_horizon = self.delete_horizon.min(header.delete_horizon().unwrap_or(i64::MAX));
        self.end_offset = header.next_offset();
        self.size += header.size as u32;
    }
}

/// A clone is a snapshot: it sees the batches that were there when it was taken.
#[derive(Debug, Clone)]
pub(crate) struct Segment {
    pub(crate) summary: Summary,
    pub(crate) files: Arc<SegmentFiles>,
    pub(crate) runway: Runway,
}

#[derive(Debug)]
pub(crate) struct SegmentFiles {
    pub(crate) log: CachedFile,
    pub(crate) index: Index,
}

impl Segment {
    /// A segment whose files hold what `summary` says.
    pub(crate) fn existing(directory: &Arc<Directory>, summary: Summary) -> Self {
        let file = |suffix| CachedFile::new(directory, summary.id.file_name(suffix));
        let index = Index::new(file(INDEX_SUFFIX), summary.index_entries as usize);
        let files = Arc::new(SegmentFiles { log: file(LOG_SUFFIX), index });
        Self { summary, files, runway: Runway::default() }
    }

    pub(crate) fn create(directory: &Arc<Directory>, id: SegmentId) -> Result<Self, LogError> {
        let segment = Self::existing(directory, Summary::empty(id));
        segment.files.log.create()?;
        Ok(segment)
    }

    pub(crate) fn size(&self) -> u64 {
        self.summary.size.into()
    }

    /// Writes a batch at the end, or leaves the file as it was.
    pub(crate) fn append(
        &mut self,
        header: &BatchHeader,
        payload: &[u8],
        index_interval: u32,
        now: i64,
    ) -> Result<(), LogError> {
        let parts = [&header.to_bytes(), payload];
        self.append_all(std::slice::from_ref(header), parts, index_interval, now)
    }

    /// Writes the batches that `parts` make up at the end, or leaves the file as it was.
    pub(crate) fn append_all(
        &mut self,
        headers: &[BatchHeader],
        parts: [&[u8]; 2],
        index_interval: u32,
        now: i64,
    ) -> Result<(), LogError> {
        let log = &self.files.log;
        let file = log.get(Access::Blocking)?;
        if let Err(source) = log.write_at(&*file, self.size(), parts) {
            log.truncate(&*file, self.size())
                .map_err(|source| LogError::Failed { path: log.path(), source })?;
            if headers.len() > 1 {
                // Some may have been written whole, and a crash must not bring them back.
                log.directory.sync_file(&*file, &log.name)?;
            }
            return Err(log.error("write", source));
        }
        headers.iter().for_each(|header| self.note_batch(header, index_interval, now));
        Ok(())
    }

    /// Accounts for a batch that now lies at the end of the file.
    pub(crate) fn note_batch(&mut self, header: &BatchHeader, index_interval: u32, now: i64) {
        let summary = &mut self.summary;
        if summary.size - summary.last_indexed_position >= index_interval.max(1) {
            self.files.index.push(Entry {
                offset: header.base_offset,
                max_timestamp_before: summary.max_timestamp,
                position: summary.size,
            });
            summary.index_entries += 1;
            summary.last_indexed_position = summary.size;
        }
        summary.note_batch(header, now);
    }

    pub(crate) fn remove_files(&self) -> Result<(), LogError> {
        self.files.index.file.remove()?;
        self.files.log.remove()
    }
}

pub(crate) fn time_of(header: &BatchHeader, now: i64) -> i64 {
    if header.max_timestamp < 0 { now } else { header.max_timestamp }
}
