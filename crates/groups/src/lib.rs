//! Group membership and committed offsets. Start at [`Shard`].
//!
//! Knows nothing of sockets, files or the system clock: a request and the time go in, and
//! [`Effects`] come out. State is of two kinds, kept apart:
//!
//! - What survives a failover is in `store`, and changes only by replaying the `records` of
//!   `__consumer_offsets`: offsets, past rebalances, a classic group's last completed generation,
//!   and the members of a group under the consumer protocol.
//! - Deadlines, parked requests and a classic rebalance in progress are `live`. A new coordinator
//!   starts them afresh from the store.
//!
//! `classic` and `consumer` are the two membership protocols, and a group is under one at a time.
//! `offsets`, `history` and `admin` serve groups of any kind, and ask the protocol only what they
//! must: who may commit, what is subscribed, whether the group is empty.
//!
//! Internal to Moldau: its API is not promised.

mod admin;
mod catalog;
mod classic;
mod config;
mod consumer;
mod context;
mod deadlines;
mod effects;
mod history;
mod live;
mod offsets;
mod placement;
mod records;
mod shard;
mod store;
mod tally;
#[cfg(test)]
mod tests;

pub use catalog::{Catalog, Timing};
pub use classic::Client;
pub use config::Config;
pub use consumer::Assignor;
pub use effects::{Effects, Reply};
pub use offsets::{Positions, TopicInfo, TopicLookup};
pub use placement::partition_for;
pub use records::{Record, ReplayError};
pub use shard::Shard;
