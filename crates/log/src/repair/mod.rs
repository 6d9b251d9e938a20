//! Bringing a damaged log back without the batches that cannot be read.
//!
//! Every other record keeps its offset. Empty batches stand in for what is lost, as after
//! compaction, so that readers and followers pass over it. Like compaction, a repair writes new
//! files and takes effect with a checkpoint.

mod salvage;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use moldau_wire::Uuid;
use moldau_wire::batch::{Batch, BatchHeader};

use self::salvage::{Salvage, unless_damaged};
use crate::checkpoint::{self, Checkpoint, Tail};
use crate::directory::{Directory, Presence, topic_id_among};
use crate::scan::Scan;
use crate::scrub::{DAMAGED_SUFFIX, REPAIRED};
use crate::segment::{LOG_SUFFIX, Segment, SegmentId, Summary};
use crate::storage::name_is_taken;
use crate::{Epochs, LogError, Recover, SegmentPolicy, Storage};

/// What a repair gives up in one place.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    pub file: PathBuf,
    /// Empty if nothing shows that the bytes stood for any, as at the end of a log.
    pub offsets: Range<i64>,
    pub bytes: u64,
}

/// A plan. Making it reads the whole log, and changes nothing.
#[derive(Debug)]
#[must_use]
pub struct Repair {
    directory: Arc<Directory>,
    shape: Checkpoint,
    epochs: Epochs,
    sources: Vec<Source>,
    losses: Vec<Loss>,
    has_checkpoint: bool,
    has_topic_id: bool,
}

#[derive(Debug)]
struct Source {
    id: SegmentId,
    /// What the checkpoint says of it.
    listed: Option<Summary>,
    pieces: Vec<Piece>,
    is_damaged: bool,
}

#[derive(Debug)]
enum Piece {
    Bytes(Range<u64>),
    Hole(Range<i64>),
}

impl Repair {
    /// `state` is given what [`Log::open`](crate::Log::open) would give it, less what is lost.
    pub fn plan(
        storage: &Arc<Storage>,
        name: &str,
        topic_id: Uuid,
        state: &mut dyn Recover,
    ) -> Result<Self, LogError> {
        let directory = Directory::new(storage, name, topic_id, Presence::Present);
        let files = directory.list()?;
        let owner = topic_id_among(&files);
        if owner.is_some_and(|owner| owner != topic_id) {
            return Err(name_is_taken(directory.path_of("")));
        }
        let found = unless_damaged(Checkpoint::read(&directory))?;
        let found = found.filter(|(checkpoint, _)| state.restore(&checkpoint.state).is_ok());
        let has_checkpoint = found.is_some();
        let (shape, tail) = found.unwrap_or((Checkpoint::default(), Tail::Appended));

        let mut ids: Vec<_> =
            files.iter().filter_map(|file| SegmentId::parse(file, LOG_SUFFIX)).collect();
        ids.sort_unstable();
        // While the first source of a rewritten segment is there, so are the others.
        ids.dedup_by_key(|id| id.base_offset);
        if has_checkpoint {
            let follows = |id: &SegmentId| id.generation == 0 && id.base_offset >= shape.end_offset;
            ids.retain(|id| tail == Tail::Appended && follows(id));
        }
        let mut repair = Self {
            directory,
            epochs: Epochs(shape.epochs.clone()),
            shape,
            sources: Vec::new(),
            losses: Vec::new(),
            has_checkpoint,
            has_topic_id: owner.is_some(),
        };
        repair.epochs.forget_from(repair.shape.end_offset);
        repair.survey(&ids, tail, state)?;
        Ok(repair)
    }

    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// The offsets of the repaired log.
    pub fn offsets(&self) -> Range<i64> {
        self.shape.start_offset..self.shape.end_offset
    }

    /// If not, the log's shape has been worked out from its segments.
    pub fn has_checkpoint(&self) -> bool {
        self.has_checkpoint
    }

