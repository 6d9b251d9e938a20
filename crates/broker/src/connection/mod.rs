//! The life of a connection: requests in, replies out in the same order.
//!
//! Consecutive Produce requests overlap their waits for the disk. Any other request starts once all
//! earlier ones are answered.

mod admission;
mod dispatch;
mod hangup;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use futures_util::poll;
use moldau_net::{Inbox, Stream, TLS_CHUNK_BYTES};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub(crate) use self::hangup::Hangup;
use crate::api::{Context, Producing};
use crate::login::Gate;
use crate::login::RESERVED;
use crate::metrics::Incident;
use crate::node::Node;
use crate::pressure::{Awaiting, Seat};
use crate::replication::Session;

/// kafka-python drops a reply that arrives along with the close, and so would never say why a login has failed.
const AFTER_A_REFUSAL: std::time::Duration = std::time::Duration::from_millis(500);
/// With this many Produce requests waiting, the connection is not read.
const MAX_PRODUCING: usize = 128;

pub(crate) struct Connection {
    stream: Stream,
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
    gate: Arc<Gate>,
    seat: Seat,
    (tcp, peer): (TcpStream, SocketAddr),
    mut stopping: watch::Receiver<bool>,
) {
    let accepted = tokio::select! {
        biased;
        accepted = gate.accept(tcp) => accepted,
        eviction = seat.evicted() => return Hangup::from(eviction).report(&node, peer, ""),
        _ = stopping.changed() => return,
    };
    let (stream, certified) = match accepted {
        Ok(accepted) => accepted,
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            node.metrics.count(Incident::FailedLogin);
            return node.audit.failed_login(
                peer.ip().to_canonical(),
                &gate.name,
                &error.to_string(),
            );
        }
        Err(error) => return Hangup::from(error).report(&node, peer, ""),
    };
    if certified.as_ref().is_some_and(|it| node.is_reserved(it.name()) && !gate.is_own(it)) {
        node.metrics.count(Incident::FailedLogin);
        return node.audit.failed_login(peer.ip().to_canonical(), &gate.name, RESERVED);
    }
    let mut connection = Connection {
        stream,
        inbox: Inbox::new(gate.max_login_bytes),
        cx: Context::new(node, gate, seat, peer),
        producing: VecDeque::new(),
        follower: None,
        has_seen_start: false,
        stopping,
    };
    certified.into_iter().for_each(|it| connection.cx.log_in_as(it, "certificate"));
    connection.admit_if_logged_in();
    let Err(hangup) = connection.run().await;
    // Whatever ended it, the requests before that have earned their replies.
    if hangup.can_still_reply() {
        _ = connection.answer_all().await;
    }
    if connection.cx.login.has_failed() {
        _ = tokio::time::timeout(AFTER_A_REFUSAL, connection.inbox.fill(&mut connection.stream))
            .await;
    }
    hangup.report(&connection.cx.node, peer, &connection.cx.client_id);
}

impl Connection {
    async fn run(&mut self) -> Result<Infallible, Hangup> {
        let mut stopping = self.stopping.clone();
        let mut stopping = pin!(async move { _ = stopping.changed().await });
        let mut evicted = pin!(self.cx.seat.evicted());
        loop {
            while self.takes_requests()
                && let Some(frame) = self.inbox.next_frame()?
            {
                self.dispatch(frame).await?;
            }
            if std::mem::take(&mut self.cx.woke_reader) {
                // The records go out before the receipt for them.
                tokio::task::yield_now().await;
            }
            self.flush().await?;

            let (retry_at, paused_until) = (self.make_room()?, self.cx.allowance.paused_until);
            let may_read = match paused_until {
                // Only to see it leave.
                Some(_) => self.inbox.buffered() == 0,
                None => self.takes_requests() && retry_at.is_none(),
            };
            self.cx.seat.note_wait(match (retry_at, paused_until) {
                (None, None) if self.producing.is_empty() => Awaiting::Peer,
                (Some(_), _) => Awaiting::Memory,
                _ => Awaiting::Node,
            });
            let buffered = self.inbox.buffered();
            tokio::select! {
                biased;
                () = &mut stopping => return Err(Hangup::Over),
                eviction = &mut evicted => return Err(eviction.into()),
                () = oldest_committed(&mut self.producing) => self.collect_committed(),
                () = until(paused_until.or(retry_at)) => self.cx.allowance.paused_until = None,
                is_open = self.inbox.fill(&mut self.stream), if may_read => {
                    if !is_open? {
                        return Err(Hangup::Over);
                    }
                    self.cx.seat.note_bytes(self.inbox.buffered() - buffered);
                }
            }
        }
    }

