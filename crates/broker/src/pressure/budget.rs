//! The bytes that all clients together hold in half-arrived requests and replies not yet taken.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub(super) struct Budget {
    limit: usize,
    used: AtomicUsize,
    /// Whether somebody has gone without since the last sweep.
    was_short: AtomicBool,
}

/// What memory is wanted for, which decides how much of the budget it can have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// For bytes that have yet to be read, and can wait.
    Room,
    /// For bytes that are in memory already.
    Keep,
}

impl Budget {
    pub(super) fn new(limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(usize::MAX / 2);
        Self { limit, used: AtomicUsize::new(0), was_short: AtomicBool::new(false) }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(super) fn is_large(&self, bytes: usize) -> bool {
        bytes > self.limit / 64
    }

    /// Changes a holding from `held` to `wanted` bytes. Large requests leave an eighth to the small
    /// ones, and what is there already may overdraw by a quarter. One that is larger than the whole
    /// budget has its turn when little else is held.
    pub(super) fn resize(&self, held: usize, wanted: usize, need: Need) -> bool {
        let eighth = self.limit / 8;
        // Counted in full, such a one would leave nothing for the others to wait in.
        let (held, wanted) = (held.min(7 * eighth), wanted.min(7 * eighth));
        let ceiling = match need {
            Need::Room if self.is_large(wanted) => 7 * eighth,
            Need::Room => self.limit,
            Need::Keep => 10 * eighth,
        };
        let resized = self.used.fetch_update(Relaxed, Relaxed, |used| {
            let others = used - held;
            (wanted <= held || others + wanted <= ceiling || others <= eighth)
                .then_some(others + wanted)
        });
        if resized.is_err() || wanted > held && self.used() > self.limit {
            self.was_short.store(true, Relaxed);
        }
        resized.is_ok()
    }

    pub(super) fn take_shortage(&self) -> bool {
        self.was_short.swap(false, Relaxed) || self.used() > self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_requests_leave_room_for_small_ones() {
        let budget = Budget::new(Some(6400));
        let admitted = |bytes, need| (0..).take_while(|_| budget.resize(0, bytes, need)).count();
        assert_eq!(admitted(2800, Need::Room), 2);
        assert_eq!(admitted(100, Need::Room), 8);
        assert_eq!(admitted(800, Need::Keep), 2);
        assert!(budget.resize(2800, 0, Need::Room) && budget.resize(2800, 0, Need::Room));
        assert_eq!((budget.take_shortage(), budget.take_shortage()), (true, false));
    }

    #[test]
    fn a_request_larger_than_the_budget_goes_alone() {
        let budget = Budget::new(Some(6400));
        assert!(budget.resize(0, 10_000, Need::Room));
        assert!(!budget.resize(0, 10_000, Need::Room));
    }
}
