//! The real binary, run as a user would run it. `node.rs` starts one, and `client.rs` talks to it.

mod bad_input;
mod cleanup;
mod cli_admin;
mod cli_cluster;
mod cli_groups;
mod cli_log;
mod cli_pipes;
mod client;
mod cluster;
mod crate_layers;
mod data_dir;
mod fetch;
mod groups;
mod node;
mod produce;
mod requests;
mod restarts;
mod signals;
mod start;
