//! The batches that are being filled, and the account of everything undelivered. Shared under a lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use moldau_wire::Uuid;
use moldau_wire::batch::{BatchBuilder, HEADER_LEN, Header};
use moldau_wire::messages::MetadataTopic;
use tokio::time::Instant;

use super::delivery::{self, Promise};
use super::sequence::Sequence;
use super::transaction::Transaction;
use super::{Delivery, Partitioning, ProducerConfig, Record, partition_for_key};
use crate::{Error, ErrorKind, Result, TopicPartition};

/// Headers up to this many are passed to the batch without an allocation.
const FEW_HEADERS: usize = 8;

#[derive(Default)]
pub(super) struct Buffer {
    pub(super) closed: bool,
    topics: BTreeMap<Arc<str>, Topic>,
    /// Of all topics. Only ever added to, so the sender knows each by its place.
    pub(super) partitions: Vec<Partition>,
    /// The size before compression of all undelivered batches.
    used: usize,
    /// Batches are numbered as they are opened.
    next_id: u64,
    undelivered: BTreeSet<u64>,
    /// Batches with lower ids linger no more.
    pub(super) hurry_below: u64,
    /// A batch has filled up since the sender last looked.
    pub(super) senders_turn: bool,
    first_failure: Option<Error>,
    /// Unused without a `transactional.id`.
    pub(super) transaction: Transaction,
}

struct Topic {
    id: Uuid,
    /// Below the number of places if the topic was made again with fewer partitions.
    count: usize,
    /// Places in [`Buffer::partitions`], by partition number.
    places: Vec<usize>,
    /// The partition of the last record without a key.
    cursor: usize,
}

pub(super) struct Partition {
    pub(super) name: TopicPartition,
    pub(super) leader: i32,
    leader_epoch: i32,
    /// Where the next batch to be opened begins, if the producer is idempotent.
    pub(super) sequence: Option<Sequence>,
    pub(super) open: Option<Draft>,
    /// Closed batches that the sender has yet to take.
    pub(super) ready: Vec<Draft>,
}

/// A batch before compression.
pub(super) struct Draft {
    pub(super) id: u64,
    pub(super) opened: Instant,
    pub(super) builder: BatchBuilder,
    pub(super) promise: Promise,
}

/// Why a record was not appended.
pub(super) enum Obstacle {
    UnknownTopic,
    /// As far as is known; the topic may have grown.
    NoSuchPartition(Error),
    Full,
    /// The caller should yield once, or on one thread nothing would be sent until the buffer is full.
    SendersTurn,
    Refused(Error),
}

impl Buffer {
    pub(super) fn append(
        &mut self,
        record: &Record<'_>,
        config: &ProducerConfig,
    ) -> Result<Delivery, Obstacle> {
        let (size, timestamp) = (record.size_bound(), record.timestamp.unwrap_or_default());
        self.admit(size + HEADER_LEN, timestamp, config)?;
        let batch_size = config.batch_size.min(config.max_request_size);
        let fits = |partition: &Partition| {
            let open = partition.open.as_ref();
            open.is_some_and(|open| open.builder.uncompressed_size() + size <= batch_size)
        };

        let topic = self.topics.get_mut(&*record.topic).ok_or(Obstacle::UnknownTopic)?;
        let count = topic.count as i32;
        let number = match (record.partition, &config.partitioning, &record.key) {
            (Some(number), ..) => number,
            (_, Partitioning::Custom(custom), _) => custom.partition(record, count),
            (_, _, Some(key)) => partition_for_key(key, count),
            (_, Partitioning::Sticky, _) if fits(&self.partitions[topic.places[topic.cursor]]) => {
                topic.cursor as i32
            }
            (_, Partitioning::Sticky, _) => {
                self.senders_turn |= self.partitions[topic.places[topic.cursor]].close_batch();
                topic.advance(&self.partitions)
            }
            (_, Partitioning::RoundRobin, _) => topic.advance(&self.partitions),
        };
        let place = (0..count).contains(&number).then(|| topic.places[number as usize]);
        let place = place.ok_or_else(|| no_such_partition(&record.topic, number, count))?;

        let partition = &mut self.partitions[place];
        if !fits(partition) {
            self.senders_turn |= partition.close_batch();
        }
        let draft = partition.open.get_or_insert_with(|| {
            let id = self.next_id;
            self.next_id += 1;
            self.undelivered.insert(id);
            self.used += HEADER_LEN;
            let builder = partition.sequence.map(Sequence::begin_batch).unwrap_or_default();
            Draft { id, opened: Instant::now(), builder, promise: Promise::new(number) }
        });
        let (index, before) = (draft.builder.record_count(), draft.builder.uncompressed_size());
        push(&mut draft.builder, record, timestamp);
        self.used += draft.builder.uncompressed_size() - before;
        Ok(draft.promise.delivery(index, timestamp))
    }

