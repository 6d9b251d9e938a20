//! The few requests that the benchmarks and the kill loop make about a topic.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use moldau_wire::Records;
use moldau_wire::messages::*;

use crate::connection::{Connection, Frame, PATIENCE, check, once_ready};

/// The last version of Produce and Fetch that names topics, so any broker gets the same bytes.
const NAMED_VERSION: i16 = 12;
const TIMEOUT_MS: i32 = PATIENCE.as_millis() as i32;
const ACKS_ALL: i16 = -1;
const CONSUMER: i32 = -1;
const LATEST: i64 = -1;
const READ_UNCOMMITTED: i8 = 0;
const READ_COMMITTED: i8 = 1;

pub(crate) const FETCH_BYTES: i32 = 1 << 20;

pub(crate) struct Topic {
    pub name: String,
    pub partitions: i32,
}

impl Topic {
    /// Creates the topic and waits until every partition answers.
    pub(crate) fn create(
        connection: &mut Connection,
        name: &str,
        partitions: i32,
        configs: &[(&str, &str)],
    ) -> Result<Self> {
        let topic = Self::create_replicated(connection, name, partitions, 1, configs)?;
        topic.end_offsets(connection)?;
        Ok(topic)
    }

    /// Creates the topic, and does not wait for its leaders.
    pub(crate) fn create_replicated(
        connection: &mut Connection,
        name: &str,
        partitions: i32,
        replication_factor: i16,
        configs: &[(&str, &str)],
    ) -> Result<Self> {
        let config = |&(name, value): &(&str, &str)| ConfigValue {
            name: name.into(),
            value: Some(value.into()),
        };
        let topics = vec![NewTopic {
            name: name.into(),
            num_partitions: partitions,
            replication_factor,
            assignments: Vec::new(),
            configs: configs.iter().map(config).collect(),
        }];
        let request = CreateTopicsRequest { topics, timeout_ms: TIMEOUT_MS, validate_only: false };
        let created = only(connection.call(&Frame::new(&request, 7))?.topics)?;
        check(created.error_code).with_context(|| {
            format!("cannot create `{name}`: {}", created.error_message.unwrap_or_default())
        })?;
        Ok(Self { name: name.into(), partitions })
    }

    pub(crate) fn delete(self, connection: &mut Connection) -> Result<()> {
        let topics = vec![TopicToDelete { name: Some(self.name.clone()), ..Default::default() }];
        let request = DeleteTopicsRequest { topics, timeout_ms: TIMEOUT_MS, ..Default::default() };
        check(only(connection.call(&Frame::new(&request, 6))?.topics)?.error_code)
            .with_context(|| format!("cannot delete `{}`", self.name))
    }

    /// The end offset of each partition, as soon as all have a leader.
    pub(crate) fn end_offsets(&self, connection: &mut Connection) -> Result<Vec<i64>> {
        let partitions = (0..self.partitions)
            .map(|index| ListOffsetsPartition { index, timestamp: LATEST, ..Default::default() })
            .collect();
        let topics = vec![ListOffsetsTopic { name: self.name.clone(), partitions }];
        let request = ListOffsetsRequest { replica_id: CONSUMER, topics, ..Default::default() };
        let request = Frame::new(&request, 7);
        let mut listed = once_ready(|| {
            let listed = only(connection.call(&request)?.topics)?.partitions;
            listed.iter().try_for_each(|partition| check(partition.error_code))?;
            ensure!(listed.len() == self.partitions as usize, "{} partitions answer", listed.len());
            Ok(listed)
        })
        .with_context(|| format!("cannot list the offsets of `{}`", self.name))?;
        listed.sort_by_key(|partition| partition.index);
        Ok(listed.iter().map(|partition| partition.offset).collect())
    }

