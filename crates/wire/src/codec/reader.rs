use bytes::Bytes;

use super::{DecodeError, Wire};

/// Reads values of one version from a slice.
#[derive(Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// What `rest` lies in, if records may share it.
    frame: Option<&'a Bytes>,
    version: i16,
    flexible: bool,
    elements_left: usize,
}

impl<'a> Reader<'a> {
    /// `flexible` versions have compact lengths and tagged fields.
    pub fn new(bytes: &'a [u8], version: i16, flexible: bool) -> Self {
        Self { rest: bytes, frame: None, version, flexible, elements_left: usize::MAX }
    }

    /// Like [`Reader::new`], but records are views of `frame` and not copies.
    pub fn sharing(frame: &'a Bytes, version: i16, flexible: bool) -> Self {
        Self { frame: Some(frame), ..Self::new(frame, version, flexible) }
    }

    #[must_use]
    pub fn with_element_limit(self, limit: usize) -> Self {
        Self { elements_left: limit, ..self }
    }

    /// Reads what follows as another version, such as the one that a prefix has just named.
    pub fn set_version(&mut self, version: i16, flexible: bool) {
        self.version = version;
        self.flexible = flexible;
    }

    pub fn version(&self) -> i16 {
        self.version
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn read<T: Wire>(&mut self) -> Result<T, DecodeError> {
        T::decode(self)
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], DecodeError> {
        let (taken, rest) = self.rest.split_at_checked(count).ok_or(self.truncated(count))?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(self.truncated(N))?;
        self.rest = rest;
        Ok(*taken)
    }

    pub(crate) fn i8(&mut self) -> Result<i8, DecodeError> {
        self.array().map(i8::from_be_bytes)
    }

    pub fn unsigned_varint(&mut self) -> Result<u32, DecodeError> {
        let mut value = 0;
        for shift in (0..35).step_by(7) {
            let [byte] = self.array()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::BadVarint)
    }

    /// The length of a string; `None` for null.
    pub(crate) fn short_length(&mut self) -> Result<Option<usize>, DecodeError> {
        if self.flexible { self.length() } else { Ok(self.read::<i16>()?.try_into().ok()) }
    }

    /// The length of an array or of bytes; `None` for null.
    pub(crate) fn length(&mut self) -> Result<Option<usize>, DecodeError> {
        if self.flexible {
            Ok((self.unsigned_varint()? as usize).checked_sub(1))
        } else {
            Ok(self.read::<i32>()?.try_into().ok())
        }
    }

    /// Checks an array's claim before anything is allocated for it. No element is empty.
    pub(crate) fn claim_elements(&mut self, count: usize) -> Result<(), DecodeError> {
        if count > self.rest.len() {
            return Err(self.truncated(count));
        }
        self.elements_left =
            self.elements_left.checked_sub(count).ok_or(DecodeError::TooManyElements)?;
        Ok(())
    }

    pub(crate) fn take_shared(&mut self, count: usize) -> Result<Bytes, DecodeError> {
        let taken = self.take(count)?;
        Ok(self.frame.map_or_else(|| Bytes::copy_from_slice(taken), |frame| frame.slice_ref(taken)))
    }

    /// Offers each tagged field to `read`, which leaves alone those that it does not know.
    #[doc(hidden)]
    pub fn tagged_fields(
        &mut self,
        mut read: impl FnMut(u32, &mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        if !self.flexible {
            return Ok(());
        }
        for _ in 0..self.unsigned_varint()? {
            let tag = self.unsigned_varint()?;
            let size = self.unsigned_varint()? as usize;
            let field = self.take(size)?;
            let after = std::mem::replace(&mut self.rest, field);
            read(tag, self)?;
            self.rest = after;
        }
        Ok(())
    }

    fn truncated(&self, needed: usize) -> DecodeError {
        DecodeError::Truncated { needed, left: self.rest.len() }
    }
}
