//! How values become bytes at a given version, and back.

mod declare;
mod reader;
mod values;
mod writer;

use bytes::Bytes;

pub use reader::Reader;
pub use writer::{Gap, Writer};

use crate::schema::Shape;

/// The most array elements in one request. A one-byte element decodes to a struct many times its
/// size, so the size of the frame alone does not bound memory.
pub const MAX_ELEMENTS: usize = 500_000;

/// The protocol's limit, which holds for compact strings too.
pub const MAX_STRING_BYTES: usize = i16::MAX as usize;

/// A value with a layout. The reader or writer knows the version.
pub trait Wire: Sized {
    const SHAPE: Shape;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;
    fn encode(&self, writer: &mut Writer);

    /// Fills in a reply's `throttle_time_ms`, if it has one.
    fn set_throttle_time(&mut self, _ms: i32) {}

    /// A reply's `throttle_time_ms`, if it has one.
    fn throttle_time(&self) -> Option<i32> {
        None
    }

    #[doc(hidden)]
    fn is_null(&self) -> bool {
        false
    }

    /// Encodes for a version that has no null, where an empty value stands in for it.
    #[doc(hidden)]
    fn encode_non_null(&self, writer: &mut Writer) {
        self.encode(writer);
    }
}

/// A value whose layout has a spelling for null, so that it can stand in an `Option`.
pub trait Nullable: Wire + Default {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        if reader.i8()? < 0 { Ok(None) } else { Self::decode(reader).map(Some) }
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        match value {
            None => (-1i8).encode(writer),
            Some(value) => {
                1i8.encode(writer);
                value.encode(writer);
            }
        }
    }
}

/// A `float64`. Two are equal if their bits are, so that messages can be `Eq`.
#[derive(Clone, Copy, Default)]
pub struct Float(pub f64);

/// Record batches inside a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Records {
    /// Once decoded, a view of the frame and not a copy.
    Bytes(Bytes),
    /// This many bytes, which the sender puts in at the [`Gap`] that the writer leaves for them.
    Deferred(usize),
}

impl Records {
    /// The batches; none if they are deferred.
    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Deferred(_) => Bytes::new(),
        }
    }
}

impl Default for Records {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("a field needs {needed} bytes but only {left} are left")]
    Truncated { needed: usize, left: usize },
    #[error("a varint is longer than five bytes")]
    BadVarint,
    #[error("a field is null where this version allows no null")]
    UnexpectedNull,
    #[error("a string of {0} bytes is over the limit of {MAX_STRING_BYTES}")]
    StringTooLong(usize),
    #[error("the arrays hold over {MAX_ELEMENTS} elements in all; split the request")]
    TooManyElements,
}
