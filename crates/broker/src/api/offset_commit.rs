//! OffsetCommit: answered once the offsets are as durable as an `acks=all` record.

use moldau_wire::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetCommitTopic, PartitionOutcome, TopicOutcome,
};
use moldau_wire::{ErrorCode, Uuid};

use super::{Context, Handler};

impl Handler for OffsetCommitRequest {
    async fn handle(mut self, cx: &mut Context) -> OffsetCommitResponse {
        self.topics.iter_mut().for_each(|topic| fill_in_name(cx, topic.topic_id, &mut topic.name));
        let committed = cx.ask_coordinator(&self.group_id, |shard, turn| {
            let topics = turn.topics();
            shard.commit_offsets(turn.now, turn.waiter, cx.version, &self, topics)
        });
        committed.await.unwrap_or_else(|code| OffsetCommitResponse {
            topics: self.topics.into_iter().map(|topic| refuse(topic, code)).collect(),
            ..Default::default()
        })
    }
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
