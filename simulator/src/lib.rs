//! A cluster on one thread and a virtual clock, in which a seed decides everything. Start at
//! [`run`], then at `world.rs`.
//!
//! The controller, replicas, logs and coordinators are the production ones. `broker` plays the part
//! of `moldau-broker` around them, and `quorum` that of `moldau-quorum`.
//!
//! Internal to Moldau: its API is not promised.

mod broker;
mod catalog;
mod clients;
mod faults;
mod history;
mod ledger;
mod network;
mod operator;
mod outcome;
mod plan;
mod planted;
mod quorum;
mod recovery;
mod roster;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use outcome::{Breach, Outcome, Tally, Violation};
pub use planted::Bug;

use crate::world::World;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Keep a line of text for each thing that happens.
    pub trace: bool,
    pub bug: Option<Bug>,
}

/// Founds a cluster, loads it under faults, lets it recover, and reads everything back.
pub fn run(seed: u64, options: Options) -> Outcome {
    let mut world = World::new(seed, options);
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| world.run())) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        world.fail(Breach::Failure, format!("panic: {text}"));
    }
    world.into_outcome()
}
