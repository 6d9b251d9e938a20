//! The thread that reads stored batches back and checks them: at once where something has raised a
//! doubt, and slowly everywhere else.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use moldau_log::{LogError, Scrub};

use super::outage;
use crate::clock::millis;
use crate::node::Node;
use crate::partition::Partition;
use crate::worker::{Alarm, Worker};

const STEP_BYTES: u64 = 1 << 20;
/// What opening a segment counts as, so that many small ones are throttled too.
const LEAST_STEP_BYTES: u64 = 4 << 10;
/// A node that has just started has better things to read.
const FIRST_PASS_AFTER: Duration = Duration::from_secs(600);
/// How soon a change of the settings is seen.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A segment to check, by an offset in it.
pub(super) struct Target {
    partition: Weak<Partition>,
    offset: i64,
}

pub(crate) fn doubt(node: &Node, partition: &Arc<Partition>, offset: i64) {
    node.disk.doubts.lock().push(Target { partition: Arc::downgrade(partition), offset });
    node.disk.scrubbing.ring();
}

pub(crate) fn start(node: &Arc<Node>) -> io::Result<Worker> {
    let mut scrubber = Scrubber {
        node: Arc::clone(node),
        left: Vec::new(),
        current: None,
        rests_since: Instant::now(),
        is_first_pass: true,
    };
    Worker::start("scrubber", &node.disk.scrubbing, move |alarm| scrubber.next(alarm))
}

struct Scrubber {
    node: Arc<Node>,
    /// The partitions that this pass has yet to finish, each with its end when the pass began.
    left: Vec<(Target, i64)>,
    current: Option<(Weak<Partition>, Scrub)>,
    rests_since: Instant,
    is_first_pass: bool,
}

impl Scrubber {
    /// Takes one step, and returns the pause until the next.
    fn next(&mut self, alarm: &Alarm) -> Duration {
        let doubts = std::mem::take(&mut *self.node.disk.doubts.lock());
        for target in doubts {
            let Some(mut scrub) = target.begin() else { continue };
            while !alarm.is_stopping()
                && self.step(&target.partition, &mut scrub, STEP_BYTES).is_some()
                && !scrub.is_done()
            {}
        }

        let view = self.node.view.load_full();
        let config = view.settings.broker();
        let rate = config.log_scrub_bytes_per_second as u64;
        if rate == 0 {
            (self.left, self.current) = Default::default();
            return LONGEST_PAUSE;
        }
        let Some((partition, mut scrub)) = self.current.take().or_else(|| self.next_segment())
        else {
            return self.rest(millis(config.log_scrub_backoff_ms));
        };
        let read = self.step(&partition, &mut scrub, STEP_BYTES.min(rate));
        if read.is_some() && !scrub.is_done() {
            self.current = Some((partition, scrub));
        }
        self.rests_since = Instant::now();
        Duration::from_secs_f64(read.unwrap_or(0).max(LEAST_STEP_BYTES) as f64 / rate as f64)
    }

    /// Begins a pass if it is time.
    fn rest(&mut self, backoff: Duration) -> Duration {
        let rest = if self.is_first_pass { backoff.min(FIRST_PASS_AFTER) } else { backoff };
        if let Some(more) = rest.checked_sub(self.rests_since.elapsed()) {
            return more.min(LONGEST_PAUSE);
        }
        let whole = |partition: &Arc<Partition>| {
            let end = partition.inspect(|replica| replica.log().end_offset()).ok()?;
            Some((Target { partition: Arc::downgrade(partition), offset: 0 }, end))
        };
        self.left = self.node.view.load().partitions().filter_map(whole).collect();
        // Or a node that is often restarted would never get to some.
        fastrand::shuffle(&mut self.left);
        (self.rests_since, self.is_first_pass) = (Instant::now(), false);
        Duration::from_millis(100)
    }

    fn next_segment(&mut self) -> Option<(Weak<Partition>, Scrub)> {
        loop {
            let (target, end) = self.left.last_mut()?;
            if let Some(scrub) = target.begin().filter(|_| target.offset < *end) {
                target.offset = scrub.end_offset();
                return Some((target.partition.clone(), scrub));
            }
            self.left.pop();
        }
    }

    /// Returns the bytes that it has read, or `None` if the segment can be checked no further.
    fn step(&self, partition: &Weak<Partition>, scrub: &mut Scrub, max_bytes: u64) -> Option<u64> {
        let partition = partition.upgrade()?;
        partition.inspect(|replica| replica.log().still_has(scrub)).ok().filter(|&has| has)?;
        match scrub.step(max_bytes) {
            Ok(bytes) => {
                self.node.disk.scrubbed_bytes.fetch_add(bytes, Ordering::Relaxed);
                return Some(bytes);
            }
            Err(error @ LogError::Damaged { .. }) => {
                outage::condemn(&self.node, &partition, scrub, &error);
            }
            Err(LogError::Removed) => {}
            Err(error) => _ = partition.report(&error),
        }
        None
    }
}

impl Target {
    fn begin(&self) -> Option<Scrub> {
        self.partition.upgrade()?.inspect(|replica| replica.log().begin_scrub(self.offset)).ok()?
    }
}
