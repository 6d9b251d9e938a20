//! Bounds the rate at which replicas that are out of sync are copied.

use parking_lot::Mutex;

use crate::clock::uptime_ms;

/// How much of an unused rate may be saved up.
const BURST_MS: i64 = 500;

#[derive(Debug, Default)]
pub(crate) struct Throttles {
    pub(super) as_leader: Throttle,
    pub(super) as_follower: Throttle,
}

#[derive(Debug, Default)]
pub(super) struct Throttle(Mutex<Balance>);

#[derive(Debug, Default)]
struct Balance {
    /// Negative after a batch that was larger than what was left.
    bytes: f64,
    at: i64,
}

impl Throttle {
    /// The bytes that may be copied now.
    pub(super) fn allowance(&self, bytes_per_second: i64) -> usize {
        let (mut balance, now) = (self.0.lock(), uptime_ms());
        let earned_in = |ms: i64| bytes_per_second as f64 * ms as f64 / 1000.0;
        balance.bytes = (balance.bytes + earned_in(now - balance.at)).min(earned_in(BURST_MS));
        balance.at = now;
        balance.bytes.ceil() as usize
    }

    pub(super) fn spend(&self, bytes: usize) {
        self.0.lock().bytes -= bytes as f64;
    }
}
