//! The project's own tasks, run as `cargo xtask`. Start at [`interop`], [`chaos`] or [`bench`].
//!
//! The other modules serve these: they fetch Kafka, run programs, start brokers and talk to them.

mod bench;
mod cargo;
mod chaos;
mod cluster;
mod command;
mod connection;
mod http;
mod interop;
mod kafka;
mod kill_loop;
mod maven;
mod paths;
mod server;
mod services;
mod topic;
mod worker;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Test Moldau with real clients and tools, fetching what they need
    Interop(interop::Args),
    /// Crash, freeze, wipe and partition a cluster under load, and check that nothing is lost (needs root)
    Chaos(chaos::Args),
    /// Measure Moldau beside Apache Kafka, in one run
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Interop(args) => interop::run(args),
        Task::Chaos(args) => chaos::run(args),
        Task::Bench(args) => bench::run(args),
    }
}