    fn admit(
        &mut self,
        size: usize,
        timestamp: i64,
        config: &ProducerConfig,
    ) -> Result<(), Obstacle> {
        let refuse = |kind, message: String| Err(Obstacle::Refused(Error::new(kind, message)));
        let too_large = |key, limit| {
            let message = format!("a record needs up to {size} bytes, but `{key}` is {limit}");
            refuse(ErrorKind::Invalid, message)
        };
        self.check_open().map_err(Obstacle::Refused)?;
        if config.is_transactional() {
            self.transaction.admit().map_err(Obstacle::Refused)?;
        }
        if timestamp < 0 {
            refuse(ErrorKind::Invalid, format!("the timestamp {timestamp} is before 1970"))
        } else if size > config.max_request_size {
            too_large("max.request.size", config.max_request_size)
        } else if size > config.buffer_memory {
            too_large("buffer.memory", config.buffer_memory)
        } else if self.used + size > config.buffer_memory {
            Err(Obstacle::Full)
        } else if std::mem::take(&mut self.senders_turn) {
            Err(Obstacle::SendersTurn)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(super) fn check_open(&self) -> Result<()> {
        if self.closed {
            Err(Error::new(ErrorKind::Closed, "the producer is closed"))
        } else {
            Ok(())
        }
    }

    /// Takes in a topic's partitions and leaders, unless they come from a broker that lags behind
    /// what is known. New partitions start at `sequence`, or where the transaction says.
    pub(super) fn learn(&mut self, name: &str, found: &MetadataTopic, sequence: Option<Sequence>) {
        let name = Arc::<str>::from(name);
        let sequence = self.transaction.session.map(|session| session.first).or(sequence);
        let topic = self.topics.entry(Arc::clone(&name)).or_insert_with(|| Topic {
            id: found.topic_id,
            count: 0,
            places: Vec::new(),
            // Or short-lived producers would all write to the same partition.
            cursor: fastrand::usize(..found.partitions.len().max(1)),
        });
        if topic.id != found.topic_id {
            (topic.id, topic.count, topic.cursor) = (found.topic_id, 0, 0);
            topic.places.iter().for_each(|&place| self.partitions[place].leader_epoch = -1);
        }
        topic.count = topic.count.max(found.partitions.len());
        for (number, partition) in found.partitions.iter().enumerate() {
            if number == topic.places.len() {
                topic.places.push(self.partitions.len());
                let name = TopicPartition::new(Arc::clone(&name), number as i32);
                self.partitions.push(Partition {
                    name,
                    leader: -1,
                    leader_epoch: -1,
                    sequence,
                    open: None,
                    ready: Vec::new(),
                });
            }
            let known = &mut self.partitions[topic.places[number]];
            // Without an id, a lower epoch may as well be that of a new topic of the same name.
            let is_stale = (0..known.leader_epoch).contains(&partition.leader_epoch)
                && topic.id != Uuid::default();
            if !is_stale {
                (known.leader, known.leader_epoch) = (partition.leader_id, partition.leader_epoch);
            }
        }
    }

    pub(super) fn topic_names(&self) -> Vec<Arc<str>> {
        self.topics.keys().cloned().collect()
    }

    pub(super) fn hurry(&mut self) -> u64 {
        self.hurry_below = self.next_id;
        self.next_id
    }

    /// Gives back the room of a batch that is delivered or has failed.
    pub(super) fn release(&mut self, id: u64, size: usize, failure: Option<Error>) {
        self.undelivered.remove(&id);
        self.used -= size;
        self.first_failure = self.first_failure.take().or(failure);
    }

    /// The outcome of a flush, once no batch below `mark` is left.
    pub(super) fn flushed(&mut self, mark: u64) -> Option<Result<()>> {
        let done = self.undelivered.first().is_none_or(|&oldest| oldest >= mark);
        done.then(|| self.first_failure.take().map_or(Ok(()), Err))
    }

    /// Keeps what an abort has dealt with out of the next flush.
    pub(super) fn forget_failure(&mut self) {
        self.first_failure = None;
    }

    pub(super) fn is_drained(&self) -> bool {
        self.undelivered.is_empty() && !self.transaction.is_enrolling
    }

    pub(super) fn is_finished(&self) -> bool {
        self.closed && self.is_drained()
    }

    /// Closes, and fails whatever is left.
    pub(super) fn abandon(&mut self) {
        let lost = (!self.undelivered.is_empty()).then(delivery::abandoned);
        let mut transaction = std::mem::take(&mut self.transaction);
        transaction.is_enrolling = false;
        if let Some(lost) = &lost {
            transaction.lose_batch(lost.clone());
        }
        let first_failure = self.first_failure.take().or(lost);
        *self = Self { closed: true, first_failure, transaction, ..Self::default() };
    }
}

impl Topic {
    /// Moves on to the next partition, passing over those without a leader if it can.
    fn advance(&mut self, partitions: &[Partition]) -> i32 {
        for _ in 0..self.count {
            self.cursor = (self.cursor + 1) % self.count;
            if partitions[self.places[self.cursor]].leader >= 0 {
                break;
            }
        }
        self.cursor as i32
    }
}

impl Partition {
    /// Says whether a batch was open.
    pub(super) fn close_batch(&mut self) -> bool {
        let Some(draft) = self.open.take() else { return false };
        if let Some(sequence) = &mut self.sequence {
            sequence.advance(draft.builder.record_count());
        }
        self.ready.push(draft);
        true
    }
}

#[inline]
fn push(builder: &mut BatchBuilder, record: &Record<'_>, timestamp: i64) {
    let (key, value) = (record.key.as_deref(), record.value.as_deref());
    let headers = (record.headers.iter())
        .map(|header| Header { key: header.name.as_bytes(), value: header.value.as_deref() });
    match headers.len() {
        0 => builder.push(timestamp, key, value, &[]),
        count @ ..=FEW_HEADERS => {
            let mut few = [Header { key: &[], value: None }; FEW_HEADERS];
            few.iter_mut().zip(headers).for_each(|(slot, header)| *slot = header);
            builder.push(timestamp, key, value, &few[..count]);
        }
        _ => builder.push(timestamp, key, value, &headers.collect::<Vec<_>>()),
    }
}

#[cold]
fn no_such_partition(topic: &str, number: i32, count: i32) -> Obstacle {
    let message = format!("topic {topic:?} has no partition {number}; its last is {}", count - 1);
    Obstacle::NoSuchPartition(Error::new(ErrorKind::Invalid, message))
}

#[cfg(test)]
mod tests {
    use moldau_wire::messages::MetadataPartition;

    use super::*;

    #[test]
    fn a_lagging_broker_does_not_bring_back_an_old_leader() {
        let mut buffer = Buffer::default();
        for (id, leader_id, leader_epoch, expected) in
            [(1, 1, 4, 1), (1, 2, 5, 2), (1, 1, 4, 2), (2, 3, 0, 3)]
        {
            let partitions =
                vec![MetadataPartition { leader_id, leader_epoch, ..Default::default() }];
            let topic =
                MetadataTopic { topic_id: Uuid::from_u128(id), partitions, ..Default::default() };
            buffer.learn("t", &topic, None);
            assert_eq!(buffer.partitions[0].leader, expected);
        }
    }
}
