//! Cutting the end off a log, or all of it, so that a follower agrees with its leader.
//!
//! A cut takes effect with a checkpoint that disowns all that lies beyond it. The files are then
//! trimmed to match, by recovery if need be, and an ordinary checkpoint follows.
//!
//! The log goes on with a new [`Directory`], so that jobs and readers from before the cut can reach
//! no file. It also goes on in a new segment, so that a range of a file that is still being sent
//! may end early, but never holds other batches.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use moldau_wire::batch::NO_TIMESTAMP;

use crate::checkpoint::{self, Checkpoint, Tail};
use crate::directory::Directory;
use crate::disk::Access;
use crate::read::Headers;
use crate::segment::{Segment, SegmentId, Summary};
use crate::{Epochs, Log, LogError, is_shortage};

impl Log {
    /// Removes every batch that holds `offset` or anything later. The log then ends at `offset`, or
    /// at the base of a batch that straddled it. If that is at or below the start, the log is
    /// emptied and starts there. `state` gives the owner's state as of the new end.
    ///
    /// Waits for the disk, and is durable on return. An error is [`LogError::Failed`] or
    /// [`LogError::Interrupted`], or leaves the log as it was with `state` not called. Nor is it
    /// called if the log ends at or before `offset` already.
    pub fn truncate(
        &mut self,
        offset: i64,
        state: impl FnOnce(i64) -> Vec<u8>,
    ) -> Result<(), LogError> {
        if offset >= self.end_offset {
            self.forget_empty_epoch();
            return Ok(());
        }
        let (whole, later) =
            self.segments.split_at(self.segments.len() - self.segments_after(offset).len());
        let (mut kept, mut end) = (whole.to_vec(), offset);
        if let Some(segment) = later.first()
            && let Some((position, first_cut)) = Headers::new(segment, Access::Blocking)?.seek(
                0,
                |entry| entry.offset <= offset,
                |_, header| header.last_offset() >= offset,
            )?
        {
            end = offset.min(first_cut.base_offset);
            let summary = summary_before(segment, position)?;
            kept.push(Segment { summary, ..segment.clone() });
        }
        if end <= self.start_offset {
            return self.reset(end, state);
        }
        kept.retain(|segment| segment.size() > 0);
        let mut epochs = self.epochs.clone();
        epochs.forget_from(end);
        let shape = Checkpoint {
            start_offset: self.start_offset,
            end_offset: end,
            clean_offset: self.clean_offset.min(end),
            segments: kept.iter().map(|segment| segment.summary).collect(),
            epochs: epochs.0,
            ..Checkpoint::default()
        };
        self.cut_to(shape, &kept, state)
    }

    /// Drops everything, epochs too, and starts and ends the log at `offset`, which may be above or
    /// below the old end. Durability and errors are as for [`Self::truncate`].
    pub fn reset(
        &mut self,
        offset: i64,
        state: impl FnOnce(i64) -> Vec<u8>,
    ) -> Result<(), LogError> {
        if offset < 0 {
            let cause = format!("a log cannot start at the negative offset {offset}");
            let source = io::Error::new(ErrorKind::InvalidInput, cause);
            return Err(LogError::io("cut", self.directory.path_of(""), source));
        }
        let shape = Checkpoint {
            start_offset: offset,
            end_offset: offset,
            clean_offset: offset,
            ..Checkpoint::default()
        };
        self.cut_to(shape, &[], state)
    }

    fn cut_to(
        &mut self,
        mut shape: Checkpoint,
        kept: &[Segment],
        state: impl FnOnce(i64) -> Vec<u8>,
    ) -> Result<(), LogError> {
        let old = Arc::clone(&self.directory);
        // Waits for a checkpoint that is being written. Later ones find the directory superseded.
        let _turn = old.checkpointed.lock();
        self.trim_runways().iter().try_for_each(|files| files.log.sync())?;
        self.make_durable(kept)?;

        shape.state = state(shape.end_offset).into();
        let directory = old.supersede();
        *self = Self {
            segments: shape.segments.iter().map(|&s| Segment::existing(&directory, s)).collect(),
            epochs: Epochs(shape.epochs.clone()),
            start_offset: shape.start_offset,
            end_offset: shape.end_offset,
            synced_offset: shape.end_offset,
            clean_offset: shape.clean_offset,
            ..Self::empty(Arc::clone(&directory))
        };
        let cut = shape.write(&directory, Tail::Cut).and_then(|()| finish_cut(&directory, &shape));
        cut.map_err(|error| {
            directory.fail();
            match error {
                LogError::Failed { .. } => error,
                LogError::Io { path, source, .. } if is_shortage(&source) => {
                    LogError::Interrupted { path, source }
                }
                LogError::Io { path, source, .. } => LogError::Failed { path, source },
                other => LogError::Failed {
                    path: directory.path_of(checkpoint::FILE_NAME),
                    source: io::Error::other(other),
                },
            }
        })
    }

    /// Everything that a checkpoint names must be durable before the checkpoint can be.
    fn make_durable(&self, kept: &[Segment]) -> Result<(), LogError> {
        self.directory.create()?;
        (kept.iter().filter(|segment| segment.summary.end_offset > self.synced_offset))
            .try_for_each(|segment| segment.files.log.sync())?;
        self.directory.sync_names()?;
        kept.iter().try_for_each(|segment| {
            segment.files.index.persist(segment.summary.index_entries as usize)
        })
    }
}

/// The summary of the batches before `position`, reading as few headers as the index allows.
fn summary_before(segment: &Segment, position: u64) -> Result<Summary, LogError> {
    let old = segment.summary;
    let indexed = (segment.files.index)
        .last_numbered(|entry| u64::from(entry.position) < position, Access::Blocking)?;
    let mut summary = Summary::empty(old.id);
    if let Some((before, entry)) = indexed {
        summary.index_entries = before as u32 + 1;
        summary.last_indexed_position = entry.position;
        // The index knows nothing of tombstones, so a segment that has some is read from its start.
        if old.delete_horizon == i64::MAX {
            summary.size = entry.position;
            summary.max_timestamp = entry.max_timestamp_before;
            summary.newest_time = match entry.max_timestamp_before {
                ..=NO_TIMESTAMP => old.newest_time,
                timestamp => timestamp,
            };
        }
    }
    let mut headers = Headers::new(segment, Access::Blocking)?;
    while u64::from(summary.size) < position {
        summary.note_batch(&headers.at(summary.size.into())?, old.newest_time);
    }
    Ok(Summary { first_time: old.first_time, ..summary })
}

/// Trims the files to `shape`, which is on the disk as a checkpoint with a [`Tail::Cut`].
///
/// Syncs even where it finds nothing to do: a process that was killed may have done it.
pub(crate) fn finish_cut(directory: &Arc<Directory>, shape: &Checkpoint) -> Result<(), LogError> {
    directory.sync_names()?;
    if let Some(&last) = shape.segments.last() {
        let log = &Segment::existing(directory, last).files.log;
        let file = log.get(Access::Blocking)?;
        log.truncate(&*file, last.size.into()).map_err(|source| log.error("cut", source))?;
        log.sync()?;
    }
    let is_dropped = |id| shape.segments.binary_search_by_key(&id, |kept| kept.id).is_err();
    for file in directory.list()? {
        if SegmentId::of_file(&file).is_some_and(is_dropped) {
            directory.remove_file(&file)?;
        }
    }
    directory.note_changed_name();
    directory.sync_names()?;
    shape.write(directory, Tail::Appended)
}
