//! Producing one record, a stream of them, or a batch.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::StreamExt;
use moldau_client::producer::{Delivery, Record, RecordHeader};
use moldau_formats::registry::{Definition, Registry};
use moldau_formats::serializers::{Part, SubjectStrategy};
use moldau_formats::{SchemaType, Timestamp};
use moldau_service::{EndlessBody, Json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::resource::Cluster;
use super::split;
use crate::payload::{Encoding, base64, let_others_run};
use crate::refusal::{Result, refuse};
use crate::{JSON_DEPTH, Routes};

/// Of one stream: sent, and not yet answered.
const RECORDS_UNDER_WAY: usize = 1024;
const MAX_BATCH: usize = 1000;
/// A client that waits for `100 Continue` gets it only if the body is asked for before the reply begins.
const FIRST_RECORD_TIME: Duration = Duration::from_millis(100);

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(stream)).routes(routes!(batch))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRecord<'a> {
    /// In a batch: what its result is known by.
    id: Option<Value>,
    partition_id: Option<i32>,
    headers: Option<Vec<Header>>,
    #[serde(borrow)]
    key: Option<Data<'a>>,
    #[serde(borrow)]
    value: Option<Data<'a>>,
    /// In RFC 3339.
    timestamp: Option<String>,
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Header {
    name: String,
    /// In base64.
    value: Option<String>,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Data<'a> {
    /// BINARY, JSON or STRING; or with `schema`, AVRO, JSONSCHEMA or PROTOBUF. Without it, the schema is
    /// that of `schema_id` or `schema_version`, or else the subject's latest.
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    #[schema(value_type = Option<Value>)]
    data: Option<&'a RawValue>,
    subject: Option<String>,
    /// TOPIC_NAME, RECORD_NAME or TOPIC_RECORD_NAME.
    subject_name_strategy: Option<String>,
    schema_id: Option<i32>,
    schema_version: Option<i32>,
    schema: Option<String>,
}

#[derive(Default, Serialize)]
struct Written {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_version: Option<i32>,
    size: usize,
}

#[derive(Serialize)]
struct Receipt {
    error_code: u16,
    cluster_id: String,
    topic_name: String,
    partition_id: i32,
    offset: i64,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Written>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Written>,
}

type Sent = (Delivery, Option<Written>, Option<Written>);

const SCHEMA_TYPES: [(&str, SchemaType); 3] = [
    ("AVRO", SchemaType::Avro),
    ("JSONSCHEMA", SchemaType::Json),
    ("PROTOBUF", SchemaType::Protobuf),
];

impl Data<'_> {
    async fn encode(&self, call: &Cluster, part: Part) -> Result<(Option<Vec<u8>>, Written)> {
        let names_schema = self.schema_id.is_some() || self.schema_version.is_some();
        let plain = |kind, encoding| (encoding, Written { kind: Some(kind), ..Written::default() });
        let (encoding, written) = match (
            self.kind.as_deref().map(str::to_uppercase).as_deref(),
            &self.schema,
        ) {
            (Some(_), _) if names_schema => {
                return Err(refuse(400, "with `schema_id` or `schema_version`, leave `type` out"));
            }
            (Some("BINARY"), None) => plain("BINARY", Encoding::Base64),
            (Some("JSON"), None) => plain("JSON", Encoding::Json),
            (Some("STRING"), None) => plain("STRING", Encoding::Text),
            (None, None) if self.data.is_none() => return Ok((None, Written::default())),
            (None, None) => self.with_schema(call, part, None).await?,
            (kind, text) => {
                match SCHEMA_TYPES.iter().find(|it| Some(it.0) == kind).zip(text.as_ref()) {
                    Some((kind, text)) => {
                        self.with_schema(call, part, Some(Definition::new(kind.1, text))).await?
                    }
                    None => {
                        return Err(refuse(
                            400,
                            "`type` is BINARY, JSON or STRING, or with a `schema` AVRO, JSONSCHEMA or PROTOBUF",
                        ));
                    }
                }
            }
        };
        let bytes = self.data.map(|it| encoding.encode(it)).transpose()?;
        let size = bytes.as_ref().map_or(0, Vec::len);
        Ok((bytes, Written { size, ..written }))
    }

    async fn with_schema(
        &self,
        call: &Cluster,
        part: Part,
        inline: Option<Definition>,
    ) -> Result<(Encoding, Written)> {
        let registry = call.registry()?;
        let subject = self.subject(registry, call.in_path("topic"), part, inline.as_ref()).await?;
        let (id, version) = match (inline, self.schema_id, self.schema_version) {
            (_, Some(_), Some(_)) => {
                return Err(refuse(400, "send `schema_id` or `schema_version`, not both"));
            }
            (Some(definition), ..) => {
                let id = registry.register(&subject, &definition, false).await?;
                (id, registry.version_of(&subject, id).await?)
            }
            (_, Some(id), _) => (id, registry.version_of(&subject, id).await?),
            (_, _, version) => {
                registry.version(&subject, version).await.map(|it| (it.id, it.version))?
            }
        };
        let schema = registry.schema_for(id, &subject).await?;
        let kind = SCHEMA_TYPES.iter().find(|it| it.1 == schema.kind()).map(|it| it.0);
        let written = Written {
            kind,
            subject: Some(subject),
            schema_id: Some(id),
            schema_version: Some(version),
            size: 0,
        };
        Ok((Encoding::Schema(id, schema), written))
    }

    async fn subject(
        &self,
        registry: &Registry,
        topic: &str,
        part: Part,
        inline: Option<&Definition>,
    ) -> Result<String> {
        let strategy = match (
            &self.subject,
            self.subject_name_strategy.as_deref().map(str::to_uppercase).as_deref(),
        ) {
            (Some(subject), None) => return Ok(subject.clone()),
            (None, None | Some("TOPIC_NAME")) => return Ok(part.subject(topic)),
            (None, Some("RECORD_NAME")) => SubjectStrategy::Record,
            (None, Some("TOPIC_RECORD_NAME")) => SubjectStrategy::TopicRecord,
            _ => {
                return Err(refuse(
                    400,
                    "send a `subject`, or TOPIC_NAME, RECORD_NAME or TOPIC_RECORD_NAME as its strategy",
                ));
            }
        };
        let schema = match (inline, self.schema_id) {
            (Some(definition), _) => Some(registry.compile(definition).await?),
            (_, Some(id)) => Some(registry.schema(id).await?),
            _ => None,
        };
        Ok(strategy.subject(topic, part, schema.as_ref())?)
    }
}

