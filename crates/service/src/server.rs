//! A service's own runtime: accepting connections, and stopping.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::Answers;
use crate::census::Census;
use crate::connection::{self, Door};

/// They start on demand and end when idle.
const MAX_BLOCKING_THREADS: usize = 4;
const STACK_BYTES: usize = 8 << 20;
/// After a failed accept, which usually means that the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

thread_local! {
    static IS_SERVICE_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread fails only one request, so that a panic hook may let it unwind.
pub fn is_service_thread() -> bool {
    IS_SERVICE_THREAD.get()
}

/// Runs `work` on a new thread of a service.
pub fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread =
        std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || {
            IS_SERVICE_THREAD.set(true);
            work();
        });
    thread.map(drop)
}

/// The same with a runtime that ends with it.
pub fn spawn_with_runtime(
    name: &str,
    work: impl FnOnce(&Runtime) + Send + 'static,
) -> io::Result<()> {
    let own_name = name.to_owned();
    let (sender, outcome) = std::sync::mpsc::channel();
    spawn_thread(name, move || {
        // Made here, because one that is dropped in the caller's async context would panic.
        match runtime(&own_name) {
            Ok(runtime) => {
                _ = sender.send(Ok(()));
                work(&runtime);
                runtime.shutdown_background();
            }
            Err(error) => _ = sender.send(Err(error)),
        }
    })?;
    outcome.recv().map_err(io::Error::other)?
}

fn runtime(name: &str) -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_name(format!("{name}-work"))
        .on_thread_start(|| IS_SERVICE_THREAD.set(true))
        .build()
}

/// A running service. Dropping it closes its listeners, and blocks until the requests under way are
/// answered or [`Limits::stop_time`](crate::Limits::stop_time) has passed.
#[must_use]
pub struct Server {
    is_stopping: watch::Sender<bool>,
    thread: Option<JoinHandle<()>>,
    answers: Answers,
}

impl Server {
    pub(crate) fn start(
        name: &'static str,
        doors: Vec<(std::net::TcpListener, Door)>,
        answers: Answers,
        [companion, farewell]: [Option<BoxFuture<'static, ()>>; 2],
        stop_time: Duration,
    ) -> io::Result<Self> {
        let runtime = runtime(name)?;
        companion.map(|work| runtime.spawn(work));
        let (is_stopping, mut watcher) = watch::channel(false);
        let census = Census::default();
        for (socket, door) in doors {
            let _context = runtime.enter();
            let socket = TcpListener::from_std(socket)?;
            runtime.spawn(accept(name, socket, Arc::new(door), census.clone(), watcher.clone()));
        }
        let watchers = is_stopping.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            IS_SERVICE_THREAD.set(true);
            runtime.block_on(async move {
                _ = watcher.changed().await;
                drop(watcher);
                // Every listener and every connection holds a watcher.
                _ = timeout(stop_time, watchers.closed()).await;
                if let Some(farewell) = farewell {
                    _ = timeout(stop_time, farewell).await;
                }
            });
            runtime.shutdown_timeout(stop_time);
        })?;
        Ok(Self { is_stopping, thread: Some(thread), answers })
    }

    /// Its counters, which go on counting.
    pub fn answers(&self) -> Answers {
        self.answers.clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopping.send_replace(true);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn accept(
    name: &str,
    socket: TcpListener,
    door: Arc<Door>,
    census: Census,
    mut is_stopping: watch::Receiver<bool>,
) {
    let mut last_warning = None;
    let mut complain = |problem: &str| {
        if last_warning.is_none_or(|at: Instant| at.elapsed() > WARNING_INTERVAL) {
            last_warning = Some(Instant::now());
            warn!("the {name} service is turning connections away: {problem}");
        }
    };
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            _ = is_stopping.changed() => return,
        };
        let (tcp, mut peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                complain(&error.to_string());
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        peer.set_ip(peer.ip().to_canonical());
        let Some(seat) = census.admit(peer.ip(), &door.gate.limits) else {
            complain(&format!("there are too many, in all or from {}", peer.ip()));
            continue;
        };
        let serving = connection::serve(door.clone(), tcp, peer, is_stopping.clone());
        tokio::spawn(async move {
            serving.await;
            drop(seat);
        });
    }
}
