//! Fetching a consumer's next records.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_client::TopicPartition;
use moldau_client::consumer::{ConsumedRecord, Consumer, Position, Records};
use moldau_formats::serializers::Decoder;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use utoipa_axum::routes;

use super::format::Format;
use super::instance::Source;
use crate::Routes;
use crate::call::Call;
use crate::payload::let_others_run;
use crate::refusal::{Refusal, Result, refuse};

/// Short of the time after which a request is given up.
const MAX_WAIT: Duration = Duration::from_secs(25);
/// How long a reply that has records waits for more that the brokers are known to have.
const NEXT_FETCH: Duration = Duration::from_millis(100);
const RECORDS_A_POLL: usize = 10_000;

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(records))
}

/// The next records, as soon as there are any. Takes `timeout`, in milliseconds, and `max_bytes`.
#[utoipa::path(get, path = "/consumers/{group}/instances/{instance}/records")]
async fn records(call: Call, headers: HeaderMap) -> Result<Response> {
    let number = |name| {
        let parsed = call.in_query(name).map(str::parse::<i64>).transpose();
        let number = parsed.map_err(|_| refuse(400, format!("`{name}` must be a number")))?;
        Ok::<_, Refusal>(number.and_then(|it| usize::try_from(it).ok()))
    };
    let (mut instance, most) = (call.instance().await?, call.proxy.instances.max_reply_bytes);
    let (format, accepted) = (instance.format, Format::in_header(headers.get(ACCEPT)));
    if !accepted.is_empty() && !accepted.contains(&format) {
        return Err(refuse(
            40601,
            format!("this consumer has another format; send `Accept: {}`", format.media_type()),
        ));
    }
    if instance.source == Source::Nothing {
        return Err(refuse(
            40903,
            "this consumer reads nothing; POST its /subscription or its /assignments first",
        ));
    }
    let wait =
        number("timeout")?.map_or(instance.request_timeout, |it| Duration::from_millis(it as u64));
    let bytes_left = number("max_bytes")?.filter(|&it| it > 0).unwrap_or(most).min(most);
    let mut reply =
        Reply { call: &call, format, json: vec![b'['], bytes: 0, most_bytes: bytes_left };
    let deadline = Instant::now() + wait.min(MAX_WAIT);
    loop {
        let until = match reply.is_empty() || reply.bytes < instance.min_bytes {
            true => deadline,
            false if instance.consumer.is_at_end() || Instant::now() > deadline => break,
            false => Instant::now() + NEXT_FETCH,
        };
        let Ok(polled) = timeout_at(until, instance.consumer.poll(RECORDS_A_POLL)).await else {
            break;
        };
        let outcome = async { reply.add_all(&instance.consumer, &polled?).await }.await;
        match outcome {
            Ok(true) => {}
            Err(refusal) if reply.is_empty() => return Err(refusal),
            // The next request meets the error again.
            _ => break,
        }
    }
    instance.used_at = Instant::now();
    reply.json.push(b']');
    Ok(([(CONTENT_TYPE, format.media_type())], reply.json).into_response())
}

struct Reply<'a> {
    call: &'a Call,
    format: Format,
    json: Vec<u8>,
    /// Of the keys and values as they are stored.
    bytes: usize,
    most_bytes: usize,
}

/// Puts the records that were polled and not added back, also if the request is cut short.
struct Unsent<'a> {
    consumer: &'a Consumer,
    records: &'a Records,
    added: usize,
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        let mut first = BTreeMap::new();
        for record in self.records.iter().skip(self.added) {
            first.entry((record.topic(), record.partition())).or_insert(record.offset());
        }
        for ((topic, partition), offset) in first {
            // It fails only for a partition that has gone to another member meanwhile.
            _ = self
                .consumer
                .seek(&TopicPartition::new(topic, partition), Position::Offset(offset));
        }
    }
}

impl Reply<'_> {
    fn is_empty(&self) -> bool {
        self.json.len() == 1
    }

    /// Returns whether there is room for more. The first record goes in whatever its size.
    async fn add_all(&mut self, consumer: &Consumer, records: &Records) -> Result<bool> {
        let mut unsent = Unsent { consumer, records, added: 0 };
        for record in Vec::from_iter(records.iter()) {
            let bytes = self.bytes
                + record.key().map_or(0, <[u8]>::len)
                + record.value().map_or(0, <[u8]>::len);
            let is_full = bytes > self.most_bytes
                || self.json.len() > self.call.proxy.instances.max_reply_bytes;
            if is_full && !self.is_empty() {
                return Ok(false);
            }
            let start = self.json.len();
            if let Err(refusal) = self.add(record).await {
                self.json.truncate(start);
                let refusal = refusal.recode(400, 50002).recode(42205, 50002);
                return Err(refusal
                    .about(format!("cannot read {record:?}, so POST /positions to go past it")));
            }
            (self.bytes, unsent.added) = (bytes, unsent.added + 1);
        }
        Ok(true)
    }

    async fn add(&mut self, record: ConsumedRecord<'_>) -> Result<()> {
        let comma = if self.is_empty() { "" } else { "," };
        // A topic's name has nothing that JSON would escape.
        _ = write!(self.json, r#"{comma}{{"topic":"{}","key":"#, record.topic());
        self.add_payload(record.key()).await?;
        self.json.extend(br#","value":"#);
        self.add_payload(record.value()).await?;
        _ = write!(
            self.json,
            r#","partition":{},"offset":{}}}"#,
            record.partition(),
            record.offset()
        );
        Ok(())
    }

    async fn add_payload(&mut self, bytes: Option<&[u8]>) -> Result<()> {
        match (self.format, bytes) {
            (_, None) => self.json.extend(b"null"),
            (Format::Binary, Some(bytes)) => {
                _ = write!(self.json, "\"{}\"", BASE64_STANDARD.encode(bytes))
            }
            (Format::Json, Some(bytes)) => {
                let json = serde_json::from_slice::<&RawValue>(bytes);
                self.json.extend(
                    json.map_err(|error| refuse(400, format!("it is not JSON: {error}")))?
                        .get()
                        .as_bytes(),
                );
            }
            (Format::Schema(_), Some(bytes)) => {
                let (schema, payload) = Decoder::new(self.call.registry()?).prepare(bytes).await?;
                schema.decode_to_json(payload, &mut self.json)?;
                let_others_run().await;
            }
        }
        Ok(())
    }
}
