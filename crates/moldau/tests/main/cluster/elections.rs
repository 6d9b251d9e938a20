//! Who may lead a partition, and what becomes of the records that only others had.

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;
use moldau_wire::messages::ElectLeadersRequest;

use super::probe::*;
use crate::requests::*;

/// Broker 2 has crashed with a record that broker 3 lacks, and only 3 runs.
fn leader_lost_with_a_record(min_in_sync: &str) -> TestCluster {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(&[2, 3], &[("min.insync.replicas", min_in_sync)]);
    assert_eq!(leader.produce(&batch("on both")), Ok(0));
    cluster.stop(3);
    until_eq(|| leader.leader_and_isr(), (2, vec![2]));
    assert_eq!(leader.produce_to_leader("only on 2"), Ok(1));
    cluster.kill(2);
    cluster.restart(3);
    until_eq(|| broker(&cluster, 3).broker_ids(), [3]);
    cluster
}

#[track_caller]
fn assert_3_leads_and_2_truncates(mut cluster: TestCluster) {
    let mut successor = broker(&cluster, 3);
    until_eq(|| successor.leader_and_isr(), (3, vec![3]));
    assert_eq!(successor.produce_to_leader("instead"), Ok(1));
    cluster.restart(2);
    until_eq(|| successor.leader_and_isr(), (3, vec![2, 3]));
    assert_eq!(successor.produce(&batch("last")), Ok(2));
    assert_eq!(log_bytes(&cluster, 2), log_bytes(&cluster, 3));

    // Below `min.insync.replicas` it could not find out by itself what is committed.
    until_eq(|| broker(&cluster, 2).fetch(0).high_watermark, 3);
    cluster.stop(3);
    until_eq(|| broker(&cluster, 2).values_as_leader(), ["on both", "instead", "last"]);
}

#[test]
fn an_eligible_replica_is_elected_and_the_deposed_leader_truncates() {
    assert_3_leads_and_2_truncates(leader_lost_with_a_record("2"));
}

#[test]
fn a_replica_that_lacks_committed_records_is_not_elected() {
    let mut cluster = leader_lost_with_a_record("1");
    let mut client = broker(&cluster, 3);
    assert_eq!(client.leader_and_isr().0, -1);
    assert_eq!(client.produce(&batch("early")), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert!(client.health().findings.iter().any(|it| it.is_fault && it.kind == "offline"));

    cluster.restart(2);
    until_eq(|| client.leader_and_isr(), (2, vec![2, 3]));
    assert_eq!(broker(&cluster, 2).values_as_leader(), ["on both", "only on 2"]);
}

#[test]
fn it_is_elected_once_the_topic_allows_unclean_elections() {
    let cluster = leader_lost_with_a_record("1");
    broker(&cluster, 3).configure("unclean.leader.election.enable", "true");
    assert_3_leads_and_2_truncates(cluster);
}

#[test]
fn it_is_elected_when_an_operator_asks() {
    let cluster = leader_lost_with_a_record("1");
    assert_eq!(broker(&cluster, 3).elect(ElectLeadersRequest::UNCLEAN), ErrorCode::NONE);
    assert_3_leads_and_2_truncates(cluster);
}

#[test]
fn a_preferred_leader_gets_its_partition_back() {
    let mut cluster =
        controller_and_brokers(2, &[("leader.imbalance.check.interval.seconds", "1")]);
    let mut client = broker(&cluster, 3);
    client.create_on(&[2, 3], &[]);
    cluster.stop(2);
    until_eq(|| client.leader_and_isr(), (3, vec![3]));
    cluster.restart(2);
    until_eq(|| client.leader_and_isr(), (2, vec![2, 3]));
}

#[test]
fn a_stopping_leader_names_its_successor_before_it_hangs_up() {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut consumer = broker(&cluster, 2);
    consumer.create_on(&[2, 3], &[]);
    let parked = consumer.send(&long_poll(0, 1));
    cluster.stop(2);
    let reply = fetched(consumer.receive(parked));
    assert!(reply.error_code.is_error());
    assert_eq!(reply.current_leader.leader_id, 3);
}
