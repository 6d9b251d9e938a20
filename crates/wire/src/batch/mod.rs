//! Record batches in Kafka's v2 format: the same bytes on the socket and on the disk.

mod builder;
mod header;
mod marker;
mod record;

pub use builder::BatchBuilder;
pub use header::{Attributes, BatchHeader, HEADER_LEN, NO_SEQUENCE, NO_TIMESTAMP};
pub use marker::{Marker, NO_NUMBER};
pub use record::{Header, Headers, Record, RecordIter};

use crate::compression::{DecompressError, Decompressor, MAX_DECOMPRESSED_BYTES};
use crate::crc32c;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    #[error("the batch needs {needed} bytes but has {found}")]
    Truncated { needed: usize, found: usize },
    #[error("the batch claims a length of {0} bytes, less than its own header")]
    BadLength(i32),
    #[error("the batch is in message format {0}; only format 2 (Kafka 0.11 and later) is served")]
    UnsupportedMagic(i8),
    #[error("the batch's checksum is {stored:#010x} but its bytes give {computed:#010x}")]
    BadChecksum { stored: u32, computed: u32 },
    #[error("the batch names compression codec {0}, which does not exist")]
    UnknownCodec(u8),
    #[error(transparent)]
    Decompress(#[from] DecompressError),
    #[error("record {0} of the batch is malformed or missing")]
    BadRecord(i32),
    #[error("the batch holds more than the {0} records that its header counts")]
    TrailingBytes(i32),
}

/// One whole batch, borrowed. Its checksum and records are checked on request.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    pub header: BatchHeader,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch that `bytes` begin with.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        let truncated = || BatchError::Truncated { needed: header.size, found: bytes.len() };
        Ok(Self { header, bytes: bytes.get(..header.size).ok_or_else(truncated)? })
    }

    /// The batches in `bytes`, less the cut-off one that a fetch may end with.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, BatchError>> {
        std::iter::from_fn(move || {
            let rest = std::mem::take(&mut bytes);
            match Self::parse(rest) {
                Err(BatchError::Truncated { .. }) => None,
                parsed => Some(parsed.inspect(|batch| bytes = &rest[batch.header.size..])),
            }
        })
    }

    /// The bytes as they were parsed, whatever has since been done to `header`.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The records as they are stored, compressed or not.
    pub fn payload(&self) -> &'a [u8] {
        &self.bytes[HEADER_LEN..]
    }

    pub fn verify_checksum(&self) -> Result<(), BatchError> {
        let (stored, computed) = (self.header.crc, crc32c(&self.bytes[header::CHECKED_FROM..]));
        if stored == computed { Ok(()) } else { Err(BatchError::BadChecksum { stored, computed }) }
    }

    pub fn records<'b>(
        &self,
        decompressor: &'b mut Decompressor,
    ) -> Result<RecordIter<'b>, BatchError>
    where
        'a: 'b,
    {
        // A delete horizon lengthens each timestamp, so a stored batch can outgrow a produced one.
        self.records_within(decompressor, 3 * MAX_DECOMPRESSED_BYTES)
    }

    /// Like [`Batch::records`], but gives up when they decompress to more than `limit` bytes.
    pub fn records_within<'b>(
        &self,
        decompressor: &'b mut Decompressor,
        limit: usize,
    ) -> Result<RecordIter<'b>, BatchError>
    where
        'a: 'b,
    {
        let codec = self.header.attributes.codec()?;
        Ok(RecordIter::new(&self.header, decompressor.decompress(codec, self.payload(), limit)?))
    }
}
