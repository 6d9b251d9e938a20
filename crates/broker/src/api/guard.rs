//! What a handler asks before it acts for its caller.

use std::collections::BTreeSet;

use moldau_auth::acl::{CLUSTER, Operation, ResourceType};
use moldau_controller::Refusal;
use moldau_groups::{Effects, Reply};
use moldau_wire::ErrorCode;

use super::{Context, SERVED};
use crate::coordinator::groups::{Shard, Turn, Waiter};
use crate::metrics::Incident;

/// No topic's name is longer. Other names are cut, since a caller without rights chooses them.
const MAX_SHOWN_NAME_BYTES: usize = 256;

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
        self.node.audit.denial(&self.caller, self.request_name(), operation, kind, shown(name));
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

    pub(crate) fn require_on_topic(
        &self,
        operation: Operation,
        name: &str,
    ) -> Result<(), ErrorCode> {
        self.require(operation, ResourceType::Topic, name)
    }

    /// Like [`require`](Self::require), for a reply that can say what is lacking.
    pub(super) fn admit_to(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), Refusal> {
        self.require(operation, kind, name).map_err(|code| {
            let name = shown(name);
            let cause =
                format!("this takes {operation} on {kind} {name:?}, which no ACL allows you");
            Refusal::new(code, cause)
        })
    }

    /// Asks the group's coordinator, if the caller has the `right` on the group.
    pub(super) async fn ask_group<R: TryFrom<Reply>>(
        &self,
        right: Operation,
        group_id: &str,
        operation: impl FnOnce(&mut Shard, Turn<'_>) -> Effects<Waiter>,
    ) -> Result<R, ErrorCode> {
        self.require(right, ResourceType::Group, group_id)?;
        self.ask_coordinator(group_id, operation).await
    }

    /// For what a listing leaves out, and for a right that another can stand in for.
    pub(crate) fn may(&self, operation: Operation, kind: ResourceType, name: &str) -> bool {
        self.node.allows(&self.caller, operation, kind, name)
    }

    pub(super) fn may_on_cluster(&self, operation: Operation) -> bool {
        self.may(operation, ResourceType::Cluster, CLUSTER)
    }

    pub(super) fn sees_topic(&self, name: &str) -> bool {
        self.may(Operation::Describe, ResourceType::Topic, name)
    }

    /// Notes in the audit log what the caller has changed.
    pub(crate) fn audit(&self, change: &str) {
        self.node.audit.change(&self.caller, self.request_name(), change);
    }

    /// One line for those of a topic's partitions where the `change` was made.
    pub(super) fn audit_partitions(
        &self,
        topic: &str,
        outcomes: impl Iterator<Item = (i32, ErrorCode)>,
        change: impl FnOnce() -> String,
    ) {
        let changed = outcomes.filter(|(_, code)| !code.is_error());
        let changed: BTreeSet<_> = changed.map(|(index, _)| index).collect();
        if !changed.is_empty() {
            self.audit(&format!("{} in {topic}, partitions {changed:?}", change()));
        }
    }

    fn request_name(&self) -> &'static str {
        SERVED.iter().find(|api| api.key == self.api_key).map_or("", |api| api.name)
    }
}

fn shown(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_SHOWN_NAME_BYTES)]
}
