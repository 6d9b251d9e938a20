//! The controller's decisions. Start at [`Proposal`], then at [`create_topics`]; each request has
//! its own file. [`Controller`] watches the nodes, and every change of a partition goes through
//! `draft.rs`, which applies the rules in `in_sync.rs`, `election.rs` and `moves.rs`.
//!
//! Knows nothing of sockets, files or clocks, and changes nothing: a decision takes effect when its
//! records are committed and replayed into the [`Image`](moldau_metadata::Image). So the caller
//! must decide one request at a time, each on an image that holds all the earlier ones.
//!
//! Internal to Moldau: its API is not promised.

mod acl_filter;
mod acls;
mod alter_configs;
mod alter_node;
mod change_isr;
mod client_quotas;
mod controller;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod disks;
mod draft;
mod duplicates;
mod elect_leaders;
mod election;
mod findings;
mod health;
mod heartbeat;
mod in_sync;
mod layout;
mod limits;
mod moves;
mod natural_replication;
mod placement;
mod plan_moves;
mod producer_ids;
mod reassignments;
mod recover;
mod refusable;
mod refusal;
mod register;
mod sessions;
mod users;

use moldau_metadata::MetadataRecord;

pub use acls::{create_acls, delete_acls, describe_acls};
pub use alter_configs::{alter_configs, incremental_alter_configs};
pub use alter_node::{alter_node, unregister_broker};
pub use change_isr::change_isr;
pub use client_quotas::{alter_client_quotas, describe_client_quotas};
pub use controller::{Controller, Facts, TICK_MS};
pub use create_partitions::create_partitions;
pub use create_topics::create_topics;
pub use delete_topics::delete_topics;
pub use elect_leaders::elect_leaders;
pub use health::describe_health;
pub use limits::{
    MAX_ACL_FILTERS, MAX_ACLS, MAX_CHANGES_PER_REQUEST, MAX_CONFIGURED_GROUP_ID_BYTES,
    MAX_CONFIGURED_GROUPS, MAX_NAME_BYTES, MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_REQUEST,
    MAX_QUOTA_ENTITIES, MAX_SALT_BYTES, MAX_USERS,
};
pub use plan_moves::plan_moves;
pub use producer_ids::allocate_producer_ids;
pub use reassignments::{alter_reassignments, list_reassignments};
pub use recover::recover;
pub use refusable::Refusable;
pub use refusal::Refusal;
pub use users::{alter_users, describe_users, initial_user, offer_initial_user};

/// A decision: records to commit as one batch, and the reply that is true once they are.
#[derive(Debug)]
#[must_use]
pub struct Proposal<R> {
    /// Empty if nothing changes, and then there is nothing to commit.
    pub records: Vec<MetadataRecord>,
    pub reply: R,
}

impl<R> Proposal<R> {
    pub(crate) fn unchanged(reply: R) -> Self {
        Self { records: Vec::new(), reply }
    }
}
