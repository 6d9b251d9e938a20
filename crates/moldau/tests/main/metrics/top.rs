//! DescribeTraffic, the client's call and `moldau cluster top`.

use std::process::{Command, Output};
use std::time::Duration;

use moldau_client::admin::NewTopic;
use moldau_testkit::TestCluster;
use moldau_wire::messages::{ApiVersionsRequest, DescribeTrafficRequest, MetadataRequest};
use moldau_wire::{ErrorCode, encode_request};
use serde_json::{Value, json};

use super::with_admin;
use crate::client::Client;
use crate::cluster::probe::until;
use crate::node::{Node, assert_contains};
use crate::requests::*;

fn top(address: impl ToString, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(["cluster", "top", "-b", &address.to_string()]).env_clear();
    command.args(arguments.split_whitespace()).output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(address: impl ToString, arguments: &str) -> Value {
    printed(top(address, &format!("--json --last 15m {arguments}"))).parse().unwrap()
}

/// Sends requests under these client ids, and waits until all are served.
fn knock_as(node: &Node, client_ids: impl Iterator<Item = String>) {
    let mut client = Client::connect(node);
    for client_id in client_ids {
        // With acks=0 nothing comes back.
        client.write(&encode_request(&produce_request(TOPIC, 0, &batch("a")), 12, 0, &client_id));
    }
    client.call(&ApiVersionsRequest::default());
}

#[test]
fn it_adds_up_all_brokers_and_ranks_as_asked() {
    let mut cluster = TestCluster::start(3);
    let servers = cluster.bootstrap_servers();
    with_admin(&servers, async |admin| {
        for (name, broker) in [("large", 1), ("small", 2)] {
            admin.create_topic(NewTopic::new(name).partition_on(&[broker])).await.unwrap();
        }
    });
    let (large, small) = (batch(&"a".repeat(5000)), batch("a"));
    let [mut one, mut two] = [1, 2].map(|id| Client::connect_to(cluster.address(id)));
    // A broker may learn of a topic after the one that has created it.
    let every_topic = MetadataRequest { topics: None, ..Default::default() };
    for broker in [&mut one, &mut two] {
        let topics = || {
            broker.write(&encode_request(&every_topic, 1, 0, "other"));
            String::from_utf8_lossy(&broker.read_frame().unwrap()).into_owned()
        };
        until(topics, |it| it.contains("large") && it.contains("small"));
    }
    produced(&one.call(&produce_request("large", -1, &large))).unwrap();
    (0..4).for_each(|_| _ = produced(&two.call(&produce_request("small", -1, &small))).unwrap());
    assert_eq!(records(&fetched(two.call(&fetch_request("small", 3)))).len(), 1);
    assert!(produced(&two.call(&produce_request("large", -1, &small))).is_err());

    let busiest = report(&servers, "-n 1");
    let expected = json!([{
        "user": "ANONYMOUS", "client_id": Client::ID, "requests": 7, "errors": 1,
        "produced_bytes": large.len() + 4 * small.len(), "produced_records": 5,
        "fetched_bytes": small.len(),
    }]);
    assert_eq!(busiest["clients"], expected);
    assert_eq!(busiest["topics"][0]["topic"], "large");
    assert_eq!(busiest["other_topics"]["produced_records"], 4);
    let brokers = busiest["brokers"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(brokers.map(|row| &row["broker"])), [1, 2, 3]);
    assert!(busiest["span_ms"].as_u64() < Some(900_000), "the brokers have not run so long");
    assert_eq!(report(&servers, "--by RECORDS")["topics"][0]["topic"], "small");

    let traffic = with_admin(&servers, async |admin| {
        admin.traffic(Duration::MAX, Some(Duration::from_secs(1))).await.unwrap().unwrap()
    });
    assert_eq!(traffic.step, Some(Duration::from_secs(300)));
    let history = &traffic.topics["small"].history;
    assert_eq!(history.values().map(|counts| counts.produced_records).sum::<u64>(), 4);
    assert!(history.keys().all(|start| start % 300_000 == 0 && *start <= traffic.ended_at));

    cluster.kill(1);
    let rest = report(&servers, "");
    assert_eq!((&rest["topics"][0]["topic"], &rest["topics"][1]), (&"small".into(), &Value::Null));
}

#[test]
fn any_number_of_client_ids_takes_bounded_room_and_loses_no_count() {
    let (node, mut client) = start(&[], &[]);
    let crowd = (0..12_000).map(|n| format!("{n:01000}"));
    knock_as(&node, crowd.chain((0..20).map(|_| "\x1b[2J busy".into())));

    let rows = client.call(&DescribeTrafficRequest { span_ms: 900_000, step_ms: 0 }).clients;
    assert!(rows.len() <= 1001 && rows.iter().flat_map(|row| &row.name).all(|it| it.len() <= 200));
    assert_eq!(rows.iter().map(|row| row.total.produced_records).sum::<i64>(), 12_020);

    let table = printed(top(node.address(), "--last 15m --limit 1"));
    let words = Vec::from_iter(table.lines().map(|it| Vec::from_iter(it.split_whitespace())));
    assert_eq!(words[2][..3], ["USER", "CLIENT-ID", "PRODUCED/S"], "{table}");
    assert_eq!(words[3][..3], ["ANONYMOUS", "\\u{1b}[2J", "busy"]);
    assert_eq!((words[4][0], words[7][0]), ("(other)", TOPIC));
}

#[test]
fn it_needs_describe_on_the_cluster_and_a_span_that_makes_sense() {
    let (node, mut client) = start(&[], &[]);
    for (span_ms, step_ms) in [(0, 0), (i64::MIN, 0), (1, -1)] {
        let refusal = client.call(&DescribeTrafficRequest { span_ms, step_ms });
        assert_eq!(refusal.error_code, ErrorCode::INVALID_REQUEST);
    }
    for span in ["0s", "7h", "5", "-1m", "soon"] {
        let refusal = top(node.address(), &format!("--last={span}")).stderr;
        assert_contains(&String::from_utf8_lossy(&refusal), "such as 30s, 15m or 2h");
    }

    let authorizer =
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let guarded = Node::start(&["--set", authorizer]);
    let refusal = top(guarded.address(), "").stderr;
    assert_contains(&String::from_utf8_lossy(&refusal), "CLUSTER_AUTHORIZATION_FAILED");
}
