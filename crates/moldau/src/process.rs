//! What a node needs from its process: signals, open files, and an end on a panic.

use std::io;
use std::sync::mpsc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};

/// Makes a panic end the process. A broker that has broken an invariant must not go on writing, and
/// recovery is safe after any crash. On a service's thread, it fails only its request or its query.
pub(crate) fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_of_query = std::thread::current().name().is_some_and(|it| it.starts_with("streams"));
        if is_of_query || moldau_service::is_service_thread() {
            return error!("{panic}");
        }
        report(panic);
        std::process::abort();
    }));
}

/// Allows as many open files as the system grants: the usual soft limit of 1,024 is soon spent on
/// connections and segments.
pub(crate) fn raise_open_file_limit() {
    /// macOS reports no hard limit, yet may refuse more than this.
    const WITHOUT_HARD_LIMIT: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(WITHOUT_HARD_LIMIT);
    if let Some(current) = current.filter(|&current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        warn!("cannot raise the limit of {current} open files: {error}");
    }
}

/// Catches SIGTERM and Ctrl-C from now on. The first one is sent to the channel; the second one ends
/// the process.
pub(crate) fn catch_stop_signals() -> io::Result<mpsc::Receiver<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut terminate, mut interrupt) = {
        let _context = runtime.enter();
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    let mut next_signal = move || {
        runtime.block_on(async {
            tokio::select! {
                _ = terminate.recv() => SignalKind::terminate(),
                _ = interrupt.recv() => SignalKind::interrupt(),
            }
        })
    };
    let (stop, stop_asked) = mpsc::channel();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        next_signal();
        info!("stopping; a second signal exits at once");
        // Nobody is waiting if the start has failed.
        let _ = stop.send(());
        // The status that a shell gives to a process that a signal has killed.
        std::process::exit(128 + next_signal().as_raw_value())
    })?;
    Ok(stop_asked)
}
