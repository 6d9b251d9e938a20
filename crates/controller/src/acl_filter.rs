//! Which ACLs a filter of DescribeAcls or DeleteAcls means.

use moldau_auth::acl::{Acl, Acls, Operation, PatternType, Permission, ResourceType};
use moldau_wire::messages::DescribeAclsRequest;

use crate::Refusal;
use crate::acls::word;

/// In place of any of an ACL's words.
const ANY: i8 = 1;
/// In place of a pattern type: every pattern that applies to the resource of that name.
const MATCH: i8 = 2;

/// `None` matches everything. Principals and hosts are compared as text, so `*` finds only `*`.
pub(crate) struct AclFilter<'a> {
    resource_type: Option<ResourceType>,
    pattern_type: Option<PatternType>,
    name: Option<&'a str>,
    includes_wider_patterns: bool,
    principal: Option<&'a str>,
    host: Option<&'a str>,
    operation: Option<Operation>,
    permission: Option<Permission>,
}

impl<'a> AclFilter<'a> {
    pub(crate) fn parse(filter: &'a DescribeAclsRequest) -> Result<Self, Refusal> {
        let includes_wider_patterns = filter.pattern_type == MATCH;
        let pattern_type = if includes_wider_patterns { ANY } else { filter.pattern_type };
        Ok(Self {
            resource_type: any_or("resource type", filter.resource_type, ResourceType::from_code)?,
            pattern_type: any_or("pattern type", pattern_type, PatternType::from_code)?,
            name: filter.resource_name.as_deref(),
            includes_wider_patterns,
            principal: filter.principal.as_deref(),
            host: filter.host.as_deref(),
            operation: any_or("operation", filter.operation, Operation::from_code)?,
            permission: any_or("permission", filter.permission, Permission::from_code)?,
        })
    }

    /// In order.
    pub(crate) fn select<'s>(&self, acls: &'s Acls) -> Vec<&'s Acl> {
        let Some(name) = self.name else {
            return acls.iter().filter(|acl| self.matches_but_for_name(acl)).collect();
        };
        let applying = ResourceType::VALUES.iter().flat_map(|&kind| acls.applying_to(kind, name));
        let named = applying.filter(|acl| self.includes_wider_patterns || acl.name == name);
        let mut found: Vec<_> = named.filter(|acl| self.matches_but_for_name(acl)).collect();
        found.sort();
        // The name `*` applies twice: as itself and as the wildcard.
        found.dedup();
        found
    }

    fn matches_but_for_name(&self, acl: &Acl) -> bool {
        self.resource_type.is_none_or(|it| it == acl.resource_type)
            && self.pattern_type.is_none_or(|it| it == acl.pattern_type)
            && self.operation.is_none_or(|it| it == acl.operation)
            && self.permission.is_none_or(|it| it == acl.permission)
            && self.principal.is_none_or(|it| it == acl.principal)
            && self.host.is_none_or(|it| it == acl.host)
    }
}

fn any_or<T>(what: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<Option<T>, Refusal> {
    (code != ANY).then(|| word(what, code, parse)).transpose()
}
