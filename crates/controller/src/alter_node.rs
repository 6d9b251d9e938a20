//! What an operator does to a node: cordoning it, giving or taking its vote, and retiring it.

use moldau_config::Settings;
use moldau_metadata::{Configs, Image, MetadataRecord, Node, Status};
use moldau_wire::messages::{AlterNodeRequest, OutcomeResponse, UnregisterBrokerRequest};

use crate::draft::revised;
use crate::refusal::{outcome_response, refuse};
use crate::{Proposal, Refusal};

pub fn alter_node(image: &Image, request: &AlterNodeRequest) -> Proposal<OutcomeResponse> {
    propose(alter(image, request))
}

/// Retiring a node that is retired already succeeds, so that the request can be repeated.
pub fn unregister_broker(
    image: &Image,
    _settings: &Settings,
    request: &UnregisterBrokerRequest,
) -> Proposal<OutcomeResponse> {
    propose(retire(image, request.broker_id))
}

fn propose(outcome: Result<Vec<MetadataRecord>, Refusal>) -> Proposal<OutcomeResponse> {
    match outcome {
        Ok(records) => Proposal { records, reply: OutcomeResponse::default() },
        Err(refusal) => Proposal::unchanged(outcome_response(&refusal)),
    }
}

fn alter(image: &Image, request: &AlterNodeRequest) -> Result<Vec<MetadataRecord>, Refusal> {
    let before = member(image, request.node_id)?;
    let mut node = before.clone();
    match request.action {
        AlterNodeRequest::CORDON => node.is_cordoned = true,
        AlterNodeRequest::UNCORDON => node.is_cordoned = false,
        AlterNodeRequest::ADD_VOTER if !node.is_controller => refuse!(
            INVALID_REQUEST,
            "node {} is not a controller; restart it with `controller` in its process.roles",
            node.id
        ),
        AlterNodeRequest::ADD_VOTER => node.should_vote = true,
        AlterNodeRequest::REMOVE_VOTER => {
            check_not_last_voter(image, before)?;
            node.should_vote = false;
        }
        other => refuse!(
            INVALID_REQUEST,
            "action {other} is unknown; use 0 (cordon), 1 (uncordon), 2 (add as a voter) or 3 \
             (remove as a voter)"
        ),
    }
    Ok(if node == *before { Vec::new() } else { vec![revised(node)] })
}

fn retire(image: &Image, id: i32) -> Result<Vec<MetadataRecord>, Refusal> {
    if image.node(id).is_some_and(|node| node.status == Status::Retired) {
        return Ok(Vec::new());
    }
    let node = member(image, id)?;
    if let count @ 1.. = replica_count(image, id) {
        refuse!(
            INVALID_REQUEST,
            "broker {id} still has {count} replicas; `moldau cluster decommission {id}` moves them \
             first"
        );
    }
    check_not_last_voter(image, node)?;
    Ok(vec![
        revised(Node { status: Status::Retired, should_vote: false, ..node.clone() }),
        MetadataRecord::BrokerConfigs { broker_id: Some(id), configs: Configs::new() },
    ])
}

pub(crate) fn member(image: &Image, id: i32) -> Result<&Node, Refusal> {
    match image.node(id) {
        Some(node) if node.status != Status::Retired => Ok(node),
        Some(_) => refuse!(BROKER_ID_NOT_REGISTERED, "node {id} is decommissioned already"),
        None => refuse!(
            BROKER_ID_NOT_REGISTERED,
            "there is no node {id}; choose among {:?}",
            image.nodes().map(|node| node.id).collect::<Vec<_>>()
        ),
    }
}

pub(crate) fn is_last_voter(image: &Image, node: &Node) -> bool {
    node.should_vote && !image.nodes().any(|other| other.should_vote && other.id != node.id)
}

fn check_not_last_voter(image: &Image, node: &Node) -> Result<(), Refusal> {
    if is_last_voter(image, node) {
        refuse!(
            INVALID_REQUEST,
            "node {} is the last voter; add another controller first",
            node.id
        );
    }
    Ok(())
}

pub(crate) fn replica_count(image: &Image, id: i32) -> usize {
    let partitions = image.topics().flat_map(|topic| &topic.partitions);
    partitions.filter(|state| state.replicas.contains(&id)).count()
}
