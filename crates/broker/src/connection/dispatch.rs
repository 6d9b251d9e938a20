//! From a frame to its handler, and from the handler's reply to the outbox.

use std::future::pending;
use std::pin::pin;
use std::time::Instant;

use bytes::Bytes;
use moldau_metadata::QuotaKind;
use moldau_net::{Inbox, Stream};
use moldau_wire::messages::{
    ApiVersionsRequest, FIRST_NODE_KEY, FetchReplicasRequest, ProduceRequest,
};
use moldau_wire::schema::Api;
use moldau_wire::{Request, RequestHeader, Wire, decode_request};

use super::{Connection, Hangup};
use crate::api::{self, Handler, is_login};
use crate::pressure::Awaiting;
use crate::quotas::timed;
use crate::replication::Session;

/// A parked request with a larger frame counts against the node's memory.
const MAX_UNCOUNTED_BYTES: usize = 4 << 10;
/// About what a decoded request and its handler's lists take, for each byte of its frame.
const DECODED_GROWTH: usize = 16;
/// No request has more elements than fit in this.
const MAX_DECODED_BYTES: usize = 128 << 20;

impl Connection {
    pub(super) async fn dispatch(&mut self, frame: Bytes) -> Result<(), Hangup> {
        self.cx.seat.note_request();
        self.cx.seat.note_wait(Awaiting::Node);
        if self.cx.login.expects_bare_message() {
            return Box::pin(self.serve_bare_login(frame)).await;
        }
        let header =
            RequestHeader::decode(&frame).map_err(|error| Hangup::Malformed("header", error))?;
        self.cx.begin(&header);
        let RequestHeader { api_key, version, correlation_id, .. } = header;
        self.check_admission().await?;
        if api_key == ProduceRequest::API.key {
            return self.serve_producer(frame).await;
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
        Box::pin(api::dispatch(self, api_key, frame)).await?;
        if is_login(api_key) { self.follow_login() } else { Ok(()) }
    }

    async fn serve_producer(&mut self, frame: Bytes) -> Result<(), Hangup> {
        self.cx.choose_quotas();
        self.cx.allowance.pay(QuotaKind::Produce, frame.len() as f64);
        let (request, counts_time) = (self.decode(frame)?, self.cx.allowance.counts_time());
        let (producing, busy) = timed(counts_time, pin!(api::produce(&mut self.cx, request))).await;
        let throttle_time_ms = self.cx.settle_quotas(busy);
        let producing = producing.map_err(Hangup::Unacknowledged)?;
        self.producing.extend(producing.map(|it| it.throttled_by(throttle_time_ms)));
        self.collect_committed();
        Ok(())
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
        let started = Instant::now();
        let has_quota =
            R::API.key < FIRST_NODE_KEY && !is_login(R::API.key) && self.cx.login.is_done();
        if has_quota {
            self.cx.choose_quotas();
        }
        if R::MAY_PARK {
            self.count_parked(frame.len())?;
        }
        let request: R = self.decode(frame)?;
        let (counts_time, evicted) =
            (has_quota && self.cx.allowance.counts_time(), self.cx.seat.evicted());
        let (mut reply, busy) = {
            let work = pin!(request.handle(&mut self.cx));
            tokio::select! {
                biased;
                done = timed(counts_time, work) => done,
                _ = self.stopping.changed(), if R::MAY_PARK => return Err(Hangup::Over),
                eviction = evicted, if R::MAY_PARK => return Err(eviction.into()),
                hangup = peer_gone(&mut self.inbox, &mut self.stream), if R::MAY_PARK => {
                    return Err(hangup);
                }
            }
        };
        let cx = &mut self.cx;
        if let throttle_time_ms @ 1.. = cx.settle_quotas(busy) {
            reply.set_throttle_time(throttle_time_ms);
        }
        cx.outbox.push::<R>(&reply, cx.version, cx.correlation_id);
        cx.meter.note_request(&cx.node, R::API.key, started.elapsed());
        Ok(())
    }

    /// A request that may wait for minutes holds its buffer and itself for that long.
    fn count_parked(&mut self, frame_bytes: usize) -> Result<(), Hangup> {
        let decoded = match frame_bytes {
            ..=MAX_UNCOUNTED_BYTES => 0,
            _ => self.inbox.footprint() + (frame_bytes * DECODED_GROWTH).min(MAX_DECODED_BYTES),
        };
        if self.inbox.buffered() == 0 {
            return Ok(self.cx.seat.keep(decoded)?);
        }
        self.inbox.tighten();
        Ok(self.cx.seat.keep(decoded + self.inbox.footprint())?)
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
}

/// Ends when the peer closes. One that sends more instead is left unread until its turn.
async fn peer_gone(inbox: &mut Inbox, stream: &mut Stream) -> Hangup {
    if inbox.buffered() > 0 {
        return pending().await;
    }
    match inbox.fill_a_little(stream).await {
        Ok(true) => pending().await,
        Ok(false) => Hangup::Over,
        Err(error) => error.into(),
    }
}
