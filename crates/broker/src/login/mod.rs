//! Who is at the other end of a connection. A [`Gate`] holds one listener's rules, a [`Login`] one
//! connection's way through them, and [`Dialers`] this node's own logins at the others.

mod dialers;
mod exchange;
mod gate;
mod users;

use std::sync::Arc;

use moldau_auth::Principal;
use moldau_auth::acl::{CLUSTER, Caller, Operation, Policy, ResourceType};
use moldau_config::{SecurityProtocol, Settings};
use moldau_net::{Certificate, SetupError};

pub(crate) use self::dialers::Dialers;
pub(crate) use self::exchange::{Login, answer, choose};
pub(crate) use self::gate::Gate;
use crate::network::Audience;
use crate::node::Node;

/// A listener's TLS or SASL settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("listener {listener}: {cause}")]
pub struct SecurityError {
    listener: String,
    cause: SetupError,
}

pub(crate) struct Security {
    gates: Vec<Arc<Gate>>,
    pub(crate) dialers: Arc<Dialers>,
}

/// Tries the TLS and SASL settings of these listeners as a start would.
pub fn check_security(
    settings: &Settings,
    listeners: &[(&str, Audience)],
) -> Result<(), SecurityError> {
    Security::new(settings, listeners).map(drop)
}

impl Security {
    pub(crate) fn new(
        settings: &Settings,
        listeners: &[(&str, Audience)],
    ) -> Result<Self, SecurityError> {
        let gates = listeners.iter().map(|&(name, audience)| {
            Gate::new(settings, name, audience).map(Arc::new).map_err(SecurityError::at(name))
        });
        let gates = gates.collect::<Result<_, _>>()?;
        Ok(Self { gates, dialers: Dialers::new(settings, listeners)?.into() })
    }

    /// In the order of the listeners.
    pub(crate) fn gates(&self) -> &[Arc<Gate>] {
        &self.gates
    }

    /// Those in use, each with its listener's name.
    pub(crate) fn certificates(&self) -> Vec<(Arc<str>, Certificate)> {
        let named = self.gates.iter().flat_map(|gate| {
            gate.certificates().into_iter().map(|it| (Arc::clone(&gate.name), it))
        });
        named.collect()
    }

    /// The users that this node logs in to others as.
    pub(crate) fn own_principals(&self) -> impl Iterator<Item = Principal> {
        let for_nodes = self.gates.iter().filter(|gate| gate.audience != Audience::Clients);
        for_nodes.flat_map(|gate| gate.users.own_names()).map(Principal::user)
    }
}

impl SecurityError {
    fn at(listener: &str) -> impl FnOnce(SetupError) -> Self {
        move |cause| Self { listener: listener.to_owned(), cause }
    }
}

pub(crate) const RESERVED: &str = "the name is that of the nodes' own login, which takes their \
    password; choose another, or list it in `super.users`";

impl Node {
    /// Whether a token, a certificate or a stored user with this name would get the rights of the
    /// node's own login, which nobody has granted it.
    pub(crate) fn is_reserved(&self, user: &str) -> bool {
        let principal = Principal::user(user);
        self.security.own_principals().any(|own| own == principal)
            && !self
                .view
                .load()
                .settings
                .access()
                .super_users()
                .any(|it| it == principal.to_string())
    }

    /// Whether the caller may act as a follower or a controller. Where a listener tells callers
    /// apart, that is never anybody's by default, with or without an authorizer.
    pub(crate) fn takes_for_node(&self, gate: &Gate, caller: &Caller) -> bool {
        let (action, cluster) = (Operation::ClusterAction, ResourceType::Cluster);
        if !gate.tells_callers_apart() {
            return self.allows(caller, action, cluster, CLUSTER);
        }
        let view = self.view.load();
        let super_users = view.settings.access().super_users().map(str::to_owned).collect();
        let policy = Policy { super_users, allows_if_no_acl: false };
        let is_granted = match self.policy {
            Some(_) => policy.allows(view.image.acls(), caller, action, cluster, CLUSTER),
            None => policy.is_super_user(&caller.principal),
        };
        is_granted || gate.is_own(&caller.principal)
    }
}

/// Only a controller listener can be without one.
fn protocol_of(settings: &Settings, listener: &str) -> Option<SecurityProtocol> {
    settings.broker().listener_security_protocol_map.protocol_of(&listener.to_uppercase())
}