    fn takes_requests(&self) -> bool {
        self.producing.len() < MAX_PRODUCING && self.cx.allowance.paused_until.is_none()
    }

    /// Sets memory aside for the whole of a request that has begun to arrive, so that requests
    /// cannot block each other half-way. Without it, returns when to try again.
    fn make_room(&mut self) -> Result<Option<Instant>, Hangup> {
        let reads_on = self.takes_requests();
        let Self { inbox, cx: Context { seat, login, .. }, .. } = self;
        if inbox.buffered() == 0 {
            seat.release();
            return Ok(None);
        }
        // Before a login, a claimed size buys nothing: only the bytes that have come are held.
        let is_trusted = login.is_done();
        if !is_trusted || seat.is_memory_scarce() && !(reads_on && inbox.is_prepared()) {
            inbox.tighten();
        }
        if !is_trusted || !reads_on {
            seat.keep(inbox.footprint())?;
            return Ok(None);
        }
        match seat.reserve(inbox.footprint_when_prepared()) {
            Ok(()) => {
                inbox.prepare();
                Ok(None)
            }
            Err(pause) => {
                inbox.tighten();
                seat.keep(inbox.footprint())?;
                Ok(Some(Instant::now() + pause))
            }
        }
    }

    /// Replies that the peer does not take at once count against the node's memory.
    async fn flush(&mut self) -> Result<(), Hangup> {
        let Self { stream, inbox, cx: Context { outbox, seat, .. }, .. } = self;
        if outbox.is_empty() {
            return Ok(());
        }
        let footprint = outbox.footprint() + if stream.has_tls() { TLS_CHUNK_BYTES } else { 0 };
        let mut sending = pin!(outbox.flush(stream, |bytes| seat.note_bytes(bytes)));
        if let std::task::Poll::Ready(sent) = poll!(&mut sending) {
            return Ok(sent?);
        }
        if !inbox.is_prepared() {
            inbox.tighten();
        }
        seat.keep(inbox.footprint() + footprint)?;
        seat.note_wait(Awaiting::Peer);
        tokio::select! {
            biased;
            sent = sending => sent?,
            eviction = seat.evicted() => return Err(eviction.into()),
        }
        seat.note_wait(Awaiting::Node);
        Ok(seat.keep(inbox.footprint())?)
    }

    /// Moves the Produce replies that wait no longer to the outbox.
    fn collect_committed(&mut self) {
        while let Some(done) = self.producing.pop_front_if(|oldest| oldest.is_complete()) {
            done.reply(&mut self.cx);
        }
    }

    async fn answer_all(&mut self) -> Result<(), Hangup> {
        while !self.producing.is_empty() {
            tokio::select! {
                biased;
                () = oldest_committed(&mut self.producing) => self.collect_committed(),
                eviction = self.cx.seat.evicted() => return Err(eviction.into()),
            }
        }
        self.flush().await
    }
}

/// Waits for the oldest request, and notes which of the later ones the same sync has served.
async fn oldest_committed(producing: &mut VecDeque<Producing>) {
    let Some(oldest) = producing.front_mut() else { return pending().await };
    oldest.wait().await;
    _ = producing.iter_mut().skip(1).all(Producing::check);
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => Box::pin(sleep_until(time)).await,
        None => pending().await,
    }
}
