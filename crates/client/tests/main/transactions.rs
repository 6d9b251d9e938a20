//! Transactions under both versions of the protocol, and what `read_committed` makes of them.

mod copying;
mod outages;

use std::ops::Range;

use futures_util::FutureExt;
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, GroupMetadata, Position};
use moldau_client::producer::{Delivery, Producer, ProducerConfig, Record};
use moldau_client::{Client, ErrorCode, ErrorKind};

use crate::cluster::{Cluster, unique};
use crate::consumer::{Topic, poll, read, soon, until};

const COMMITTED: (&str, &str) = ("isolation.level", "read_committed");

/// Makes a test for each version of the protocol.
macro_rules! under_both_versions {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn version_1() {
                super::$test("1").await;
            }

            #[tokio::test]
            async fn version_2() {
                super::$test("2").await;
            }
        }
    )*};
}
use under_both_versions;

under_both_versions!(
    only_committed_records_are_read,
    an_open_transaction_holds_readers_back,
    a_newer_producer_fences_the_older,
    a_failed_write_fails_the_commit,
    a_refused_or_unfinished_send_fails_the_commit,
    a_cancelled_commit_or_abort_can_be_taken_up,
    offsets_share_the_fate_of_their_transaction,
    a_member_that_has_left_cannot_commit_offsets,
    a_transaction_that_timed_out_does_not_commit,
);

async fn start() -> (Cluster, Topic) {
    let cluster = Cluster::start().await;
    let topic = Topic::create(&cluster.client, "transactions", 2).await;
    (cluster, topic)
}

/// Has the topic's name as its id, and sends nothing unless a commit or a flush makes it.
fn producer(topic: &Topic, version: &str, settings: &[(&str, &str)]) -> Producer {
    let defaults = [
        ("transactional.id", &*topic.name),
        ("max.transaction.version", version),
        ("linger.ms", "3600000"),
        ("delivery.timeout.ms", "7200000"),
    ];
    let mut config = ProducerConfig::default();
    defaults.iter().chain(settings).for_each(|(key, value)| config.set(key, value).unwrap());
    Producer::new(&topic.client, config).unwrap()
}

/// Gives up on a call at its first failure.
async fn impatient(like: &Client) -> Client {
    let mut config = like.config().clone();
    config.set("default.api.timeout.ms", "0").unwrap();
    Client::connect_with(config).await.unwrap()
}

async fn send(producer: &Producer, topic: &Topic, partition: i32, value: i64) -> Delivery {
    let text = value.to_string();
    soon(producer.send(Record::to(&topic.name).partition(partition).value(&text))).await.unwrap()
}

/// Begins a transaction with these values in both partitions.
async fn begin(producer: &Producer, topic: &Topic, values: Range<i64>) {
    soon(producer.begin_transaction()).await.unwrap();
    for value in values {
        send(producer, topic, 0, value).await;
        send(producer, topic, 1, value).await;
    }
}

async fn commit(producer: &Producer, topic: &Topic, values: Range<i64>) {
    begin(producer, topic, values).await;
    soon(producer.commit_transaction()).await.unwrap();
}

/// Each partition begins with these committed values.
async fn assert_committed(topic: &Topic, expected: &[i64]) {
    for partition in 0..2 {
        let mut consumer = Consumer::new(&topic.client, topic.config(&[COMMITTED])).unwrap();
        consumer.assign([(topic.partition(partition), Position::Earliest)]).unwrap();
        assert_eq!(read(&mut consumer, expected.len()).await, expected);
    }
}

async fn only_committed_records_are_read(version: &str) {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, version, &[("compression.type", "lz4")]);
    for round in 0..6 {
        begin(&producer, &topic, round * 2..round * 2 + 2).await;
        if round % 2 == 0 {
            // On a task, since that needs the future to be `Send`.
            let producer = producer.clone();
            soon(tokio::spawn(async move { producer.commit_transaction().await }))
                .await
                .unwrap()
                .unwrap();
        } else {
            soon(producer.flush()).await.unwrap();
            soon(producer.abort_transaction()).await.unwrap();
        }
    }
    assert_committed(&topic, &[0, 1, 4, 5, 8, 9]).await;
    assert_eq!(read(&mut topic.assigned(Position::Earliest, &[]), 12).await, Vec::from_iter(0..12));

    // From within an aborted transaction, a batch at a time, and on past the last marker.
    let settings = [COMMITTED, ("max.partition.fetch.bytes", "1")];
    let mut consumer = topic.assigned(Position::Offset(4), &settings);
    assert_eq!(read(&mut consumer, 4).await, [4, 5, 8, 9]);
    until(async || {
        assert_eq!(poll(&mut consumer, 1).await, Ok(vec![]));
        consumer.positions() == [(topic.partition(0), 18)]
    })
    .await;

    let seen = Admin::new(&topic.client).describe_producers(&topic.partition(0)).await.unwrap();
    assert_eq!(seen[0].epoch, if version == "2" { 6 } else { 0 });
}

