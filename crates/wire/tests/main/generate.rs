//! Random input. Messages are laid out from their schema, without the encoder under test.

use fastrand::Rng;
use moldau_wire::schema::{Api, Field, Shape};

/// Bytes with enough repeats for a codec to find.
pub(crate) fn text(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        bytes.resize(len.min(bytes.len() + rng.usize(1..20)), rng.u8(..));
    }
    bytes
}

/// Overwrites, removes or inserts a few bytes, favouring the values that lengths trip over.
pub(crate) fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + rng.usize(..3));
        let byte = [0, 1, 0x7f, 0x80, 0xff, rng.u8(..)][rng.usize(..6)];
        let count = if rng.bool() { end - at } else { rng.usize(..6) };
        bytes.splice(at..end, vec![byte; count]);
    }
    bytes
}

/// Writes one frame, without its size.
pub(crate) struct Generator {
    rng: Rng,
    version: i16,
    flexible: bool,
    /// Whether to send tagged fields, both known and unknown.
    with_tags: bool,
    bytes: Vec<u8>,
}

impl Generator {
    pub(crate) const CORRELATION_ID: i32 = 7;
    pub(crate) const CLIENT_ID: &str = "me";

    pub(crate) fn new(api: &Api, version: i16, seed: u64, with_tags: bool) -> Self {
        let flexible = version >= api.first_flexible;
        Self { rng: Rng::with_seed(seed), version, flexible, with_tags, bytes: Vec::new() }
    }

    pub(crate) fn request(mut self, api: &Api) -> Vec<u8> {
        self.bytes.extend(api.key.to_be_bytes());
        self.bytes.extend(self.version.to_be_bytes());
        self.bytes.extend(Self::CORRELATION_ID.to_be_bytes());
        self.bytes.extend((Self::CLIENT_ID.len() as i16).to_be_bytes());
        self.bytes.extend(Self::CLIENT_ID.bytes());
        self.fields(&[]);
        self.value(api.request, false);
        self.bytes
    }

    pub(crate) fn response(mut self, api: &Api) -> Vec<u8> {
        self.bytes.extend(Self::CORRELATION_ID.to_be_bytes());
        if api.name != "ApiVersions" {
            self.fields(&[]);
        }
        self.value(api.response, false);
        self.bytes
    }

    fn value(&mut self, shape: Shape, may_be_null: bool) {
        match shape {
            Shape::Primitive("bool") => self.bytes.push(self.rng.u8(..2)),
            Shape::Primitive("int8") => self.noise(1),
            Shape::Primitive("int16" | "uint16") => self.noise(2),
            Shape::Primitive("int32" | "uint32") => self.noise(4),
            Shape::Primitive("int64" | "uint64" | "float64") => self.noise(8),
            Shape::Primitive("uuid") => self.noise(16),
            Shape::Primitive("string") => {
                let text = ["", "a", "Vltava", "žluťoučký"][self.rng.usize(..4)];
                self.length(text.len() as i32, 2);
                self.bytes.extend(text.bytes());
            }
            Shape::Primitive("bytes" | "records") => {
                // A compact length takes a second byte from 127 on.
                let len = [0, 3, 126, 127][self.rng.usize(..4)];
                self.length(len, 4);
                self.noise(len as usize);
            }
            Shape::Primitive(other) => panic!("no generator for {other}"),
            Shape::Array(item) => {
                let count = self.rng.i32(0..3);
                self.length(count, 4);
                (0..count).for_each(|_| self.value(*item, false));
            }
            Shape::Nullable(inner) => match (inner, may_be_null && self.rng.bool()) {
                (Shape::Struct(_), true) => self.bytes.push(0xff),
                (Shape::Struct(fields), false) => {
                    self.bytes.push(1);
                    self.fields(fields);
                }
                (Shape::Primitive("string"), true) => self.length(-1, 2),
                (_, true) => self.length(-1, 4),
                (_, false) => self.value(*inner, false),
            },
            Shape::Struct(fields) => self.fields(fields),
        }
    }

    fn fields(&mut self, fields: &[Field]) {
        const UNKNOWN_TAG: u32 = 1000;
        let version = self.version;
        let mut tagged = Vec::new();
        for field in fields.iter().filter(|field| (field.is_in_version)(version)) {
            let start = self.bytes.len();
            self.value(field.shape, (field.may_be_null_in_version)(version));
            tagged.extend(field.tag.map(|tag| (tag, self.bytes.split_off(start))));
        }
        if self.flexible {
            tagged.push((UNKNOWN_TAG, vec![0xff; 3]));
            tagged.retain(|_| self.with_tags && self.rng.bool());
            self.varint(tagged.len() as u32);
            for (tag, bytes) in tagged {
                self.varint(tag);
                self.varint(bytes.len() as u32);
                self.bytes.extend(bytes);
            }
        }
    }

    fn noise(&mut self, len: usize) {
        self.bytes.extend((0..len).map(|_| self.rng.u8(..)));
    }

    fn length(&mut self, length: i32, fixed_width: usize) {
        if self.flexible {
            self.varint((length + 1) as u32);
        } else {
            self.bytes.extend(&length.to_be_bytes()[4 - fixed_width..]);
        }
    }

    fn varint(&mut self, value: u32) {
        if value < 128 {
            self.bytes.push(value as u8);
        } else {
            self.bytes.push(128 + (value % 128) as u8);
            self.varint(value / 128);
        }
    }
}
