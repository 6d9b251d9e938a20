//! Holds a request's body to its size and time, however its handler reads it.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use axum::body::Bytes;
use axum::http::StatusCode;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Sleep, sleep};

use crate::{ApiError, Limits};

/// The limit that a body has broken. It outranks whatever the handler makes of the failed read.
pub(crate) type Breach = Arc<OnceLock<ApiError>>;

/// An extension of every request, for a route that reads its body as a stream of bounded parts.
#[derive(Debug, Clone, Default)]
pub struct EndlessBody(Arc<AtomicBool>);

impl EndlessBody {
    /// Lifts the limit on the size, and makes that on the time one between two pieces.
    pub fn allow(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_allowed(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub(crate) struct BoundedBody {
    inner: Incoming,
    read_bytes: u64,
    most_bytes: u64,
    time: Duration,
    /// Runs from the first read, so that a slow login does not count against the peer.
    deadline: Option<Pin<Box<Sleep>>>,
    breach: Breach,
    endless: EndlessBody,
    /// Of all the service's bodies, and the most that they may hold together.
    all_bytes: (Arc<AtomicUsize>, usize),
    counted_bytes: usize,
}

impl Drop for BoundedBody {
    fn drop(&mut self) {
        self.all_bytes.0.fetch_sub(self.counted_bytes, Ordering::Relaxed);
    }
}

impl BoundedBody {
    pub(crate) fn new(
        inner: Incoming,
        limits: &Limits,
        breach: Breach,
        all_bytes: Arc<AtomicUsize>,
    ) -> Self {
        let (all_bytes, endless) = ((all_bytes, limits.all_bodies_bytes), EndlessBody::default());
        let (most_bytes, time) = (limits.body_bytes as u64, limits.body_time);
        Self {
            inner,
            read_bytes: 0,
            most_bytes,
            time,
            deadline: None,
            breach,
            endless,
            all_bytes,
            counted_bytes: 0,
        }
    }

    pub(crate) fn endless(&self) -> EndlessBody {
        self.endless.clone()
    }

    /// Counts what `Content-Length` announces as well.
    fn check_size(&self) -> Result<(), BoxError> {
        let bytes = self.read_bytes.saturating_add(self.inner.size_hint().lower());
        if bytes <= self.most_bytes || self.endless.is_allowed() {
            return Ok(());
        }
        let message = format!("the body has more than {} bytes; send less", self.most_bytes);
        Err(self.refuse(StatusCode::PAYLOAD_TOO_LARGE, message))
    }

    fn count(&mut self, bytes: usize) -> Result<(), BoxError> {
        let (all, most) = &self.all_bytes;
        self.counted_bytes += bytes;
        if all.fetch_add(bytes, Ordering::Relaxed) + bytes <= *most {
            return Ok(());
        }
        Err(self.refuse(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many large bodies are arriving at once; try again".into(),
        ))
    }

    fn refuse(&self, status: StatusCode, message: String) -> BoxError {
        self.breach.get_or_init(|| ApiError::new(status, message)).clone().into()
    }
}

impl Body for BoundedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        self.check_size()?;
        let time = self.time;
        if self.deadline.get_or_insert_with(|| Box::pin(sleep(time))).as_mut().poll(cx).is_ready() {
            let message = format!("the body did not arrive within {time:?}; send it sooner");
            return Poll::Ready(Some(Err(self.refuse(StatusCode::REQUEST_TIMEOUT, message))));
        }
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(cx)?);
        let bytes = frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
        self.read_bytes += bytes as u64;
        self.check_size()?;
        match self.endless.is_allowed() {
            true => self.deadline = None,
            false => self.count(bytes)?,
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
