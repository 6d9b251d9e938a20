//! The requests that most tests need, all for partition 0.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use moldau_wire::batch::{Batch, BatchBuilder};
use moldau_wire::compression::{Codec, Decompressor};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Records, Uuid};

use crate::client::Client;
use crate::node::Node;

pub(crate) const TOPIC: &str = "orders";

/// A node with these `--set` settings, and a client that has created [`TOPIC`] with `configs`.
pub(crate) fn start(settings: &[&str], configs: &[(&str, &str)]) -> (Node, Client) {
    let node = Node::start(&settings.iter().flat_map(|each| ["--set", each]).collect::<Vec<_>>());
    let mut client = Client::connect(&node);
    client.create(TOPIC, configs);
    (node, client)
}

/// Kills the node with SIGKILL if it still runs, starts it again, and connects.
pub(crate) fn restart(node: &mut Node) -> Client {
    node.restart();
    Client::connect(node)
}

/// The segment files of [`TOPIC`], in order.
pub(crate) fn segments(node: &Node) -> Vec<PathBuf> {
    segments_in(&node.data_dir())
}

pub(crate) fn segments_in(data_dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(data_dir.join(format!("{TOPIC}-0"))).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    paths.sort();
    paths
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

pub(crate) fn batch(value: &str) -> Vec<u8> {
    batch_at(now_ms(), None, Some(value))
}

pub(crate) fn batch_at(timestamp: i64, key: Option<&str>, value: Option<&str>) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    builder.push(timestamp, key.map(str::as_bytes), value.map(str::as_bytes), &[]);
    builder.finish(Codec::None)
}

/// From an idempotent producer, with its sequence number as its value.
pub(crate) fn numbered_batch(producer_id: i64, sequence: i32) -> Vec<u8> {
    let mut builder = BatchBuilder::idempotent(producer_id, 0, sequence);
    builder.push(now_ms(), None, Some(sequence.to_string().as_bytes()), &[]);
    builder.finish(Codec::None)
}

/// The offset and value of each record; `~` stands for a tombstone.
pub(crate) fn records(fetched: &FetchedPartition) -> Vec<(i64, String)> {
    let (mut all, mut decompressor) = (Vec::new(), Decompressor::default());
    for batch in Batch::all(&fetched_bytes(fetched)).map(Result::unwrap) {
        batch.verify_checksum().unwrap();
        for record in batch.records(&mut decompressor).unwrap().map(Result::unwrap) {
            let value = str::from_utf8(record.value.unwrap_or(b"~")).unwrap();
            all.push((record.offset, value.to_owned()));
        }
    }
    all
}

pub(crate) fn fetched_bytes(fetched: &FetchedPartition) -> Bytes {
    fetched.records.clone().unwrap_or_default().into_bytes()
}

pub(crate) fn produce_request(topic: &str, acks: i16, batch: &[u8]) -> ProduceRequest {
    let records = Some(Records::Bytes(Bytes::copy_from_slice(batch)));
    let partitions = vec![ProducePartition { index: 0, records }];
    let topics = vec![ProduceTopic { name: topic.into(), partitions, ..Default::default() }];
    ProduceRequest { acks, timeout_ms: 60_000, topics, transactional_id: None }
}

/// The base offset.
pub(crate) fn produced(response: &ProduceResponse) -> Result<i64, ErrorCode> {
    let partition = &response.topics[0].partitions[0];
    checked(partition.error_code, partition.base_offset)
}

/// Waits for nothing.
pub(crate) fn fetch_request(topic: &str, fetch_offset: i64) -> FetchRequest {
    let partition = FetchPartition { fetch_offset, max_bytes: i32::MAX, ..Default::default() };
    let topic =
        FetchTopic { name: topic.into(), partitions: vec![partition], topic_id: Uuid::ZERO };
    FetchRequest { topics: vec![topic], ..Default::default() }
}

/// Waits for longer than any test does.
pub(crate) fn long_poll(fetch_offset: i64, min_bytes: i32) -> FetchRequest {
    FetchRequest { max_wait_ms: i32::MAX, min_bytes, ..fetch_request(TOPIC, fetch_offset) }
}

