//! Tests that have a cluster of their own, since most leave it changed. Those here need three nodes.

mod failover;
mod racks;
mod tools;

use anyhow::{Context, Result};
use moldau_wire::messages::MetadataPartition;

pub(super) use self::failover::ride_through;
use super::target::Target;
use crate::cluster::Cluster;
use crate::server::Program;

type Test = fn(&mut Cluster) -> Result<()>;

pub(super) const TESTS: [(&str, Test); 4] = [
    ("tools::reassign_partitions", tools::reassign_partitions),
    ("tools::leader_election", tools::leader_election),
    ("tools::metadata_quorum", tools::metadata_quorum),
    ("follower_fetch", racks::follower_fetch),
];

/// The name of a test's topic, and of its group.
pub(super) const TOPIC: &str = "rides";

/// For the tests that run on one node and on three. This only shortens waits.
pub(super) const NEARLY_DEFAULT: &[(&str, &str)] = &[("group.initial.rebalance.delay.ms", "0")];

pub(super) const IN_RACKS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("offsets.topic.num.partitions", "3"),
    ("auto.leader.rebalance.enable", "false"),
    ("broker.rack", "rack-{id}"),
    ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
];

/// If the test fails, the nodes' logs join the error.
pub(super) fn run(
    program: &Program,
    size: i32,
    settings: &[(&str, &str)],
    test: impl FnOnce(&mut Cluster) -> Result<()>,
) -> Result<()> {
    let mut cluster = Cluster::start(program, size, settings)?;
    test(&mut cluster).and_then(|()| cluster.ensure_running()).map_err(|e| cluster.add_logs_to(e))
}

/// Kills a node, and waits until it is back and in sync.
pub(super) fn crash(cluster: &mut Cluster, id: i32) -> Result<()> {
    cluster.node_mut(id).kill()?;
    restart(cluster, id)
}

/// Kills each node in turn. The clients must `progress` without it, if there are others, and with it.
pub(super) fn crash_each_node(
    cluster: &mut Cluster,
    mut progress: impl FnMut() -> Result<()>,
) -> Result<()> {
    for id in cluster.ids() {
        cluster.node_mut(id).kill()?;
        if cluster.ids().count() > 1 {
            progress().with_context(|| format!("with node {id} killed"))?;
        }
        restart(cluster, id)?;
        progress().with_context(|| format!("after the return of node {id}"))?;
    }
    Ok(())
}

fn restart(cluster: &mut Cluster, id: i32) -> Result<()> {
    cluster.node_mut(id).restart()?;
    cluster.wait_until_in_sync()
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
