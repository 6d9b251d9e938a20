//! The bytes that members exchange through the coordinator: a version, then a struct.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use moldau_wire::{DecodeError, Reader, Wire, Writer, wire_structs};

use super::{Assignment, Subscription};
use crate::{Error, ErrorKind, Result, TopicPartition};

const VERSION: i16 = 3;

wire_structs! {
    struct SubscriptionLayout {
        topics: Vec<String>,
        user_data: Option<Bytes>,
        owned: Vec<TopicLayout> [1..],
        generation: i32 [2..] = -1,
        rack: Option<String> [3..],
    }

    struct AssignmentLayout {
        topics: Vec<TopicLayout>,
        user_data: Option<Bytes>,
    }

    struct TopicLayout {
        name: String,
        partitions: Vec<i32>,
    }
}

impl Subscription {
    pub(crate) fn encode(&self) -> Bytes {
        encode(&SubscriptionLayout {
            topics: self.topics.clone(),
            user_data: self.user_data.clone(),
            owned: by_topic(&self.owned),
            generation: self.generation,
            rack: None,
        })
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let SubscriptionLayout { topics, user_data, owned, generation, .. } =
            decode(bytes).map_err(|error| unreadable("a member's subscription", &error))?;
        Ok(Self { topics, user_data, owned: flatten(owned), generation })
    }
}

impl Assignment {
    pub(crate) fn encode(&self) -> Bytes {
        let topics = by_topic(&self.partitions);
        encode(&AssignmentLayout { topics, user_data: self.user_data.clone() })
    }

    /// The coordinator sends no bytes to a member that the leader left out.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let AssignmentLayout { topics, user_data } =
            decode(bytes).map_err(|error| unreadable("the leader's assignment", &error))?;
        Ok(Self { partitions: flatten(topics), user_data })
    }
}

fn encode(layout: &impl Wire) -> Bytes {
    let mut writer = Writer::new(VERSION, false);
    writer.write(&VERSION);
    writer.write(layout);
    writer.into_bytes().into()
}

/// Newer versions only add fields at the end, which are left unread.
fn decode<T: Wire>(bytes: &[u8]) -> Result<T, DecodeError> {
    let mut reader = Reader::new(bytes, 0, false);
    let version = reader.read()?;
    reader.set_version(version, false);
    reader.read()
}

fn unreadable(what: &str, error: &DecodeError) -> Error {
    let message = format!("cannot read {what}: {error}; is every member of the group a consumer?");
    Error::new(ErrorKind::Protocol, message)
}

fn by_topic(partitions: &[TopicPartition]) -> Vec<TopicLayout> {
    let mut topics = BTreeMap::<&str, Vec<i32>>::new();
    for partition in partitions {
        topics.entry(&partition.topic).or_default().push(partition.partition);
    }
    let topics = topics.into_iter();
    topics.map(|(name, partitions)| TopicLayout { name: name.into(), partitions }).collect()
}

fn flatten(topics: Vec<TopicLayout>) -> Vec<TopicPartition> {
    let partitions = topics.into_iter().flat_map(|topic| {
        let name = Arc::<str>::from(topic.name);
        topic.partitions.into_iter().map(move |index| TopicPartition::new(name.clone(), index))
    });
    partitions.collect()
}
