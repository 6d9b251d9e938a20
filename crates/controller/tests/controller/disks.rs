use moldau_wire::messages::DamagedReplica;

use crate::cluster::Cluster;

fn three() -> Cluster {
    Cluster::of(3).with_topic_on(&[1, 2, 3])
}

fn report_full(cluster: &mut Cluster, id: i32) {
    let partition = cluster.partition_id();
    cluster.beat(id, |beat| beat.full = vec![partition]);
}

fn report_damage(cluster: &mut Cluster, id: i32, leader_epoch: i32) {
    let (partition, is_trusted) = (cluster.partition_id(), cluster.state().counts_on(id));
    cluster.beat(id, |beat| {
        beat.failed.extend(is_trusted.then_some(partition));
        beat.damaged = vec![DamagedReplica { partition, leader_epoch }];
    });
}

#[test]
fn a_full_leader_hands_over_only_if_that_lets_producers_go_on() {
    let mut cluster = three();
    report_full(&mut cluster, 1);
    cluster.expect("2 leads [2, 3]");
    for id in [2, 3] {
        report_full(&mut cluster, id);
        cluster.expect("2 leads [2, 3]");
    }
    cluster.beat(2, |_| {});
    report_full(&mut cluster, 3);
    cluster.expect("2 leads [2] eligible [3]");
}

#[test]
fn a_damaged_replica_is_let_go_under_a_new_epoch_even_where_it_would_be_a_standby() {
    let mut cluster = three();
    cluster.fence(3);
    for _repeated in 0..2 {
        report_damage(&mut cluster, 2, 0);
        cluster.expect("1 leads [1]");
        assert_eq!(cluster.state().leader_epoch, 1);
    }
}

#[test]
fn the_last_copy_is_not_let_go() {
    let mut cluster = Cluster::of(2).with_topic_on(&[1, 2]);
    cluster.fence(2);
    cluster.change_isr(&[1], |change| change.is_synced = true);
    cluster.start(2);
    for leader_epoch in [0, 1] {
        report_damage(&mut cluster, 1, leader_epoch);
        cluster.expect("nobody leads [] suspect [1]");
    }
    cluster.beat(1, |_| {});
    cluster.expect("1 leads [1]");
}
