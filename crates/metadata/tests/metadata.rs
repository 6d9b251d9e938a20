//! Records and images, through the public interface.

use std::sync::Arc;

use moldau_auth::acl::{Acl, Operation, PatternType, Permission, ResourceType};
use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_metadata::{
    Cluster, Configs, Endpoint, Image, MetadataRecord, Node, Partition, QuotaEntity, QuotaKind,
    QuotaName, QuotaValues, Reassignment, RecordError, ReplayError, Status,
};
use moldau_wire::{Float, Uuid};

const ORDERS: Uuid = Uuid::from_u128(1);
const CLICKS: Uuid = Uuid::from_u128(2);
const OTHER: Uuid = Uuid::from_u128(3);

fn create(id: Uuid, name: &str) -> MetadataRecord {
    MetadataRecord::CreateTopic { id, name: name.into(), has_natural_replication: true }
}

fn partition(topic_id: Uuid, index: i32, leader_epoch: i32) -> MetadataRecord {
    let state = Partition {
        replicas: [1, 2, 3].into(),
        isr: [2].into(),
        eligible: [1].into(),
        suspect: [3].into(),
        reassignment: Some(Arc::new(Reassignment { from: vec![2, 3], to: vec![1, 2] })),
        leader: 2,
        leader_epoch,
        partition_epoch: 9,
    };
    MetadataRecord::Partition { topic_id, index, state }
}

/// Holds a record of every type, but for those with tests of their own below.
fn history() -> Vec<MetadataRecord> {
    let configs = |value: &str| Configs::from([("k".into(), value.into())]);
    vec![
        MetadataRecord::Node(Node {
            id: 1,
            epoch: 5,
            directory_id: Uuid::from_u128(9),
            rack: Some("r".into()),
            endpoints: vec![Endpoint { listener: "L".into(), host: "h".into(), port: 9092 }],
            revision: 7,
            incarnation_id: Uuid::from_u128(10),
            voter_id: Uuid::from_u128(11),
            is_broker: true,
            is_controller: true,
            should_vote: false,
            is_cordoned: true,
            status: Status::Stopping,
            quorum_address: "h:9093".into(),
            release: "1.0".into(),
            max_feature_level: 2,
        }),
        MetadataRecord::Node(Node {
            id: 2,
            is_broker: true,
            status: Status::Retired,
            ..Node::default()
        }),
        MetadataRecord::Cluster(Cluster { id: "c".into(), feature_level: 1 }),
        create(ORDERS, "orders"),
        partition(ORDERS, 0, 4),
        MetadataRecord::TopicConfigs { topic_id: ORDERS, configs: configs("t") },
        MetadataRecord::ReplicationChosen { topic_id: ORDERS },
        create(CLICKS, "web.clicks"),
        create(OTHER, "gone"),
        partition(OTHER, 0, 0),
        MetadataRecord::DeleteTopic { id: OTHER },
        MetadataRecord::BrokerConfigs { broker_id: None, configs: configs("all") },
        MetadataRecord::BrokerConfigs { broker_id: Some(0), configs: configs("one") },
        MetadataRecord::NextProducerId(1000),
    ]
}

fn sample() -> Image {
    Image::from_snapshot(&MetadataRecord::encode_batch(&history())).unwrap()
}

#[test]
fn the_stored_format_does_not_change() {
    let batch = MetadataRecord::encode_batch(&history());
    assert_eq!(MetadataRecord::decode_batch(&batch).unwrap(), history());
    assert_eq!((batch.len(), moldau_wire::crc32c(&batch)), (543, 2_306_105_967));
}

#[test]
fn unknown_types_and_versions_are_errors() {
    let with_byte = |at: usize, value| {
        let mut batch = MetadataRecord::encode_batch(&history()).to_vec();
        batch[at] = value;
        MetadataRecord::decode_batch(&batch).unwrap_err()
    };
    assert_eq!(with_byte(1, 2), RecordError::UnknownBatchVersion(2));
    assert_eq!(with_byte(5, 13), RecordError::TrailingBytes(11));
    assert_eq!(with_byte(6, 99), RecordError::UnknownRecord { kind: 99, version: 0 });
    assert_eq!(with_byte(7, 1), RecordError::UnknownRecord { kind: 1, version: 1 });
}

#[test]
fn a_batch_cut_short_is_an_error() {
    let batch = MetadataRecord::encode_batch(&history());
    for len in 0..batch.len() {
        assert!(MetadataRecord::decode_batch(&batch[..len]).is_err(), "{len} bytes");
    }
}

