//! The registry's answers, in bounded number.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::{ErrorKind, Result};

const CAPACITY: usize = 1000;

pub(super) struct Cache<K, V> {
    fresh_for: Duration,
    entries: RwLock<HashMap<K, (Instant, V)>>,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub(super) fn new(fresh_for: Duration) -> Self {
        Self { fresh_for, entries: RwLock::default() }
    }

    /// However old it is.
    pub(super) fn get(&self, key: &K) -> Option<V> {
        self.entries.read().get(key).map(|(_, value)| value.clone())
    }

    pub(super) async fn get_or_fetch(
        &self,
        key: K,
        fetch: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let stale = match self.entries.read().get(&key).cloned() {
            Some((since, value)) if since.elapsed() < self.fresh_for => return Ok(value),
            entry => entry.map(|(_, value)| value),
        };
        let value = match (Box::pin(fetch).await, stale) {
            (Err(error), Some(stale)) if error.kind() == ErrorKind::Unavailable => stale,
            (fetched, _) => fetched?,
        };
        let mut entries = self.entries.write();
        if entries.len() >= CAPACITY {
            // The table's order is as good as chance.
            let mut places = 0..;
            entries.retain(|_, _| places.next().is_some_and(|place| place % 4 > 0));
        }
        entries.insert(key, (Instant::now(), value.clone()));
        Ok(value)
    }

    pub(super) fn forget(&self, key: &K) {
        self.entries.write().remove(key);
    }

    pub(super) fn clear(&self) {
        self.entries.write().clear();
    }
}
