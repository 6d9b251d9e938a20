//! The two brokers: how each is obtained, configured and started.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use super::free_address;
use crate::command::Run;
use crate::{cargo, kafka};

/// What `kafka-server-start.sh` gives the JVM, so that Kafka is measured as it ships.
const KAFKA_JVM_OPTIONS: &[&str] = &[
    "-Xms1G",
    "-Xmx1G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
];
const KAFKA_CLUSTER_ID: &str = "bW9sZGF1LXh0YXNrLW9uZQ";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Debug,
    Release,
}

/// A broker that a [`Server`](super::Server) can run.
#[derive(Clone, PartialEq)]
pub(crate) enum Program {
    /// Moldau, by the absolute path of its binary.
    Moldau(PathBuf),
    Kafka,
}

impl Program {
    /// Builds Moldau from the working tree, with Cargo's progress on the terminal.
    pub(crate) fn build_moldau(profile: Profile) -> Result<Self> {
        let release = (profile == Profile::Release).then_some("--release");
        cargo::build(["--package", "moldau"].into_iter().chain(release)).map(Self::Moldau)
    }

    /// A Moldau that is built already.
    pub(crate) fn moldau_at(binary: &Path) -> Result<Self> {
        let found = binary.canonicalize();
        Ok(Self::Moldau(found.with_context(|| format!("no Moldau at {}", binary.display()))?))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Moldau(_) => "Moldau",
            Self::Kafka => "Kafka",
        }
    }

    pub(super) fn exit_code_after_sigterm(&self) -> i32 {
        match self {
            Self::Moldau(_) => 0,
            Self::Kafka => 128 + 15, // The JVM's way to say that it obeyed.
        }
    }

    /// Does what must precede the first start, and returns the command for every start.
    pub(super) fn prepare(
        &self,
        data_dir: &Path,
        address: SocketAddr,
        settings: &[(&str, &str)],
    ) -> Result<Command> {
        match self {
            Self::Moldau(binary) => Ok(moldau_command(binary, data_dir, address, settings)),
            Self::Kafka => prepare_kafka(data_dir, address, settings),
        }
    }
}

fn moldau_command(
    binary: &Path,
    data_dir: &Path,
    address: SocketAddr,
    settings: &[(&str, &str)],
) -> Command {
    let mut moldau = Command::new(binary);
    moldau.arg("serve").arg("--data-dir").arg(data_dir);
    moldau.arg("--set").arg(format!("listeners=PLAINTEXT://{address}"));
    for (key, value) in settings {
        moldau.arg("--set").arg(format!("{key}={value}"));
    }
    // Moldau would take these for settings.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("MOLDAU_") || text.starts_with("KAFKA_") {
            moldau.env_remove(name);
        }
    }
    moldau
}

fn prepare_kafka(
    data_dir: &Path,
    address: SocketAddr,
    settings: &[(&str, &str)],
) -> Result<Command> {
    let controller = free_address()?;
    let mut properties = format!(
        "process.roles=broker,controller\n\
         node.id=1\n\
         log.dirs={}\n\
         listeners=PLAINTEXT://{address},CONTROLLER://{controller}\n\
         controller.listener.names=CONTROLLER\n\
         controller.quorum.voters=1@{controller}\n",
        data_dir.display()
    );
    // Kafka's internal topics otherwise wait for three brokers.
    for topic in ["offsets.topic", "transaction.state.log", "share.coordinator.state.topic"] {
        properties += &format!("{topic}.replication.factor=1\n");
    }
    for topic in ["transaction.state.log", "share.coordinator.state.topic"] {
        properties += &format!("{topic}.min.isr=1\n");
    }
    for (key, value) in settings {
        properties += &format!("{key}={value}\n");
    }
    let file = data_dir.with_file_name("server.properties");
    fs::write(&file, properties)?;

    kafka::tool("storage")?
        .args(["format", "--cluster-id", KAFKA_CLUSTER_ID, "--config"])
        .arg(&file)
        .run(Duration::from_secs(120))?;
    let mut broker = kafka::java(&kafka::classpath()?);
    broker.args(KAFKA_JVM_OPTIONS).arg("kafka.Kafka").arg(file);
    Ok(broker)
}
