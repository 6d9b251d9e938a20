//! A record on its way out, and the interceptors that may change it.

use std::borrow::Cow;
use std::fmt;

use crate::format::Serializer;
use crate::{Error, Result, TopicPartition};

/// The most that lengths, the timestamp and the offset add to a record, and to a header.
const RECORD_OVERHEAD: usize = 36;
const HEADER_OVERHEAD: usize = 10;

/// A record to send. It borrows its parts, which [`send`](super::Producer::send) copies.
///
/// ```
/// use moldau_client::format::{BigEndian, Json};
/// use moldau_client::producer::Record;
///
/// let plain = Record::to("payments").key("alice").value(b"12.50").header("currency", "EUR");
/// let typed = Record::to("scores").typed_key(&BigEndian, &7_i32)?.typed_value(&Json, &[1, 2])?;
/// assert_eq!(typed.value.as_deref(), Some(&b"[1,2]"[..]));
/// # Ok::<(), moldau_client::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record<'a> {
    /// The topic to write to.
    pub topic: Cow<'a, str>,
    /// Chosen by the producer's [`Partitioning`](super::Partitioning) if `None`.
    pub partition: Option<i32>,
    /// Milliseconds since 1970; the time of sending if `None`.
    pub timestamp: Option<i64>,
    /// Chooses the partition, unless the record names one.
    pub key: Option<Cow<'a, [u8]>>,
    /// `None` is a tombstone, which deletes its key from a compacted topic.
    pub value: Option<Cow<'a, [u8]>>,
    /// Sent in this order. A name may occur more than once.
    pub headers: Vec<RecordHeader<'a>>,
}

/// A header of a [`Record`]. Names may repeat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordHeader<'a> {
    /// Need not be unique within a record.
    pub name: Cow<'a, str>,
    /// `None` is not the same as an empty value.
    pub value: Option<Cow<'a, [u8]>>,
}

impl<'a> Record<'a> {
    /// A record for `topic`, with no key and no value yet.
    #[inline]
    pub fn to(topic: &'a str) -> Self {
        Self {
            topic: topic.into(),
            partition: None,
            timestamp: None,
            key: None,
            value: None,
            headers: Vec::new(),
        }
    }

    /// Records with the same key go to the same partition.
    #[must_use]
    pub fn key(mut self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.key = Some(key.as_ref().into());
        self
    }

    /// Sets the value, which may be empty.
    #[must_use]
    pub fn value(mut self, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.value = Some(value.as_ref().into());
        self
    }

    /// Sets the key to `key` as `format` writes it.
    pub fn typed_key<T: ?Sized>(mut self, format: &impl Serializer<T>, key: &T) -> Result<Self> {
        self.key = Some(format.to_bytes(&self.topic, key)?.into());
        Ok(self)
    }

    /// Sets the value to `value` as `format` writes it.
    pub fn typed_value<T: ?Sized>(
        mut self,
        format: &impl Serializer<T>,
        value: &T,
    ) -> Result<Self> {
        self.value = Some(format.to_bytes(&self.topic, value)?.into());
        Ok(self)
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.headers.push(RecordHeader { name: name.into(), value: Some(value.as_ref().into()) });
        self
    }

    /// Overrides the partitioner.
    #[must_use]
    pub fn partition(mut self, partition: i32) -> Self {
        self.partition = Some(partition);
        self
    }

    /// Sets the time of the event, in milliseconds since 1970.
    #[must_use]
    pub fn timestamp(mut self, timestamp: i64) -> Self {
        self.timestamp = Some(timestamp);
        self
    }

    /// No less than the record takes in a batch.
    #[inline]
    pub(super) fn size_bound(&self) -> usize {
        let len = |field: &Option<Cow<'_, [u8]>>| field.as_deref().map_or(0, <[u8]>::len);
        let headers = self.headers.iter().map(|h| HEADER_OVERHEAD + h.name.len() + len(&h.value));
        RECORD_OVERHEAD + len(&self.key) + len(&self.value) + headers.sum::<usize>()
    }
}

/// Sees, and may change, everything that a producer sends.
pub trait Interceptor: Send + Sync {
    /// Called once for each record, before its partition is chosen. An error fails the `send`.
    fn on_send(&self, _record: &mut Record<'_>) -> Result<()> {
        Ok(())
    }

    /// Called once for each batch, before its deliveries resolve. It holds up the producer's task,
    /// so it should be quick.
    fn on_acknowledgement(&self, _acknowledgement: &Acknowledgement<'_>) {}
}

impl fmt::Debug for dyn Interceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interceptor")
    }
}

/// What became of a run of records in one partition.
#[derive(Debug)]
#[non_exhaustive]
pub struct Acknowledgement<'a> {
    /// Where the records were sent.
    pub partition: &'a TopicPartition,
    /// How many records share this outcome.
    pub record_count: usize,
    /// The offset of the first record, as in [`Ack::offset`](super::Ack::offset), or why all failed.
    pub first_offset: Result<i64, &'a Error>,
}
