//! The controller's decisions. Start at [`Proposal`], then at [`create_topics`]; each request has
//! its own file.
//!
//! Knows nothing of sockets, files or clocks, and changes nothing: a decision takes effect when its
//! records are committed and replayed into the [`Image`](moldau_metadata::Image). So the caller
//! must decide one request at a time, each on an image that holds all the earlier ones.

mod alter_configs;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod duplicates;
mod limits;
mod placement;
mod producer_ids;
mod refusal;
mod register_broker;

use moldau_metadata::MetadataRecord;

pub use alter_configs::{alter_configs, incremental_alter_configs};
pub use create_partitions::create_partitions;
pub use create_topics::create_topics;
pub use delete_topics::delete_topics;
pub use limits::{MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_REQUEST};
pub use producer_ids::allocate_producer_ids;
pub use refusal::{Refusal, Reply};
pub use register_broker::{Registration, register_broker};

/// A decision: records to commit as one batch, and the reply that is true once they are.
#[derive(Debug)]
#[must_use]
pub struct Proposal<R> {
    /// Empty if nothing changes, and then there is nothing to commit.
    pub records: Vec<MetadataRecord>,
    pub reply: R,
}
