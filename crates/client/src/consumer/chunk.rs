//! What one fetch brought for one partition: the bytes as they came, and an index into them.

use std::ops::Range;

use bytes::Bytes;
use moldau_wire::batch::{Attributes, Batch, BatchError};
use moldau_wire::compression::{Codec, Decompressor};

use super::OwnedRecord;
use super::aborted::Aborted;
use super::state::Cursor;
use crate::{Error, ErrorKind, Result, TopicPartition};

/// Batches beyond this much decompressed data are left for the next fetch.
const MAX_EXPANDED_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) partition: TopicPartition,
    fetched: Bytes,
    /// The records of compressed batches.
    expanded: Vec<u8>,
    pub(super) entries: Vec<Entry>,
    headers: Vec<(Span, Span)>,
    /// Past the last batch, which may be further than past the last record.
    pub(super) end: Cursor,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    pub(super) epoch: i32,
    pub(super) key: Span,
    pub(super) value: Span,
    headers: Range<u32>,
}

/// Counts through the fetched bytes, and on through the expanded ones.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    start: u32,
    len: u32,
}

impl Span {
    const NULL: Self = Self { start: u32::MAX, len: 0 };
}

impl Chunk {
    /// Indexes the records from `from` on. A bad batch is an error only once it comes first, so
    /// that all before it are delivered.
    pub(super) fn decode(
        partition: TopicPartition,
        fetched: Bytes,
        from: Cursor,
        mut aborted: Aborted,
        check_crcs: bool,
        decompressor: &mut Decompressor,
    ) -> Result<Self> {
        let mut chunk = Self::empty(partition, fetched.clone(), from);
        for batch in Batch::all(&fetched) {
            let whole = chunk.entries.len();
            let indexed =
                batch.and_then(|batch| chunk.index(&batch, &mut aborted, check_crcs, decompressor));
            let Err(error) = indexed else {
                if chunk.expanded.len() > MAX_EXPANDED_BYTES {
                    break;
                }
                continue;
            };
            if chunk.end == from {
                let (partition, offset) = (chunk.partition, from.offset);
                let message =
                    format!("cannot read {partition} at offset {offset}: {error}; seek past it");
                return Err(Error::new(ErrorKind::Format, message));
            }
            chunk.entries.truncate(whole);
            break;
        }
        Ok(chunk)
    }

    /// One record, as interceptors have left it.
    pub(super) fn holding(record: &OwnedRecord) -> Self {
        let partition = TopicPartition::new(record.topic.clone(), record.partition);
        let mut chunk = Self::empty(partition, Bytes::new(), Cursor::at(record.offset));
        for (name, value) in &record.headers {
            let header = (chunk.store(Some(name)), chunk.store(value.as_deref()));
            chunk.headers.push(header);
        }
        let (key, value) =
            (chunk.store(record.key.as_deref()), chunk.store(record.value.as_deref()));
        let (offset, timestamp) = (record.offset, record.timestamp);
        let headers = 0..chunk.headers.len() as u32;
        chunk.entries.push(Entry { offset, timestamp, epoch: -1, key, value, headers });
        chunk
    }

    pub(super) fn size(&self) -> usize {
        self.fetched.len() + self.expanded.len()
    }

    #[inline]
    pub(super) fn bytes(&self, span: Span) -> Option<&[u8]> {
        let (start, len) = (span.start as usize, span.len as usize);
        match start.checked_sub(self.fetched.len()) {
            None => self.fetched[start..].get(..len),
            Some(start) => self.expanded.get(start..)?.get(..len),
        }
    }

    pub(super) fn headers(&self, entry: &Entry) -> &[(Span, Span)] {
        &self.headers[entry.headers.start as usize..entry.headers.end as usize]
    }

    fn empty(partition: TopicPartition, fetched: Bytes, end: Cursor) -> Self {
        Self { partition, fetched, expanded: vec![], entries: vec![], headers: vec![], end }
    }

    fn store(&mut self, bytes: Option<&[u8]>) -> Span {
        let Some(bytes) = bytes else { return Span::NULL };
        let span = Span { start: self.size() as u32, len: bytes.len() as u32 };
        self.expanded.extend_from_slice(bytes);
        span
    }

