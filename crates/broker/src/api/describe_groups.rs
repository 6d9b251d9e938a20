//! DescribeGroups: each group's state and members.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup};

use super::repeats::Repeats;
use super::{Context, Handler, operations};

impl Handler for DescribeGroupsRequest {
    async fn handle(self, cx: &mut Context) -> DescribeGroupsResponse {
        let mut repeats = Repeats::new();
        let mut response = DescribeGroupsResponse::default();
        for id in &self.groups {
            let described = async {
                repeats.admit(id)?;
                cx.ask_group(Operation::Describe, id, |shard, turn| {
                    shard.describe_group(turn.waiter, cx.version, id)
                })
                .await
            };
            let mut group = described.await.unwrap_or_else(|error_code| DescribedGroup {
                error_code,
                group_id: id.clone(),
                ..Default::default()
            });
            if self.include_authorized_operations && !group.error_code.is_error() {
                group.authorized_operations = operations::on_group(cx, id);
            }
            response.groups.push(group);
        }
        response
    }
}
