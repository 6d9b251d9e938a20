use std::sync::Arc;

use moldau_wire::batch::{BatchHeader, HEADER_LEN};

use crate::directory::Directory;
use crate::segment::{Segment, SegmentId, Summary, time_of};
use crate::{Epochs, LogError, Space};

/// When a segment is full, and how densely it is indexed.
#[derive(Debug, Clone, Copy)]
pub struct SegmentPolicy {
    /// At most `i32::MAX`, like a batch, so that positions fit 32 bits.
    pub max_bytes: u32,
    /// The span of timestamps in one segment.
    pub max_ms: i64,
    pub index_interval_bytes: u32,
}

impl SegmentPolicy {
    fn admits(&self, segment: &Summary, header: &BatchHeader, now: i64) -> bool {
        let span = time_of(header, now).saturating_sub(segment.first_time);
        let size = u64::from(segment.size) + header.size as u64;
        segment.size == 0 || (size <= self.max_bytes.into() && span <= self.max_ms)
    }
}

/// The batches of one partition. [`Log::open`] recovers it from whatever a crash left.
#[derive(Debug)]
pub struct Log {
    pub(crate) directory: Arc<Directory>,
    /// In order. None at all if nothing was written, or everything has expired.
    pub(crate) segments: Vec<Segment>,
    /// Whether the next batch may go into the last segment.
    pub(crate) last_is_active: bool,
    /// Segments that have left the log. Their files stay until a checkpoint says so too.
    pub(crate) retired: Vec<Segment>,
    pub(crate) epochs: Epochs,
    pub(crate) start_offset: i64,
    pub(crate) end_offset: i64,
    pub(crate) synced_offset: i64,
    /// No key occurs twice below this offset.
    pub(crate) clean_offset: i64,
    pub(crate) progress: Progress,
    pub(crate) checkpointed: Progress,
}

/// How far a log has come since it was opened.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Progress {
    /// Of every kind that a checkpoint records.
    pub(crate) changes: u64,
    pub(crate) bytes: u64,
    pub(crate) rolls: u64,
}

impl Log {
    pub(crate) fn empty(directory: Arc<Directory>) -> Self {
        Self {
            directory,
            segments: Vec::new(),
            last_is_active: false,
            retired: Vec::new(),
            epochs: Epochs::default(),
            start_offset: 0,
            end_offset: 0,
            synced_offset: 0,
            clean_offset: 0,
            progress: Progress::default(),
            checkpointed: Progress::default(),
        }
    }

    /// The name of the log's directory.
    pub fn name(&self) -> &str {
        self.directory.name()
    }

    /// Of the disk that the log is on.
    pub fn space(&self) -> &Space {
        self.directory.storage.space()
    }

    pub fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// The offset that the next record gets.
    pub fn end_offset(&self) -> i64 {
        self.end_offset
    }

    /// The records below this offset survive a loss of power.
    pub fn synced_offset(&self) -> i64 {
        self.synced_offset
    }

    pub fn size(&self) -> u64 {
        self.segments.iter().map(Segment::size).sum()
    }

    pub fn epochs(&self) -> &Epochs {
        &self.epochs
    }

    /// Notes that a new leader writes from the end of the log on.
    pub fn begin_epoch(&mut self, epoch: i32) {
        self.epochs.begin(epoch, self.end_offset);
    }

    /// For a leader that becomes a follower: forgets an epoch that [`Self::begin_epoch`] noted and
    /// in which nothing was written.
    pub fn forget_empty_epoch(&mut self) {
        self.epochs.forget_from(self.end_offset);
    }

    /// The leader epoch of the last batch; -1 if none is known.
    pub fn last_epoch(&self) -> i32 {
        self.epochs.at(self.end_offset - 1).unwrap_or(-1)
    }

    /// Writes a batch at the offsets in its header, which may leave a gap. After an error other
    /// than [`LogError::Failed`], the log is as it was.
    pub fn append(
        &mut self,
        header: &BatchHeader,
        payload: &[u8],
        policy: &SegmentPolicy,
        now: i64,
    ) -> Result<(), LogError> {
        assert!(header.base_offset >= self.end_offset && header.last_offset_delta >= 0);
        assert_eq!(header.size, HEADER_LEN + payload.len());
        if !self.has_room_for(header, policy, now) {
            self.roll()?;
        }
        let active = self.segments.last_mut().expect("rolling leaves a segment");
        active.append(header, payload, policy.index_interval_bytes, now)?;
        self.note_batch(header);
        Ok(())
    }

    /// Writes consecutive whole batches, as they lie in `bytes`, with one write for each segment
    /// that they go into. The caller has checked `headers`: their offsets ascend from the end of
    /// the log on, and may leave gaps. After an error other than [`LogError::Failed`], a prefix of
    /// the batches is in the log.
    pub fn append_batches(
        &mut self,
        mut headers: &[BatchHeader],
        mut bytes: &[u8],
        policy: &SegmentPolicy,
        now: i64,
    ) -> Result<(), LogError> {
        let size_of = |headers: &[BatchHeader]| headers.iter().map(|h| h.size).sum::<usize>();
        assert_eq!(size_of(headers), bytes.len());
        headers.iter().fold(self.end_offset, |end, header| {
            assert!(header.base_offset >= end && header.last_offset_delta >= 0);
            header.next_offset()
        });
        while let Some(first) = headers.first() {
            if !self.has_room_for(first, policy, now) {
                self.roll()?;
            }
            let active = self.segments.last_mut().expect("rolling leaves a segment");
            let (mut grown, mut count) = (active.summary, 0);
            while let Some(next) = headers.get(count).filter(|h| policy.admits(&grown, h, now)) {
                grown.note_batch(next, now);
                count += 1;
            }
            let (fitting, later) = headers.split_at(count);
            let (written, rest) = bytes.split_at(size_of(fitting));
            let interval = policy.index_interval_bytes;
            active.append_all(fitting, [written, &[]], interval, now)?;
            fitting.iter().for_each(|header| self.note_batch(header));
            (headers, bytes) = (later, rest);
        }
        Ok(())
    }

    pub(crate) fn note_batch(&mut self, header: &BatchHeader) {
        self.epochs.begin(header.leader_epoch, header.base_offset);
        self.end_offset = header.next_offset();
        self.progress.changes += 1;
        self.progress.bytes += header.size as u64;
    }

    pub(crate) fn active(&self) -> Option<&Segment> {
        self.segments.last().filter(|_| self.last_is_active)
    }

    fn has_room_for(&self, header: &BatchHeader, policy: &SegmentPolicy, now: i64) -> bool {
        self.active().is_some_and(|active| policy.admits(&active.summary, header, now))
    }

    fn roll(&mut self) -> Result<(), LogError> {
        let id = SegmentId { base_offset: self.end_offset, generation: 0 };
        let segment = Segment::create(&self.directory, id)?;
        if self.segments.is_empty() {
            // Most partitions of a large cluster never get a second segment.
            self.segments.reserve_exact(1);
        } else {
            self.progress.rolls += 1;
        }
        self.segments.push(segment);
        self.last_is_active = true;
        Ok(())
    }

    /// Moves the log to the trash. Jobs and readers that are under way end with
    /// [`LogError::Removed`], or finish on the files that they have open.
    pub fn delete(&mut self) -> Result<(), LogError> {
        let discarded = self.directory.discard();
        *self = Self::empty(Arc::clone(&self.directory));
        discarded
    }
}
