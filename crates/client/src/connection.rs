//! One connection to a broker, with any number of requests in flight.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moldau_net::Inbox;
use moldau_wire::messages::{ApiVersionsRequest, FIRST_OWN_KEY};
use moldau_wire::{Request, decode_response, encode_request};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, lookup_host, tcp};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{ClientConfig, Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Above any fetch, and below what the first bytes of an HTTP or TLS reply would claim.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// Clones share the socket, which closes with the last of them. The queue is bounded by its users,
/// who each wait for their replies.
#[derive(Debug, Clone)]
pub(crate) struct Connection(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    address: String,
    client_id: String,
    request_timeout: Duration,
    queue: mpsc::UnboundedSender<Outgoing>,
    task: AbortHandle,
    versions: std::sync::OnceLock<HashMap<i16, RangeInclusive<i16>>>,
}

#[derive(Debug)]
struct Outgoing {
    frame: Vec<u8>,
    expects_reply: bool,
    /// Gets the reply, or no bytes once a request that expects none is written.
    done: oneshot::Sender<Bytes>,
}

impl Connection {
    /// `origin` says where the address is from, completing "..., which does not resolve".
    pub(crate) async fn open(address: &str, origin: &str, config: &ClientConfig) -> Result<Self> {
        let limit = CONNECT_TIMEOUT.min(config.request_timeout);
        let stream =
            timeout(limit, connect(address)).await.unwrap_or(Err("does not answer".into()));
        let stream = stream.map_err(|problem| {
            Error::new(ErrorKind::Network, format!("{origin} {address}, which {problem}"))
        })?;
        let (queue, outgoing) = mpsc::unbounded_channel();
        let connection = Self(Arc::new(Shared {
            address: address.into(),
            client_id: config.client_id.clone(),
            request_timeout: config.request_timeout,
            queue,
            task: tokio::spawn(run(stream, outgoing)).abort_handle(),
            versions: Default::default(),
        }));
        // Every broker answers version 0, and we need nothing that later ones add.
        let served = connection.send_at(&ApiVersionsRequest::default(), 0, Duration::ZERO).await;
        let served = served.map_err(|error| {
            let guess = "is that a Kafka port, and without TLS?";
            Error::new(error.kind(), format!("{error} before it named its versions; {guess}"))
        })?;
        Error::check(served.error_code, format_args!("ask {address} for its versions"), None)?;
        let ranges =
            served.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version));
        _ = connection.0.versions.set(ranges.collect());
        Ok(connection)
    }

    pub(crate) fn address(&self) -> &str {
        &self.0.address
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.queue.is_closed()
    }

    /// The newest version of `R` that both sides know.
    pub(crate) fn version<R: Request>(&self) -> Result<i16> {
        let ours = R::API.versions;
        let theirs = self.0.versions.get().and_then(|versions| versions.get(&R::API.key));
        theirs
            .map(|theirs| (*ours.start().max(theirs.start()), *ours.end().min(theirs.end())))
            .and_then(|(oldest, newest)| (oldest <= newest).then_some(newest))
            .ok_or_else(|| {
                let (address, name) = (&self.0.address, R::API.name);
                let cure = match R::API.key {
                    FIRST_OWN_KEY.. => {
                        "only Moldau does, so on Apache Kafka use the tools that come with it"
                    }
                    _ => "upgrade it",
                };
                Error::new(ErrorKind::Protocol, format!("{address} does not serve {name}; {cure}"))
            })
    }

    /// Sends at the newest common version.
    pub(crate) async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.send_at(request, self.version::<R>()?, Duration::ZERO).await
    }

    /// Sends at no later a version than `newest`, for requests whose later ones differ in shape or
    /// in meaning.
    pub(crate) async fn call_up_to<R: Request>(
        &self,
        request: &R,
        newest: i16,
        may_park: Duration,
    ) -> Result<R::Response> {
        self.send_at(request, self.version::<R>()?.min(newest), may_park).await
    }

    /// Queues the request at once, so requests leave in the order of these calls. The broker may
    /// take `may_park` on top of the request timeout; a late reply closes the connection.
    pub(crate) fn send_at<R: Request>(
        &self,
        request: &R,
        version: i16,
        may_park: Duration,
    ) -> impl Future<Output = Result<R::Response>> + Send + use<R> {
        let (reply, shared) = (self.enqueue(request, version, true, may_park), Arc::clone(&self.0));
        async move {
            let decoded = decode_response::<R>(&reply.await?, version);
            decoded.map(|(_, response)| response).map_err(|error| {
                shared.task.abort();
                let (address, name) = (&shared.address, R::API.name);
                Error::new(
                    ErrorKind::Protocol,
                    format!("{address} sent a bad {name} reply: {error}"),
                )
            })
        }
    }

    /// For a Produce with `acks=0`. Resolves once the request is written.
    pub(crate) fn send_unanswered<R: Request>(
        &self,
        request: &R,
        version: i16,
    ) -> impl Future<Output = Result<()>> + Send + use<R> {
        let written = self.enqueue(request, version, false, Duration::ZERO);
        async move { written.await.map(drop) }
    }

    fn enqueue<R: Request>(
        &self,
        request: &R,
        version: i16,
        expects_reply: bool,
        may_park: Duration,
    ) -> impl Future<Output = Result<Bytes>> + Send + use<R> {
        let shared = Arc::clone(&self.0);
        let deadline = Instant::now() + shared.request_timeout + may_park;
        let (done, outcome) = oneshot::channel();
        let frame = encode_request(request, version, 0, &shared.client_id);
        _ = shared.queue.send(Outgoing { frame, expects_reply, done });
        async move {
            let address = &shared.address;
            match timeout_at(deadline, outcome).await {
                Ok(Ok(reply)) => Ok(reply),
                Ok(Err(_)) => {
                    Err(Error::new(ErrorKind::Network, format!("{address} closed the connection")))
                }
                Err(_) => {
                    // Replies keep their order, so nothing behind this one can arrive either.
                    shared.task.abort();
                    Err(Error::new(ErrorKind::Timeout, format!("{address} did not answer in time")))
                }
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The error completes "..., which ...".
async fn connect(address: &str) -> Result<TcpStream, String> {
    let found = lookup_host(address).await.map_err(|_| "does not resolve from here")?;
    let stream = TcpStream::connect(&*found.collect::<Vec<_>>()).await;
    stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream)).map_err(|error| match error
        .kind()
    {
        io::ErrorKind::ConnectionRefused => "refuses connections; is the broker running?".into(),
        _ => format!("cannot be reached: {error}"),
    })
}

/// Ends with the connection, and so fails every request that is still waiting.
async fn run(mut stream: TcpStream, outgoing: mpsc::UnboundedReceiver<Outgoing>) {
    let (reader, writer) = stream.split();
    let (expect, expected) = mpsc::unbounded_channel();
    let Err(error) =
        tokio::try_join!(write_requests(writer, outgoing, expect), read_replies(reader, expected));
    tracing::debug!("a connection ended: {error}");
}

type Expected = ([u8; 4], oneshot::Sender<Bytes>);

async fn write_requests(
    mut writer: tcp::WriteHalf<'_>,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
    expect: mpsc::UnboundedSender<Expected>,
) -> io::Result<Infallible> {
    /// After the frame's size, the API key and the version.
    const CORRELATION_ID: std::ops::Range<usize> = 8..12;
    let mut count = 0u32;
    while let Some(Outgoing { mut frame, expects_reply, done }) = outgoing.recv().await {
        count = count.wrapping_add(1);
        frame[CORRELATION_ID].copy_from_slice(&count.to_be_bytes());
        if expects_reply {
            _ = expect.send((count.to_be_bytes(), done));
            writer.write_all(&frame).await?;
        } else {
            writer.write_all(&frame).await?;
            _ = done.send(Bytes::new());
        }
    }
    Err(io::ErrorKind::NotConnected.into())
}

async fn read_replies(
    mut reader: tcp::ReadHalf<'_>,
    mut expected: mpsc::UnboundedReceiver<Expected>,
) -> io::Result<Infallible> {
    let mut inbox = Inbox::new(MAX_REPLY_BYTES);
    while inbox.fill(&mut reader).await? {
        while let Some(frame) = inbox.next_frame().map_err(io::Error::other)? {
            let awaited = expected.try_recv().ok().filter(|(id, _)| frame.starts_with(id));
            let (_, done) = awaited.ok_or_else(|| io::Error::other("a reply came out of turn"))?;
            _ = done.send(frame);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
