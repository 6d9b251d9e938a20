//! A set of keys in their order, which compares most of them without reading the heap.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};

use fjall::Slice;

use super::pages::Span;

/// A key's first bytes as numbers, filled up with zeros. Heads that differ are in the order of their keys.
type Head = [u64; 3];

#[derive(Default)]
pub(super) struct SortedKeys(BTreeSet<(Head, Slice)>);

fn head(key: &[u8]) -> Head {
    let (mut words, length) = ([[0; 8]; 3], key.len().min(size_of::<Head>()));
    words.as_flattened_mut()[..length].copy_from_slice(&key[..length]);
    words.map(u64::from_be_bytes)
}

impl SortedKeys {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn extend(&mut self, keys: &[Slice]) {
        self.0.extend(keys.iter().map(|it| (head(it), it.clone())));
    }

    pub(super) fn range<'a>(&'a self, (low, high): Span<'a>) -> impl Iterator<Item = &'a Slice> {
        let from = self.0.range((low.map(|it| (head(it), Slice::new(it))), Bound::Unbounded));
        from.map(|it| &it.1)
            .take_while(move |it| RangeBounds::<[u8]>::contains(&(Bound::Unbounded, high), &***it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_in_or_after_their_heads_are_in_the_order_of_their_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key =
            |_| Vec::from_iter((0..random.usize(20..30)).map(|_| u8::from(random.u8(..9) == 0)));
        let (model, mut keys) =
            (BTreeSet::from_iter((0..500).map(&mut key)), SortedKeys::default());
        keys.extend(&Vec::from_iter(model.iter().map(|it| Slice::new(it))));
        for [low, high] in (0..100).map(|it| [key(it), key(it)]).filter(|it| it[0] < it[1]) {
            let span = (Bound::Excluded(&*low), Bound::Included(&*high));
            assert!(keys.range(span).map(|it| &**it).eq(model.range::<[u8], _>(span)));
        }
    }
}
