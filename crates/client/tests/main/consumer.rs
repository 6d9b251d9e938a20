//! One consumer against a real broker, and what the other consumer tests share.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::{FutureExt, StreamExt};
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, ConsumerConfig, Interceptor, OwnedRecord, Position};
use moldau_client::format::Utf8;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, Error, ErrorCode, ErrorKind, Result, TopicPartition};

use crate::cluster::{Cluster, unique};

/// A new topic, and a name for a group that reads it.
pub(crate) struct Topic {
    pub(crate) client: Client,
    pub(crate) name: String,
    pub(crate) group: String,
    /// The record with value N is stamped N seconds later.
    first_time: i64,
}

impl Topic {
    pub(crate) async fn create(client: &Client, prefix: &str, partitions: i32) -> Self {
        let (client, name) = (client.clone(), unique(prefix));
        Admin::new(&client)
            .create_topic(NewTopic::new(&name).partitions(partitions))
            .await
            .unwrap();
        let first_time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 3_600_000;
        Self { client, name, group: unique("readers"), first_time }
    }

    pub(crate) fn partition(&self, index: i32) -> TopicPartition {
        TopicPartition::new(&*self.name, index)
    }

    /// Writes the numbers as text, in batches of their own.
    pub(crate) async fn write(&self, partition: i32, values: Range<i64>) {
        let producer = Producer::new(&self.client, ProducerConfig::default()).unwrap();
        let mut deliveries = Vec::new();
        for value in values {
            let (text, time) = (value.to_string(), self.first_time + value * 1000);
            let record = Record::to(&self.name).partition(partition).timestamp(time);
            let record = record.key("k").value(&text).header("h", "v");
            deliveries.push(producer.send(record).await.unwrap());
        }
        for delivery in deliveries {
            soon(delivery).await.unwrap();
        }
    }

    /// Quick to notice things, and starting at the earliest record.
    pub(crate) fn config(&self, settings: &[(&str, &str)]) -> ConsumerConfig {
        let defaults = [
            ("group.id", &*self.group),
            ("auto.offset.reset", "earliest"),
            ("heartbeat.interval.ms", "50"),
            ("fetch.max.wait.ms", "20"),
        ];
        let mut config = ConsumerConfig::default();
        defaults.iter().chain(settings).for_each(|(key, value)| config.set(key, value).unwrap());
        config
    }

    pub(crate) fn assigned(&self, start: Position, settings: &[(&str, &str)]) -> Consumer {
        let mut consumer = Consumer::new(&self.client, self.config(settings)).unwrap();
        consumer.assign([(self.partition(0), start)]).unwrap();
        consumer
    }

    pub(crate) fn subscribed(&self, settings: &[(&str, &str)]) -> Consumer {
        let mut consumer = Consumer::new(&self.client, self.config(settings)).unwrap();
        consumer.subscribe(&[&self.name]).unwrap();
        consumer
    }
}

/// With the values 0 to 9 in partition 0.
pub(crate) async fn start(partitions: i32) -> (Cluster, Topic) {
    let cluster = Cluster::start().await;
    let topic = Topic::create(&cluster.client, "consumer", partitions).await;
    topic.write(0, 0..10).await;
    (cluster, topic)
}

/// Turns a hang into a failure.
pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("the test has hung")
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub(crate) async fn poll(consumer: &mut Consumer, max: usize) -> Result<Vec<i64>> {
    let records = soon(consumer.poll(max)).await?;
    Ok(records
        .iter()
        .map(|it| it.value_as::<&str>(&Utf8).unwrap().unwrap().parse().unwrap())
        .collect())
}

pub(crate) async fn read(consumer: &mut Consumer, count: usize) -> Vec<i64> {
    let mut values = Vec::new();
    while values.len() < count {
        values.extend(poll(consumer, count - values.len()).await.unwrap());
    }
    values
}

pub(crate) async fn next_error(consumer: &mut Consumer) -> Error {
    loop {
        match poll(consumer, 1).await {
            Ok(values) => assert_eq!(values, [0; 0]),
            Err(error) => return error,
        }
    }
}