async fn an_open_transaction_holds_readers_back(version: &str) {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, version, &[]);
    topic.write(0, 0..1).await;
    begin(&producer, &topic, 1..2).await;
    soon(producer.flush()).await.unwrap();
    topic.write(0, 2..3).await;

    let mut early = topic.assigned(Position::Earliest, &[COMMITTED]);
    let mut late = topic.assigned(Position::Latest, &[COMMITTED]);
    assert_eq!(poll(&mut early, 9).await, Ok(vec![0]));
    for consumer in [&mut early, &mut late] {
        assert_eq!(poll(consumer, 9).await, Ok(vec![]));
        assert_eq!(consumer.position(&topic.partition(0)), Some(1));
    }
    for (settings, end) in [(&[COMMITTED][..], 1), (&[], 3)] {
        let asker = topic.assigned(Position::Latest, settings);
        assert_eq!(soon(asker.end_offset(&topic.partition(0))).await, Ok(end));
    }
    soon(producer.commit_transaction()).await.unwrap();
    assert_eq!((read(&mut early, 2).await, read(&mut late, 2).await), (vec![1, 2], vec![1, 2]));

    // Closing aborts, so nobody waits for the timeout.
    begin(&producer, &topic, 3..4).await;
    soon(producer.flush()).await.unwrap();
    topic.write(0, 4..5).await;
    soon(producer.close()).await.unwrap();
    assert_eq!(read(&mut early, 1).await, [4]);
}

async fn a_newer_producer_fences_the_older(version: &str) {
    let (_cluster, topic) = start().await;
    let (old, new) = (producer(&topic, version, &[]), producer(&topic, version, &[]));
    commit(&old, &topic, 0..1).await;
    begin(&old, &topic, 1..2).await;
    soon(old.flush()).await.unwrap();
    soon(new.init_transactions()).await.unwrap();
    begin(&new, &topic, 2..3).await;
    soon(new.flush()).await.unwrap();

    let late = send(&old, &topic, 0, 3).await;
    let error = soon(old.commit_transaction()).await.unwrap_err();
    assert!(error.needs_abort() && soon(late).await.is_err(), "{error}");
    let error = soon(old.abort_transaction()).await.unwrap_err();
    assert!(error.is_fenced() && !error.is_retriable() && !error.needs_abort(), "{error}");
    assert!(old.begin_transaction().await.unwrap_err().is_fenced());
    assert!(old.send(Record::to(&topic.name)).await.unwrap_err().is_fenced());

    soon(new.commit_transaction()).await.unwrap();
    assert_committed(&topic, &[0, 2]).await;
}

async fn a_failed_write_fails_the_commit(version: &str) {
    let (_cluster, topic) = start().await;
    let narrow = unique("narrow");
    let new_topic = NewTopic::new(&narrow).partitions(1).config("max.message.bytes", "500");
    Admin::new(&topic.client).create_topic(new_topic).await.unwrap();
    let producer = producer(&topic, version, &[]);
    begin(&producer, &topic, 0..1).await;
    producer.send(Record::to(&narrow).value(&"x".repeat(1000))).await.unwrap();
    for _ in 0..2 {
        let error = soon(producer.commit_transaction()).await.unwrap_err();
        assert_eq!((error.code(), error.needs_abort()), (Some(ErrorCode::MESSAGE_TOO_LARGE), true));
    }
    soon(producer.abort_transaction()).await.unwrap();

    // Records that never left leave a gap in the sequences too.
    commit(&producer, &topic, 1..2).await;
    begin(&producer, &topic, 2..3).await;
    let unsent = send(&producer, &topic, 0, 3).await;
    soon(producer.abort_transaction()).await.unwrap();
    assert_eq!(soon(unsent).await.unwrap_err().kind(), ErrorKind::Aborted);

    begin(&producer, &topic, 4..5).await;
    producer.send(Record::to(&narrow).value("x")).await.unwrap();
    soon(producer.commit_transaction()).await.unwrap();
    assert_eq!(soon(producer.flush()).await, Ok(()));
    assert_committed(&topic, &[1, 4]).await;
}

