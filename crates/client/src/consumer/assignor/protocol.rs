//! To and from the bytes that members exchange through the coordinator.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use moldau_wire::DecodeError;
use moldau_wire::consumer_protocol::{self as wire, NEWEST_VERSION, NamedIndexes, decode, encode};

use super::{Assignment, Subscription};
use crate::{Error, ErrorKind, Result, TopicPartition};

impl Subscription {
    pub(crate) fn encode(&self) -> Bytes {
        encode(
            NEWEST_VERSION,
            &wire::Subscription {
                topics: self.topics.clone(),
                user_data: self.user_data.clone(),
                owned: by_topic(&self.owned),
                generation: self.generation,
                rack: None,
            },
        )
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let (_, wire::Subscription { topics, user_data, owned, generation, .. }) =
            decode(bytes).map_err(|error| unreadable("a member's subscription", &error))?;
        Ok(Self { topics, user_data, owned: flatten(owned), generation })
    }
}

impl Assignment {
    pub(crate) fn encode(&self) -> Bytes {
        let topics = by_topic(&self.partitions);
        encode(NEWEST_VERSION, &wire::Assignment { topics, user_data: self.user_data.clone() })
    }

    /// The coordinator sends no bytes to a member that the leader left out.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let (_, wire::Assignment { topics, user_data }) =
            decode(bytes).map_err(|error| unreadable("the leader's assignment", &error))?;
        Ok(Self { partitions: flatten(topics), user_data })
    }
}

fn unreadable(what: &str, error: &DecodeError) -> Error {
    let message = format!("cannot read {what}: {error}; is every member of the group a consumer?");
    Error::new(ErrorKind::Protocol, message)
}

fn by_topic(partitions: &[TopicPartition]) -> Vec<NamedIndexes> {
    let mut topics = BTreeMap::<&str, Vec<i32>>::new();
    for partition in partitions {
        topics.entry(&partition.topic).or_default().push(partition.partition);
    }
    let topics = topics.into_iter();
    topics.map(|(name, partitions)| NamedIndexes { name: name.into(), partitions }).collect()
}

fn flatten(topics: Vec<NamedIndexes>) -> Vec<TopicPartition> {
    let partitions = topics.into_iter().flat_map(|topic| {
        let name = Arc::<str>::from(topic.name);
        topic.partitions.into_iter().map(move |index| TopicPartition::new(name.clone(), index))
    });
    partitions.collect()
}
