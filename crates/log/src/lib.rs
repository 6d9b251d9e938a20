//! One partition on disk. Start at [`Log`].
//!
//! A partition's directory holds segments of batches, an index for each, and a `checkpoint` that
//! lists what is known to be good. Retention, compaction and cuts take effect on disk by replacing
//! that one file, so a crash leaves either the old log or the new one.
//!
//! Knows nothing of threads or the system clock. Whatever waits for the disk is a job, taken from
//! the log under the caller's lock and run outside it. Only a cut waits under the lock.
//! The zeros of a `runway` are written and trimmed under it too, but synced outside.
//!
//! Internal to Moldau: its API is not promised.

mod checkpoint;
mod compaction;
mod cut;
mod directory;
pub mod disk;
mod epochs;
mod error;
mod file_cache;
mod index;
mod log;
mod read;
mod recovery;
mod repair;
mod retention;
mod runway;
mod scan;
mod scrub;
mod segment;
mod space;
mod storage;
mod sync;

pub use checkpoint::{CheckpointJob, Checkpointed};
pub use compaction::{Compaction, CompactionPolicy, Guards, Rewritten};
pub use epochs::Epochs;
pub use error::{LogError, is_shortage};
pub use log::{Log, SegmentPolicy};
pub use read::{FileRange, ReadLimits, SegmentReader, TimeSearch, TimedOffset};
pub use recovery::{Recover, Recovery};
pub use repair::{Loss, Repair};
pub use scrub::Scrub;
pub use space::Space;
pub use storage::Storage;
pub use sync::{SyncJob, Synced};
