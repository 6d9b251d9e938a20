//! OffsetDelete: forgets a group's offsets for topics that it no longer reads.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    OffsetDeleteRequest, OffsetDeleteResponse, OffsetDeleteTopic, PartitionOutcome, TopicOutcome,
};

use super::{Context, Handler};

impl Handler for OffsetDeleteRequest {
    async fn handle(self, cx: &mut Context) -> OffsetDeleteResponse {
        (delete(cx, self).await)
            .unwrap_or_else(|error_code| OffsetDeleteResponse { error_code, ..Default::default() })
    }
}

async fn delete(
    cx: &Context,
    mut request: OffsetDeleteRequest,
) -> Result<OffsetDeleteResponse, ErrorCode> {
    let group = &request.group_id;
    cx.require(Operation::Delete, ResourceType::Group, group)?;
    let is_denied =
        |topic: &mut OffsetDeleteTopic| cx.require_on_topic(Operation::Read, &topic.name).is_err();
    let denied: Vec<_> = request.topics.extract_if(.., is_denied).map(deny).collect();
    let deleted = cx.ask_coordinator(group, |shard, turn| {
        let topics = turn.topics();
        shard.delete_offsets(turn.waiter, &request, topics)
    });
    let mut reply: OffsetDeleteResponse = deleted.await?;
    for TopicOutcome { name, partitions, .. } in &reply.topics {
        let outcomes = partitions.iter().map(|it| (it.index, it.error_code));
        cx.audit_partitions(name, outcomes, || format!("deleted the offsets of group {group}"));
    }
    if !reply.error_code.is_error() {
        reply.topics.extend(denied);
    }
    Ok(reply)
}

fn deny(OffsetDeleteTopic { name, partitions }: OffsetDeleteTopic) -> TopicOutcome {
    let error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    let partitions = partitions.iter().map(|it| PartitionOutcome { index: it.index, error_code });
    TopicOutcome { name, partitions: partitions.collect(), ..Default::default() }
}
