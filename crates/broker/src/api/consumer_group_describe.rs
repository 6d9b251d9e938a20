//! ConsumerGroupDescribe: each group's epochs, and what its members have and are to have.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedConsumerGroup,
};

use super::repeats::Repeats;
use super::{Context, Handler, operations};

impl Handler for ConsumerGroupDescribeRequest {
    async fn handle(self, cx: &mut Context) -> ConsumerGroupDescribeResponse {
        let mut repeats = Repeats::new();
        let mut response = ConsumerGroupDescribeResponse::default();
        for id in &self.group_ids {
            let described = async {
                cx.require(Operation::Describe, ResourceType::Group, id)?;
                repeats.admit(id)?;
                if id.is_empty() {
                    return Err(ErrorCode::INVALID_GROUP_ID);
                }
                cx.ask_coordinator(id, |shard, turn| shard.describe_consumer_group(turn.waiter, id))
                    .await
            };
            let mut group = described.await.unwrap_or_else(|error_code| DescribedConsumerGroup {
                error_code,
                group_id: id.clone(),
                ..Default::default()
            });
            if !shows_only_visible_topics(cx, &group) {
                group = DescribedConsumerGroup {
                    error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                    error_message: Some(
                        "this takes Describe on every topic that the group is assigned".into(),
                    ),
                    group_id: id.clone(),
                    ..Default::default()
                };
            }
            if self.include_authorized_operations && !group.error_code.is_error() {
                group.authorized_operations = operations::on_group(cx, id);
            }
            response.groups.push(group);
        }
        response
    }
}

fn shows_only_visible_topics(cx: &Context, group: &DescribedConsumerGroup) -> bool {
    let assignments = group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
    let mut topics = assignments.flat_map(|assignment| &assignment.topics);
    topics.all(|topic| cx.require_on_topic(Operation::Describe, &topic.name).is_ok())
}
