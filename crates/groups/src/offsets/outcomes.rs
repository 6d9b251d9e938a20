//! The per-partition error codes of a commit or a deletion, in Kafka's order.

use std::collections::BTreeMap;

use moldau_wire::messages::{PartitionOutcome, TopicOutcome};
use moldau_wire::{ErrorCode, Uuid};

/// A topic as the request named it: by name, by id, or both once the broker has resolved the id.
pub(super) type TopicRef<'a> = (&'a str, Uuid);

/// Topics in the order of their first outcome, each once.
///
/// Kafka lists what does not exist before the rest, so callers add those partitions first.
#[derive(Default)]
pub(super) struct Outcomes<'a> {
    topics: Vec<TopicOutcome>,
    positions: BTreeMap<TopicRef<'a>, usize>,
}

impl<'a> Outcomes<'a> {
    /// Lists `topic` even if there are no `partitions`.
    pub(super) fn add(
        &mut self,
        topic: TopicRef<'a>,
        partitions: impl IntoIterator<Item = i32>,
        error_code: ErrorCode,
    ) {
        let position = *self.positions.entry(topic).or_insert_with(|| {
            let (name, topic_id) = topic;
            self.topics.push(TopicOutcome {
                name: name.to_owned(),
                topic_id,
                partitions: Vec::new(),
            });
            self.topics.len() - 1
        });
        let outcomes = partitions.into_iter().map(|index| PartitionOutcome { index, error_code });
        self.topics[position].partitions.extend(outcomes);
    }

    pub(super) fn into_topics(self) -> Vec<TopicOutcome> {
        self.topics
    }
}
