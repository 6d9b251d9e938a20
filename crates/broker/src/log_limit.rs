//! A limit on lines that a client can cause at will, so that it cannot fill the disk with them.

use parking_lot::Mutex;

use crate::clock::uptime_ms;

pub(crate) struct LogLimit {
    lines: u32,
    period_ms: i64,
    count: Mutex<Count>,
}

#[derive(Default)]
struct Count {
    period: i64,
    written: u32,
    omitted: u64,
}

impl Default for LogLimit {
    fn default() -> Self {
        Self::new(200, 1000)
    }
}

impl LogLimit {
    pub(crate) fn new(lines: u32, period_ms: i64) -> Self {
        Self { lines, period_ms, count: Mutex::default() }
    }

    /// If a line may be written, how many were left out before it, if any.
    pub(crate) fn take(&self) -> Option<Option<u64>> {
        self.take_at(uptime_ms())
    }

    fn take_at(&self, now_ms: i64) -> Option<Option<u64>> {
        let mut count = self.count.lock();
        if std::mem::replace(&mut count.period, now_ms / self.period_ms) != count.period {
            count.written = 0;
        }
        if count.written == self.lines {
            count.omitted += 1;
            return None;
        }
        count.written += 1;
        Some(Some(std::mem::take(&mut count.omitted)).filter(|&omitted| omitted > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_and_the_next_line_counts_what_was_left_out() {
        let limit = LogLimit::new(20, 1000);
        assert_eq!((0..27).filter_map(|_| limit.take_at(5_000)).count(), 20);
        assert_eq!(limit.take_at(6_000), Some(Some(7)));
        assert_eq!(limit.take_at(6_000), Some(None));
    }
}
