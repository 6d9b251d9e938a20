//! The records of `__transaction_state`: Kafka's layout, so that its tools can read them, and two
//! tagged fields of our own.

use moldau_wire::messages::TopicIndexes;
use moldau_wire::{DecodeError, Reader, Writer, wire_structs};

use crate::Producer;

const KEY_TYPE: i16 = 0;
const VALUE_VERSION: i16 = 1;

pub(crate) const NO_ID: i64 = -1;
pub(crate) const NO_EPOCH: i16 = -1;
/// The highest that a producer is given. One more is left for the marker that fences it.
pub(crate) const LAST_EPOCH: i16 = i16::MAX - 1;

wire_structs! {
    /// A transactional id's producer, and its last transaction.
    pub(crate) struct State {
        producer_id: i64,
        /// The one whose epochs ran out.
        previous_producer_id: i64 [0.., tag 0] = NO_ID,
        /// Takes over once the markers are written.
        next_producer_id: i64 [0.., tag 1] = NO_ID,
        producer_epoch: i16,
        timeout_ms: i32,
        status: i8,
        /// Sorted by name and index.
        topics: Option<Vec<TopicIndexes>>,
        updated_at: i64,
        started_at: i64 = -1,
        /// The epoch before this one, if its holder may go on under this one.
        last_epoch: i16 [0.., tag 1000] = NO_EPOCH,
        /// Counts the transactions.
        number: i32 [0.., tag 1001],
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Empty,
    Ongoing,
    Prepared { is_commit: bool },
    Complete { is_commit: bool },
}

/// In the order of their codes.
pub(crate) const PHASES: [(Phase, &str); 6] = [
    (Phase::Empty, "Empty"),
    (Phase::Ongoing, "Ongoing"),
    (Phase::Prepared { is_commit: true }, "PrepareCommit"),
    (Phase::Prepared { is_commit: false }, "PrepareAbort"),
    (Phase::Complete { is_commit: true }, "CompleteCommit"),
    (Phase::Complete { is_commit: false }, "CompleteAbort"),
];

impl State {
    pub(crate) fn phase(&self) -> Phase {
        PHASES[self.status as usize].0
    }

    pub(crate) fn phase_name(&self) -> &'static str {
        PHASES[self.status as usize].1
    }

    pub(crate) fn entering(self, phase: Phase, now: i64) -> Self {
        let status = PHASES.iter().position(|known| known.0 == phase).expect("all are listed");
        Self { status: status as i8, updated_at: now, ..self }
    }

    pub(crate) fn topics(&self) -> &[TopicIndexes] {
        self.topics.as_deref().unwrap_or_default()
    }

    pub(crate) fn producer(&self) -> Producer {
        Producer { id: self.producer_id, epoch: self.producer_epoch }
    }

    /// Whether `producer` was the one before the last change of epoch, and may go on.
    pub(crate) fn is_successor_of(&self, producer: Producer) -> bool {
        let had_id =
            if self.producer_epoch == 0 { self.previous_producer_id } else { self.producer_id };
        producer.epoch != NO_EPOCH && producer == Producer { id: had_id, epoch: self.last_epoch }
    }
}

/// A record for `__transaction_state`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Vec<u8>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
}

/// Why a record of `__transaction_state` cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    #[error("the record has the unknown {0} {1}; if a newer release wrote it, run that release")]
    Unknown(&'static str, i16),
    #[error("the record is damaged: {0}")]
    Damaged(#[from] DecodeError),
}

pub(crate) fn encode(transactional_id: &str, state: Option<&State>) -> Record {
    let mut key = Writer::new(0, false);
    key.write(&KEY_TYPE);
    key.write(&transactional_id.to_owned());
    let value = state.map(|state| {
        let mut value = Writer::new(VALUE_VERSION, true);
        value.write(&VALUE_VERSION);
        value.write(state);
        value.into_bytes()
    });
    Record { key: key.into_bytes(), value }
}

pub(crate) fn decode(
    key: &[u8],
    value: Option<&[u8]>,
) -> Result<(String, Option<State>), ReplayError> {
    let mut key = Reader::new(key, 0, false);
    match key.read()? {
        KEY_TYPE => Ok((key.read()?, value.map(decode_state).transpose()?)),
        other => Err(ReplayError::Unknown("type", other)),
    }
}

fn decode_state(value: &[u8]) -> Result<State, ReplayError> {
    let mut value = Reader::new(value, VALUE_VERSION, true);
    let state: State = match value.read()? {
        VALUE_VERSION => value.read()?,
        other => return Err(ReplayError::Unknown("version", other)),
    };
    match PHASES.get(state.status as usize) {
        Some(_) => Ok(state),
        None => Err(ReplayError::Unknown("status", state.status.into())),
    }
}
