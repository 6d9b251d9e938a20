//! Who waits for what.

use std::task::{Poll, Waker};

use moldau_wire::ErrorCode;

use crate::Replica;

/// Names one waiting task, such as a connection. It has one wait on a partition at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaiterId(pub u64);

/// An offset of the log as it is now. Once the replica's role has changed, the same offset may
/// stand for other records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub offset: i64,
    tenure: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Waiters {
    waiting: Vec<Waiter>,
    followers_are_due: bool,
    all_are_due: bool,
}

#[derive(Debug)]
struct Waiter {
    id: WaiterId,
    /// The high watermark that it waits for. A follower has none: it waits for the log to change.
    offset: Option<i64>,
    waker: Waker,
}

impl Waiters {
    /// Keeps the earlier of two offsets: a task that wakes too soon simply waits again.
    fn add(&mut self, id: WaiterId, offset: Option<i64>, waker: &Waker) {
        match self.waiting.iter_mut().find(|waiter| waiter.id == id) {
            Some(waiter) => {
                waiter.offset = waiter.offset.min(offset);
                waiter.waker.clone_from(waker);
            }
            None => self.waiting.push(Waiter { id, offset, waker: waker.clone() }),
        }
    }

    pub(crate) fn wake_followers(&mut self) {
        self.followers_are_due = true;
    }

    pub(crate) fn wake_all(&mut self) {
        self.all_are_due = true;
    }
}

impl Replica {
    pub fn mark(&self, offset: i64) -> Mark {
        Mark { offset, tenure: self.tenure }
    }

    /// Ready once the high watermark has reached the mark, or never can.
    pub fn poll_committed(
        &mut self,
        mark: Mark,
        waiter: WaiterId,
        waker: &Waker,
    ) -> Poll<Result<(), ErrorCode>> {
        if self.is_committed(mark) {
            return Poll::Ready(Ok(()));
        }
        self.check_open()?;
        if mark.tenure != self.tenure {
            return Poll::Ready(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
        }
        self.waiters.add(waiter, Some(mark.offset), waker);
        Poll::Pending
    }

    pub fn is_committed(&self, mark: Mark) -> bool {
        match self.tenure.wrapping_sub(mark.tenure) {
            0 => self.high_watermark >= mark.offset,
            1 => self.committed_before >= mark.offset,
            _ => false,
        }
    }

    /// Wakes `waker` once, when there may be news for a follower. A high watermark that moves is
    /// not worth that: it travels with the next records, or when the follower looks again.
    pub fn wake_on_news(&mut self, waiter: WaiterId, waker: &Waker) {
        self.waiters.add(waiter, None, waker);
    }

    pub fn stop_waiting(&mut self, waiter: WaiterId) {
        self.waiters.waiting.retain(|other| other.id != waiter);
    }

    /// Whether the last change has ended a wait for the high watermark.
    pub fn has_woken(&self) -> bool {
        let is_over = |waiter: &Waiter| waiter.offset.is_some_and(|at| at <= self.high_watermark);
        self.waiters.waiting.iter().any(is_over)
    }

    /// Those whose wait is over. Best woken once the replica's lock is released.
    pub fn take_woken(&mut self) -> impl Iterator<Item = Waker> {
        let Waiters { waiting, followers_are_due, all_are_due } = &mut self.waiters;
        let (followers, all) = (std::mem::take(followers_are_due), std::mem::take(all_are_due));
        let reached = self.high_watermark;
        let is_over =
            move |waiter: &mut Waiter| all || waiter.offset.map_or(followers, |at| at <= reached);
        waiting.extract_if(.., is_over).map(|waiter| waiter.waker)
    }
}
