//! Producing. Every record is encoded before any is sent, so a bad one refuses the whole request.

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use moldau_client::producer::{Ack, Delivery, Record};
use moldau_formats::registry::Definition;
use moldau_formats::serializers::Part;
use moldau_service::Json;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa_axum::routes;

use super::format::{Format, NAMES};
use super::of_topic;
use crate::call::Call;
use crate::payload::{Encoding, let_others_run};
use crate::refusal::{Refusal, Result, UNKNOWN_TOPIC, refuse};
use crate::{JSON_DEPTH, Routes};

const MAX_RECORDS: usize = 100_000;
/// Defaults can make a record much larger than its JSON.
const MAX_ENCODED_BYTES: usize = 64 << 20;

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(to_topic)).routes(routes!(to_partition))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct ProduceRequest<'a> {
    #[serde(borrow, default)]
    records: Vec<Sent<'a>>,
    /// Registered under `TOPIC-key`.
    key_schema: Option<String>,
    key_schema_id: Option<i32>,
    /// Registered under `TOPIC-value`.
    value_schema: Option<String>,
    value_schema_id: Option<i32>,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Sent<'a> {
    #[serde(borrow)]
    #[schema(value_type = Option<Value>)]
    key: Option<&'a RawValue>,
    #[serde(borrow)]
    #[schema(value_type = Option<Value>)]
    value: Option<&'a RawValue>,
    partition: Option<i32>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct Produced {
    offsets: Vec<Outcome>,
    key_schema_id: Option<i32>,
    value_schema_id: Option<i32>,
}

#[derive(Default, Serialize, utoipa::ToSchema)]
struct Outcome {
    partition: Option<i32>,
    offset: Option<i64>,
    /// 50003 if sending the record again may succeed.
    error_code: Option<u32>,
    error: Option<String>,
}

/// Writes records. The `Content-Type`, `application/vnd.kafka.FORMAT.v2+json`, names their format.
#[utoipa::path(post, path = "/topics/{topic}", request_body = ProduceRequest, responses((status = 200, body = Produced)))]
async fn to_topic(
    call: Call,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Produced>)> {
    produce(&call, None, &headers, &body).await
}

/// Writes records to one partition.
#[utoipa::path(post, path = "/topics/{topic}/partitions/{partition}", request_body = ProduceRequest, responses((status = 200, body = Produced)))]
async fn to_partition(
    call: Call,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Produced>)> {
    produce(&call, Some(call.number_in_path("partition")?), &headers, &body).await
}