    fn index(
        &mut self,
        batch: &Batch<'_>,
        aborted: &mut Aborted,
        check_crcs: bool,
        decompressor: &mut Decompressor,
    ) -> Result<(), BatchError> {
        let (header, epoch) = (&batch.header, batch.header.leader_epoch);
        if check_crcs {
            batch.verify_checksum()?;
        }
        let is_hidden = aborted.hides(header) || header.attributes.has(Attributes::CONTROL);
        if header.next_offset() <= self.end.offset {
            return Ok(());
        }
        if !is_hidden {
            let records = batch.records(decompressor)?;
            let source = records.as_bytes();
            let base = match header.attributes.codec()? {
                Codec::None => source.as_ptr().addr() - self.fetched.as_ptr().addr(),
                _ => self.store(Some(source)).start as usize,
            };
            let span = |field: Option<&[u8]>| {
                field.map_or(Span::NULL, |field| Span {
                    start: (base + (field.as_ptr().addr() - source.as_ptr().addr())) as u32,
                    len: field.len() as u32,
                })
            };
            for record in records {
                let record = record?;
                if record.offset < self.end.offset {
                    continue;
                }
                let first_header = self.headers.len() as u32;
                for header in record.headers.iter() {
                    self.headers.push((span(Some(header.key)), span(header.value)));
                }
                self.entries.push(Entry {
                    offset: record.offset,
                    timestamp: record.timestamp,
                    epoch,
                    key: span(record.key),
                    value: span(record.value),
                    headers: first_header..self.headers.len() as u32,
                });
            }
        }
        self.end = Cursor { offset: header.next_offset(), epoch };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use moldau_wire::batch::{BatchBuilder, BatchHeader};

    use super::*;

    fn batch(base_offset: i64, flags: u16, codec: Codec, values: &[&str]) -> Vec<u8> {
        let header =
            BatchHeader { base_offset, attributes: Attributes(flags), ..Default::default() };
        let mut builder = BatchBuilder::like(&header);
        values.iter().for_each(|value| builder.push(0, None, Some(value.as_bytes()), &[]));
        builder.finish(codec)
    }

    fn decode(bytes: &[u8], from: i64) -> Result<(Vec<String>, i64)> {
        let (partition, bytes) = (TopicPartition::new("t", 0), Bytes::copy_from_slice(bytes));
        let chunk = Chunk::decode(
            partition,
            bytes,
            Cursor::at(from),
            Aborted::default(),
            true,
            &mut Default::default(),
        )?;
        assert!(chunk.entries.iter().all(|entry| chunk.bytes(entry.key).is_none()));
        let value =
            |entry: &Entry| String::from_utf8_lossy(chunk.bytes(entry.value).unwrap()).into();
        Ok((chunk.entries.iter().map(value).collect(), chunk.end.offset))
    }

    #[test]
    fn skips_earlier_records_and_control_batches() {
        let log = [
            batch(0, 0, Codec::None, &["a", "b"]),
            batch(2, 0, Codec::Lz4, &["", "d"]),
            batch(4, Attributes::CONTROL, Codec::None, &["marker"]),
        ];
        assert_eq!(decode(&log.concat(), 1), Ok((vec!["b".into(), "".into(), "d".into()], 5)));
    }

    #[test]
    fn crosses_gaps_and_emptied_batches_and_leaves_a_cut_one_for_later() {
        let emptied = BatchHeader { base_offset: 9, last_offset_delta: 3, ..Default::default() };
        let log = [
            batch(5, 0, Codec::None, &["a"]),
            BatchBuilder::like(&emptied).finish(Codec::None),
            batch(20, 0, Codec::None, &["b"])[..30].into(),
        ];
        assert_eq!(decode(&log.concat(), 1), Ok((vec!["a".into()], 13)));
    }

    #[test]
    fn delivers_up_to_a_damaged_batch_and_then_fails() {
        let mut log = [batch(0, 0, Codec::None, &["a"]), batch(1, 0, Codec::None, &["b"])].concat();
        *log.last_mut().unwrap() ^= 1;
        assert_eq!(decode(&log, 0), Ok((vec!["a".into()], 1)));
        assert!(decode(&log, 1).unwrap_err().to_string().contains("checksum"));
    }
}
