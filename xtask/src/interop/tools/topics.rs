//! `kafka-topics.sh`.

use anyhow::{Context, Result, ensure};

use super::{refused, run};
use crate::interop::broker::Broker;
use crate::interop::check::{eventually, same};

pub(super) fn life_of_a_topic(broker: &mut Broker) -> Result<()> {
    let topics = |arguments| run(broker, "topics", arguments);
    let listed = || Ok::<_, anyhow::Error>(topics("--list")?.contains(&"NAME".to_owned()));

    let created = topics("--create --topic NAME --partitions 2 --config retention.ms=3600000")?;
    same(created, ["Created topic NAME."])?;
    refused(broker, "topics", "--create --topic NAME", "TopicExistsException")?;
    let too_many_replicas = "--create --topic NAME-2 --replication-factor 2";
    refused(broker, "topics", too_many_replicas, "InvalidReplicationFactorException")?;
    same(listed()?, true)?;
    check_description(&topics("--describe --topic NAME")?, 2)?;

    topics("--alter --topic NAME --partitions 3")?;
    eventually(|| check_description(&topics("--describe --topic NAME")?, 3))?;
    refused(broker, "topics", "--alter --topic NAME --partitions 1", "InvalidPartitionsException")?;

    topics("--delete --topic NAME")?;
    eventually(|| same(listed()?, false))
}

fn check_description(lines: &[String], partitions: usize) -> Result<()> {
    let (summary, rows) = lines.split_first().context("no description")?;
    let counts = format!(" PartitionCount: {partitions} ReplicationFactor: 1 Configs: ");
    let (name_and_id, configs) = summary.split_once(&counts).context(summary.clone())?;
    let id = name_and_id.strip_prefix("Topic: NAME TopicId: ").context(summary.clone())?;
    ensure!(id.len() == 22 && id != "A".repeat(22), "no topic id in `{summary}`");
    ensure!(configs.split(',').any(|config| config == "retention.ms=3600000"), "{summary}");

    let row =
        |n| format!("Topic: NAME Partition: {n} Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:");
    same(rows, Vec::from_iter((0..partitions).map(row)))
}
