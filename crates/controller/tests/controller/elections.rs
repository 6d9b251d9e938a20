use moldau_controller::{Controller, elect_leaders};
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::{ElectLeadersRequest as Elect, LogPosition, TopicIndexes};

use crate::cluster::Cluster;

fn three() -> Cluster {
    Cluster::of(3).with_topic_on(&[1, 2, 3])
}

fn report(cluster: &mut Cluster, id: i32, last_epoch: i32, end_offset: i64) {
    let (partition, leader_epoch) = (cluster.partition_id(), cluster.state().leader_epoch);
    let position = LogPosition { partition, leader_epoch, last_epoch, end_offset };
    cluster.beat(id, |beat| beat.positions = vec![position]);
}

fn elect(cluster: &mut Cluster, election_type: i8, index: Option<i32>) -> Vec<E> {
    let topics =
        index.map(|index| vec![TopicIndexes { name: "t".into(), partitions: vec![index] }]);
    let request = Elect { election_type, topics, timeout_ms: 1 };
    let reply = cluster.commit(elect_leaders(&cluster.image, &cluster.settings, &request));
    reply.topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.error_code).collect()
}

#[test]
fn the_last_two_in_sync_stay_eligible() {
    let mut cluster = three();
    for (id, then, epochs) in [
        (1, "2 leads [2, 3]", (1, 1)),
        (3, "2 leads [2] eligible [3]", (1, 2)),
        (2, "nobody leads [] eligible [3, 2]", (2, 3)),
    ] {
        cluster.fence(id);
        cluster.expect(then);
        assert_eq!((cluster.state().leader_epoch, cluster.state().partition_epoch), epochs);
    }
    cluster.start_cleanly(1);
    cluster.start(2);
    cluster.expect("nobody leads [] eligible [3] suspect [2]");
    cluster.start_cleanly(3);
    cluster.expect("3 leads [3] suspect [2]");
    cluster.change_isr(&[3, 1], |_| {});
    cluster.expect("3 leads [1, 3]");
}

#[test]
fn after_a_power_cut_the_longest_log_leads_once_every_suspect_has_been_measured() {
    let mut cluster = three();
    cluster.wait(9000, &[]);
    cluster.expect("nobody leads [] eligible [2, 3]");
    cluster.start(2);
    cluster.start(3);
    report(&mut cluster, 2, 0, 500);
    cluster.start(2);
    report(&mut cluster, 3, 1, 10);
    cluster.expect("nobody leads [] suspect [2, 3]");
    report(&mut cluster, 2, 0, 400);
    cluster.expect("3 leads [3] suspect [2]");
}

#[test]
fn a_log_whose_records_were_all_deleted_outranks_one_that_ends_before_it() {
    for (end_offset, then) in [(38, "2 leads [2] suspect [1]"), (40, "1 leads [1] suspect [2]")] {
        let mut cluster = Cluster::of(2).with_topic_on(&[1, 2]);
        cluster.wait(9000, &[]);
        cluster.start(1);
        cluster.start(2);
        report(&mut cluster, 1, 0, end_offset);
        report(&mut cluster, 2, -1, 39);
        cluster.expect(then);
    }
}

#[test]
fn a_sole_replica_leads_after_a_crash_but_not_after_a_wipe() {
    let mut cluster = Cluster::of(1).with_topic_on(&[1]);
    cluster.start(1);
    cluster.expect("1 leads [1]");
    assert_eq!(cluster.state().leader_epoch, 2);
    cluster.fence(1);
    assert_eq!(elect(&mut cluster, Elect::UNCLEAN, Some(0)), [E::ELIGIBLE_LEADERS_NOT_AVAILABLE]);
    cluster.start_wiped(1);
    cluster.tick();
    cluster.expect("nobody leads []");
    assert_eq!(elect(&mut cluster, Elect::UNCLEAN, None), [E::NONE]);
    cluster.expect("1 leads [1]");
}

