//! Kafka's messages, record batches and codecs. Start at [`messages`] or [`batch::Batch`].
//!
//! Knows nothing of sockets or files. No length is trusted before the bytes behind it are there.
//!
//! Internal to Moldau: its API is not promised, except what `moldau-client` re-exports.

pub mod batch;
mod codec;
pub mod compression;
pub mod consumer_protocol;
mod error_code;
mod frame;
pub mod messages;
mod pattern;
pub mod schema;
mod uuid;

pub use codec::{
    DecodeError, Float, Gap, MAX_ELEMENTS, MAX_STRING_BYTES, Nullable, Reader, Records, Wire,
    Writer,
};
pub use error_code::ErrorCode;
pub use frame::{
    Request, RequestHeader, decode_request, decode_response, encode_request, encode_response,
};
pub use pattern::{Matcher, Pattern, PatternError};
pub use uuid::{ParseUuidError, Uuid};

/// The checksum of record batches, and of Moldau's own files.
pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
