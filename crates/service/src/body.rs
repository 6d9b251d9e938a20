//! Holds a request's body to its size and time, however its handler reads it.

use std::pin::Pin;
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

pub(crate) struct BoundedBody {
    inner: Incoming,
    read_bytes: u64,
    most_bytes: u64,
    time: Duration,
    /// Runs from the first read, so that a slow login does not count against the peer.
    deadline: Option<Pin<Box<Sleep>>>,
    breach: Breach,
}

impl BoundedBody {
    pub(crate) fn new(inner: Incoming, limits: &Limits, breach: Breach) -> Self {
        let (most_bytes, time) = (limits.body_bytes as u64, limits.body_time);
        Self { inner, read_bytes: 0, most_bytes, time, deadline: None, breach }
    }

    /// Counts what `Content-Length` announces as well.
    fn check_size(&self) -> Result<(), BoxError> {
        if self.read_bytes.saturating_add(self.inner.size_hint().lower()) <= self.most_bytes {
            return Ok(());
        }
        let message = format!("the body has more than {} bytes; send less", self.most_bytes);
        Err(self.refuse(StatusCode::PAYLOAD_TOO_LARGE, message))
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
        self.read_bytes += frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len) as u64;
        self.check_size()?;
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