#[tokio::test]
async fn a_poll_keeps_to_its_maximum_and_tells_of_the_end_once() {
    let (_cluster, topic) = start(1).await;
    let mut consumer = topic.assigned(Position::Earliest, &[]);
    let records = soon(consumer.poll(1)).await.unwrap();
    let [record] = records.iter().collect::<Vec<_>>()[..] else { panic!("{records:?}") };
    assert_eq!((record.topic(), record.partition(), record.offset()), (&*topic.name, 0, 0));
    assert_eq!((record.key(), record.timestamp()), (Some(&b"k"[..]), topic.first_time));
    let headers: Vec<_> = record.headers().map(|header| (header.key, header.value)).collect();
    assert_eq!(headers, [(&b"h"[..], Some(&b"v"[..]))]);
    assert_eq!((consumer.position(&topic.partition(0)), consumer.is_at_end()), (Some(1), false));

    assert_eq!(read(&mut consumer, 9).await, Vec::from_iter(1..10));
    assert_eq!((poll(&mut consumer, 9).await, consumer.is_at_end()), (Ok(vec![]), true));
    topic.write(0, 10..11).await;
    assert_eq!(poll(&mut consumer, 9).await, Ok(vec![10]));
}

#[tokio::test]
async fn cancelled_polls_and_dropped_streams_lose_nothing() {
    let (_cluster, topic) = start(1).await;
    let mut consumer = topic.subscribed(&[]);
    let mut offsets = Vec::new();
    until(async || {
        if let Some(records) = consumer.poll(1).now_or_never() {
            offsets.extend(records.unwrap().iter().map(|record| record.offset()));
        }
        offsets.len() == 4
    })
    .await;
    for _ in 0..2 {
        let three = consumer.stream().take(3).map(|record| record.unwrap().offset);
        offsets.extend(soon(three.collect::<Vec<_>>()).await);
    }
    assert_eq!(offsets, Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_seek_goes_to_an_offset_a_time_or_either_end() {
    let (_cluster, topic) = start(1).await;
    let (mut consumer, id) = (topic.assigned(Position::Offset(7), &[]), topic.partition(0));
    assert_eq!(read(&mut consumer, 1).await, [7]);
    let time = Position::Time(topic.first_time + 4500);
    for (position, next) in [(Position::Offset(2), 2), (time, 5), (Position::Earliest, 0)] {
        consumer.seek(&id, position).unwrap();
        assert_eq!(read(&mut consumer, 1).await, [next]);
    }
    for end in [Position::Latest, Position::Time(topic.first_time + 99_000)] {
        consumer.seek(&id, end).unwrap();
        assert_eq!((poll(&mut consumer, 1).await, consumer.position(&id)), (Ok(vec![]), Some(10)));
    }
}

#[tokio::test]
async fn a_paused_partition_waits_while_others_flow() {
    let (_cluster, topic) = start(2).await;
    let mut consumer = topic.subscribed(&[]);
    assert_eq!(read(&mut consumer, 2).await, [0, 1]);
    consumer.pause(&topic.partition(0)).unwrap();
    topic.write(1, 20..22).await;
    assert_eq!(read(&mut consumer, 2).await, [20, 21]);
    consumer.resume(&topic.partition(0)).unwrap();
    assert_eq!(read(&mut consumer, 8).await, Vec::from_iter(2..10));
}

#[tokio::test]
async fn an_offset_that_is_gone_resets_or_fails_until_a_seek() {
    let (_cluster, topic) = start(2).await;
    let (id, other) = (topic.partition(0), topic.partition(1));
    Admin::new(&topic.client).delete_records(&id, 4).await.unwrap();
    assert_eq!(read(&mut topic.assigned(Position::Offset(1), &[]), 1).await, [4]);

    let mut strict = topic.assigned(Position::Committed, &[("auto.offset.reset", "none")]);
    assert!(next_error(&mut strict).await.to_string().contains("no committed offset"));
    strict
        .assign([(id.clone(), Position::Offset(1)), (other.clone(), Position::Offset(5))])
        .unwrap();
    for _ in 0..3 {
        assert_eq!(next_error(&mut strict).await.code(), Some(ErrorCode::OFFSET_OUT_OF_RANGE));
    }
    // The failure of the other partition is still queued, and must go with the seek.
    strict.seek(&id, Position::Offset(6)).unwrap();
    strict.seek(&other, Position::Earliest).unwrap();
    assert_eq!(read(&mut strict, 1).await, [6]);
}

#[tokio::test]
async fn manual_commits_are_where_the_next_consumer_starts() {
    let (_cluster, topic) = start(1).await;
    let (id, manual) = (topic.partition(0), [("enable.auto.commit", "false")]);
    let mut consumer = topic.subscribed(&manual);
    read(&mut consumer, 3).await;
    assert_eq!(consumer.committed(&id).await, Ok(None));
    consumer.commit().await.unwrap();
    read(&mut consumer, 3).await;
    consumer.close().await.unwrap();

    let mut consumer = topic.assigned(Position::Committed, &manual);
    assert_eq!(read(&mut consumer, 1).await, [3]);
    consumer.commit_offsets(&[(id.clone(), 8)]).await.unwrap();
    assert_eq!(consumer.committed(&id).await, Ok(Some(8)));
}

#[tokio::test]
async fn automatic_commits_stay_one_poll_behind_until_the_close() {
    let (_cluster, topic) = start(1).await;
    let mut consumer = topic.subscribed(&[("auto.commit.interval.ms", "10")]);
    read(&mut consumer, 3).await;
    assert_eq!(poll(&mut consumer, 1).await, Ok(vec![3]));
    let (admin, id) = (Admin::new(&topic.client), topic.partition(0));
    let committed = async || admin.committed_offsets(&topic.group).await.unwrap().get(&id).copied();
    until(async || committed().await >= Some(3)).await;
    assert_eq!(committed().await, Some(3));
    consumer.close().await.unwrap();
    assert_eq!(committed().await, Some(4));
}

/// Appends a zero to each value, refuses offset 2, and notes commits.
#[derive(Debug, Default)]
struct Tenfold(Mutex<Vec<i64>>);

impl Interceptor for Tenfold {
    fn on_consume(&self, record: &mut OwnedRecord) -> Result<()> {
        record.value.as_mut().unwrap().push(b'0');
        if record.offset == 2 { Err(Error::new(ErrorKind::Format, "forged")) } else { Ok(()) }
    }

    fn on_commit(&self, offsets: &[(TopicPartition, i64)]) {
        self.0.lock().unwrap().extend(offsets.iter().map(|(_, offset)| offset));
    }
}

#[tokio::test]
async fn an_interceptor_changes_and_withholds_records_and_sees_commits() {
    let (_cluster, topic) = start(1).await;
    let (mut config, tenfold) = (topic.config(&[]), Arc::new(Tenfold::default()));
    config.interceptors.push(tenfold.clone());
    let mut consumer = Consumer::new(&topic.client, config).unwrap();
    consumer.assign([(topic.partition(0), Position::Earliest)]).unwrap();
    assert_eq!(poll(&mut consumer, 9).await, Ok(vec![0, 10]));
    assert_eq!(next_error(&mut consumer).await.to_string(), "forged");
    assert_eq!(read(&mut consumer, 2).await, [30, 40]);
    consumer.close().await.unwrap();
    assert_eq!(tenfold.0.lock().unwrap().last(), Some(&5));
}

#[tokio::test]
async fn misuse_is_refused_with_its_cure() {
    let (_cluster, topic) = start(1).await;
    let refused = |outcome: Result<()>, cure| {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cure), "{error}");
    };
    let mut alone = Consumer::new(&topic.client, ConsumerConfig::default()).unwrap();
    refused(alone.poll(1).await.map(drop), "subscribe or assign");
    refused(alone.subscribe(&["t"]), "set `group.id`");
    refused(alone.commit().await, "set `group.id`");
    refused(alone.pause(&topic.partition(0)), "not assigned");
    refused(alone.assign([(topic.partition(0), Position::Offset(-1))]), "negative");
    refused(topic.subscribed(&[]).assign([]), "use another");
    refused(topic.subscribed(&[]).subscribe_pattern("("), "no regular expression");
}
