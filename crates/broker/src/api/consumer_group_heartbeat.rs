//! ConsumerGroupHeartbeat: all that a member with `group.protocol=consumer` says and is told.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_groups::Client;
use moldau_wire::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use super::{Context, Handler};

impl Handler for ConsumerGroupHeartbeatRequest {
    async fn handle(self, cx: &mut Context) -> ConsumerGroupHeartbeatResponse {
        let host = cx.client_host();
        let client = Client { id: &cx.client_id, host: &host, user: cx.caller.principal.name() };
        let heard = async {
            cx.require(Operation::Read, ResourceType::Group, &self.group_id)?;
            for topic in self.subscribed_topics.iter().flatten() {
                cx.require_on_topic(Operation::Describe, topic)?;
            }
            cx.ask_coordinator(&self.group_id, |shard, turn| {
                shard.consumer_heartbeat(turn.now, turn.waiter, cx.version, client, &self)
            })
            .await
        };
        heard.await.unwrap_or_else(|error_code| ConsumerGroupHeartbeatResponse {
            error_code,
            ..Default::default()
        })
    }
}
