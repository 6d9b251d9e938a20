//! A connection's task: writes requests in order, hands out replies, pauses when the broker
//! throttles it, and logs in again before its session ends.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use moldau_net::{DialError, Dialer, Inbox, Session, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::{Error, ErrorKind, Result};

/// Above any fetch, and below what the first bytes of an HTTP or TLS reply would claim.
const MAX_REPLY_BYTES: usize = 256 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// Beyond any broker's, and within what an `Instant` holds.
const LONGEST_SESSION: Duration = Duration::from_secs(365 * 24 * 3600);
/// After the frame's size, the API key and the version.
const CORRELATION_ID: Range<usize> = 8..12;

/// What the task shares with those who wait for it.
#[derive(Debug)]
pub(super) struct Line {
    pub(super) address: String,
    dialer: Arc<Dialer>,
    paused_until: Mutex<Instant>,
    /// Set before any request learns that it has failed.
    end: OnceLock<Error>,
}

pub(super) struct Outgoing {
    pub(super) frame: Vec<u8>,
    pub(super) done: Done,
}

pub(super) enum Done {
    Replied(Deliver),
    Written(oneshot::Sender<()>),
}

/// Takes the reply, and returns its throttle time in milliseconds, or `None` if it is malformed.
type Deliver = Box<dyn FnOnce(Bytes) -> Option<i32> + Send>;
/// With the correlation id.
type Expected = ([u8; 4], Deliver);

struct Writer {
    outgoing: mpsc::UnboundedReceiver<Outgoing>,
    /// Waits for a new login.
    held: Option<Outgoing>,
    expect: mpsc::UnboundedSender<Option<Expected>>,
    count: u32,
}

struct Reader {
    inbox: Inbox,
    /// `None` follows the last request of a session.
    expected: mpsc::UnboundedReceiver<Option<Expected>>,
    /// Outlives a failed read, until the cause is set.
    unanswered: Option<Deliver>,
    count: u64,
}

impl Line {
    pub(super) fn new(address: &str, dialer: &Arc<Dialer>) -> Self {
        Self {
            address: address.into(),
            dialer: Arc::clone(dialer),
            paused_until: Instant::now().into(),
            end: OnceLock::new(),
        }
    }

    pub(super) async fn secure(&self, tcp: TcpStream) -> Result<Session> {
        let host = self.address.rsplit_once(':').map_or(&*self.address, |(host, _)| host);
        self.dialer.secure(tcp, host).await.map_err(|error| self.explain(error))
    }

    /// In the past, unless the broker is throttling this connection.
    pub(super) fn paused_until(&self) -> Instant {
        *self.paused_until.lock()
    }

    pub(super) fn why_closed(&self) -> Error {
        self.end.get().cloned().unwrap_or_else(|| self.closed(""))
    }

    /// Ends with the connection, and so fails every request that is still waiting. The session's
    /// login has `begun` at that time.
    pub(super) async fn run(
        self: Arc<Self>,
        Session { mut stream, mut lifetime, .. }: Session,
        mut begun: Instant,
        outgoing: mpsc::UnboundedReceiver<Outgoing>,
    ) {
        let (expect, expected) = mpsc::unbounded_channel();
        let mut writer = Writer { outgoing, held: None, expect, count: 0 };
        let mut reader =
            Reader { inbox: Inbox::new(MAX_REPLY_BYTES), expected, unanswered: None, count: 0 };
        let end = loop {
            // With jitter, so that a client's connections do not all stop at once.
            let share = 0.7 + 0.1 * fastrand::f64();
            let renewal = lifetime.map(|whole| begun + whole.min(LONGEST_SESSION).mul_f64(share));
            let (from, to) = tokio::io::split(&mut stream);
            if let Err(error) =
                tokio::try_join!(writer.run(to, &self, renewal), reader.run(from, &self))
            {
                tracing::debug!("the connection to {} ended: {error}", self.address);
                break self.diagnose(error, reader.count);
            }
            self.pause().await;
            begun = Instant::now();
            match self.dialer.log_in(&mut stream).await {
                Ok(renewed) => lifetime = renewed,
                Err(error) => break self.explain(error),
            }
        };
        _ = self.end.set(end);
    }

    async fn pause(&self) {
        while self.paused_until() > Instant::now() {
            sleep_until(self.paused_until()).await;
        }
    }

