//! Reading a range of either layer, a page at a time, so that no lock is held in between.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use fjall::Slice;

use super::layout::{unstamp, window_of};
use super::{Stamped, Store};
use crate::{Error, Item, Result, Window, Windowed};

const PAGE: usize = 256;

pub(super) type Span<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);
pub(super) type OwnedSpan = (Bound<Vec<u8>>, Bound<Vec<u8>>);
pub(super) type Entries = Vec<(Slice, Slice)>;

pub(super) trait Read {
    /// Adds up to `limit` entries to `found`, in order.
    fn scan(&self, span: Span<'_>, limit: usize, found: &mut Entries) -> Result<()>;

    /// Between two keys that differ only in their windows, both included.
    fn scan_windows(&self, low: &[u8], high: &[u8], found: &mut Entries) -> Result<()> {
        self.scan((Bound::Included(low), Bound::Included(high)), usize::MAX, found)
    }

    fn first_from(&self, key: &[u8]) -> Result<Option<Slice>> {
        let mut found = Vec::new();
        self.scan((Bound::Included(key), Bound::Unbounded), 1, &mut found)?;
        Ok(found.pop().map(|it| it.0))
    }
}

/// `BTreeMap::range` panics on these.
pub(super) fn is_empty(span: Span<'_>) -> bool {
    match span {
        (Bound::Included(low), Bound::Included(high)) => low > high,
        (
            Bound::Included(low) | Bound::Excluded(low),
            Bound::Included(high) | Bound::Excluded(high),
        ) => low >= high,
        _ => false,
    }
}

impl<K: Item, V: Item> Store<K, V> {
    pub(super) fn key_bytes(&self, topic: &str, key: &K) -> Result<Vec<u8>> {
        Ok(self.keys.to_bytes(topic, key)?.unwrap_or_default())
    }

    #[inline]
    pub(super) fn value_of(&self, topic: &str, stored: &[u8]) -> Result<Stamped<V>> {
        let (timestamp, value) = unstamp(stored);
        Ok(Stamped { value: self.values.read(topic, Some(value))?, timestamp })
    }

    pub(super) fn entry_of(
        &self,
        topic: &str,
        (key, value): &(Slice, Slice),
    ) -> Result<(K, Stamped<V>)> {
        Ok((self.keys.read(topic, Some(key))?, self.value_of(topic, value)?))
    }

    pub(super) fn span(&self, topic: &str, range: impl RangeBounds<K>) -> Result<OwnedSpan> {
        let bytes = |bound: Bound<&K>| -> Result<_> {
            Ok(match bound {
                Bound::Included(key) => Bound::Included(self.key_bytes(topic, key)?),
                Bound::Excluded(key) => Bound::Excluded(self.key_bytes(topic, key)?),
                Bound::Unbounded => Bound::Unbounded,
            })
        };
        Ok(match (bytes(range.start_bound())?, bytes(range.end_bound())?) {
            (Bound::Unbounded, high) if self.declaration().shape.is_some() => {
                (Bound::Excluded(Vec::new()), high)
            }
            span => span,
        })
    }

    pub(super) fn pages<R: Read>(
        &self,
        topic: &str,
        layer: R,
        span: OwnedSpan,
    ) -> impl Iterator<Item = Result<(K, Stamped<V>)>> + use<K, V, R> {
        let (store, topic, mut rest) = (self.clone(), topic.to_owned(), Some(span));
        let pages = std::iter::from_fn(move || {
            let ((low, high), mut page) = (rest.take()?, Vec::new());
            let span = (low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice));
            if let Err(error) = layer.scan(span, PAGE, &mut page) {
                return Some(vec![Err(error)]);
            }
            rest = page.get(PAGE - 1).map(|last| (Bound::Excluded(last.0.to_vec()), high));
            Some(page.iter().map(|it| store.entry_of(&topic, it)).collect())
        });
        pages.flatten()
    }
}

impl<K: Item, V: Item> Store<Windowed<K>, V> {
    pub(super) fn windows_in(
        &self,
        topic: &str,
        layer: &impl Read,
        key: &K,
        ends: RangeInclusive<i64>,
    ) -> Result<Vec<(Window, Stamped<V>)>> {
        let shape = self.declaration().shape;
        let shape = shape
            .ok_or_else(|| Error::invalid("this store has no windows; declare it as `windowed`"))?;
        let sample = self.key_bytes(topic, &Windowed::new(key.clone(), 0, 0))?;
        let found = shape.windows(layer, &sample, ends)?.into_iter();
        found.map(|(key, value)| Ok((window_of(&key), self.value_of(topic, &value)?))).collect()
    }
}

/// The keys that begin with `prefix`.
pub(super) fn starting_with(prefix: Vec<u8>) -> OwnedSpan {
    let high = prefix
        .iter()
        .rposition(|&it| it < 0xff)
        .map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
    (Bound::Included(prefix), high.map_or(Bound::Unbounded, Bound::Excluded))
}
