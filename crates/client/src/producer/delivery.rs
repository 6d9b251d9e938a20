//! A future for each record, at the cost of one allocation for each batch.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

/// Where a record was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ack {
    /// The partition that holds the record.
    pub partition: i32,
    /// -1 with `acks=0`, and for a retry that a restarted broker had written but no longer places.
    pub offset: i64,
    /// The record's own, or the broker's if the topic uses `LogAppendTime`.
    pub timestamp: i64,
}

/// Resolves when a record is delivered or has failed. Dropping it does not cancel the record.
#[derive(Debug)]
pub struct Delivery {
    outcome: Arc<Outcome>,
    index: i32,
    timestamp: i64,
    /// Its place among the outcome's wakers.
    slot: Option<usize>,
}

/// A broker's answer for a whole batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Written {
    pub(super) base_offset: i64,
    pub(super) append_time: i64,
}

impl Written {
    pub(super) const SOMEWHERE: Self = Self { base_offset: -1, append_time: -1 };
}

#[derive(Debug)]
struct Outcome {
    partition: i32,
    result: OnceLock<Result<Written>>,
    wakers: Mutex<Vec<Waker>>,
}

/// The other end of a batch's deliveries. Fails them if it is dropped unkept.
#[derive(Debug)]
pub(super) struct Promise(Arc<Outcome>);

impl Promise {
    pub(super) fn new(partition: i32) -> Self {
        Self(Arc::new(Outcome { partition, result: OnceLock::new(), wakers: Mutex::default() }))
    }

    #[inline]
    pub(super) fn delivery(&self, index: i32, timestamp: i64) -> Delivery {
        Delivery { outcome: Arc::clone(&self.0), index, timestamp, slot: None }
    }

    pub(super) fn keep(self, result: Result<Written>) {
        _ = self.0.result.set(result);
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.result.get_or_init(|| Err(abandoned()));
        let wakers = std::mem::take(&mut *self.0.wakers.lock());
        wakers.into_iter().for_each(Waker::wake);
    }
}

pub(super) fn abandoned() -> Error {
    Error::new(ErrorKind::Closed, "the producer's task ended before its records were delivered")
}

impl Delivery {
    pub(super) fn is_first_of_batch(&self) -> bool {
        self.index == 0
    }

    fn ack(&self) -> Option<Result<Ack>> {
        Some(self.outcome.result.get()?.clone().map(|Written { base_offset, append_time }| Ack {
            partition: self.outcome.partition,
            offset: if base_offset < 0 {
                -1
            } else {
                base_offset.saturating_add(self.index.into())
            },
            timestamp: if append_time < 0 { self.timestamp } else { append_time },
        }))
    }
}

impl Future for Delivery {
    type Output = Result<Ack>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Ack>> {
        let this = self.get_mut();
        if let Some(ack) = this.ack() {
            return Poll::Ready(ack);
        }
        let mut wakers = this.outcome.wakers.lock();
        // The result is set before the wakers are taken, so under their lock this look is final.
        if let Some(ack) = this.ack() {
            return Poll::Ready(ack);
        }
        match this.slot {
            Some(slot) => wakers[slot].clone_from(context.waker()),
            None => {
                this.slot = Some(wakers.len());
                wakers.push(context.waker().clone());
            }
        }
        Poll::Pending
    }
}
