//! The last few batches of each idempotent producer, by which a retry is told from new records.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::batch::BatchHeader;
use moldau_wire::messages::ActiveProducer;
use moldau_wire::{ErrorCode, wire_structs};

use crate::Rejection;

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

    #[derive(Copy)]
    pub(crate) struct Written {
        epoch: i16,
        first_sequence: i32,
        last_sequence: i32,
        base_offset: i64,
        last_offset: i64,
        timestamp: i64,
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
    /// The earlier write, if this batch repeats one; `None` if it is next in sequence.
    pub(crate) fn check(
        &self,
        header: &BatchHeader,
        is_first_batch_of_log: bool,
    ) -> Result<Option<Written>, Rejection> {
        let BatchHeader { producer_id: id, producer_epoch: epoch, base_sequence, .. } = *header;
        let expected = match self.0.get(&id) {
            // Otherwise a producer whose first batch bounced off a new partition could never add it.
            None if is_first_batch_of_log && header.has_producer() => 0,
            None => return Ok(None),
            Some(known) if epoch < known.epoch() => {
                let cause = format!("producer {id} is at epoch {}, not {epoch}", known.epoch());
                return Err(Rejection::new(ErrorCode::INVALID_PRODUCER_EPOCH, cause));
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

    pub(crate) fn note(&mut self, header: &BatchHeader) {
        if !header.has_producer() {
            return;
        }
        let (id, epoch) = (header.producer_id, header.producer_epoch);
        let producer = self.0.entry(id).or_insert(Producer { id, batches: Vec::new() });
        if producer.batches.len() == KEPT_BATCHES {
            producer.batches.remove(0);
        }
        producer.batches.push(Written {
            epoch,
            first_sequence: header.base_sequence,
            last_sequence: header.last_sequence(),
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
    /// beyond `kept_from`.
    pub(crate) fn expire(&mut self, cutoff: i64, kept_from: i64) {
        self.0.retain(|_, producer| {
            producer.last().timestamp > cutoff || producer.last().last_offset >= kept_from
        });
    }

    /// Forgets the batches from `end_offset` on, and the producers that have no others.
    pub(crate) fn truncate(&mut self, end_offset: i64) {
        self.0.retain(|_, producer| {
            producer.batches.retain(|batch| batch.last_offset < end_offset);
            !producer.batches.is_empty()
        });
    }

    pub(crate) fn last_offsets(&self) -> BTreeSet<i64> {
        self.0.values().map(|producer| producer.last().last_offset).collect()
    }

    pub(crate) fn describe(&self) -> Vec<ActiveProducer> {
        let describe = |producer: &Producer| ActiveProducer {
            producer_id: producer.id,
            producer_epoch: producer.epoch().into(),
            last_sequence: producer.last().last_sequence,
            last_timestamp: producer.last().timestamp,
            coordinator_epoch: -1,
            current_txn_start_offset: -1,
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
