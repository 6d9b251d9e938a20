//! OffsetFetch: committed offsets, of one group or from version 8 on of several.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    GroupOffsets, OffsetFetchGroup, OffsetFetchRequest, OffsetFetchResponse, OffsetFetchTopic,
    PartitionOffset, TopicOffsets,
};

use super::offset_commit::{fill_in_name, is_denied};
use super::repeats::Repeats;
use super::{Context, Handler};

const FIRST_WITH_GROUP_ERROR: i16 = 2;
const FIRST_WITH_MANY_GROUPS: i16 = 8;

impl Handler for OffsetFetchRequest {
    async fn handle(self, cx: &mut Context) -> OffsetFetchResponse {
        let mut response = OffsetFetchResponse::default();
        if cx.version >= FIRST_WITH_MANY_GROUPS {
            let mut repeats = Repeats::new();
            for mut group in self.groups {
                response.groups.push(match repeats.admit(group.group_id.clone()) {
                    Ok(()) => fetch(cx, &mut group, self.require_stable).await,
                    Err(code) => refuse(&group, code),
                });
            }
            return response;
        }
        let mut group =
            OffsetFetchGroup { group_id: self.group_id, topics: self.topics, ..Default::default() };
        GroupOffsets { topics: response.topics, error_code: response.error_code, .. } =
            fetch(cx, &mut group, self.require_stable).await;
        if response.error_code.is_error() && cx.version < FIRST_WITH_GROUP_ERROR {
            let asked = group.topics.into_iter().flatten();
            response.topics = asked.map(|topic| refuse_each(topic, response.error_code)).collect();
        }
        response
    }
}

async fn fetch(cx: &Context, group: &mut OffsetFetchGroup, require_stable: bool) -> GroupOffsets {
    if let Err(code) = cx.require(Operation::Describe, ResourceType::Group, &group.group_id) {
        return refuse(group, code);
    }
    let mut denied = Vec::new();
    if let Some(topics) = &mut group.topics {
        topics.iter_mut().for_each(|topic| fill_in_name(cx, topic.topic_id, &mut topic.name));
        let hidden = topics.extract_if(.., |topic| is_denied(cx, Operation::Describe, &topic.name));
        denied.extend(hidden.map(|it| refuse_each(it, ErrorCode::TOPIC_AUTHORIZATION_FAILED)));
    }
    let fetched = cx.ask_coordinator(&group.group_id, |shard, turn| {
        let topics = turn.topics();
        shard.fetch_offsets(turn.waiter, cx.version, group, require_stable, topics)
    });
    let mut fetched = fetched.await.unwrap_or_else(|code| refuse(group, code));
    if group.topics.is_none() {
        fetched.topics.retain(|topic| cx.sees_topic(&topic.name));
    } else if !fetched.error_code.is_error() {
        fetched.topics.append(&mut denied);
    }
    fetched
}

fn refuse(group: &OffsetFetchGroup, error_code: ErrorCode) -> GroupOffsets {
    GroupOffsets { group_id: group.group_id.clone(), topics: Vec::new(), error_code }
}

fn refuse_each(topic: OffsetFetchTopic, error_code: ErrorCode) -> TopicOffsets {
    let refuse = |index| PartitionOffset {
        index,
        offset: -1,
        metadata: Some(String::new()),
        error_code,
        ..Default::default()
    };
    let partitions = topic.partitions.into_iter().map(refuse).collect();
    TopicOffsets { name: topic.name, topic_id: topic.topic_id, partitions }
}
