//! What every operation works with.

use std::sync::Arc;

use crate::history::Ongoing;
use crate::store::Store;
use crate::{Catalog, Config, Effects, Record, ReplayError, Reply};

/// A batch's header.
const BATCH_OVERHEAD: usize = 61;
/// The most that a record without headers adds to its key and value.
const RECORD_OVERHEAD: usize = 32;

/// The durable state, the operation's time, and the effects gathered so far.
///
/// The store is lent out read-only, so the one way to change it is to write a record.
pub(crate) struct Context<W> {
    pub(crate) config: Config,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) now: i64,
    pub(crate) rebalances: Ongoing,
    rng: fastrand::Rng,
    store: Store,
    effects: Effects<W>,
}

impl<W> Context<W> {
    pub(crate) fn new(config: Config, rng: fastrand::Rng) -> Self {
        let (catalog, rebalances, store, effects) = Default::default();
        Self { config, catalog, now: 0, rebalances, rng, store, effects }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), ReplayError> {
        self.store.replay(key, value)
    }

    pub(crate) fn replay_pending(
        &mut self,
        producer_id: i64,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), ReplayError> {
        self.store.replay_pending(producer_id, key, value)
    }

    pub(crate) fn replay_marker(&mut self, producer_id: i64, is_commit: bool) {
        self.store.replay_marker(producer_id, is_commit);
    }

    /// Like [`write`](Self::write), in the producer's transaction.
    pub(crate) fn write_pending(&mut self, producer_id: i64, record: Record) {
        let replayed = self.replay_pending(producer_id, &record.key, record.value.as_deref());
        replayed.expect("our own offsets decode");
        self.effects.records.push(record);
    }

    /// Applies `record` from its bytes, as a later load will, and queues it for the log.
    pub(crate) fn write(&mut self, record: Record) {
        self.replay(&record.key, record.value.as_deref()).expect("our own records decode");
        self.effects.records.push(record);
    }

    /// Writes all of `records`, or none if they outgrow a batch.
    pub(crate) fn write_bounded(
        &mut self,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), BatchTooLarge> {
        self.one_batch(records)?.into_iter().for_each(|record| self.write(record));
        Ok(())
    }

    pub(crate) fn one_batch(
        &self,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<Vec<Record>, BatchTooLarge> {
        let mut size = BATCH_OVERHEAD;
        let mut batch = Vec::new();
        for record in records {
            size +=
                RECORD_OVERHEAD + record.key.len() + record.value.as_ref().map_or(0, |v| v.len());
            if size > self.config.max_batch_bytes {
                return Err(BatchTooLarge);
            }
            batch.push(record);
        }
        Ok(batch)
    }

    pub(crate) fn reply(&mut self, waiter: W, reply: impl Into<Reply>) {
        self.effects.replies.push((waiter, reply.into()));
    }

    pub(crate) fn take_effects(&mut self) -> Effects<W> {
        std::mem::take(&mut self.effects)
    }

    /// The time `delay_ms` from now.
    pub(crate) fn after(&self, delay_ms: impl Into<i64>) -> i64 {
        self.now.saturating_add(delay_ms.into())
    }

    /// A version 4 UUID in its 36-character form.
    pub(crate) fn random_uuid(&mut self) -> String {
        let rng = &mut self.rng;
        format!(
            "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
            rng.u32(..),
            rng.u16(..),
            rng.u16(..0x1000),
            rng.u16(0x8000..0xc000),
            rng.u64(..1 << 48),
        )
    }
}

/// The records exceed [`Config::max_batch_bytes`].
pub(crate) struct BatchTooLarge;
