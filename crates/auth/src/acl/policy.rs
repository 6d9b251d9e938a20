//! Whether a caller may do something.

use std::net::IpAddr;

use super::{Acl, Acls, Operation, PatternType, Permission, ResourceType, WILDCARD};
use crate::Principal;

const EVERY_USER: &str = "User:*";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub principal: Principal,
    pub host: IpAddr,
}

/// What a node's settings add to the cluster's ACLs.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub super_users: Vec<String>,
    /// Whether a resource that no ACL names is open to all.
    pub allows_if_no_acl: bool,
}

impl Policy {
    pub fn is_super_user(&self, principal: &Principal) -> bool {
        self.super_users.iter().any(|user| user == principal.as_str())
    }

    pub fn allows(
        &self,
        acls: &Acls,
        caller: &Caller,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> bool {
        if self.is_super_user(&caller.principal) {
            return true;
        }
        let (mut has_acl, mut is_allowed) = (false, false);
        for acl in acls.applying_to(kind, name) {
            has_acl = true;
            match acl.permission {
                _ if !acl.covers(caller, operation) => {}
                Permission::Deny => return false,
                Permission::Allow => is_allowed = true,
            }
        }
        is_allowed || self.allows_if_no_acl && !has_acl
    }

    /// Whether there could be any resource of this type on which the operation is allowed.
    pub fn allows_on_some(
        &self,
        acls: &Acls,
        caller: &Caller,
        operation: Operation,
        kind: ResourceType,
    ) -> bool {
        let is_denied = |allowing: &Acl| {
            let mut applying = acls.applying_to(kind, &allowing.name);
            applying.any(|acl| {
                let is_as_wide = acl.pattern_type == PatternType::Prefixed
                    || allowing.pattern_type == PatternType::Literal
                    || acl.name == WILDCARD;
                acl.permission == Permission::Deny && is_as_wide && acl.covers(caller, operation)
            })
        };
        let is_in_force = |acl: &Acl| {
            acl.permission == Permission::Allow && acl.covers(caller, operation) && !is_denied(acl)
        };
        // No ACL has the empty name, so it stands for a resource that only wildcards apply to.
        self.allows(acls, caller, operation, kind, "") || acls.of_type(kind).any(is_in_force)
    }
}

impl Acl {
    fn covers(&self, caller: &Caller, operation: Operation) -> bool {
        let is_host = |host: IpAddr| host.to_canonical() == caller.host.to_canonical();
        (self.principal == caller.principal.as_str() || self.principal == EVERY_USER)
            && (self.host == WILDCARD || self.host.parse().is_ok_and(is_host))
            && self.covers_operation(operation)
    }

    /// Allowing a change allows looking too, but denying it does not deny that.
    fn covers_operation(&self, wanted: Operation) -> bool {
        use Operation::*;
        let is_implied = matches!(
            (self.operation, wanted),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        );
        [All, wanted].contains(&self.operation)
            || is_implied && self.permission == Permission::Allow
    }
}
