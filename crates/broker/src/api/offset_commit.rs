//! OffsetCommit: answered once the offsets are as durable as an `acks=all` record.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetCommitTopic, PartitionOutcome, TopicOutcome,
};
use moldau_wire::{ErrorCode, Uuid};

use super::{Context, Handler};

impl Handler for OffsetCommitRequest {
    async fn handle(mut self, cx: &mut Context) -> OffsetCommitResponse {
        self.topics.iter_mut().for_each(|topic| fill_in_name(cx, topic.topic_id, &mut topic.name));
        let mut topics = Vec::new();
        let committed = async {
            cx.require(Operation::Read, ResourceType::Group, &self.group_id)?;
            topics = take_denied(cx, &mut self.topics);
            cx.ask_coordinator(&self.group_id, |shard, turn| {
                let topics = turn.topics();
                shard.commit_offsets(turn.now, turn.waiter, cx.version, &self, topics)
            })
            .await
        };
        match committed.await {
            Ok(OffsetCommitResponse { topics: committed, .. }) => topics.extend(committed),
            Err(code) => topics.extend(self.topics.into_iter().map(|topic| refuse(topic, code))),
        }
        OffsetCommitResponse { topics, ..Default::default() }
    }
}

/// Takes out the topics that the caller may not read, and answers for them.
pub(super) fn take_denied(cx: &Context, topics: &mut Vec<OffsetCommitTopic>) -> Vec<TopicOutcome> {
    let denied = topics.extract_if(.., |topic| is_denied(cx, Operation::Read, &topic.name));
    denied.map(|topic| refuse(topic, ErrorCode::TOPIC_AUTHORIZATION_FAILED)).collect()
}

/// For a name that has been [filled in](fill_in_name). An unknown id is reported as that.
pub(super) fn is_denied(cx: &Context, operation: Operation, name: &str) -> bool {
    !name.is_empty() && cx.require_on_topic(operation, name).is_err()
}

/// The coordinator works with names, and takes an empty one for an unknown id.
pub(super) fn fill_in_name(cx: &Context, id: Uuid, name: &mut String) {
    if let Ok(topic) = cx.node.view.load().topic_by_id(id) {
        name.clone_from(&topic.metadata.name);
    }
}

pub(super) fn refuse(topic: OffsetCommitTopic, error_code: ErrorCode) -> TopicOutcome {
    let OffsetCommitTopic { name, topic_id, partitions } = topic;
    let partitions =
        partitions.iter().map(|asked| PartitionOutcome { index: asked.index, error_code });
    TopicOutcome { name, topic_id, partitions: partitions.collect() }
}
