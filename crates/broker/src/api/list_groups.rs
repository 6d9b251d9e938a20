//! ListGroups: the groups of every shard on this broker.

use moldau_wire::messages::{ListGroupsRequest, ListGroupsResponse};

use super::{Context, Handler};
use crate::coordinator::Coordinator;

impl Handler for ListGroupsRequest {
    async fn handle(self, cx: &mut Context) -> ListGroupsResponse {
        let mut response = ListGroupsResponse::default();
        for index in cx.node.groups.own_shards() {
            let listed = Coordinator::ask_shard(&cx.node, cx.waiter, index, |shard, turn| {
                shard.list_groups(turn.waiter, &self)
            });
            match listed.await {
                Ok(ListGroupsResponse { groups, .. }) => response.groups.extend(groups),
                Err(error_code) => return ListGroupsResponse { error_code, ..Default::default() },
            }
        }
        response
    }
}
