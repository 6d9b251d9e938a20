//! Accepting connections, and the threads that serve them.
//!
//! A connection is one task, which reads its requests, appends to the log and replies. The threads
//! share their tasks: a fetch that an append wakes runs next on the same thread, which is far
//! quicker than waking another core, and an idle thread takes work from a busy one.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::connection::{self, Hangup};
use crate::login::Gate;
use crate::node::Node;
use crate::{pressure, replication};

/// How long a stop waits for clients to take their last replies.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Many clients connect at once when a broker returns. The system lowers this to its own limit.
const BACKLOG: i32 = 4096;

#[derive(Debug)]
pub struct Listener {
    pub name: String,
    pub audience: Audience,
    pub socket: std::net::TcpListener,
    pub advertised_host: String,
    pub advertised_port: u16,
}

/// Whom a listener serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Clients,
    /// The inter-broker listener.
    ClientsAndNodes,
    /// A controller listener. It is served by the control thread, so no load of clients delays it.
    Quorum,
}

/// Dropping it drops every connection.
pub(crate) struct Network {
    acceptors: JoinSet<()>,
    stop: watch::Sender<bool>,
    runtime: Runtime,
}

impl Network {
    pub(crate) fn runtime(thread_count: usize) -> io::Result<Runtime> {
        Builder::new_multi_thread()
            .thread_name("network")
            .worker_threads(thread_count)
            .enable_all()
            .build()
    }

    pub(crate) fn start(
        node: &Arc<Node>,
        runtime: Runtime,
        listeners: Vec<Listener>,
        control_thread: &Handle,
    ) -> io::Result<Self> {
        let (stop, mut acceptors) = (watch::Sender::new(false), JoinSet::new());
        for (Listener { socket, .. }, gate) in listeners.into_iter().zip(node.security.gates()) {
            warn_if_open(gate, socket.local_addr()?);
            let is_for_quorum = gate.audience == Audience::Quorum;
            let _entered = if is_for_quorum { control_thread.enter() } else { runtime.enter() };
            socket.set_nonblocking(true)?;
            rustix::net::listen(&socket, BACKLOG)?;
            let socket = TcpListener::from_std(socket)?;
            let (node, gate) = (Arc::clone(node), Arc::clone(gate));
            if is_for_quorum {
                // The node votes until its control thread ends.
                tokio::spawn(async move {
                    let never = watch::Sender::new(false);
                    accept(node, gate, socket, never.subscribe()).await;
                });
            } else {
                acceptors.spawn(accept(node, gate, socket, stop.subscribe()));
            }
        }
        runtime.spawn(replication::follow_leaders(Arc::clone(node)));
        runtime.spawn(pressure::sweep_forever(Arc::clone(node)));
        Ok(Self { acceptors, stop, runtime })
    }

    /// Stops accepting and reading, lets the requests under way finish, and ends the threads.
    pub(crate) fn drain(mut self) {
        self.acceptors.abort_all();
        self.stop.send_replace(true);
        self.runtime.block_on(async {
            _ = tokio::time::timeout(DRAIN_TIMEOUT, self.stop.closed()).await;
        });
    }
}

fn warn_if_open(gate: &Gate, address: SocketAddr) {
    if gate.needs_login || address.ip().to_canonical().is_loopback() {
        return;
    }
    let what = match gate.audience {
        Audience::Clients => "is a client",
        _ => "can act as a node of this cluster",
    };
    tracing::warn!(
        "NO LOGIN: listener {} is open to the network at {address}, and whoever reaches it {what}; \
         docs/security.md shows how to lock it",
        gate.name
    );
}

async fn accept(
    node: Arc<Node>,
    gate: Arc<Gate>,
    socket: TcpListener,
    stopping: watch::Receiver<bool>,
) {
    loop {
        let (tcp, peer) = match socket.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if node.complaints.take().is_some() {
                    tracing::warn!("listener {} cannot accept a connection: {error}", gate.name);
                }
                tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
                continue;
            }
        };
        let seat = node.connections.enter(peer, gate.audience, node.view.load().settings.limits());
        let Ok(seat) = seat.map_err(|excess| Hangup::from(excess).report(&node, peer, "")) else {
            continue;
        };
        // These fail only if the peer has gone, which the first read shows too.
        _ = tcp.set_nodelay(true);
        _ = rustix::net::sockopt::set_socket_keepalive(&tcp, true);
        let (node, gate) = (Arc::clone(&node), Arc::clone(&gate));
        tokio::spawn(connection::serve(node, gate, seat, (tcp, peer), stopping.clone()));
    }
}
