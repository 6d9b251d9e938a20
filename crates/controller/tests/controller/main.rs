//! The controller's decisions, each committed to a cluster that exists only in memory.

mod cluster;
mod configs;
mod create_topics;
mod elections;
mod grow_and_delete;
mod health;
mod moves;
mod nodes;
mod placement;
mod replay;
