//! OffsetDelete: forgets a group's offsets for topics that it no longer reads.

use moldau_wire::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::{Context, Handler};

impl Handler for OffsetDeleteRequest {
    async fn handle(self, cx: &mut Context) -> OffsetDeleteResponse {
        let deleted = cx.ask_coordinator(&self.group_id, |shard, turn| {
            let topics = turn.topics();
            shard.delete_offsets(turn.waiter, &self, topics)
        });
        deleted
            .await
            .unwrap_or_else(|error_code| OffsetDeleteResponse { error_code, ..Default::default() })
    }
}
