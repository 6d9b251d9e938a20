//! DescribeRebalances, which is Moldau's own: a group's latest rebalances and their causes.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{DescribeRebalancesRequest, DescribeRebalancesResponse};

use super::{Context, Handler};

impl Handler for DescribeRebalancesRequest {
    async fn handle(self, cx: &mut Context) -> DescribeRebalancesResponse {
        let id = &self.group_id;
        let described = cx.ask_group(Operation::Describe, id, |shard, turn| {
            shard.describe_rebalances(turn.waiter, id)
        });
        described.await.unwrap_or_else(|error_code| DescribeRebalancesResponse {
            error_code,
            ..Default::default()
        })
    }
}
