//! Zeros ahead of the end of a segment that is synced in small steps.
//!
//! A sync of appended bytes also has to write the file's new size and blocks. Over zeros that are
//! on the disk already it writes only the data, in little over half the time. Each checkpoint cuts
//! the zeros off again, so a log at rest holds only its batches.

use std::io::IoSlice;
use std::ops::Range;
use std::sync::Arc;

use crate::disk::Access;
use crate::file_cache::CachedFile;
use crate::segment::{Segment, SegmentFiles};
use crate::{Log, LogError};

/// Beyond this, writing every byte twice costs more than it saves.
const MAX_STEP_BYTES: u32 = 32 << 10;
/// A runway is as long as the small steps before it, so a log that is seldom written gets none.
const LENGTHS: Range<u32> = 8 << 10..128 << 10;

static ZEROS: [u8; LENGTHS.end as usize] = [0; LENGTHS.end as usize];

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Runway {
    /// The segment's size at the last sync.
    synced_size: u32,
    /// The bytes of the latest small steps.
    earned: u32,
    /// Where the zeros may end.
    end: u32,
}

impl Log {
    /// Makes the coming syncs cheaper, if the last ones were small. Call it before a sync.
    pub fn lay_runway(&mut self) {
        if self.last_is_active
            && !self.space().is_full()
            && let Some(active) = self.segments.last_mut()
        {
            active.lay_runway();
        }
    }

    /// Returns the files that have become shorter, and are yet to be synced.
    pub(crate) fn trim_runways(&mut self) -> Vec<Arc<SegmentFiles>> {
        self.segments.iter_mut().filter_map(Segment::trim_runway).collect()
    }
}

impl Segment {
    fn lay_runway(&mut self) {
        let (size, runway) = (self.summary.size, &mut self.runway);
        let step = size - std::mem::replace(&mut runway.synced_size, size);
        runway.earned = match step {
            ..=MAX_STEP_BYTES => (runway.earned + step).min(LENGTHS.end),
            _ => 0,
        };
        let length = runway.earned;
        if length < LENGTHS.start.max(step.saturating_mul(4)) || size + step <= runway.end {
            return;
        }
        let Ok(file) = self.files.log.get(Access::Blocking) else { return };
        let start = runway.end.max(size);
        runway.end = size + length;
        // The log does as well without, and a disk that is failing fails the sync too.
        let zeros = &ZEROS[..(runway.end - start) as usize];
        _ = file.write_at(start.into(), &mut [IoSlice::new(zeros)]);
    }

    fn trim_runway(&mut self) -> Option<Arc<SegmentFiles>> {
        let (size, end) = (self.summary.size, self.runway.end);
        self.runway = Runway { synced_size: size, earned: 0, end };
        if end <= size {
            return None;
        }
        // After a failure, the next checkpoint tries again.
        self.files.log.get(Access::Blocking).ok()?.truncate(size.into()).ok()?;
        self.runway.end = 0;
        Some(Arc::clone(&self.files))
    }
}

/// Whether the `tail` of a file is what a crash has left of a runway, and nothing else.
pub(crate) fn is_runway(log: &CachedFile, tail: Range<u64>) -> Result<bool, LogError> {
    let Some(zeros) = ZEROS.get(..(tail.end - tail.start) as usize) else { return Ok(false) };
    let mut found = zeros.to_vec();
    (log.get(Access::Blocking)?.read_at(tail.start, &mut found, Access::Blocking))
        .map_err(|source| log.error("read", source))?;
    Ok(found == zeros)
}
