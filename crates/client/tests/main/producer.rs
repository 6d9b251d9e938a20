//! The producer.

mod faults;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, ConsumerConfig, OwnedRecord, Position};
use moldau_client::producer::{
    Acknowledgement, Interceptor, Partitioning, Producer, ProducerConfig, Record,
};
use moldau_client::{Client, Error, ErrorCode, ErrorKind, Result, TopicPartition};
use parking_lot::Mutex;

use crate::cluster::{Cluster, unique};

/// Only a flush, a full batch or a full buffer sends anything before a test is given up.
const LINGER_FOR_EVER: [(&str, &str); 2] =
    [("linger.ms", "3600000"), ("delivery.timeout.ms", "7200000")];

/// Turns a hang into a failure.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it hangs")
}

fn config(settings: &[(&str, &str)]) -> ProducerConfig {
    let mut config = ProducerConfig::default();
    settings.iter().for_each(|(key, value)| config.set(key, value).unwrap());
    config
}

fn producer(client: &Client, settings: &[(&str, &str)]) -> Producer {
    Producer::new(client, config(settings)).unwrap()
}

async fn create(client: &Client, topic: NewTopic) -> String {
    let admin = Admin::new(client);
    let topic = admin.create_topic(topic).await.unwrap();
    // Apache Kafka names a leader a moment before that takes records, which `acks=0` would lose.
    let latest = moldau_client::admin::OffsetAt::Latest;
    admin.list_offsets(&topic.topic_partitions(), latest).await.unwrap();
    topic.name
}

async fn start(partitions: i32) -> (Cluster, String) {
    let cluster = Cluster::start().await;
    let topic =
        create(&cluster.client, NewTopic::new(unique("producer")).partitions(partitions)).await;
    (cluster, topic)
}

/// All of a partition, once it has `at_least` records.
async fn read(client: &Client, topic: &str, partition: i32, at_least: usize) -> Vec<OwnedRecord> {
    let mut consumer = Consumer::new(client, ConsumerConfig::default()).unwrap();
    consumer.assign([(TopicPartition::new(topic, partition), Position::Earliest)]).unwrap();
    let mut records = Vec::new();
    while records.len() < at_least || !consumer.is_at_end() {
        records.extend(soon(consumer.poll(10_000)).await.unwrap().iter().map(OwnedRecord::from));
    }
    records
}

async fn send_numbers(producer: &Producer, topic: &str, numbers: std::ops::Range<usize>) {
    for number in numbers {
        drop(soon(producer.send(Record::to(topic).value(&number.to_string()))).await.unwrap());
    }
}

/// Partition 0 holds the numbers below `count`, each once and in order.
async fn assert_numbers(client: &Client, topic: &str, count: usize) {
    let records = read(client, topic, 0, count).await;
    for (number, record) in records.iter().enumerate() {
        assert_eq!(str::from_utf8(record.value.as_ref().unwrap()), Ok(&*number.to_string()));
    }
    assert_eq!(records.len(), count);
}

/// Sends, flushes, and says where each record went.
async fn partitions_of(
    producer: &Producer,
    records: impl IntoIterator<Item = Record<'_>>,
) -> Vec<i32> {
    let mut deliveries = Vec::new();
    for record in records {
        deliveries.push(producer.send(record).await.unwrap());
    }
    soon(producer.flush()).await.unwrap();
    try_join_all(deliveries).await.unwrap().iter().map(|ack| ack.partition).collect()
}

#[tokio::test]
async fn every_part_of_a_record_arrives() {
    let (cluster, topic) = start(1).await;
    let producer = producer(&cluster.client, &[]);
    let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 5000;
    let full = Record::to(&topic).key("k").value("").timestamp(time);
    let full = (0..9).fold(full, |record, _| record.header("h", "v"));
    let tombstone = producer.send(Record::to(&topic).header("one", "1")).await.unwrap();
    let ack = producer.send(full).await.unwrap().await.unwrap();
    assert_eq!((tombstone.await.unwrap().offset, ack.offset, ack.timestamp), (0, 1, time));

    let [tombstone, full] = &read(&cluster.client, &topic, 0, 2).await[..] else { panic!() };
    assert_eq!((&tombstone.key, &tombstone.value), (&None, &None));
    assert_eq!(tombstone.headers, [(b"one".into(), Some(b"1".into()))]);
    assert_eq!((&full.key, &full.value, full.timestamp), (&Some(b"k".into()), &Some(vec![]), time));
    assert_eq!(full.headers, vec![(b"h".into(), Some(b"v".into())); 9]);
}

#[tokio::test]
async fn each_codec_shrinks_a_batch_that_reads_back() {
    let cluster = Cluster::start().await;
    let value = vec![b'x'; 50_000];
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        // The broker takes the record only if it comes compressed.
        let topic = NewTopic::new(unique(codec)).partitions(1).config("max.message.bytes", "10000");
        let topic = create(&cluster.client, topic).await;
        let producer = producer(&cluster.client, &[("compression.type", codec)]);
        let outcome = producer.send(Record::to(&topic).value(&value)).await.unwrap().await;
        assert_eq!(outcome.is_ok(), codec != "none", "{codec}: {outcome:?}");
        if outcome.is_ok() {
            assert_eq!(read(&cluster.client, &topic, 0, 1).await[0].value.as_ref(), Some(&value));
        }
    }
}

