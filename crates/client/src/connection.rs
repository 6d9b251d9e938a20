//! One connection to a broker, with any number of requests in flight.

mod traffic;

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use moldau_net::Dialer;
use moldau_wire::messages::{ApiVersionsRequest, FIRST_OWN_KEY};
use moldau_wire::{Request, Wire, decode_response, encode_request};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout, timeout_at};

use self::traffic::{Done, Line, Outgoing};
use crate::{ClientConfig, Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The first with a throttle time. We need nothing that later ones add.
const API_VERSIONS_VERSION: i16 = 1;

/// Clones share the socket, which closes with the last of them. The queue is bounded by its users,
/// who each wait for their replies.
#[derive(Debug, Clone)]
pub(crate) struct Connection(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    line: Arc<Line>,
    client_id: String,
    request_timeout: Duration,
    queue: mpsc::UnboundedSender<Outgoing>,
    task: AbortHandle,
    versions: std::sync::OnceLock<HashMap<i16, RangeInclusive<i16>>>,
}

impl Connection {
    /// `origin` says where the address is from, completing "..., which does not resolve".
    pub(crate) async fn open(
        address: &str,
        origin: &str,
        config: &ClientConfig,
        dialer: &Arc<Dialer>,
    ) -> Result<Self> {
        let limit = CONNECT_TIMEOUT.min(config.request_timeout);
        let tcp = timeout(limit, connect(address)).await.unwrap_or(Err("does not answer".into()));
        let tcp = tcp.map_err(|problem| {
            Error::new(ErrorKind::Network, format!("{origin} {address}, which {problem}"))
        })?;
        let (line, began) = (Arc::new(Line::new(address, dialer)), Instant::now());
        let session = timeout(config.request_timeout, line.secure(tcp)).await.map_err(|_| {
            Error::new(
                ErrorKind::Timeout,
                format!("{address} did not finish TLS or the login in time"),
            )
        })??;
        let (queue, outgoing) = mpsc::unbounded_channel();
        let connection = Self(Arc::new(Shared {
            task: tokio::spawn(Arc::clone(&line).run(session, began, outgoing)).abort_handle(),
            line,
            client_id: config.client_id.clone(),
            request_timeout: config.request_timeout,
            queue,
            versions: Default::default(),
        }));
        let request = ApiVersionsRequest::default();
        let served = connection.send_at(&request, API_VERSIONS_VERSION, Duration::ZERO).await;
        let served = served.map_err(|error| {
            let guess = match error.kind() {
                ErrorKind::Authentication => return error,
                _ if dialer.has_tls() => {
                    "is that a Kafka port, and does it accept our certificate?"
                }
                _ => "is that a Kafka port, and without TLS?",
            };
            Error::new(error.kind(), format!("{error} before it named its versions; {guess}"))
        })?;
        Error::check(served.error_code, format_args!("ask {address} for its versions"), None)?;
        let ranges =
            served.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version));
        _ = connection.0.versions.set(ranges.collect());
        Ok(connection)
    }

    pub(crate) fn address(&self) -> &str {
        &self.0.line.address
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
                let (address, name) = (self.address(), R::API.name);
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
        let (done, outcome) = oneshot::channel();
        let deliver = move |frame| {
            let decoded = decode_response::<R>(&frame, version).map(|(_, response)| response);
            let throttle_ms = decoded.as_ref().ok().map(|it| it.throttle_time().unwrap_or(0));
            _ = done.send(decoded);
            throttle_ms
        };
        let reply =
            self.enqueue(request, version, Done::Replied(Box::new(deliver)), outcome, may_park);
        let line = Arc::clone(&self.0.line);
        async move {
            reply.await?.map_err(|error| {
                let (address, name) = (&line.address, R::API.name);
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
        let (done, outcome) = oneshot::channel();
        self.enqueue(request, version, Done::Written(done), outcome, Duration::ZERO)
    }

    fn enqueue<R: Request, T: Send>(
        &self,
        request: &R,
        version: i16,
        done: Done,
        mut outcome: oneshot::Receiver<T>,
        may_park: Duration,
    ) -> impl Future<Output = Result<T>> + Send + use<R, T> {
        let shared = Arc::clone(&self.0);
        let (mut since, patience) = (Instant::now(), shared.request_timeout + may_park);
        let frame = encode_request(request, version, 0, &shared.client_id);
        _ = shared.queue.send(Outgoing { frame, done });
        async move {
            let line = &shared.line;
            loop {
                if let Ok(outcome) = timeout_at(since + patience, &mut outcome).await {
                    return outcome.map_err(|_| line.why_closed());
                }
                // The time counts from the end of a pause that the broker has asked for.
                let earlier = std::mem::replace(&mut since, line.paused_until());
                if since <= earlier {
                    // Replies keep their order, so nothing behind this one can arrive either.
                    shared.task.abort();
                    let message = format!("{} did not answer in time", line.address);
                    return Err(Error::new(ErrorKind::Timeout, message));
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
