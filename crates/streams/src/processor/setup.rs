//! What a processor is made with.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Clock, Scope, Timer};
use crate::state::{Parts, SharedCache, State, Store, StoreId, View};
use crate::window::millis;
use crate::{Config, Error, Item, Result, TaskId};

/// Opens stores and starts timers, once the task's state is restored.
pub struct Setup<'a> {
    pub(crate) scope: &'a mut Scope,
    pub(crate) node: usize,
    pub(crate) listed: &'a [StoreId],
    pub(crate) caches: &'a BTreeMap<String, SharedCache>,
}

impl Setup<'_> {
    /// This task's part of a store that the processor has listed.
    pub fn open<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<State<K, V>> {
        let (id, config) = (self.check(store.id())?, self.config());
        let global =
            || Error::invalid(format!("the store {} is global; read it with `global`", id.name()));
        let cache = self.caches.get(id.name()).ok_or_else(global)?;
        Ok(State::new(store, cache, id.topic(&config.application_id), config.max_record_bytes()))
    }

    /// The whole of a global table's store that the processor has listed.
    pub fn global<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<View<K, V>> {
        let id = self.check(store.id())?;
        let local = || Error::invalid(format!("the store {} is not global; use `open`", id.name()));
        let base = self.scope.environment.globals.get(id.name()).ok_or_else(local)?;
        Ok(View::new(store, Parts::whole(id.topic(&self.config().application_id), base)))
    }

    /// Has [`punctuate`](super::Processor::punctuate) called every `interval`, of a millisecond at least.
    pub fn schedule(&mut self, interval: Duration, clock: Clock) -> Timer {
        let interval = millis(interval).max(1);
        let due = if clock == Clock::Wall { self.scope.wall_time + interval } else { 0 };
        self.scope.timers.add(self.node, clock, interval, due)
    }

    /// The sub-topology and the partition.
    pub fn task(&self) -> TaskId {
        self.scope.task
    }

    /// The application's settings.
    pub fn config(&self) -> &Config {
        &self.scope.environment.config
    }

    fn check(&self, store: StoreId) -> Result<StoreId> {
        if self.listed.iter().any(|it| it.name() == store.name()) {
            return Ok(store);
        }
        Err(Error::invalid(format!(
            "a processor opens the store {}; add its `id()` to that processor's list",
            store.name()
        )))
    }
}
