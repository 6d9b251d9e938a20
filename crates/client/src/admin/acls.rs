//! Access control lists: who may do what.

use std::fmt;

use moldau_auth::acl::{CLUSTER, WILDCARD};
use moldau_wire::messages::{
    AclCreation, AclEntry, CreateAclsRequest, DeleteAclsRequest, DeletedAcl, DescribeAclsRequest,
};

use super::{Admin, Operation, PatternType, Permission, ResourceType, check};
use crate::{Error, ErrorKind, Result};

/// As many filters as Moldau takes in one request.
const PER_REQUEST: usize = 1000;
const ANY: i8 = 1;
const MATCH: i8 = 2;

/// The resources that an ACL is about. The literal name `*` stands for all of a kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ResourcePattern {
    /// Topics, groups and so on.
    pub kind: ResourceType,
    /// A whole name, or the start of one.
    pub name: String,
    /// Which of the two.
    pub pattern_type: PatternType,
}

impl ResourcePattern {
    /// The one resource with this name.
    pub fn literal(kind: ResourceType, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), pattern_type: PatternType::Literal }
    }

    /// Every resource whose name starts with `prefix`.
    pub fn prefixed(kind: ResourceType, prefix: impl Into<String>) -> Self {
        Self { kind, name: prefix.into(), pattern_type: PatternType::Prefixed }
    }

    /// The cluster itself.
    pub fn cluster() -> Self {
        Self::literal(ResourceType::Cluster, CLUSTER)
    }
}

/// Allows or denies a principal an operation on some resources.
///
/// ```
/// use moldau_client::admin::{Acl, AclFilter, Admin, Operation, ResourcePattern, ResourceType};
///
/// # #[tokio::main] async fn main() -> moldau_client::Result<()> {
/// # let acls_on = [("authorizer.class.name", "standard"), ("super.users", "User:ANONYMOUS")];
/// # let node = moldau_testkit::TestNode::start_with(&acls_on);
/// # let admin = Admin::new(&moldau_client::Client::connect(node.bootstrap_servers()).await?);
/// let shop = ResourcePattern::prefixed(ResourceType::Topic, "shop.");
/// let acls = [Acl::allow("User:alice", Operation::Read, shop)];
/// admin.create_acls(&acls).await?;
///
/// let on_orders = AclFilter::all().applying_to(ResourceType::Topic, "shop.orders");
/// assert_eq!(admin.list_acls(&on_orders).await?, acls);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Acl {
    /// What it is about.
    pub resource: ResourcePattern,
    /// Such as `User:alice`, or `User:*` for everybody.
    pub principal: String,
    /// The IP address that the principal connects from, or `*` for any.
    pub host: String,
    /// What is allowed or denied.
    pub operation: Operation,
    /// Which of the two.
    pub permission: Permission,
}

impl Acl {
    /// From any host.
    pub fn allow(
        principal: impl Into<String>,
        operation: Operation,
        resource: ResourcePattern,
    ) -> Self {
        let (principal, host) = (principal.into(), WILDCARD.into());
        Self { resource, principal, host, operation, permission: Permission::Allow }
    }

    /// From any host. It wins over every ACL that allows.
    pub fn deny(
        principal: impl Into<String>,
        operation: Operation,
        resource: ResourcePattern,
    ) -> Self {
        Self { permission: Permission::Deny, ..Self::allow(principal, operation, resource) }
    }

    /// Narrows it to connections from this IP address.
    #[must_use]
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: host.into(), ..self }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, principal, host, operation, permission } = self;
        let ResourcePattern { kind, name, pattern_type } = resource;
        write!(f, "{permission} {operation} to {principal} from {host} ")?;
        write!(f, "on {pattern_type} {kind} {name:?}")
    }
}

/// Chooses ACLs. Principals, hosts and operations must be equal: `User:*` finds only `User:*`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct AclFilter(DescribeAclsRequest);

impl AclFilter {
    /// Every ACL. The other methods narrow it.
    pub fn all() -> Self {
        Self(DescribeAclsRequest {
            resource_type: ANY,
            resource_name: None,
            pattern_type: ANY,
            principal: None,
            host: None,
            operation: ANY,
            permission: ANY,
        })
    }

    /// Those about resources of this kind.
    pub fn kind(mut self, kind: ResourceType) -> Self {
        self.0.resource_type = kind as i8;
        self
    }

    /// Those with exactly this pattern.
    pub fn resource(mut self, pattern: ResourcePattern) -> Self {
        (self.0.resource_name, self.0.pattern_type) =
            (Some(pattern.name), pattern.pattern_type as i8);
        self.kind(pattern.kind)
    }

    /// Those that bear on one resource: by its name, by a prefix of that, or by `*`.
    pub fn applying_to(mut self, kind: ResourceType, name: impl Into<String>) -> Self {
        (self.0.resource_name, self.0.pattern_type) = (Some(name.into()), MATCH);
        self.kind(kind)
    }

