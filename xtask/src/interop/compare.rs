//! Runs `interop/compare`, which puts the same requests to Kafka and to Moldau.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::setup;
use crate::command::Process;
use crate::server::{Program, Server};

/// What `interop/compare/README.md` asks of both brokers.
pub(super) const SETTINGS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.consumer.assignment.interval.ms", "0"),
    ("group.consumer.assignor.offload.enable", "false"),
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "200"),
];
const LIMIT: Duration = Duration::from_secs(900);

pub(super) fn with_kafka(program: &Program) -> Result<()> {
    let reference = Server::start(&Program::Kafka, SETTINGS)?;
    run(&reference, &Server::start(program, SETTINGS)?, &[])
}

pub(super) fn run(reference: &Server, subject: &Server, arguments: &[&str]) -> Result<()> {
    let mut script = setup::bare_python("compare/compare.py")?;
    script.arg("--jar").arg(setup::clients_jar()?).args(arguments);
    if *subject.program() == Program::Kafka {
        script.arg("--both-kafka");
    }
    script.args(["--kafka", &reference.address().to_string()]);
    script.args(["--moldau", &subject.address().to_string()]);

    let mut script = Process::spawn(&mut script)?;
    if !script.wait(LIMIT)?.success() {
        // Every difference matters, so the report is quoted whole.
        return Err(subject.add_log_to(anyhow!(script.stdout() + &script.stderr())));
    }
    Ok(())
}
