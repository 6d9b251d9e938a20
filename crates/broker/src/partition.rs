//! A replica behind its lock, with the threads that serve it.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use moldau_log::{LogError, Synced};
use moldau_replica::{Mark, Replica, WaiterId};
use moldau_wire::ErrorCode;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;

use crate::clock::now_ms;
use crate::control::IsrChanges;
use crate::disk::outage::Outage;
use crate::node::Node;
use crate::pool::Pool;

/// A sync that could not even start, say for lack of file descriptors, is tried again after this.
const SYNC_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// With fewer waiting, a sync that starts at once and overlaps their next requests is quicker.
const CROWD: usize = 4;

thread_local! {
    /// Kept so that waking allocates nothing.
    static WOKEN: Cell<Vec<Waker>> = const { Cell::new(Vec::new()) };
}

pub(crate) fn new_waiter_id() -> WaiterId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    WaiterId(NEXT.fetch_add(1, Ordering::Relaxed))
}

#[derive(Debug)]
pub(crate) struct Partition {
    /// `None` if its log could not be opened.
    replica: Option<Mutex<Replica>>,
    pub(crate) outage: Mutex<Option<Outage>>,
    syncs: Pool,
    network: Handle,
    isr_changes: Arc<IsrChanges>,
    checkpoint_is_queued: AtomicBool,
    /// Whether a [`CROWD`] was woken the last time that anybody was.
    is_crowded: AtomicBool,
}

/// Takes a waiter's name off the partition's list when it gives up.
struct Waiting<'a>(&'a Partition, WaiterId);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.stop_waiting(self.1);
    }
}

impl Partition {
    pub(crate) fn new(opened: Result<Replica, Outage>, node: &Node) -> Arc<Self> {
        Arc::new(Self {
            outage: Mutex::new(opened.as_ref().err().cloned()),
            replica: opened.ok().map(Mutex::new),
            syncs: node.pools.syncs.clone(),
            network: node.network_runtime.clone(),
            isr_changes: Arc::clone(&node.isr_changes),
            checkpoint_is_queued: AtomicBool::new(false),
            is_crowded: AtomicBool::new(false),
        })
    }

