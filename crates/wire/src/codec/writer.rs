use super::Wire;

/// Where [`Records::Deferred`](super::Records::Deferred) belong among a writer's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    pub at: usize,
    pub len: usize,
}

/// Writes values of one version to a growing buffer.
#[derive(Debug, Default)]
pub struct Writer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) gaps: Vec<Gap>,
    version: i16,
    flexible: bool,
}

impl Writer {
    /// `flexible` versions have compact lengths and tagged fields.
    pub fn new(version: i16, flexible: bool) -> Self {
        Self { version, flexible, ..Self::default() }
    }

    /// Writes what follows as another version.
    pub fn set_version(&mut self, version: i16, flexible: bool) {
        self.version = version;
        self.flexible = flexible;
    }

    pub fn version(&self) -> i16 {
        self.version
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Empties the writer, keeping room for `capacity` bytes at most.
    pub fn clear(&mut self, capacity: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(capacity);
        self.gaps.clear();
    }

    pub fn write<T: Wire>(&mut self, value: &T) {
        value.encode(self);
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn unsigned_varint(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    pub(crate) fn short_length(&mut self, length: Option<usize>) {
        if self.flexible {
            self.length(length);
        } else {
            self.write(&length.map_or(-1, |length| length as i16));
        }
    }

    pub(crate) fn length(&mut self, length: Option<usize>) {
        if self.flexible {
            self.unsigned_varint(length.map_or(0, |length| length as u32 + 1));
        } else {
            self.write(&length.map_or(-1, |length| length as i32));
        }
    }

    /// Starts a struct's tagged fields, if this version has any.
    #[doc(hidden)]
    pub fn begin_tagged_fields(&mut self) -> Option<usize> {
        self.flexible.then(|| {
            self.bytes.push(0);
            self.bytes.len() - 1
        })
    }

    #[doc(hidden)]
    pub fn tagged_field<T: Wire>(&mut self, count_at: usize, tag: u32, value: &T) {
        let mut field = Self::new(self.version, true);
        value.encode(&mut field);
        // No struct declares 128 tags, so the count stays a varint of one byte.
        self.bytes[count_at] += 1;
        self.unsigned_varint(tag);
        self.unsigned_varint(field.bytes.len() as u32);
        self.put(&field.bytes);
    }
}
