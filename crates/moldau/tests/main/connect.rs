//! Connect, with the connectors that need no other server.

mod api;
mod databases;
mod errors;
mod files;
mod mirror;
mod storage;
mod workers;

use std::path::PathBuf;
use std::time::Duration;

use moldau_client::Client;
use moldau_client::admin::Admin;
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, OwnedRecord, Position};
use moldau_client::producer::{Producer, Record};
use moldau_testkit::TestNode;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::probe::until;
use crate::http::{Api, block_on, spell};

pub(crate) struct Site {
    node: TestNode,
    root: TempDir,
    api: Api,
}

const QUICK: [(&str, &str); 3] = [
    ("connect.listeners", "http://127.0.0.1:0"),
    ("connect.offset.flush.interval.ms", "50"),
    ("group.initial.rebalance.delay.ms", "0"),
];

impl Site {
    fn start() -> Self {
        Self::start_with(&[])
    }

    fn start_with(settings: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let node = TestNode::start_with(
            &[&QUICK[..], &[("connect.file.roots", root.path().to_str().unwrap())], settings]
                .concat(),
        );
        Self { api: Api::new(node.service_url("connect")), node, root }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// `line` has `KEY=VALUE`s between spaces. In them, `~` is the root and `␣` a space.
    fn config(&self, line: &str) -> Value {
        let line = line.replace('~', self.root.path().to_str().unwrap());
        line.split_whitespace()
            .map(|it| it.split_once('=').unwrap())
            .map(|(key, value)| (key, value.replace('␣', " ")))
            .collect()
    }

    #[track_caller]
    fn put(&self, name: &str, line: &str) {
        self.api.json(&format!("PUT /connectors/{name}/config {}", self.config(line)));
    }

    #[track_caller]
    fn refusal(&self, line: &str) -> String {
        let (status, text) =
            self.api.text(&format!("PUT /connectors/refused/config {}", self.config(line)));
        assert_eq!(status, 400, "{line}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["message"].as_str().unwrap().into()
    }

    /// Returns its first task's status.
    #[track_caller]
    fn until_state(&self, name: &str, state: &str) -> Value {
        until(
            || self.api.json(&format!("GET /connectors/{name}/status"))["tasks"][0].clone(),
            |it| it["state"] == state,
        )
    }

    #[track_caller]
    fn until_trace(&self, name: &str, part: &str) {
        let trace = || {
            self.api.json(&format!("GET /connectors/{name}/status"))["tasks"][0]["trace"]
                .to_string()
        };
        until(trace, |it| it.contains(part));
    }

    #[track_caller]
    fn until_committed(&self, name: &str, offset: i64) {
        let offsets = || {
            self.api.json(&format!("GET /connectors/{name}/offsets"))["offsets"][0]["offset"]
                .clone()
        };
        until(offsets, |it| *it == json!({"kafka_offset": offset}));
    }

    #[track_caller]
    fn until_file(&self, name: &str, expected: &str) {
        until(|| std::fs::read_to_string(self.path(name)).unwrap_or_default(), |it| it == expected);
    }

    #[track_caller]
    fn until_values(&self, topic: &str, expected: &[&str]) {
        let expected = Vec::from_iter(expected.iter().map(|it| spell(it)));
        until(|| values(self.node.bootstrap_servers(), topic), |it| *it == expected);
    }

    fn write(&self, topic: &str, records: &[&str]) {
        write(self.node.bootstrap_servers(), topic, records);
    }
}

/// Each is `VALUE` or `KEY|VALUE`, with `-` for null and single quotes for double ones.
pub(crate) fn write(servers: &str, topic: &str, records: &[&str]) {
    block_on(async {
        let producer =
            Producer::new(&Client::connect(servers).await.unwrap(), Default::default()).unwrap();
        for text in records.iter().map(|it| spell(it)) {
            let (key, value) = text.split_once('|').unwrap_or(("-", &text));
            let mut record = Record::to(topic).partition(0);
            [record.key, record.value] =
                [key, value].map(|it| (it != "-").then_some(it.as_bytes().into()));
            producer.send(record).await.unwrap();
        }
        producer.close().await.unwrap();
    });
}

/// All that is committed. None if there is no such topic.
pub(crate) fn records(servers: &str, topic: &str) -> Vec<OwnedRecord> {
    block_on(async {
        let (client, mut config, mut all) =
            (Client::connect(servers).await.unwrap(), ConsumerConfig::default(), Vec::new());
        let Ok(topic) = Admin::new(&client).describe_topic(topic).await else { return all };
        config.isolation_level = IsolationLevel::ReadCommitted;
        let mut consumer = Consumer::new(&client, config).unwrap();
        consumer
            .assign(topic.topic_partitions().into_iter().map(|it| (it, Position::Earliest)))
            .unwrap();
        while !consumer.is_at_end() {
            let polled = tokio::time::timeout(Duration::from_secs(30), consumer.poll(1000)).await;
            all.extend(polled.unwrap().unwrap().iter().map(OwnedRecord::from));
        }
        all
    })
}

pub(crate) fn values(servers: &str, topic: &str) -> Vec<String> {
    records(servers, topic)
        .into_iter()
        .map(|it| it.value.map_or("-".into(), |it| String::from_utf8_lossy(&it).into()))
        .collect()
}
