//! Metadata: brokers, and the leaders of partitions. Asking for a topic may create it.

use std::collections::BTreeSet;

use moldau_auth::acl::Operation;
use moldau_metadata::{Image, NO_LEADER, Partition, Topic, is_internal, validate_topic_name};
use moldau_wire::messages::{
    MetadataBroker, MetadataPartition, MetadataRequest, MetadataRequestTopic, MetadataResponse,
    MetadataTopic,
};
use moldau_wire::{ErrorCode, Uuid};

use super::auto_create::auto_create;
use super::{Context, Handler, operations};

const FIRST_WITH_LOOKUP_BY_ID: i16 = 12;
const DENIED: ErrorCode = ErrorCode::TOPIC_AUTHORIZATION_FAILED;

impl Handler for MetadataRequest {
    async fn handle(self, cx: &mut Context) -> MetadataResponse {
        let view = cx.node.view.load_full();
        let image = &view.image;
        let asked = self.topics.filter(|topics| cx.version > 0 || !topics.is_empty());
        let mut topics = match asked {
            None => {
                let visible = image.topics().filter(|topic| cx.sees_topic(&topic.name));
                visible.map(|topic| describe(image, topic)).collect()
            }
            Some(asked) => match look_up(cx, image, asked) {
                Ok(topics) => topics,
                Err(refusal) => return refusal,
            },
        };

        if self.allow_auto_topic_creation && view.settings.broker().auto_create_topics_enable {
            create_missing(cx, &mut topics).await;
        }
        if self.include_topic_authorized_operations {
            for topic in topics.iter_mut().filter(|it| it.error_code != DENIED) {
                if let Some(name) = &topic.name {
                    topic.authorized_operations = operations::on_topic(cx, name);
                }
            }
        }
        MetadataResponse {
            brokers: reachable_brokers(image, &cx.listener).collect(),
            cluster_id: Some(cx.cluster_id()),
            controller_id: stand_in_for_controller(image, cx.node.id),
            topics,
            cluster_authorized_operations: operations::on_cluster(
                cx,
                self.include_cluster_authorized_operations,
            ),
            ..Default::default()
        }
    }
}

async fn create_missing(cx: &mut Context, topics: &mut [MetadataTopic]) {
    let mut missing = Vec::new();
    for topic in topics.iter_mut().filter(|it| it.error_code.is_error() && it.error_code != DENIED)
    {
        let Some(name) = &topic.name else { continue };
        if !cx.may_on_cluster(Operation::Create)
            && cx.require_on_topic(Operation::Create, name).is_err()
        {
            topic.error_code = DENIED;
        } else if topic.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
            missing.push(name.clone());
        }
    }
    if !missing.is_empty() {
        auto_create(cx, missing).await;
    }
}

/// Clients send admin requests to "the controller", and any live broker passes them on.
pub(super) fn stand_in_for_controller(image: &Image, own_id: i32) -> i32 {
    let active = image.active_brokers().map(|broker| broker.id);
    active.min_by_key(|&id| id != own_id).unwrap_or(own_id)
}

/// The live brokers, at the addresses that they advertise for `listener`.
fn reachable_brokers(image: &Image, listener: &str) -> impl Iterator<Item = MetadataBroker> {
    image.running_brokers().filter_map(move |broker| {
        let endpoint = broker.endpoint(listener)?;
        let (host, port) = (endpoint.host.clone(), endpoint.port.into());
        Some(MetadataBroker { node_id: broker.id, host, port, rack: broker.rack.clone() })
    })
}

pub(super) fn offline_replicas(image: &Image, partition: &Partition) -> Vec<i32> {
    let is_offline = |id: &i32| image.broker(*id).is_none_or(|broker| !broker.is_running());
    partition.replicas.iter().copied().filter(is_offline).collect()
}

pub(super) fn why_unknown(name: &str) -> ErrorCode {
    match validate_topic_name(name) {
        Ok(()) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(_) => ErrorCode::INVALID_TOPIC_EXCEPTION,
    }
}

/// Each topic once. If any is named by its id, the names count for nothing.
fn look_up(
    cx: &Context,
    image: &Image,
    asked: Vec<MetadataRequestTopic>,
) -> Result<Vec<MetadataTopic>, MetadataResponse> {
    let failed = |error_code, name, topic_id| MetadataTopic {
        error_code,
        name,
        topic_id,
        ..Default::default()
    };
    let ids: BTreeSet<_> =
        asked.iter().map(|topic| topic.topic_id).filter(|id| !id.is_zero()).collect();
    let lacks_a_name = asked.iter().any(|topic| topic.name.is_none());
    if (cx.version < FIRST_WITH_LOOKUP_BY_ID && (lacks_a_name || !ids.is_empty()))
        || (lacks_a_name && ids.is_empty())
    {
        let refuse = |topic: MetadataRequestTopic| {
            failed(ErrorCode::INVALID_REQUEST, topic.name.or(Some(String::new())), topic.topic_id)
        };
        let topics = asked.into_iter().map(refuse).collect();
        let error_code = ErrorCode::INVALID_REQUEST;
        return Err(MetadataResponse { topics, error_code, ..Default::default() });
    }
    let is_hidden = |name: &str| cx.require_on_topic(Operation::Describe, name).is_err();
    if !ids.is_empty() {
        let by_id = |id| match image.topic_by_id(id) {
            Some(topic) if is_hidden(&topic.name) => failed(DENIED, None, id),
            Some(topic) => describe(image, topic),
            None => failed(ErrorCode::UNKNOWN_TOPIC_ID, None, id),
        };
        return Ok(ids.into_iter().map(by_id).collect());
    }
    let names: BTreeSet<_> = asked.into_iter().filter_map(|topic| topic.name).collect();
    let by_name = |name: String| match image.topic(&name) {
        _ if is_hidden(&name) => failed(DENIED, Some(name), Uuid::ZERO),
        Some(topic) => describe(image, topic),
        None => MetadataTopic {
            is_internal: is_internal(&name),
            ..failed(why_unknown(&name), Some(name.clone()), Uuid::ZERO)
        },
    };
    Ok(names.into_iter().map(by_name).collect())
}

fn describe(image: &Image, topic: &Topic) -> MetadataTopic {
    let describe = |(index, partition): (i32, &Partition)| MetadataPartition {
        error_code: match partition.leader {
            NO_LEADER => ErrorCode::LEADER_NOT_AVAILABLE,
            _ => ErrorCode::NONE,
        },
        index,
        leader_id: partition.leader,
        leader_epoch: partition.leader_epoch,
        replicas: partition.replicas.to_vec(),
        isr: partition.isr.to_vec(),
        offline_replicas: offline_replicas(image, partition),
    };
    MetadataTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        is_internal: is_internal(&topic.name),
        partitions: topic.indexed_partitions().map(describe).collect(),
        ..Default::default()
    }
}
