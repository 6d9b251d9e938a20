//! The controller's decisions, each committed to a cluster that exists only in memory.

mod brokers;
mod cluster;
mod configs;
mod create_topics;
mod grow_and_delete;
mod replay;
