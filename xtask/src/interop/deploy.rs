//! The ways to start Moldau that other people's tests rely on.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::check::{PATIENCE, eventually, same};
use super::{Suite, setup, walk_through};
use crate::command::{Process, Run};
use crate::paths;
use crate::server::{Program, free_address};

pub(super) fn add(suite: &mut Suite, moldau: &Program) {
    let mut add = |name: &str, test: fn(&Program) -> Result<()>| {
        let moldau = moldau.clone();
        suite.add_standalone(name, move || test(&moldau));
    };
    add("docs::readme", |moldau| walk_through::run(moldau, "README.md"));
    add("docs::tutorial", |moldau| walk_through::run(moldau, "docs/tutorial.md"));
    add("deploy::container", starts_as_testcontainers_does);
    add("deploy::junit", passes_the_junit_example);
}

/// A `PATH` on which it is `moldau`.
fn path_with(moldau: &Program, directory: &Path) -> Result<OsString> {
    std::os::unix::fs::symlink(moldau.command()?.get_program(), directory.join("moldau"))?;
    let usual = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([directory.into()].into_iter().chain(env::split_paths(&usual)))?)
}

/// With the variables that it sets for `apache/kafka`, but on free ports of loopback.
fn starts_as_testcontainers_does(moldau: &Program) -> Result<()> {
    let (outer, inner, quorum) = (free_address()?, free_address()?, free_address()?);
    let directory = tempfile::tempdir()?;
    let variables = format!(
        "CLUSTER_ID=4L6g3nShT-eMCtK--X86sw
        KAFKA_NODE_ID=1
        KAFKA_PROCESS_ROLES=broker,controller
        KAFKA_LISTENERS=PLAINTEXT://{outer},BROKER://{inner},CONTROLLER://{quorum}
        KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{outer},BROKER://{inner}
        KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
        KAFKA_INTER_BROKER_LISTENER_NAME=BROKER
        KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
        KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:{}
        KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1
        KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1
        KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1
        KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1
        KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807
        KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
        LISTEN_HOST=127.0.0.1",
        quorum.port()
    );
    let mut script = Command::new(paths::root().join("deploy/docker/run"));
    script.env_clear().envs(variables.split_whitespace().filter_map(|it| it.split_once('=')));
    script.env("PATH", path_with(moldau, directory.path())?).current_dir(&directory);
    let mut node = Process::spawn(script.arg("--set=admin.listeners="))?;
    eventually(|| {
        let is_ready = node.stdout().contains("Transitioning from RECOVERY to RUNNING");
        ensure!(is_ready, node.failure("has not said that it runs"));
        Ok(())
    })?;
    let kcat = |flags: &str, input: &[u8]| {
        let flags = format!("-b {outer} -t greetings {flags}");
        setup::kcat()?.args(flags.split(' ')).run_with_input(input, PATIENCE)
    };
    kcat("-P", b"hello\n")?;
    same(kcat("-C -e -q", b"")?, "hello\n")?;
    // A container's signal goes to this process alone.
    node.signal(Signal::TERM)?;
    node.finish(PATIENCE).map(drop)
}

/// In a copy, so that the source tree stays clean.
fn passes_the_junit_example(moldau: &Program) -> Result<()> {
    let (directory, example) = (tempfile::tempdir()?, paths::root().join("examples/junit"));
    fs::copy(example.join("pom.xml"), directory.path().join("pom.xml"))?;
    std::os::unix::fs::symlink(example.join("src"), directory.path().join("src"))?;
    let mut maven = Command::new("mvn");
    setup::start_jvm_quickly(&mut maven);
    maven.args(["--batch-mode", "test"]).env("PATH", path_with(moldau, directory.path())?);
    let report = maven.current_dir(&directory).run(Duration::from_secs(600))?;
    report.contains("Tests run: 1, Failures: 0, Errors: 0").then_some(()).context(report)
}
