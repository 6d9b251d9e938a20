use moldau_controller::{Controller, allocate_producer_ids, unregister_broker};
use moldau_metadata::Status;
use moldau_wire::messages::{
    AlterNodeRequest as Alter, RegisterNodeRequest as Run, UnregisterBrokerRequest,
};
use moldau_wire::{ErrorCode as E, Uuid};

use crate::cluster::Cluster;

fn unregister(cluster: &mut Cluster, broker_id: i32) -> E {
    let request = UnregisterBrokerRequest { broker_id };
    cluster.commit(unregister_broker(&cluster.image, &cluster.settings, &request)).error_code
}

#[test]
fn a_node_is_fenced_until_it_has_seen_its_record_and_a_repeated_registration_is_one() {
    let mut cluster = Cluster::of(0);
    let run = cluster.run_of(1);
    assert_eq!([cluster.register(&run), cluster.register(&run)], [E::NONE; 2]);
    assert_eq!((cluster.log.len(), cluster.image.cluster().unwrap().id.as_str()), (1, "c"));
    cluster.beat(1, |beat| beat.revision -= 1);
    cluster.beat(1, |beat| beat.is_stopping = true);
    assert_eq!(cluster.node(1).status, Status::Fenced);
    cluster.beat(1, |_| {});
    assert_eq!(cluster.node(1).status, Status::Active);
    cluster.start(1);
    assert_eq!(cluster.beat(1, |beat| beat.epoch = 1), E::STALE_BROKER_EPOCH);
    assert_eq!(cluster.beat(1, |beat| beat.node_id = 7), E::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn a_node_that_does_not_belong_is_refused() {
    let mut cluster = Cluster::of(1).with_topic_on(&[1]);
    let (run, other) = (|| cluster.run_of(1), Uuid::from_u128(99));
    let moved = Run { quorum_address: "elsewhere:1".into(), ..run() };
    for (request, code) in [
        (Run { directory_id: other, ..run() }, E::DUPLICATE_BROKER_REGISTRATION),
        (moved.clone(), E::DUPLICATE_BROKER_REGISTRATION),
        (Run { has_metadata: true, voter_id: other, ..run() }, E::INVALID_REGISTRATION),
        (Run { min_feature_level: 2, max_feature_level: 3, ..run() }, E::UNSUPPORTED_VERSION),
        (Run { is_broker: false, ..run() }, E::INVALID_REGISTRATION),
    ] {
        assert_eq!((cluster.register(&request), cluster.node(1).epoch), (code, 1), "{request:?}");
    }
    cluster.fence(1);
    assert_eq!(cluster.register(&Run { has_metadata: true, ..moved }), E::NONE);
}

#[test]
fn silence_fences_a_node_but_a_new_or_stalled_controller_does_not() {
    let mut cluster = Cluster::of(2);
    cluster.wait(8000, &[1]);
    cluster.controller = Controller::new(cluster.now, 2);
    cluster.tick();
    cluster.now += 60_000;
    cluster.wait(8000, &[1]);
    assert_eq!(cluster.image.active_brokers().count(), 2);
    cluster.wait(1000, &[1]);
    assert_eq!([1, 2].map(|id| cluster.node(id).status), [Status::Active, Status::Fenced]);
}

#[test]
fn the_feature_level_rises_once_every_node_can_run_at_it() {
    let mut cluster = Cluster::of(2);
    for (id, level) in [(1, 1), (2, 2)] {
        cluster.join(Run { max_feature_level: 2, ..cluster.run_of(id) });
        cluster.tick();
        assert_eq!(cluster.image.cluster().unwrap().feature_level, level);
    }
}

#[test]
fn an_operators_choices_outlast_a_restart_and_leave_a_voter() {
    let mut cluster = Cluster::of(2);
    cluster.join(Run { is_controller: false, ..cluster.run_of(3) });
    assert_eq!(
        [Alter::CORDON, Alter::REMOVE_VOTER].map(|it| cluster.alter_node(2, it)),
        [E::NONE; 2]
    );
    cluster.start(2);
    assert!(cluster.node(2).is_cordoned && !cluster.node(2).should_vote);
    assert_eq!(cluster.alter_node(1, Alter::REMOVE_VOTER), E::INVALID_REQUEST);
    assert_eq!(unregister(&mut cluster, 1), E::INVALID_REQUEST);
    let as_broker = Run { is_controller: false, ..cluster.run_of(1) };
    assert_eq!(cluster.register(&as_broker), E::INVALID_REGISTRATION);
    assert_eq!(cluster.alter_node(3, Alter::ADD_VOTER), E::INVALID_REQUEST);
    assert_eq!(cluster.alter_node(9, Alter::CORDON), E::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn only_an_empty_node_retires_and_it_returns_only_blank() {
    let mut cluster = Cluster::of(2).with_topic_on(&[1]);
    assert_eq!([1, 2].map(|id| unregister(&mut cluster, id)), [E::INVALID_REQUEST, E::NONE]);
    assert_eq!(cluster.beat(2, |_| {}), E::BROKER_ID_NOT_REGISTERED);
    let stale = Run { has_metadata: true, ..cluster.run_of(2) };
    assert_eq!(cluster.register(&stale), E::INVALID_REGISTRATION);
    cluster.start(2);
    assert_eq!((cluster.node(2).epoch, cluster.node(2).should_vote), (2, true));
}

#[test]
fn blocks_of_producer_ids_never_overlap() {
    let mut cluster = Cluster::of(1);
    assert_eq!(cluster.commit(allocate_producer_ids(&cluster.image, 0)), 0..1000);
    assert_eq!(cluster.commit(allocate_producer_ids(&cluster.image, 0)), 1000..2000);
}
