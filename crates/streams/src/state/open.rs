//! A store as a processor sees it.

use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::rc::Rc;

use fjall::Slice;

use super::cache::MAX_KEY_BYTES;
use super::layout::time_at;
use super::pages::{Entries, starting_with};
use super::{Shape, SharedCache, Stamped, Store};
use crate::window::MAX_TIME;
use crate::{Error, Item, Result, Window, Windowed};

/// A write deletes up to so many expired rows, which spreads the work and easily keeps pace.
const EXPIRED_A_WRITE: usize = 128;

type Row<K, V> = Result<(K, Stamped<V>)>;

/// One task's part of a [`Store`]. It sees its own writes at once; queries see them after a commit.
pub struct State<K, V> {
    store: Store<K, V>,
    cache: SharedCache,
    topic: String,
    max_record_bytes: usize,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl<K: Item, V: Item> State<K, V> {
    pub(crate) fn new(
        store: &Store<K, V>,
        cache: &SharedCache,
        topic: String,
        max_record_bytes: usize,
    ) -> Self {
        let (store, cache) = (store.clone(), Rc::clone(cache));
        Self { store, cache, topic, max_record_bytes, key: Vec::new(), value: Vec::new() }
    }

    /// The value of `key`.
    pub fn get(&mut self, key: &K) -> Result<Option<V>> {
        Ok(self.get_stamped(key)?.map(|it| it.value))
    }

    /// The same with its time.
    #[inline]
    pub fn get_stamped(&mut self, key: &K) -> Result<Option<Stamped<V>>> {
        self.store.keys.write(&self.topic, key, &mut self.key)?;
        let mut cache = self.cache.borrow_mut();
        cache.get(&self.key)?.map(|it| self.store.value_of(&self.topic, it)).transpose()
    }

    /// A value that is written as null deletes its key.
    pub fn put(&mut self, key: &K, value: &V, timestamp: i64) -> Result<()> {
        self.write(key, Some(value), timestamp).map(drop)
    }

    /// Does nothing if there is no such key.
    pub fn delete(&mut self, key: &K) -> Result<()> {
        self.write(key, None, 0).map(drop)
    }

    /// In the order of the keys' bytes. The store can be written to meanwhile.
    pub fn range<R: RangeBounds<K>>(
        &self,
        keys: R,
    ) -> Result<impl Iterator<Item = Result<(K, Stamped<V>)>> + use<K, V, R>> {
        Ok(self.store.pages(
            &self.topic,
            Rc::clone(&self.cache),
            self.store.span(&self.topic, keys)?,
        ))
    }

    /// The same for the keys whose bytes begin with those of `prefix`.
    pub fn with_prefix(
        &self,
        prefix: &K,
    ) -> Result<impl Iterator<Item = Result<(K, Stamped<V>)>> + use<K, V>> {
        let span = starting_with(self.store.key_bytes(&self.topic, prefix)?);
        Ok(self.store.pages(&self.topic, Rc::clone(&self.cache), span))
    }

    /// Returns the key's ticket: the keys that change between two commits are numbered from 0.
    #[inline]
    pub(crate) fn write(&mut self, key: &K, value: Option<&V>, timestamp: i64) -> Result<usize> {
        self.store.keys.write(&self.topic, key, &mut self.key)?;
        let bytes = match value {
            // `()` is written as null, and is a value all the same.
            Some(value) => self
                .store
                .values
                .write(&self.topic, value, &mut self.value)?
                .or((size_of::<V>() == 0).then_some(&[])),
            None => None,
        };
        let length = self.key.len() + bytes.map_or(0, <[u8]>::len);
        if self.key.len() > MAX_KEY_BYTES
            || length > self.max_record_bytes
            || !(0..=MAX_TIME).contains(&timestamp)
        {
            return Err(self.refusal(length, timestamp));
        }
        let ticket = self.cache.borrow_mut().put(&self.key, bytes.map(|it| (timestamp, it)));
        if self.store.declaration().shape.is_some() && bytes.is_some() {
            self.note_written_key();
            self.advance(timestamp)?;
        }
        Ok(ticket)
    }

    #[cold]
    fn refusal(&self, length: usize, timestamp: i64) -> Error {
        let problem = if self.key.len() > MAX_KEY_BYTES {
            format!("a key of {} bytes; the limit is {MAX_KEY_BYTES}", self.key.len())
        } else if length > self.max_record_bytes {
            format!("a row of {length} bytes; raise `producer.max_request_size`")
        } else {
            format!("the time {timestamp}; use milliseconds since 1970")
        };
        Error::new(format!("the store {} cannot take {problem}", self.store.declaration().name))
    }

    fn note_written_key(&self) {
        let oldest = &mut self.cache.borrow_mut().timeline.oldest;
        if *self.key < **oldest {
            *oldest = Slice::new(&self.key);
        }
    }

    /// The latest time that a windowed store has seen. It survives a restart.
    pub(crate) fn clock(&self) -> i64 {
        self.cache.borrow().timeline.clock
    }

    pub(crate) fn advance(&mut self, time: i64) -> Result<()> {
        let mut cache = self.cache.borrow_mut();
        let clock = cache.timeline.clock.max(time);
        cache.timeline.clock = clock;
        match self.store.declaration().shape {
            Some(shape @ Shape { retention: Some(retention), .. }) => {
                cache.expire(shape.segment(clock - retention + 1), EXPIRED_A_WRITE)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn next_serial(&mut self) -> i64 {
        let timeline = &mut self.cache.borrow_mut().timeline;
        timeline.serial += 1;
        timeline.serial
    }

    /// Removes up to `limit` rows, of the segments whose windows all end before `end`.
    pub(crate) fn take_before(&mut self, end: i64, limit: usize) -> Result<Vec<Row<K, V>>> {
        Ok(self
            .remove_before(end, limit)?
            .iter()
            .map(|it| self.store.entry_of(&self.topic, it))
            .collect())
    }

    #[inline]
    fn remove_before(&mut self, end: i64, limit: usize) -> Result<Entries> {
        let (mut cache, mut rows) = (self.cache.borrow_mut(), Vec::new());
        let first_kept = self.store.declaration().shape.map_or(0, |it| it.segment(end));
        if time_at(&cache.timeline.oldest, 0) >= first_kept {
            return Ok(rows);
        }
        let (from, until) = (cache.timeline.oldest.clone(), first_kept.to_be_bytes());
        cache.scan((Bound::Included(&from), Bound::Excluded(&until)), limit, &mut rows)?;
        cache.remove_oldest(&rows, limit, &until);
        Ok(rows)
    }
}

impl<K: Item, V: Item> State<Windowed<K>, V> {
    /// The windows or sessions of `key` that overlap `times`, by their ends.
    pub fn windows(
        &self,
        key: &K,
        times: RangeInclusive<i64>,
    ) -> Result<Vec<(Window, Stamped<V>)>> {
        let mut found = self.ending_in(key, *times.start()..=i64::MAX)?;
        found.retain(|(window, _)| window.start <= *times.end());
        Ok(found)
    }

    /// Those that end within `ends`. It reads no others, and so is quicker.
    pub fn ending_in(
        &self,
        key: &K,
        ends: RangeInclusive<i64>,
    ) -> Result<Vec<(Window, Stamped<V>)>> {
        let retention = self.store.declaration().shape.and_then(|it| it.retention);
        let earliest = retention.map_or(0, |it| self.clock() - it + 1).max(*ends.start());
        self.store.windows_in(&self.topic, &self.cache, key, earliest..=*ends.end())
    }
}
