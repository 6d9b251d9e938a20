//! ListGroups: the groups of every shard on this broker.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::messages::{ListGroupsRequest, ListGroupsResponse};

use super::{Context, Handler};
use crate::coordinator::groups;

impl Handler for ListGroupsRequest {
    async fn handle(self, cx: &mut Context) -> ListGroupsResponse {
        let listed = groups::ask_all(&cx.node, cx.waiter, |shard, turn| {
            shard.list_groups(turn.waiter, &self)
        });
        match listed.await {
            Ok(parts) => {
                let sees_all = cx.may_on_cluster(Operation::Describe);
                let groups = parts.into_iter().flat_map(|part: ListGroupsResponse| part.groups);
                let groups = groups.filter(|it| {
                    sees_all || cx.may(Operation::Describe, ResourceType::Group, &it.group_id)
                });
                ListGroupsResponse { groups: groups.collect(), ..Default::default() }
            }
            Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
        }
    }
}
