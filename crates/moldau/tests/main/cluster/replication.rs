//! What followers copy, how fast, and what waits for them.

use std::time::Instant;

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::probe::*;
use crate::requests::*;

#[test]
fn below_min_insync_replicas_the_high_watermark_stands_still() {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(&[2, 3], &[("min.insync.replicas", "2")]);
    assert_eq!(leader.produce(&batch("safe")), Ok(0));

    cluster.kill(3);
    until_eq(|| leader.leader_and_isr(), (2, vec![2]));
    assert_eq!(leader.produce(&batch("refused")), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    assert_eq!(leader.produce_to_leader("hidden"), Ok(1));
    assert_eq!(leader.values(), ["safe"]);

    cluster.restart(3);
    until_eq(|| leader.values(), ["safe", "hidden"]);
    assert_eq!(leader.produce(&batch("safe again")), Ok(2));
}

#[test]
fn leaders_serve_while_the_quorum_is_down() {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(&[2, 3], &[("min.insync.replicas", "2")]);
    assert_eq!(leader.produce(&batch("before")), Ok(0));

    cluster.kill(1);
    let topic = |name: &str| NewTopic {
        name: name.into(),
        num_partitions: 1,
        replication_factor: 2,
        ..Default::default()
    };
    assert_eq!(leader.try_create_topic(topic("never"), 500), ErrorCode::REQUEST_TIMED_OUT);
    assert_eq!(leader.produce(&batch("meanwhile")), Ok(1));
    assert_eq!(leader.values(), ["before", "meanwhile"]);

    cluster.restart(1);
    assert_eq!(leader.try_create_topic(topic("later"), 60_000), ErrorCode::NONE);
    assert_eq!(leader.leader_and_isr(), (2, vec![2, 3]));
}

#[test]
fn a_consumer_is_sent_to_the_follower_in_its_rack() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let mut cluster =
        TestCluster::start_with(1, &[("replica.selector.class", selector), ("broker.rack", "far")]);
    cluster.add_node(&[("process.roles", "broker"), ("broker.rack", "near")]);
    let mut leader = broker(&cluster, 1);
    leader.create_on(&[1, 2], &[("min.insync.replicas", "1")]);
    leader.produce(&batch("first")).unwrap();
    let from_rack = |rack: &str, request| FetchRequest { rack_id: rack.into(), ..request };
    let mut directions = |rack| {
        let reply = fetched(leader.call(&from_rack(rack, fetch_request(TOPIC, 0))));
        (reply.preferred_read_replica, records(&reply).len())
    };
    assert_eq!(directions("near"), (2, 0));
    assert_eq!(directions("far"), (-1, 1));
    assert_eq!(directions("elsewhere"), (-1, 1));

    let mut follower = broker(&cluster, 2);
    let first = fetched(follower.call(&from_rack("near", long_poll(0, 1))));
    assert_eq!(records(&first), [(0, "first".into())]);
    let parked = follower.send(&from_rack("near", long_poll(1, 1)));
    broker(&cluster, 1).produce(&batch("second")).unwrap();
    assert_eq!(records(&fetched(follower.receive(parked))), [(1, "second".into())]);

    cluster.kill(2);
    until_eq(|| directions("near"), (-1, 2));
}

#[test]
fn a_throttled_move_keeps_to_its_rate_on_either_side() {
    const RATE: usize = 100_000;
    for side in ["leader", "follower"] {
        let cluster = controller_and_brokers(2, &[]);
        let (mut from, mut to) = (broker(&cluster, 2), broker(&cluster, 3));
        from.create_on(&[2], &[(&format!("{side}.replication.throttled.replicas"), "*")]);
        let values = vec!["x".repeat(RATE / 5); 200];
        values.iter().for_each(|value| _ = from.produce(&batch(value)).unwrap());
        let rate_key = format!("{side}.replication.throttled.rate");
        from.configure_brokers(&rate_key, &RATE.to_string());

        let started = Instant::now();
        to.reassign(TOPIC, 0, &[3]);
        until_eq(|| cluster.data_dir(3).join("orders-0").exists(), true);
        let moved = until(|| log_bytes(&cluster, 3).len(), |&moved| moved > RATE);
        let allowed = RATE * (started.elapsed().as_secs() as usize + 3);
        assert!(moved <= allowed, "the {side} let {moved} bytes through, and not {allowed}");

        to.configure_brokers(&rate_key, &i32::MAX.to_string());
        to.until_moves_end();
        assert_eq!(to.leader_and_isr(), (3, vec![3]));
        assert!(to.values_as_leader() == values);
        until_eq(|| cluster.data_dir(2).join("orders-0").exists(), false);
    }
}

