use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use moldau_wire::batch::{Attributes, Batch, Record};
use moldau_wire::compression::Decompressor;

use super::newest_offsets::NewestOffsets;
use super::sieve::Sieve;
use super::{CompactionPolicy, Guards, Rewritten};
use crate::LogError;
use crate::disk::Access;
use crate::scan::Scan;
use crate::segment::{Segment, SegmentId};

/// One pass of compaction. Each step waits for the disk, and needs no lock.
#[derive(Debug)]
#[must_use]
pub struct Compaction {
    /// Those not rewritten yet.
    segments: VecDeque<Segment>,
    dirty_from: i64,
    guards: Guards,
    policy: CompactionPolicy,
    now: i64,
    sieve: Option<Sieve>,
}

impl Compaction {
    pub(super) fn new(
        segments: Vec<Segment>,
        dirty_from: i64,
        mut guards: Guards,
        policy: CompactionPolicy,
        now: i64,
    ) -> Self {
        // Without its last batch, a reader's position could never reach the end of the log.
        guards.pinned.extend(segments.last().map(|last| last.summary.end_offset - 1));
        Self { segments: segments.into(), dirty_from, guards, policy, now, sieve: None }
    }

    /// Rewrites the next few segments as one. `None` when the pass is over, once `should_stop`,
    /// and once the log has been cut.
    pub fn step(&mut self, should_stop: &dyn Fn() -> bool) -> Result<Option<Rewritten>, LogError> {
        let Some(next) = self.segments.front() else { return Ok(None) };
        let directory = Arc::clone(&next.files.log.directory);
        let outcome = self.rewrite_next(&|| directory.is_superseded() || should_stop());
        if directory.is_superseded() { Ok(None) } else { outcome }
    }

    fn rewrite_next(
        &mut self,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Option<Rewritten>, LogError> {
        // Or a copy that was cut short could pass for a whole one.
        let stopped = Cell::new(false);
        let should_stop = &|| {
            stopped.set(stopped.get() || should_stop());
            stopped.get()
        };
        if self.sieve.is_none() {
            self.sieve = Some(self.note_newest_offsets(should_stop)?);
        }
        let sources = self.next_sources();
        let Some(first) = sources.first() else { return Ok(None) };
        let generation = sources.iter().map(|source| source.summary.id.generation).max();
        let id = SegmentId { generation: generation.unwrap_or(0) + 1, ..first.summary.id };
        let directory = &first.files.log.directory;
        // A rewritten segment without its sources tells recovery that a checkpoint has been lost.
        directory.sync_names()?;
        let mut output = Segment::create(directory, id)?;
        let copied = self.copy_survivors(&sources, &mut output, should_stop);
        if copied.is_err() || should_stop() {
            self.segments.clear();
            let removed = output.remove_files();
            return copied.and(removed).map(|()| None);
        }
        let sieve_end = self.sieve.as_ref().map_or(0, |sieve| sieve.end);
        Ok(Some(Rewritten {
            cleaned_to: sources.last().map_or(0, |last| last.summary.end_offset).min(sieve_end),
            sources: sources.iter().map(|source| source.summary.id).collect(),
            output,
            clean_offset: self.segments.is_empty().then_some(sieve_end),
        }))
    }

    /// Reads the dirty records until the table is full, and leaves later segments to a later pass.
    fn note_newest_offsets(&mut self, should_stop: &dyn Fn() -> bool) -> Result<Sieve, LogError> {
        let end = self.segments.back().map_or(0, |last| last.summary.end_offset);
        let most_keys = usize::try_from(end - self.dirty_from).unwrap_or(0);
        let mut sieve = Sieve {
            newest: NewestOffsets::new(
                most_keys,
                self.policy.memory_bytes,
                self.policy.hash_secret,
            ),
            end,
            now: self.now,
            new_horizon: self.now.saturating_add(self.policy.delete_retention_ms),
            awaiting_markers: BTreeSet::new(),
        };
        let mut decompressor = Decompressor::default();
        let dirty = self.segments.iter().filter(|dirty| dirty.summary.end_offset > self.dirty_from);
        'segments: for segment in dirty {
            let damaged = |error| LogError::damaged(segment.files.log.path(), error);
            let mut scan = Scan::new(&segment.files.log, 0..segment.size())?;
            while let Some(batch) = scan.next()? {
                let header = &batch.header;
                if header.attributes.has(Attributes::CONTROL) || self.guards.is_aborted(header) {
                    continue;
                }
                for record in batch.records(&mut decompressor).map_err(damaged)? {
                    let Record { key, offset, .. } = record.map_err(damaged)?;
                    let Some(key) = key.filter(|_| offset >= self.dirty_from) else { continue };
                    if should_stop() || !sieve.newest.insert(key, offset) {
                        sieve.end = offset;
                        break 'segments;
                    }
                }
            }
        }
        self.segments.retain(|segment| segment.summary.id.base_offset < sieve.end);
        Ok(sieve)
    }

    fn next_sources(&mut self) -> Vec<Segment> {
        let mut size = 0;
        let fitting = self.segments.iter().take_while(|segment| {
            size += segment.size();
            size <= self.policy.segments.max_bytes.into()
        });
        let count = fitting.count().max(1).min(self.segments.len());
        self.segments.drain(..count).collect()
    }

    fn copy_survivors(
        &mut self,
        sources: &[Segment],
        output: &mut Segment,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), LogError> {
        let sieve = self.sieve.as_mut().expect("the first step has built it");
        let interval = self.policy.segments.index_interval_bytes;
        let mut decompressor = Decompressor::default();
        for source in sources {
            let damaged = |error| LogError::damaged(source.files.log.path(), error);
            let mut scan = Scan::new(&source.files.log, 0..source.size())?;
            while let Some(batch) = scan.next()? {
                if should_stop() {
                    return Ok(());
                }
                let thinned =
                    sieve.thin(&batch, &self.guards, &mut decompressor).map_err(damaged)?;
                let batch = thinned.as_deref().map_or(Ok(batch), Batch::parse).map_err(damaged)?;
                let header = &batch.header;
                if header.record_count > 0 || self.guards.is_pinned(header) {
                    output.append(header, batch.payload(), interval, source.summary.newest_time)?;
                }
            }
        }
        // Not through the directory: a failure here loses nothing, and appends need not wait.
        let log = &output.files.log;
        log.get(Access::Blocking)?.sync().map_err(|source| log.error("sync", source))
    }
}
