//! A set that counts.

use std::borrow::Borrow;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq)]
pub(crate) struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Tally<K> {
    pub(crate) fn count<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// Each with its count, which is never 0.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, usize)> {
        self.0.iter().map(|(key, count)| (key, *count))
    }

    /// Counts each of `keys` once more, or for a `step` of -1 once less.
    pub(crate) fn add(&mut self, keys: impl IntoIterator<Item = K>, step: isize) {
        for key in keys {
            match self.count(&key).checked_add_signed(step).expect("it was counted before") {
                0 => self.0.remove(&key),
                count => self.0.insert(key, count),
            };
        }
    }
}
