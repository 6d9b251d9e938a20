//! Reading from the replica in the consumer's own rack.

use anyhow::{Context, Result, ensure};

use super::{TOPIC, first_partition};
use crate::cluster::Cluster;
use crate::command::Run;
use crate::interop::check::{PATIENCE, same};
use crate::interop::client::{Client, Content, Record, same_per_key};
use crate::kafka;

const RECORDS: usize = 100;
const VALUE_BYTES: usize = 1000;

/// The Java consumer's own metrics say which node sent it the bytes.
pub(super) fn follower_fetch(cluster: &mut Cluster) -> Result<()> {
    cluster.create_topic(TOPIC, 1, &[])?;
    let sent = Vec::from_iter((0..RECORDS).map(|n| Content::new(n, "v".repeat(VALUE_BYTES))));
    Client::Kcat.produce(cluster, "none", &sent)?;
    let leader = first_partition(cluster)?.leader_id;
    let follower = cluster.ids().find(|&id| id != leader).context("no follower")?;

    for (rack, source) in [(format!("rack-{follower}"), follower), ("elsewhere".into(), leader)] {
        let mut driver = Client::Java(kafka::VERSION).driver("nearby", cluster)?;
        let output = driver.args([&rack, &RECORDS.to_string()]).run(PATIENCE)?;
        let (mut records, mut sources) = (Vec::new(), Vec::new());
        for line in output.lines() {
            match line.strip_prefix("received\tnode-").and_then(|rest| rest.split_once('\t')) {
                Some((node, bytes)) if bytes.parse::<usize>()? >= RECORDS * VALUE_BYTES => {
                    sources.push(node.parse::<i32>()?);
                }
                Some(_) => {}
                None => records.push(Record::parse(line)?),
            }
        }
        same_per_key(&records, &sent)?;
        ensure!(sources == [source], "in {rack}, the records came from {sources:?}, not {source}");
    }
    same(first_partition(cluster)?.leader_id, leader)
}
