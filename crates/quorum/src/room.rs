//! Writing when space or file descriptors have run out. Raft takes any failed write for the end,
//! so such a write is tried again until it works.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::disk;

const PAUSE: Duration = Duration::from_millis(100);

/// What the quorum's owner can do about a failed write.
pub trait Relief: Debug + Send + Sync + 'static {
    /// Whether the error is a shortage, which will pass.
    fn is_shortage(&self, error: &io::Error) -> bool;

    /// Frees some of what a write lacked on its `attempt`, counted from 0. Returns whether it could.
    fn relieve(&self, error: &io::Error, attempt: u32) -> bool;
}

#[derive(Clone, Default)]
pub(crate) struct Room {
    relief: Option<Arc<dyn Relief>>,
    is_closing: Arc<AtomicBool>,
}

impl Room {
    pub(crate) fn new(relief: Option<Arc<dyn Relief>>) -> Self {
        Self { relief, is_closing: Arc::default() }
    }

    /// From now on, a write that finds no relief fails.
    pub(crate) fn stop_waiting(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    /// Runs `write`, which must be safe to repeat, off the Raft thread.
    pub(crate) async fn write(
        &self,
        write: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<()> {
        let (write, mut has_waited) = (Arc::new(write), false);
        loop {
            let (room, write) = (self.clone(), Arc::clone(&write));
            match disk::blocking(move || room.persevere(&*write)).await {
                Err(error) if self.is_worth_waiting(&error) => {
                    if !std::mem::replace(&mut has_waited, true) {
                        tracing::error!("the metadata cannot change until this passes: {error}");
                    }
                    tokio::time::sleep(PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    fn persevere<T>(&self, write: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let mut attempt = 0;
        loop {
            match (write(), &self.relief) {
                (Err(error), Some(relief)) if relief.relieve(&error, attempt) => attempt += 1,
                (outcome, _) => return outcome,
            }
        }
    }

    fn is_worth_waiting(&self, error: &io::Error) -> bool {
        !self.is_closing.load(Ordering::Relaxed)
            && self.relief.as_ref().is_some_and(|relief| relief.is_shortage(error))
    }
}
