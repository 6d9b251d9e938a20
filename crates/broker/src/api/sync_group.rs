//! SyncGroup: parks until the leader's assignment is committed.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{Context, Handler};

impl Handler for SyncGroupRequest {
    const MAY_PARK: bool = true;

    async fn handle(self, cx: &mut Context) -> SyncGroupResponse {
        let synced = cx.ask_group(Operation::Read, &self.group_id, |shard, turn| {
            shard.sync_group(turn.now, turn.waiter, cx.version, &self)
        });
        synced
            .await
            .unwrap_or_else(|error_code| SyncGroupResponse { error_code, ..Default::default() })
    }
}
