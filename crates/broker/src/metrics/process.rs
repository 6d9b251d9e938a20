//! The process, under the names that Prometheus's own libraries use. Most of it needs Linux.

use std::fs;
use std::time::Duration;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};

use super::page::Page;
use crate::clock::millis;
use crate::node::Node;

pub(super) fn report(page: &mut Page, node: &Node) {
    let (version, cluster_id) = (env!("CARGO_PKG_VERSION"), node.cluster_id().unwrap_or_default());
    page.gauge("moldau_node_info", "Always 1: the labels say which node this is.")
        .add(&[("node_id", &node.id), ("cluster_id", &cluster_id), ("version", &version)], true);
    page.gauge("moldau_node_ready", "1 while the node has joined its cluster and serves.")
        .set(*node.is_serving.borrow());

    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let ticks = field(&stat, 14).zip(field(&stat, 15)).map(|(user, system)| user + system);
    let seconds = |ticks| Duration::from_secs(ticks) / clock_ticks_per_second() as u32;
    page.counter("process_cpu_seconds", "Processor time, in the program and in the kernel.")
        .set_if_known(ticks.map(seconds));
    page.gauge("process_threads", "Threads of the process.").set_if_known(field(&stat, 20));
    page.gauge("process_resident_memory_bytes", "Memory in use, without the page cache.")
        .set_if_known(field(&stat, 24).map(|pages| pages * page_size() as u64));
    // The listing itself takes one.
    let descriptors = fs::read_dir("/dev/fd").map(|all| all.count().saturating_sub(1));
    page.gauge("process_open_fds", "Open file descriptors.").set_if_known(descriptors.ok());
    page.gauge("process_max_fds", "The limit on open file descriptors.")
        .set_if_known(getrlimit(Resource::Nofile).current);
    page.gauge("process_start_time_seconds", "When the node started, in seconds since 1970.")
        .set(millis(node.metrics.started_at));
}

/// Numbered as in proc(5). The second is the program's name, which may hold anything.
fn field(stat: &str, number: usize) -> Option<u64> {
    stat.rsplit_once(')')?.1.split_whitespace().nth(number - 3)?.parse().ok()
}
