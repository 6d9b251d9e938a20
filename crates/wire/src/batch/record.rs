//! The records inside a batch, read in place.

use super::{Attributes, BatchError, BatchHeader};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    /// `None` makes the record a tombstone.
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// A record's headers, already checked and still encoded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Headers<'a> {
    pub(super) count: usize,
    pub(super) encoded: &'a [u8],
}

impl<'a> Headers<'a> {
    pub fn iter(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let mut rest = self.encoded;
        (0..self.count).map_while(move |_| header(&mut rest))
    }
}

/// Walks the records without allocating, and ends after the first error.
#[derive(Debug, Clone)]
pub struct RecordIter<'a> {
    rest: &'a [u8],
    index: i32,
    count: i32,
    base_offset: i64,
    base_timestamp: i64,
    append_time: Option<i64>,
}

impl<'a> RecordIter<'a> {
    pub(super) fn new(header: &BatchHeader, records: &'a [u8]) -> Self {
        Self {
            rest: records,
            index: 0,
            count: header.record_count,
            base_offset: header.base_offset,
            base_timestamp: header.base_timestamp,
            append_time: (header.attributes.has(Attributes::LOG_APPEND_TIME))
                .then_some(header.max_timestamp),
        }
    }

    /// The records that have not been read yet, uncompressed.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Record<'a>> {
        let (_attributes, mut fields) = field(&mut self.rest)??.split_first()?;
        let timestamp = self.base_timestamp.wrapping_add(varlong(&mut fields)?);
        let offset = self.base_offset.wrapping_add(varint(&mut fields)?.into());
        let (key, value) = (field(&mut fields)?, field(&mut fields)?);
        let headers = Headers { count: varint(&mut fields)?.try_into().ok()?, encoded: fields };
        for _ in 0..headers.count {
            header(&mut fields)?;
        }
        let timestamp = self.append_time.unwrap_or(timestamp);
        fields.is_empty().then_some(Record { offset, timestamp, key, value, headers })
    }

    #[cold]
    fn fail(&mut self, error: BatchError) -> BatchError {
        (self.rest, self.count) = (&[], self.index);
        error
    }
}

impl<'a> Iterator for RecordIter<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.index >= self.count {
            let has_more = !self.rest.is_empty();
            return has_more.then(|| Err(self.fail(BatchError::TrailingBytes(self.count))));
        }
        let Some(record) = self.read() else {
            return Some(Err(self.fail(BatchError::BadRecord(self.index))));
        };
        self.index += 1;
        Some(Ok(record))
    }
}

#[inline]
fn header<'a>(bytes: &mut &'a [u8]) -> Option<Header<'a>> {
    Some(Header { key: field(bytes)??, value: field(bytes)? })
}

/// Bytes behind their length. The outer `None` is malformed input, the inner one a null.
#[inline(always)]
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint(bytes)?) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<i32> {
    zigzag::<5>(bytes)?.try_into().ok()
}

#[inline(always)]
fn varlong(bytes: &mut &[u8]) -> Option<i64> {
    zigzag::<10>(bytes)
}

#[inline(always)]
fn zigzag<const MAX_BYTES: usize>(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0u64;
    for index in 0..MAX_BYTES {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value >> 1) as i64 ^ -((value & 1) as i64));
        }
    }
    None
}
