//! The thread that compacts partitions, one at a time, so that one table of keys is all it needs.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use moldau_log::{Compaction, LogError};

use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::partition::Partition;
use crate::worker::{Alarm, Worker};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let own = Arc::clone(node);
    Worker::start("cleaner", &node.cleaning, move |alarm| round(&own, alarm))
}

/// Gives each partition that is due one pass, and returns the pause until the next round.
fn round(node: &Node, alarm: &Alarm) -> Duration {
    let view = node.view.load_full();
    let config = view.settings.broker();
    let memory = config.log_cleaner_dedupe_buffer_size as usize;
    let compacted = view.topics().filter(|topic| topic.config.cleanup_policy.compact);
    // It may use the free space of a full disk to make more, but not the reserve.
    let should_stop = || alarm.is_stopping() || !node.storage.space().has_left(100);
    let mut made_progress = false;
    for partition in compacted.flat_map(|topic| topic.partitions.iter().flatten()) {
        let now = now_ms();
        let pass = partition.change(now, |replica| replica.begin_compaction(memory, secret(), now));
        if let Ok(Some(pass)) = pass {
            made_progress |= compact(partition, pass, &should_stop);
        }
        if alarm.is_stopping() {
            break;
        }
    }
    // A log with more keys than the table holds is due again at once.
    let backoff =
        if made_progress { Duration::ZERO } else { millis(config.log_cleaner_backoff_ms) };
    backoff.max(SHORTEST_PAUSE)
}

/// Returns whether the pass came to its end.
fn compact(
    partition: &Arc<Partition>,
    mut pass: Compaction,
    should_stop: &dyn Fn() -> bool,
) -> bool {
    // The reason to stop may pass as the step removes what it had written.
    let was_stopped = Cell::new(false);
    let should_stop = || {
        was_stopped.set(was_stopped.get() || should_stop());
        was_stopped.get()
    };
    loop {
        let rewritten = match pass.step(&should_stop) {
            Ok(Some(rewritten)) => rewritten,
            Ok(None) => return !was_stopped.get(),
            // Retention or the topic's deletion came first.
            Err(LogError::Removed) => return false,
            Err(error) => {
                partition.report(&error);
                return false;
            }
        };
        let installed = partition.change(now_ms(), |replica| replica.install(rewritten));
        // At once, so that a pass needs the space of only one more segment.
        if partition.checkpoint().is_err() || installed != Ok(true) {
            return false;
        }
    }
}

/// The standard library keys its hashers from the system's randomness.
fn secret() -> u128 {
    let keyed = RandomState::new();
    u128::from(keyed.hash_one(0)) << 64 | u128::from(keyed.hash_one(1))
}
