//! LeaveGroup: a member leaves, or an administrator removes some.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::{Context, Handler};

impl Handler for LeaveGroupRequest {
    async fn handle(self, cx: &mut Context) -> LeaveGroupResponse {
        let left = cx.ask_group(Operation::Read, &self.group_id, |shard, turn| {
            shard.leave_group(turn.now, turn.waiter, cx.version, &self)
        });
        left.await
            .unwrap_or_else(|error_code| LeaveGroupResponse { error_code, ..Default::default() })
    }
}
