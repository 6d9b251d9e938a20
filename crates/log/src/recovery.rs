//! Opening a log: trust the checkpoint, check what came after it, and cut a torn tail.

use std::collections::BTreeSet;
use std::sync::Arc;

use moldau_wire::batch::{Batch, BatchHeader};
use moldau_wire::{DecodeError, Uuid};

use crate::checkpoint::{self, Checkpoint, Tail};
use crate::cut::finish_cut;
use crate::directory::{Directory, Presence, topic_id_among};
use crate::disk::Access;
use crate::index::Index;
use crate::runway::is_runway;
use crate::scan::Scan;
use crate::scrub::{is_mark, recheck_marked};
use crate::segment::{INDEX_SUFFIX, LOG_SUFFIX, Segment, SegmentId, Summary};
use crate::{Epochs, Log, LogError, SegmentPolicy, Storage};

/// State that follows from a log's batches, and that its checkpoints carry.
pub trait Recover {
    /// Takes the state as of the checkpoint, if there is one.
    fn restore(&mut self, state: &[u8]) -> Result<(), DecodeError>;
    /// Takes each batch after the checkpoint.
    fn replay(&mut self, batch: &Batch<'_>);
}

/// What opening a log had to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recovery {
    pub bytes_reread: u64,
    /// Of torn tails. The zeros of a runway do not count.
    pub bytes_cut: u64,
}

impl Log {
    /// Opens the log in the directory `name`, which need not exist. One that belongs to an earlier
    /// topic of the same name is discarded.
    pub fn open(
        storage: &Arc<Storage>,
        name: &str,
        topic_id: Uuid,
        state: &mut dyn Recover,
        policy: &SegmentPolicy,
        now: i64,
    ) -> Result<(Self, Recovery), LogError> {
        let Some(files) = claim_directory(storage, name, topic_id)? else {
            let directory = Directory::new(storage, name, topic_id, Presence::NotYet);
            return Ok((Self::empty(directory), Recovery::default()));
        };
        let mut opening = Opening {
            log: Self::empty(Directory::new(storage, name, topic_id, Presence::Present)),
            files,
            state,
            index_interval: policy.index_interval_bytes,
            now,
            report: Recovery::default(),
        };
        recheck_marked(&opening.log.directory, opening.files.iter())?;
        opening.load_checkpoint()?;
        opening.read_tail()?;
        opening.remove_marks()?;
        opening.remove_leftovers()?;
        Ok((opening.log, opening.report))
    }
}

/// The files in the directory, if it is there and belongs to this topic.
fn claim_directory(
    storage: &Storage,
    name: &str,
    topic_id: Uuid,
) -> Result<Option<BTreeSet<String>>, LogError> {
    let path = storage.root().join(name);
    let Some(files) = storage.list(&path)? else { return Ok(None) };
    let set_aside = |problem: &str| {
        storage.set_aside(name).map(|aside| {
            tracing::warn!("{} {problem}; moved it to {}", path.display(), aside.display());
        })
    };
    match topic_id_among(&files) {
        Some(found) if found != topic_id => storage.discard(name)?,
        Some(_) if has_beginning(&files) => return Ok(Some(files.into_iter().collect())),
        Some(_) if was_maintained(&files) => {
            return Err(LogError::damaged(path.join(checkpoint::FILE_NAME), "it is missing"));
        }
        // A loss of power may take the first segment's name and leave the second's. But a small
        // log that has lost its checkpoint looks the same, so its records are kept.
        Some(_) => set_aside("has neither a checkpoint nor a first segment")?,
        None if files.is_empty() => {}
        None if files.iter().any(|file| file == checkpoint::FILE_NAME) => {
            return Err(LogError::damaged(path, format!("`topic-id.{topic_id}` is missing")));
        }
        None => set_aside("names no topic")?,
    }
    Ok(None)
}

