use bytes::{Buf, BufMut};
use crc_fast::{CrcAlgorithm, Digest};

use super::BatchError;
use crate::compression::Codec;

pub const HEADER_LEN: usize = 61;
pub const NO_SEQUENCE: i32 = -1;
pub const NO_TIMESTAMP: i64 = -1;

/// The base offset and the length itself are not counted in a batch's length.
const UNCOUNTED: usize = 12;
/// Where every message format, old or new, keeps its number.
const MAGIC_AT: usize = 16;
const MAGIC: i8 = 2;
/// The checksum leaves out the base offset and the leader epoch, so a broker sets them for free.
pub(super) const CHECKED_FROM: usize = 21;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attributes(pub u16);

impl Attributes {
    const CODEC_BITS: u16 = 0x07;
    /// Every record's timestamp is the header's `max_timestamp`, which the broker set.
    pub const LOG_APPEND_TIME: u16 = 0x08;
    pub const TRANSACTIONAL: u16 = 0x10;
    pub const CONTROL: u16 = 0x20;
    /// `base_timestamp` is the time from which compaction may drop the batch's tombstones.
    pub const DELETE_HORIZON: u16 = 0x40;

    pub fn has(self, flag: u16) -> bool {
        self.0 & flag != 0
    }

    pub fn set(&mut self, flag: u16, on: bool) {
        self.0 = if on { self.0 | flag } else { self.0 & !flag };
    }

    pub fn codec(self) -> Result<Codec, BatchError> {
        let id = (self.0 & Self::CODEC_BITS) as u8;
        Codec::ALL.get(usize::from(id)).copied().ok_or(BatchError::UnknownCodec(id))
    }

    pub fn set_codec(&mut self, codec: Codec) {
        self.0 = self.0 & !Self::CODEC_BITS | codec as u16;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchHeader {
    pub base_offset: i64,
    /// Of the whole batch, this header included.
    pub size: usize,
    pub leader_epoch: i32,
    pub crc: u32,
    pub attributes: Attributes,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub record_count: i32,
}

impl Default for BatchHeader {
    /// The header of an empty batch from a producer that is not idempotent.
    fn default() -> Self {
        Self {
            base_offset: 0,
            size: HEADER_LEN,
            leader_epoch: -1,
            crc: 0,
            attributes: Attributes::default(),
            last_offset_delta: -1,
            base_timestamp: NO_TIMESTAMP,
            max_timestamp: NO_TIMESTAMP,
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: NO_SEQUENCE,
            record_count: 0,
        }
    }
}

impl BatchHeader {
    /// The header that `bytes` begin with. The records need not follow.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, BatchError> {
        if let Some(&magic) = bytes.get(MAGIC_AT)
            && magic as i8 != MAGIC
        {
            return Err(BatchError::UnsupportedMagic(magic as i8));
        }
        let truncated = || BatchError::Truncated { needed: HEADER_LEN, found: bytes.len() };
        let mut fields = bytes.get(..HEADER_LEN).ok_or_else(truncated)?;
        let (base_offset, length) = (fields.get_i64(), fields.get_i32());
        if length < (HEADER_LEN - UNCOUNTED) as i32 {
            return Err(BatchError::BadLength(length));
        }
        let (leader_epoch, _magic) = (fields.get_i32(), fields.get_i8());
        Ok(Self {
            base_offset,
            size: length as usize + UNCOUNTED,
            leader_epoch,
            crc: fields.get_u32(),
            attributes: Attributes(fields.get_u16()),
            last_offset_delta: fields.get_i32(),
            base_timestamp: fields.get_i64(),
            max_timestamp: fields.get_i64(),
            producer_id: fields.get_i64(),
            producer_epoch: fields.get_i16(),
            base_sequence: fields.get_i32(),
            record_count: fields.get_i32(),
        })
    }

    #[inline]
    pub fn to_bytes(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        let mut fields = &mut bytes[..];
        fields.put_i64(self.base_offset);
        fields.put_i32((self.size - UNCOUNTED) as i32);
        fields.put_i32(self.leader_epoch);
        fields.put_i8(MAGIC);
        fields.put_u32(self.crc);
        fields.put_u16(self.attributes.0);
        fields.put_i32(self.last_offset_delta);
        fields.put_i64(self.base_timestamp);
        fields.put_i64(self.max_timestamp);
        fields.put_i64(self.producer_id);
        fields.put_i16(self.producer_epoch);
        fields.put_i32(self.base_sequence);
        fields.put_i32(self.record_count);
        bytes
    }

    /// Sets the size and the checksum for this header followed by `payload`.
    pub fn seal(&mut self, payload: &[u8]) {
        self.size = HEADER_LEN + payload.len();
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        digest.update(&self.to_bytes()[CHECKED_FROM..]);
        digest.update(payload);
        self.crc = digest.finalize() as u32;
    }

    /// Compaction may have removed the record that had this offset.
    pub fn last_offset(&self) -> i64 {
        self.base_offset.saturating_add(self.last_offset_delta.into())
    }

    pub fn next_offset(&self) -> i64 {
        self.last_offset().saturating_add(1)
    }

    pub fn has_producer(&self) -> bool {
        self.producer_id >= 0
    }

    /// Sequences wrap from `i32::MAX` to 0.
    pub fn last_sequence(&self) -> i32 {
        self.base_sequence.wrapping_add(self.last_offset_delta) & i32::MAX
    }

    pub fn delete_horizon(&self) -> Option<i64> {
        self.attributes.has(Attributes::DELETE_HORIZON).then_some(self.base_timestamp)
    }
}
