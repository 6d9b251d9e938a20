use moldau_controller::{MAX_PARTITIONS_PER_CLUSTER, Refusable, Refusal};
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::{ConfigValue, CreateTopicsRequest, NewTopic, ReplicaAssignment};

use crate::cluster::{Cluster, growth, map, topic};

fn assigned(lists: &[(i32, &[i32])]) -> NewTopic {
    let assignments =
        lists.iter().map(|&(index, ids)| ReplicaAssignment { index, broker_ids: ids.to_vec() });
    NewTopic { assignments: assignments.collect(), ..topic("new", -1, -1) }
}

fn configured(topic: NewTopic, name: &str, value: Option<&str>) -> NewTopic {
    let config = ConfigValue { name: name.into(), value: value.map(Into::into) };
    NewTopic { configs: vec![config], ..topic }
}

#[test]
fn faults_get_kafkas_codes_in_kafkas_order() {
    let mut cluster = Cluster::of(3);
    cluster.fence(3);
    cluster.create(&[topic("a.b", 1, 1)]);
    let before = cluster.image.clone();
    for (wanted, code) in [
        (topic("__cluster_metadata", 1, 1), E::INVALID_REQUEST),
        (topic("../x", 0, 0), E::INVALID_TOPIC_EXCEPTION),
        (topic("a_b", 1, 1), E::INVALID_TOPIC_EXCEPTION),
        (configured(topic("a.b", 0, 0), "nope", Some("1")), E::TOPIC_ALREADY_EXISTS),
        (configured(topic("new", 0, 0), "nope", Some("1")), E::INVALID_CONFIG),
        (configured(topic("new", 1, 1), "retention.ms", Some("x")), E::INVALID_CONFIG),
        (configured(topic("new", 1, 1), "retention.ms", None), E::INVALID_CONFIG),
        (topic("new", 0, 0), E::INVALID_REPLICATION_FACTOR),
        (topic("new", 0, 3), E::INVALID_PARTITIONS),
        (topic("new", -2, 1), E::INVALID_PARTITIONS),
        (topic("new", 1, 4), E::INVALID_REPLICATION_FACTOR),
        (topic("a.b", i32::MAX, 0), E::POLICY_VIOLATION),
        (NewTopic { num_partitions: 1, ..assigned(&[(0, &[1])]) }, E::INVALID_REQUEST),
        (NewTopic { replication_factor: 1, ..assigned(&[(0, &[1])]) }, E::INVALID_REQUEST),
        (assigned(&[(1, &[1])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[1]), (0, &[2])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[1, 7])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[1, 1])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[3])]), E::INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[1]), (1, &[1, 2])]), E::INVALID_REPLICA_ASSIGNMENT),
    ] {
        assert_eq!(cluster.create(std::slice::from_ref(&wanted)), [code], "{wanted:?}");
    }
    assert_eq!(cluster.image, before);
}

#[test]
fn topics_in_one_request_are_checked_against_each_other() {
    let mut cluster = Cluster::of(1);
    let names = ["twice", "x.y", "twice", "x_y"];
    assert_eq!(
        cluster.create(&names.map(|name| topic(name, 1, 1))),
        [E::INVALID_REQUEST, E::NONE, E::INVALID_TOPIC_EXCEPTION]
    );
    assert_eq!(cluster.image.topics().len(), 1);
}

#[test]
fn the_reply_describes_the_new_topic_with_the_source_of_each_setting() {
    let mut cluster = Cluster::of(1).with(&[("num.partitions", "4"), ("log.retention.ms", "7")]);
    let topics = vec![configured(topic("t", -1, -1), "cleanup.policy", Some("compact"))];
    let reply =
        cluster.send_create(&CreateTopicsRequest { topics, ..Default::default() }).remove(0);

    let stored = cluster.image.topic("t").unwrap();
    assert_eq!((reply.topic_id, reply.num_partitions, reply.replication_factor), (stored.id, 4, 1));
    assert_eq!(stored.configs, map(&[("cleanup.policy", "compact")]));
    let configs = reply.configs.unwrap();
    let setting = |name| {
        let config = configs.iter().find(|config| config.name == name).unwrap();
        (config.value.as_deref().unwrap(), config.config_source)
    };
    assert_eq!(setting("cleanup.policy"), ("compact", 1));
    assert_eq!(setting("retention.ms"), ("7", 4));
    assert_eq!(setting("retention.bytes"), ("-1", 5));
}

#[test]
fn validating_or_having_no_time_creates_nothing() {
    let mut cluster = Cluster::of(1);
    for (validate_only, timeout_ms, code) in
        [(true, 1, E::NONE), (false, 0, E::REQUEST_TIMED_OUT), (true, -1, E::REQUEST_TIMED_OUT)]
    {
        let request =
            CreateTopicsRequest { topics: vec![topic("t", 1, 1)], timeout_ms, validate_only };
        assert_eq!(cluster.send_create(&request)[0].error_code, code);
        assert_eq!(cluster.image.topics().len(), 0);
    }
}

#[test]
fn an_unset_replication_factor_follows_the_brokers_up_to_three() {
    let two = [("default.replication.factor", "2")];
    for (mut cluster, factor) in [
        (Cluster::of(1), 1),
        (Cluster::of(2), 2),
        (Cluster::of(5), 3),
        (Cluster::of(5).with(&two), 2),
    ] {
        cluster.create(&[topic("t", 1, -1)]);
        assert_eq!(cluster.replicas("t")[0].len(), factor);
    }
}

#[test]
fn an_assignment_is_kept_and_led_by_its_first_unfenced_broker() {
    let mut cluster = Cluster::of(3);
    cluster.fence(3);
    cluster.create(&[assigned(&[(1, &[2, 1]), (0, &[3, 2])])]);
    assert_eq!(cluster.replicas("new"), [[3, 2], [2, 1]]);
    let first = &cluster.image.topic("new").unwrap().partitions[0];
    assert_eq!((first.leader, &*first.isr, first.leader_epoch), (2, &[2][..], 0));
}

#[test]
fn partitions_are_limited_for_a_request_and_for_the_cluster() {
    let mut cluster = Cluster::of(1);
    let over = [topic("a", 10_000, 1), topic("b", 1, 1), topic("c", -5, 1)];
    assert_eq!(cluster.create(&over), [E::POLICY_VIOLATION; 3]);
    for n in 1..MAX_PARTITIONS_PER_CLUSTER / 10_000 {
        assert_eq!(cluster.create(&[topic(&format!("t{n}"), 10_000, 1)]), [E::NONE]);
    }
    cluster.create(&[topic("nearly", 9_997, 1)]);
    let last = [topic("a", 2, 1), topic("b", 2, 1), topic("c", 1, 1)];
    assert_eq!(cluster.create(&last), [E::NONE, E::POLICY_VIOLATION, E::NONE]);
    assert_eq!(cluster.grow(&[growth("c", 2)]), [E::POLICY_VIOLATION]);
}

#[test]
fn a_refused_request_fails_each_of_its_topics_once() {
    let topics = vec![topic("a", 1, 1), topic("b", 0, 1), topic("a", 1, 1)];
    let request = CreateTopicsRequest { topics, ..Default::default() };
    let reply = request.refuse(&Refusal::new(E::REQUEST_TIMED_OUT, "not committed"));
    let codes: Vec<_> = reply.topics.iter().map(|it| (it.name.as_str(), it.error_code)).collect();
    assert_eq!(codes, [("a", E::REQUEST_TIMED_OUT), ("b", E::REQUEST_TIMED_OUT)]);
}
