//! What stands between every request and its handler.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::service::Service as _;
use tokio::time::timeout;

use crate::body::{BoundedBody, Breach};
use crate::service::LazyRouter;
use crate::site::Site;
use crate::{Answers, ApiError, Limits};

const MAX_REFUSAL_BYTES: usize = 4096;

/// An extension of every request that has come over TLS.
#[derive(Debug, Clone, Copy)]
pub struct Encrypted;

pub(crate) struct Gate {
    pub(crate) encrypted: Option<Encrypted>,
    pub(crate) answers: Answers,
    /// What the bodies that are being read have brought so far.
    pub(crate) body_bytes: Arc<AtomicUsize>,
    pub(crate) router: Arc<LazyRouter>,
    pub(crate) site: Site,
    pub(crate) limits: Limits,
    pub(crate) rewrite: fn(&mut Parts),
}

impl Gate {
    pub(crate) async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> Response {
        let mut response = match self.route(request, peer).await {
            Ok(response) => in_shape(response).await,
            Err(refusal) => refusal.into_response(),
        };
        self.answers.count(response.status());
        // Replies quote what was sent, which a browser must not take for a page.
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> Result<Response, ApiError> {
        let (mut head, body) = request.into_parts();
        // HTTP/2 has it in the URL.
        if let Some(Ok(host)) = head.uri.authority().map(|it| it.as_str().try_into()) {
            head.headers.entry(axum::http::header::HOST).or_insert(host);
        }
        self.site.admit(&head)?;
        head.uri = without_idle_slashes(&head.uri).unwrap_or(head.uri);
        (self.rewrite)(&mut head);
        head.extensions.insert(ConnectInfo(peer));
        head.extensions.insert(self.limits.clone());
        self.encrypted.into_iter().for_each(|it| _ = head.extensions.insert(it));
        let breach = Breach::default();
        let body = BoundedBody::new(body, &self.limits, breach.clone(), self.body_bytes.clone());
        head.extensions.insert(body.endless());
        let handling = AssertUnwindSafe(async {
            LazyRouter::force(&self.router).call(Request::from_parts(head, body)).await
        });
        let time = self.limits.reply_time;
        let outcome = timeout(time, handling.catch_unwind()).await;
        match (breach.get(), outcome) {
            (Some(breach), _) => Err(breach.clone()),
            (None, Ok(Ok(Ok(response)))) => Ok(response),
            (None, Ok(Err(_panic))) => Err(ApiError::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "this request has met a bug; please report it, with the service's log",
            )),
            (None, Err(_)) => Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("no answer within {time:?}; the request may have taken effect"),
            )),
        }
    }
}

/// Clients that join a base URL and a path leave a slash too many at either end.
fn without_idle_slashes(uri: &Uri) -> Option<Uri> {
    let (path, query) = (uri.path(), uri.query().unwrap_or_default());
    let has_any = path.len() > 1 && (path.starts_with("//") || path.ends_with('/'));
    has_any.then(|| format!("/{}?{query}", path.trim_matches('/')).parse().ok())?
}

/// Turns the router's and the extractors' own refusals, which are bare text, into an [`ApiError`].
async fn in_shape(response: Response) -> Response {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE);
    if status.as_u16() < 400 || kind.is_some_and(|it| !it.as_bytes().starts_with(b"text/plain")) {
        return response;
    }
    let (mut head, body): (_, Body) = response.into_parts();
    let text = to_bytes(body, MAX_REFUSAL_BYTES).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => format!("{status}; /openapi.json lists what there is"),
        text => text.into_owned(),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(CONTENT_TYPE);
    (head, ApiError::new(status, message)).into_response()
}
