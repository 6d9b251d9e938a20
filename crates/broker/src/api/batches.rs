//! Getting at a log's batches from a network thread, which must never wait for the disk.

use std::io;
use std::sync::Arc;

use moldau_log::disk::Access;
use moldau_log::{FileRange, LogError, ReadLimits, SegmentReader};
use moldau_wire::ErrorCode;

use crate::node::Node;
use crate::outbox::Attachment;
use crate::partition::Partition;

/// Below this, a copy is cheaper than the extra system call and packet of `sendfile`.
const MIN_SENDFILE_BYTES: usize = 32 << 10;
/// The cache is filled and emptied in runs of pages, so a range is sampled and not searched.
const PROBE_STEP_BYTES: usize = 256 << 10;

pub(crate) struct Located {
    pub(crate) range: FileRange,
    /// More is committed, but lies in the next segment.
    pub(super) is_cut_short: bool,
}

/// `None` if retention, compaction or a cut removed the segment first.
pub(crate) async fn locate(
    node: &Node,
    partition: &Arc<Partition>,
    reader: &SegmentReader,
    limits: ReadLimits,
) -> Result<Option<Located>, ErrorCode> {
    let mut located = reader.locate(limits, Access::Cached);
    if matches!(located, Err(LogError::NotCached)) {
        let reader = reader.clone();
        located = node.pools.cold_reads.run(move || reader.locate(limits, Access::Blocking)).await;
    }
    match located {
        Ok(range) => Ok(Some(Located { range, is_cut_short: reader.has_more() })),
        Err(LogError::Removed) => Ok(None),
        Err(error) => Err(partition.report(&error)),
    }
}

/// Copies a small range, and makes sure that a large one is cached.
pub(crate) async fn load(node: &Node, range: FileRange) -> io::Result<Attachment> {
    match prepare(&range, Access::Cached) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            node.pools.cold_reads.run(move || prepare(&range, Access::Blocking)).await
        }
        prepared => prepared,
    }
}

fn prepare(range: &FileRange, access: Access) -> io::Result<Attachment> {
    let FileRange { file, position, len, .. } = range;
    if *len < MIN_SENDFILE_BYTES || file.descriptor().is_none() {
        let mut bytes = vec![0; *len];
        file.read_at(*position, &mut bytes, access)?;
        return Ok(Attachment::Memory(bytes));
    }
    let steps = (0..*len).step_by(PROBE_STEP_BYTES);
    match access {
        Access::Cached => (steps.chain([len - 1]))
            .try_for_each(|at| file.read_at(position + at as u64, &mut [0], access))?,
        Access::Blocking => {
            let mut scratch = vec![0; PROBE_STEP_BYTES.min(*len)];
            for at in steps {
                let chunk = &mut scratch[..PROBE_STEP_BYTES.min(len - at)];
                file.read_at(position + at as u64, chunk, access)?;
            }
        }
    }
    Ok(Attachment::File(range.clone()))
}