    /// Appends `batch` to each of `partitions`, with `acks=all`.
    pub(crate) fn produce(
        &self,
        partitions: impl IntoIterator<Item = i32>,
        batch: &Bytes,
    ) -> Frame<ProduceRequest> {
        self.produce_as(None, partitions, batch)
    }

    /// Like [`Topic::produce`]. With an id, the leader enrols the partitions in its transaction.
    pub(crate) fn produce_as(
        &self,
        transactional_id: Option<&str>,
        partitions: impl IntoIterator<Item = i32>,
        batch: &Bytes,
    ) -> Frame<ProduceRequest> {
        let partitions = partitions
            .into_iter()
            .map(|index| ProducePartition { index, records: Some(Records::Bytes(batch.clone())) })
            .collect();
        let request = ProduceRequest {
            transactional_id: transactional_id.map(Into::into),
            acks: ACKS_ALL,
            timeout_ms: TIMEOUT_MS,
            topics: vec![ProduceTopic {
                name: self.name.clone(),
                partitions,
                ..Default::default()
            }],
        };
        Frame::new(&request, NAMED_VERSION)
    }

    /// Asks for up to [`FETCH_BYTES`], without a session, waiting up to `wait` for the first.
    pub(crate) fn fetch(&self, index: i32, offset: i64, wait: Duration) -> Frame<FetchRequest> {
        self.fetch_at(READ_UNCOMMITTED, index, offset, wait)
    }

    /// Like [`Topic::fetch`], but only up to the last stable offset.
    pub(crate) fn fetch_committed(
        &self,
        index: i32,
        offset: i64,
        wait: Duration,
    ) -> Frame<FetchRequest> {
        self.fetch_at(READ_COMMITTED, index, offset, wait)
    }

    fn fetch_at(
        &self,
        isolation_level: i8,
        index: i32,
        offset: i64,
        wait: Duration,
    ) -> Frame<FetchRequest> {
        let partitions = vec![FetchPartition {
            index,
            fetch_offset: offset,
            max_bytes: FETCH_BYTES,
            ..Default::default()
        }];
        let request = FetchRequest {
            max_wait_ms: wait.as_millis() as i32,
            min_bytes: 1,
            isolation_level,
            topics: vec![FetchTopic { name: self.name.clone(), partitions, ..Default::default() }],
            ..Default::default()
        };
        Frame::new(&request, NAMED_VERSION)
    }
}

/// The base offset in the reply to a Produce for one partition.
pub(crate) fn acknowledged_offset(response: ProduceResponse) -> Result<i64> {
    only(acknowledged_offsets(response)?)
}

/// The base offsets in the reply to a Produce, unless any partition failed.
pub(crate) fn acknowledged_offsets(response: ProduceResponse) -> Result<Vec<i64>> {
    let ProducedTopic { name, partitions, .. } = only(response.topics)?;
    let offset = |partition: ProducedPartition| {
        check(partition.error_code).with_context(|| {
            let message = partition.error_message.map(|text| format!(": {text}"));
            format!("cannot produce to {name}-{}{}", partition.index, message.unwrap_or_default())
        })?;
        Ok(partition.base_offset)
    };
    partitions.into_iter().map(offset).collect()
}

/// The batches in the reply to a Fetch for one partition.
pub(crate) fn fetched_batches(response: FetchResponse) -> Result<Bytes> {
    check(response.error_code).context("cannot fetch")?;
    let FetchedTopic { name, partitions, .. } = only(response.topics)?;
    let partition = only(partitions)?;
    check(partition.error_code)
        .with_context(|| format!("cannot fetch from {name}-{}", partition.index))?;
    Ok(partition.records.map(Records::into_bytes).unwrap_or_default())
}

/// The time, as records carry it.
pub(crate) fn timestamp_now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

fn only<T>(answers: Vec<T>) -> Result<T> {
    match <[T; 1]>::try_from(answers) {
        Ok([answer]) => Ok(answer),
        Err(answers) => bail!("the broker gave {} answers to one question", answers.len()),
    }
}
