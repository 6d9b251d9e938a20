//! JoinGroup: parks until the rebalance has gathered the group's members.

use moldau_auth::acl::Operation;
use moldau_groups::Client;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{JoinGroupRequest, JoinGroupResponse};

use super::{Context, Handler};

impl Handler for JoinGroupRequest {
    const MAY_PARK: bool = true;

    async fn handle(self, cx: &mut Context) -> JoinGroupResponse {
        let host = cx.client_host();
        let client = Client { id: &cx.client_id, host: &host, user: cx.caller.principal.name() };
        let joined = cx
            .ask_group(Operation::Read, &self.group_id, |shard, turn| {
                shard.join_group(turn.now, turn.waiter, cx.version, client, &self)
            })
            .await;
        joined.unwrap_or_else(|error_code| JoinGroupResponse {
            error_code,
            member_id: match error_code {
                ErrorCode::GROUP_AUTHORIZATION_FAILED => String::new(),
                _ => self.member_id,
            },
            ..Default::default()
        })
    }
}
