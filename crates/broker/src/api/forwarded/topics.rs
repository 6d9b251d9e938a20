//! CreateTopics, CreatePartitions and DeleteTopics. Each topic is allowed or denied by itself.

use std::collections::BTreeMap;

use moldau_auth::acl::{Operation, ResourceType};
use moldau_controller::Refusal;
use moldau_metadata::Image;
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Uuid};

use super::{forward, take_denied};
use crate::api::{Context, Handler};

impl Handler for CreateTopicsRequest {
    async fn handle(mut self, cx: &mut Context) -> CreateTopicsResponse {
        let creates_any = cx.may_on_cluster(Operation::Create);
        let admit = |topic: &NewTopic| match creates_any {
            true => Ok(()),
            false => cx.admit_to(Operation::Create, ResourceType::Topic, &topic.name),
        };
        let denied = once_each(take_denied(&mut self.topics, |it| it.name.clone(), admit));
        let mut reply = CreateTopicsResponse::default();
        if !self.topics.is_empty() {
            reply = forward(cx, &self, self.timeout_ms).await;
        }
        for topic in &mut reply.topics {
            if !self.validate_only {
                cx.audit_outcome(topic.error_code, || format!("created topic {}", topic.name));
            }
            if !topic.error_code.is_error()
                && !cx.may(Operation::DescribeConfigs, ResourceType::Topic, &topic.name)
            {
                (topic.num_partitions, topic.replication_factor) = (-1, -1);
                topic.configs = Some(Vec::new());
                topic.topic_config_error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
            }
        }
        reply.topics.extend(denied.map(|(name, refusal)| CreatedTopic {
            name,
            error_code: refusal.code,
            error_message: Some(refusal.message),
            configs: Some(Vec::new()),
            ..Default::default()
        }));
        reply
    }
}

impl Handler for CreatePartitionsRequest {
    async fn handle(mut self, cx: &mut Context) -> CreatePartitionsResponse {
        let admit = |it: &TopicToGrow| cx.admit_to(Operation::Alter, ResourceType::Topic, &it.name);
        let denied = once_each(take_denied(&mut self.topics, |it| it.name.clone(), admit));
        let mut reply = CreatePartitionsResponse::default();
        if !self.topics.is_empty() {
            reply = forward(cx, &self, self.timeout_ms).await;
        }
        let counts: BTreeMap<_, _> = self.topics.iter().map(|it| (&it.name, it.count)).collect();
        for GrownTopic { name, error_code, .. } in &reply.results {
            if let Some(count) = counts.get(name).filter(|_| !self.validate_only) {
                cx.audit_outcome(*error_code, || {
                    format!("grew topic {name} to {count} partitions")
                });
            }
        }
        reply.results.extend(denied.map(|(name, refusal)| GrownTopic {
            name,
            error_code: refusal.code,
            error_message: Some(refusal.message),
        }));
        reply
    }
}

impl Handler for DeleteTopicsRequest {
    async fn handle(mut self, cx: &mut Context) -> DeleteTopicsResponse {
        let image = cx.node.view.load().image.clone();
        let mut denied = Vec::new();
        if !cx.may_on_cluster(Operation::Delete) {
            let key = |name: &String| (Some(name.clone()), Uuid::ZERO);
            denied = take_denied(&mut self.topic_names, key, |it| admit_by_name(cx, &image, it));
            let key = |topic: &TopicToDelete| (topic.name.clone(), topic.topic_id);
            denied.extend(take_denied(&mut self.topics, key, |it| admit(cx, &image, it)));
        }
        let mut reply = DeleteTopicsResponse::default();
        if !self.topics.is_empty() || !self.topic_names.is_empty() {
            reply = forward(cx, &self, self.timeout_ms).await;
        }
        for DeletedTopic { name, topic_id, error_code, .. } in &reply.topics {
            let topic = || name.clone().unwrap_or_else(|| format!("with the id {topic_id}"));
            cx.audit_outcome(*error_code, || format!("deleted topic {}", topic()));
        }
        reply.topics.extend(once_each(denied).map(|((name, topic_id), refusal)| {
            let known = image.topic_by_id(topic_id).filter(|topic| cx.sees_topic(&topic.name));
            DeletedTopic {
                name: name.or(known.map(|topic| topic.name.clone())),
                topic_id,
                error_code: refusal.code,
                error_message: Some(refusal.message),
            }
        }));
        reply
    }
}

fn admit(cx: &Context, image: &Image, topic: &TopicToDelete) -> Result<(), Refusal> {
    match (&topic.name, topic.topic_id) {
        (Some(name), Uuid::ZERO) => admit_by_name(cx, image, name),
        (None, id) if !id.is_zero() => {
            // An id that only the controller knows yet must not reach it unchecked.
            let unknown = || Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, "no topic has this id");
            let topic = image.topic_by_id(id).ok_or_else(unknown)?;
            let cause = "this takes Delete on the topic, which no ACL allows you";
            (cx.require_on_topic(Operation::Delete, &topic.name))
                .map_err(|code| Refusal::new(code, cause))
        }
        _ => Err(Refusal::new(ErrorCode::INVALID_REQUEST, "give either a topic's name or its id")),
    }
}

/// Whoever may describe the topic is told if there is none.
fn admit_by_name(cx: &Context, image: &Image, name: &str) -> Result<(), Refusal> {
    let admit = |operation| cx.admit_to(operation, ResourceType::Topic, name);
    match admit(Operation::Delete) {
        Ok(()) => admit(Operation::Describe),
        Err(_) if image.topic(name).is_none() && cx.sees_topic(name) => {
            Err(Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic"))
        }
        denied => denied,
    }
}

fn once_each<K: Eq>(mut denied: Vec<(K, Refusal)>) -> impl Iterator<Item = (K, Refusal)> {
    denied.dedup_by(|a, b| a.0 == b.0);
    denied.into_iter()
}
