//! The two brokers: how each is obtained, configured and started.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::Seat;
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
/// No default port is taken. A later setting overrides these.
const SHARING_THE_HOST: [&str; 6] = [
    "admin.listeners=http://127.0.0.1:0",
    "registry.listeners=",
    "rest.listeners=",
    "connect.listeners=",
    "sql.listeners=",
    "console.listeners=",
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
        let arguments = match profile {
            Profile::Debug => "--workspace --features xtask/share-test-build --bin moldau",
            Profile::Release => "--release --package moldau",
        };
        cargo::build(arguments.split(' ')).map(Self::Moldau)
    }

    /// That binary, or else a release build.
    pub(crate) fn release(binary: Option<&Path>) -> Result<Self> {
        binary.map_or_else(|| Self::build_moldau(Profile::Release), Self::moldau_at)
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

    /// Moldau's command line. Its arguments follow.
    pub(crate) fn command(&self) -> Result<Command> {
        let Self::Moldau(binary) = self else { bail!("only Moldau has this") };
        let mut moldau = Command::new(binary);
        without_inherited_settings(&mut moldau);
        Ok(moldau)
    }

    /// Moldau's services without a broker of their own.
    pub(crate) fn services_for(
        &self,
        broker: SocketAddr,
        settings: &[(&str, &str)],
    ) -> Result<Command> {
        let mut moldau = self.command()?;
        moldau.args(["serve", "--bootstrap-server", &broker.to_string()]);
        moldau.args(SHARING_THE_HOST.map(|it| format!("--set={it}")));
        moldau.args(settings.iter().map(|(key, value)| format!("--set={key}={value}")));
        Ok(moldau)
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
        seat: &Seat,
        voters: &[Seat],
        settings: &[(&str, &str)],
    ) -> Result<Command> {
        let mut lines = match (self, voters) {
            (Self::Moldau(_), [_]) => vec![format!("listeners=PLAINTEXT://{}", seat.address)],
            _ => quorum_settings(seat, voters),
        };
        if *self == Self::Kafka {
            lines.extend(kafka_internal_topic_settings(voters.len()));
        }
        for (key, value) in settings {
            let earlier = lines.iter_mut().rfind(|line| line.starts_with(&format!("{key}=")));
            // A value that begins with a comma adds to a list.
            match earlier.filter(|_| value.starts_with(',')) {
                Some(list) => list.push_str(value),
                None => lines.push(format!("{key}={value}")),
            }
        }
        match self {
            Self::Moldau(binary) => Ok(moldau_command(seat.command(binary), data_dir, &lines)),
            Self::Kafka => {
                ensure!(seat.namespace.is_none(), "only Moldau can run in a network namespace");
                prepare_kafka(data_dir, &lines)
            }
        }
    }
}

fn quorum_settings(seat: &Seat, voters: &[Seat]) -> Vec<String> {
    let voters = Vec::from_iter(voters.iter().map(|it| format!("{}@{}", it.id, it.quorum_address)));
    vec![
        "process.roles=broker,controller".into(),
        format!("node.id={}", seat.id),
        format!("listeners=PLAINTEXT://{},CONTROLLER://{}", seat.address, seat.quorum_address),
        "controller.listener.names=CONTROLLER".into(),
        format!("controller.quorum.voters={}", voters.join(",")),
    ]
}

/// Kafka's internal topics otherwise wait for three brokers.
fn kafka_internal_topic_settings(brokers: usize) -> Vec<String> {
    if brokers >= 3 {
        return Vec::new();
    }
    let mut lines = vec![format!("offsets.topic.replication.factor={brokers}")];
    for topic in ["transaction.state.log", "share.coordinator.state.topic"] {
        lines.push(format!("{topic}.replication.factor={brokers}"));
        lines.push(format!("{topic}.min.isr=1"));
    }
    lines
}

fn moldau_command(mut moldau: Command, data_dir: &Path, settings: &[String]) -> Command {
    without_inherited_settings(&mut moldau).arg("serve").arg("--data-dir").arg(data_dir);
    for setting in SHARING_THE_HOST.into_iter().chain(settings.iter().map(String::as_str)) {
        // A key that begins with dashes is a flag.
        moldau.arg(if setting.starts_with("--") {
            setting.into()
        } else {
            format!("--set={setting}")
        });
    }
    moldau
}

fn without_inherited_settings(moldau: &mut Command) -> &mut Command {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("MOLDAU_") || text.starts_with("KAFKA_") {
            moldau.env_remove(name);
        }
    }
    moldau
}

fn prepare_kafka(data_dir: &Path, settings: &[String]) -> Result<Command> {
    let properties = format!("log.dirs={}\n{}\n", data_dir.display(), settings.join("\n"));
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
