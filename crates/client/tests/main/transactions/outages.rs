//! Transactions whose brokers go away. These always run against nodes of their own.

use std::sync::atomic::Ordering::Relaxed;

use moldau_client::admin::Admin;
use moldau_client::consumer::Consumer;
use moldau_client::{Client, ErrorKind};
use moldau_testkit::TestNode;

use super::{
    COMMITTED, assert_committed, begin, commit, impatient, producer, send, under_both_versions,
};
use crate::cluster::Trio;
use crate::consumer::{Topic, soon, until};
use crate::relay::Relay;

under_both_versions!(
    a_transaction_outlives_its_coordinators,
    a_commit_without_an_answer_is_tried_again,
    a_write_in_doubt_costs_an_epoch,
    replies_that_are_lost_change_no_outcome,
);

async fn a_transaction_outlives_its_coordinators(version: &str) {
    let mut trio = Trio::start().await;
    let topic = Topic::create(&trio.client, "outage", 2).await;
    let producer = producer(&topic, version, &[]);
    let settings = [COMMITTED, ("enable.auto.commit", "false")];
    let reader = Consumer::new(&trio.client, topic.config(&settings)).unwrap();
    let member = reader.group_metadata().unwrap();
    for (round, log) in [(0, "__transaction_state"), (1, "__consumer_offsets")] {
        let commit_up_to = async |offset| {
            let offsets = [(topic.partition(0), offset)];
            soon(producer.send_offsets_to_transaction(&offsets, &member)).await.unwrap();
        };
        begin(&producer, &topic, round * 2..round * 2 + 1).await;
        commit_up_to(round).await;
        soon(producer.flush()).await.unwrap();
        let coordinator = trio.kill_leader_of(log).await;

        send(&producer, &topic, 0, round * 2 + 1).await;
        send(&producer, &topic, 1, round * 2 + 1).await;
        commit_up_to(round + 10).await;
        soon(producer.commit_transaction()).await.unwrap();
        assert_eq!(soon(reader.committed(&topic.partition(0))).await, Ok(Some(round + 10)));
        trio.nodes.restart(coordinator);
    }
    assert_committed(&topic, &[0, 1, 2, 3]).await;
}

/// With a client that gives up on a call at its first failure.
async fn start_impatient() -> (TestNode, Topic, Topic) {
    let node = TestNode::start();
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    let (topic, mut hasty) =
        (Topic::create(&client, "outage", 2).await, Topic::create(&client, "id", 1).await);
    hasty.client = impatient(&client).await;
    (node, topic, hasty)
}

/// Makes the call until it succeeds, as a retriable error tells its caller to.
async fn insist(call: impl AsyncFn() -> moldau_client::Result<()>) {
    until(async || call().await.inspect_err(|it| assert!(it.is_retriable(), "{it}")).is_ok()).await;
}

async fn a_commit_without_an_answer_is_tried_again(version: &str) {
    let (mut node, topic, hasty) = start_impatient().await;
    let producer = producer(&hasty, version, &[]);
    insist(async || producer.init_transactions().await).await;
    begin(&producer, &topic, 0..1).await;
    soon(producer.flush()).await.unwrap();
    node.stop();
    let error = soon(producer.commit_transaction()).await.unwrap_err();
    assert!(error.is_retriable() && !error.needs_abort(), "{error}");
    assert_eq!(producer.abort_transaction().await.unwrap_err().kind(), ErrorKind::Invalid);
    node.restart();
    insist(async || producer.commit_transaction().await).await;
    assert_committed(&topic, &[0]).await;
}

async fn replies_that_are_lost_change_no_outcome(version: &str) {
    let node = TestNode::start();
    let relay = Relay::start(&node).await;
    let direct = Client::connect(node.bootstrap_servers()).await.unwrap();
    let (topic, mut id) =
        (Topic::create(&direct, "outage", 2).await, Topic::create(&direct, "id", 1).await);
    id.client = Client::connect(&relay.address).await.unwrap();
    let producer = producer(&id, version, &[]);
    for round in 0..18 {
        // So that each kind of request has its turn.
        relay.cut_at_reply.store(4 + round as usize / 6, Relaxed);
        begin(&producer, &topic, round..round + 1).await;
        soon(producer.flush()).await.unwrap();
        match round % 3 {
            0 => soon(producer.abort_transaction()).await.unwrap(),
            _ => soon(producer.commit_transaction()).await.unwrap(),
        }
    }
    assert!(relay.cuts.load(Relaxed) >= 5);
    assert_committed(&topic, &Vec::from_iter((0..18).filter(|round| round % 3 != 0))).await;
}

async fn a_write_in_doubt_costs_an_epoch(version: &str) {
    let mut node = TestNode::start();
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    let (topic, admin) = (Topic::create(&client, "outage", 2).await, Admin::new(&client));
    let producer = producer(&topic, version, &[]);
    let epoch = async || admin.describe_producers(&topic.partition(0)).await.unwrap()[0].epoch;
    begin(&producer, &topic, 0..1).await;
    soon(producer.flush()).await.unwrap();
    let before = epoch().await;

    node.stop();
    let in_doubt = send(&producer, &topic, 0, 1).await;
    // Stays unfinished while the node is down, however long it is given.
    let flush = tokio::time::timeout(std::time::Duration::from_millis(50), producer.flush());
    assert!(flush.await.is_err());
    let (aborted, ()) = tokio::join!(soon(producer.abort_transaction()), async {
        assert_eq!(soon(in_doubt).await.unwrap_err().kind(), ErrorKind::Aborted);
        node.restart();
    });
    aborted.unwrap();
    commit(&producer, &topic, 2..3).await;
    assert_committed(&topic, &[2]).await;
    assert!(epoch().await > before);
}
