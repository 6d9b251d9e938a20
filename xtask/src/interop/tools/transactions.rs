//! `kafka-transactions.sh`.

use std::fs;

use anyhow::{Context, Result};

use super::{refused, run, table};
use crate::cluster::Cluster;
use crate::interop::check::{eventually, same};
use crate::interop::client::{Client, Content};
use crate::interop::cluster::TOPIC;
use crate::interop::kcat::{self, Isolation};
use crate::interop::live::Live;
use crate::interop::target::Target;
use crate::kafka;

const TOOL: &str = "transactions";
const CLIENT: Client = Client::Java(kafka::VERSION);
const FIND_HANGING: &str = "find-hanging --topic NAME --max-transaction-timeout 0";

/// An open transaction is listed and described, does not count as hanging, and can be ended.
pub(in crate::interop) fn of_a_running_producer(cluster: &mut Cluster) -> Result<()> {
    let _producer = open_a_transaction(cluster)?;
    let list = || table(cluster, TOOL, "list", &["TransactionalId", "TransactionState"]);
    same(list()?, ["NAME Ongoing"])?;

    let columns = ["TransactionState", "TransactionTimeoutMs", "TopicPartitions"];
    let describe = |columns| table(cluster, TOOL, "describe --transactional-id NAME", columns);
    same(describe(&columns)?, ["Ongoing 600000 NAME-0"])?;
    let identity = ["ProducerId", "ProducerEpoch"];
    same(producers(cluster, &identity)?, describe(&identity)?)?;
    same(producers(cluster, &["LastSequence", "CurrentTransactionStartOffset"])?, ["1 2"])?;
    same(table(cluster, TOOL, FIND_HANGING, &["Topic"])?, [""; 0])?;
    refused(cluster, TOOL, "describe --transactional-id other", "could not be found")?;

    run(cluster, TOOL, "forceTerminateTransaction --transactionalId NAME")?;
    eventually(|| same(list()?, ["NAME Empty"]))?;
    readers_pass_the_transaction(cluster)
}

/// A transaction that its coordinator has forgotten is found, and aborted.
pub(in crate::interop) fn of_a_hanging_transaction(cluster: &mut Cluster) -> Result<()> {
    drop(open_a_transaction(cluster)?);
    erase_the_coordinators_log(cluster).context("cannot make a transaction hang")?;
    same(
        table(cluster, TOOL, FIND_HANGING, &["Topic", "Partition", "StartOffset"])?,
        ["NAME 0 2"],
    )?;
    same(committed_values(cluster)?, ["committed"])?;

    run(cluster, TOOL, "abort --topic NAME --partition 0 --start-offset 2")?;
    same(table(cluster, TOOL, FIND_HANGING, &["Topic"])?, [""; 0])?;
    readers_pass_the_transaction(cluster)
}

/// Leaves a committed record and its marker, two records of an open transaction, and a plain one.
fn open_a_transaction(cluster: &mut Cluster) -> Result<Live> {
    cluster.create_topic(TOPIC, 1, &[])?;
    let mut producer = CLIENT.start_transactor(cluster)?;
    producer.send(&[Content::new("key", "committed")])?;
    producer.perform("commit")?;
    producer.send(&[Content::new("key", "open"), Content::new("key", "open")])?;
    producer.perform("flush")?;
    Client::Kcat.produce(cluster, "none", &[Content::new("key", "behind")])?;
    Ok(producer)
}

fn erase_the_coordinators_log(cluster: &mut Cluster) -> Result<()> {
    cluster.ids().try_for_each(|id| cluster.node_mut(id).kill())?;
    for id in cluster.ids() {
        for entry in cluster.node(id).data_dir().read_dir()? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("__transaction_state-") {
                fs::remove_dir_all(entry.path())?;
            }
        }
        cluster.node_mut(id).relaunch()?;
    }
    cluster.wait_until_in_sync()
}

fn readers_pass_the_transaction(cluster: &Cluster) -> Result<()> {
    eventually(|| same(committed_values(cluster)?, ["committed", "behind"]))?;
    same(producers(cluster, &["CurrentTransactionStartOffset"])?, ["None"])
}

fn producers(cluster: &Cluster, columns: &[&str]) -> Result<Vec<String>> {
    table(cluster, TOOL, "describe-producers --topic NAME --partition 0", columns)
}

fn committed_values(topic: &impl Target) -> Result<Vec<String>> {
    Ok(kcat::read(topic, Isolation::Committed)?.into_iter().map(|it| it.content.value).collect())
}
