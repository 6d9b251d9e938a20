//! What other nodes ask of this one.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AskControllerRequest, AskControllerResponse, EnrolRequest, EnrolResponse, FindQuorumRequest,
    FindQuorumResponse, RaftRequest, RaftResponse, WriteMarkerRequest, WriteMarkerResponse,
};

use super::{Context, Handler};
use crate::control;
use crate::transactions::{enrolment, markers};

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

impl Handler for EnrolRequest {
    async fn handle(self, cx: &mut Context) -> EnrolResponse {
        let granted = match cx.node.cluster_id() == Some(&self.cluster_id) {
            true => enrolment::grant(&cx.node, cx.waiter, &self.partitions).await,
            false => Err(ErrorCode::INCONSISTENT_CLUSTER_ID),
        };
        EnrolResponse {
            error_code: granted.err().unwrap_or(ErrorCode::NONE),
            number: granted.unwrap_or(-1),
        }
    }
}

impl Handler for WriteMarkerRequest {
    async fn handle(self, cx: &mut Context) -> WriteMarkerResponse {
        if cx.node.cluster_id() != Some(&self.cluster_id) {
            return WriteMarkerResponse::default();
        }
        let error_codes = markers::write(&cx.node, cx.waiter, &self.marker, &self.partitions).await;
        WriteMarkerResponse { error_codes }
    }
}
