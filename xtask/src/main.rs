//! The project's own tasks, run as `cargo xtask`. Start at [`interop`], [`chaos`], [`soak`], [`bench`] or [`dist`].
//!
//! The other modules serve these: they fetch Kafka, run programs, start brokers and talk to them.

mod bench;
mod cargo;
mod chaos;
mod cluster;
mod command;
mod connection;
mod dist;
mod http;
mod interop;
mod kafka;
mod kill_loop;
mod maven;
mod paths;
mod server;
mod services;
mod soak;
mod topic;
mod worker;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Test Moldau with real clients and tools, fetching what they need
    Interop(interop::Args),
    /// Crash, freeze, wipe and partition a cluster under load, and check that nothing is lost (needs root)
    Chaos(chaos::Args),
    /// Measure Moldau beside Apache Kafka, in one run
    Bench(bench::Args),
    /// Run the whole platform on three nodes through restarts, and check that memory and descriptors stay flat
    Soak(soak::Args),
    /// Pack a release into an archive, and run the demo from it
    Dist(dist::Args),
}

fn main() -> anyhow::Result<()> {
    // Some tasks open thousands of connections.
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    match Task::parse() {
        Task::Interop(args) => interop::run(args),
        Task::Chaos(args) => chaos::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Soak(args) => soak::run(args),
        Task::Dist(args) => dist::run(args),
    }
}
