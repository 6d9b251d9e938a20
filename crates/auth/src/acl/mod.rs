//! Access control lists, with Kafka's rules. Start at [`Policy::allows`].

mod policy;
mod set;
#[cfg(test)]
mod tests;
mod words;

pub use policy::{Caller, Policy};
pub use set::Acls;
pub use words::{Operation, PatternType, Permission, ResourceType};

/// As a literal name, a host or a user's name, it stands for all.
pub const WILDCARD: &str = "*";
/// The name of the one resource of type [`ResourceType::Cluster`].
pub const CLUSTER: &str = "kafka-cluster";

/// Allows or denies a principal, from a host, an operation on the resources that a pattern names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: String,
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}
