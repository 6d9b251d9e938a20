//! The command line. Each subcommand has a file; start at `serve.rs`.

mod logging;
mod process;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An event streaming platform that speaks Apache Kafka's protocol
#[derive(Parser)]
#[command(name = "moldau", version)]
enum Command {
    /// Run a node
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = logging::start().and_then(|()| match command {
        Command::Serve(args) => serve::run(args),
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // If even this cannot be written, the exit status still tells.
    let _ = writeln!(std::io::stderr(), "error: {}", one_line(&error));
    ExitCode::FAILURE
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