/// Whether recovery has a place to start from. Only a checkpoint ever removes the first segment.
fn has_beginning(files: &[String]) -> bool {
    files.iter().any(|file| file == checkpoint::FILE_NAME)
        || segment_ids(files).min().is_none_or(|first| first == SegmentId::default())
}

/// Whether there are files that come only once the first segment's name is durable.
fn was_maintained(files: &[String]) -> bool {
    segment_ids(files).any(|id| id.generation > 0)
        || files.iter().any(|file| file.ends_with(INDEX_SUFFIX))
}

fn segment_ids(files: &[String]) -> impl Iterator<Item = SegmentId> {
    files.iter().filter_map(|file| SegmentId::parse(file, LOG_SUFFIX))
}

struct Opening<'a> {
    log: Log,
    files: BTreeSet<String>,
    state: &'a mut dyn Recover,
    index_interval: u32,
    now: i64,
    report: Recovery,
}

impl Opening<'_> {
    fn load_checkpoint(&mut self) -> Result<(), LogError> {
        let path = self.log.directory.path_of(checkpoint::FILE_NAME);
        if !self.files.contains(checkpoint::FILE_NAME) {
            return Ok(());
        }
        let (checkpoint, tail) = Checkpoint::read(&self.log.directory)?;
        self.state.restore(&checkpoint.state).map_err(|error| LogError::damaged(path, error))?;
        self.log.segments.reserve_exact(checkpoint.segments.len());
        for &summary in &checkpoint.segments {
            let segment = self.check_segment(summary)?;
            self.log.segments.push(segment);
        }
        if tail == Tail::Cut {
            finish_cut(&self.log.directory, &checkpoint)?;
            self.files = self.log.directory.list()?.into_iter().collect();
        }
        self.log.epochs = Epochs(checkpoint.epochs);
        // A leader that wrote nothing may have become a follower, and copied an older epoch.
        self.log.epochs.forget_from(checkpoint.end_offset);
        self.log.start_offset = checkpoint.start_offset;
        self.log.end_offset = checkpoint.end_offset;
        self.log.synced_offset = checkpoint.end_offset;
        self.log.clean_offset = checkpoint.clean_offset;
        Ok(())
    }

    /// Holds a segment against what the checkpoint says of it, without reading it.
    fn check_segment(&mut self, summary: Summary) -> Result<Segment, LogError> {
        let segment = Segment::existing(&self.log.directory, summary);
        let (log, index) = (&segment.files.log, &segment.files.index.file);
        if !self.files.contains(&*log.name) {
            return Err(LogError::damaged(log.path(), "it is missing"));
        }
        if summary.last_indexed_position > summary.size {
            let path = self.log.directory.path_of(checkpoint::FILE_NAME);
            return Err(LogError::damaged(path, "it indexes a segment beyond its end"));
        }
        let size = log.size()?;
        if size < segment.size() {
            let problem = format!("it has {size} bytes, but {} were synced", summary.size);
            return Err(LogError::damaged(log.path(), problem));
        }
        let needed = Index::file_size(summary.index_entries as usize);
        if summary.index_entries == 0
            || (self.files.contains(&*index.name) && index.size()? >= needed)
        {
            return Ok(segment);
        }
        tracing::warn!("{} is missing or short; rebuilding it", index.path().display());
        let mut rebuilt = Segment::existing(&self.log.directory, Summary::empty(summary.id));
        let mut scan = Scan::new(log, 0..segment.size())?;
        while let Some(batch) = scan.next()? {
            rebuilt.note_batch(&batch.header, self.index_interval, summary.newest_time);
        }
        self.report.bytes_reread += segment.size();
        self.log.progress.changes += 1;
        Ok(rebuilt)
    }

    /// Follows the log from the checkpoint on, through each segment that begins where it ends.
    fn read_tail(&mut self) -> Result<(), LogError> {
        let last = self.log.segments.last().map(|segment| segment.summary.id);
        self.log.last_is_active = last.is_some_and(|id| id.generation == 0);
        if self.log.last_is_active {
            self.read_last_segment()?;
        }
        loop {
            let id = SegmentId { base_offset: self.log.end_offset, generation: 0 };
            let is_known = self.log.segments.last().is_some_and(|last| last.summary.id == id);
            if is_known || !self.files.contains(&id.file_name(LOG_SUFFIX)) {
                return Ok(());
            }
            self.log.segments.push(Segment::existing(&self.log.directory, Summary::empty(id)));
            self.log.last_is_active = true;
            self.read_last_segment()?;
        }
    }

    fn read_last_segment(&mut self) -> Result<(), LogError> {
        let mut segment = self.log.segments.pop().expect("the caller has checked");
        let files = Arc::clone(&segment.files);
        let (known_size, file_size) = (segment.size(), files.log.size()?);
        if file_size > known_size {
            let mut scan = Scan::new(&files.log, known_size..file_size.min(u32::MAX.into()))?;
            while let Some(batch) = next_sound_batch(&mut scan, self.log.end_offset)? {
                segment.note_batch(&batch.header, self.index_interval, self.now);
                self.log.note_batch(&batch.header);
                self.state.replay(&batch);
            }
            self.report.bytes_reread += segment.size() - known_size;
        }
        if file_size > segment.size() {
            let is_torn = !is_runway(&files.log, segment.size()..file_size)?;
            let file = files.log.get(Access::Blocking)?;
            files
                .log
                .truncate(&*file, segment.size())
                .map_err(|source| files.log.error("cut", source))?;
            // Or the next crash could bring the cut bytes back among new ones.
            files.log.sync()?;
            let bytes = file_size - segment.size();
            if is_torn {
                self.note_cut(&files.log.name, bytes);
            } else {
                let (path, offset) = (files.log.path(), self.log.end_offset);
                tracing::info!("cut {bytes} zeros from {}, at offset {offset}", path.display());
            }
        }
        self.log.segments.push(segment);
        Ok(())
    }

    fn remove_marks(&self) -> Result<(), LogError> {
        let mut marks = self.files.iter().filter(|file| is_mark(file));
        marks.try_for_each(|mark| self.log.directory.remove_file(mark))
    }

    /// Removes what retention or compaction had not yet removed, and segments beyond a gap.
    fn remove_leftovers(&mut self) -> Result<(), LogError> {
        let directory = Arc::clone(&self.log.directory);
        let files = std::mem::take(&mut self.files);
        let mut removed_any = false;
        for file in &files {
            let Some(id) = SegmentId::of_file(file) else { continue };
            if self.log.segments.binary_search_by_key(&id, |kept| kept.summary.id).is_ok() {
                continue;
            }
            // The checkpoint that we read may not be durable yet, and the one before needs these.
            directory.sync_names()?;
            if file.ends_with(LOG_SUFFIX) && id.base_offset > self.log.end_offset {
                let size = directory.with_path("measure", file, |disk, path| disk.size(path))?;
                self.note_cut(file, size);
            }
            directory.remove_file(file)?;
            removed_any = true;
        }
        if removed_any {
            directory.note_changed_name();
            directory.sync_names()?;
        }
        Ok(())
    }

    fn note_cut(&mut self, file: &str, bytes: u64) {
        self.report.bytes_cut += bytes;
        tracing::warn!(
            "cut a torn tail of {bytes} bytes from {}, at offset {}",
            self.log.directory.path_of(file).display(),
            self.log.end_offset
        );
    }
}

/// `None` at the end of the file, and where the tail is torn.
fn next_sound_batch<'a>(
    scan: &'a mut Scan<'_>,
    log_end: i64,
) -> Result<Option<Batch<'a>>, LogError> {
    // The checksum does not cover the base offset.
    let follows = |header: &BatchHeader| {
        header.base_offset >= log_end
            && header.last_offset_delta >= 0
            && header.next_offset() < i64::MAX
    };
    match scan.next() {
        Ok(batch) => Ok(batch.filter(|batch| follows(&batch.header))),
        Err(LogError::Damaged { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
