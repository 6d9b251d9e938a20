//! A topic of one partition, and all that has been acknowledged for it.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Batch, BatchBuilder};
use moldau_wire::compression::{Codec, Decompressor};
use moldau_wire::messages::*;

use crate::connection::{Connection, Frame, check, once_ready};
use crate::interop::check::{eventually, same, same_items};
use crate::server::Server;
use crate::topic::{Topic, fetched_batches, timestamp_now};

const RECORD_BYTES: usize = 100_000;
/// Several times what a volume holds.
const MOST_RECORDS: usize = 3000;
const GROUP: &str = "readers";

pub(super) struct Ledger {
    pub(super) topic: Topic,
    /// Each record's offset and number.
    acknowledged: Vec<(i64, u64)>,
    /// Those that failed after they had been written, and so may be there or not.
    undecided: Vec<u64>,
    sent: u64,
}

impl Ledger {
    pub(super) fn new(topic: Topic) -> Self {
        Self { topic, acknowledged: Vec::new(), undecided: Vec::new(), sent: 0 }
    }

    pub(super) fn create(server: &Server, name: &str) -> Result<Self> {
        let configs = [("segment.bytes", "1048576")];
        Topic::create(&mut connect(server)?, name, 1, &configs).map(Self::new)
    }

    pub(super) fn produce(&mut self, server: &Server) -> Result<ProducedPartition> {
        self.sent += 1;
        let mut batch = BatchBuilder::default();
        batch.push(timestamp_now(), None, Some(&value(self.sent)), &[]);
        let request = self.topic.produce([0], &Bytes::from(batch.finish(Codec::None)));
        let reply = connect(server)?.call(&request)?.topics.remove(0).partitions.remove(0);
        if !reply.error_code.is_error() {
            self.acknowledged.push((reply.base_offset, self.sent));
        } else if reply.base_offset >= 0 {
            self.undecided.push(self.sent);
        }
        Ok(reply)
    }

    /// Returns the first reply that is an error.
    pub(super) fn produce_until_refused(&mut self, server: &Server) -> Result<ProducedPartition> {
        for _ in 0..MOST_RECORDS {
            let reply = self.produce(server)?;
            if reply.error_code.is_error() {
                return Ok(reply);
            }
        }
        bail!("{MOST_RECORDS} records were taken")
    }

    /// Requires a retriable error that says why.
    pub(super) fn expect_full_disk(&mut self, server: &Server) -> Result<()> {
        let reply = self.produce_until_refused(server)?;
        same(reply.error_code, ErrorCode::KAFKA_STORAGE_ERROR)?;
        let message = reply.error_message.unwrap_or_default();
        ensure!(message.contains("is full"), "the refusal says {message:?}");
        Ok(())
    }

    pub(super) fn expect_writing(&mut self, server: &Server) -> Result<()> {
        eventually(|| check(self.produce(server)?.error_code))
    }

    /// Requires the partition to hold what was acknowledged, and nothing that was refused.
    pub(super) fn audit(&self, server: &Server) -> Result<()> {
        ensure!(!self.acknowledged.is_empty(), "nothing was acknowledged");
        let mut connection = connect(server)?;
        let end = self.topic.end_offsets(&mut connection)?[0];
        let (mut found, mut next, mut decompressor) = (Vec::new(), 0, Decompressor::default());
        while next < end {
            let fetch = self.topic.fetch(0, next, Duration::from_secs(1));
            for batch in Batch::all(&fetched_batches(connection.call(&fetch)?)?) {
                let batch = batch?;
                batch.verify_checksum()?;
                for record in batch.records(&mut decompressor)? {
                    let record = record?;
                    let number = record.value.and_then(|value| value.first_chunk());
                    found.push((record.offset, number.map_or(0, |it| u64::from_be_bytes(*it))));
                }
                next = batch.header.next_offset();
            }
        }
        found.retain(|(_, number)| !self.undecided.contains(number));
        same_items(&found, &self.acknowledged)
    }

    pub(super) fn commit(&self, server: &Server, offset: i64) -> Result<()> {
        let find = FindCoordinatorRequest { keys: vec![GROUP.into()], ..Default::default() };
        let mut connection = once_ready(|| {
            let found = connect(server)?.call(&Frame::new(&find, 4))?.coordinators.remove(0);
            check(found.error_code)?;
            Connection::open(format!("{}:{}", found.host, found.port).parse()?)
        })?;
        let partitions = vec![OffsetCommitPartition { offset, ..Default::default() }];
        let name = self.topic.name.clone();
        let request = OffsetCommitRequest {
            group_id: GROUP.into(),
            generation_id: -1,
            topics: vec![OffsetCommitTopic { name, partitions, ..Default::default() }],
            ..Default::default()
        };
        let request = Frame::new(&request, 9);
        once_ready(|| check(connection.call(&request)?.topics[0].partitions[0].error_code))
    }

    pub(super) fn committed(&self, server: &Server) -> Result<i64> {
        let name = self.topic.name.clone();
        let topics =
            Some(vec![OffsetFetchTopic { name, partitions: vec![0], ..Default::default() }]);
        let groups =
            vec![OffsetFetchGroup { group_id: GROUP.into(), topics, ..Default::default() }];
        let request = Frame::new(&OffsetFetchRequest { groups, ..Default::default() }, 9);
        once_ready(|| {
            let group = connect(server)?.call(&request)?.groups.remove(0);
            check(group.error_code).map(|()| group.topics[0].partitions[0].offset)
        })
    }

    pub(super) fn configure(&self, server: &Server, name: &str, value: &str) -> Result<()> {
        let (name, value) = (name.into(), Some(value.into()));
        let resources = vec![ResourceToChange {
            resource_type: resource_type::TOPIC,
            resource_name: self.topic.name.clone(),
            configs: vec![ConfigChange { name, value, operation: ConfigChange::SET }],
        }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        check(connect(server)?.call(&Frame::new(&request, 1))?.results[0].error_code)
    }

    pub(super) fn delete_records(&self, server: &Server) -> Result<()> {
        let partitions = vec![DeleteRecordsPartition { index: 0, offset: -1 }];
        let topics = vec![DeleteRecordsTopic { name: self.topic.name.clone(), partitions }];
        let request = Frame::new(&DeleteRecordsRequest { topics, timeout_ms: 60_000 }, 2);
        check(connect(server)?.call(&request)?.topics[0].partitions[0].error_code)
    }
}

pub(super) fn connect(server: &Server) -> Result<Connection> {
    Connection::open(server.address())
}

fn value(number: u64) -> Vec<u8> {
    number.to_be_bytes().repeat(RECORD_BYTES / 8)
}
