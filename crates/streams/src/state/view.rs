//! A store as a query sees it.

use std::collections::BTreeMap;
use std::ops::{RangeBounds, RangeInclusive};
use std::sync::Arc;

use moldau_client::producer::partition_for_key;

use super::cache::MAX_KEY_BYTES;
use super::layout::inner_key;
use super::{Base, Stamped, Store};
use crate::{Error, ErrorKind, Item, Result, Window, Windowed};

/// What is committed of a store, in the tasks that this instance ran when the view was taken.
/// Tasks move, so take a new one for each query.
pub struct View<K, V> {
    store: Store<K, V>,
    parts: Parts,
}

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) topic: String,
    pub(crate) count: i32,
    pub(crate) local: BTreeMap<i32, Arc<Base>>,
}

impl Parts {
    pub(crate) fn whole(topic: String, base: &Arc<Base>) -> Self {
        Self { topic, count: 1, local: [(0, Arc::clone(base))].into() }
    }
}

impl<K: Item, V: Item> View<K, V> {
    pub(crate) fn new(store: &Store<K, V>, parts: Parts) -> Self {
        Self { store: store.clone(), parts }
    }

    /// The partition that holds `key`, if the input is partitioned as producers do by default.
    pub fn partition_of(&self, key: &K) -> Result<i32> {
        Ok(self.partition_for(&self.store.key_bytes(&self.parts.topic, key)?))
    }

    /// The partitions that this view has.
    pub fn partitions(&self) -> Vec<i32> {
        self.parts.local.keys().copied().collect()
    }

    /// A view of exactly these partitions. Fails with [`ErrorKind::NotHere`] if this one lacks any.
    pub fn of_partitions(mut self, wanted: &[i32]) -> Result<Self> {
        self.parts.local.retain(|partition, _| wanted.contains(partition));
        let missing = wanted.iter().find(|it| !self.parts.local.contains_key(it));
        missing.map_or(Ok(()), |&it| Err(self.not_here(it))).map(|()| self)
    }

    pub(crate) fn partition_count(&self) -> i32 {
        self.parts.count
    }

    fn not_here(&self, partition: i32) -> Error {
        let name = &self.store.declaration().name;
        Error::of(
            ErrorKind::NotHere,
            format!(
                "partition {partition} of {name} is not running here; ask its owner, or try again"
            ),
        )
    }

    fn partition_for(&self, stored: &[u8]) -> i32 {
        let key = self.store.declaration().shape.and_then(|_| inner_key(stored)).unwrap_or(stored);
        partition_for_key(key, self.parts.count)
    }

    /// Tries the key's usual partition, and then the others, for input that is partitioned otherwise.
    fn find<T>(
        &self,
        stored: &[u8],
        look: impl Fn(&Arc<Base>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if stored.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        let (usual, local) = (self.partition_for(stored), &self.parts.local);
        let others = local.iter().filter(|it| *it.0 != usual).map(|it| it.1);
        match local.get(&usual).into_iter().chain(others).find_map(|it| look(it).transpose()) {
            None if !local.contains_key(&usual) => Err(self.not_here(usual)),
            found => found.transpose(),
        }
    }

    /// Fails with [`ErrorKind::NotHere`] if the key belongs to a partition that this view lacks.
    pub fn get(&self, key: &K) -> Result<Option<V>> {
        Ok(self.get_stamped(key)?.map(|it| it.value))
    }

    /// The same with its time.
    pub fn get_stamped(&self, key: &K) -> Result<Option<Stamped<V>>> {
        let key = self.store.key_bytes(&self.parts.topic, key)?;
        let stored = self.find(&key, |base| base.get(&key))?;
        stored.map(|it| self.store.value_of(&self.parts.topic, &it)).transpose()
    }

    /// One partition after another, and within each in the order of the keys' bytes.
    pub fn range<R: RangeBounds<K>>(
        &self,
        keys: R,
    ) -> Result<impl Iterator<Item = Result<(K, Stamped<V>)>> + use<K, V, R>> {
        let (store, Parts { topic, local, .. }) = (self.store.clone(), self.parts.clone());
        let span = store.span(&topic, keys)?;
        Ok(local.into_values().flat_map(move |base| store.pages(&topic, base, span.clone())))
    }
}

impl<K: Item, V: Item> View<Windowed<K>, V> {
    /// The windows or sessions of `key` that overlap `times`, by their ends.
    pub fn windows(
        &self,
        key: &K,
        times: RangeInclusive<i64>,
    ) -> Result<Vec<(Window, Stamped<V>)>> {
        let topic = &self.parts.topic;
        let sample = self.store.key_bytes(topic, &Windowed::new(key.clone(), 0, 0))?;
        let found = self.find(&sample, |base| {
            let mut found = self.store.windows_in(topic, base, key, *times.start()..=i64::MAX)?;
            found.retain(|(window, _)| window.start <= *times.end());
            Ok(Some(found).filter(|it| !it.is_empty()))
        });
        Ok(found?.unwrap_or_default())
    }
}
