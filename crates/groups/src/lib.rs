//! Group membership and committed offsets. Start at [`Shard`].
//!
//! Knows nothing of sockets, files or the system clock: a request and the time go in, and
//! [`Effects`] come out. State is of two kinds, kept apart:
//!
//! - What survives a failover is in `store`, and changes only by replaying the `records` of
//!   `__consumer_offsets`: offsets, and each group's last completed generation.
//! - A rebalance in progress, parked requests and session deadlines are in `classic`. A new
//!   coordinator starts them afresh from the stored generations.
//!
//! `offsets` and `admin` serve groups of any kind, and ask the membership protocol only what
//! they must: who may commit, what is subscribed, whether the group is empty.

mod admin;
mod classic;
mod config;
mod context;
mod deadlines;
mod effects;
mod offsets;
mod placement;
mod records;
mod shard;
mod store;
#[cfg(test)]
mod tests;

pub use classic::Client;
pub use config::Config;
pub use effects::{Effects, Reply};
pub use offsets::{TopicInfo, TopicLookup};
pub use placement::partition_for;
pub use records::{Record, ReplayError};
pub use shard::Shard;
