//! The file that lists what is known to be good, so that recovery reads only what came after.
//!
//! Its layout: magic, version (int16), the [`Checkpoint`], and a CRC32C of all that.

use std::io::IoSlice;
use std::sync::Arc;

use bytes::Bytes;
use moldau_wire::{Reader, Writer, crc32c, wire_structs};

use crate::directory::Directory;
use crate::disk::Access;
use crate::epochs::EpochStart;
use crate::log::Progress;
use crate::segment::{Segment, SegmentId, Summary};
use crate::{Log, LogError, SyncJob, Synced};

pub(crate) const FILE_NAME: &str = "checkpoint";
const DRAFT_NAME: &str = "checkpoint.new";
const MAGIC: &[u8; 6] = b"MLDCKP";
/// In place of [`MAGIC`] while a cut is under way.
const CUTTING_MAGIC: &[u8; 6] = b"MLDCUT";
const VERSION: i16 = 1;

wire_structs! {
    pub(crate) struct Checkpoint {
        start_offset: i64,
        end_offset: i64,
        clean_offset: i64,
        segments: Vec<Summary>,
        epochs: Vec<EpochStart>,
        /// What the log's owner derived from the batches up to `end_offset`.
        state: Bytes,
    }
}

/// What the batches that lie beyond a checkpoint are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tail {
    Appended,
    /// No longer part of the log, but perhaps still in its files.
    Cut,
}

impl Checkpoint {
    pub(crate) fn read(directory: &Directory) -> Result<(Self, Tail), LogError> {
        let bytes = directory.with_path("read", FILE_NAME, |disk, path| {
            let mut bytes = vec![0; disk.size(path)? as usize];
            disk.open(path)?.read_at(0, &mut bytes, Access::Blocking)?;
            Ok(bytes)
        })?;
        let path = || directory.path_of(FILE_NAME);
        let (body, tail) = bytes
            .split_last_chunk()
            .filter(|(content, crc)| crc32c(content).to_be_bytes() == **crc)
            .and_then(|(content, _)| {
                let appended = content.strip_prefix(MAGIC).zip(Some(Tail::Appended));
                appended.or(content.strip_prefix(CUTTING_MAGIC).zip(Some(Tail::Cut)))
            })
            .ok_or_else(|| LogError::damaged(path(), "its checksum is wrong"))?;
        let mut reader = Reader::new(body, VERSION, true);
        let decoded = match reader.read() {
            Ok(VERSION) => reader.read(),
            Ok(version) => return Err(LogError::NewerFormat { path: path(), version }),
            Err(error) => Err(error),
        };
        match decoded.map_err(|error| LogError::damaged(path(), error))? {
            checkpoint if Self::is_in_order(&checkpoint) => Ok((checkpoint, tail)),
            _ => Err(LogError::damaged(path(), "its offsets are out of order")),
        }
    }

    /// Recovery removes whichever file it does not find among the segments by bisection.
    fn is_in_order(&self) -> bool {
        let bases = self.segments.iter().map(|segment| segment.id.base_offset);
        bases.chain([self.end_offset]).is_sorted_by(|a, b| a < b)
            && (0..=self.end_offset).contains(&self.start_offset)
    }

    pub(crate) fn write(&self, directory: &Directory, tail: Tail) -> Result<(), LogError> {
        let mut writer = Writer::new(VERSION, true);
        writer.put(if tail == Tail::Cut { CUTTING_MAGIC } else { MAGIC });
        writer.write(&VERSION);
        writer.write(self);
        writer.write(&crc32c(writer.bytes()));

        let draft = directory.with_path("create", DRAFT_NAME, |disk, path| disk.create(path))?;
        (directory.storage)
            .persevere(|| draft.write_at(0, &mut [IoSlice::new(writer.bytes())]))
            .and_then(|()| draft.sync())
            .map_err(|source| LogError::io("write", directory.path_of(DRAFT_NAME), source))?;
        drop(draft);
        directory.with_path("replace", FILE_NAME, |disk, path| {
            disk.rename(&directory.path_of(DRAFT_NAME), path)
        })?;
        directory.note_changed_name();
        directory.sync_names()
    }
}

