//! The one place that reads the clocks. The cores are handed the time.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Never goes back, whatever is done to the wall clock.
pub(crate) fn uptime_ms() -> i64 {
    uptime_ns() / 1_000_000
}

pub(crate) fn uptime_ns() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

/// A negative number is no time at all.
pub(crate) fn millis(ms: impl Into<i64>) -> Duration {
    Duration::from_millis(ms.into().try_into().unwrap_or(0))
}
