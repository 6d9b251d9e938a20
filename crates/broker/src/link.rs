//! Connections to other nodes.

use std::io::{self, ErrorKind};
use std::time::Duration;

use foldhash::HashMap;
use moldau_net::{Inbox, Part};
use moldau_wire::{Request, decode_response, encode_request};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);
/// A follower's reply holds at least one batch, however large the topic lets that be.
const MAX_REPLY_BYTES: usize = i32::MAX as usize;
const CLIENT_ID: &str = "moldau-node";
/// All requests between nodes are at this version until a feature level says otherwise.
const VERSION: i16 = 0;

pub(crate) struct Link {
    stream: moldau_net::Stream,
    inbox: Inbox,
    max_silence: Duration,
}

impl Link {
    /// The name in `address` is resolved anew each time.
    pub(crate) async fn connect(address: &str) -> io::Result<Self> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
        stream.set_nodelay(true)?;
        rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
        Ok(Self { stream: stream.into(), inbox: Inbox::new(MAX_REPLY_BYTES), max_silence: Duration::MAX })
    }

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
        address: &str,
        request: &R,
    ) -> io::Result<R::Response> {
        let mut link = match self.take_idle(address) {
            Some(link) => link,
            None => Link::connect(address).await?,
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

/// Ends when the process at `address` has died: its machine refuses connections, or one was closed
/// and no other can be made. A process that is frozen, busy or cut off does neither.
pub(crate) async fn until_dead(address: &str) {
    let mut was_closed = false;
    loop {
        match Link::connect(address).await {
            Ok(mut link) => {
                let read = link.inbox.fill(&mut link.stream).await;
                was_closed = !read.is_err_and(|error| error.kind() == ErrorKind::TimedOut);
                sleep(RECONNECT_PAUSE).await;
            }
            Err(error) if was_closed || error.kind() == ErrorKind::ConnectionRefused => return,
            Err(_) => sleep(CONNECT_TIMEOUT).await,
        }
    }
}
