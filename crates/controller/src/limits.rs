//! How much metadata may be asked for. A request of a few bytes can name any number of partitions,
//! and each costs memory on every broker and a directory on some.

use crate::Refusal;
use crate::refusal::refuse;

/// The most partitions that one request may add, over all its topics. Kafka's limit is the same.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;

pub const MAX_PARTITIONS_PER_CLUSTER: usize = 200_000;

/// Settings outlive their group, so nothing else bounds them.
pub const MAX_CONFIGURED_GROUPS: usize = 10_000;

pub const MAX_CONFIGURED_GROUP_ID_BYTES: usize = 1024;

pub const MAX_ACLS: usize = 100_000;

pub const MAX_USERS: usize = 50_000;

pub const MAX_QUOTA_ENTITIES: usize = 50_000;

/// The most ACLs, credentials or quota entities that one request may change.
pub const MAX_CHANGES_PER_REQUEST: usize = 10_000;

/// Of one DeleteAcls request. Each may have to look at every ACL.
pub const MAX_ACL_FILTERS: usize = 1000;

/// Of a user, a principal, a client id with a quota, and the resource in an ACL.
pub const MAX_NAME_BYTES: usize = 1024;

pub const MAX_SALT_BYTES: usize = 256;

pub(crate) fn check_request_size(added: impl Iterator<Item = usize>) -> Result<(), Refusal> {
    let total = added.fold(0, usize::saturating_add);
    if total > MAX_PARTITIONS_PER_REQUEST {
        refuse!(
            POLICY_VIOLATION,
            "one request may add {MAX_PARTITIONS_PER_REQUEST} partitions, and this one adds {total}; \
             send several requests, growing a large topic in steps"
        );
    }
    Ok(())
}

pub(crate) fn check_cluster_size(existing: usize, added: usize) -> Result<(), Refusal> {
    if existing.saturating_add(added) > MAX_PARTITIONS_PER_CLUSTER {
        refuse!(
            POLICY_VIOLATION,
            "the cluster has {existing} of at most {MAX_PARTITIONS_PER_CLUSTER} partitions, so \
             {added} more do not fit; ask for fewer, or delete unused topics"
        );
    }
    Ok(())
}

pub(crate) fn check_change_count(count: usize, things: &str) -> Result<(), Refusal> {
    if count > MAX_CHANGES_PER_REQUEST {
        refuse!(
            POLICY_VIOLATION,
            "one request may change {MAX_CHANGES_PER_REQUEST} {things}, and this one has {count}; \
             send several requests"
        );
    }
    Ok(())
}

/// Whether one more fits.
pub(crate) fn check_room(existing: usize, limit: usize, things: &str) -> Result<(), Refusal> {
    if existing >= limit {
        refuse!(POLICY_VIOLATION, "a cluster holds at most {limit} {things}; delete unused ones");
    }
    Ok(())
}

pub(crate) fn check_name_size(what: &str, name: &str) -> Result<(), Refusal> {
    if name.len() > MAX_NAME_BYTES {
        refuse!(
            POLICY_VIOLATION,
            "{what} may have {MAX_NAME_BYTES} bytes, and this one has {}; choose a shorter one",
            name.len()
        );
    }
    Ok(())
}