async fn a_refused_or_unfinished_send_fails_the_commit(version: &str) {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, version, &[("max.request.size", "500")]);
    let fails_to_commit = async || {
        assert!(soon(producer.commit_transaction()).await.unwrap_err().needs_abort());
        soon(producer.abort_transaction()).await.unwrap();
    };
    // The broker has these, so only the producer can keep them from being committed.
    let write = async |values| {
        begin(&producer, &topic, values).await;
        soon(producer.flush()).await.unwrap();
    };
    write(0..1).await;
    let large = "x".repeat(1000);
    assert!(producer.send(Record::to(&topic.name).value(&large)).await.unwrap_err().needs_abort());
    fails_to_commit().await;

    // These wait, since the producer has to look the topic up.
    let other = Topic::create(&topic.client, "other", 1).await;
    write(1..2).await;
    assert!(producer.send(Record::to(&other.name)).now_or_never().is_none());
    fails_to_commit().await;

    write(2..3).await;
    let mut waiting = Box::pin(producer.send(Record::to(&other.name)));
    assert!((&mut waiting).now_or_never().is_none());
    fails_to_commit().await;
    begin(&producer, &topic, 3..4).await;
    assert_eq!(soon(waiting).await.unwrap_err().kind(), ErrorKind::Aborted);
    soon(producer.commit_transaction()).await.unwrap();
    assert_committed(&topic, &[3]).await;
}

async fn a_cancelled_commit_or_abort_can_be_taken_up(version: &str) {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, version, &[]);
    // While the records are on their way, the caller still has the choice.
    begin(&producer, &topic, 0..1).await;
    assert!(producer.commit_transaction().now_or_never().is_none());
    assert!(producer.abort_transaction().now_or_never().is_none());
    assert!(producer.commit_transaction().await.unwrap_err().needs_abort());
    soon(producer.abort_transaction()).await.unwrap();

    // Once the coordinator has been asked, it has not.
    begin(&producer, &topic, 1..2).await;
    soon(producer.flush()).await.unwrap();
    assert!(producer.commit_transaction().now_or_never().is_none());
    for error in [producer.abort_transaction().await, producer.begin_transaction().await] {
        assert!(error.unwrap_err().to_string().contains("call `commit_transaction` again"));
    }
    assert_committed(&topic, &[1]).await;
    soon(producer.commit_transaction()).await.unwrap();
    commit(&producer, &topic, 2..3).await;
    assert_committed(&topic, &[1, 2]).await;
}

async fn offsets_share_the_fate_of_their_transaction(version: &str) {
    let (_cluster, topic) = start().await;
    topic.write(0, 0..10).await;
    let (producer, first) = (producer(&topic, version, &[]), topic.partition(0));
    let settings = [COMMITTED, ("enable.auto.commit", "false")];
    let mut consumer = topic.subscribed(&settings);
    let mut consume_three = async || {
        read(&mut consumer, 3).await;
        soon(producer.begin_transaction()).await.unwrap();
        let (offsets, member) = (consumer.positions(), consumer.group_metadata().unwrap());
        soon(producer.send_offsets_to_transaction(&offsets, &member)).await.unwrap();
    };
    let outsider = topic.assigned(Position::Latest, &settings);
    consume_three().await;
    soon(producer.commit_transaction()).await.unwrap();
    assert_eq!(soon(outsider.committed(&first)).await, Ok(Some(3)));
    consume_three().await;
    soon(producer.abort_transaction()).await.unwrap();
    assert_eq!(soon(outsider.committed(&first)).await, Ok(Some(3)));

    // Whoever takes over waits for the outcome, at either isolation level.
    consume_three().await;
    let mut successor = topic.assigned(Position::Committed, &settings);
    let hasty = Consumer::new(&impatient(&topic.client).await, topic.config(&[])).unwrap();
    let unstable = soon(hasty.committed(&first)).await.unwrap_err();
    assert_eq!(unstable.code(), Some(ErrorCode::UNSTABLE_OFFSET_COMMIT));
    soon(producer.commit_transaction()).await.unwrap();
    assert_eq!(read(&mut successor, 1).await, [9]);
}