#[test]
fn a_new_leader_recognises_a_retry() {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(&[2, 3], &[("min.insync.replicas", "1")]);
    let id = leader.call(&InitProducerIdRequest::default()).producer_id;
    assert_eq!(
        [0, 1].map(|sequence| leader.produce(&numbered_batch(id, sequence))),
        [Ok(0), Ok(1)]
    );

    cluster.kill(2);
    let mut successor = broker(&cluster, 3);
    assert_eq!(successor.values_as_leader(), ["0", "1"]);
    let outcomes = [1, 3, 2].map(|sequence| successor.produce(&numbered_batch(id, sequence)));
    assert_eq!(outcomes, [Ok(1), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER), Ok(2)]);
    assert_ne!(successor.call(&InitProducerIdRequest::default()).producer_id, id);
}

#[test]
fn deleted_records_stay_deleted_over_a_failover() {
    let mut cluster = controller_and_brokers(2, &[]);
    let mut leader = broker(&cluster, 2);
    leader.create_on(&[2, 3], &[("min.insync.replicas", "1")]);
    ["a", "b", "c"].iter().for_each(|value| _ = leader.produce(&batch(value)).unwrap());
    let partitions = vec![DeleteRecordsPartition { index: 0, offset: 2 }];
    let topics = vec![DeleteRecordsTopic { name: TOPIC.into(), partitions }];
    let deleted = leader.call(&DeleteRecordsRequest { topics, timeout_ms: 60_000 });
    assert_eq!(deleted.topics[0].partitions[0].low_watermark, 2);

    cluster.wipe(2);
    let mut successor = broker(&cluster, 3);
    assert_eq!(successor.values_as_leader(), ["c"]);
    assert_eq!(successor.fetch(1).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);

    // An empty replica has to start in the middle of the log.
    cluster.restart(2);
    until_eq(|| successor.leader_and_isr(), (3, vec![2, 3]));
    cluster.kill(3);
    assert_eq!(broker(&cluster, 2).values_as_leader(), ["c"]);
}

#[test]
fn a_follower_that_missed_a_compaction_catches_up_and_compacts() {
    let mut cluster = controller_and_brokers(2, &[("log.cleaner.backoff.ms", "10")]);
    let mut leader = broker(&cluster, 2);
    let configs = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "60000"),
        ("min.cleanable.dirty.ratio", "0"),
        ("min.insync.replicas", "1"),
    ];
    leader.create_on(&[2, 3], &configs);
    let old = |key, value| batch_at(now_ms() - 600_000, Some(key), value);
    leader.produce(&old("a", Some("a1"))).unwrap();
    cluster.stop(3);
    for (key, value) in [("b", Some("b1")), ("a", Some("a2")), ("b", None)] {
        leader.produce(&old(key, value)).unwrap();
    }
    leader.produce(&batch_at(now_ms(), Some("c"), Some("c1"))).unwrap();
    until_eq(|| leader.values(), ["a2", "~", "c1"]);

    cluster.restart(3);
    until_eq(|| leader.leader_and_isr(), (2, vec![2, 3]));
    cluster.kill(2);
    let mut successor = broker(&cluster, 3);
    until_eq(|| successor.values_as_leader(), ["a2", "~", "c1"]);
    assert_eq!(successor.produce(&batch_at(now_ms(), Some("d"), Some("d1"))), Ok(5));
}
