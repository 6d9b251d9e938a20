//! A topic for one round, gone from the disk before the next round starts.
//!
//! Otherwise its write-back and its deletion would fall into the other broker's turn.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::brokers::Brokers;
use crate::connection::{Connection, PATIENCE};
use crate::server::Program;
use crate::topic::Topic;

/// The broker settings under which a deleted topic's files go promptly.
pub(super) fn prompt_deletion(program: &Program) -> &'static [(&'static str, &'static str)] {
    match program {
        Program::Moldau(_) => &[],
        // Kafka looks for deleted logs at this interval, so 0 would cost it CPU all the time.
        Program::Kafka => {
            &[("log.segment.delete.delay.ms", "200"), ("log.initial.task.delay.ms", "200")]
        }
    }
}

pub(super) fn with_topic<T>(
    brokers: &impl Brokers,
    partitions: i32,
    configs: &[(&str, &str)],
    work: impl FnOnce(&Topic) -> Result<T>,
) -> Result<T> {
    // Numbered, because a topic cannot be created while its namesake is still being deleted.
    static CREATED: AtomicU32 = AtomicU32::new(0);
    let name = format!("bench-{:05}", CREATED.fetch_add(1, Ordering::Relaxed));
    let configs = [configs, &[("file.delete.delay.ms", "0")]].concat();
    let mut connection = Connection::open(brokers.nodes()[0].address())?;
    let topic = brokers.new_topic(&name, partitions, &configs)?;
    let empty = log_bytes(brokers)?;

    let result = work(&topic)?;

    topic.delete(&mut connection)?;
    let started = Instant::now();
    while log_bytes(brokers)? > empty + METADATA_ALLOWANCE {
        ensure!(started.elapsed() < PATIENCE, "the files of the deleted `{name}` are still there");
        thread::sleep(Duration::from_millis(20));
    }
    // A file leaves its directory before the kernel has freed its pages.
    thread::sleep(Duration::from_millis(100));
    Ok(result)
}

/// What the broker's own logs may grow by during a round.
const METADATA_ALLOWANCE: u64 = 256 << 10;

/// The size of all segments, whatever their deletion may have renamed them or their directory to.
fn log_bytes(brokers: &impl Brokers) -> Result<u64> {
    let mut files = Vec::new();
    for node in brokers.nodes() {
        files.extend(node.files()?);
    }
    files.retain(|file| {
        file.file_name().is_some_and(|name| name.to_string_lossy().contains(".log"))
    });
    Ok(files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum())
}
