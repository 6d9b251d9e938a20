//! A set of keys in their order, which compares most of them without reading the heap.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use fjall::Slice;

use super::pages::Span;

/// A key's first bytes as numbers, filled up with zeros. Heads that differ are in the order of their keys.
type Head = [u64; 3];

/// Each with the number of its row.
#[derive(Default)]
pub(super) struct SortedKeys(BTreeMap<Key, u32>);

/// A short tail needs no allocation. The length tells a head's own zeros from the filling.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    head: Head,
    tail: Slice,
    length: usize,
}

pub(super) fn head(key: &[u8]) -> Head {
    let (mut words, length) = ([[0; 8]; 3], key.len().min(size_of::<Head>()));
    words.as_flattened_mut()[..length].copy_from_slice(&key[..length]);
    words.map(u64::from_be_bytes)
}

impl Key {
    fn new(key: &[u8]) -> Self {
        let tail = Slice::new(key.get(size_of::<Head>()..).unwrap_or_default());
        Self { head: head(key), tail, length: key.len() }
    }
}

impl SortedKeys {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn insert(&mut self, key: &[u8], number: u32) {
        self.0.insert(Key::new(key), number);
    }

    pub(super) fn range(&self, (low, high): Span<'_>) -> impl Iterator<Item = u32> {
        let (from, until) = (low.map(Key::new), (Bound::Unbounded, high.map(Key::new)));
        let later = self.0.range((from, Bound::Unbounded));
        later.take_while(move |it| until.contains(it.0)).map(|it| *it.1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn keys_that_differ_in_or_after_their_heads_are_in_the_order_of_their_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key =
            |_| Vec::from_iter((0..random.usize(20..30)).map(|_| u8::from(random.u8(..9) == 0)));
        let (model, mut keys) =
            (BTreeSet::from_iter((0..500).map(&mut key)), SortedKeys::default());
        let list = Vec::from_iter(&model);
        (0..).zip(&list).for_each(|(number, key)| keys.insert(key, number));
        for [low, high] in (0..100).map(|it| [key(it), key(it)]).filter(|it| it[0] < it[1]) {
            let span = (Bound::Excluded(&*low), Bound::Included(&*high));
            assert!(keys.range(span).map(|it| list[it as usize]).eq(model.range::<[u8], _>(span)));
        }
    }
}
