//! What other nodes ask of this one's `control`.

use moldau_wire::messages::{
    AskControllerRequest, AskControllerResponse, FindQuorumRequest, FindQuorumResponse,
    RaftRequest, RaftResponse,
};

use super::{Context, Handler};
use crate::control;

impl Handler for RaftRequest {
    async fn handle(self, cx: &mut Context) -> RaftResponse {
        RaftResponse { message: cx.node.control.quorum.handle(self.message).await }
    }
}

impl Handler for FindQuorumRequest {
    async fn handle(self, cx: &mut Context) -> FindQuorumResponse {
        control::describe_self(&cx.node)
    }
}

impl Handler for AskControllerRequest {
    async fn handle(self, cx: &mut Context) -> AskControllerResponse {
        control::answer(&cx.node, self).await
    }
}
