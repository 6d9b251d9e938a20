//! Damaged replicas, which are copied anew or, as a last resort, repaired.

use std::fs;

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;

use super::probe::*;
use crate::disks::{damage, repair};
use crate::node::assert_contains;
use crate::requests::*;

const VALUES: [&str; 3] = ["first", "second", "third"];
const EAGER_SCRUBBER: (&str, &str) = ("log.scrub.backoff.ms", "0");
const NO_SCRUBBER: (&str, &str) = ("log.scrub.bytes.per.second", "0");

/// Broker 2 leads, and the others follow.
fn with_records_on(replicas: &[i32], setting: (&str, &str), min_isr: &str) -> TestCluster {
    let cluster = controller_and_brokers(replicas.len(), &[setting]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(replicas, &[("min.insync.replicas", min_isr)]);
    for value in VALUES {
        leader.produce(&batch(value)).unwrap();
    }
    cluster
}

fn damage_on(cluster: &TestCluster, id: i32) {
    damage(&segments_in(cluster.data_dir(id))[0], "second");
}

/// `None` if it has never set anything aside.
fn set_aside(cluster: &TestCluster, id: i32) -> Option<usize> {
    fs::read_dir(cluster.data_dir(id).join("stray")).ok().map(Iterator::count)
}

#[test]
fn a_damaged_follower_and_then_a_damaged_leader_are_copied_anew() {
    let cluster = with_records_on(&[2, 3], EAGER_SCRUBBER, "2");
    let sound = log_bytes(&cluster, 2);
    for (damaged, leader) in [(3, 2), (2, 3)] {
        damage_on(&cluster, damaged);
        until_eq(|| set_aside(&cluster, damaged), Some(0));
        until_eq(|| broker(&cluster, leader).leader_and_isr(), (leader, vec![2, 3]));
        assert_eq!(log_bytes(&cluster, damaged), sound);
        assert_eq!(broker(&cluster, leader).values_as_leader(), VALUES);
    }
    assert_eq!(broker(&cluster, 3).produce(&batch("fourth")), Ok(3));
}

#[test]
fn a_follower_that_is_sent_damage_has_its_leader_replaced() {
    let mut cluster = with_records_on(&[2, 3, 4], NO_SCRUBBER, "2");
    let sound = log_bytes(&cluster, 2);
    damage_on(&cluster, 2);
    cluster.wipe(4);
    cluster.restart(4);
    until_eq(|| set_aside(&cluster, 2), Some(0));
    until_eq(|| broker(&cluster, 3).leader_and_isr(), (3, vec![2, 3, 4]));
    assert!([2, 4].iter().all(|&id| log_bytes(&cluster, id) == sound));
}

#[test]
fn the_only_copy_in_sync_is_kept_for_a_repair() {
    let mut cluster = with_records_on(&[2, 3], EAGER_SCRUBBER, "1");
    cluster.wipe(3);
    let mut leader = broker(&cluster, 2);
    until_eq(|| leader.produce(&batch("fourth")), Ok(3));
    damage_on(&cluster, 2);
    until_eq(|| leader.leader_and_isr().0, -1);
    cluster.restart(3);
    assert_eq!(leader.fetch(0).error_code, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!((leader.leader_and_isr().0, set_aside(&cluster, 2)), (-1, None));

    let repaired = until(|| repair(cluster.data_dir(2), &["--execute"]), Result::is_ok);
    assert_contains(&repaired.unwrap(), "The partition is repaired");
    until_eq(|| leader.leader_and_isr(), (2, vec![2, 3]));
    assert_eq!(leader.values_as_leader(), ["first", "third", "fourth"]);
    assert_eq!(log_bytes(&cluster, 3), log_bytes(&cluster, 2));
}

#[test]
fn a_repair_gives_nothing_up_that_another_replica_has() {
    let mut cluster = with_records_on(&[2, 3], NO_SCRUBBER, "2");
    cluster.stop(3);
    damage_on(&cluster, 3);
    assert_contains(&repair(cluster.data_dir(3), &["--execute"]).unwrap(), "Nothing need be lost");
    cluster.restart(3);
    until_eq(|| set_aside(&cluster, 3), Some(0));
    assert_eq!(log_bytes(&cluster, 3), log_bytes(&cluster, 2));
}

#[test]
fn a_leader_whose_directory_was_removed_does_not_empty_the_others() {
    let mut cluster = with_records_on(&[2, 3], NO_SCRUBBER, "2");
    let sound = log_bytes(&cluster, 2);
    cluster.stop(3);
    cluster.stop(2);
    fs::remove_dir_all(cluster.data_dir(2).join(format!("{TOPIC}-0"))).unwrap();
    cluster.restart(2);
    cluster.restart(3);
    until_eq(|| broker(&cluster, 3).leader_and_isr().1, vec![2, 3]);
    assert!([2, 3].iter().all(|&id| log_bytes(&cluster, id) == sound));
}
