//! Holding a caller to the ACLs.

use moldau_auth::acl::{Acls, Caller, Operation, Policy, ResourceType};
use moldau_config::AccessConfig;

use crate::login::Security;
use crate::node::Node;

/// `None` without an authorizer. The node's own login is a super user.
pub(crate) fn policy(config: &AccessConfig, security: &Security) -> Option<Policy> {
    let own = security.own_principals().map(|principal| principal.to_string());
    if config.authorizer.is_some() && config.allow_everyone_if_no_acl_found {
        tracing::warn!(
            "`allow.everyone.if.no.acl.found` is set: unless the cluster resource has an ACL, every \
             user can change ACLs and passwords, those of super users too"
        );
    }
    config.authorizer.as_ref().map(|_| Policy {
        super_users: config.super_users().map(str::to_owned).chain(own).collect(),
        allows_if_no_acl: config.allow_everyone_if_no_acl_found,
    })
}

impl Node {
    /// Leaves no line in the audit log.
    pub(crate) fn allows(
        &self,
        caller: &Caller,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> bool {
        self.passes(|policy, acls| policy.allows(acls, caller, operation, kind, name))
    }

    pub(crate) fn passes(&self, check: impl FnOnce(&Policy, &Acls) -> bool) -> bool {
        self.policy.as_ref().is_none_or(|policy| check(policy, self.view.load().image.acls()))
    }
}
