use moldau_controller::delete_topics;
use moldau_wire::messages::{
    CreatePartitionsRequest, DeleteTopicsRequest, DeletedTopic, NewPartitionAssignment, TopicToGrow,
};
use moldau_wire::{ErrorCode as E, Uuid};

use crate::cluster::{Cluster, growth, topic};

/// Topics `a` and `b`, each of one partition on two of three brokers.
fn cluster() -> Cluster {
    let mut cluster = Cluster::of(3);
    cluster.create(&[topic("a", 1, 2), topic("b", 1, 2)]);
    cluster
}

fn assigned(count: i32, lists: &[&[i32]]) -> TopicToGrow {
    let lists = lists.iter().map(|ids| NewPartitionAssignment { broker_ids: ids.to_vec() });
    TopicToGrow { assignments: Some(lists.collect()), ..growth("a", count) }
}

fn summary(topics: &[DeletedTopic]) -> Vec<(Option<&str>, Uuid, E)> {
    topics.iter().map(|topic| (topic.name.as_deref(), topic.topic_id, topic.error_code)).collect()
}

#[test]
fn new_partitions_follow_the_old_ones_with_as_many_replicas() {
    let mut cluster = cluster();
    assert_eq!(cluster.grow(&[growth("a", 3)]), [E::NONE]);
    assert_eq!(cluster.grow(&[assigned(4, &[&[3, 2]])]), [E::NONE]);
    let replicas = cluster.replicas("a");
    assert_eq!(replicas.iter().map(Vec::len).collect::<Vec<_>>(), [2; 4]);
    let mut leaders: Vec<_> = replicas[..3].iter().map(|list| list[0]).collect();
    leaders.sort_unstable();
    assert_eq!((leaders, &replicas[3]), (vec![1, 2, 3], &vec![3, 2]));
}

#[test]
fn growing_fails_with_kafkas_codes_and_changes_nothing() {
    let mut cluster = cluster();
    let before = cluster.image.clone();
    for (topics, codes) in [
        (vec![growth("a", 1), growth("b", i32::MIN)], vec![E::INVALID_PARTITIONS; 2]),
        (vec![growth("none", 2)], vec![E::UNKNOWN_TOPIC_OR_PARTITION]),
        (vec![growth("a", 2), growth("a", 3)], vec![E::INVALID_REQUEST]),
        (vec![growth("a", 10_001), growth("b", 2)], vec![E::POLICY_VIOLATION; 2]),
        (vec![assigned(2, &[])], vec![E::INVALID_REPLICA_ASSIGNMENT]),
        (vec![assigned(2, &[&[1]])], vec![E::INVALID_REPLICA_ASSIGNMENT]),
    ] {
        assert_eq!(cluster.grow(&topics), codes, "{topics:?}");
    }
    for (validate_only, timeout_ms, code) in [(true, 1, E::NONE), (false, 0, E::REQUEST_TIMED_OUT)]
    {
        let request =
            CreatePartitionsRequest { topics: vec![growth("a", 2)], timeout_ms, validate_only };
        assert_eq!(cluster.send_grow(&request), [code]);
    }
    assert_eq!(cluster.image, before);
}

#[test]
fn a_topic_is_deleted_by_name_or_id_and_its_namesake_is_another_topic() {
    let mut cluster = cluster();
    let [a, b] = ["a", "b"].map(|name| cluster.image.topic(name).unwrap().id);
    let reply = cluster.delete(&[(Some("a"), Uuid::ZERO), (None, b)]);
    assert_eq!(summary(&reply), [(Some("a"), a, E::NONE), (Some("b"), b, E::NONE)]);
    assert_eq!(cluster.image.topics().len(), 0);

    assert_eq!(cluster.create(&[topic("a", 1, 1)]), [E::NONE]);
    assert_eq!(summary(&cluster.delete(&[(None, a)])), [(None, a, E::UNKNOWN_TOPIC_ID)]);
}

#[test]
fn an_unclear_target_deletes_nothing() {
    let mut cluster = cluster();
    let id = cluster.image.topic("a").unwrap().id;
    let (by_name, by_id, both) = ((Some("a"), Uuid::ZERO), (None, id), (Some("a"), id));
    for (targets, (name, id)) in [
        (vec![(None, Uuid::ZERO)], (None, Uuid::ZERO)),
        (vec![both], both),
        (vec![by_name, by_name], by_name),
        (vec![by_id, by_id], by_id),
        (vec![by_name, by_id], both),
    ] {
        assert_eq!(summary(&cluster.delete(&targets)), [(name, id, E::INVALID_REQUEST)]);
    }
    assert_eq!(cluster.image.topics().len(), 2);
}

#[test]
fn old_versions_delete_by_name_unless_switched_off_or_out_of_time() {
    for (enabled, version, name, timeout_ms, code) in [
        ("true", 5, "a", 1, E::NONE),
        ("true", 5, "none", 1, E::UNKNOWN_TOPIC_OR_PARTITION),
        ("true", 5, "a", 0, E::REQUEST_TIMED_OUT),
        ("false", 3, "a", 1, E::TOPIC_DELETION_DISABLED),
        ("false", 2, "a", 1, E::INVALID_REQUEST),
    ] {
        let cluster = cluster().with(&[("delete.topic.enable", enabled)]);
        let request =
            DeleteTopicsRequest { topic_names: vec![name.into()], timeout_ms, topics: Vec::new() };
        let proposal = delete_topics(&cluster.image, &cluster.settings, version, &request);
        assert_eq!(proposal.reply.topics[0].error_code, code);
        assert_eq!(proposal.records.is_empty(), code != E::NONE);
    }
}
