//! Making appended records durable, without holding the log meanwhile.

use std::sync::Arc;

use crate::directory::Directory;
use crate::segment::SegmentFiles;
use crate::{Log, LogError};

/// Syncs all that was appended when it was taken, for everyone who waits.
#[derive(Debug)]
#[must_use]
pub struct SyncJob {
    directory: Arc<Directory>,
    segments: Vec<Arc<SegmentFiles>>,
    end_offset: i64,
}

/// Proof of a sync, for [`Log::finish_sync`].
#[derive(Debug)]
#[must_use]
pub struct Synced {
    pub(crate) cuts: u64,
    end_offset: i64,
}

impl Log {
    pub fn begin_sync(&self) -> SyncJob {
        // A retired segment counts until a checkpoint drops it: recovery stops at the first gap.
        let retired = self.retired.iter();
        let unsynced = (retired.filter(|segment| segment.summary.end_offset > self.synced_offset))
            .chain(self.segments_after(self.synced_offset));
        SyncJob {
            directory: Arc::clone(&self.directory),
            segments: unsynced.map(|segment| Arc::clone(&segment.files)).collect(),
            end_offset: self.end_offset,
        }
    }

    /// Ignores a sync that was begun before a cut: its offsets may now stand for other records.
    pub fn finish_sync(&mut self, synced: Synced) {
        if synced.cuts == self.directory.cuts {
            self.synced_offset = self.synced_offset.max(synced.end_offset);
        }
    }
}

impl SyncJob {
    pub(crate) fn including(mut self, mut others: Vec<Arc<SegmentFiles>>) -> Self {
        others.retain(|other| !self.segments.iter().any(|it| Arc::ptr_eq(it, other)));
        self.segments.extend(others);
        self
    }

    pub fn run(self) -> Result<Synced, LogError> {
        for files in &self.segments {
            match files.log.sync() {
                // A checkpoint has dropped the segment, or the log is gone altogether.
                Ok(()) | Err(LogError::Removed) => {}
                Err(error) => return Err(error),
            }
        }
        match self.directory.sync_names() {
            Err(LogError::Removed) if self.directory.is_superseded() => {}
            outcome => outcome?,
        }
        Ok(Synced { cuts: self.directory.cuts, end_offset: self.end_offset })
    }
}