async fn a_member_that_has_left_cannot_commit_offsets(version: &str) {
    let (_cluster, topic) = start().await;
    let (producer, offsets) = (producer(&topic, version, &[]), [(topic.partition(0), 1)]);
    commit(&producer, &topic, 0..1).await;
    let mut strangers = Vec::new();
    for protocol in ["classic", "consumer"] {
        let mut consumer =
            topic.subscribed(&[("group.protocol", protocol), ("enable.auto.commit", "false")]);
        strangers.push(consumer.group_metadata().unwrap());
        read(&mut consumer, 1).await;
        strangers.push(consumer.group_metadata().unwrap());
        consumer.close().await.unwrap();
    }
    for member in strangers {
        begin(&producer, &topic, 1..2).await;
        let error =
            soon(producer.send_offsets_to_transaction(&offsets, &member)).await.unwrap_err();
        assert_eq!((error.code(), error.needs_abort()), (Some(ErrorCode::UNKNOWN_MEMBER_ID), true));
        assert_eq!(soon(producer.commit_transaction()).await, Err(error));
        soon(producer.abort_transaction()).await.unwrap();
    }
    begin(&producer, &topic, 2..3).await;
    let outsider = GroupMetadata::new(&topic.group);
    soon(producer.send_offsets_to_transaction(&offsets, &outsider)).await.unwrap();
    soon(producer.commit_transaction()).await.unwrap();
    assert_committed(&topic, &[0, 2]).await;
}

async fn a_transaction_that_timed_out_does_not_commit(version: &str) {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, version, &[("transaction.timeout.ms", "1")]);
    soon(producer.begin_transaction()).await.unwrap();
    send(&producer, &topic, 0, 0).await;
    // The timeout may come before the write does.
    _ = soon(producer.flush()).await;
    topic.write(0, 1..2).await;
    assert_eq!(read(&mut topic.assigned(Position::Earliest, &[COMMITTED]), 1).await, [1]);

    let mut outcome = soon(producer.commit_transaction()).await;
    if outcome.clone().unwrap_err().needs_abort() {
        outcome = soon(producer.abort_transaction()).await;
    }
    // Under version 1, a timeout looks the same as a newer producer.
    assert_eq!(
        outcome.map_err(|it| it.is_fenced()),
        if version == "2" { Ok(()) } else { Err(true) }
    );
}

#[tokio::test]
async fn a_closed_producer_fences_nobody() {
    let (_cluster, topic) = start().await;
    let (closed, live) = (producer(&topic, "2", &[]), producer(&topic, "2", &[]));
    soon(closed.close()).await.unwrap();
    begin(&live, &topic, 0..1).await;
    let late = soon(closed.init_transactions()).await;
    assert_eq!(soon(live.commit_transaction()).await, Ok(()));
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_send_that_finds_the_producer_closed_fails_the_commit() {
    let (_cluster, topic) = start().await;
    let producer = producer(&topic, "2", &[]);
    begin(&producer, &topic, 0..1).await;
    // This call keeps `close` from beginning its abort.
    let (offsets, member) = ([(topic.partition(0), 1)], GroupMetadata::new(&topic.group));
    let mut sending = Box::pin(producer.send_offsets_to_transaction(&offsets, &member));
    assert!((&mut sending).now_or_never().is_none());
    assert!(producer.close().now_or_never().is_none());
    soon(sending).await.unwrap();

    let refusal = producer.send(Record::to(&topic.name)).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Closed);
    assert!(soon(producer.commit_transaction()).await.unwrap_err().needs_abort());
}

#[tokio::test]
async fn mistakes_are_explained() {
    let (_cluster, topic) = start().await;
    let says = |outcome: moldau_client::Result<()>, expected| {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    };
    let plain = Producer::new(&topic.client, ProducerConfig::default()).unwrap();
    says(plain.begin_transaction().await, "set `transactional.id`");
    says(topic.subscribed(&[]).group_metadata().map(drop), "`enable.auto.commit`");
    let greedy = producer(&topic, "2", &[("transaction.timeout.ms", "2000000000")]);
    says(soon(greedy.begin_transaction()).await, "`transaction.max.timeout.ms`");
    for (key, value) in [("acks", "1"), ("transactional.id", ""), ("max.transaction.version", "3")]
    {
        let mut config = ProducerConfig::default();
        config.set("transactional.id", "id").and(config.set(key, value)).unwrap();
        says(Producer::new(&topic.client, config).map(drop), key);
    }

    let producer = producer(&topic, "2", &[]);
    says(producer.send(Record::to(&topic.name)).await.map(drop), "call `begin_transaction`");
    says(producer.commit_transaction().await, "call `begin_transaction`");
    soon(producer.begin_transaction()).await.unwrap();
    says(producer.begin_transaction().await, "a transaction is open");
    assert_eq!(producer.commit_transaction().await, Ok(()));
}