    /// For what concerns nobody else; otherwise use [`change`](Self::change).
    pub(crate) fn lock(&self) -> Result<MutexGuard<'_, Replica>, ErrorCode> {
        self.replica.as_ref().map(Mutex::lock).ok_or(ErrorCode::KAFKA_STORAGE_ERROR)
    }

    /// Looks at the replica, whatever its role.
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&Replica) -> T) -> Result<T, ErrorCode> {
        let replica = self.lock()?;
        replica.check_open().map(|()| look(&replica))
    }

    /// Like [`inspect`](Self::inspect), but `None` if that would have to wait.
    pub(crate) fn peek<T>(&self, look: impl FnOnce(&Replica) -> T) -> Option<Result<T, ErrorCode>> {
        let Some(replica) = &self.replica else { return Some(Err(ErrorCode::KAFKA_STORAGE_ERROR)) };
        replica.try_lock().map(|replica| replica.check_open().map(|()| look(&replica)))
    }

    /// Looks at the leader for a client that believes in `leader_epoch`; -1 for any.
    pub(crate) fn read<T>(
        &self,
        leader_epoch: i32,
        read: impl FnOnce(&Replica) -> T,
    ) -> Result<T, ErrorCode> {
        let replica = self.lock()?;
        replica.check_leading(leader_epoch)?;
        Ok(read(&replica))
    }

    /// Changes the replica, then does what that calls for: waking, syncing, asking the controller.
    pub(crate) fn change<T>(
        self: &Arc<Self>,
        now: i64,
        change: impl FnOnce(&mut Replica) -> T,
    ) -> Result<T, ErrorCode> {
        let mut replica = self.lock()?;
        let outcome = change(&mut replica);
        if let Some(wanted) = replica.take_isr_change(now) {
            self.isr_changes.push(wanted);
        }
        let must_sync = replica.claim_sync(now);
        let mut woken = WOKEN.take();
        woken.extend(replica.take_woken());
        drop(replica);

        if !woken.is_empty() {
            self.is_crowded.store(woken.len() >= CROWD, Ordering::Relaxed);
        }
        woken.drain(..).for_each(Waker::wake);
        WOKEN.set(woken);
        if must_sync {
            self.start_sync();
        }
        Ok(outcome)
    }

    fn start_sync(self: &Arc<Self>) {
        let partition = Arc::clone(self);
        if !self.is_crowded.load(Ordering::Relaxed) {
            return self.syncs.spawn(move || partition.finish_sync(partition.sync()));
        }
        // The requests that have arrived go first, so that the sync serves them too. And a network
        // thread wakes their connections, for far less than a sync thread would.
        self.network.spawn(async move {
            tokio::task::yield_now().await;
            let shared = Arc::clone(&partition);
            let outcome = partition.syncs.run(move || shared.sync()).await;
            partition.finish_sync(outcome);
        });
    }

    fn sync(&self) -> Option<Result<Synced, LogError>> {
        let job = self.lock().ok()?.begin_sync();
        let outcome = job.run();
        if matches!(outcome, Err(LogError::Io { .. })) {
            std::thread::sleep(SYNC_RETRY_PAUSE);
        }
        Some(outcome)
    }

    fn finish_sync(self: &Arc<Self>, outcome: Option<Result<Synced, LogError>>) {
        if let Some(outcome) = outcome {
            _ = self.change(now_ms(), |replica| replica.finish_sync(outcome));
        }
    }

    /// Writes a checkpoint if anything has changed. Waits for the disk.
    pub(crate) fn checkpoint(self: &Arc<Self>) -> Result<(), ErrorCode> {
        let Some(job) = self.lock()?.begin_checkpoint()? else { return Ok(()) };
        let outcome = job.run();
        self.change(now_ms(), |replica| replica.finish_checkpoint(outcome))?
    }

    pub(crate) fn queue_checkpoint(self: &Arc<Self>, pool: &Pool) {
        if !self.checkpoint_is_queued.swap(true, Ordering::AcqRel) {
            let partition = Arc::clone(self);
            pool.spawn(move || {
                // The replica has logged a failure, and the next round tries again.
                _ = partition.checkpoint();
                partition.checkpoint_is_queued.store(false, Ordering::Release);
            });
        }
    }

    /// Logs a failure of the log, and gives the code for a client.
    pub(crate) fn report(self: &Arc<Self>, error: &LogError) -> ErrorCode {
        self.change(now_ms(), |replica| replica.report(error)).unwrap_or_else(|code| code)
    }

    pub(crate) fn poll_committed(
        &self,
        mark: Mark,
        waiter: WaiterId,
        waker: &Waker,
    ) -> Poll<Result<(), ErrorCode>> {
        self.lock()?.poll_committed(mark, waiter, waker)
    }

    /// Waits until the high watermark has reached `mark`, which the log must already hold.
    pub(crate) async fn committed(&self, mark: Mark, waiter: WaiterId) -> Result<(), ErrorCode> {
        let waiting = Waiting(self, waiter);
        let outcome = poll_fn(|cx| self.poll_committed(mark, waiter, cx.waker())).await;
        // Whatever ended the wait has taken the name off.
        std::mem::forget(waiting);
        outcome
    }

    /// The end of the log, if nothing but a sync keeps the high watermark from it.
    pub(crate) fn end_being_synced(&self) -> Option<Mark> {
        let replica = self.lock().ok()?;
        replica.commits_alone().then(|| replica.mark(replica.log().end_offset()))
    }

    /// Waits for the sync of all that is written now, if only that keeps it from readers.
    pub(crate) async fn settled(&self, waiter: WaiterId) -> Result<(), ErrorCode> {
        match self.end_being_synced() {
            Some(end) => self.committed(end, waiter).await,
            None => Ok(()),
        }
    }

    pub(crate) fn stop_waiting(&self, waiter: WaiterId) {
        if let Ok(mut replica) = self.lock() {
            replica.stop_waiting(waiter);
        }
    }
}
