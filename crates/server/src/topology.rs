//! What the settings say of a node's place in its cluster.

use moldau_broker::Audience;
use moldau_config::{Address, BrokerConfig, Endpoint, Role};

use crate::Listening;
use crate::listeners::is_wildcard;

/// Settings that describe no possible cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TopologyError {
    #[error("`process.roles` is empty; set it to broker, controller or both")]
    NoRole,
    #[error(
        "`process.roles` lacks controller, and no other node is named as one; list the cluster's \
         controllers in `controller.quorum.voters`, or add that role"
    )]
    NoController,
    #[error(
        "`controller.quorum.voters` lists this node (node.id={0}), but `process.roles` lacks \
         controller; add that role, or give the node another id"
    )]
    VoterIsNoController(i32),
    #[error("`controller.quorum.voters` lists node {0} or its address twice; list each voter once")]
    RepeatedVoter(i32),
    #[error(
        "`controller.quorum.voters` lists this node's controller listener under the id {listed}, \
         but node.id is {own}; make the two agree"
    )]
    OwnAddressAsOther { listed: i32, own: i32 },
}

pub(crate) fn check_roles(config: &BrokerConfig) -> Result<(), TopologyError> {
    let (voters, own) = (&config.controller_quorum_voters, config.node_id);
    for (index, voter) in voters.iter().enumerate() {
        if voters[..index].iter().any(|it| it.id == voter.id || it.address == voter.address) {
            return Err(TopologyError::RepeatedVoter(voter.id));
        }
        if voter.id != own && is_own(config, &voter.address) {
            return Err(TopologyError::OwnAddressAsOther { listed: voter.id, own });
        }
    }
    if config.process_roles.is_empty() {
        Err(TopologyError::NoRole)
    } else if config.process_roles.contains(&Role::Controller) {
        Ok(())
    } else if voters.iter().any(|voter| voter.id == own) {
        Err(TopologyError::VoterIsNoController(own))
    } else if voters.is_empty() && bootstrap_controllers(config).is_empty() {
        Err(TopologyError::NoController)
    } else {
        Ok(())
    }
}

/// Kafka's sample file for one node has that node bootstrap from itself, which names no other.
pub(crate) fn bootstrap_controllers(config: &BrokerConfig) -> Vec<String> {
    let servers = config.controller_quorum_bootstrap_servers.iter();
    servers.filter(|server| !is_own(config, server)).map(Address::to_string).collect()
}

/// Where other nodes send this one the quorum's messages.
pub(crate) fn quorum_address(config: &BrokerConfig, listening: &[Listening]) -> String {
    let listed = config.controller_quorum_voters.iter().find(|voter| voter.id == config.node_id);
    let serving = |audience| listening.iter().find(|each| each.audience == audience);
    let own = serving(Audience::Quorum).or(serving(Audience::ClientsAndNodes));
    let address = listed.map(|voter| &voter.address).or(own.map(|each| &each.advertised.address));
    address.map(Address::to_string).unwrap_or_default()
}

fn is_own(config: &BrokerConfig, controller: &Address) -> bool {
    let is_local = ["localhost", "127.0.0.1", "::1"].contains(&controller.host.as_str());
    let reaches = |Endpoint { name, address }: &Endpoint| {
        config.is_controller_listener(name)
            && address.port == controller.port
            && (address.host == controller.host || is_local && is_wildcard(&address.host))
    };
    config.listeners.iter().chain(&config.advertised_listeners).any(reaches)
}
