//! Consumers whose broker goes away. These always run against a node of their own.

use std::fs;
use std::path::Path;

use moldau_client::consumer::{Consumer, Position};
use moldau_client::{Client, ClientConfig, ErrorCode};
use moldau_testkit::TestNode;

use crate::consumer::{Topic, next_error, poll, read, until};

async fn start() -> (TestNode, Topic) {
    let node = TestNode::start();
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    (node, Topic::create(&client, "outage", 1).await)
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &copy)
        } else {
            _ = fs::copy(entry.path(), copy).unwrap()
        }
    }
}

#[tokio::test]
async fn restarts_in_mid_stream_lose_repeat_and_reorder_nothing() {
    let (mut node, topic) = start().await;
    let mut consumer = topic.subscribed(&[("max.partition.fetch.bytes", "1")]);
    let mut values = Vec::new();
    for round in 0..3 {
        topic.write(0, round * 100..round * 100 + 100).await;
        values.extend(read(&mut consumer, 70).await);
        node.restart();
        consumer.commit().await.unwrap();
    }
    values.extend(read(&mut consumer, 90).await);
    assert_eq!(values, Vec::from_iter(0..300));
}

#[tokio::test]
async fn a_long_outage_is_reported_and_then_ridden_out() {
    let (mut node, topic) = start().await;
    topic.write(0, 0..1).await;
    let mut impatient = ClientConfig::new(node.bootstrap_servers());
    impatient.set("default.api.timeout.ms", "100").unwrap();
    let client = Client::connect_with(impatient).await.unwrap();
    let mut consumer = Consumer::new(&client, topic.config(&[])).unwrap();
    consumer.assign([(topic.partition(0), Position::Earliest)]).unwrap();
    assert_eq!(read(&mut consumer, 1).await, [0]);
    node.stop();
    until(async || {
        let error = next_error(&mut consumer).await;
        assert!(error.is_retriable(), "{error}");
        error.to_string().contains("refuses connections")
    })
    .await;
    node.restart();
    topic.write(0, 1..2).await;
    // Reports of the outage may still be queued.
    until(async || poll(&mut consumer, 1).await == Ok(vec![1])).await;
}

#[tokio::test]
async fn a_log_that_was_cut_and_refilled_is_noticed_by_its_epoch() {
    let (mut node, topic) = start().await;
    topic.write(0, 0..2).await;
    node.stop();
    let backup = tempfile::tempdir().unwrap();
    copy_tree(node.data_dir(), backup.path());
    node.restart();
    topic.write(0, 2..5).await;
    let mut lenient = topic.assigned(Position::Earliest, &[]);
    let mut strict = topic.assigned(Position::Earliest, &[("auto.offset.reset", "none")]);
    for consumer in [&mut lenient, &mut strict] {
        read(consumer, 5).await;
        consumer.pause(&topic.partition(0)).unwrap();
    }

    node.stop();
    fs::remove_dir_all(node.data_dir()).unwrap();
    copy_tree(backup.path(), node.data_dir());
    // Each start begins a leader epoch, and the second is one that the consumers have not seen.
    node.restart();
    node.restart();
    topic.write(0, 20..25).await;
    for consumer in [&lenient, &strict] {
        consumer.resume(&topic.partition(0)).unwrap();
    }
    assert_eq!(read(&mut lenient, 5).await, Vec::from_iter(20..25));
    let error = next_error(&mut strict).await;
    assert_eq!(error.code(), Some(ErrorCode::OFFSET_OUT_OF_RANGE));
    assert!(error.to_string().contains("cut back to offset 2"), "{error}");
}
