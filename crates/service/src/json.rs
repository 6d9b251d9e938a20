//! JSON bodies, with a bound on their nesting.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{ApiError, Limits};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A JSON body. A request's `Content-Type` is not looked at, so a bare `curl -d` works.
#[derive(Debug)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let most = request.extensions().get::<Limits>().cloned().unwrap_or_default().json_depth;
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(|refusal| ApiError::new(refusal.status(), refusal))?;
        Json::parse(&bytes, most)
    }
}

impl<'a, T: Deserialize<'a>> Json<T> {
    /// For a type that borrows from the body. `most` is the [`Limits::json_depth`].
    pub fn parse(bytes: &'a [u8], most: usize) -> Result<Self, ApiError> {
        let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let bad = |message| ApiError::new(StatusCode::BAD_REQUEST, message);
        if depth(text) > most {
            return Err(bad(format!("the JSON nests deeper than {most} levels; flatten it")));
        }
        serde_json::from_slice(text).map(Self).map_err(|error| {
            bad(format!("the body is not the JSON that /openapi.json describes: {error}"))
        })
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

/// Exact for valid JSON. The parser refuses the rest.
fn depth(text: &[u8]) -> usize {
    let (mut open, mut deepest, mut is_in_string) = (0_usize, 0, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (is_in_string, byte) {
            (_, b'"') => is_in_string = !is_in_string,
            (true, b'\\') => _ = bytes.next(),
            (false, b'[' | b'{') => open += 1,
            (false, b']' | b'}') => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}