    /// Goes through the segments that the checkpoint lists, and then the `unlisted` ones.
    fn survey(
        &mut self,
        unlisted: &[SegmentId],
        tail: Tail,
        state: &mut dyn Recover,
    ) -> Result<(), LogError> {
        let listed = std::mem::take(&mut self.shape.segments);
        if !self.has_checkpoint {
            self.shape.start_offset = unlisted.first().map_or(0, |first| first.base_offset);
        }
        for (number, &summary) in listed.iter().enumerate() {
            let may_have_grown =
                number + 1 == listed.len() && summary.id.generation == 0 && tail == Tail::Appended;
            self.survey_segment(summary.id, Some(summary), may_have_grown, state)?;
        }
        unlisted.iter().try_for_each(|&id| self.survey_segment(id, None, true, state))
    }

    fn survey_segment(
        &mut self,
        id: SegmentId,
        listed: Option<Summary>,
        may_have_grown: bool,
        state: &mut dyn Recover,
    ) -> Result<(), LogError> {
        let segment = Segment::existing(&self.directory, Summary::empty(id));
        let (log, known_end) = (&segment.files.log, self.shape.end_offset);
        let found_size = unless_damaged(log.size())?.unwrap_or(0).min(u32::MAX.into());
        let (size, offsets) = match listed {
            Some(it) if may_have_grown => {
                (found_size.max(it.size.into()), id.base_offset..i64::MAX)
            }
            Some(it) => (it.size.into(), id.base_offset..it.end_offset),
            None => (found_size, id.base_offset.max(known_end)..i64::MAX),
        };
        if listed.is_none() && id.generation == 0 {
            self.lose_before(id.base_offset);
        }
        self.sources.push(Source { id, listed, pieces: Vec::new(), is_damaged: false });

        let (path, mut kept_to, mut next) = (log.path(), 0, offsets.start);
        let known = listed.map_or((0, 0), |it| (it.size.into(), it.end_offset));
        Salvage { log, size: size.min(found_size), offsets, known }.run(|position, batch| {
            let header = &batch.header;
            if position > kept_to {
                self.lose(&path, next..header.base_offset, position - kept_to);
            }
            (kept_to, next) = (position + header.size as u64, header.next_offset());
            self.keep(position..kept_to);
            if header.base_offset >= known_end {
                self.epochs.begin(header.leader_epoch, header.base_offset);
                state.replay(batch);
            }
        })?;
        let end = listed.map_or(next, |it| it.end_offset.max(next));
        if kept_to < size || next < end {
            self.lose(&path, next..end, size - kept_to);
        }
        self.shape.end_offset = known_end.max(end);
        Ok(())
    }

    /// A segment that was never rewritten begins where the log ended.
    fn lose_before(&mut self, base_offset: i64) {
        let missing = self.shape.end_offset.max(self.shape.start_offset)..base_offset;
        if missing.is_empty() {
            return;
        }
        let id = SegmentId { base_offset: missing.start, generation: 0 };
        let is_known = |last: &Source| last.is_damaged || last.id.base_offset >= id.base_offset;
        if !self.sources.last().is_some_and(is_known) {
            self.sources.push(Source { id, listed: None, pieces: Vec::new(), is_damaged: true });
        }
        let id = self.sources.last().map_or(id, |last| last.id);
        self.lose(&self.directory.path_of(&id.file_name(LOG_SUFFIX)), missing, 0);
        self.shape.end_offset = base_offset;
    }

    fn keep(&mut self, bytes: Range<u64>) {
        let source = self.sources.last_mut().expect("a segment is being surveyed");
        match source.pieces.last_mut() {
            Some(Piece::Bytes(run)) if run.end == bytes.start => run.end = bytes.end,
            _ => source.pieces.push(Piece::Bytes(bytes)),
        }
    }

    fn lose(&mut self, file: &Path, offsets: Range<i64>, bytes: u64) {
        let source = self.sources.last_mut().expect("a segment is being surveyed");
        source.is_damaged = true;
        source.pieces.push(Piece::Hole(offsets.clone()));
        match self.losses.last_mut() {
            Some(last) if last.file == file && last.offsets.end == offsets.start && bytes == 0 => {
                last.offsets.end = offsets.end;
            }
            _ => self.losses.push(Loss { file: file.to_owned(), offsets, bytes }),
        }
    }

