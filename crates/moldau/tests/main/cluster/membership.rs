//! Which nodes get into a cluster, and which of them vote.

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{AlterNodeRequest, UnregisterBrokerRequest};

use super::probe::*;
use crate::node::assert_contains;
use crate::requests::*;

/// A node with these settings soon gives up on an id that is taken.
const IMPATIENT: (&str, &str) = ("broker.session.timeout.ms", "100");

/// Three nodes with one record on all of them.
fn cluster_with(value: &str) -> TestCluster {
    let cluster = TestCluster::start(3);
    let mut leader = broker(&cluster, 1);
    leader.create_on(&[1, 2, 3], &[]);
    assert_eq!(leader.produce(&batch(value)), Ok(0));
    cluster
}

#[test]
fn a_broker_joins_by_bootstrap_servers_of_which_some_are_down() {
    let mut cluster = cluster_with("old");
    cluster.kill(1);
    let id = cluster.add_node(&[("process.roles", "broker")]);
    let mut client = broker(&cluster, id);
    until_eq(|| client.broker_ids(), [2, 3, 4]);
    assert_eq!(client.voters(), [1, 2, 3]);
    client.reassign(TOPIC, 0, &[id]);
    assert_eq!(client.values_as_leader(), ["old"]);
}

#[test]
fn a_node_with_another_clusters_data_is_refused_and_keeps_it() {
    let (mut cluster, mut other) = (cluster_with("ours"), cluster_with("theirs"));
    other.ids().into_iter().for_each(|id| other.kill(id));
    cluster.wipe(3);
    copy_directory(other.data_dir(3), cluster.data_dir(3));

    assert_contains(&cluster.try_restart(3).unwrap_err(), "this node belongs to cluster");
    assert_eq!(log_bytes(&cluster, 3), log_bytes(&other, 3));
    let mut leader = broker(&cluster, 1);
    until_eq(|| leader.broker_ids(), [1, 2]);
    assert_eq!(leader.produce(&batch("more")), Ok(1));
    assert_eq!(leader.values(), ["ours", "more"]);
}

#[test]
fn a_second_node_with_a_running_ones_id_is_refused() {
    let mut cluster = cluster_with("before");
    let twin = cluster.add_stopped_node(&[("node.id", "1"), IMPATIENT]);
    assert_contains(&cluster.try_restart(twin).unwrap_err(), "node 1 is already running");
    let mut leader = broker(&cluster, 1);
    assert_eq!(leader.leader_and_isr(), (1, vec![1, 2, 3]));
    assert_eq!(leader.produce(&batch("after")), Ok(1));
}

#[test]
fn a_copy_of_a_running_node_is_refused() {
    let mut cluster = cluster_with("before");
    let twin = cluster.add_stopped_node(&[("node.id", "3"), IMPATIENT]);
    cluster.stop(3);
    copy_directory(cluster.data_dir(3), cluster.data_dir(twin));
    cluster.restart(3);
    assert_contains(&cluster.try_restart(twin).unwrap_err(), "from a copy of this data directory");
    until_eq(|| broker(&cluster, 3).leader_and_isr(), (1, vec![1, 2, 3]));
}

#[test]
fn a_voter_is_removed_and_added_again() {
    let mut cluster = TestCluster::start(3);
    let mut client = broker(&cluster, 3);
    for id in [1, 2] {
        assert_eq!(client.alter_node(id, AlterNodeRequest::REMOVE_VOTER), ErrorCode::NONE);
    }
    until_eq(|| client.voters(), [3]);
    assert_eq!(client.alter_node(3, AlterNodeRequest::REMOVE_VOTER), ErrorCode::INVALID_REQUEST);

    // One of three is now a majority, and a restart gives no vote back.
    cluster.kill(1);
    cluster.kill(2);
    client.create_on(&[3], &[]);
    cluster.restart_all(&[1, 2]);
    assert_eq!(client.voters(), [3]);

    for id in [1, 2] {
        assert_eq!(client.alter_node(id, AlterNodeRequest::ADD_VOTER), ErrorCode::NONE);
    }
    until_eq(|| client.voters(), [1, 2, 3]);
    cluster.kill(3);
    broker(&cluster, 1).delete();
}

#[test]
fn the_last_voter_keeps_its_role() {
    let mut cluster = TestCluster::start(1);
    let second = cluster.add_node(&[]);
    let mut client = broker(&cluster, 1);
    until_eq(|| client.voters(), [1, 2]);
    assert_eq!(client.alter_node(1, AlterNodeRequest::REMOVE_VOTER), ErrorCode::NONE);
    until_eq(|| client.voters(), [2]);

    cluster.configure(second, &[("process.roles", "broker")]);
    assert_contains(&cluster.try_restart(second).unwrap_err(), "is the last voter");
    cluster.configure(second, &[("process.roles", "broker,controller")]);
    cluster.restart(second);
    client.create_on(&[1, 2], &[]);
}

#[test]
fn either_of_two_voters_is_decommissioned_without_costing_the_quorum() {
    for leads in [true, false] {
        let mut cluster = TestCluster::start(2);
        let controller = broker(&cluster, 1).controller();
        let leaving = if leads { controller } else { 3 - controller };
        let staying = 3 - leaving;
        let reply = broker(&cluster, leaving).call(&UnregisterBrokerRequest { broker_id: leaving });
        assert_eq!(reply.error_code, ErrorCode::NONE);
        assert_contains(&cluster.wait_for_end(leaving), "decommissioned");

        let mut client = broker(&cluster, staying);
        client.create_on(&[staying], &[]);
        until_eq(|| client.voters(), [staying]);
    }
}

#[test]
fn a_stranger_that_leads_a_cluster_of_its_own_keeps_nobody_from_starting() {
    let mut cluster = cluster_with("ours");
    cluster.ids().into_iter().for_each(|id| cluster.kill(id));
    let mut other = TestCluster::stopped(1, &[]);
    other.configure(1, &[("node.id", "3"), ("controller.quorum.voters", "")]);
    other.restart(1);
    other.stop(1);
    cluster.wipe(3);
    copy_directory(other.data_dir(1), cluster.data_dir(3));
    cluster.restart(3);

    cluster.restart_all(&[1, 2]);
    assert_contains(&cluster.wait_for_end(3), "like most of the controllers in its settings");
}

#[test]
fn a_listed_voter_is_replaced_at_another_address() {
    let mut cluster = cluster_with("before");
    cluster.kill(3);
    let moved = cluster.add_node(&[("node.id", "3")]);
    let mut client = broker(&cluster, moved);
    until(|| client.health().findings, |found| !found.iter().any(|it| it.is_fault));
    cluster.kill(1);
    client.delete();
}

#[test]
fn health_shows_a_lost_quorum_on_a_node_that_did_not_lead_it() {
    let mut cluster = TestCluster::start(3);
    let controller = broker(&cluster, 1).controller();
    let survivor = controller % 3 + 1;
    cluster.kill(survivor % 3 + 1);
    cluster.kill(controller);
    let mut client = broker(&cluster, survivor);
    until(|| client.health().findings, |found| found.iter().any(|it| it.kind == "no-controller"));
}
