//! The last few batches of each idempotent producer, by which a retry is told from new records.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::batch::{Attributes, BatchHeader, Marker, NO_NUMBER, NO_SEQUENCE};
use moldau_wire::messages::ActiveProducer;
use moldau_wire::{ErrorCode, wire_structs};

use crate::Rejection;
use crate::transactions::Transactions;

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;
/// A cut of the log takes at most those in flight, and then the ones before them count again.
const KEPT_BATCHES: usize = 2 * REMEMBERED_BATCHES;
/// Beyond this many on one partition, the half that wrote longest ago are forgotten.
const MAX_PRODUCERS: usize = 100_000;

wire_structs! {
    pub(crate) struct Producer {
        id: i64,
        /// Oldest first, and never empty.
        batches: Vec<Written>,
    }

    /// A batch, and the producer's state after it.
    #[derive(Copy)]
    pub(crate) struct Written {
        epoch: i16,
        /// None for a marker, and for what the broker wrote in the producer's name.
        first_sequence: i32,
        last_sequence: i32,
        base_offset: i64,
        last_offset: i64,
        timestamp: i64,
        /// The number of the last transaction that has ended under this epoch.
        ended: i32 [0.., tag 0] = NO_NUMBER,
        coordinator_epoch: i32 [0.., tag 1] = -1,
    }
}

impl Producer {
    fn last(&self) -> &Written {
        self.batches.last().expect("a producer is known by its batches")
    }

    fn epoch(&self) -> i16 {
        self.last().epoch
    }
}

#[derive(Debug, Default)]
pub(crate) struct Producers(BTreeMap<i64, Producer>);

impl Producers {
    pub(crate) fn last(&self, id: i64) -> Option<&Written> {
        self.0.get(&id).map(Producer::last)
    }

    pub(crate) fn check_epoch(&self, id: i64, epoch: i16) -> Result<Option<&Written>, Rejection> {
        match self.last(id) {
            Some(last) if epoch < last.epoch => {
                let cause = format!("producer {id} is at epoch {}, not {epoch}", last.epoch);
                Err(Rejection::new(ErrorCode::INVALID_PRODUCER_EPOCH, cause))
            }
            last => Ok(last),
        }
    }

    /// The earlier write, if this batch repeats one; `None` if it is next in sequence.
    pub(crate) fn check(
        &self,
        header: &BatchHeader,
        stranger_starts_at_0: bool,
    ) -> Result<Option<Written>, Rejection> {
        let BatchHeader { producer_id: id, producer_epoch: epoch, base_sequence, .. } = *header;
        if base_sequence == NO_SEQUENCE {
            return Ok(None);
        }
        let expected = match self.0.get(&id) {
            None if stranger_starts_at_0 && header.has_producer() => 0,
            None => return Ok(None),
            Some(known) if epoch < known.epoch() => {
                return self.check_epoch(id, epoch).map(|_| None);
            }
            Some(known) if epoch > known.epoch() => 0,
            Some(known) => {
                let sent = (epoch, base_sequence, header.last_sequence());
                let is_same =
                    |old: &&Written| (old.epoch, old.first_sequence, old.last_sequence) == sent;
                let mut remembered = known.batches.iter().rev().take(REMEMBERED_BATCHES);
                if let Some(earlier) = remembered.find(is_same) {
                    return Ok(Some(*earlier));
                }
                known.last().last_sequence.wrapping_add(1) & i32::MAX
            }
        };
        if base_sequence != expected {
            let cause = format!("producer {id} sent sequence {base_sequence}; next is {expected}");
            return Err(Rejection::new(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, cause));
        }
        Ok(None)
    }

    pub(crate) fn note(&mut self, header: &BatchHeader, marker: Option<Marker>) {
        if !header.has_producer() {
            return;
        }
        let (id, epoch) = (header.producer_id, header.producer_epoch);
        let producer = self.0.entry(id).or_insert(Producer { id, batches: Vec::new() });
        let last = producer.batches.last().copied();
        let before = last.filter(|last| last.epoch == epoch);
        let is_marker = header.attributes.has(Attributes::CONTROL);
        let (first_sequence, last_sequence) = match header.base_sequence {
            first @ 0.. if !is_marker => (first, header.last_sequence()),
            _ => (NO_SEQUENCE, before.map_or(NO_SEQUENCE, |before| before.last_sequence)),
        };
        let ended = match header.base_sequence {
            number @ 0.. if is_marker => number,
            _ => before.map_or(NO_NUMBER, |before| before.ended),
        };
        let coordinator_epoch = marker.map(|marker| marker.coordinator_epoch);
        if producer.batches.len() == KEPT_BATCHES {
            producer.batches.remove(0);
        }
        producer.batches.push(Written {
            epoch,
            first_sequence,
            last_sequence,
            ended,
            coordinator_epoch: coordinator_epoch
                .or(last.map(|it| it.coordinator_epoch))
                .unwrap_or(-1),
            base_offset: header.base_offset,
            last_offset: header.last_offset(),
            timestamp: header.max_timestamp,
        });
        if self.0.len() > MAX_PRODUCERS {
            let median = self.last_offsets().into_iter().nth(MAX_PRODUCERS / 2);
            self.0.retain(|_, producer| Some(producer.last().last_offset) >= median);
        }
    }

    /// Forgets the producers whose last batch is stamped `cutoff` or earlier, unless it lies at or
    /// beyond `kept_from` or their transaction is open.
    pub(crate) fn expire(&mut self, cutoff: i64, kept_from: i64, transactions: &Transactions) {
        self.0.retain(|&id, producer| {
            producer.last().timestamp > cutoff
                || producer.last().last_offset >= kept_from
                || transactions.open_since(id).is_some()
        });
    }

    /// Forgets the batches from `end_offset` on, and the producers that have no others.
    pub(crate) fn truncate(&mut self, end_offset: i64) {
        self.0.retain(|_, producer| {
            producer.batches.retain(|batch| batch.last_offset < end_offset);
            !producer.batches.is_empty()
        });
    }

    /// The batches from which a follower learns each producer's state: its last, and its last with
    /// a sequence.
    pub(crate) fn telling_offsets(&self) -> BTreeSet<i64> {
        let has_sequence = |batch: &&Written| batch.first_sequence != NO_SEQUENCE;
        let sequenced = self.0.values().filter_map(|it| it.batches.iter().rfind(has_sequence));
        sequenced.map(|batch| batch.last_offset).chain(self.last_offsets()).collect()
    }

    fn last_offsets(&self) -> BTreeSet<i64> {
        self.0.values().map(|producer| producer.last().last_offset).collect()
    }

    pub(crate) fn describe(&self, transactions: &Transactions) -> Vec<ActiveProducer> {
        let describe = |producer: &Producer| ActiveProducer {
            producer_id: producer.id,
            producer_epoch: producer.epoch().into(),
            last_sequence: producer.last().last_sequence,
            last_timestamp: producer.last().timestamp,
            coordinator_epoch: producer.last().coordinator_epoch,
            current_txn_start_offset: transactions.open_since(producer.id).unwrap_or(-1),
        };
        self.0.values().map(describe).collect()
    }

    pub(crate) fn to_stored(&self) -> Vec<Producer> {
        self.0.values().cloned().collect()
    }

    pub(crate) fn from_stored(producers: Vec<Producer>) -> Self {
        let known = producers.into_iter().filter(|producer| !producer.batches.is_empty());
        Self(known.map(|producer| (producer.id, producer)).collect())
    }
}
