//! Turns Ctrl-C and SIGTERM into an error, so that the run still removes what it made.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn catch() -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut signals = runtime.block_on(async { signal(kind) })?;
        thread::spawn(move || {
            runtime.block_on(signals.recv());
            INTERRUPTED.store(true, Ordering::Relaxed);
        });
    }
    Ok(())
}

pub(super) fn check() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

pub(super) fn sleep(length: Duration) -> Result<()> {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        check()?;
        thread::sleep(left.min(Duration::from_millis(100)));
    }
    Ok(())
}
