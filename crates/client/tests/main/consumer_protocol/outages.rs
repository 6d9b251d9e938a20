//! Members whose coordinator goes away or takes its time. These always have nodes of their own.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use moldau_client::Client;
use moldau_client::consumer::Consumer;
use moldau_testkit::TestNode;
use tokio::time::timeout;

use super::CONSUMER;
use crate::cluster::{BRISK, Trio};
use crate::consumer::{Topic, poll, read, soon, until};
use crate::consumer_groups::{listen, settle};
use crate::relay::Relay;

async fn start(settings: &[(&str, &str)], partitions: i32) -> (TestNode, Topic) {
    let node = TestNode::start_with(settings);
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    let topic = Topic::create(&client, "outage", partitions).await;
    topic.write(0, 0..1).await;
    (node, topic)
}

#[tokio::test]
async fn members_keep_their_partitions_when_the_coordinator_dies() {
    let mut trio = Trio::start().await;
    let topic = Topic::create(&trio.client, "outage", 6).await;
    let (mut a, mut b) = (topic.subscribed(&[CONSUMER]), topic.subscribed(&[CONSUMER]));
    settle([&mut a, &mut b], 3).await;
    let events = listen(&mut a);

    trio.kill_leader_of("__consumer_offsets").await;
    let kept = a.assignment()[0].clone();
    topic.write(kept.partition, 0..1).await;
    assert_eq!(read(&mut a, 1).await, [0]);
    soon(a.commit()).await.unwrap();
    assert_eq!(soon(b.committed(&kept)).await, Ok(Some(1)));

    let mut c = topic.subscribed(&[CONSUMER]);
    settle([&mut a, &mut b, &mut c], 2).await;
    assert!(matches!(&events()[..], [only] if only.starts_with("revoked")), "{:?}", events());
}

#[tokio::test]
async fn a_member_that_is_cut_off_for_a_session_stops_reading() {
    let (mut node, topic) = start(&BRISK, 1).await;
    topic.write(0, 1..2).await;
    let settings = [CONSUMER, ("session.timeout.ms", "3000"), ("enable.auto.commit", "false")];
    let mut consumer = topic.subscribed(&settings);
    assert_eq!(read(&mut consumer, 1).await, [0]);
    let events = listen(&mut consumer);
    node.stop();
    until(async || consumer.group_metadata().unwrap().generation < 0).await;
    node.restart();
    // Not 1, though that has been fetched.
    assert_eq!(read(&mut consumer, 1).await, [0]);
    assert_eq!(events(), ["lost [0]", "assigned [0]"]);
}

#[tokio::test]
async fn replies_that_are_lost_cost_no_partition() {
    let (node, topic) = start(&BRISK, 4).await;
    let relay = Relay::start(&node).await;
    relay.cut_at_reply.store(5, Relaxed);
    let client = Client::connect(&relay.address).await.unwrap();
    // Connections this short carry heartbeats, but can starve a look-up or a commit.
    let settings = [CONSUMER, ("auto.offset.reset", "latest"), ("enable.auto.commit", "false")];
    let epoch = |member: &Consumer| member.group_metadata().unwrap().generation;
    let mut unlucky = Consumer::new(&client, topic.config(&settings)).unwrap();
    unlucky.subscribe(&[&topic.name]).unwrap();
    let events = listen(&mut unlucky);
    settle([&mut unlucky], 4).await;
    for _ in 0..8 {
        let mut visitor = topic.subscribed(&settings);
        settle([&mut unlucky, &mut visitor], 2).await;
        // A coordinator forgives one epoch that was missed, and not two.
        until(async || epoch(&unlucky) == epoch(&visitor)).await;
        visitor.close().await.unwrap();
        settle([&mut unlucky], 4).await;
    }
    assert!(relay.cuts.load(Relaxed) >= 5);
    assert!(!events().iter().any(|event| event.starts_with("lost")), "{:?}", events());
}

#[tokio::test]
async fn heartbeats_come_as_often_as_each_reply_asks() {
    let (hour, day) = ("3600000", "86400000");
    let settings = [
        ("group.consumer.heartbeat.interval.ms", hour),
        ("group.consumer.max.heartbeat.interval.ms", hour),
        ("group.consumer.session.timeout.ms", day),
        ("group.consumer.max.session.timeout.ms", day),
        ("group.consumer.assignment.interval.ms", "0"),
    ];
    let (_node, topic) = start(&settings, 2).await;
    let mut first = topic.subscribed(&[CONSUMER]);
    read(&mut first, 1).await;

    // A group at rest has told the first to be back in an hour, so it does not hear of the second.
    let mut second = topic.subscribed(&[CONSUMER]);
    let both = async {
        loop {
            tokio::select! {
                _ = poll(&mut first, 1) => {}
                _ = poll(&mut second, 1) => {}
            }
        }
    };
    _ = timeout(Duration::from_secs(1), both).await;
    assert_eq!(first.assignment().len(), 2);

    // News makes it call early. The second has none, but was told to hurry.
    first.subscribe(&[&topic.name]).unwrap();
    settle([&mut first, &mut second], 1).await;
}
