//! Committed offsets, for groups of every kind.

mod commit;
mod delete;
mod expiry;
mod fetch;
mod outcomes;
mod pending;
mod positions;

use moldau_wire::Uuid;

pub(crate) use self::pending::PendingOffsets;
pub use self::positions::Positions;
use crate::Record;
use crate::records::OffsetCommitValue;
use crate::store::Offsets;

/// From this version OffsetCommit and OffsetFetch name topics by id.
const TOPIC_IDS_SINCE: i16 = 10;

/// What the coordinator needs to know of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    pub id: Uuid,
    pub partitions: i32,
}

/// Finds a topic by name in the cluster's current metadata. Any such closure will do.
pub trait TopicLookup: Fn(&str) -> Option<TopicInfo> {}

impl<F: Fn(&str) -> Option<TopicInfo>> TopicLookup for F {}

impl OffsetCommitValue {
    /// False if the offset was committed to a topic that is gone, even if it has a namesake now.
    fn belongs_to(&self, topic: Option<TopicInfo>) -> bool {
        topic.is_some_and(|topic| self.topic_id == topic.id || self.topic_id.is_zero())
    }
}

/// Tombstones for those of a group's offsets that `doomed` picks, given their topic and partition.
pub(crate) fn offset_tombstones(
    group_id: &str,
    offsets: &Offsets,
    doomed: impl Fn(&str, i32, &OffsetCommitValue) -> bool,
) -> Vec<Record> {
    let mut tombstones = Vec::new();
    for (topic, partitions) in offsets {
        let picked = partitions.iter().filter(|(index, offset)| doomed(topic, **index, offset));
        tombstones.extend(picked.map(|(&index, _)| Record::offset(group_id, topic, index, None)));
    }
    tombstones
}
