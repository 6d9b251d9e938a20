//! Creating and deleting a consumer, and choosing what it reads.

use std::str::FromStr;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use moldau_client::TopicPartition;
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_service::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use utoipa_axum::routes;

use super::format::{Format, NAMES};
use super::instance::{Held, Instance, Source};
use crate::call::{Call, segment};
use crate::refusal::{Result, refuse};
use crate::{JSON_DEPTH, Routes};

const MAX_NAME_BYTES: usize = 255;
const INVALID_CONFIG: u32 = 42204;

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(create))
        .routes(routes!(delete))
        .routes(routes!(subscribe, subscription, unsubscribe))
        .routes(routes!(assign, assignment))
}

impl Call {
    pub(super) async fn instance(&self) -> Result<Held> {
        self.proxy.instances.hold(self).await
    }
}

/// A body that may be left out.
pub(super) fn optional<T: Default + for<'a> Deserialize<'a>>(body: &[u8]) -> Result<T> {
    match body.trim_ascii() {
        [] => Ok(T::default()),
        text => Ok(Json::<Option<T>>::parse(text, JSON_DEPTH)?.0.unwrap_or_default()),
    }
}

/// Creates a consumer. Its body may have `name`, `format`, `auto.offset.reset`, `auto.commit.enable`,
/// `isolation.level`, `fetch.min.bytes` and `consumer.request.timeout.ms`.
#[utoipa::path(post, path = "/consumers/{group}", request_body = Object)]
async fn create(call: Call, body: Bytes) -> Result<Json<Value>> {
    let (instances, group) = (&call.proxy.instances, call.in_path("group"));
    let mut config = ConsumerConfig::default();
    config.group_id = Some(group.into());
    // It goes from the proxy before its group would expel it.
    config.max_poll_interval = config.max_poll_interval.max(instances.idle_time * 2);
    let (mut format, mut request_timeout, mut min_bytes) =
        (Format::Binary, instances.request_timeout, 0);
    let mut name = format!("rest-consumer-{:032x}", fastrand::u128(..));
    for (key, value) in optional::<Map<_, _>>(&body)?.iter().filter(|(_, value)| !value.is_null()) {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let invalid =
            |expected: &str| refuse(INVALID_CONFIG, format!("{key:?} must be {expected}"));
        let mut set =
            |key, value| config.set(key, value).map_err(|error| refuse(INVALID_CONFIG, error));
        let number =
            || i32::from_str(&text).map(|it| it.max(0) as usize).map_err(|_| invalid("a number"));
        match (key.as_str(), text.to_lowercase().as_str()) {
            ("name" | "id", "" | "." | "..") => return Err(invalid("a name that a URL can hold")),
            ("name" | "id", _) if text.len() > MAX_NAME_BYTES => {
                return Err(invalid("255 bytes at most"));
            }
            ("name" | "id", _) => name = text,
            ("format", _) => format = Format::named(&text).ok_or_else(|| invalid(NAMES))?,
            ("auto.offset.reset", "smallest") => set(key, "earliest")?,
            ("auto.offset.reset", "largest") => set(key, "latest")?,
            ("auto.offset.reset" | "isolation.level", _) => set(key, &text)?,
            ("auto.commit.enable" | "enable.auto.commit", _) => set("enable.auto.commit", &text)?,
            ("fetch.min.bytes", _) => min_bytes = number()?,
            ("consumer.request.timeout.ms", _) => {
                request_timeout = Duration::from_millis(number()? as u64)
            }
            _ => return Err(invalid("left out, since there is no such setting")),
        }
    }
    if let Format::Schema(_) = format {
        call.registry()?;
    }
    let client = call.person.client().clone();
    let consumer =
        Consumer::new(&client, config.clone()).map_err(|error| refuse(INVALID_CONFIG, error))?;
    let (source, used_at) = (Source::Nothing, Instant::now());
    instances.add(
        &call,
        &name,
        Instance { consumer, source, format, request_timeout, min_bytes, used_at, client, config },
    )?;
    let base_uri =
        format!("{}/consumers/{}/instances/{}", call.origin, segment(group), segment(&name));
    Ok(Json(json!({"instance_id": name, "base_uri": base_uri})))
}