#[test]
fn an_image_holds_what_its_records_say() {
    let image = sample();
    let names: Vec<_> = image.topics().map(|topic| topic.name.as_str()).collect();
    assert_eq!(names, ["orders", "web.clicks"]);
    let orders = image.topic_by_id(ORDERS).unwrap();
    assert_eq!(orders.partition(0).unwrap().leader_epoch, 4);
    assert_eq!((orders.partition(-1), orders.partition(1)), (None, None));
    assert_eq!(orders.configs["k"], "t");
    assert_eq!(image.colliding_topic("web_clicks").unwrap().id, CLICKS);
    assert_eq!((image.topic_by_id(OTHER), image.colliding_topic("gone")), (None, None));
    assert_eq!(image.partition_count(), 1);
    assert_eq!(image.broker(1).unwrap().endpoint("L").unwrap().port, 9092);
    assert_eq!((image.running_brokers().count(), image.active_brokers().count()), (1, 0));
    assert_eq!((image.nodes().count(), image.all_nodes().count()), (1, 2));
    assert!(image.node(2).is_some() && image.broker(2).is_none());
    assert_eq!(image.cluster().unwrap().id, "c");
    assert!(!orders.has_natural_replication);
    assert!(image.topic_by_id(CLICKS).unwrap().has_natural_replication);
    assert_eq!(image.cluster_configs()["k"], "all");
    assert_eq!(image.broker_configs(0)["k"], "one");
    assert!(image.broker_configs(1).is_empty());
    assert_eq!(image.next_producer_id(), 1000);
}

#[test]
fn a_clone_stays_as_it_was_and_shares_the_untouched_topics() {
    let before = sample();
    let mut after = before.clone();
    after.replay(partition(ORDERS, 0, 5)).unwrap();
    let shared = |name| Arc::ptr_eq(before.topic(name).unwrap(), after.topic(name).unwrap());
    assert_eq!((shared("orders"), shared("web.clicks")), (false, true));
    assert!(before.shares_topics(&before.clone()) && !before.shares_topics(&after));
    assert!(before.has_same_nodes(&after) && !before.has_same_nodes(&Image::default()));
    assert_eq!(before, sample());
    assert_eq!(after.partition_count(), 1);
}

#[test]
fn a_batch_with_an_impossible_record_changes_nothing() {
    let refuse = |record| {
        let mut image = sample();
        let batch = MetadataRecord::encode_batch(&[partition(ORDERS, 1, 0), record]);
        let error = image.replay_batch(&batch).unwrap_err();
        assert_eq!(image, sample());
        error
    };
    for taken in [create(OTHER, "orders"), create(OTHER, "web_clicks"), create(ORDERS, "new")] {
        assert!(matches!(refuse(taken), ReplayError::TopicExists { .. }));
    }
    for unknown in [partition(OTHER, 0, 0), MetadataRecord::DeleteTopic { id: OTHER }] {
        assert!(matches!(refuse(unknown), ReplayError::UnknownTopic(OTHER)));
    }
    for index in [-1, 3] {
        assert!(matches!(refuse(partition(ORDERS, index, 0)), ReplayError::PartitionGap { .. }));
    }
}

#[test]
fn a_snapshot_reproduces_an_image_larger_than_any_request() {
    let mut image = sample();
    for index in 0..200_000 {
        image.replay(partition(CLICKS, index, index)).unwrap();
    }
    assert!(Image::from_snapshot(&image.snapshot()).unwrap() == image);
}

#[test]
fn a_groups_settings_are_in_snapshots_until_they_are_emptied() {
    let configs = |value: &str| Configs::from([("k".into(), value.into())]);
    let record = |configs| MetadataRecord::GroupConfigs { group_id: "g".into(), configs };
    let stored = MetadataRecord::encode_batch(&[record(configs("v"))]);
    assert_eq!(&stored[..], b"\0\x01\0\0\0\x01\x0a\0\x02g\x02\x02k\x02v\0\0");

    let mut image = sample();
    image.replay_batch(&stored).unwrap();
    let mut image = Image::from_snapshot(&image.snapshot()).unwrap();
    assert_eq!(Vec::from_iter(image.group_configs()), [("g", &configs("v"))]);
    image.replay(record(Configs::new())).unwrap();
    assert_eq!(image, sample());
}

fn acl() -> Acl {
    Acl {
        resource_type: ResourceType::TransactionalId,
        pattern_type: PatternType::Prefixed,
        name: "n".into(),
        principal: "U:p".into(),
        host: "*".into(),
        operation: Operation::Describe,
        permission: Permission::Deny,
    }
}

