use moldau_controller::list_reassignments;
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::{AlterNodeRequest, ReassigningPartition};

use crate::cluster::{Cluster, topic};

fn moving(cluster: &Cluster) -> Vec<ReassigningPartition> {
    let reply = list_reassignments(&cluster.image, &Default::default());
    reply.topics.into_iter().flat_map(|topic| topic.partitions).collect()
}

fn move_to(cluster: &mut Cluster, to: &[i32]) {
    assert_eq!(cluster.reassign("t", 0, Some(to)), E::NONE);
}

#[test]
fn a_move_ends_when_the_new_replicas_are_in_sync() {
    let mut cluster = Cluster::of(5).with_topic_on(&[1, 2, 3]);
    move_to(&mut cluster, &[4, 5, 3]);
    cluster.change_isr(&[1, 2, 3, 4], |_| {});
    let [listed] = &moving(&cluster)[..] else { panic!("one move is under way") };
    assert_eq!(listed.replicas, [4, 5, 3, 1, 2]);
    assert_eq!([&listed.adding_replicas[..], &listed.removing_replicas], [[4, 5], [1, 2]]);
    cluster.catch_up();
    cluster.expect("4 leads [4, 5, 3]");
    assert_eq!((cluster.replicas("t"), cluster.state().leader_epoch), (vec![vec![4, 5, 3]], 1));

    move_to(&mut cluster, &[3, 4, 5]);
    assert_eq!((cluster.replicas("t"), cluster.state().leader_epoch), (vec![vec![3, 4, 5]], 1));
    move_to(&mut cluster, &[3, 4]);
    assert_eq!((moving(&cluster), cluster.state().leader_epoch), (vec![], 2));
}

#[test]
fn a_sole_replica_takes_over_only_once_it_has_synced() {
    let mut cluster = Cluster::of(2).with_topic_on(&[1]);
    move_to(&mut cluster, &[2]);
    cluster.change_isr(&[1, 2], |_| {});
    cluster.tick();
    cluster.expect("1 leads [2, 1]");
    cluster.change_isr(&[1, 2], |change| change.is_synced = true);
    cluster.expect("2 leads [2]");
}

#[test]
fn cancelling_keeps_a_replica_whose_copy_is_needed() {
    let mut cluster = Cluster::of(4).with_topic_on(&[1, 2]);
    move_to(&mut cluster, &[3, 4]);
    cluster.change_isr(&[1, 3], |_| {});
    cluster.fence(1);
    assert_eq!(cluster.reassign("t", 0, None), E::NONE);
    cluster.expect("3 leads [3] eligible [1]");
    assert_eq!(cluster.replicas("t"), [[1, 2, 3]]);
    cluster.start(1);
    cluster.catch_up();
    cluster.expect("1 leads [1, 2]");
    assert_eq!(cluster.reassign("t", 0, None), E::NO_REASSIGNMENT_IN_PROGRESS);
}

#[test]
fn bad_targets_get_kafkas_codes() {
    let mut cluster = Cluster::of(2).with_topic_on(&[1]);
    cluster.alter_node(2, AlterNodeRequest::CORDON);
    for to in [&[][..], &[1, 1], &[7], &[2]] {
        assert_eq!(cluster.reassign("t", 0, Some(to)), E::INVALID_REPLICA_ASSIGNMENT, "{to:?}");
    }
    assert_eq!(cluster.reassign("t", -1, Some(&[1])), E::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(cluster.reassign("u", 0, Some(&[1])), E::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn natural_topics_grow_with_the_cluster_a_bounded_number_at_a_time() {
    let mut cluster = Cluster::of(1);
    cluster.create(&[topic("t", 900, -1), topic("chosen", 1, 1)]);
    for id in 2..=3 {
        cluster.start(id);
        for expected in [500, 400, 0] {
            cluster.tick();
            cluster.tick();
            assert_eq!(moving(&cluster).len(), expected);
            cluster.catch_up();
        }
    }
    let replicas = cluster.replicas("t");
    assert!(replicas.iter().all(|list| list.len() == 3));
    for id in 1..=3 {
        let led = replicas.iter().filter(|list| list[0] == id).count();
        assert!((298..=302).contains(&led), "{id} is preferred for {led}");
    }
    assert_eq!(cluster.replicas("chosen"), [[1]]);

    move_to(&mut cluster, &[1, 2]);
    cluster.tick();
    assert_eq!(cluster.replicas("t")[0], [1, 2]);
}
