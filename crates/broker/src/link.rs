//! Connections to other nodes.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use moldau_config::Address;
use moldau_net::{DialError, Inbox, Part};
use moldau_wire::messages::FindQuorumRequest;
use moldau_wire::{Request, decode_response, encode_request};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::control::Committed;
use crate::log_limit::LogLimit;
use crate::login::Dialers;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);
/// A follower's reply holds at least one batch, however large the topic lets that be.
const MAX_REPLY_BYTES: usize = i32::MAX as usize;
const CLIENT_ID: &str = "moldau-node";
/// All requests between nodes are at this version until a feature level says otherwise.
const VERSION: i16 = 0;

/// Opens links, each with the TLS and the login of the listener at its address.
pub(crate) struct Connector {
    dialers: Arc<Dialers>,
    committed: watch::Receiver<Committed>,
    /// Callers try again in silence, but a refusal needs an operator.
    refusals: LogLimit,
}

impl Connector {
    pub(crate) fn new(dialers: Arc<Dialers>, committed: watch::Receiver<Committed>) -> Self {
        Self { dialers, committed, refusals: LogLimit::new(2, 10_000) }
    }

    /// The name in `address` is resolved anew each time.
    pub(crate) async fn connect(&self, address: &str) -> io::Result<Link> {
        let tcp = reach(address).await?;
        timeout(LOGIN_TIMEOUT, Box::pin(self.secure(tcp, address))).await?
    }

    /// The error's kind is `PermissionDenied` if either side has refused.
    async fn secure(&self, tcp: TcpStream, address: &str) -> io::Result<Link> {
        let Address { host, port } = address.parse().map_err(io::Error::other)?;
        let dialer = {
            let committed = self.committed.borrow();
            let mut endpoints = committed.image.nodes().flat_map(|node| &node.endpoints);
            let endpoint = endpoints.find(|it| it.port == port && it.host == host);
            self.dialers.for_listener(endpoint.map(|it| it.listener.as_str()))
        };
        let dialer = dialer.map_err(|error| self.refusal(address, error.to_string()))?;
        match dialer.secure(tcp, &host).await {
            Ok(session) => {
                let inbox = Inbox::new(MAX_REPLY_BYTES);
                Ok(Link { stream: session.stream, inbox, max_silence: Duration::MAX })
            }
            Err(DialError::Lost(error)) => Err(error),
            Err(refusal) => Err(self.refusal(address, refusal.to_string())),
        }
    }

    fn refusal(&self, address: &str, cause: String) -> io::Error {
        if self.refusals.take().is_some() {
            tracing::warn!("cannot log in to the node at {address}: {cause}");
        }
        io::Error::new(ErrorKind::PermissionDenied, cause)
    }

    /// Ends when the process at `address` has died: its machine refuses connections, or one was
    /// closed and no other can be made. A process that is frozen, busy or cut off does neither.
    pub(crate) async fn until_dead(&self, address: &str) {
        let mut was_closed = false;
        loop {
            match reach(address).await {
                Ok(tcp) => {
                    let end = self.watch(tcp, address).await.map_err(|error| error.kind());
                    was_closed =
                        !matches!(end, Err(ErrorKind::TimedOut | ErrorKind::PermissionDenied));
                    sleep(if was_closed { RECONNECT_PAUSE } else { CONNECT_TIMEOUT }).await;
                }
                Err(error) if was_closed || error.kind() == ErrorKind::ConnectionRefused => return,
                Err(_) => sleep(CONNECT_TIMEOUT).await,
            }
        }
    }

    /// The one request shows that this is a node, whose silence the peer does not mind.
    async fn watch(&self, tcp: TcpStream, address: &str) -> io::Result<()> {
        let mut link = self.secure(tcp, address).await?;
        link.send(&FindQuorumRequest {}).await?;
        link.receive::<FindQuorumRequest>().await?;
        link.inbox.fill(&mut link.stream).await.map(drop)
    }
}

async fn reach(address: &str) -> io::Result<TcpStream> {
    let tcp = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    tcp.set_nodelay(true)?;
    rustix::net::sockopt::set_socket_keepalive(&tcp, true)?;
    Ok(tcp)
}

pub(crate) struct Link {
    stream: moldau_net::Stream,
    inbox: Inbox,
    max_silence: Duration,
}

impl Link {
    /// Gives up on a peer that takes no request or sends no byte for so long. A large reply over a
    /// slow network may take longer.
    pub(crate) fn with_max_silence(self, max_silence: Duration) -> Self {
        Self { max_silence, ..self }
    }

    pub(crate) async fn send<R: Request>(&mut self, request: &R) -> io::Result<()> {
        let frame = encode_request(request, VERSION, 0, CLIENT_ID);
        let parts = [Part::Memory(&frame)];
        let sent = moldau_net::send(&mut self.stream, &parts, |_| {});
        timeout(self.max_silence, sent).await?
    }

    /// The reply to the oldest request that has none yet. Safe to cancel.
    pub(crate) async fn receive<R: Request>(&mut self) -> io::Result<R::Response> {
        loop {
            if let Some(frame) = self.inbox.next_frame().map_err(io::Error::other)? {
                return Ok(decode_response::<R>(&frame, VERSION).map_err(io::Error::other)?.1);
            }
            if !timeout(self.max_silence, self.inbox.fill(&mut self.stream)).await?? {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection"));
            }
        }
    }

    /// An idle connection has nothing to read unless its peer has closed it.
    fn is_usable(&mut self) -> bool {
        futures_util::FutureExt::now_or_never(self.inbox.fill(&mut self.stream)).is_none()
    }
}

/// Gives each call a connection of its own, so that a heartbeat never queues behind a slow request.
pub(crate) struct Links {
    idle: Mutex<HashMap<String, Vec<Link>>>,
    max_idle_per_peer: usize,
}

impl Links {
    pub(crate) fn keeping(max_idle_per_peer: usize) -> Self {
        Self { idle: Mutex::default(), max_idle_per_peer }
    }

    /// Has no time limit. Cancelling it closes its connection.
    pub(crate) async fn call<R: Request>(
        &self,
        connector: &Connector,
        address: &str,
        request: &R,
    ) -> io::Result<R::Response> {
        let mut link = match self.take_idle(address) {
            Some(link) => link,
            None => connector.connect(address).await?,
        };
        link.send(request).await?;
        let reply = link.receive::<R>().await?;
        let mut all = self.idle.lock();
        let idle = all.entry(address.to_owned()).or_default();
        if idle.len() < self.max_idle_per_peer {
            idle.push(link);
        }
        Ok(reply)
    }

    fn take_idle(&self, address: &str) -> Option<Link> {
        let mut all = self.idle.lock();
        let idle = all.get_mut(address)?;
        std::iter::from_fn(|| idle.pop()).find_map(|mut link| link.is_usable().then_some(link))
    }
}
