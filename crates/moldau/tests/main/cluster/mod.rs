//! Several nodes in this process. `probe.rs` asks single brokers, and `load.rs` is an application.

mod admin;
mod backup;
mod damage;
mod elections;
mod failover;
mod growth;
mod load;
mod membership;
pub(crate) mod probe;
mod replication;
mod transactions;
