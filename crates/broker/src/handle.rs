//! What the services in a node's process may ask of it directly. It works without a quorum.

use std::sync::Arc;

use moldau_auth::acl::{Caller, Operation, ResourceType};

use crate::metrics;
use crate::node::Node;

/// Must not outlive its [`Broker`](crate::Broker).
#[derive(Clone)]
pub struct NodeHandle(pub(crate) Arc<Node>);

impl NodeHandle {
    /// Whether the node has joined its cluster and serves requests.
    pub fn is_ready(&self) -> bool {
        *self.0.is_serving.borrow()
    }

    /// In Prometheus's text format. Takes every partition's lock in turn, so it may block.
    pub fn metrics(&self) -> String {
        metrics::encode(&self.0)
    }

    /// Notes in the audit log what the caller has changed.
    pub fn audit_change(&self, caller: &Caller, request: &str, change: &str) {
        self.0.audit.change(caller, request, change);
    }

    /// Whether the ACLs allow it. A denial is audited under the name `request`.
    pub fn allows(
        &self,
        caller: &Caller,
        request: &str,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> bool {
        let is_allowed = self.0.allows(caller, operation, kind, name);
        if !is_allowed {
            self.0.audit.denial(caller, request, operation, kind, name);
        }
        is_allowed
    }
}