    /// How many `replies` came before the end tells what the listener may have wanted.
    fn diagnose(&self, error: io::Error, replies: u64) -> Error {
        match (DialError::from(error), replies) {
            // TLS 1.3 refuses a client's certificate only after the handshake.
            (refusal @ DialError::Refused(_), 0) => self.explain(refusal),
            // A listener names its versions to anybody.
            (_, 1) if !self.dialer.has_login() => self.closed(
                "; if the listener wants a login, give a user and a password, or set \
                 `security.protocol` to SASL_SSL or SASL_PLAINTEXT",
            ),
            _ => self.closed(""),
        }
    }

    fn explain(&self, error: DialError) -> Error {
        let (kind, guess) = match &error {
            DialError::Lost(error) if error.kind() == io::ErrorKind::Other => {
                (ErrorKind::Network, "")
            }
            DialError::Lost(_) => {
                (ErrorKind::Network, "; does `security.protocol` agree with the listener?")
            }
            _ => (ErrorKind::Authentication, ""),
        };
        let doing = if self.dialer.has_login() { "log in at" } else { "set up TLS with" };
        Error::new(kind, format!("cannot {doing} {}: {error}{guess}", self.address))
    }

    fn closed(&self, guess: &str) -> Error {
        Error::new(ErrorKind::Network, format!("{} closed the connection{guess}", self.address))
    }
}

impl Writer {
    /// Returns at the first request after the time of `renewal`. A broker lets an idle session lapse
    /// and be renewed later, so an idle connection does nothing.
    async fn run(
        &mut self,
        mut to: WriteHalf<&mut Stream>,
        line: &Line,
        renewal: Option<Instant>,
    ) -> io::Result<()> {
        // However short the session, one request gets through.
        let mut next = self.held.take();
        loop {
            if let Some(request) = next.take()
                && self.write(&mut to, request).await.is_err()
            {
                // The reader finds it broken too, and first the TLS alert that says why.
                return std::future::pending().await;
            }
            next = Some(self.outgoing.recv().await.ok_or(io::ErrorKind::NotConnected)?);
            line.pause().await;
            if renewal.is_some_and(|at| at <= Instant::now()) {
                self.held = next;
                _ = self.expect.send(None);
                return Ok(());
            }
        }
    }

    async fn write(
        &mut self,
        to: &mut WriteHalf<&mut Stream>,
        request: Outgoing,
    ) -> io::Result<()> {
        let Outgoing { mut frame, done } = request;
        self.count = self.count.wrapping_add(1);
        frame[CORRELATION_ID].copy_from_slice(&self.count.to_be_bytes());
        let written = match done {
            Done::Written(written) => Some(written),
            Done::Replied(deliver) => {
                _ = self.expect.send(Some((self.count.to_be_bytes(), deliver)));
                None
            }
        };
        to.write_all(&frame).await?;
        to.flush().await?;
        written.into_iter().for_each(|written| _ = written.send(()));
        Ok(())
    }
}

impl Reader {
    /// Returns when the session's last request is answered.
    async fn run(&mut self, mut from: ReadHalf<&mut Stream>, line: &Line) -> io::Result<()> {
        loop {
            // An idle connection is read too, to notice that it is closed.
            let next = tokio::select! {
                biased;
                next = self.expected.recv() => next.flatten(),
                filled = self.inbox.fill(&mut from) => {
                    let next = filled?.then(|| self.expected.try_recv().ok()).flatten();
                    next.ok_or_else(|| io::Error::other("it was closed, or spoke out of turn"))?
                }
            };
            let Some((id, deliver)) = next else { return Ok(()) };
            let reply = match self.read(&mut from, id).await {
                Ok(reply) => reply,
                Err(error) => {
                    self.unanswered = Some(deliver);
                    return Err(error);
                }
            };
            self.count += 1;
            let throttle_ms =
                deliver(reply).ok_or_else(|| io::Error::other("a reply is malformed"))?;
            if throttle_ms > 0 {
                tracing::debug!("{} asks for a pause of {throttle_ms} ms", line.address);
                let pause = Duration::from_millis(throttle_ms as u64).min(LONGEST_PAUSE);
                *line.paused_until.lock() = Instant::now() + pause;
            }
        }
    }

    async fn read(&mut self, from: &mut ReadHalf<&mut Stream>, id: [u8; 4]) -> io::Result<Bytes> {
        loop {
            match self.inbox.next_frame().map_err(io::Error::other)? {
                Some(frame) if frame.starts_with(&id) => return Ok(frame),
                Some(_) => return Err(io::Error::other("a reply came out of turn")),
                None if self.inbox.fill(from).await? => {}
                None => return Err(io::ErrorKind::UnexpectedEof.into()),
            }
        }
    }
}
