//! Reading a segment back to find damage, and keeping a damaged log from being used.

use std::path::Path;
use std::sync::Arc;

use moldau_wire::batch::BatchHeader;

use crate::directory::Directory;
use crate::disk::Access;
use crate::file_cache::CachedFile;
use crate::scan::Scan;
use crate::segment::{LOG_SUFFIX, Segment, SegmentId};
use crate::{Log, LogError, Storage};

/// After the name of the damaged file, as the name of an empty one. While it is there, no node has
/// the log open.
pub(crate) const DAMAGED_SUFFIX: &str = ".damaged";
/// What a repair leaves in its place, for a running node to see.
pub(crate) const REPAIRED: &str = "repaired";

/// Checks what one segment held when this began. Each step waits for the disk, and needs no lock.
#[derive(Debug)]
#[must_use]
pub struct Scrub {
    segment: Segment,
    position: u64,
    next_offset: i64,
    /// Whether it was in the page cache; `None` before the first step.
    was_cached: Option<bool>,
}

impl Log {
    /// A check of the first segment that holds `offset` or anything later.
    pub fn begin_scrub(&self, offset: i64) -> Option<Scrub> {
        let segment = self.segments_after(offset).iter().find(|it| it.size() > 0)?.clone();
        let next_offset = segment.summary.id.base_offset;
        Some(Scrub { segment, position: 0, next_offset, was_cached: None })
    }

    /// Whether the segment is still part of the log. If not, what was found in it means nothing.
    pub fn still_has(&self, scrub: &Scrub) -> bool {
        self.segments.iter().any(|it| Arc::ptr_eq(&it.files, &scrub.segment.files))
    }

    /// The first offset of the segment that an error gives reason to check.
    pub fn doubted_by(&self, error: &LogError) -> Option<i64> {
        let (LogError::Damaged { path, .. } | LogError::Io { path, .. }) = error else {
            return None;
        };
        let id = SegmentId::parse(path.file_name()?.to_str()?, LOG_SUFFIX)?;
        (!error.is_shortage()).then_some(id.base_offset)
    }

    /// Lets go of the files. Jobs and readers that are under way end as after a cut. All that can
    /// be done with the log afterwards is to delete it.
    pub fn abandon(&mut self) {
        let old = Arc::clone(&self.directory);
        let _turn = old.checkpointed.lock();
        *self = Self::empty(old.supersede());
    }
}

impl Scrub {
    pub fn end_offset(&self) -> i64 {
        self.segment.summary.end_offset
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.segment.size()
    }

    /// Checks about `max_bytes` more, and returns how many. A file that is gone, short or
    /// unreadable is [`LogError::Damaged`] too.
    pub fn step(&mut self, max_bytes: u64) -> Result<u64, LogError> {
        let from = self.position;
        self.check_until(from.saturating_add(max_bytes)).map_err(LogError::unreadable_as_damage)?;
        Ok(self.position - from)
    }

    fn check_until(&mut self, limit: u64) -> Result<(), LogError> {
        let (log, size, from) = (&self.segment.files.log, self.segment.size(), self.position);
        // By its name: a file that was removed can still be read while it is open.
        log.size()?;
        let file = log.get(Access::Blocking)?;
        let probe = || file.read_at(size / 2, &mut [0], Access::Cached).is_ok();
        let was_cached = *self.was_cached.get_or_insert_with(probe);
        let mut scan = Scan::new(log, from..size)?;
        while self.position < limit
            && let Some(batch) = scan.next()?
        {
            check_place(log, self.position, &batch.header, self.next_offset..self.end_offset())?;
            self.position += batch.header.size as u64;
            self.next_offset = batch.header.next_offset();
        }
        if !was_cached {
            file.uncache(self.position);
        }
        if self.is_done() && self.next_offset != self.end_offset() {
            let problem = format!("it ends before offset {}", self.end_offset() - 1);
            return Err(LogError::damaged(log.path(), problem));
        }
        Ok(())
    }
}

/// The checksum does not cover a batch's offsets.
pub(crate) fn lies_within(header: &BatchHeader, offsets: &std::ops::Range<i64>) -> bool {
    header.base_offset >= offsets.start
        && header.last_offset_delta >= 0
        && header.last_offset() < offsets.end
}

fn check_place(
    log: &CachedFile,
    position: u64,
    header: &BatchHeader,
    offsets: std::ops::Range<i64>,
) -> Result<(), LogError> {
    if lies_within(header, &offsets) {
        return Ok(());
    }
    let problem = format!("at byte {position}, offset {} is out of place", header.base_offset);
    Err(LogError::damaged(log.path(), problem))
}

/// Fails if a segment that is marked as damaged still is.
pub(crate) fn recheck_marked<'a>(
    directory: &Arc<Directory>,
    files: impl Iterator<Item = &'a String> + Clone,
) -> Result<(), LogError> {
    for name in files.clone().filter_map(|file| file.strip_suffix(DAMAGED_SUFFIX)) {
        let Some(id) = SegmentId::parse(name, LOG_SUFFIX) else { continue };
        if files.clone().any(|file| file == name) {
            let log = CachedFile::new(directory, name.to_owned());
            check_file(&log, id.base_offset).map_err(LogError::unreadable_as_damage)?;
        }
    }
    Ok(())
}

fn check_file(log: &CachedFile, mut next_offset: i64) -> Result<(), LogError> {
    let (mut scan, mut position) = (Scan::new(log, 0..log.size()?)?, 0);
    while let Some(batch) = scan.next()? {
        check_place(log, position, &batch.header, next_offset..i64::MAX)?;
        position += batch.header.size as u64;
        next_offset = batch.header.next_offset();
    }
    Ok(())
}

pub(crate) fn is_mark(file: &str) -> bool {
    file.ends_with(DAMAGED_SUFFIX) || file == REPAIRED
}

impl Storage {
    /// Notes in the directory `name`, which no [`Log`] has open, that `file` is damaged. The log
    /// then opens only once that file is sound, however little opening would read otherwise.
    pub fn mark_damaged(&self, name: &str, file: &Path) -> Result<(), LogError> {
        let directory = self.root().join(name);
        let file = file.file_name().unwrap_or_default().to_string_lossy();
        _ = self.disk.remove_file(&directory.join(REPAIRED));
        let mark = directory.join(format!("{file}{DAMAGED_SUFFIX}"));
        self.act("create", &mark, |disk| disk.create(&mark).map(drop))?;
        self.act("sync", &directory, |disk| disk.open_dir(&directory)?.sync())
    }

    pub fn is_marked_damaged(&self, name: &str) -> bool {
        self.has_file(name, |file| file.ends_with(DAMAGED_SUFFIX))
    }

    pub fn was_repaired(&self, name: &str) -> bool {
        self.has_file(name, |file| file == REPAIRED)
    }

    fn has_file(&self, name: &str, is_it: impl Fn(&str) -> bool) -> bool {
        let files = self.list(&self.root().join(name));
        files.ok().flatten().is_some_and(|files| files.iter().any(|file| is_it(file)))
    }
}
