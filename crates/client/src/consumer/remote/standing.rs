//! What a member has been given, what it reads, and what it has to tell its coordinator. No I/O.

use std::collections::BTreeSet;

use moldau_wire::Uuid;
use moldau_wire::messages::TopicIdIndexes;

/// Partitions, by topic id and index.
pub(super) type Share = BTreeSet<(Uuid, i32)>;

#[derive(Debug, Default)]
pub(in crate::consumer) struct Standing {
    phase: Phase,
    /// The latest assignment of this membership.
    pub(super) given: Option<Share>,
    /// What the caller may be reading.
    pub(super) held: Share,
    /// The coordinator may lack something, so the next heartbeat is due now and says everything.
    pub(in crate::consumer) has_news: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Phase {
    /// Until the first poll.
    #[default]
    Outside,
    /// Joining, or a member.
    Active,
    /// Until the caller has heard that its partitions are lost.
    Expelled,
}

impl Standing {
    pub(super) fn joining() -> Self {
        Self { phase: Phase::Active, has_news: true, ..Self::default() }
    }

    pub(super) fn is_active(&self) -> bool {
        self.phase == Phase::Active
    }

    pub(in crate::consumer) fn is_expelled(&self) -> bool {
        self.phase == Phase::Expelled
    }

    pub(super) fn expel(&mut self) {
        *self = Self { phase: Phase::Expelled, ..Self::default() };
    }

    pub(super) fn give(&mut self, topics: &[TopicIdIndexes]) {
        let partitions = topics.iter().flat_map(|topic| {
            let indexes = topic.partitions.iter().filter(|index| **index >= 0);
            indexes.map(|index| (topic.topic_id, *index))
        });
        let given = Some(partitions.collect());
        self.has_news |= self.given != given;
        self.given = given;
    }

    /// What is held but not `wanted`, unless the member is expelled.
    pub(super) fn surplus(&self, wanted: &Share) -> Option<Share> {
        self.is_active().then(|| &self.held - wanted)
    }

    /// Lets go of the surplus, and takes up what of `wanted` has not been withdrawn meanwhile.
    /// Returns what is new, unless the member is expelled.
    pub(super) fn hold(&mut self, wanted: &Share) -> Option<Share> {
        let added = &(wanted & self.given.as_ref()?) - &self.held;
        let held = &(&self.held & wanted) | &added;
        self.has_news |= !self.held.is_subset(&held);
        self.held = held;
        Some(added)
    }

    /// Includes what is only given. That may be taken up while the heartbeat travels, and a
    /// coordinator passes on at once what it does not hear is owned.
    pub(super) fn owned(&self) -> Vec<TopicIdIndexes> {
        let owned = Vec::from_iter(self.given.iter().flat_map(|given| given | &self.held));
        let topics = owned.chunk_by(|a, b| a.0 == b.0).map(|topic| TopicIdIndexes {
            topic_id: topic[0].0,
            partitions: topic.iter().map(|(_, index)| *index).collect(),
        });
        topics.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOPIC: Uuid = Uuid::from_u128(7);

    fn listed(partitions: &[i32]) -> Vec<TopicIdIndexes> {
        vec![TopicIdIndexes { topic_id: TOPIC, partitions: partitions.into() }]
    }

    fn share(partitions: &[i32]) -> Share {
        partitions.iter().map(|index| (TOPIC, *index)).collect()
    }

    #[test]
    fn a_partition_is_owned_for_as_long_as_it_could_be_read() {
        let mut standing = Standing::joining();
        standing.give(&listed(&[0, 1, 2]));
        assert_eq!(standing.owned(), listed(&[0, 1, 2]));

        // Withdrawn before it was taken up.
        standing.give(&listed(&[0, 1]));
        assert_eq!(standing.hold(&share(&[0, 1, 2])), Some(share(&[0, 1])));

        standing.give(&listed(&[0]));
        assert_eq!(standing.owned(), listed(&[0, 1]));
        standing.has_news = false;
        assert_eq!(standing.surplus(&share(&[0])), Some(share(&[1])));
        assert_eq!(standing.hold(&share(&[0])), Some(share(&[])));
        assert_eq!((standing.owned(), standing.has_news), (listed(&[0]), true));

        standing.expel();
        assert_eq!((standing.hold(&share(&[0])), standing.owned()), (None, vec![]));
    }
}
