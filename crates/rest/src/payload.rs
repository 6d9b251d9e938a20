//! A key or a value, from the JSON that stands for it in a request.

use std::cell::Cell;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_formats::{Schema, frame};
use serde_json::value::RawValue;

use crate::refusal::{Result, refuse};

pub(crate) enum Encoding {
    Base64,
    Text,
    Json,
    /// With its id.
    Schema(i32, Schema),
}

impl Encoding {
    pub(crate) fn encode(&self, json: &RawValue) -> Result<Vec<u8>> {
        let text = |what| {
            serde_json::from_str::<String>(json.get())
                .map_err(|_| refuse(400, format!("expected {what}")))
        };
        match self {
            Self::Base64 => base64(&text("a string in base64; for JSON, choose that format")?),
            Self::Text => text("a string").map(String::into_bytes),
            Self::Json => Ok(json.get().into()),
            Self::Schema(id, schema) => {
                let mut bytes = Vec::with_capacity(json.get().len());
                frame::begin(*id, schema, &mut bytes);
                schema.encode_from_json(json.get().as_bytes(), &mut bytes)?;
                Ok(bytes)
            }
        }
    }
}

pub(crate) fn base64(text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD
        .decode(text)
        .map_err(|error| refuse(400, format!("this is not base64: {error}")))
}

/// For between two records. The proxy has one thread, and a schema can make a record slow.
pub(crate) async fn let_others_run() {
    const TURN: Duration = Duration::from_millis(5);
    thread_local!(static TURN_BEGAN: Cell<Instant> = Instant::now().into());
    if TURN_BEGAN.get().elapsed() > TURN {
        tokio::task::yield_now().await;
        TURN_BEGAN.set(Instant::now());
    }
}
