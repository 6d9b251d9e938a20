//! The shapes of a query's reply, and of an error.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use moldau_expr::values::{Times, write_json_array};
use moldau_formats::Value;
use serde_json::json;
use tokio::sync::mpsc;

use crate::error::{Error, Kind};
use crate::row::pack;
use crate::source::{Column, list_columns};

pub(super) const DELIMITED: &str = "application/vnd.ksqlapi.delimited.v1";
pub(super) const V1: &str = "application/vnd.ksql.v1+json";
/// So that proxies leave a quiet query open.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// One array of objects, each of which says what it is.
    Tagged,
    /// A line for the columns, and one for each row.
    Lines,
    /// The same as one array.
    Array,
    /// For another node: each row packed, as a line of base64.
    Part,
}

pub(super) enum Event {
    Chunk(Vec<u8>),
    Last(Vec<u8>),
    Failure(Error),
}

impl Error {
    pub(super) fn to_json(&self) -> serde_json::Value {
        json!({"@type": "generic_error", "error_code": self.kind as u32, "message": self.to_string()})
    }

    /// With the statement that it is about, and the entities of those before it.
    pub(super) fn of_statement(&self, text: &str, entities: Vec<serde_json::Value>) -> Response {
        let mut body = self.to_json();
        (body["@type"], body["statementText"], body["entities"]) =
            ("statement_error".into(), text.into(), entities.into());
        (self.status(), axum::Json(body)).into_response()
    }

    fn status(&self) -> StatusCode {
        StatusCode::from_u16((self.kind as u32 / 100) as u16)
            .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status(), axum::Json(self.to_json())).into_response()
    }
}

impl Shape {
    fn item(self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let is_in_array = matches!(self, Self::Tagged | Self::Array);
        out.extend(if is_in_array { &b",\n"[..] } else { b"" });
        write(out);
        out.extend(if is_in_array { &b""[..] } else { b"\n" });
    }

    pub(super) fn header(self, id: &str, columns: &[Column], out: &mut Vec<u8>) {
        let (names, types): (Vec<_>, Vec<_>) =
            columns.iter().map(|it| (&it.name, it.ty.to_string())).unzip();
        let plain = || json!({"queryId": id, "columnNames": names, "columnTypes": types});
        out.extend(
            match self {
                Self::Tagged => format!(
                    "[{}",
                    json!({"header": {"queryId": id, "schema": list_columns(columns)}})
                ),
                Self::Lines => format!("{}\n", plain()),
                Self::Array => format!("[{}", plain()),
                Self::Part => String::new(),
            }
            .into_bytes(),
        );
    }

    /// Returns false if this shape has no place for it.
    pub(super) fn row(self, values: &[Value], is_tombstone: bool, out: &mut Vec<u8>) -> bool {
        match self {
            Self::Tagged => self.item(out, |out| {
                out.extend(br#"{"row":{"columns":"#);
                write_json_array(values, Times::Texts, out);
                out.extend(if is_tombstone { &br#","tombstone":true}}"#[..] } else { b"}}" });
            }),
            _ if is_tombstone => return false,
            Self::Lines | Self::Array => {
                self.item(out, |out| write_json_array(values, Times::Texts, out))
            }
            Self::Part => self.item(out, |out| {
                let mut bytes = Vec::new();
                pack(values, &mut bytes);
                out.extend(BASE64_STANDARD.encode(bytes).into_bytes());
            }),
        }
        true
    }

    pub(super) fn end(self, words: Option<&str>, out: &mut Vec<u8>) {
        if let Some(words) = words.filter(|_| self == Self::Tagged) {
            self.item(out, |out| {
                out.extend(json!({"finalMessage": words}).to_string().into_bytes())
            });
        }
        out.extend(if matches!(self, Self::Tagged | Self::Array) { &b"]\n"[..] } else { b"" });
    }

    fn failure(self, error: &Error) -> Vec<u8> {
        let (mut out, error) = (
            Vec::new(),
            if self == Self::Tagged {
                json!({"errorMessage": error.to_json()})
            } else {
                error.to_json()
            },
        );
        self.item(&mut out, |out| out.extend(error.to_string().into_bytes()));
        self.end(None, &mut out);
        out
    }

    /// An error before the first chunk has its own status. Dropping the reply ends the query.
    pub(super) async fn reply(
        self,
        mut events: mpsc::Receiver<Event>,
        text: &str,
        has_frames: bool,
    ) -> Response {
        let is_framed = has_frames && self == Self::Lines;
        let broken =
            || Kind::Failed.error("this query has met a bug; please report it, with the log");
        let kind = [(
            CONTENT_TYPE,
            if matches!(self, Self::Lines | Self::Part) { DELIMITED } else { "application/json" },
        )];
        let (first, events) = match events.recv().await {
            Some(Event::Chunk(bytes)) => (bytes, Some(events)),
            Some(Event::Last(bytes)) if is_framed => (bytes, None),
            Some(Event::Last(bytes)) => return (kind, bytes).into_response(),
            Some(Event::Failure(error)) => return error.of_statement(text, Vec::new()),
            None => return broken().into_response(),
        };
        let rest = stream::unfold(events, move |events| async move {
            let mut events = events?;
            Some(match tokio::time::timeout(KEEP_ALIVE, events.recv()).await {
                Ok(Some(Event::Chunk(bytes))) => (bytes, Some(events)),
                Ok(Some(Event::Last(bytes))) => (bytes, None),
                Ok(Some(Event::Failure(error))) => (self.failure(&error), None),
                Ok(None) => (self.failure(&broken()), None),
                Err(_) => {
                    (if self == Self::Lines { Vec::new() } else { b"\n".into() }, Some(events))
                }
            })
        });
        // Over HTTP/2, clients take each frame for one line.
        let pieces = move |bytes: Vec<u8>| {
            stream::iter(Vec::from_iter(
                bytes.split_inclusive(|it| is_framed && *it == b'\n').map(Vec::from),
            ))
        };
        (
            kind,
            Body::from_stream(
                stream::iter([first]).chain(rest).flat_map(pieces).map(Ok::<_, Infallible>),
            ),
        )
            .into_response()
    }
}
