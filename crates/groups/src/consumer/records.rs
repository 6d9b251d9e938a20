//! The records of a group under the consumer protocol, in Kafka's layouts.

use moldau_wire::messages::{JoinGroupProtocol, TopicIdIndexes};
use moldau_wire::{Reader, Uuid, Wire, wire_structs};

use crate::records::{decode_flexible, encode_flexible, encode_key};
use crate::{Record, ReplayError};

const GROUP_EPOCH: i16 = 3;
const MEMBER: i16 = 5;
const TARGET_EPOCH: i16 = 6;
const TARGET: i16 = 7;
const SHARE: i16 = 8;

wire_structs! {
    /// A group is under this protocol for as long as it has this record.
    #[derive(Copy)]
    pub(crate) struct GroupEpochValue {
        epoch: i32,
        /// Of the ids and sizes of the subscribed topics.
        topics_hash: i64 [0.., tag 0],
    }

    pub(crate) struct MemberValue {
        instance_id: Option<String>,
        rack_id: Option<String>,
        client_id: String,
        client_host: String,
        /// Sorted.
        topics: Vec<String>,
        /// Empty for none.
        pattern: Option<String> = Some(String::new()),
        rebalance_timeout_ms: i32 = -1,
        assignor: Option<String>,
        /// For a member that speaks the classic protocol.
        guest: Option<GuestValue> [0.., tag 0],
        /// Of a member that has a pattern and has logged in. The tag is well clear of Kafka's.
        user: Option<String> [0.., tag 10_000],
    }
    pub(crate) struct GuestValue {
        session_timeout_ms: i32,
        protocols: Vec<JoinGroupProtocol>,
    }

    #[derive(Copy)]
    pub(crate) struct TargetEpochValue {
        epoch: i32,
        assigned_at: i64 [0.., tag 0],
    }
    pub(crate) struct TargetValue {
        topics: Vec<TopicIdIndexes>,
    }

    pub(crate) struct ShareValue {
        epoch: i32,
        previous_epoch: i32,
        progress: i8,
        assigned: Vec<HeldTopic>,
        revoking: Vec<HeldTopic>,
    }
    pub(crate) struct HeldTopic {
        topic_id: Uuid,
        partitions: Vec<i32>,
        /// For each partition, the epoch from which the member has had it.
        since: Option<Vec<i32>> [0.., tag 0],
    }
}

/// One of these records without its group, and with the member's id where it has one.
pub(crate) enum Entry {
    GroupEpoch(Option<GroupEpochValue>),
    TargetEpoch(Option<TargetEpochValue>),
    Member(String, Option<MemberValue>),
    Target(String, Option<TargetValue>),
    Share(String, Option<ShareValue>),
}

impl Entry {
    pub(crate) fn into_record(self, group_id: &str) -> Record {
        let record = |record_type, member_id: Option<String>, value| {
            let mut key = encode_key(record_type, &group_id.to_owned());
            member_id.iter().for_each(|id| key.write(id));
            Record { key: key.into_bytes(), value }
        };
        fn bytes(value: Option<impl Wire>) -> Option<Vec<u8>> {
            value.as_ref().map(encode_flexible)
        }
        match self {
            Self::GroupEpoch(value) => record(GROUP_EPOCH, None, bytes(value)),
            Self::TargetEpoch(value) => record(TARGET_EPOCH, None, bytes(value)),
            Self::Member(id, value) => record(MEMBER, Some(id), bytes(value)),
            Self::Target(id, value) => record(TARGET, Some(id), bytes(value)),
            Self::Share(id, value) => record(SHARE, Some(id), bytes(value)),
        }
    }

    /// Returns the group's id too. `key` stands behind the record's type.
    pub(crate) fn decode(
        record_type: i16,
        key: &mut Reader<'_>,
        value: Option<&[u8]>,
    ) -> Result<(String, Self), ReplayError> {
        Ok(match record_type {
            GROUP_EPOCH => (key.read()?, Self::GroupEpoch(decode_flexible(value)?)),
            TARGET_EPOCH => (key.read()?, Self::TargetEpoch(decode_flexible(value)?)),
            MEMBER => (key.read()?, Self::Member(key.read()?, decode_flexible(value)?)),
            TARGET => (key.read()?, Self::Target(key.read()?, decode_flexible(value)?)),
            SHARE => (key.read()?, Self::Share(key.read()?, decode_flexible(value)?)),
            other => return Err(ReplayError::UnknownType(other)),
        })
    }
}