    /// Those for this principal.
    pub fn principal(mut self, principal: impl Into<String>) -> Self {
        self.0.principal = Some(principal.into());
        self
    }

    /// Those for this host.
    pub fn host(mut self, host: impl Into<String>) -> Self {
        self.0.host = Some(host.into());
        self
    }

    /// Those for this operation.
    pub fn operation(mut self, operation: Operation) -> Self {
        self.0.operation = operation as i8;
        self
    }

    /// Those that allow, or those that deny.
    pub fn permission(mut self, permission: Permission) -> Self {
        self.0.permission = permission as i8;
        self
    }
}

/// Chooses exactly that ACL.
impl From<Acl> for AclFilter {
    fn from(Acl { resource, principal, host, operation, permission }: Acl) -> Self {
        let whom = Self::all().principal(principal).host(host);
        whom.resource(resource).operation(operation).permission(permission)
    }
}

impl Admin {
    /// One that exists already is no error. If one is refused, others may have been created.
    /// Without an authorizer, this and the other calls about ACLs fail with `SECURITY_DISABLED`.
    pub async fn create_acls(&self, acls: &[Acl]) -> Result<()> {
        for acls in acls.chunks(PER_REQUEST) {
            let request = CreateAclsRequest { creations: acls.iter().map(creation).collect() };
            let attempt = || async {
                let results = self.controller().await?.call(&request).await?.results;
                acls.iter().zip(results).try_for_each(|(acl, result)| {
                    let doing = format_args!("create the ACL `{acl}`");
                    Error::check(result.error_code, doing, result.error_message.as_deref())
                })
            };
            self.retrying(attempt).await?;
        }
        Ok(())
    }

    /// In order of resource.
    pub async fn list_acls(&self, filter: &AclFilter) -> Result<Vec<Acl>> {
        let attempt = || async {
            let response = self.controller().await?.call(&filter.0).await?;
            check(response.error_code, "list ACLs", response.error_message.as_deref())?;
            Ok(response.resources)
        };
        let mut acls = Vec::new();
        for found in self.retrying(attempt).await? {
            let resource = pattern(found.resource_type, found.resource_name, found.pattern_type)?;
            for entry in found.acls {
                acls.push(acl(resource.clone(), entry)?);
            }
        }
        acls.sort();
        Ok(acls)
    }

    /// Deletes all that any filter chooses, and returns them in order of resource.
    pub async fn delete_acls(&self, filters: &[AclFilter]) -> Result<Vec<Acl>> {
        const DOING: &str = "delete ACLs";
        let mut acls = Vec::new();
        for filters in filters.chunks(PER_REQUEST) {
            let filters = filters.iter().map(|filter| filter.0.clone()).collect();
            let request = DeleteAclsRequest { filters };
            let attempt = || async {
                let mut deleted = Vec::new();
                for result in self.controller().await?.call(&request).await?.results {
                    check(result.error_code, DOING, result.error_message.as_deref())?;
                    deleted.extend(result.acls);
                }
                Ok(deleted)
            };
            for it in self.retrying(attempt).await? {
                check(it.error_code, DOING, it.error_message.as_deref())?;
                let DeletedAcl { principal, host, operation, permission, .. } = it;
                let resource = pattern(it.resource_type, it.resource_name, it.pattern_type)?;
                acls.push(acl(resource, AclEntry { principal, host, operation, permission })?);
            }
        }
        acls.sort();
        acls.dedup();
        Ok(acls)
    }
}

fn creation(acl: &Acl) -> AclCreation {
    AclCreation {
        resource_type: acl.resource.kind as i8,
        resource_name: acl.resource.name.clone(),
        pattern_type: acl.resource.pattern_type as i8,
        principal: acl.principal.clone(),
        host: acl.host.clone(),
        operation: acl.operation as i8,
        permission: acl.permission as i8,
    }
}

fn pattern(kind: i8, name: String, pattern_type: i8) -> Result<ResourcePattern> {
    Ok(ResourcePattern {
        kind: word("resource type", kind, ResourceType::from_code)?,
        name,
        pattern_type: word("pattern type", pattern_type, PatternType::from_code)?,
    })
}

fn acl(resource: ResourcePattern, entry: AclEntry) -> Result<Acl> {
    Ok(Acl {
        resource,
        principal: entry.principal,
        host: entry.host,
        operation: word("operation", entry.operation, Operation::from_code)?,
        permission: word("permission", entry.permission, Permission::from_code)?,
    })
}

/// Leaving such an ACL out would hide a right that somebody has.
fn word<T>(what: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<T> {
    parse(code).ok_or_else(|| {
        let message =
            format!("the broker has an ACL with the unknown {what} {code}; upgrade this client");
        Error::new(ErrorKind::Protocol, message)
    })
}
