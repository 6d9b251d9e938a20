//! What a client or a tool is pointed at: one broker, or a cluster.

use std::process::Command;

use anyhow::Result;

use super::setup;
use crate::kafka;

pub(super) trait Target {
    /// A value for `bootstrap.servers`.
    fn bootstrap(&self) -> String;

    /// The name of the test's topic, and of its group.
    fn topic(&self) -> &str;

    /// The same brokers, with another topic.
    fn aim_at(&self, topic: &'static str) -> OtherTopic {
        OtherTopic { bootstrap: self.bootstrap(), topic }
    }

    /// One of Kafka's tools, pointed here. `arguments` is split at spaces.
    fn tool(&self, name: &str, arguments: &str) -> Result<Command> {
        let mut tool = kafka::tool(name)?;
        setup::start_jvm_quickly(&mut tool);
        tool.args(["--bootstrap-server", &self.bootstrap()]).args(arguments.split_whitespace());
        Ok(tool)
    }
}

pub(super) struct OtherTopic {
    pub(super) bootstrap: String,
    pub(super) topic: &'static str,
}

impl Target for OtherTopic {
    fn bootstrap(&self) -> String {
        self.bootstrap.clone()
    }

    fn topic(&self) -> &str {
        self.topic
    }
}
