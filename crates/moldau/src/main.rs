//! The command line. Each subcommand has a file; start at `serve.rs`.

mod acl;
mod arguments;
mod bench;
mod cluster;
mod connect;
mod connector;
mod consume;
mod demo;
mod doctor;
mod group;
mod interrupt;
mod log;
mod logging;
mod migrate;
mod moves;
mod output;
mod process;
mod produce;
mod quota;
mod rate;
mod schema;
mod serve;
mod sql;
mod streams;
mod topic;
mod user;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An event streaming platform that speaks Apache Kafka's protocol
#[derive(Parser)]
#[command(name = "moldau", version)]
enum Command {
    /// Run a node
    Serve(serve::Args),
    /// Run a node with a living pipeline to look at, and keep nothing
    Demo(demo::Args),
    /// Create, inspect, change and delete topics
    Topic(topic::Args),
    /// Write lines from standard input or a file to a topic
    Produce(produce::Args),
    /// Print the records of a topic
    Consume(consume::Args),
    /// Inspect, reset and delete consumer groups
    Group(group::Args),
    /// Register, check, show and delete schemas
    Schema(schema::Args),
    /// Create, watch and steer connectors
    Connector(connector::Args),
    /// Run streaming SQL, in a shell or from a script, or test it
    Sql(sql::Args),
    /// Reset an application of the streams library
    Streams(streams::Args),
    /// Look at the cluster, operate it, or run one on this machine
    Cluster(cluster::Args),
    /// Copy a live Kafka cluster into this one, with identical offsets
    Migrate(migrate::Args),
    /// Create and delete users, and change their passwords
    User(user::Args),
    /// Say who may do what
    Acl(acl::Args),
    /// Limit the rates of users and clients
    Quota(quota::Args),
    /// Check a node's settings, listeners, disk, certificates and quorum, also while it is down
    Doctor(doctor::Args),
    /// Measure how fast records are written and read
    Bench(bench::Args),
    /// Read, check and repair segment files, without a broker
    Log(log::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let typed: Vec<_> = std::env::args_os().collect();
    if let Some(advice) = arguments::advice_on_zookeeper(&typed) {
        return fail(&advice);
    }
    let command = Command::parse_from(arguments::reorder(&Command::command(), typed));
    let is_node = matches!(command, Command::Serve(_) | Command::Demo(_));
    let outcome = logging::start().and_then(|()| match command {
        Command::Serve(args) => serve::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Topic(args) => block_on(topic::run(args)),
        Command::Produce(args) => block_on(produce::run(args)),
        Command::Consume(args) => block_on(consume::run(args)),
        Command::Group(args) => block_on(group::run(args)),
        Command::Schema(args) => block_on(schema::run(args)),
        Command::Connector(args) => block_on(connector::run(args)),
        Command::Sql(args) => sql::run(args),
        Command::Streams(args) => block_on(streams::run(args)),
        Command::Cluster(args) => block_on(cluster::run(args)),
        Command::Migrate(args) => block_on(migrate::run(args)),
        Command::User(args) => block_on(user::run(args)),
        Command::Acl(args) => block_on(acl::run(args)),
        Command::Quota(args) => block_on(quota::run(args)),
        Command::Doctor(args) => block_on(doctor::run(args)),
        Command::Bench(args) => block_on(bench::run(args)),
        Command::Log(args) => log::run(&args),
        Command::Completions { shell } => print_completions(shell),
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !is_node && is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    fail(&one_line(&error))
}

fn fail(message: &str) -> ExitCode {
    // If even this cannot be written, the exit status still tells.
    let _ = writeln!(io::stderr(), "error: {}", output::printable(message));
    ExitCode::FAILURE
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // Dropping it would wait for a read of standard input or a name lookup.
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Through memory, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "moldau", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// The reader has seen enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// An error and its causes, leaving out those that it already quotes.
fn one_line(error: &anyhow::Error) -> String {
    let mut line = error.to_string();
    for cause in error.chain().map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}