#[tokio::test]
async fn each_level_of_acks_keeps_order_and_only_all_is_idempotent() {
    for (acks, offset, producer_ids) in [("0", -1, 0), ("1", 999, 0), ("all", 999, 1)] {
        let (cluster, topic) = start(1).await;
        let producer = producer(&cluster.client, &[("acks", acks), ("batch.size", "500")]);
        send_numbers(&producer, &topic, 0..999).await;
        let last = producer.send(Record::to(&topic).value("999")).await.unwrap();
        assert_eq!(soon(last).await.unwrap().offset, offset);
        assert_numbers(&cluster.client, &topic, 1000).await;
        let partition = TopicPartition::new(&*topic, 0);
        let known = Admin::new(&cluster.client).describe_producers(&partition).await.unwrap();
        assert_eq!(known.len(), producer_ids, "acks={acks}");
    }
}

#[tokio::test]
async fn keys_go_where_java_sends_them() {
    let (cluster, topic) = start(7).await;
    let hashes =
        [("", 275_646_681), ("21", -973_932_308), ("abc", 479_470_107), ("foobar", -790_332_482)];
    for partitioner in ["sticky", "round-robin"] {
        let producer = producer(&cluster.client, &[("partitioner", partitioner)]);
        let records = hashes.map(|(key, _)| Record::to(&topic).key(key));
        assert_eq!(
            partitions_of(&producer, records).await,
            hashes.map(|(_, hash)| (hash & i32::MAX) % 7)
        );
    }
}

#[tokio::test]
async fn keyless_records_stick_to_a_partition_for_a_batch() {
    let (cluster, topic) = start(3).await;
    let producer =
        producer(&cluster.client, &[&LINGER_FOR_EVER[..], &[("batch.size", "4500")]].concat());
    let went = partitions_of(&producer, vec![Record::to(&topic).value(&[0; 1000]); 12]).await;
    assert_eq!(went, (0..12).map(|index| (went[0] + index / 4) % 3).collect::<Vec<_>>());
}

