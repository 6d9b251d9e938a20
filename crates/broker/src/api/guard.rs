//! What a handler asks before it acts for its caller.

use moldau_auth::acl::{CLUSTER, Operation, ResourceType};
use moldau_wire::ErrorCode;

use super::{Context, SERVED};
use crate::metrics::Incident;

impl Context {
    /// For something that the caller has asked for by name. A denial is audited.
    pub(crate) fn require(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), ErrorCode> {
        if self.may(operation, kind, name) {
            return Ok(());
        }
        self.node.audit.denial(&self.caller, self.request_name(), operation, kind, name);
        self.node.metrics.count(Incident::Denial);
        Err(match kind {
            ResourceType::Topic => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            ResourceType::Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ResourceType::TransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            _ => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        })
    }

    pub(crate) fn require_on_cluster(&self, operation: Operation) -> Result<(), ErrorCode> {
        self.require(operation, ResourceType::Cluster, CLUSTER)
    }

    /// For what a listing leaves out, and for a right that another can stand in for.
    pub(crate) fn may(&self, operation: Operation, kind: ResourceType, name: &str) -> bool {
        self.node.allows(&self.caller, operation, kind, name)
    }

    /// Notes in the audit log what the caller has changed.
    pub(crate) fn audit(&self, change: &str) {
        self.node.audit.change(&self.caller, self.request_name(), change);
    }

    fn request_name(&self) -> &'static str {
        SERVED.iter().find(|api| api.key == self.api_key).map_or("", |api| api.name)
    }
}
