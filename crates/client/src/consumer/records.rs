//! Records as the caller sees them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use moldau_wire::batch::Header;

use super::chunk::{Chunk, Entry};
use crate::format::Deserializer;
use crate::{Result, TopicPartition};

/// What one poll returned, in order within each partition. Keeps the fetch buffers alive.
#[derive(Clone, Default)]
pub struct Records {
    runs: Vec<(Arc<Chunk>, Range<usize>)>,
    len: usize,
}

impl Records {
    /// How many records there are, over all partitions.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the poll brought no record.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The records, in order within each partition.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = ConsumedRecord<'_>> {
        self.runs.iter().flat_map(|(chunk, range)| {
            chunk.entries[range.clone()].iter().map(|entry| ConsumedRecord { chunk, entry })
        })
    }

    /// The record at this place of [`iter`](Self::iter).
    #[inline]
    pub fn get(&self, mut index: usize) -> Option<ConsumedRecord<'_>> {
        for (chunk, range) in &self.runs {
            if index < range.len() {
                return Some(ConsumedRecord { chunk, entry: &chunk.entries[range.start + index] });
            }
            index -= range.len();
        }
        None
    }

    /// Splits it, without copying, into runs of one partition each. A partition may have several.
    pub fn into_runs(self) -> impl Iterator<Item = (TopicPartition, Self)> {
        self.runs
            .into_iter()
            .map(|run| (run.0.partition.clone(), Self { len: run.1.len(), runs: vec![run] }))
    }

    pub(super) fn push(&mut self, chunk: Arc<Chunk>, range: Range<usize>) {
        self.len += range.len();
        self.runs.push((chunk, range));
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One record, borrowed from the fetch buffer.
#[derive(Clone, Copy)]
pub struct ConsumedRecord<'a> {
    chunk: &'a Chunk,
    entry: &'a Entry,
}

impl<'a> ConsumedRecord<'a> {
    /// The topic that it was read from.
    #[inline]
    pub fn topic(&self) -> &'a str {
        &self.chunk.partition.topic
    }

    /// The number of its partition.
    #[inline]
    pub fn partition(&self) -> i32 {
        self.chunk.partition.partition
    }

    /// Its place in the partition. To go on after it, commit this plus one.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.entry.offset
    }

    /// Milliseconds since 1970.
    #[inline]
    pub fn timestamp(&self) -> i64 {
        self.entry.timestamp
    }

    /// `None` if it has no key, which is not the same as an empty one.
    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        self.chunk.bytes(self.entry.key)
    }

    /// `None` for a tombstone.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        self.chunk.bytes(self.entry.value)
    }

    /// In the order in which they were sent. A name may occur more than once.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let chunk = self.chunk;
        chunk.headers(self.entry).iter().map(|&(key, value)| Header {
            key: chunk.bytes(key).unwrap_or_default(),
            value: chunk.bytes(value),
        })
    }

    /// The key, read in one of the [formats](crate::format).
    pub fn key_as<T>(&self, format: &impl Deserializer<'a, T>) -> Result<Option<T>> {
        self.key().map(|bytes| format.deserialize(self.topic(), bytes)).transpose()
    }

    /// The value, read in one of the [formats](crate::format).
    pub fn value_as<T>(&self, format: &impl Deserializer<'a, T>) -> Result<Option<T>> {
        self.value().map(|bytes| format.deserialize(self.topic(), bytes)).transpose()
    }
}

impl fmt::Debug for ConsumedRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.chunk.partition, self.offset())
    }
}

/// A copy of a record, as streams yield it and interceptors change it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnedRecord {
    /// The topic that it was read from.
    pub topic: Arc<str>,
    /// The number of its partition.
    pub partition: i32,
    /// Its place in the partition. To go on after it, commit this plus one.
    pub offset: i64,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    /// `None` if it has no key, which is not the same as an empty one.
    pub key: Option<Vec<u8>>,
    /// `None` for a tombstone.
    pub value: Option<Vec<u8>>,
    /// Names and values.
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl From<ConsumedRecord<'_>> for OwnedRecord {
    fn from(record: ConsumedRecord<'_>) -> Self {
        let copy = |header: Header<'_>| (header.key.into(), header.value.map(Vec::from));
        Self {
            topic: Arc::clone(&record.chunk.partition.topic),
            partition: record.partition(),
            offset: record.offset(),
            timestamp: record.timestamp(),
            key: record.key().map(Vec::from),
            value: record.value().map(Vec::from),
            headers: record.headers().map(copy).collect(),
        }
    }
}

/// Sees records before the caller does, and commits once they are stored. With an interceptor,
/// records are copied.
pub trait Interceptor: fmt::Debug + Send + Sync {
    /// May change the record. An error withholds it: `poll` returns that in its place, and goes on.
    fn on_consume(&self, _record: &mut OwnedRecord) -> Result<()> {
        Ok(())
    }

    /// Each offset is that of the next record to read.
    fn on_commit(&self, _offsets: &[(TopicPartition, i64)]) {}
}
