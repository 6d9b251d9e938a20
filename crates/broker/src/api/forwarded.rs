//! The requests that the controller decides. Any broker takes them, and by the time of its reply
//! shows their outcome.

use std::time::Duration;

use moldau_controller::Refusable;
use moldau_wire::messages::*;

use super::{Context, Handler};
use crate::clock::millis;
use crate::control::ask_at;

/// Under the 30 seconds after which clients give up, so that they hear why.
const LONGEST_WAIT_MS: i32 = 25_000;
/// The controller itself refuses a request whose timeout is 0.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

macro_rules! forwarded {
    ($($request:ident $(.$timeout:ident)?),* $(,)?) => {$(
        impl Handler for $request {
            async fn handle(self, cx: &mut Context) -> Self::Response {
                let patience = millis(LONGEST_WAIT_MS $(.min(self.$timeout))?).max(SHORTEST_WAIT);
                let reply = ask_at(&cx.node, &self, cx.version, patience).await;
                reply.unwrap_or_else(|refusal| self.refuse(&refusal))
            }
        }
    )*};
}

forwarded![
    CreateTopicsRequest.timeout_ms,
    DeleteTopicsRequest.timeout_ms,
    CreatePartitionsRequest.timeout_ms,
    AlterConfigsRequest,
    IncrementalAlterConfigsRequest,
    ElectLeadersRequest.timeout_ms,
    AlterPartitionReassignmentsRequest.timeout_ms,
    ListPartitionReassignmentsRequest.timeout_ms,
    DescribeQuorumRequest,
    UnregisterBrokerRequest,
    PlanMovesRequest,
    AlterNodeRequest,
];
