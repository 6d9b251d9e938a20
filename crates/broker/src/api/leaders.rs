//! Telling a client that has come to the wrong broker where the leader is, which saves it a round
//! of Metadata.

use moldau_metadata::{Image, Topic};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{CurrentLeader, NodeEndpoint};

pub(super) fn is_misdirected(code: ErrorCode) -> bool {
    [ErrorCode::NOT_LEADER_OR_FOLLOWER, ErrorCode::FENCED_LEADER_EPOCH].contains(&code)
}

/// Adds the leader's address to `endpoints`, unless it is there.
pub(super) fn current_leader(
    image: &Image,
    topic: &Topic,
    index: i32,
    listener: &str,
    endpoints: &mut Vec<NodeEndpoint>,
) -> Option<CurrentLeader> {
    let state = topic.partition(index)?;
    let leader = image.broker(state.leader)?;
    let endpoint = leader.endpoint(listener)?;
    if !endpoints.iter().any(|known| known.node_id == leader.id) {
        let (host, port, rack) = (endpoint.host.clone(), endpoint.port.into(), leader.rack.clone());
        endpoints.push(NodeEndpoint { node_id: leader.id, host, port, rack });
    }
    Some(CurrentLeader { leader_id: leader.id, leader_epoch: state.leader_epoch })
}
