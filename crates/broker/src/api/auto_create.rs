//! Creating topics because a client asked after them.

use std::time::Duration;

use moldau_config::BrokerConfig;
use moldau_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, is_internal};
use moldau_wire::messages::{ConfigValue, CreateTopicsRequest, NewTopic};
use moldau_wire::{ErrorCode, Request};

use super::Context;
use crate::control::ask_at;

/// Short, because the client also waits for what it asked of the topics that exist.
const PATIENCE: Duration = Duration::from_secs(1);

/// Waits for the topics, so that a client which is told to ask again finds them when it does.
pub(super) async fn auto_create(cx: &mut Context, names: Vec<String>) {
    let settings = cx.node.view.load().settings.clone();
    let topics = names.into_iter().map(|name| new_topic(name, settings.broker())).collect();
    let request = CreateTopicsRequest { topics, ..Default::default() };
    let version = *CreateTopicsRequest::API.versions.end();
    let Ok(created) = ask_at(&cx.node, &request, version, PATIENCE).await else { return };
    for topic in created.topics.iter().filter(|topic| !is_internal(&topic.name)) {
        cx.audit_outcome(topic.error_code, || format!("created topic {} on demand", topic.name));
    }
    let has_failed = |code| ![ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS].contains(&code);
    if let Some(topic) = created.topics.into_iter().find(|topic| has_failed(topic.error_code)) {
        let cause = topic.error_message.unwrap_or_default();
        tracing::warn!("cannot create topic {:?} on demand: {cause}", topic.name);
    }
}

fn new_topic(name: String, config: &BrokerConfig) -> NewTopic {
    let topic = NewTopic { name, num_partitions: -1, replication_factor: -1, ..Default::default() };
    let (num_partitions, replication_factor, segment_bytes, min_isr) = match topic.name.as_str() {
        OFFSETS_TOPIC => (
            config.offsets_topic_num_partitions,
            config.offsets_topic_replication_factor,
            config.offsets_topic_segment_bytes,
            None,
        ),
        TRANSACTIONS_TOPIC => (
            config.transaction_state_log_num_partitions,
            config.transaction_state_log_replication_factor,
            config.transaction_state_log_segment_bytes,
            config.transaction_state_log_min_isr,
        ),
        _ => return topic,
    };
    let setting =
        |name: &str, value: &str| ConfigValue { name: name.into(), value: Some(value.into()) };
    let mut configs = vec![
        setting("cleanup.policy", "compact"),
        setting("compression.type", "producer"),
        setting("segment.bytes", &segment_bytes.to_string()),
    ];
    configs.extend(min_isr.map(|count| setting("min.insync.replicas", &count.to_string())));
    if topic.name == TRANSACTIONS_TOPIC {
        // A decision that was lost could leave one transaction both committed and aborted.
        configs.push(setting("unclean.leader.election.enable", "false"));
    }
    NewTopic {
        num_partitions,
        replication_factor: replication_factor.unwrap_or(-1),
        configs,
        ..topic
    }
}
