//! Apache Kafka's jars, and its command-line tools.

use std::process::Command;

use anyhow::{Result, bail};

use crate::maven;

/// The release that Moldau is compared with.
pub(crate) const VERSION: &str = "4.4.0";

/// The newest release whose file connectors Maven Central has. They do not load in a later worker.
const CONNECT_VERSION: &str = "4.3.1";

pub(crate) const WORKER_LAUNCHER: &str = "org.apache.kafka.connect.cli.ConnectDistributed";

pub(crate) const SLF4J_API: &str = "org.slf4j:slf4j-api:2.0.20";
pub(crate) const SLF4J_SIMPLE: &str = "org.slf4j:slf4j-simple:2.0.20";

/// The jars of the broker and its tools.
pub(crate) fn classpath() -> Result<String> {
    let broker = format!("org.apache.kafka:kafka_2.13:{VERSION}");
    let tools = format!("org.apache.kafka:kafka-tools:{VERSION}");
    maven::classpath(&[&broker, &tools, SLF4J_API, SLF4J_SIMPLE])
}

/// The jars of any release of the Java client.
pub(crate) fn client_classpath(version: &str) -> Result<String> {
    let client = format!("org.apache.kafka:kafka-clients:{version}");
    maven::classpath(&[&client, SLF4J_API, SLF4J_SIMPLE])
}

/// The jars of Kafka Streams.
pub(crate) fn streams_classpath() -> Result<String> {
    let streams = format!("org.apache.kafka:kafka-streams:{VERSION}");
    let test_driver = format!("org.apache.kafka:kafka-streams-test-utils:{VERSION}");
    maven::classpath(&[&streams, &test_driver, SLF4J_API, SLF4J_SIMPLE])
}

/// The jars of the Connect worker and its file connectors.
pub(crate) fn connect_classpath() -> Result<String> {
    let worker = format!("org.apache.kafka:connect-runtime:{CONNECT_VERSION}");
    let connectors = format!("org.apache.kafka:connect-file:{CONNECT_VERSION}");
    maven::classpath(&[&worker, &connectors, SLF4J_API, SLF4J_SIMPLE])
}

/// `java` on `classpath`, logging only warnings. Options, a main class and arguments follow.
pub(crate) fn java(classpath: &str) -> Command {
    let mut java = Command::new("java");
    java.env("CLASSPATH", classpath).arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    java
}

/// The tool that Kafka ships as `kafka-NAME.sh`. Its arguments follow.
pub(crate) fn tool(name: &str) -> Result<Command> {
    let class = match name {
        "acls" => "org.apache.kafka.tools.AclCommand",
        "broker-api-versions" => "org.apache.kafka.tools.BrokerApiVersionsCommand",
        "cluster" => "org.apache.kafka.tools.ClusterTool",
        "configs" => "org.apache.kafka.tools.ConfigCommand",
        "console-consumer" => "org.apache.kafka.tools.consumer.ConsoleConsumer",
        "console-producer" => "org.apache.kafka.tools.ConsoleProducer",
        "consumer-groups" => "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        "consumer-perf-test" => "org.apache.kafka.tools.ConsumerPerformance",
        "delete-records" => "org.apache.kafka.tools.DeleteRecordsCommand",
        "dump-log" => "org.apache.kafka.tools.DumpLogSegments",
        "get-offsets" => "org.apache.kafka.tools.GetOffsetShell",
        "leader-election" => "org.apache.kafka.tools.LeaderElectionCommand",
        "log-dirs" => "org.apache.kafka.tools.LogDirsCommand",
        "metadata-quorum" => "org.apache.kafka.tools.MetadataQuorumCommand",
        "producer-perf-test" => "org.apache.kafka.tools.ProducerPerformance",
        "reassign-partitions" => "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
        "storage" => "kafka.tools.StorageTool",
        "topics" => "org.apache.kafka.tools.TopicCommand",
        "transactions" => "org.apache.kafka.tools.TransactionsCommand",
        _ => bail!("no Kafka tool is known as `{name}`: add its class to {}", file!()),
    };
    let mut tool = java(&classpath()?);
    tool.arg(class);
    Ok(tool)
}
