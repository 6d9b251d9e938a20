//! A table's store, and when its changes are passed on: at once, at a commit, or as windows close.

use std::sync::Arc;

use crate::processor::{Context, Setup};
use crate::record::Change;
use crate::state::{Meter, State, Store, StoreId};
use crate::{Item, Record, Result};

/// So many results at a time, so that the cache can be committed between them.
pub(super) const RESULTS_A_STEP: usize = 1024;
/// An estimate of what an update that is held back takes on the heap.
const HELD_BYTES: usize = 64;

pub(super) type Changes<'a, K, V> = Context<'a, K, Change<V>>;

#[derive(Clone)]
pub(super) struct Stores<K, V> {
    pub(super) table: Store<K, V>,
    /// The open windows, by their ends, if only final results are wanted.
    pub(super) agenda: Option<Store<K, V>>,
}

pub(super) struct Results<K, V> {
    pub(super) state: State<K, V>,
    timing: Timing<K, V>,
}

enum Timing<K, V> {
    AtOnce,
    AtCommit(Held<K, V>),
    Final(State<K, V>),
}

struct Held<K, V> {
    /// By the store's tickets.
    updates: Vec<Option<Record<K, Change<V>>>>,
    meter: Meter,
}

impl<K: Item, V: Item> Stores<K, V> {
    pub(super) fn plain(table: Store<K, V>) -> Arc<Self> {
        Arc::new(Self { table, agenda: None })
    }

    pub(super) fn ids(&self) -> Vec<StoreId> {
        [&self.table].into_iter().chain(&self.agenda).map(Store::id).collect()
    }

    pub(super) fn open(&self, setup: &Setup<'_>) -> Result<Results<K, V>> {
        let timing = match &self.agenda {
            Some(agenda) => Timing::Final(setup.open(agenda)?),
            None if setup.config().coalesce_updates => Timing::AtCommit(Held {
                updates: Vec::new(),
                meter: setup.scope.environment.meter.clone(),
            }),
            None => Timing::AtOnce,
        };
        Ok(Results { state: setup.open(&self.table)?, timing })
    }
}

impl<K: Item, V: Item> Results<K, V> {
    #[inline]
    pub(super) fn set(
        &mut self,
        record: Record<K, Change<V>>,
        cx: &mut Changes<'_, K, V>,
    ) -> Result<()> {
        let (key, new) = (&record.key, record.value.new.as_ref());
        let ticket = self.state.write(key, new, record.timestamp)?;
        match &mut self.timing {
            Timing::AtOnce => return cx.forward(record),
            Timing::AtCommit(held) => held.hold(ticket, record),
            Timing::Final(agenda) => _ = agenda.write(key, new, record.timestamp)?,
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, cx: &mut Changes<'_, K, V>) -> Result<()> {
        let Timing::AtCommit(held) = &mut self.timing else { return Ok(()) };
        let updates = held.updates.iter_mut().filter_map(Option::take);
        let outcome =
            cx.each_on_its_own(updates.filter(|it| !it.value.is_empty()), |it, cx| cx.forward(it));
        held.resize(0);
        outcome
    }

    /// Passes on the final results of the windows that end before `end`. Returns whether there were any.
    pub(super) fn close_before(&mut self, end: i64, cx: &mut Changes<'_, K, V>) -> Result<bool> {
        let Timing::Final(agenda) = &mut self.timing else { return Ok(false) };
        let closed = agenda.take_before(end, RESULTS_A_STEP)?;
        let count = closed.len();
        cx.scope.has_backlog |= count == RESULTS_A_STEP;
        cx.each_on_its_own(closed, |row, cx| {
            let (key, it) = row?;
            cx.forward(Record::new(key, Change { old: None, new: Some(it.value) }, it.timestamp))
        })?;
        Ok(count > 0)
    }
}

impl<K, V> Held<K, V> {
    #[inline]
    fn hold(&mut self, ticket: usize, mut record: Record<K, Change<V>>) {
        if ticket >= self.updates.len() {
            self.resize(ticket + 1);
        }
        if let Some(earlier) = self.updates[ticket].take() {
            record.value.old = earlier.value.old;
        }
        self.updates[ticket] = Some(record);
    }

    fn resize(&mut self, length: usize) {
        let each = size_of::<Record<K, Change<V>>>() + HELD_BYTES;
        self.meter.set(self.meter.get() + length * each - self.updates.len() * each);
        self.updates.resize_with(length, || None);
    }
}

impl<K, V> Drop for Held<K, V> {
    fn drop(&mut self) {
        self.resize(0);
    }
}
