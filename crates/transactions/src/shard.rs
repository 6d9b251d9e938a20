//! The coordinator of one partition of `__transaction_state`: its state, its effects and its timers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use moldau_wire::ErrorCode;
use moldau_wire::batch::Marker;
use moldau_wire::messages::TopicIndexes;

use crate::records::{self, Phase, State};
use crate::{Record, ReplayError};

/// The limits of a [`Shard`]. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// `transaction.max.timeout.ms`
    pub max_timeout_ms: i32,
    /// `transactional.id.expiration.ms`
    pub id_expiration_ms: i64,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_timeout_ms: 15 * 60_000, id_expiration_ms: 7 * 24 * 60 * 60_000 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

#[derive(Debug, Default)]
#[must_use = "the shard has already applied these records"]
pub struct Effects {
    /// To be appended in order. Each stands on its own.
    pub records: Vec<Record>,
    /// To be started once the records are committed.
    pub endings: Vec<Ending>,
}

/// A decided transaction. Once its marker is committed on every partition that still exists, the
/// caller says so with [`Shard::complete`].
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub transactional_id: String,
    pub marker: Marker,
    pub topics: Vec<TopicIndexes>,
}

/// The transactional ids of one partition of `__transaction_state`.
///
/// Create it, [`replay`](Self::replay) the partition, and call [`loaded`](Self::loaded). Then serve
/// requests, and call [`tick`](Self::tick) at [`next_deadline`](Self::next_deadline). After each of
/// these, carry out [`take_effects`](Self::take_effects).
///
/// The shard runs ahead of its log. So the caller holds every reply until all records so far are
/// committed, and if a write fails it loads a new shard.
#[derive(Debug)]
pub struct Shard {
    pub(crate) config: Config,
    /// Higher than that of every earlier coordinator of the partition.
    epoch: i32,
    states: BTreeMap<Arc<str>, State>,
    /// When each transaction times out, or each idle id expires.
    deadlines: BTreeSet<(i64, Arc<str>)>,
    effects: Effects,
}

impl Shard {
    pub fn new(config: Config, epoch: i32) -> Self {
        let (states, deadlines, effects) = Default::default();
        Self { config, epoch, states, deadlines, effects }
    }

    /// Applies one record of the log. Those in [`Effects`] are already applied.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), ReplayError> {
        let (id, state) = records::decode(key, value)?;
        let id: Arc<str> = id.into();
        if let Some(at) = self.states.remove(&id).and_then(|old| self.deadline(&old)) {
            self.deadlines.remove(&(at, Arc::clone(&id)));
        }
        if let Some(state) = state {
            self.deadlines.extend(self.deadline(&state).map(|at| (at, Arc::clone(&id))));
            self.states.insert(id, state);
        }
        Ok(())
    }

    /// Takes up the endings that the last coordinator did not see through.
    pub fn loaded(&mut self) {
        let endings = self.states.iter().filter_map(|(id, state)| self.ending(id, state));
        self.effects.endings = endings.collect();
    }

    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.effects)
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.deadlines.first().map(|(at, _)| *at)
    }

    /// Aborts the transactions that are out of time, and forgets the ids that have long been idle.
    pub fn tick(&mut self, now: i64) {
        while let Some((_, id)) = self.deadlines.first().filter(|(at, _)| *at <= now).cloned() {
            match self.states[&id].phase() {
                Phase::Ongoing => self.fence(&id, true, now),
                _ => self.write(&id, None),
            }
        }
    }

    fn deadline(&self, state: &State) -> Option<i64> {
        match state.phase() {
            Phase::Ongoing => Some(state.started_at.saturating_add(state.timeout_ms.into())),
            Phase::Prepared { .. } => None,
            Phase::Empty | Phase::Complete { .. } => {
                Some(state.updated_at.saturating_add(self.config.id_expiration_ms))
            }
        }
    }

    pub(crate) fn states(&self) -> &BTreeMap<Arc<str>, State> {
        &self.states
    }

    pub(crate) fn state(&self, transactional_id: &str) -> Result<&State, ErrorCode> {
        match self.states.get(transactional_id) {
            _ if transactional_id.is_empty() => Err(ErrorCode::INVALID_REQUEST),
            found => found.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
        }
    }

    /// Applies the record from its bytes, as a later load will, and queues what follows from it.
    pub(crate) fn write(&mut self, transactional_id: &str, state: Option<&State>) {
        let record = records::encode(transactional_id, state);
        self.replay(&record.key, record.value.as_deref()).expect("our own records decode");
        self.effects.records.push(record);
        self.effects.endings.extend(state.and_then(|state| self.ending(transactional_id, state)));
    }

    fn ending(&self, transactional_id: &str, state: &State) -> Option<Ending> {
        let Phase::Prepared { is_commit } = state.phase() else { return None };
        let State { producer_id, producer_epoch, number, .. } = *state;
        Some(Ending {
            transactional_id: transactional_id.to_owned(),
            marker: Marker {
                producer_id,
                producer_epoch,
                number,
                is_commit,
                coordinator_epoch: self.epoch,
            },
            topics: state.topics().to_vec(),
        })
    }
}
