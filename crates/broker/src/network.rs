//! Accepting connections, and sharing them out over the network threads.
//!
//! A connection stays on one thread, which reads its requests, appends to the log and replies. No
//! work is stolen, so a request wakes no other thread unless somebody there waits for its records.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::node::Node;
use crate::worker::RuntimeThread;
use crate::{Listener, connection};

/// How long a stop waits for clients to take their last replies.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Many clients connect at once when a broker returns. The system lowers this to its own limit.
const BACKLOG: i32 = 4096;

pub(crate) struct Network {
    /// Each with a signal of its own, so that connections share no lock with other threads.
    threads: Vec<(RuntimeThread, watch::Sender<bool>)>,
    acceptors: Vec<AbortHandle>,
}

#[derive(Clone)]
struct Seat {
    runtime: Handle,
    stopping: watch::Receiver<bool>,
}

impl Network {
    pub(crate) fn start(
        node: &Arc<Node>,
        thread_count: usize,
        listeners: Vec<Listener>,
    ) -> io::Result<Self> {
        let (mut threads, mut seats) = (Vec::new(), Vec::new());
        for index in 0..thread_count {
            let thread = RuntimeThread::start(&format!("network-{index}"))?;
            let (stop, stopping) = watch::channel(false);
            seats.push(Seat { runtime: thread.handle().clone(), stopping });
            threads.push((thread, stop));
        }

        let runtime = &seats[0].runtime;
        let _entered = runtime.enter();
        let mut acceptors = Vec::new();
        for Listener { name, socket, .. } in listeners {
            socket.set_nonblocking(true)?;
            rustix::net::listen(&socket, BACKLOG)?;
            let socket = TcpListener::from_std(socket)?;
            let task = accept(Arc::clone(node), name.into(), socket, seats.clone());
            acceptors.push(runtime.spawn(task).abort_handle());
        }
        Ok(Self { threads, acceptors })
    }

    /// Stops accepting and reading, lets the requests under way finish, and ends the threads.
    pub(crate) fn drain(&mut self) {
        self.acceptors.iter().for_each(AbortHandle::abort);
        self.threads.iter().for_each(|(_, stop)| _ = stop.send_replace(true));
        let deadline = tokio::time::Instant::now() + DRAIN_TIMEOUT;
        for (thread, stop) in self.threads.drain(..) {
            thread.complete(
                async move { _ = tokio::time::timeout_at(deadline, stop.closed()).await },
            );
        }
    }
}

async fn accept(node: Arc<Node>, name: Arc<str>, socket: TcpListener, mut seats: Vec<Seat>) {
    loop {
        // Clients open connections in pairs, of which one does the work. In a fixed order, the busy
        // ones would all land on the same threads.
        fastrand::shuffle(&mut seats);
        for seat in &seats {
            let accepted = socket.accept().await.and_then(|(stream, peer)| {
                stream.set_nodelay(true)?;
                rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
                Ok((stream.into_std()?, peer))
            });
            match accepted {
                Ok((stream, peer)) => {
                    let (node, name) = (Arc::clone(&node), Arc::clone(&name));
                    let stopping = seat.stopping.clone();
                    seat.runtime.spawn(async move {
                        if let Ok(stream) = TcpStream::from_std(stream) {
                            connection::serve(node, name, stream, peer, stopping).await;
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("listener {name} cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
                }
            }
        }
    }
}
