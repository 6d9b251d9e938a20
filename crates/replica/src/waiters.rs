use std::task::Waker;

/// Names one waiting task, such as a connection. It has one wait on a partition at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaiterId(pub u64);

/// The tasks that wait for the high watermark to reach an offset.
#[derive(Debug, Default)]
pub(crate) struct Waiters(Vec<Waiter>);

#[derive(Debug)]
struct Waiter {
    id: WaiterId,
    offset: i64,
    waker: Waker,
}

impl Waiters {
    /// Keeps the earlier of two offsets: a task that wakes too soon simply waits again.
    pub(crate) fn add(&mut self, id: WaiterId, offset: i64, waker: &Waker) {
        match self.0.iter_mut().find(|waiter| waiter.id == id) {
            Some(waiter) => {
                waiter.offset = waiter.offset.min(offset);
                waiter.waker.clone_from(waker);
            }
            None => self.0.push(Waiter { id, offset, waker: waker.clone() }),
        }
    }

    pub(crate) fn remove(&mut self, id: WaiterId) {
        self.0.retain(|waiter| waiter.id != id);
    }

    pub(crate) fn any_up_to(&self, offset: i64) -> bool {
        self.0.iter().any(|waiter| waiter.offset <= offset)
    }

    pub(crate) fn take_up_to(&mut self, offset: i64) -> impl Iterator<Item = Waker> {
        self.0.extract_if(.., move |waiter| waiter.offset <= offset).map(|waiter| waiter.waker)
    }
}
