//! A Connect worker, Moldau's or Apache Kafka's, as a process apart from its brokers.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;

use crate::cluster::poll;
use crate::command::Process;
use crate::http::Api;
use crate::kafka;
use crate::server::{Program, free_address};

/// Both read this file. Past the converters, it only shortens waits.
const SETTINGS: &str = "\
    group.id=workers\n\
    key.converter=org.apache.kafka.connect.storage.StringConverter\n\
    value.converter=org.apache.kafka.connect.storage.StringConverter\n\
    offset.flush.interval.ms=1000\n\
    consumer.session.timeout.ms=6000\n\
    scheduled.rebalance.max.delay.ms=0\n\
    plugin.discovery=service_load\n";

/// What `connect-distributed.sh` gives the JVM.
const JVM_OPTIONS: [&str; 2] = ["-Xms256M", "-Xmx2G"];

/// Dropping it kills it.
pub(crate) struct Worker {
    pub(crate) api: Api,
    pub(crate) process: Process,
    command: Command,
}

impl Worker {
    /// It runs in `dir`, and has these lines in its file too.
    pub(crate) fn start(
        program: &Program,
        bootstrap: &str,
        dir: &Path,
        lines: &str,
    ) -> Result<Self> {
        let (address, replicas) = (free_address()?, bootstrap.split(',').count());
        let mut settings = format!(
            "bootstrap.servers={bootstrap}\nlisteners=http://{address}\n{SETTINGS}{lines}\n"
        );
        for store in ["config", "offset", "status"] {
            settings += &format!("{store}.storage.topic=connect-{store}\n");
            settings += &format!("{store}.storage.replication.factor={replicas}\n");
        }
        let file = dir.join(format!("worker-{}.properties", address.port()));
        fs::write(&file, settings)?;
        let mut command;
        if *program == Program::Kafka {
            command = kafka::java(&kafka::connect_classpath()?);
            command.args(JVM_OPTIONS).arg(kafka::WORKER_LAUNCHER);
        } else {
            command = program.command()?;
            command.args(["serve", "--set=admin.listeners=", "--config"]);
        }
        let process = Process::spawn(command.arg(file).current_dir(dir))?;
        let worker = Self { api: Api::at(address)?, process, command };
        worker.explain(poll(|| worker.api.get("/health")))?;
        Ok(worker)
    }

    /// `kill -9`, and the same command again.
    pub(crate) fn crash(&mut self) -> Result<()> {
        self.process.kill()?;
        self.relaunch()
    }

    pub(crate) fn relaunch(&mut self) -> Result<()> {
        self.process = Process::spawn(&mut self.command)?;
        self.explain(poll(|| self.api.get("/health"))).map(drop)
    }

    pub(crate) fn put(&self, name: &str, config: &Value) -> Result<()> {
        self.api
            .json(Method::PUT, &format!("/connectors/{name}/config"), config.to_string())
            .map(drop)
    }

    /// Adds its log to an error.
    pub(crate) fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.process.failure(&format!("is the worker: {error:#}")))
    }
}