/// Syncs the log, records its present shape, and removes the files that have left it.
#[derive(Debug)]
#[must_use]
pub struct CheckpointJob {
    directory: Arc<Directory>,
    sync: SyncJob,
    checkpoint: Checkpoint,
    segments: Vec<Segment>,
    retired: Vec<Segment>,
    progress: Progress,
}

/// Proof of a checkpoint, for [`Log::finish_checkpoint`].
#[derive(Debug)]
#[must_use]
pub struct Checkpointed {
    synced: Synced,
    removed: Vec<SegmentId>,
    progress: Progress,
}

impl Log {
    /// `None` if the last checkpoint is still right. `state` comes back in
    /// [`Recover::restore`](crate::Recover::restore).
    pub fn begin_checkpoint(&mut self, state: impl FnOnce() -> Vec<u8>) -> Option<CheckpointJob> {
        self.has_changed_since_checkpoint().then(|| {
            let trimmed = self.trim_runways();
            let segments: Vec<_> =
                self.segments.iter().filter(|segment| segment.size() > 0).cloned().collect();
            CheckpointJob {
                directory: Arc::clone(&self.directory),
                sync: self.begin_sync().including(trimmed),
                checkpoint: Checkpoint {
                    start_offset: self.start_offset,
                    end_offset: self.end_offset,
                    clean_offset: self.clean_offset,
                    segments: segments.iter().map(|segment| segment.summary).collect(),
                    epochs: self.epochs.0.clone(),
                    state: state().into(),
                },
                segments,
                retired: self.retired.clone(),
                progress: self.progress,
            }
        })
    }

    pub fn finish_checkpoint(&mut self, done: Checkpointed) {
        if done.synced.cuts != self.directory.cuts {
            return;
        }
        self.finish_sync(done.synced);
        self.retired.retain(|segment| done.removed.binary_search(&segment.summary.id).is_err());
        if done.progress.changes > self.checkpointed.changes {
            self.checkpointed = done.progress;
        }
    }

    /// The owner's state has changed, so the next checkpoint is not skipped. Does nothing for a log
    /// with no directory.
    pub fn note_state_change(&mut self) {
        self.progress.changes += u64::from(self.directory.is_present());
    }

    pub fn has_changed_since_checkpoint(&self) -> bool {
        self.progress.changes > self.checkpointed.changes
    }

    /// How much recovery would read after a crash now.
    pub fn bytes_since_checkpoint(&self) -> u64 {
        self.progress.bytes - self.checkpointed.bytes
    }

    /// Whether segments have been filled or dropped since the last checkpoint.
    pub fn has_changed_segments(&self) -> bool {
        self.progress.rolls > self.checkpointed.rolls || !self.retired.is_empty()
    }
}

impl CheckpointJob {
    pub fn run(self) -> Result<Checkpointed, LogError> {
        let mut newest = self.directory.checkpointed.lock();
        // Everything that the checkpoint names must be durable before the checkpoint can be.
        let synced = self.sync.run()?;
        if self.directory.is_superseded() {
            // The cut has written a newer checkpoint, and removed the retired files.
            return Ok(Checkpointed { synced, removed: Vec::new(), progress: self.progress });
        }
        if self.progress.changes > *newest {
            for segment in &self.segments {
                segment.files.index.persist(segment.summary.index_entries as usize)?;
            }
            self.checkpoint.write(&self.directory, Tail::Appended)?;
            *newest = self.progress.changes;
        }
        self.retired.iter().try_for_each(Segment::remove_files)?;
        let mut removed: Vec<_> = self.retired.iter().map(|segment| segment.summary.id).collect();
        removed.sort_unstable();
        Ok(Checkpointed { synced, removed, progress: self.progress })
    }
}
