//! Refuses settings that describe more than one node, since each would found a cluster of its own.

use moldau_config::{Address, BrokerConfig, Endpoint, Role};

use crate::listeners::is_wildcard;

/// A setting that only makes sense in a cluster of several nodes.
#[derive(Debug, thiserror::Error)]
pub enum TopologyError {
    #[error(
        "`process.roles` lacks {0}, but Moldau runs only as one node; set it to broker,controller"
    )]
    MissingRole(Role),
    #[error(
        "`controller.quorum.voters` lists a node other than this one (node.id={0}), but Moldau runs \
         only as one node; remove the setting"
    )]
    OtherVoter(i32),
    #[error(
        "`controller.quorum.bootstrap.servers` lists {0}, which is not this node's controller \
         listener, but Moldau runs only as one node; remove the setting"
    )]
    OtherController(Address),
}

pub(crate) fn require_single_node(config: &BrokerConfig) -> Result<(), TopologyError> {
    for role in [Role::Broker, Role::Controller] {
        if !config.process_roles.contains(&role) {
            return Err(TopologyError::MissingRole(role));
        }
    }
    let voters = &config.controller_quorum_voters;
    if voters.len() > 1 || voters.iter().any(|voter| voter.id != config.node_id) {
        return Err(TopologyError::OtherVoter(config.node_id));
    }
    // Kafka's sample file for one node has that node bootstrap from itself.
    match config.controller_quorum_bootstrap_servers.iter().find(|server| !is_own(config, server)) {
        Some(other) => Err(TopologyError::OtherController(other.clone())),
        None => Ok(()),
    }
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