    /// Writes the repaired log, with `state` as its owner's. Returns where the damaged files went.
    /// If it is interrupted, the repair can be planned again.
    pub fn carry_out(
        mut self,
        state: Vec<u8>,
        policy: &SegmentPolicy,
        now: i64,
    ) -> Result<Vec<PathBuf>, LogError> {
        if !self.has_topic_id {
            self.directory.write_topic_id()?;
        }
        let mut segments = Vec::new();
        for source in &self.sources {
            let summary = match (source.listed, &source.pieces[..]) {
                (Some(listed), [Piece::Bytes(all)])
                    if !source.is_damaged && all.end == u64::from(listed.size) =>
                {
                    listed
                }
                _ => self.rebuild(source, policy.index_interval_bytes, now)?,
            };
            segments.extend(Some(summary).filter(|summary| summary.size > 0));
        }
        let directory = &self.directory;
        directory.sync_names()?;
        self.epochs.forget_before(self.shape.start_offset);
        let shape =
            Checkpoint { segments, epochs: self.epochs.0, state: state.into(), ..self.shape };
        shape.write(directory, Tail::Appended)?;

        let mut kept = Vec::new();
        for source in self.sources.iter().filter(|source| source.is_damaged) {
            let file = source.id.file_name(LOG_SUFFIX);
            kept.extend(unless_damaged(directory.storage.keep_aside(directory.name(), &file))?);
        }
        directory.create_file(REPAIRED)?;
        let marks = directory.list()?.into_iter().filter(|file| file.ends_with(DAMAGED_SUFFIX));
        marks.into_iter().try_for_each(|mark| directory.remove_file(&mark))?;
        directory.sync_names()?;
        Ok(kept)
    }

    /// Marks the log in place of repairing it, so that a node takes it offline as it starts.
    pub fn mark_damaged(self) -> Result<(), LogError> {
        let file = self.losses.first().map_or(Path::new(checkpoint::FILE_NAME), |it| &it.file);
        self.directory.storage.mark_damaged(self.directory.name(), file)
    }

    /// Indexes a sound segment, or copies a damaged one into its next generation.
    fn rebuild(&self, source: &Source, interval: u32, now: i64) -> Result<Summary, LogError> {
        let now = source.listed.map_or(now, |listed| listed.newest_time);
        let old = Segment::existing(&self.directory, Summary::empty(source.id));
        let mut new = if source.is_damaged {
            let generation = source.id.generation + 1;
            Segment::create(&self.directory, SegmentId { generation, ..source.id })?
        } else {
            old.clone()
        };
        for piece in &source.pieces {
            match piece {
                Piece::Bytes(bytes) => {
                    let mut scan = Scan::new(&old.files.log, bytes.clone())?;
                    while let Some(batch @ Batch { header, .. }) = scan.next()? {
                        if source.is_damaged {
                            new.append(&header, batch.payload(), interval, now)?;
                        } else {
                            new.note_batch(&header, interval, now);
                        }
                    }
                }
                Piece::Hole(offsets) => (self.stand_ins(offsets.clone()).iter())
                    .try_for_each(|header| new.append(header, &[], interval, now))?,
            }
        }
        new.files.log.sync()?;
        new.files.index.persist(new.summary.index_entries as usize)?;
        Ok(new.summary)
    }

    /// One for each leader epoch, since that is how a follower learns where they begin.
    fn stand_ins(&self, mut offsets: Range<i64>) -> Vec<BatchHeader> {
        let mut headers = Vec::new();
        while !offsets.is_empty() {
            let base_offset = offsets.start;
            let boundary = self.epochs.boundaries().find(|&offset| offset > base_offset);
            let end = boundary.unwrap_or(i64::MAX).min(offsets.end);
            let mut header = BatchHeader {
                base_offset,
                last_offset_delta: (end - base_offset - 1).try_into().unwrap_or(i32::MAX),
                leader_epoch: self.epochs.at(base_offset).unwrap_or(-1),
                ..BatchHeader::default()
            };
            header.seal(&[]);
            offsets.start = header.next_offset();
            headers.push(header);
        }
        headers
    }
}
