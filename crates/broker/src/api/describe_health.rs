//! DescribeHealth: from this broker's own metadata, so that it answers without a quorum.

use moldau_auth::acl::Operation;
use moldau_quorum::Quorum;
use moldau_wire::messages::{DescribeHealthRequest, DescribeHealthResponse};

use super::{Context, Handler};

impl Handler for DescribeHealthRequest {
    async fn handle(self, cx: &mut Context) -> DescribeHealthResponse {
        if let Err(error_code) = cx.require_on_cluster(Operation::Describe) {
            return DescribeHealthResponse { error_code, ..Default::default() };
        }
        let (view, quorum) = (cx.node.view.load(), &cx.node.control.quorum);
        let members = quorum.status().members;
        // A node that has lost its disk does not vote until it has taken its old place.
        let is_registered = |id: moldau_quorum::VoterId| {
            view.image.node(id.node_id).is_none_or(|node| node.voter_id == id.directory_id)
        };
        let voters = members.iter().filter(|it| it.is_voter && is_registered(it.member.id));
        let voters: Vec<_> = voters.map(|it| it.member.id.node_id).collect();
        let controller = quorum.leadership().leader;
        moldau_controller::describe_health(&view.image, &view.settings, controller, &voters)
    }
}
