//! One connection's standing. The connection writes it, and the sweep reads it.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures_util::task::AtomicWaker;

use super::budget::Need;
use super::sweep::MIN_BYTES_PER_SWEEP;
use super::{Connections, Eviction};

/// Dropping it gives back all that the connection has held.
pub(crate) struct Seat {
    connections: Arc<Connections>,
    id: u64,
    signs: Arc<Signs>,
    /// The limit that the connection is past, unless it turns out to be a node.
    excess: Option<Eviction>,
    is_node: bool,
}

#[derive(Default)]
pub(super) struct Signs {
    pub(super) is_admitted: AtomicBool,
    pub(super) held: AtomicUsize,
    /// Grows with the bytes and the requests that pass, and wraps.
    pub(super) progress: AtomicUsize,
    awaiting: AtomicU8,
    eviction: OnceLock<Eviction>,
    waker: AtomicWaker,
}

/// What keeps a connection from going on.
#[derive(Clone, Copy)]
pub(crate) enum Awaiting {
    Peer,
    Node,
    Memory,
}

impl Seat {
    pub(super) fn new(
        connections: Arc<Connections>,
        id: u64,
        signs: Arc<Signs>,
        excess: Option<Eviction>,
    ) -> Self {
        Self { connections, id, signs, excess, is_node: false }
    }

    /// Ends the time limit for the login, unless the connection has yet to prove itself a node.
    pub(crate) fn admit(&self) {
        self.signs.is_admitted.store(self.excess.is_none(), Relaxed);
    }

    pub(crate) fn check_client(&self) -> Result<(), Eviction> {
        self.excess.map_or(Ok(()), Err)
    }

    pub(crate) fn is_node(&self) -> bool {
        self.is_node
    }

    pub(crate) fn exempt_as_node(&mut self) {
        self.release();
        let mut table = self.connections.table.lock();
        table.remove(self.id);
        table.nodes += 1;
        (self.is_node, self.excess) = (true, None);
    }

    pub(crate) fn note_bytes(&self, bytes: usize) {
        let progress = &self.signs.progress;
        progress.store(progress.load(Relaxed).wrapping_add(bytes), Relaxed);
    }

    pub(crate) fn note_request(&self) {
        self.note_bytes(MIN_BYTES_PER_SWEEP);
    }

    pub(crate) fn note_wait(&self, awaiting: Awaiting) {
        self.signs.awaiting.store(awaiting as u8, Relaxed);
    }

    pub(crate) fn held(&self) -> usize {
        self.signs.held.load(Relaxed)
    }

    /// Whether so much is held that buffers should be no larger than they must.
    pub(crate) fn is_memory_scarce(&self) -> bool {
        let budget = &self.connections.budget;
        !self.is_node && budget.used() > budget.limit() / 2
    }

    /// Makes the holding `bytes`, for a request that is still to be read, or says when to try again.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), Duration> {
        match self.resize(bytes, Need::Room) {
            true => Ok(()),
            false if self.connections.budget.is_large(bytes) => Err(Duration::from_millis(100)),
            false => Err(Duration::from_millis(10)),
        }
    }

    /// Makes the holding `bytes`, which are in memory already.
    pub(crate) fn keep(&self, bytes: usize) -> Result<(), Eviction> {
        if self.resize(bytes, Need::Keep) { Ok(()) } else { Err(Eviction::Hoarding) }
    }

    pub(crate) fn release(&self) {
        self.resize(0, Need::Keep);
    }

    fn resize(&self, bytes: usize, need: Need) -> bool {
        let held = self.held();
        if held == bytes || self.is_node {
            return true;
        }
        let is_granted = self.connections.budget.resize(held, bytes, need);
        self.signs.held.store(if is_granted { bytes } else { held }, Relaxed);
        is_granted
    }

    /// Ends when the sweep has sent the connection away. Borrows nothing.
    pub(crate) fn evicted(&self) -> impl Future<Output = Eviction> + use<> {
        let signs = Arc::clone(&self.signs);
        poll_fn(move |cx| {
            signs.waker.register(cx.waker());
            signs.eviction.get().map_or(Poll::Pending, |&eviction| Poll::Ready(eviction))
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.release();
        let mut table = self.connections.table.lock();
        table.remove(self.id);
        table.nodes -= usize::from(self.is_node);
    }
}

impl Signs {
    pub(super) fn is(&self, awaiting: Awaiting) -> bool {
        self.awaiting.load(Relaxed) == awaiting as u8
    }

    pub(super) fn evict(&self, eviction: Eviction) {
        _ = self.eviction.set(eviction);
        self.waker.wake();
    }
}