/// Deletes a consumer, which leaves its group.
#[utoipa::path(delete, path = "/consumers/{group}/instances/{instance}")]
async fn delete(call: Call) -> Result<StatusCode> {
    call.proxy.instances.delete(&call).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Subscription {
    topics: Option<Vec<String>>,
    /// Matches whole names.
    topic_pattern: Option<String>,
}

/// Subscribes to topics, in place of any before.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/subscription", request_body = Subscription)]
async fn subscribe(call: Call, Json(wanted): Json<Subscription>) -> Result<StatusCode> {
    let mut instance = call.instance().await?;
    match (wanted.topics, wanted.topic_pattern) {
        _ if instance.source == Source::Assigned => {
            return Err(refuse(
                40903,
                "this consumer has been assigned partitions; DELETE its subscription first",
            ));
        }
        (Some(topics), None) if topics.is_empty() => instance.reset().await?,
        (Some(topics), None) => {
            instance.consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))?;
            instance.source = Source::Topics(topics);
        }
        (None, Some(pattern)) => {
            instance.consumer.subscribe_pattern(&pattern)?;
            instance.source = Source::Pattern;
        }
        (Some(_), Some(_)) => {
            return Err(refuse(40903, "send `topics` or `topic_pattern`, not both"));
        }
        (None, None) => return Err(refuse(422, "send `topics` or `topic_pattern`")),
    }
    Ok(StatusCode::NO_CONTENT)
}

/// The topics that it subscribes to. For a pattern, those of which it has partitions.
#[utoipa::path(get, path = "/consumers/{group}/instances/{instance}/subscription")]
async fn subscription(call: Call) -> Result<Json<Value>> {
    let instance = call.instance().await?;
    let mut topics = match &instance.source {
        Source::Topics(topics) => topics.clone(),
        Source::Pattern => {
            instance.consumer.assignment().iter().map(|it| it.topic.to_string()).collect()
        }
        Source::Nothing | Source::Assigned => Vec::new(),
    };
    topics.dedup();
    Ok(Json(json!({"topics": topics})))
}

/// Gives up its subscription or its assignment.
#[utoipa::path(delete, path = "/consumers/{group}/instances/{instance}/subscription")]
async fn unsubscribe(call: Call) -> Result<StatusCode> {
    call.instance().await?.reset().await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub(super) struct Partitions {
    pub(super) partitions: Vec<Named>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub(super) struct Named {
    topic: String,
    partition: i32,
}

impl Named {
    pub(super) fn id(&self) -> TopicPartition {
        TopicPartition::new(&*self.topic, self.partition)
    }
}

/// Reads these partitions in place of any before, without joining its group.
#[utoipa::path(post, path = "/consumers/{group}/instances/{instance}/assignments", request_body = Partitions)]
async fn assign(call: Call, Json(wanted): Json<Partitions>) -> Result<StatusCode> {
    let mut instance = call.instance().await?;
    if matches!(instance.source, Source::Topics(_) | Source::Pattern) {
        return Err(refuse(40903, "this consumer has subscribed; DELETE its subscription first"));
    }
    let kept = |id: TopicPartition| {
        let position =
            instance.consumer.position(&id).map_or(Position::Committed, Position::Offset);
        (id, position)
    };
    let partitions = Vec::from_iter(wanted.partitions.iter().map(Named::id).map(kept));
    instance.source = if partitions.is_empty() { Source::Nothing } else { Source::Assigned };
    instance.consumer.assign(partitions)?;
    Ok(StatusCode::NO_CONTENT)
}

/// The partitions that it reads now.
#[utoipa::path(get, path = "/consumers/{group}/instances/{instance}/assignments", responses((status = 200, body = Partitions)))]
async fn assignment(call: Call) -> Result<Json<Partitions>> {
    let assigned = call.instance().await?.consumer.assignment().into_iter();
    let partitions =
        assigned.map(|it| Named { topic: it.topic.to_string(), partition: it.partition });
    Ok(Json(Partitions { partitions: partitions.collect() }))
}
