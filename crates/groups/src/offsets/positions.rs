//! All committed offsets at once, for those who watch lag.

use moldau_wire::Uuid;

use super::TopicLookup;
use crate::Shard;

/// How far one group has read one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Positions {
    pub group_id: String,
    pub topic_id: Uuid,
    /// Each partition's index and its committed offset.
    pub offsets: Vec<(i32, i64)>,
}

impl<W> Shard<W> {
    /// Without offsets in open transactions, and those of deleted topics.
    pub fn positions(&self, topics: impl TopicLookup) -> Vec<Positions> {
        let mut all = Vec::new();
        for (group_id, group) in self.cx.store().groups() {
            for (name, committed) in &group.offsets {
                let Some(topic) = topics(name) else { continue };
                // Some clients commit -1 to say that they have no position.
                let offsets: Vec<_> = (committed.iter())
                    .filter(|(_, value)| value.belongs_to(Some(topic)) && value.offset >= 0)
                    .map(|(&index, value)| (index, value.offset))
                    .collect();
                if !offsets.is_empty() {
                    all.push(Positions { group_id: group_id.into(), topic_id: topic.id, offsets });
                }
            }
        }
        all
    }
}
