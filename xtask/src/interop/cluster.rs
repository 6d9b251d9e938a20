//! Tests on three nodes. Each has a cluster of its own, since most leave it changed.

mod failover;
mod racks;
mod tools;

use anyhow::Result;
use moldau_wire::messages::MetadataPartition;

pub(super) use self::failover::ride_through;
use super::target::Target;
use crate::cluster::Cluster;
use crate::server::{Program, Seat};

type Test = fn(&mut Cluster) -> Result<()>;

pub(super) const TESTS: [(&str, Test); 4] = [
    ("tools::reassign_partitions", tools::reassign_partitions),
    ("tools::leader_election", tools::leader_election),
    ("tools::metadata_quorum", tools::metadata_quorum),
    ("follower_fetch", racks::follower_fetch),
];

/// The name of a test's topic, and of its group.
const TOPIC: &str = "rides";

const SETTINGS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("offsets.topic.num.partitions", "3"),
    ("auto.leader.rebalance.enable", "false"),
    ("broker.rack", "rack-{id}"),
    ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
];

/// If the test fails, the nodes' logs join the error.
pub(super) fn run(program: &Program, test: impl FnOnce(&mut Cluster) -> Result<()>) -> Result<()> {
    let seats = (1..=3).map(Seat::on_loopback).collect::<Result<Vec<_>>>()?;
    let mut cluster = Cluster::start_at(program, &seats, SETTINGS)?;
    test(&mut cluster).and_then(|()| cluster.ensure_running()).map_err(|e| cluster.add_logs_to(e))
}

fn first_partition(cluster: &Cluster) -> Result<MetadataPartition> {
    Ok(cluster.partitions(TOPIC)?.remove(0))
}

impl Target for Cluster {
    fn bootstrap(&self) -> String {
        Cluster::bootstrap(self)
    }

    fn topic(&self) -> &str {
        TOPIC
    }
}
