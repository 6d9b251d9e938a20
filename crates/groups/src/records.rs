//! The records of `__consumer_offsets`, in Kafka's layouts so that its tools can read them.
//!
//! A key starts with the record's type, and a value with its version, both as `i16`.

use bytes::Bytes;
use moldau_wire::messages::Rebalance;
use moldau_wire::{DecodeError, Reader, Uuid, Wire, Writer, wire_structs};

use crate::consumer::records::Entry;

const OFFSET_COMMIT: i16 = 1;
const GROUP_METADATA: i16 = 2;
/// Moldau's own. Kafka's tools skip types that they do not know.
const REBALANCE: i16 = 20_000;

/// The newest version of an offset and of a generation, and their only flexible one.
const NEWEST_VERSION: i16 = 4;
/// Kafka writes generations in this version too.
const GROUP_METADATA_VERSION: i16 = 3;
/// The one version of an offset that can hold an expiry time.
const EXPIRING_OFFSET_VERSION: i16 = 1;

/// The `expire_timestamp` of an offset that follows the broker's retention.
pub(crate) const NO_EXPIRY: i64 = -1;

wire_structs! {
    #[derive(PartialOrd, Ord)]
    pub(crate) struct OffsetCommitKey {
        group: String,
        topic: String,
        partition: i32,
    }
    pub(crate) struct OffsetCommitValue {
        offset: i64,
        leader_epoch: i32 [3..] = -1,
        metadata: String,
        commit_timestamp: i64,
        expire_timestamp: i64 [1] = NO_EXPIRY,
        topic_id: Uuid [4.., tag 0],
    }

    pub(crate) struct GroupMetadataKey {
        group: String,
    }
    pub(crate) struct GroupMetadataValue {
        protocol_type: String,
        generation: i32,
        protocol: Option<String>,
        leader: Option<String>,
        current_state_timestamp: i64 [2..] = -1,
        members: Vec<MemberMetadata>,
    }
    pub(crate) struct MemberMetadata {
        member_id: String,
        group_instance_id: Option<String> [3..],
        client_id: String,
        client_host: String,
        rebalance_timeout: i32 [1..] = -1,
        session_timeout: i32,
        subscription: Bytes,
        assignment: Bytes,
    }

    pub(crate) struct RebalanceKey {
        group: String,
        slot: i16,
    }
    pub(crate) struct RebalanceValue {
        /// Counts the group's rebalances.
        serial: i64,
        rebalance: Rebalance,
    }
}

/// A record for `__consumer_offsets`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Vec<u8>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
}

impl Record {
    pub(crate) fn offset(
        group: &str,
        topic: &str,
        partition: i32,
        value: Option<&OffsetCommitValue>,
    ) -> Self {
        let key = OffsetCommitKey { group: group.to_owned(), topic: topic.to_owned(), partition };
        let value = value.map(|value| match value.expire_timestamp {
            NO_EXPIRY => encode_value(NEWEST_VERSION, value),
            _ => encode_value(EXPIRING_OFFSET_VERSION, value),
        });
        Self { key: encode_key(OFFSET_COMMIT, &key).into_bytes(), value }
    }

    pub(crate) fn group(group: &str, value: Option<&GroupMetadataValue>) -> Self {
        Self {
            key: encode_key(GROUP_METADATA, &GroupMetadataKey { group: group.to_owned() })
                .into_bytes(),
            value: value.map(|value| encode_value(GROUP_METADATA_VERSION, value)),
        }
    }

    pub(crate) fn rebalance(group: &str, slot: i16, value: Option<&RebalanceValue>) -> Self {
        let key = encode_key(REBALANCE, &RebalanceKey { group: group.to_owned(), slot });
        Self { key: key.into_bytes(), value: value.map(encode_flexible) }
    }
}

/// Why a record of `__consumer_offsets` cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    #[error("the record has the unknown type {0}; if a newer release wrote it, run that release")]
    UnknownType(i16),
    #[error(
        "the record has the unknown version {0}; if a newer release wrote it, run that release"
    )]
    UnknownVersion(i16),
    #[error("the record lies in a transaction, but commits no offset")]
    NotAnOffset,
    #[error("the record is damaged: {0}")]
    Damaged(#[from] DecodeError),
}

/// A decoded record.
pub(crate) enum Change {
    Offset(OffsetCommitKey, Option<OffsetCommitValue>),
    Group(GroupMetadataKey, Option<GroupMetadataValue>),
    Consumers(String, Entry),
    Rebalance(RebalanceKey, Option<RebalanceValue>),
}

impl Change {
    pub(crate) fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, ReplayError> {
        let mut key = Reader::new(key, 0, false);
        match key.read()? {
            OFFSET_COMMIT => Ok(Self::Offset(key.read()?, value.map(decode_value).transpose()?)),
            GROUP_METADATA => Ok(Self::Group(key.read()?, value.map(decode_value).transpose()?)),
            REBALANCE => Ok(Self::Rebalance(key.read()?, decode_flexible(value)?)),
            other => Entry::decode(other, &mut key, value).map(|(id, it)| Self::Consumers(id, it)),
        }
    }
}

pub(crate) fn encode_key(record_type: i16, key: &impl Wire) -> Writer {
    let mut writer = Writer::new(0, false);
    writer.write(&record_type);
    writer.write(key);
    writer
}

/// For the values that have only version 0, with tagged fields.
pub(crate) fn encode_flexible(value: &impl Wire) -> Vec<u8> {
    let mut writer = Writer::new(0, true);
    writer.write(&0i16);
    writer.write(value);
    writer.into_bytes()
}

pub(crate) fn decode_flexible<T: Wire>(value: Option<&[u8]>) -> Result<Option<T>, ReplayError> {
    let Some(mut reader) = value.map(|value| Reader::new(value, 0, true)) else { return Ok(None) };
    match reader.read()? {
        0 => Ok(Some(reader.read()?)),
        version => Err(ReplayError::UnknownVersion(version)),
    }
}

fn encode_value(version: i16, value: &impl Wire) -> Vec<u8> {
    let mut writer = Writer::new(version, version == NEWEST_VERSION);
    writer.write(&version);
    writer.write(value);
    writer.into_bytes()
}

fn decode_value<T: Wire>(value: &[u8]) -> Result<T, ReplayError> {
    let mut reader = Reader::new(value, 0, false);
    let version = reader.read()?;
    if !(0..=NEWEST_VERSION).contains(&version) {
        return Err(ReplayError::UnknownVersion(version));
    }
    reader.set_version(version, version == NEWEST_VERSION);
    Ok(reader.read()?)
}
