//! What flows through a topology.

/// A key and a value at a point in event time.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Record<K, V> {
    /// Chooses the partition, and the entry in a store.
    pub key: K,
    /// What the record says.
    pub value: V,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    /// They pass from each input to its outputs.
    pub headers: Vec<Header>,
}

/// A name, which may repeat, and a value, which may be null.
pub type Header = (String, Option<Vec<u8>>);

impl<K, V> Record<K, V> {
    /// Without headers.
    pub fn new(key: K, value: V, timestamp: i64) -> Self {
        Self { key, value, timestamp, headers: Vec::new() }
    }

    /// With another key and value, and the same time and headers.
    #[inline]
    pub fn map<K2, V2>(self, change: impl FnOnce(K, V) -> (K2, V2)) -> Record<K2, V2> {
        let (key, value) = change(self.key, self.value);
        Record { key, value, timestamp: self.timestamp, headers: self.headers }
    }

    /// A further record with this one's time and headers.
    #[inline]
    pub fn sibling<K2, V2>(&self, key: K2, value: V2) -> Record<K2, V2> {
        Record { key, value, timestamp: self.timestamp, headers: self.headers.clone() }
    }

    /// At another time.
    #[must_use]
    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    #[inline]
    pub(crate) fn map_value<V2>(self, change: impl FnOnce(&K, V) -> V2) -> Record<K, V2> {
        let value = change(&self.key, self.value);
        Record { key: self.key, value, timestamp: self.timestamp, headers: self.headers }
    }

    /// The value, and the rest.
    #[inline]
    pub(crate) fn split(self) -> (V, Record<K, ()>) {
        let Self { key, value, timestamp, headers } = self;
        (value, Record { key, value: (), timestamp, headers })
    }
}

/// An update of a table's row.
#[derive(Clone)]
pub(crate) struct Change<V> {
    pub(crate) old: Option<V>,
    pub(crate) new: Option<V>,
}

impl<V> Change<V> {
    pub(crate) fn map<V2>(self, mut each: impl FnMut(V) -> Option<V2>) -> Change<V2> {
        Change { old: self.old.and_then(&mut each), new: self.new.and_then(each) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.old.is_none() && self.new.is_none()
    }
}