#[tokio::test]
async fn round_robin_takes_the_partitions_in_turn() {
    let (cluster, topic) = start(3).await;
    let producer = producer(&cluster.client, &[("partitioner", "round-robin")]);
    let went = partitions_of(&producer, vec![Record::to(&topic); 7]).await;
    assert_eq!(went, (0..7).map(|index| (went[0] + index) % 3).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_partitioner_can_be_plugged_in_and_overridden() {
    let (cluster, topic) = start(3).await;
    let mut config = config(&[]);
    let by_length = |record: &Record<'_>, _| record.key.as_ref().map_or(0, |key| key.len() as i32);
    config.partitioning = Partitioning::Custom(Arc::new(by_length));
    let producer = Producer::new(&cluster.client, config).unwrap();
    let to = || Record::to(&topic);
    let records = [to().key("ab"), to(), to().key("a"), to().key("a").partition(2)];
    assert_eq!(partitions_of(&producer, records).await, [2, 0, 1, 2]);
    let error = producer.send(to().key("abc")).await.unwrap_err();
    assert!(error.to_string().ends_with("has no partition 3; its last is 2"), "{error}");

    Admin::new(&cluster.client).grow_topic(&topic, 4).await.unwrap();
    assert_eq!(partitions_of(&producer, [to().key("abc")]).await, [3]);
}

#[tokio::test]
async fn interceptors_change_and_refuse_records_and_see_acknowledgements() {
    struct Stamp(&'static str, Mutex<Vec<(usize, i64)>>);
    impl Interceptor for Stamp {
        fn on_send(&self, record: &mut Record<'_>) -> Result<()> {
            let value = record.value.as_mut().ok_or(Error::new(ErrorKind::Invalid, "no value"))?;
            value.to_mut().extend(self.0.bytes());
            Ok(())
        }

        fn on_acknowledgement(&self, seen: &Acknowledgement<'_>) {
            self.1.lock().push((seen.record_count, seen.first_offset.unwrap()));
        }
    }

    let (cluster, topic) = start(1).await;
    let [a, b] = ["a", "b"].map(|mark| Arc::new(Stamp(mark, Mutex::default())));
    let mut config = config(&LINGER_FOR_EVER);
    config.interceptors = vec![a.clone(), b.clone()];
    let producer = Producer::new(&cluster.client, config).unwrap();
    assert_eq!(producer.send(Record::to(&topic)).await.unwrap_err().to_string(), "no value");
    for count in [2, 1] {
        partitions_of(&producer, vec![Record::to(&topic).value("v"); count]).await;
    }
    assert_eq!([a, b].map(|stamp| stamp.1.lock().clone()), [[(2, 0), (1, 2)]; 2]);
    assert_eq!(read(&cluster.client, &topic, 0, 3).await[0].value, Some(b"vab".into()));
}

#[tokio::test]
async fn a_full_batch_does_not_linger() {
    let (cluster, topic) = start(2).await;
    let producer =
        producer(&cluster.client, &[&LINGER_FOR_EVER[..], &[("batch.size", "1500")]].concat());
    let keyless = Record::to(&topic).value(&[0; 1000]);
    let full = producer.send(keyless.clone()).await.unwrap();
    // Both partitions get an open batch, so the record that closes the first opens none.
    for partition in 0..2 {
        drop(producer.send(Record::to(&topic).partition(partition)).await.unwrap());
    }
    tokio::task::yield_now().await;
    drop(producer.send(keyless).await.unwrap());
    assert_eq!(soon(full).await.unwrap().offset, 0);
}

#[tokio::test]
async fn a_small_buffer_slows_the_caller_and_loses_nothing() {
    let (cluster, topic) = start(1).await;
    let producer =
        producer(&cluster.client, &[&LINGER_FOR_EVER[..], &[("buffer.memory", "1000")]].concat());
    send_numbers(&producer, &topic, 0..3000).await;
    soon(producer.close()).await.unwrap();
    assert_numbers(&cluster.client, &topic, 3000).await;
}

#[tokio::test]
async fn closing_or_dropping_sends_what_lingers() {
    let (cluster, topic) = start(1).await;
    let closed = producer(&cluster.client, &LINGER_FOR_EVER);
    send_numbers(&closed, &topic, 0..2).await;
    soon(closed.clone().close()).await.unwrap();
    assert_eq!(closed.send(Record::to(&topic)).await.unwrap_err().kind(), ErrorKind::Closed);
    closed.close().await.unwrap();

    send_numbers(&producer(&cluster.client, &LINGER_FOR_EVER), &topic, 2..4).await;
    assert_numbers(&cluster.client, &topic, 4).await;
}

#[tokio::test]
async fn a_record_that_is_too_large_fails_alone() {
    let cluster = Cluster::start().await;
    let topic = NewTopic::new(unique("large")).partitions(1).config("max.message.bytes", "2000");
    let topic = create(&cluster.client, topic).await;
    let producer =
        producer(&cluster.client, &[("batch.size", "200"), ("max.request.size", "5000")]);
    let error = producer.send(Record::to(&topic).value(&[0; 5000])).await.unwrap_err();
    assert!(error.to_string().ends_with("`max.request.size` is 5000"), "{error}");

    // The broker's refusal leaves a gap in the sequence numbers, with batches in flight behind it.
    send_numbers(&producer, &topic, 0..100).await;
    let refused = producer.send(Record::to(&topic).value(&[0; 3000])).await.unwrap();
    send_numbers(&producer, &topic, 100..300).await;
    let error = soon(refused).await.unwrap_err();
    assert_eq!((error.code(), error.is_retriable()), (Some(ErrorCode::MESSAGE_TOO_LARGE), false));
    assert!(error.to_string().contains("`max.message.bytes`"), "{error}");
    assert_eq!(soon(producer.flush()).await, Err(error));
    assert_eq!(producer.flush().await, Ok(()));
    assert_numbers(&cluster.client, &topic, 300).await;
}

#[tokio::test]
async fn a_missing_topic_is_named() {
    let cluster = Cluster::start().await;
    let producer = producer(
        &cluster.client,
        &[("allow.auto.create.topics", "false"), ("max.block.ms", "300")],
    );
    let topic = unique("missing");
    let error = soon(producer.send(Record::to(&topic))).await.unwrap_err();
    assert!(error.to_string().starts_with(&format!("cannot find topic {topic:?}")), "{error}");
}

#[tokio::test]
async fn a_topic_made_again_with_fewer_partitions_is_followed() {
    let (cluster, topic) = start(3).await;
    let producer = producer(&cluster.client, &[("partitioner", "round-robin")]);
    partitions_of(&producer, vec![Record::to(&topic); 3]).await;
    Admin::new(&cluster.client).delete_topic(&topic).await.unwrap();
    create(&cluster.client, NewTopic::new(&topic).partitions(1)).await;
    // An unknown partition makes the producer look again.
    producer.send(Record::to(&topic).partition(9)).await.unwrap_err();
    assert_eq!(partitions_of(&producer, vec![Record::to(&topic); 3]).await, [0; 3]);
}

#[tokio::test]
async fn settings_that_contradict_each_other_are_refused() {
    let cluster = Cluster::start().await;
    for (key, value) in [
        ("acks", "1"),
        ("max.in.flight.requests.per.connection", "6"),
        ("delivery.timeout.ms", "5"),
    ] {
        let config = config(&[("enable.idempotence", "true"), (key, value)]);
        let error = Producer::new(&cluster.client, config).unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
}
