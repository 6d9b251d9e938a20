//! The admin client.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use moldau_client::admin::{Admin, ConfigChange, ConfigSource, NewTopic, OffsetAt, Resource};
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, ClientConfig, ErrorCode, ErrorKind, Result, TopicPartition};

use crate::cluster::{Cluster, unique};

/// With a topic of two partitions.
async fn start() -> (Cluster, Admin, String) {
    let cluster = Cluster::start().await;
    let (admin, topic) = (Admin::new(&cluster.client), unique("admin"));
    admin.create_topic(NewTopic::new(&topic).partitions(2)).await.unwrap();
    (cluster, admin, topic)
}

/// Writes three records to partition 0, a second apart, and returns the time of the first.
async fn write_three(cluster: &Cluster, topic: &str) -> i64 {
    let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 10_000;
    let producer = Producer::new(&cluster.client, ProducerConfig::default()).unwrap();
    for second in 0..3 {
        let record = Record::to(topic).partition(0).value("v").timestamp(first + second * 1000);
        producer.send(record).await.unwrap().await.unwrap();
    }
    first
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T>) -> ErrorCode {
    let error = outcome.unwrap_err();
    error.code().unwrap_or_else(|| panic!("{error}"))
}

#[tokio::test]
async fn a_topic_is_created_grown_and_deleted() {
    let (_cluster, admin, name) = start().await;
    let again = admin.create_topic(NewTopic::new(&name)).await;
    assert_eq!(refusal(again), ErrorCode::TOPIC_ALREADY_EXISTS);
    assert_eq!(admin.partition_count(&name).await, Ok(2));

    let grown = admin.grow_topic(&name, 3).await.unwrap();
    assert_eq!(grown.partitions.iter().map(|each| each.index).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!(refusal(admin.grow_topic(&name, 1).await), ErrorCode::INVALID_PARTITIONS);

    assert!(admin.list_topics().await.unwrap().contains(&grown));
    admin.delete_topic(&name).await.unwrap();
    assert!(admin.list_topics().await.unwrap().iter().all(|topic| topic.name != name));
}

#[tokio::test]
async fn what_does_not_exist_is_not_waited_for() {
    let (cluster, _, topic) = start().await;
    // A call that retried would never end.
    let mut config = ClientConfig::new(&cluster.client.config().bootstrap_servers);
    config.api_timeout = Duration::from_secs(86_400);
    let admin = Admin::new(&Client::connect_with(config).await.unwrap());
    let name = unique("missing");
    let (at, beyond) = (TopicPartition::new(&*name, 0), TopicPartition::new(topic, 2));
    let changes = [ConfigChange::set("retention.ms", "1")];
    let calls = async {
        [
            refusal(admin.partition_count(&name).await),
            refusal(admin.grow_topic(&name, 2).await),
            refusal(admin.delete_topic(&name).await),
            refusal(admin.describe_configs(Resource::Topic(&name)).await),
            refusal(admin.alter_configs(Resource::Topic(&name), &changes).await),
            refusal(admin.delete_records(&at, 0).await),
            refusal(admin.describe_producers(&at).await),
            refusal(admin.list_offsets(&[beyond], OffsetAt::Latest).await),
            refusal(admin.set_offsets(&unique("group"), &[(at, 0)].into()).await),
        ]
    };
    let codes = tokio::time::timeout(Duration::from_secs(120), calls).await.unwrap();
    assert_eq!(codes, [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION; 9]);
    assert_eq!(admin.describe_log_dirs(9999).await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn settings_are_set_appended_to_and_deleted() {
    let (_cluster, admin, _) = start().await;
    let name = unique("settings");
    let new = NewTopic::new(&name).config("retention.ms", "5").config("cleanup.policy", "delete");
    admin.create_topic(new).await.unwrap();
    let topic = Resource::Topic(&name);
    let bad = [ConfigChange::set("retention.ms", "soon")];
    assert_eq!(refusal(admin.alter_configs(topic, &bad).await), ErrorCode::INVALID_CONFIG);

    let changes = [
        ConfigChange::delete("retention.ms"),
        ConfigChange::append("cleanup.policy", "compact"),
        ConfigChange::set("segment.ms", "60000"),
    ];
    admin.alter_configs(topic, &changes).await.unwrap();
    let own = async {
        loop {
            let mut own = admin.describe_configs(topic).await.unwrap();
            own.retain(|config| config.source == ConfigSource::Topic);
            if own.iter().any(|config| config.key == "segment.ms") {
                break own;
            }
        }
    };
    let own = tokio::time::timeout(Duration::from_secs(60), own).await.unwrap();
    let own: Vec<_> = own.iter().map(|each| (&*each.key, each.value.as_deref().unwrap())).collect();
    assert_eq!(own, [("cleanup.policy", "delete,compact"), ("segment.ms", "60000")]);
}

#[tokio::test]
async fn offsets_are_found_by_position_and_time_and_move_when_records_are_deleted() {
    let (cluster, admin, topic) = start().await;
    let first = write_three(&cluster, &topic).await;
    let both = admin.describe_topic(&topic).await.unwrap().topic_partitions();
    let offsets = async |at| -> Vec<_> {
        admin.list_offsets(&both, at).await.unwrap().into_values().collect()
    };
    assert_eq!(offsets(OffsetAt::Latest).await, [3, 0]);
    assert_eq!(offsets(OffsetAt::Time(first + 1)).await, [1]);
    assert_eq!(offsets(OffsetAt::MaxTimestamp).await, [2]);

    assert_eq!(refusal(admin.delete_records(&both[0], 4).await), ErrorCode::OFFSET_OUT_OF_RANGE);
    assert_eq!(admin.delete_records(&both[0], -1).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(admin.delete_records(&both[0], 2).await, Ok(2));
    assert_eq!(offsets(OffsetAt::Earliest).await, [2, 0]);
}

#[tokio::test]
async fn a_leader_tells_of_its_logs_producers_and_settings() {
    let (cluster, admin, topic) = start().await;
    write_three(&cluster, &topic).await;
    let leader = admin.describe_topic(&topic).await.unwrap().partitions[0].leader.unwrap();
    let at = TopicPartition::new(topic, 0);

    let brokers = admin.describe_cluster().await.unwrap().brokers;
    assert!(brokers.iter().any(|broker| broker.id == leader));
    let directories = admin.describe_log_dirs(leader).await.unwrap();
    assert!(directories.iter().any(|directory| directory.partitions.get(&at) > Some(&0)));
    let producers = admin.describe_producers(&at).await.unwrap();
    assert_eq!(producers.iter().map(|each| each.last_sequence).collect::<Vec<_>>(), [2]);
    let configs = admin.describe_configs(Resource::Broker(leader)).await.unwrap();
    let id = configs.into_iter().find(|config| config.key == "node.id").unwrap();
    assert_eq!(id.value, Some(leader.to_string()));
}

#[tokio::test]
async fn the_offsets_of_an_idle_group_are_set_and_deleted() {
    let (_cluster, admin, topic) = start().await;
    let group = unique("idle");
    let [first, second] = [0, 1].map(|index| TopicPartition::new(&*topic, index));
    let offsets = BTreeMap::from([(first.clone(), 7), (second.clone(), 0)]);
    admin.set_offsets(&group, &offsets).await.unwrap();
    assert_eq!(admin.committed_offsets(&group).await, Ok(offsets));
    let listed = admin.list_groups().await.unwrap();
    assert_eq!(listed.iter().find(|each| each.name == group).unwrap().state, "Empty");

    admin.delete_offsets(&group, &[first]).await.unwrap();
    assert_eq!(admin.committed_offsets(&group).await, Ok([(second, 0)].into()));
    admin.delete_group(&group).await.unwrap();
    assert_eq!(refusal(admin.describe_group(&group).await), ErrorCode::GROUP_ID_NOT_FOUND);
}

#[tokio::test]
async fn a_static_member_holds_its_group_until_it_is_removed() {
    let (cluster, admin, topic) = start().await;
    write_three(&cluster, &topic).await;
    let group = unique("static");
    let mut config = ConsumerConfig::default();
    config.set("group.id", &group).unwrap();
    config.set("group.instance.id", "one").unwrap();
    config.set("auto.offset.reset", "earliest").unwrap();
    let mut consumer = Consumer::new(&cluster.client, config).unwrap();
    consumer.subscribe(&[&topic]).unwrap();
    while consumer.poll(1).await.unwrap().is_empty() {}
    consumer.close().await.unwrap();

    let both = admin.describe_topic(&topic).await.unwrap().topic_partitions();
    let member = admin.describe_group(&group).await.unwrap().members.remove(0);
    assert_eq!((member.instance_id.as_deref(), &member.partitions), (Some("one"), &both));
    assert_eq!(refusal(admin.delete_group(&group).await), ErrorCode::NON_EMPTY_GROUP);
    let reset = admin.set_offsets(&group, &[(both[0].clone(), 0)].into()).await;
    assert!(reset.unwrap_err().to_string().contains("has members"));

    let stranger = admin.remove_static_member(&group, "two").await;
    assert_eq!(refusal(stranger), ErrorCode::UNKNOWN_MEMBER_ID);
    admin.remove_static_member(&group, "one").await.unwrap();
    assert_eq!(admin.describe_group(&group).await.unwrap().members, []);
}

#[tokio::test]
async fn a_topic_is_tried_out_and_then_placed_on_chosen_brokers() {
    let cluster = Cluster::start().await;
    let admin = Admin::new(&cluster.client);
    let broker = admin.describe_cluster().await.unwrap().brokers[0].id;
    let topic = NewTopic::new(unique("placed")).partition_on(&[broker]);
    let misplaced = admin.validate_topic(topic.clone().partition_on(&[9999])).await;
    assert_eq!(refusal(misplaced), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    admin.validate_topic(topic.clone()).await.unwrap();
    let created = admin.create_topic(topic.partition_on(&[broker])).await.unwrap();
    let replicas: Vec<_> = created.partitions.into_iter().map(|each| each.replicas).collect();
    assert_eq!(replicas, [[broker]; 2]);
}
