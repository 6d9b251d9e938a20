//! `moldau group describe`: a group explains its lag, what holds it back, and its rebalances.

use moldau_client::Client;
use moldau_client::admin::{Admin, ConfigChange, ConfigSource, Resource};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_testkit::TestNode;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use serde_json::{Value, json};

use crate::cli_admin::{moldau, report, stdout};
use crate::cluster::probe::{until, until_eq};
use crate::node::assert_contains;
use crate::requests::now_ms;

const HOUR_MS: i64 = 3_600_000;

/// A node with the topic `orders`, at whose start the group `billing` stands.
async fn start() -> (TestNode, Client) {
    let node = TestNode::start();
    report(&node, "topic create orders");
    report(&node, "group reset billing --topic orders --to-earliest --execute");
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    (node, client)
}

async fn begin_with(producer: &Producer, values: &[&str], hours_ago: i64) {
    producer.begin_transaction().await.unwrap();
    for value in values {
        let record = Record::to("orders").value(*value).timestamp(now_ms() - hours_ago * HOUR_MS);
        producer.send(record).await.unwrap();
    }
    producer.flush().await.unwrap();
}

fn describe(node: &TestNode) -> Value {
    report(node, "group describe billing")
}

fn heartbeat(node: &TestNode, member: &str, epoch: i32) -> ConsumerGroupHeartbeatResponse {
    let request = ConsumerGroupHeartbeatRequest {
        group_id: "billing".into(),
        member_id: member.into(),
        member_epoch: epoch,
        rebalance_timeout_ms: 60_000,
        subscribed_topics: Some(vec!["orders".into()]),
        owned: Some(Vec::new()),
        ..Default::default()
    };
    let response = crate::client::Client::connect_to(node.bootstrap_servers()).call(&request);
    assert_eq!(response.error_code, ErrorCode::NONE);
    response
}

#[tokio::test]
async fn lag_counts_neither_markers_nor_aborted_records_and_an_open_transaction_is_named() {
    let (node, client) = start().await;
    let mut config = ProducerConfig::default();
    config.set("transactional.id", "checkout").unwrap();
    let producer = Producer::new(&client, config).unwrap();
    producer.init_transactions().await.unwrap();
    begin_with(&producer, &["aborted"], 9).await;
    producer.abort_transaction().await.unwrap();
    begin_with(&producer, &["a", "b"], 2).await;
    producer.commit_transaction().await.unwrap();
    begin_with(&producer, &["open"], 1).await;

    let group = describe(&node);
    assert_eq!((&group["partitions"][0]["end"], &group["total_lag"]), (&json!(6), &json!(3)));
    assert_eq!(group["lag_seconds"].as_i64().unwrap() * 1000 / HOUR_MS, 2);
    let open = &group["open_transactions"][0];
    assert_eq!(
        [&open["transactional_id"], &open["offset"], &open["state"]],
        [&json!("checkout"), &json!(5), &json!("Ongoing")]
    );
    assert_contains(&stdout(&mut moldau(&node, "group describe billing")), "checkout");
    assert_eq!(Admin::new(&client).list_transactions().await.unwrap()[0].id, "checkout");
    let consume = "consume orders --from-beginning -e";
    assert_eq!(stdout(moldau(&node, consume).arg("--read-committed")), "a\nb\n");
    assert_eq!(stdout(&mut moldau(&node, consume)), "aborted\na\nb\nopen\n");

    producer.commit_transaction().await.unwrap();
    until_eq(|| describe(&node)["partitions"][0]["end"].clone(), 7);
    report(&node, "group reset billing --to-offset 6 --execute");
    let group = describe(&node);
    assert_eq!(
        [&group["total_lag"], &group["lag_seconds"], &group["open_transactions"]],
        [&json!(0), &json!(0), &json!([])]
    );
}

#[tokio::test]
async fn a_long_backlog_is_marked_as_an_estimate() {
    let (node, client) = start().await;
    let producer = Producer::new(&client, ProducerConfig::default()).unwrap();
    for _ in 0..50 {
        producer.send(Record::to("orders").value(&"x".repeat(100_000))).await.unwrap();
    }
    producer.flush().await.unwrap();
    let partition = &describe(&node)["partitions"][0];
    assert_eq!([&partition["lag"], &partition["lag_is_exact"]], [&json!(50), &json!(false)]);
    assert_contains(&stdout(&mut moldau(&node, "group describe billing")), "~50");
}

#[tokio::test]
async fn a_group_under_the_consumer_protocol_shows_its_members_and_rebalances() {
    let (node, _) = start().await;
    heartbeat(&node, "first", ConsumerGroupHeartbeatRequest::JOIN);
    assert_eq!(report(&node, "group list")[0]["protocol"], "consumer");
    let group = describe(&node);
    assert_eq!(
        [&group["protocol"], &group["assignor"], &group["partitions"][0]["member"]],
        ["consumer", "uniform", "first"]
    );

    heartbeat(&node, "first", ConsumerGroupHeartbeatRequest::LEAVE);
    let history = describe(&node)["rebalances"].as_array().unwrap().clone();
    let told = history.iter().map(|it| json!([it["member"], it["cause"], it["members"]]));
    assert_eq!(told.collect::<Value>(), json!([["first", "joined", 1], ["first", "left", 0]]));
    assert_contains(&stdout(&mut moldau(&node, "group describe billing")), "it left");
}

#[tokio::test]
async fn a_groups_own_heartbeat_interval_reaches_its_members() {
    let (node, client) = start().await;
    let (admin, group) = (Admin::new(&client), Resource::Group("billing"));
    let interval = |value| [ConfigChange::set("consumer.heartbeat.interval.ms", value)];
    let refused = admin.alter_configs(group, &interval("1")).await.unwrap_err();
    assert_contains(&refused.to_string(), "group.consumer.min.heartbeat.interval.ms");

    let epoch = heartbeat(&node, "first", ConsumerGroupHeartbeatRequest::JOIN).member_epoch;
    admin.alter_configs(group, &interval("7000")).await.unwrap();
    until(|| heartbeat(&node, "first", epoch), |reply| reply.heartbeat_interval_ms == 7000);
    let configs = admin.describe_configs(group).await.unwrap();
    let own = configs.iter().filter(|it| it.source == ConfigSource::Group).map(|it| &*it.key);
    assert_eq!(Vec::from_iter(own), ["consumer.heartbeat.interval.ms"]);
}
