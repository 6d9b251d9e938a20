//! The producer while its broker is away, or its connections break.

use std::sync::atomic::Ordering::Relaxed;

use moldau_client::admin::NewTopic;
use moldau_client::producer::Record;
use moldau_client::{Client, ClientConfig, ErrorKind};
use moldau_testkit::TestNode;
use tokio::net::{TcpListener, TcpSocket};

use super::{assert_numbers, create, producer, send_numbers, soon};
use crate::relay::Relay;

const TOPIC: &str = "numbers";

async fn start() -> (TestNode, Client) {
    let node = TestNode::start();
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    create(&client, NewTopic::new(TOPIC).partitions(1)).await;
    (node, client)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn restarts_in_mid_stream_lose_repeat_and_reorder_nothing() {
    let (mut node, client) = start().await;
    let producer = producer(&client, &[("batch.size", "300"), ("buffer.memory", "30000")]);
    for round in 0..3 {
        // The small buffer keeps the sender close behind, and leaves it a hundred batches to send.
        send_numbers(&producer, TOPIC, round * 10_000..(round + 1) * 10_000).await;
        node.restart();
    }
    soon(producer.close()).await.unwrap();
    assert_numbers(&client, TOPIC, 30_000).await;
}

#[tokio::test]
async fn batches_whose_replies_are_lost_are_written_once() {
    let (node, direct) = start().await;
    let relay = Relay::start(&node).await;
    relay.cut_at_reply.store(12, Relaxed);
    let producer =
        producer(&Client::connect(&relay.address).await.unwrap(), &[("batch.size", "300")]);
    let mut deliveries = Vec::new();
    for number in 0..3000 {
        deliveries.push(producer.send(Record::to(TOPIC).value(&number.to_string())).await.unwrap());
    }
    for (offset, delivery) in (0..).zip(deliveries) {
        assert_eq!(soon(delivery).await.unwrap().offset, offset);
    }
    assert!(relay.cuts.load(Relaxed) >= 5);
    assert_numbers(&direct, TOPIC, 3000).await;
}

#[tokio::test]
async fn an_outage_fills_the_buffer_and_then_holds_the_caller_back() {
    let (mut node, client) = start().await;
    let producer = producer(&client, &[("buffer.memory", "1000"), ("max.block.ms", "2000")]);
    send_numbers(&producer, TOPIC, 0..1).await;
    producer.flush().await.unwrap();
    node.stop();
    let mut taken = 1;
    let error = loop {
        match soon(producer.send(Record::to(TOPIC).value(&taken.to_string()))).await {
            Ok(_) => taken += 1,
            Err(error) => break error,
        }
        assert!(taken < 150, "1000 bytes cannot hold so many");
    };
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.to_string().contains("`buffer.memory`"), "{error}");
    node.restart();
    soon(producer.close()).await.unwrap();
    assert_numbers(&client, TOPIC, taken).await;
}

#[tokio::test]
async fn a_record_times_out_and_later_ones_go_on() {
    let (mut node, client) = start().await;
    let producer = producer(&client, &[("delivery.timeout.ms", "3000")]);
    send_numbers(&producer, TOPIC, 0..1).await;
    producer.flush().await.unwrap();
    node.stop();
    let lost = producer.send(Record::to(TOPIC).value("lost")).await.unwrap();
    let error = soon(lost).await.unwrap_err();
    assert_eq!((error.kind(), error.is_retriable()), (ErrorKind::Timeout, true));
    assert_eq!(producer.flush().await, Err(error));

    node.restart();
    send_numbers(&producer, TOPIC, 1..3).await;
    soon(producer.close()).await.unwrap();
    assert_numbers(&client, TOPIC, 3).await;
}

#[tokio::test]
async fn a_wrong_advertised_address_is_named_and_a_new_one_is_followed() {
    let (node, direct) = start().await;
    let relay = Relay::start(&node).await;
    // Bound, so that the port is ours, and not listening.
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let wrong = deaf.local_addr().unwrap();
    let right = relay.advertised_port.swap(wrong.port(), Relaxed);
    let client = Client::connect(&relay.address).await.unwrap();
    let (hasty, patient) =
        (producer(&client, &[("delivery.timeout.ms", "1000")]), producer(&client, &[]));
    send_numbers(&patient, TOPIC, 0..3).await;
    send_numbers(&hasty, TOPIC, 0..1).await;
    let error = soon(hasty.close()).await.unwrap_err().to_string();
    assert!(error.contains(&format!("the broker advertises {wrong}, which refuses")), "{error}");

    relay.advertised_port.store(right, Relaxed);
    soon(patient.close()).await.unwrap();
    assert_numbers(&direct, TOPIC, 3).await;
}

#[tokio::test]
async fn a_frozen_bootstrap_server_is_passed_over() {
    let node = TestNode::start();
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut config =
        ClientConfig::new(format!("{},{}", frozen.local_addr().unwrap(), node.bootstrap_servers()));
    config.set("request.timeout.ms", "3600000").unwrap();
    soon(Client::connect_with(config.clone())).await.unwrap();

    config.request_timeout = std::time::Duration::MAX;
    assert_eq!(Client::connect_with(config).await.unwrap_err().kind(), ErrorKind::Invalid);
}
