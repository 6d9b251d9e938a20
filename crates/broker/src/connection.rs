//! The life of a connection: requests in, replies out in the same order.
//!
//! Consecutive Produce requests overlap their waits for the disk. Any other request starts once all
//! earlier ones are answered.

use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moldau_net::{FrameError, Inbox};
use moldau_wire::messages::{
    ApiVersionsRequest, FIRST_NODE_KEY, FetchReplicasRequest, ProduceRequest,
};
use moldau_wire::schema::Api;
use moldau_wire::{DecodeError, ErrorCode, Request, RequestHeader, decode_request};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::api::{self, Context, Handler, Producing};
use crate::network::Audience;
use crate::node::Node;
use crate::outbox::Outbox;
use crate::partition::new_waiter_id;
use crate::replication::Session;

/// With this many Produce requests waiting, the connection is not read.
const MAX_PRODUCING: usize = 128;

/// How long a client waits for a node that is starting, before it is sent to try another.
const MAX_WAIT_FOR_START: Duration = Duration::from_secs(2);

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Hangup {
    #[error("the client has left, or the broker is stopping")]
    Over,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("its {0} is malformed: {1}")]
    Malformed(&'static str, DecodeError),
    #[error("it sent API key {0}, which this broker does not serve")]
    UnknownApi(i16),
    #[error(
        "it sent API key {0} to the wrong listener: controller listeners serve only other nodes, \
         and of the others only the inter-broker listener serves them too"
    )]
    WrongListener(i16),
    #[error("the client is too old: it sent {0} v{1}, and the oldest served is v{2}; upgrade it")]
    TooOld(&'static str, i16, i16),
    #[error("it sent {0} v{1}, and the newest served is v{2}; it should ask ApiVersions first")]
    TooNew(&'static str, i16, i16),
    #[error("a Produce with acks=0 failed with {0}, and closing is the only way to say so")]
    Unacknowledged(ErrorCode),
}

pub(crate) struct Connection {
    stream: moldau_net::Stream,
    inbox: Inbox,
    cx: Context,
    /// Written, and waiting to be committed.
    producing: VecDeque<Producing>,
    /// Set once the peer turns out to be a follower.
    follower: Option<Box<Session>>,
    has_seen_start: bool,
    stopping: watch::Receiver<bool>,
}

pub(crate) async fn serve(
    node: Arc<Node>,
    listener: Arc<str>,
    audience: Audience,
    stream: TcpStream,
    peer: SocketAddr,
    stopping: watch::Receiver<bool>,
) {
    let inbox = Inbox::new(node.view.load().settings.broker().socket_request_max_bytes as usize);
    let cx = Context {
        node,
        listener,
        audience,
        caller: moldau_auth::acl::Caller {
            principal: moldau_auth::Principal::anonymous(),
            host: peer.ip().to_canonical(),
        },
        meter: Default::default(),
        api_key: 0,
        waiter: new_waiter_id(),
        client_id: String::new(),
        version: 0,
        correlation_id: 0,
        outbox: Outbox::default(),
        woke_reader: false,
    };
    let mut connection = Connection {
        stream: stream.into(),
        inbox,
        cx,
        producing: VecDeque::new(),
        follower: None,
        has_seen_start: false,
        stopping,
    };
    let Err(hangup) = connection.run().await;
    // Whatever ended it, the requests before that have earned their replies.
    if !matches!(hangup, Hangup::Io(_)) {
        _ = connection.answer_all().await;
    }
    let client = &connection.cx.client_id;
    match hangup {
        Hangup::Over => {}
        Hangup::Io(error) => tracing::debug!("lost the connection from {peer}: {error}"),
        _ => tracing::warn!("closed the connection from {peer} (client {client:?}): {hangup}"),
    }
}

impl Connection {
    async fn run(&mut self) -> Result<std::convert::Infallible, Hangup> {
        let mut stopping = self.stopping.clone();
        let mut stopping = pin!(async move { _ = stopping.changed().await });
        loop {
            while self.producing.len() < MAX_PRODUCING
                && let Some(frame) = self.inbox.next_frame()?
            {
                self.dispatch(frame).await?;
            }
            if std::mem::take(&mut self.cx.woke_reader) {
                // The records go out before the receipt for them.
                tokio::task::yield_now().await;
            }
            self.cx.outbox.flush(&mut self.stream).await?;

            let may_read = self.producing.len() < MAX_PRODUCING;
            tokio::select! {
                biased;
                () = &mut stopping => return Err(Hangup::Over),
                () = oldest_committed(&mut self.producing) => self.collect_committed(),
                is_open = self.inbox.fill(&mut self.stream), if may_read => {
                    if !is_open? {
                        return Err(Hangup::Over);
                    }
                }
            }
        }
    }

    async fn dispatch(&mut self, frame: Bytes) -> Result<(), Hangup> {
        let header =
            RequestHeader::decode(&frame).map_err(|error| Hangup::Malformed("header", error))?;
        let RequestHeader { api_key, version, correlation_id, client_id } = header;
        if self.cx.client_id.as_bytes() != client_id {
            self.cx.client_id = String::from_utf8_lossy(client_id).into_owned();
        }
        (self.cx.api_key, self.cx.version, self.cx.correlation_id) =
            (api_key, version, correlation_id);

        if !self.cx.audience.may_send(api_key) {
            return Err(Hangup::WrongListener(api_key));
        }
        if !self.has_seen_start && api_key < FIRST_NODE_KEY {
            self.wait_for_start().await?;
        }
        if api_key == ProduceRequest::API.key {
            let request = self.decode(frame)?;
            let producing = api::produce(&mut self.cx, request).await;
            self.producing.extend(producing.map_err(Hangup::Unacknowledged)?);
            self.collect_committed();
            return Ok(());
        }
        self.answer_all().await?;
        if api_key == FetchReplicasRequest::API.key {
            return Box::pin(self.serve_follower(frame)).await;
        }
        let versions = ApiVersionsRequest::API;
        if api_key == versions.key && !versions.versions.contains(&version) {
            let refusal = api::unsupported_api_versions();
            self.cx.outbox.push::<ApiVersionsRequest>(&refusal, 0, correlation_id);
            return Ok(());
        }
        // Boxed, so that a connection is not as large as its largest handler.
        Box::pin(api::dispatch(self, api_key, frame)).await
    }

    async fn wait_for_start(&mut self) -> Result<(), Hangup> {
        let mut is_serving = self.cx.node.is_serving.subscribe();
        let started = is_serving.wait_for(|&is_serving| is_serving);
        self.has_seen_start = tokio::time::timeout(MAX_WAIT_FOR_START, started).await.is_ok();
        if self.has_seen_start { Ok(()) } else { Err(Hangup::Over) }
    }

    /// Unlike a consumer's fetch, a follower's ends its wait when the next request arrives.
    async fn serve_follower(&mut self, frame: Bytes) -> Result<(), Hangup> {
        let request: FetchReplicasRequest = self.decode(frame)?;
        let Self { stream, inbox, cx, follower, stopping, .. } = self;
        let interrupt = async {
            if inbox.buffered() == 0 {
                tokio::select! {
                    _ = inbox.fill(stream) => {}
                    _ = stopping.changed() => {}
                }
            }
        };
        let session = follower.get_or_insert_with(|| Box::new(Session::new()));
        let reply = session.fetch(&cx.node, &request, &mut cx.outbox, interrupt).await;
        cx.outbox.push::<FetchReplicasRequest>(&reply, cx.version, cx.correlation_id);
        Ok(())
    }

    /// Serves one request other than Produce.
    pub(crate) async fn handle<R: Handler>(&mut self, frame: Bytes) -> Result<(), Hangup> {
        let request: R = self.decode(frame)?;
        let reply = if R::MAY_PARK {
            tokio::select! {
                biased;
                reply = request.handle(&mut self.cx) => reply,
                _ = self.stopping.changed() => return Err(Hangup::Over),
                hangup = peer_gone(&mut self.inbox, &mut self.stream) => return Err(hangup),
            }
        } else {
            request.handle(&mut self.cx).await
        };
        self.cx.outbox.push::<R>(&reply, self.cx.version, self.cx.correlation_id);
        Ok(())
    }

    fn decode<R: Request>(&self, frame: Bytes) -> Result<R, Hangup> {
        let Api { name, versions, .. } = R::API;
        match self.cx.version {
            version if version < *versions.start() => {
                Err(Hangup::TooOld(name, version, *versions.start()))
            }
            version if version > *versions.end() => {
                Err(Hangup::TooNew(name, version, *versions.end()))
            }
            _ => decode_request(&frame).map_err(|error| Hangup::Malformed(name, error)),
        }
    }

    /// Moves the Produce replies that wait no longer to the outbox.
    fn collect_committed(&mut self) {
        while let Some(done) = self.producing.pop_front_if(|oldest| oldest.is_complete()) {
            done.reply(&mut self.cx);
        }
    }

    async fn answer_all(&mut self) -> io::Result<()> {
        while !self.producing.is_empty() {
            oldest_committed(&mut self.producing).await;
            self.collect_committed();
        }
        self.cx.outbox.flush(&mut self.stream).await
    }
}

/// Waits for the oldest request, and notes which of the later ones the same sync has served.
async fn oldest_committed(producing: &mut VecDeque<Producing>) {
    let Some(oldest) = producing.front_mut() else { return pending().await };
    oldest.wait().await;
    _ = producing.iter_mut().skip(1).all(Producing::check);
}

/// Ends when the peer closes. One that sends more instead is left unread until its turn.
async fn peer_gone(inbox: &mut Inbox, stream: &mut moldau_net::Stream) -> Hangup {
    if inbox.buffered() > 0 {
        return pending().await;
    }
    match inbox.fill(stream).await {
        Ok(true) => pending().await,
        Ok(false) => Hangup::Over,
        Err(error) => error.into(),
    }
}
