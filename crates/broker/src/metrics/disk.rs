//! The file system that holds the data directory.

use super::page::Page;
use crate::node::Node;

pub(super) fn report(page: &mut Page, node: &Node) {
    let disk = node.disk_report();
    page.gauge("moldau_disk_size_bytes", "The size of the file system.").set(disk.total_bytes);
    page.gauge("moldau_disk_available_bytes", "Free space, not counting the reserve.")
        .set(disk.available_bytes);
    page.gauge("moldau_disk_reserved_bytes", "Space kept back for when the disk is full.")
        .set(disk.reserved_bytes);
    page.gauge("moldau_disk_full", "1 while producers are refused for lack of space.")
        .set(disk.is_full);
    page.gauge("moldau_damaged_replicas", "Replicas here that wait to be refilled or repaired.")
        .set(disk.damaged_partitions);
    page.counter(
        "moldau_scrubbed_bytes",
        "Bytes of log whose checksums the scrubber has verified.",
    )
    .set(disk.scrubbed_bytes);
}
