//! Ctrl-C for the commands that have something to finish first.

use anyhow::Context;
use tokio::sync::oneshot;

/// Resolves on the first Ctrl-C or SIGTERM from now on. The second one ends the process.
pub(crate) fn catch() -> anyhow::Result<oneshot::Receiver<()>> {
    let signals = crate::process::catch_stop_signals().context("cannot catch signals")?;
    let (stop, stop_asked) = oneshot::channel();
    let relay = move || signals.recv().map(|()| stop.send(()));
    std::thread::Builder::new().spawn(relay).context("cannot start a thread")?;
    Ok(stop_asked)
}
