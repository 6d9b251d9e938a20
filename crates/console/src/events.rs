//! Server-sent events, each with a piece of HTML.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use maud::Markup;
use tokio::sync::mpsc;

use crate::problem::Result;
use crate::widgets;

pub(crate) const KIND: &str = "text/event-stream";
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// It waits for a browser that is slow.
#[derive(Clone)]
pub(crate) struct Sender(mpsc::Sender<Bytes>);

impl Sender {
    /// As a JSON string, since a line's end would end the data.
    pub(crate) async fn send(&self, event: &str, html: &Markup) {
        self.send_bytes(
            format!("event: {event}\ndata: {}\n\n", serde_json::Value::from(&*html.0)).into_bytes(),
        )
        .await;
    }

    pub(crate) async fn send_bytes(&self, bytes: Vec<u8>) {
        _ = self.0.send(bytes.into()).await;
    }
}

/// The work ends when the browser leaves.
pub(crate) fn body<F: Future<Output = ()> + Send + 'static>(
    keep_alive: &'static str,
    work: impl FnOnce(Sender) -> F,
) -> Body {
    let (sender, receiver) = mpsc::channel(2);
    let work = work(Sender(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            () = work => {}
            () = sender.closed() => {}
        }
    });
    Body::from_stream(stream::unfold(receiver, move |mut receiver| async move {
        let next = tokio::time::timeout(KEEP_ALIVE, receiver.recv())
            .await
            .unwrap_or(Some(keep_alive.into()));
        next.map(|it| (Ok::<_, Infallible>(it), receiver))
    }))
}

/// A failure is its last event.
pub(crate) fn reply<F: Future<Output = Result<()>> + Send + 'static>(
    work: impl FnOnce(Sender) -> F,
) -> Response {
    let body = body(":\n\n", |sender| {
        let work = work(sender.clone());
        async move {
            if let Err(problem) = work.await {
                sender.send("problem", &widgets::problem(&problem)).await;
            }
        }
    });
    ([(CONTENT_TYPE, KIND)], body).into_response()
}
