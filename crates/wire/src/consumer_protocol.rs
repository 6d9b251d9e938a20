//! What the members of a classic group of consumers put in its payloads: a version, then a struct.

use bytes::Bytes;

use crate::{DecodeError, MAX_ELEMENTS, Reader, Wire, Writer, wire_structs};

/// The protocol type of such a group. Connect, for one, uses another.
pub const PROTOCOL_TYPE: &str = "consumer";
pub const NEWEST_VERSION: i16 = 3;

wire_structs! {
    pub struct Subscription {
        topics: Vec<String>,
        user_data: Option<Bytes>,
        owned: Vec<NamedIndexes> [1..],
        generation: i32 [2..] = -1,
        rack: Option<String> [3..],
    }

    pub struct Assignment {
        topics: Vec<NamedIndexes>,
        user_data: Option<Bytes>,
    }

    pub struct NamedIndexes {
        name: String,
        partitions: Vec<i32>,
    }
}

pub fn encode(version: i16, payload: &impl Wire) -> Bytes {
    let mut writer = Writer::new(version, false);
    writer.write(&version);
    writer.write(payload);
    writer.into_bytes().into()
}

/// Returns the version too. Newer ones only add fields at the end, which are left unread.
pub fn decode<T: Wire>(bytes: &[u8]) -> Result<(i16, T), DecodeError> {
    let mut reader = Reader::new(bytes, 0, false).with_element_limit(MAX_ELEMENTS);
    let version = reader.read::<i16>()?.clamp(0, NEWEST_VERSION);
    reader.set_version(version, false);
    Ok((version, reader.read()?))
}