#[test]
fn enabling_unclean_elections_ends_the_wait() {
    let mut cluster = three();
    [1, 2, 3].into_iter().for_each(|id| cluster.fence(id));
    cluster.start(1);
    cluster.start(3);
    cluster.tick();
    cluster.expect("nobody leads [] eligible [2] suspect [3]");
    let mut cluster = cluster.with(&[("unclean.leader.election.enable", "true")]);
    cluster.tick();
    cluster.expect("3 leads [3]");
}

#[test]
fn a_stopping_broker_hands_over_what_it_can_and_keeps_the_rest() {
    let mut cluster = three();
    for (id, then) in
        [(1, "2 leads [2, 3]"), (2, "3 leads [3] eligible [2]"), (3, "3 leads [3] eligible [2]")]
    {
        cluster.beat(id, |beat| beat.is_stopping = true);
        cluster.expect(then);
    }
}

#[test]
fn a_failed_log_is_not_elected_even_by_a_new_controller() {
    let mut cluster = Cluster::of(2).with_topic_on(&[1, 2]);
    let failed = vec![cluster.partition_id()];
    cluster.beat(1, |beat| beat.failed = failed.clone());
    cluster.expect("2 leads [2] suspect [1]");
    cluster.fence(2);
    cluster.start_wiped(2);
    cluster.controller = Controller::new(0, 2);
    cluster.tick();
    cluster.expect("nobody leads [] suspect [1]");
    cluster.beat(1, |beat| beat.failed = failed);
    cluster.expect("nobody leads [] suspect [1]");
    cluster.beat(1, |_| {});
    cluster.expect("1 leads [1]");
}

#[test]
fn a_leader_is_enough_alone_only_once_it_has_synced_alone() {
    let mut cluster = three();
    cluster.change_isr(&[1], |change| change.is_synced = true);
    cluster.change_isr(&[1], |_| {});
    cluster.change_isr(&[1], |change| (change.is_synced, change.min_isr) = (true, 2));
    cluster.expect("1 leads [1] eligible [2, 3]");
    assert_eq!(cluster.state().partition_epoch, 3);
    cluster.change_isr(&[1, 2], |change| change.min_isr = 3);
    cluster.expect("1 leads [1, 2] eligible [3]");
    cluster.change_isr(&[1], |_| {});
    cluster.change_isr(&[1], |change| change.is_synced = true);
    cluster.expect("1 leads [1]");
}

#[test]
fn stale_changes_and_unfit_additions_are_passed_over() {
    let mut cluster = Cluster::of(4).with_topic_on(&[1, 2, 3]);
    cluster.change_isr(&[1], |change| change.partition_epoch += 1);
    cluster.expect("1 leads [1, 2, 3]");
    cluster.fence(2);
    cluster.start(3);
    cluster.change_isr(&[1, 2, 3, 4], |change| change.isr[2].epoch -= 1);
    cluster.expect("1 leads [1] suspect [3]");
}

#[test]
fn the_preferred_leader_returns_on_request_or_in_time() {
    let mut cluster = three().with(&[("leader.imbalance.check.interval.seconds", "5")]);
    assert_eq!(elect(&mut cluster, Elect::PREFERRED, Some(0)), [E::ELECTION_NOT_NEEDED]);
    assert_eq!(elect(&mut cluster, Elect::PREFERRED, Some(1)), [E::UNKNOWN_TOPIC_OR_PARTITION]);
    assert_eq!(elect(&mut cluster, Elect::PREFERRED, None), []);
    cluster.start(1);
    assert_eq!(elect(&mut cluster, Elect::PREFERRED, None), [E::PREFERRED_LEADER_NOT_AVAILABLE]);
    cluster.catch_up();
    assert_eq!(elect(&mut cluster, Elect::PREFERRED, None), [E::NONE]);
    cluster.start(1);
    cluster.catch_up();
    cluster.wait(4750, &[1, 2, 3]);
    cluster.expect("2 leads [1, 2, 3]");
    cluster.wait(250, &[1, 2, 3]);
    cluster.expect("1 leads [1, 2, 3]");
}
