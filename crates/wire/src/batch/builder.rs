use super::{Attributes, BatchHeader, HEADER_LEN, Header, Record};
use crate::compression::Compression;

/// Encodes records as one batch.
///
/// ```
/// use moldau_wire::batch::{Batch, BatchBuilder};
/// use moldau_wire::compression::Codec;
///
/// let mut builder = BatchBuilder::default();
/// builder.push(1_700_000_000_000, Some(b"key"), Some(b"value"), &[]);
/// let bytes = builder.finish(Codec::Lz4);
/// assert_eq!(Batch::parse(&bytes)?.header.record_count, 1);
/// # Ok::<(), moldau_wire::batch::BatchError>(())
/// ```
#[derive(Debug, Default)]
pub struct BatchBuilder {
    header: BatchHeader,
    records: Vec<u8>,
    scratch: Vec<u8>,
}

impl BatchBuilder {
    /// Takes the offsets, epochs, producer and attributes from `header`, and none of its records.
    pub fn like(header: &BatchHeader) -> Self {
        Self { header: BatchHeader { record_count: 0, ..*header }, ..Self::default() }
    }

    pub fn idempotent(producer_id: i64, producer_epoch: i16, base_sequence: i32) -> Self {
        Self::like(&BatchHeader {
            producer_id,
            producer_epoch,
            base_sequence,
            ..Default::default()
        })
    }

    pub fn transactional(producer_id: i64, producer_epoch: i16, base_sequence: i32) -> Self {
        let mut builder = Self::idempotent(producer_id, producer_epoch, base_sequence);
        builder.header.attributes.set(Attributes::TRANSACTIONAL, true);
        builder
    }

    pub fn record_count(&self) -> i32 {
        self.header.record_count
    }

    pub fn uncompressed_size(&self) -> usize {
        HEADER_LEN + self.records.len()
    }

    /// Adds a record at the next offset.
    pub fn push(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) {
        self.header.last_offset_delta += 1;
        self.begin_record(self.header.last_offset_delta.into(), timestamp, key, value);
        put_zigzag(&mut self.scratch, headers.len() as i64);
        for header in headers {
            put_field(&mut self.scratch, Some(header.key));
            put_field(&mut self.scratch, header.value);
        }
        put_field(&mut self.records, Some(&self.scratch));
    }

    /// Adds a record of the batch that this one is [like](Self::like), at the offset that it had.
    pub fn keep(&mut self, record: &Record<'_>) {
        let offset_delta = record.offset.wrapping_sub(self.header.base_offset);
        self.begin_record(offset_delta, record.timestamp, record.key, record.value);
        put_zigzag(&mut self.scratch, record.headers.count as i64);
        self.scratch.extend_from_slice(record.headers.encoded);
        put_field(&mut self.records, Some(&self.scratch));
    }

    pub fn finish(mut self, compression: impl Into<Compression>) -> Vec<u8> {
        let compression = compression.into();
        let mut batch = vec![0; HEADER_LEN];
        compression.compress(&self.records, &mut batch);
        self.header.attributes.set_codec(compression.codec);
        self.header.seal(&batch[HEADER_LEN..]);
        batch[..HEADER_LEN].copy_from_slice(&self.header.to_bytes());
        batch
    }

    fn begin_record(
        &mut self,
        offset_delta: i64,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
    ) {
        let header = &mut self.header;
        if header.record_count == 0 {
            header.max_timestamp = timestamp;
            if !header.attributes.has(Attributes::DELETE_HORIZON) {
                header.base_timestamp = timestamp;
            }
        }
        header.max_timestamp = header.max_timestamp.max(timestamp);
        header.record_count += 1;

        self.scratch.clear();
        self.scratch.push(0);
        put_zigzag(&mut self.scratch, timestamp.wrapping_sub(header.base_timestamp));
        put_zigzag(&mut self.scratch, offset_delta);
        put_field(&mut self.scratch, key);
        put_field(&mut self.scratch, value);
    }
}

fn put_field(out: &mut Vec<u8>, field: Option<&[u8]>) {
    put_zigzag(out, field.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(field.unwrap_or_default());
}

fn put_zigzag(out: &mut Vec<u8>, value: i64) {
    let mut bits = (value << 1 ^ value >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}
