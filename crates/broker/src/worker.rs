//! Threads that live as long as the broker, and are stopped by dropping them.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A thread with a single-threaded runtime of its own. Dropping it drops its tasks.
#[derive(Debug)]
pub(crate) struct RuntimeThread {
    handle: Handle,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl RuntimeThread {
    pub(crate) fn start(name: &str) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().thread_name(name).enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name(name.into())
            .spawn(move || _ = runtime.block_on(stopped))?;
        Ok(Self { handle, stop: Some(stop), thread: Some(thread) })
    }

    pub(crate) fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Runs `task` there, and blocks until it is done.
    pub(crate) fn complete<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let (done, outcome) = std::sync::mpsc::channel();
        self.handle.spawn(async move { _ = done.send(task.await) });
        outcome.recv().expect("the thread outlives this call, and the task does not panic")
    }
}

impl Drop for RuntimeThread {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

/// A thread that works, sleeps and works again.
#[derive(Debug)]
pub(crate) struct Worker {
    alarm: Arc<Alarm>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    /// Calls `work` at once, and again after the pause that it returns or when `alarm` rings.
    pub(crate) fn start(
        name: &str,
        alarm: &Arc<Alarm>,
        mut work: impl FnMut(&Alarm) -> Duration + Send + 'static,
    ) -> io::Result<Self> {
        let own = Arc::clone(alarm);
        let run = move || while own.sleep(work(&own)) {};
        let thread = thread::Builder::new().name(name.into()).spawn(run)?;
        Ok(Self { alarm: Arc::clone(alarm), thread: Some(thread) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.alarm.state.lock().is_stopping = true;
        self.alarm.ring();
        self.thread.take().map(JoinHandle::join);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Alarm {
    state: Mutex<AlarmState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct AlarmState {
    has_rung: bool,
    is_stopping: bool,
}

impl Alarm {
    pub(crate) fn ring(&self) {
        self.state.lock().has_rung = true;
        self.changed.notify_one();
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.state.lock().is_stopping
    }

    /// Returns false when it is time to stop.
    fn sleep(&self, pause: Duration) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| !state.has_rung, pause);
        state.has_rung = false;
        !state.is_stopping
    }
}