async fn send(call: &Cluster, new: &NewRecord<'_>) -> Result<Sent> {
    let_others_run().await;
    let mut record = Record::to(call.in_path("topic"));
    let (mut key, mut value) = (None, None);
    let halves = [
        (Part::Key, &new.key, &mut record.key, &mut key),
        (Part::Value, &new.value, &mut record.value, &mut value),
    ];
    for (part, data, payload, written) in halves {
        let Some(data) = data else { continue };
        let encoded = data
            .encode(call, part)
            .await
            .map_err(|it| it.about(format_args!("the {}", part.name())))?;
        *written = encoded.0.is_some().then_some(encoded.1);
        *payload = encoded.0.map(Into::into);
    }
    for Header { name, value } in new.headers.iter().flatten() {
        let value = value.as_deref().map(base64).transpose().map_err(|it| it.about("a header"))?;
        record.headers.push(RecordHeader { name: name.into(), value: value.map(Into::into) });
    }
    record.partition = new.partition_id;
    record.timestamp = new.timestamp.as_deref().map(str::parse).transpose()?.map(Timestamp::millis);
    Ok((call.producer()?.send(record).await?, key, value))
}

async fn receipt(call: &Cluster, sent: Result<Sent>) -> Result<Receipt> {
    let (delivery, key, value) = sent?;
    let ack = delivery.await?;
    Ok(Receipt {
        error_code: 200,
        cluster_id: call.id.clone(),
        topic_name: call.in_path("topic").into(),
        partition_id: ack.partition,
        offset: ack.offset,
        timestamp: Timestamp::from_millis(ack.timestamp).to_string(),
        key,
        value,
    })
}

/// Writes the body's records, JSON objects one after another, for as long as they come. Each gets a
/// line of the reply, in order, whose `error_code` is 200 if it is written.
#[utoipa::path(post, path = "/topics/{topic}/records", request_body = NewRecord)]
async fn stream(
    call: Cluster,
    Extension(endless): Extension<EndlessBody>,
    body: Body,
) -> impl IntoResponse {
    endless.allow();
    let (call, mut objects) = (Arc::new(call), Box::pin(split::objects(body).peekable()));
    _ = tokio::time::timeout(FIRST_RECORD_TIME, objects.as_mut().peek()).await;
    let sent = objects.then(move |object| {
        let call = Arc::clone(&call);
        async move {
            let sent = async { send(&call, &Json::parse(&object?, JSON_DEPTH)?.0).await }.await;
            (call, sent)
        }
    });
    let answers = sent.map(async |(call, sent)| receipt(&call, sent).await);
    let lines =
        answers.buffered(RECORDS_UNDER_WAY).ready_chunks(RECORDS_UNDER_WAY).map(|outcomes| {
            let mut lines = Vec::new();
            for outcome in outcomes {
                _ = match outcome {
                    Ok(receipt) => serde_json::to_writer(&mut lines, &receipt),
                    Err(refusal) => serde_json::to_writer(&mut lines, &refusal.0),
                };
                lines.extend(b"\r\n");
            }
            Ok::<_, Infallible>(lines)
        });
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(lines))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct NewRecords<'a> {
    #[serde(borrow)]
    entries: Vec<NewRecord<'a>>,
}

/// Writes records that each have an `id`, and lists the `successes` and the `failures`.
#[utoipa::path(post, path = "/topics/{topic}/records:batch", request_body = NewRecords)]
async fn batch(call: Cluster, body: Bytes) -> Result<(StatusCode, Json<Value>)> {
    let Json(NewRecords { entries }) = Json::parse(&body, JSON_DEPTH)?;
    let ids =
        std::collections::HashSet::<_>::from_iter(entries.iter().filter_map(|it| it.id.as_ref()));
    if !(1..=MAX_BATCH).contains(&entries.len()) || ids.len() < entries.len() {
        return Err(refuse(
            42208,
            format!("a batch has 1 to {MAX_BATCH} `entries`, each with an `id` of its own"),
        ));
    }
    let mut sent = Vec::new();
    for entry in &entries {
        sent.push(send(&call, entry).await);
    }
    let (mut successes, mut failures) = (Vec::new(), Vec::new());
    for (entry, sent) in entries.iter().zip(sent) {
        let (list, mut outcome) = match receipt(&call, sent).await {
            Ok(receipt) => (&mut successes, json!(receipt)),
            Err(refusal) => (&mut failures, json!(refusal.0)),
        };
        outcome["id"] = entry.id.clone().into();
        list.push(outcome);
    }
    Ok((StatusCode::MULTI_STATUS, Json(json!({"successes": successes, "failures": failures}))))
}
