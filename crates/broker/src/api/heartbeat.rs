//! Heartbeat: renews a member's session, and tells it when to rejoin.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{Context, Handler};

impl Handler for HeartbeatRequest {
    async fn handle(self, cx: &mut Context) -> HeartbeatResponse {
        let heard = cx.ask_group(Operation::Read, &self.group_id, |shard, turn| {
            shard.heartbeat(turn.now, turn.waiter, &self)
        });
        heard
            .await
            .unwrap_or_else(|error_code| HeartbeatResponse { error_code, ..Default::default() })
    }
}
