//! The real binary, run as a user would run it. `node.rs` starts one.

mod crate_layers;
mod data_dir;
mod node;
mod signals;
mod start;
