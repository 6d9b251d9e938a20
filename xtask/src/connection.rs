//! A blocking connection to a broker.

use std::io::{self, BufReader, Read, Write};
use std::marker::PhantomData;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use moldau_config::SecurityConfig;
use moldau_net::TlsClient;
use moldau_wire::{ErrorCode, Request, decode_response, encode_request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustls::ClientConnection;

/// How long a broker may keep us waiting for anything.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// Replies come in order, so one id serves all requests, and a frame can be sent many times.
const CORRELATION_ID: i32 = 1;

/// An encoded request, which knows how to decode its replies.
pub(crate) struct Frame<R> {
    bytes: Vec<u8>,
    version: i16,
    request: PhantomData<R>,
}

impl<R: Request> Frame<R> {
    pub(crate) fn new(request: &R, version: i16) -> Self {
        let bytes = encode_request(request, version, CORRELATION_ID, "xtask");
        Self { bytes, version, request: PhantomData }
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn decode_reply(&self, reply: &Bytes) -> Result<R::Response> {
        let (id, response) = decode_response::<R>(reply, self.version)
            .with_context(|| format!("cannot decode a reply to {}", R::API.name))?;
        ensure!(id == CORRELATION_ID, "a reply to {} has correlation id {id}", R::API.name);
        Ok(response)
    }
}

pub(crate) struct Connection {
    socket: BufReader<Socket>,
}

struct Socket {
    tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.tcp).read(buffer),
            None => self.tcp.read(buffer),
        }
    }
}

impl Socket {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.tcp).write_all(bytes),
            None => self.tcp.write_all(bytes),
        }
    }
}

impl Connection {
    pub(crate) fn open(address: SocketAddr) -> Result<Self> {
        let socket =
            TcpStream::connect(address).with_context(|| format!("cannot connect to {address}"))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { socket: BufReader::new(Socket { tcp: socket, tls: None }) })
    }

    pub(crate) fn open_with_tls(address: SocketAddr, truststore: &str) -> Result<Self> {
        let settings = [("ssl.truststore.location".into(), truststore.into())].into();
        let config = TlsClient::new(&SecurityConfig::from_values(&settings)?)?.config();
        let mut connection = Self::open(address)?;
        connection.socket.get_mut().tls =
            Some(ClientConnection::new(config, address.ip().into())?.into());
        Ok(connection)
    }

    pub(crate) fn call<R: Request>(&mut self, request: &Frame<R>) -> Result<R::Response> {
        self.send(request)?;
        request.decode_reply(&self.receive()?)
    }

    pub(crate) fn send<R>(&mut self, request: &Frame<R>) -> Result<()> {
        self.socket.get_mut().send(&request.bytes).context("cannot send to the broker")
    }

    /// The next reply, undecoded.
    pub(crate) fn receive(&mut self) -> Result<Bytes> {
        let mut size = [0; 4];
        self.socket.read_exact(&mut size).context("the broker did not reply")?;
        let size = u32::from_be_bytes(size) as usize;
        ensure!(size <= MAX_REPLY_BYTES, "the broker announces a reply of {size} bytes");
        let mut reply = vec![0; size];
        self.socket.read_exact(&mut reply).context("the broker broke off its reply")?;
        Ok(reply.into())
    }

    /// Whether a reply has begun to arrive that polling the socket would no longer show.
    pub(crate) fn has_buffered_reply(&self) -> bool {
        !self.socket.buffer().is_empty()
    }

    /// A second handle on the socket, for polling.
    pub(crate) fn clone_socket(&self) -> Result<TcpStream> {
        Ok(self.socket.get_ref().tcp.try_clone()?)
    }
}

/// The places of those connections on which a reply arrives within `wait`. Each may have only one
/// request in flight, because a second reply could hide in its buffer.
pub(crate) fn with_replies<'a>(
    connections: impl IntoIterator<Item = &'a Connection>,
    wait: Duration,
) -> Result<Vec<usize>> {
    let watch = |it: &'a Connection| PollFd::new(&it.socket.get_ref().tcp, PollFlags::IN);
    let mut sockets = Vec::from_iter(connections.into_iter().map(watch));
    poll(&mut sockets, Some(&Timespec::try_from(wait)?))?;
    Ok((0..sockets.len()).filter(|&place| !sockets[place].revents().is_empty()).collect())
}

/// An error code in a reply.
#[derive(Debug)]
struct Refused(ErrorCode);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the broker answered {}", self.0)
    }
}

impl std::error::Error for Refused {}

pub(crate) fn check(code: ErrorCode) -> Result<()> {
    if code == ErrorCode::NONE { Ok(()) } else { Err(Refused(code).into()) }
}

/// Repeats `attempt` while it fails a [`check`] as it may on a new topic or a starting broker.
pub(crate) fn once_ready<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    const NOT_YET: [ErrorCode; 7] = [
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode::LEADER_NOT_AVAILABLE,
        ErrorCode::NOT_LEADER_OR_FOLLOWER,
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::NOT_COORDINATOR,
        ErrorCode::CONCURRENT_TRANSACTIONS,
    ];
    let not_yet = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|Refused(code)| NOT_YET.contains(code))
    };
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if not_yet(&error) && started.elapsed() < PATIENCE => pause_since(started),
            result => return result,
        }
    }
}

/// Pauses between two polls. Some waits are timed, so it adds only a fiftieth to the wait so far.
pub(crate) fn pause_since(started: Instant) {
    thread::sleep((started.elapsed() / 50).max(Duration::from_micros(200)));
}