pub(crate) fn fetched(mut response: FetchResponse) -> FetchedPartition {
    assert_eq!(response.error_code, ErrorCode::NONE);
    response.topics.remove(0).partitions.remove(0)
}

fn checked<T>(code: ErrorCode, value: T) -> Result<T, ErrorCode> {
    if code.is_error() { Err(code) } else { Ok(value) }
}

impl Client {
    pub(crate) fn try_create(
        &mut self,
        name: &str,
        configs: &[(&str, &str)],
    ) -> Result<Uuid, ErrorCode> {
        let config = |&(name, value): &(&str, &str)| ConfigValue {
            name: name.into(),
            value: Some(value.into()),
        };
        let topics = vec![NewTopic {
            name: name.into(),
            num_partitions: 1,
            replication_factor: 1,
            configs: configs.iter().map(config).collect(),
            assignments: Vec::new(),
        }];
        let created = &self.call(&CreateTopicsRequest { topics, ..Default::default() }).topics[0];
        checked(created.error_code, created.topic_id)
    }

    pub(crate) fn create(&mut self, name: &str, configs: &[(&str, &str)]) -> Uuid {
        self.try_create(name, configs).unwrap()
    }

    pub(crate) fn delete(&mut self) {
        let topics = vec![TopicToDelete { name: Some(TOPIC.into()), topic_id: Uuid::ZERO }];
        let request = DeleteTopicsRequest { topics, timeout_ms: 60_000, ..Default::default() };
        assert_eq!(self.call(&request).topics[0].error_code, ErrorCode::NONE);
    }

    /// Allows the topic to be created.
    pub(crate) fn metadata(&mut self, name: &str) -> MetadataTopic {
        let topic = MetadataRequestTopic { name: Some(name.into()), topic_id: Uuid::ZERO };
        let request = MetadataRequest { topics: Some(vec![topic]), ..Default::default() };
        self.call(&request).topics.remove(0)
    }

    pub(crate) fn configure(&mut self, name: &str, value: &str) {
        let (name, value) = (name.into(), Some(value.into()));
        let resources = vec![ResourceToChange {
            resource_type: resource_type::TOPIC,
            resource_name: TOPIC.into(),
            configs: vec![ConfigChange { name, value, operation: ConfigChange::SET }],
        }];
        let response =
            self.call(&IncrementalAlterConfigsRequest { resources, validate_only: false });
        assert_eq!(response.results[0].error_code, ErrorCode::NONE, "{response:?}");
    }

    /// With `acks=all`.
    pub(crate) fn produce(&mut self, batch: &[u8]) -> Result<i64, ErrorCode> {
        produced(&self.call(&produce_request(TOPIC, -1, batch)))
    }

    pub(crate) fn fetch(&mut self, offset: i64) -> FetchedPartition {
        fetched(self.call(&fetch_request(TOPIC, offset)))
    }

    /// The records from `offset` to the high watermark, in as many fetches as that takes.
    pub(crate) fn consume(&mut self, mut offset: i64) -> Vec<(i64, String)> {
        let mut all = Vec::new();
        loop {
            let fetched = self.fetch(offset);
            assert_eq!(fetched.error_code, ErrorCode::NONE);
            all.extend(records(&fetched).into_iter().filter(|record| record.0 >= offset));
            if offset == fetched.high_watermark {
                return all;
            }
            let bytes = fetched_bytes(&fetched);
            offset = Batch::all(&bytes).last().expect("progress").unwrap().header.next_offset();
        }
    }

    pub(crate) fn values(&mut self) -> Vec<String> {
        let start = self.offset_at(ListOffsetsPartition::EARLIEST);
        self.consume(start).into_iter().map(|(_, value)| value).collect()
    }

    pub(crate) fn offset_at(&mut self, timestamp: i64) -> i64 {
        let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
        let topics = vec![ListOffsetsTopic { name: TOPIC.into(), partitions }];
        let response =
            self.call(&ListOffsetsRequest { replica_id: -1, topics, ..Default::default() });
        let listed = &response.topics[0].partitions[0];
        checked(listed.error_code, listed.offset).unwrap()
    }
}
