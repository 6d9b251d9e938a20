//! Threads for work that would stall a network thread.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

/// At most so many threads, started on demand and ended when idle. The queue is bounded by its
/// callers: a connection has one job at a time, and so has a partition.
#[derive(Debug, Clone)]
pub(crate) struct Pool(Handle);

impl Pool {
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(job);
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> {
        let job = self.0.spawn_blocking(job);
        async { job.await.expect("the pools outlive their callers, and jobs do not panic") }
    }
}

/// Apart, so that no kind of work queues behind another.
#[derive(Debug, Clone)]
pub(crate) struct Pools {
    /// Wide, because a journal commits for many files at once.
    pub(crate) syncs: Pool,
    pub(crate) checkpoints: Pool,
    pub(crate) cold_reads: Pool,
    /// One thread a core. Each may hold a whole decompressed batch.
    pub(crate) codecs: Pool,
}

/// Dropping this waits for the jobs that are running, and drops those that are queued.
#[derive(Debug)]
pub(crate) struct PoolThreads(Vec<Runtime>);

impl Pools {
    pub(crate) fn new(cores: usize) -> io::Result<(Self, PoolThreads)> {
        let mut threads = PoolThreads(Vec::new());
        let mut pool = |name: &str, size: usize| -> io::Result<Pool> {
            let runtime = Builder::new_current_thread()
                .thread_name(name)
                .max_blocking_threads(size)
                .build()?;
            let pool = Pool(runtime.handle().clone());
            threads.0.push(runtime);
            Ok(pool)
        };
        let pools = Self {
            syncs: pool("sync", 32)?,
            checkpoints: pool("checkpoint", 2)?,
            cold_reads: pool("cold-read", 16)?,
            codecs: pool("codec", cores)?,
        };
        Ok((pools, threads))
    }
}
