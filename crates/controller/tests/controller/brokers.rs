use moldau_controller::{Registration, allocate_producer_ids, register_broker};
use moldau_wire::{ErrorCode, Uuid};

use crate::cluster::{Cluster, registration, topic};

#[test]
fn a_restart_supersedes_the_registration_and_raises_the_epochs_of_what_it_leads() {
    let mut cluster = Cluster::of(2);
    cluster.create(&[topic("t", 3, 2)]);
    cluster.fence(1);
    let moved = Registration { rack: Some("east".into()), ..registration(1) };
    let epoch = cluster.commit(register_broker(&cluster.image, moved).unwrap());

    let broker = cluster.image.broker(1).unwrap();
    assert_eq!((epoch, broker.epoch), (2, 2));
    assert_eq!((broker.rack.as_deref(), broker.fenced), (Some("east"), false));
    let partitions = cluster.image.topic("t").unwrap().partitions.iter();
    let epochs: Vec<_> =
        partitions.map(|p| (p.leader, p.leader_epoch, p.partition_epoch)).collect();
    assert_eq!(epochs, [(1, 1, 1), (2, 0, 0), (1, 1, 1)]);
}

#[test]
fn another_directory_cannot_take_a_brokers_id() {
    let impostor = Registration { directory_id: Uuid::from_u128(99), ..registration(1) };
    let refusal = register_broker(&Cluster::of(1).image, impostor).unwrap_err();
    assert_eq!(refusal.code, ErrorCode::DUPLICATE_BROKER_REGISTRATION);
}

#[test]
fn blocks_of_producer_ids_never_overlap() {
    let mut cluster = Cluster::of(1);
    assert_eq!(cluster.commit(allocate_producer_ids(&cluster.image)), 0..1000);
    assert_eq!(cluster.commit(allocate_producer_ids(&cluster.image)), 1000..2000);
}
