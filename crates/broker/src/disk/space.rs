//! The thread that measures the disk, keeps the reserve whole, and says when something runs out.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_config::BrokerConfig;
use moldau_log::{Storage, is_shortage};
use moldau_quorum::Relief;

use crate::node::Node;
use crate::worker::Worker;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// The disk is measured again before writers as fast as this could have filled it.
const BYTES_PER_MS: u64 = 1 << 20;
const WARNING_PAUSE: Duration = Duration::from_secs(60);

/// Lets the metadata log draw on the reserve, and on the descriptors of idle log files.
#[derive(Debug)]
pub(crate) struct StorageRelief(pub(crate) Arc<Storage>);

impl Relief for StorageRelief {
    fn is_shortage(&self, error: &io::Error) -> bool {
        is_shortage(error)
    }

    fn relieve(&self, error: &io::Error, attempt: u32) -> bool {
        self.0.relieve(error, attempt)
    }
}

/// Before anything is written, since the first write may need the reserve.
pub(crate) fn take_up_reserve(storage: &Storage, config: &BrokerConfig) {
    // The thread tries again, and says what is wrong.
    _ = storage.tend_space(config.log_reserve_bytes as u64);
}

pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let mut watch =
        Watch { node: Arc::clone(node), was_full: false, descriptor_shortages: 0, warned_at: None };
    Worker::start("disk", &Arc::default(), move |_| watch.round())
}

struct Watch {
    node: Arc<Node>,
    was_full: bool,
    descriptor_shortages: u64,
    warned_at: Option<Instant>,
}

impl Watch {
    fn round(&mut self) -> Duration {
        let node = Arc::clone(&self.node);
        let (storage, space) = (&node.storage, node.storage.space());
        let reserve_bytes = node.view.load().settings.broker().log_reserve_bytes;
        if let Err(error) = storage.tend_space(reserve_bytes as u64)
            && self.may_warn()
        {
            tracing::warn!("cannot keep space in reserve: {error}");
        }
        if storage.descriptor_shortages() > self.descriptor_shortages && self.may_warn() {
            self.descriptor_shortages = storage.descriptor_shortages();
            tracing::warn!(
                "out of file descriptors, so clients may have to retry; raise the limit \
                 (ulimit -n, LimitNOFILE), or lower max.connections"
            );
        }
        if space.is_full() != self.was_full {
            self.was_full = !self.was_full;
            let (root, free) = (storage.root().display(), space.available_bytes());
            if self.was_full {
                tracing::error!(
                    "the disk of {root} is full, with {free} bytes free, so producers are refused; \
                     delete topics or records, shorten retention, or enlarge the disk"
                );
            } else {
                tracing::info!("the disk of {root} has room again, with {free} bytes free");
            }
            node.housekeeping.ring();
        }
        Duration::from_millis(space.headroom() / BYTES_PER_MS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    fn may_warn(&mut self) -> bool {
        let is_due = self.warned_at.is_none_or(|at| at.elapsed() >= WARNING_PAUSE);
        if is_due {
            self.warned_at = Some(Instant::now());
        }
        is_due
    }
}
