//! The controller's decisions, each committed to a cluster that exists only in memory.

mod acls;
mod client_quotas;
mod cluster;
mod configs;
mod create_topics;
mod disks;
mod elections;
mod grow_and_delete;
mod health;
mod moves;
mod nodes;
mod placement;
mod replay;
mod users;