async fn produce(
    call: &Call,
    partition: Option<i32>,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<(StatusCode, Json<Produced>)> {
    let format = format_of(headers)?;
    let Json(ProduceRequest { records, key_schema, key_schema_id, value_schema, value_schema_id }) =
        Json::parse(body, JSON_DEPTH)?;
    if !(1..=MAX_RECORDS).contains(&records.len()) {
        return Err(refuse(422, format!("`records` must list from 1 to {MAX_RECORDS} records")));
    }
    let (has_keys, has_values) =
        (records.iter().any(|it| it.key.is_some()), records.iter().any(|it| it.value.is_some()));
    let keys = encoding(call, format, Part::Key, has_keys, key_schema, key_schema_id).await?;
    let values =
        encoding(call, format, Part::Value, has_values, value_schema, value_schema_id).await?;
    let (mut encoded, mut bytes) = (Vec::with_capacity(records.len()), 0);
    for (index, sent) in records.iter().enumerate() {
        let mut encode = |encoding: &Encoding, json: Option<&RawValue>, part: Part| {
            let outcome = json.map(|it| encoding.encode(it)).transpose();
            let payload = outcome
                .map_err(|it| it.about(format_args!("the {} of record {index}", part.name())))?;
            bytes += payload.as_ref().map_or(0, Vec::len);
            let too_large = || {
                refuse(
                    413,
                    format!("the records take more than {MAX_ENCODED_BYTES} bytes; send fewer"),
                )
            };
            (bytes <= MAX_ENCODED_BYTES).then(|| payload.map(Into::into)).ok_or_else(too_large)
        };
        let mut record = Record::to(call.in_path("topic"));
        (record.key, record.value) =
            (encode(&keys, sent.key, Part::Key)?, encode(&values, sent.value, Part::Value)?);
        record.partition = partition.or(sent.partition);
        encoded.push(record);
        let_others_run().await;
    }
    let (lowest, highest) = encoded
        .iter()
        .filter_map(|it| it.partition)
        .fold((0, 0), |(low, high), it| (it.min(low), it.max(high)));
    // Every topic has the first, and one that is missing may yet be created.
    if (lowest, highest) != (0, 0)
        && let Ok(topic) = call.topic().await
        && (lowest < 0 || highest as usize >= topic.partitions.len())
    {
        return Err(refuse(
            40402,
            format!(
                "topic {:?} has the partitions 0 to {}",
                topic.name,
                topic.partitions.len().saturating_sub(1)
            ),
        ));
    }
    let (status, offsets) = deliver(call, encoded).await?;
    let id_of = |encoding| if let Encoding::Schema(id, _) = encoding { Some(id) } else { None };
    Ok((
        status,
        Json(Produced { offsets, key_schema_id: id_of(keys), value_schema_id: id_of(values) }),
    ))
}

fn format_of(headers: &HeaderMap) -> Result<Format> {
    let header = headers.get(CONTENT_TYPE);
    let is_generic = header.and_then(|it| it.to_str().ok()).is_some_and(|it| {
        ["application/vnd.kafka.v2+json", "application/json"]
            .iter()
            .any(|generic| it.starts_with(generic))
    });
    Format::in_header(header).pop().or(is_generic.then_some(Format::Binary)).ok_or_else(|| {
        refuse(
            415,
            format!(
                "send `Content-Type: application/vnd.kafka.FORMAT.v2+json`, with {NAMES} for FORMAT"
            ),
        )
    })
}

async fn encoding(
    call: &Call,
    format: Format,
    part: Part,
    is_used: bool,
    text: Option<String>,
    id: Option<i32>,
) -> Result<Encoding> {
    let (kind, name) = match format {
        Format::Schema(kind) => (kind, part.name()),
        Format::Json => return Ok(Encoding::Json),
        Format::Binary => return Ok(Encoding::Base64),
    };
    let subject = part.subject(call.in_path("topic"));
    let id = match (id, text) {
        (Some(id), _) => id,
        (None, Some(text)) => {
            call.registry()?.register(&subject, &Definition::new(kind, text), false).await?
        }
        (None, None) if !is_used => return Ok(Encoding::Json),
        (None, None) => {
            let code = if part == Part::Key { 42201 } else { 42202 };
            return Err(refuse(
                code,
                format!("records have a {name}, so send `{name}_schema` or `{name}_schema_id`"),
            ));
        }
    };
    match call.registry()?.schema(id).await? {
        schema if schema.kind() == kind => Ok(Encoding::Schema(id, schema)),
        other => Err(refuse(
            42205,
            format!("schema {id} is {}, and the `Content-Type` says {kind}", other.kind()),
        )),
    }
}

async fn deliver(call: &Call, records: Vec<Record<'_>>) -> Result<(StatusCode, Vec<Outcome>)> {
    let (producer, mut sent) =
        (call.producer()?, Vec::<Result<Delivery, _>>::with_capacity(records.len()));
    for record in records {
        let outcome = match sent.last() {
            // The producer has waited for the brokers once, and would again for each record.
            Some(Err(error)) if is_outage(error) => Err(error.clone()),
            _ => producer.send(record).await,
        };
        match outcome.as_ref().map_err(|it| Refusal::from(it.clone())) {
            Err(missing) if sent.is_empty() && missing.code() == UNKNOWN_TOPIC => {
                return Err(of_topic(missing));
            }
            _ => sent.push(outcome),
        }
    }
    let mut outcomes = Vec::with_capacity(sent.len());
    for delivery in sent {
        outcomes.push(Outcome::from(async { delivery?.await }.await));
    }
    let status = outcomes.iter().find_map(|it| match it.error_code? {
        40101 => Some(StatusCode::UNAUTHORIZED),
        40301 => Some(StatusCode::FORBIDDEN),
        _ => None,
    });
    Ok((status.unwrap_or(StatusCode::OK), outcomes))
}

fn is_outage(error: &moldau_client::Error) -> bool {
    error.is_retriable() && error.code().is_none()
}

impl From<moldau_client::Result<Ack>> for Outcome {
    fn from(delivered: moldau_client::Result<Ack>) -> Self {
        match delivered.map_err(Refusal::from) {
            Ok(Ack { partition, offset, .. }) => {
                Self { partition: Some(partition), offset: Some(offset), ..Self::default() }
            }
            Err(refusal) => {
                let code = Some(refusal.code()).filter(|it| [40101, 40301, 50003].contains(it));
                Self {
                    error_code: code.or(Some(50002)),
                    error: Some(refusal.0.to_string()),
                    ..Self::default()
                }
            }
        }
    }
}
