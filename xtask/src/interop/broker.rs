//! The broker that the tests share, and one test's view of it.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::target::Target;
use crate::connection::Connection;
use crate::server::{Program, Server};
use crate::topic::Topic;

/// These only shorten waits.
const SETTINGS: &[(&str, &str)] =
    &[("group.initial.rebalance.delay.ms", "0"), ("log.cleaner.backoff.ms", "100")];

/// Started on first use and kept between tests, because Kafka is slow to start.
pub(super) struct SharedBroker {
    program: Program,
    idle: Option<Server>,
}

impl SharedBroker {
    pub(super) fn new(program: Program) -> Self {
        Self { program, idle: None }
    }

    /// Runs a test. If it fails, the broker's log joins the error and the next gets a fresh broker.
    pub(super) fn lend(
        &mut self,
        topic: String,
        test: impl FnOnce(&mut Broker) -> Result<()>,
    ) -> Result<()> {
        let server = self.idle.take().map_or_else(|| Server::start(&self.program, SETTINGS), Ok)?;
        let mut broker = Broker { server, topic };
        test(&mut broker).map_err(|error| broker.server.add_log_to(error))?;
        self.idle = Some(broker.server);
        Ok(())
    }
}

/// A running broker, lent to one test.
pub(super) struct Broker {
    pub(super) server: Server,
    /// A name that no other test uses, for the test's topic and for its group.
    pub(super) topic: String,
}

impl Target for Broker {
    fn bootstrap(&self) -> String {
        self.server.address().to_string()
    }

    fn topic(&self) -> &str {
        &self.topic
    }
}

impl Broker {
    /// Creates the test's topic.
    pub(super) fn create_topic(&self, partitions: u32, configs: &[(&str, &str)]) -> Result<()> {
        let mut connection = Connection::open(self.server.address())?;
        Topic::create(&mut connection, &self.topic, partitions.try_into()?, configs).map(drop)
    }

    /// The `.log` files of one partition of the test's topic, oldest first.
    pub(super) fn segments(&self, partition: u32) -> Result<Vec<PathBuf>> {
        let dir = self.server.data_dir().join(format!("{}-{partition}", self.topic));
        let mut files = Vec::new();
        for entry in dir.read_dir().map_err(|e| anyhow!("cannot list {}: {e}", dir.display()))? {
            files.push(entry?.path());
        }
        files.retain(|file| file.extension() == Some(OsStr::new("log")));
        files.sort();
        Ok(files)
    }
}
