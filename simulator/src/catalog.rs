//! The topics that the group's members share out. They have no logs, so they can have many
//! partitions, and every node hears of a change at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use moldau_groups::{Catalog, Timing, TopicInfo};
use moldau_wire::Uuid;

pub(crate) const NAMES: [&str; 3] = ["work-a", "work-b", "work-c"];
/// Matches all of them.
pub(crate) const PATTERN: &str = "work-.*";
pub(crate) const TIMING: Timing =
    Timing { session_timeout_ms: 2000, heartbeat_interval_ms: 300, assignment_interval_ms: 200 };

/// A topic's name and an index.
pub(crate) type Partition = (&'static str, i32);
pub(crate) type Partitions = BTreeSet<Partition>;

pub(crate) struct Topics {
    /// A topic of no partitions has yet to be created.
    pub(crate) sizes: [i32; NAMES.len()],
    pub(crate) catalog: Arc<Catalog>,
}

impl Topics {
    pub(crate) fn new(sizes: [i32; NAMES.len()]) -> Self {
        let existing = NAMES.into_iter().zip(sizes).filter(|(_, size)| *size > 0);
        let topics =
            existing.map(|(name, partitions)| (name, TopicInfo { id: id_of(name), partitions }));
        Self { sizes, catalog: Arc::new(Catalog::new(topics, TIMING, BTreeMap::new())) }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = Partition> + use<> {
        let topics = NAMES.into_iter().zip(self.sizes);
        topics.flat_map(|(name, size)| (0..size).map(move |index| (name, index)))
    }
}

pub(crate) fn id_of(name: &str) -> Uuid {
    Uuid::from_u128(name.bytes().fold(0, |id, byte| id << 8 | u128::from(byte)))
}

/// Reads a message's list of topics, each with its indexes.
pub(crate) fn from_lists(lists: impl IntoIterator<Item = (Uuid, Vec<i32>)>) -> Partitions {
    let each = lists.into_iter().flat_map(|(id, indexes)| {
        let name = NAMES.into_iter().find(|name| id_of(name) == id).expect("no other is assigned");
        indexes.into_iter().map(move |index| (name, index))
    });
    each.collect()
}

pub(crate) fn to_lists(partitions: &Partitions) -> BTreeMap<&'static str, Vec<i32>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    partitions.iter().for_each(|&(name, index)| lists.entry(name).or_default().push(index));
    lists
}
