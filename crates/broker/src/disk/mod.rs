//! When the disk fills or fails: `space` watches how full it is, the `scrubber` looks for damage,
//! and `outage` brings offline partitions back. The rules are the replica's and the controller's.

pub(crate) mod outage;
pub(crate) mod scrubber;
pub(crate) mod space;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::node::Node;
use crate::worker::Alarm;

#[derive(Default)]
pub(crate) struct Disk {
    /// Has the metadata applied once more, and so a heartbeat sent if there is news.
    pub(crate) revisit: Notify,
    scrubbing: Arc<Alarm>,
    doubts: Mutex<Vec<scrubber::Target>>,
    scrubbed_bytes: AtomicU64,
    refills: Mutex<Vec<outage::Refill>>,
}

/// Of the file system that holds the data directory, as measured within the last second.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DiskReport {
    pub(crate) total_bytes: u64,
    /// Not counting the reserve.
    pub(crate) available_bytes: u64,
    pub(crate) reserved_bytes: u64,
    /// Producers are being refused.
    pub(crate) is_full: bool,
    /// Offline until they are refilled or repaired.
    pub(crate) damaged_partitions: usize,
    /// Since the node started.
    pub(crate) scrubbed_bytes: u64,
}

impl Node {
    pub(crate) fn disk_report(&self) -> DiskReport {
        let (space, view) = (self.storage.space(), self.view.load());
        DiskReport {
            total_bytes: space.total_bytes(),
            available_bytes: space.available_bytes(),
            reserved_bytes: space.reserved_bytes(),
            is_full: space.is_full(),
            damaged_partitions: view.partitions().filter(|it| outage::is_damaged(it)).count(),
            scrubbed_bytes: self.disk.scrubbed_bytes.load(Ordering::Relaxed),
        }
    }
}
