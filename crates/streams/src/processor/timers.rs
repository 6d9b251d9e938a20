//! When processors are punctuated.

/// What a [`Timer`] goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The records' timestamps. It fires with the first record, and then with each that passes a
    /// multiple of its interval.
    Stream,
    /// It fires one interval after the task has started, and so on, with or without records.
    Wall,
}

/// Names one schedule of a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timer(usize);

#[derive(Default)]
pub(crate) struct Timers(Vec<Schedule>);

struct Schedule {
    node: usize,
    clock: Clock,
    interval: i64,
    due: i64,
}

impl Timers {
    pub(super) fn add(&mut self, node: usize, clock: Clock, interval: i64, due: i64) -> Timer {
        self.0.push(Schedule { node, clock, interval, due });
        Timer(self.0.len() - 1)
    }

    pub(super) fn cancel(&mut self, timer: Timer) {
        self.0.get_mut(timer.0).into_iter().for_each(|it| it.due = i64::MAX);
    }

    /// The earliest that is due, with its node. Firings that were missed are not made up for.
    #[inline]
    pub(crate) fn take_due(&mut self, clock: Clock, now: i64) -> Option<(usize, Timer)> {
        let due =
            self.0.iter_mut().enumerate().filter(|(_, it)| it.clock == clock && it.due <= now);
        let (index, schedule) = due.min_by_key(|(_, it)| it.due)?;
        schedule.due += ((now - schedule.due) / schedule.interval + 1) * schedule.interval;
        Some((schedule.node, Timer(index)))
    }

    pub(crate) fn next_by_wall_clock(&self) -> Option<i64> {
        self.0.iter().filter(|it| it.clock == Clock::Wall).map(|it| it.due).min()
    }
}