fn password(is_set: bool) -> MetadataRecord {
    let credential = is_set.then(|| ScramCredential {
        salt: b"s".into(),
        iterations: 4096,
        stored_key: b"k".into(),
        server_key: b"v".into(),
    });
    MetadataRecord::Credential { user: "u".into(), hash: ScramHash::Sha512, credential }
}

/// `""` is the default, and `"-"` leaves the part out.
fn entity(user: &str, client_id: &str) -> QuotaEntity {
    let part = |name: &str| match name {
        "-" => None,
        "" => Some(QuotaName::Default),
        name => Some(QuotaName::Named(name.into())),
    };
    QuotaEntity { user: part(user), client_id: part(client_id) }
}

fn quota(entity: QuotaEntity, key: &str, rate: Option<f64>) -> MetadataRecord {
    let values = QuotaValues::from_iter(rate.map(|rate| (key.into(), Float(rate))));
    MetadataRecord::Quotas { entity, values }
}

#[test]
fn the_stored_format_of_acls_users_and_quotas_does_not_change() {
    for (record, stored) in [
        (MetadataRecord::AddAcl(acl()), &b"\x0b\0\x05\x04\x02n\x04U:p\x02*\x08\x02\0"[..]),
        (MetadataRecord::RemoveAcl(acl()), b"\x0c\0\x05\x04\x02n\x04U:p\x02*\x08\x02\0"),
        (password(true), b"\x0d\0\x02u\x02\x01\x02s\0\0\x10\0\x02k\x02v\0\0"),
        (password(false), b"\x0d\0\x02u\x02\xff\0"),
        (
            quota(entity("u", "-"), "k", Some(2.0)),
            b"\x0e\0\x01\x02u\0\xff\x02\x02k\x40\0\0\0\0\0\0\0\0\0",
        ),
        (quota(entity("-", ""), "k", None), b"\x0e\0\xff\x01\0\0\x01\0"),
    ] {
        let (records, batch) = ([record], [b"\0\x01\0\0\0\x01", stored].concat());
        assert_eq!(MetadataRecord::encode_batch(&records), batch);
        assert_eq!(MetadataRecord::decode_batch(&batch).unwrap(), records);
    }
}

#[test]
fn an_acl_with_an_unknown_word_is_an_error_and_not_skipped() {
    let mut batch = MetadataRecord::encode_batch(&[MetadataRecord::AddAcl(acl())]).to_vec();
    batch[8] = 99;
    let unknown = RecordError::UnknownCode { what: "resource type", code: 99 };
    assert_eq!(MetadataRecord::decode_batch(&batch), Err(unknown));
}

#[test]
fn acls_users_and_quotas_are_in_snapshots_until_they_are_removed() {
    let mut image = sample();
    for record in
        [MetadataRecord::AddAcl(acl()), password(true), quota(entity("", "c"), "k", Some(1.0))]
    {
        image.replay(record).unwrap();
    }
    let mut restored = Image::from_snapshot(&image.snapshot()).unwrap();
    assert_eq!(restored, image);
    assert!(restored.acls().contains(&acl()));
    assert_eq!(restored.credential("u", ScramHash::Sha512).unwrap().stored_key, b"k");
    assert_eq!(restored.credential("u", ScramHash::Sha256), None);
    assert_eq!(restored.quotas().of(&entity("", "c")).unwrap()["k"], Float(1.0));

    for record in
        [MetadataRecord::RemoveAcl(acl()), password(false), quota(entity("", "c"), "k", None)]
    {
        restored.replay(record).unwrap();
    }
    assert_eq!(restored, sample());
}

#[test]
fn the_closest_entity_with_a_quota_of_the_kind_binds() {
    let closest_first =
        [("u", "c"), ("u", ""), ("u", "-"), ("", "c"), ("", ""), ("", "-"), ("-", "c"), ("-", "")];
    let mut image = Image::default();
    let (produce, fetch) = (QuotaKind::Produce, QuotaKind::Fetch);
    image.replay(quota(entity("other", "c"), produce.key(), Some(99.0))).unwrap();
    for (user, client_id) in closest_first {
        image.replay(quota(entity(user, client_id), fetch.key(), Some(99.0))).unwrap();
    }
    assert_eq!(image.quotas().binding(produce, "u", "c"), None);

    for (rate, (user, client_id)) in (1..).map(f64::from).zip(closest_first.into_iter().rev()) {
        image.replay(quota(entity(user, client_id), produce.key(), Some(rate))).unwrap();
        let binding = image.quotas().binding(produce, "u", "c");
        assert_eq!(binding, Some((entity(user, client_id), rate)));
    }
    assert_eq!(image.quotas().binding(produce, "v", "d"), Some((entity("", ""), 4.0)));
}
