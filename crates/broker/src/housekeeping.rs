//! One thread that does for all partitions what would otherwise take a timer each.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock::{millis, now_ms};
use crate::disk::{outage, scrubber};
use crate::node::Node;
use crate::worker::Worker;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const PRODUCER_EXPIRY_INTERVAL: Duration = Duration::from_secs(600);
/// A file is closed after one to two of these without use.
const UNUSED_FILES_INTERVAL: Duration = Duration::from_secs(120);

pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let mut rounds = Rounds {
        node: Arc::clone(node),
        retention: Periodic::new(),
        checkpoints: Periodic::new(),
        producer_expiry: Periodic::new(),
        unused_files: Periodic::new(),
    };
    Worker::start("housekeeping", &node.housekeeping, move |_| rounds.next())
}

struct Rounds {
    node: Arc<Node>,
    retention: Periodic,
    checkpoints: Periodic,
    producer_expiry: Periodic,
    unused_files: Periodic,
}

impl Rounds {
    /// Visits every partition, and returns the pause until the next round.
    fn next(&mut self) -> Duration {
        let view = self.node.view.load_full();
        let config = view.settings.broker();
        let retention_interval = millis(config.log_retention_check_interval_ms);
        let checkpoint_interval = millis(config.log_flush_offset_checkpoint_interval_ms);
        let producer_life = config.producer_id_expiration_ms;

        let retention_is_due =
            self.retention.is_due(retention_interval) || self.node.storage.space().is_full();
        let checkpoints_are_due = self.checkpoints.is_due(checkpoint_interval);
        let expiry_is_due =
            self.producer_expiry.is_due(PRODUCER_EXPIRY_INTERVAL.min(millis(producer_life)));
        let now = now_ms();
        let (mut has_news_of_space, mut has_offline) = (false, false);
        for partition in view.partitions() {
            // Any change also starts the sync that `flush.ms` asks for, and notices lagging followers.
            let wants_checkpoint = partition.change(now, |replica| {
                has_news_of_space |= replica.note_space();
                if let Some(offset) = replica.take_doubt(now) {
                    scrubber::doubt(&self.node, partition, offset);
                }
                if retention_is_due {
                    replica.apply_retention(now);
                }
                if expiry_is_due {
                    replica.expire_producers(producer_life.into(), now);
                }
                let is_due = replica.wants_checkpoint()
                    || (checkpoints_are_due && replica.log().has_changed_since_checkpoint());
                replica.check_open().map(|()| is_due)
            });
            match wants_checkpoint.flatten() {
                Ok(true) => partition.queue_checkpoint(&self.node.pools.checkpoints),
                Ok(false) => {}
                Err(_) => has_offline = true,
            }
        }
        if has_news_of_space {
            self.node.disk.revisit.notify_one();
        }
        if has_offline {
            outage::tend(&self.node, &view);
        }
        outage::finish_refills(&self.node, &view);
        if self.unused_files.is_due(UNUSED_FILES_INTERVAL) {
            self.node.storage.close_unused_files();
        }
        if let Err(error) = self.node.storage.empty_trash() {
            tracing::warn!("cannot free the space of deleted topics: {error}");
        }

        // With `flush.ms=0` each append starts its own sync.
        let flushes = view.topics().map(|topic| topic.config.flush_ms).filter(|&ms| ms > 0);
        let intervals =
            flushes.map(|ms| millis(ms) / 4).chain([retention_interval, checkpoint_interval]);
        intervals.fold(LONGEST_PAUSE, Duration::min).max(SHORTEST_PAUSE)
    }
}

struct Periodic {
    last: Instant,
}

impl Periodic {
    fn new() -> Self {
        Self { last: Instant::now() }
    }

    fn is_due(&mut self, interval: Duration) -> bool {
        let is_due = self.last.elapsed() >= interval;
        if is_due {
            self.last = Instant::now();
        }
        is_due
    }
}
