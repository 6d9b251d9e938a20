//! The counters that one thread writes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::available_parallelism;

use parking_lot::{Mutex, MutexGuard};

use super::history::{FINE_STEP_MS, Period};
use super::ledger::Ledger;
use super::requests::Requests;

/// With so many clients and topics, a stripe is settled before its time.
const MAX_NAMES: usize = 4096;

pub(super) struct Stripes(Box<[Padded]>);

/// Shares no cache line with its neighbours.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Stripe>);

#[derive(Default)]
pub(super) struct Stripe {
    /// Since the start.
    pub(super) requests: Requests,
    /// What the ledger does not have yet. All of it belongs to the step that begins at `start`.
    period: Period,
    start: i64,
}

impl Default for Stripes {
    /// Enough for more network threads than cores, and for the quorum's thread.
    fn default() -> Self {
        let count = 2 * available_parallelism().map_or(1, usize::from) + 4;
        Self((0..count).map(|_| Padded::default()).collect())
    }
}

impl Stripes {
    pub(super) fn own(&self) -> MutexGuard<'_, Stripe> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed);
        }
        self.0[NUMBER.with(|number| number % self.0.len())].0.lock()
    }

    /// Locks one at a time.
    pub(super) fn each(&self) -> impl Iterator<Item = MutexGuard<'_, Stripe>> {
        self.0.iter().map(|stripe| stripe.0.lock())
    }

    /// Brings the ledger up to date.
    pub(super) fn settle(&self, ledger: &Mutex<Ledger>, now: i64) {
        self.each().for_each(|mut stripe| stripe.settle(ledger, now));
    }
}

impl Stripe {
    /// Where to count what happens now.
    pub(super) fn period_at(&mut self, ledger: &Mutex<Ledger>, now: i64) -> &mut Period {
        let is_current = (self.start..self.start + FINE_STEP_MS).contains(&now);
        if !is_current || self.period.names() >= MAX_NAMES {
            self.settle(ledger, now);
        }
        &mut self.period
    }

    fn settle(&mut self, ledger: &Mutex<Ledger>, now: i64) {
        if self.period.names() > 0 {
            ledger.lock().enter(self.start, &self.period, now);
            self.period.clear();
        }
        self.start = now - now % FINE_STEP_MS;
    }
}

#[cfg(test)]
mod tests {
    use moldau_wire::messages::TrafficCounts;

    use super::*;
    use crate::metrics::Metrics;

    fn produce(metrics: &Metrics, topic: &str, now: i64) {
        let counts = TrafficCounts { produced_bytes: 1, ..Default::default() };
        let mut stripe = metrics.stripes.own();
        stripe.period_at(&metrics.ledger, now).topics.add(topic, || topic.into(), counts);
        assert!(stripe.period.names() <= MAX_NAMES);
    }

    #[test]
    fn counts_keep_their_time_however_late_they_are_settled() {
        let metrics = Metrics::default();
        [1_005_000, 1_009_999, 1_010_000].into_iter().for_each(|at| produce(&metrics, "t", at));
        let row = metrics.traffic(600_000, 1, 1_500_000).topics.remove(0);
        let steps = row.history.iter().map(|it| (it.start_ms, it.counts.produced_bytes));
        assert_eq!(Vec::from_iter(steps), [(1_000_000, 2), (1_010_000, 1)]);
    }

    #[test]
    fn nothing_is_lost_among_many_threads_and_names() {
        let (metrics, now) = (Metrics::default(), 1_000_000);
        let count = |thread: usize| {
            for n in 0..2 * MAX_NAMES {
                produce(&metrics, &format!("{thread}-{n}"), now);
                produce(&metrics, "busy", now);
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|n| drop(scope.spawn(move || count(n)))));
        let rows = metrics.traffic(1, 0, now).topics;
        let busy = rows.iter().find(|row| row.name.as_deref() == Some("busy")).unwrap();
        assert_eq!(busy.total.produced_bytes as usize, 6 * MAX_NAMES);
        let total: i64 = rows.iter().map(|row| row.total.produced_bytes).sum();
        assert_eq!(total as usize, 12 * MAX_NAMES);
    }
}
