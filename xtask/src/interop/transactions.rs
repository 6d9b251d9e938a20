//! One client's transactional producer, step by step.

use anyhow::{Context, Result, bail, ensure};

use super::check::{eventually, same};
use super::client::{Client, Content, same_per_key};
use super::cluster::{TOPIC, crash};
use super::kcat::{self, Isolation};
use super::tools;
use crate::cluster::Cluster;

/// Commits, aborts, a transaction that outlives a crash of every node, and a fenced producer.
pub(super) fn life_of_a_producer(cluster: &mut Cluster, client: Client) -> Result<()> {
    cluster.create_topic(TOPIC, 3, &[])?;
    let mut producer = client.start_transactor(cluster)?;

    producer.send(&records("first"))?;
    producer.perform("offset 1")?;
    producer.perform("commit")?;
    producer.send(&records("aborted"))?;
    producer.perform("offset 2")?;
    producer.perform("abort")?;
    producer.send(&records("second"))?;
    producer.perform("flush")?;
    shows(cluster, Isolation::Uncommitted, &["first", "aborted", "second"])?;
    shows(cluster, Isolation::Committed, &["first"])?;

    cluster.ids().try_for_each(|id| crash(cluster, id))?;
    shows(cluster, Isolation::Committed, &["first"])?;
    producer.perform("commit")?;
    shows(cluster, Isolation::Committed, &["first", "second"])?;

    producer.send(&records("fenced"))?;
    producer.perform("offset 3")?;
    producer.perform("flush")?;
    let mut successor = client.start_transactor(cluster)?;
    successor.send(&records("third"))?;
    successor.perform("commit")?;
    match producer.perform("commit") {
        Err(error) => ensure!(producer.seen().fenced, error),
        Ok(()) => bail!("a producer committed after its successor"),
    }
    shows(cluster, Isolation::Committed, &["first", "second", "third"])?;

    same(committed_offsets(cluster)?, ["1"])?;
    successor.close().map(drop)
}

/// A transaction's records, with keys for every partition.
fn records(transaction: &str) -> Vec<Content> {
    (0..12).map(|key| Content::new(key, transaction)).collect()
}

/// Waits until a reader gets exactly the records of these transactions.
fn shows(cluster: &Cluster, isolation: Isolation, transactions: &[&str]) -> Result<()> {
    let expected = Vec::from_iter(transactions.iter().flat_map(|name| records(name)));
    eventually(|| same_per_key(&kcat::read(cluster, isolation)?, &expected))
        .with_context(|| format!("a reader should get the records of {transactions:?}"))
}

fn committed_offsets(cluster: &Cluster) -> Result<Vec<String>> {
    tools::table(cluster, "consumer-groups", "--describe --group NAME", &["CURRENT-OFFSET"])
}
