//! Offsets that wait for their transaction to end.

use std::collections::{BTreeMap, BTreeSet};

use crate::records::{OffsetCommitKey, OffsetCommitValue};

/// Of two commits the later written wins, whenever their transactions end.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PendingOffsets {
    /// Each producer's commit, in the order of the log. `None` once a later one has won.
    commits: BTreeMap<OffsetCommitKey, Vec<(i64, Option<OffsetCommitValue>)>>,
    by_producer: BTreeMap<i64, BTreeSet<OffsetCommitKey>>,
}

impl PendingOffsets {
    pub(crate) fn add(&mut self, producer_id: i64, key: OffsetCommitKey, value: OffsetCommitValue) {
        self.by_producer.entry(producer_id).or_default().insert(key.clone());
        let commits = self.commits.entry(key).or_default();
        commits.retain(|(other, _)| *other != producer_id);
        commits.push((producer_id, Some(value)));
    }

    /// For an offset that is committed or deleted outside any transaction.
    pub(crate) fn supersede(&mut self, key: &OffsetCommitKey) {
        self.commits.get_mut(key).into_iter().flatten().for_each(|(_, value)| *value = None);
    }

    /// Returns the offsets that now count.
    pub(crate) fn end(
        &mut self,
        producer_id: i64,
        is_commit: bool,
    ) -> Vec<(OffsetCommitKey, OffsetCommitValue)> {
        let mut committed = Vec::new();
        for key in self.by_producer.remove(&producer_id).unwrap_or_default() {
            let commits = self.commits.get_mut(&key).expect("both maps have every commit");
            let at = commits.iter().position(|(id, _)| *id == producer_id).expect("as above");
            let value = commits.remove(at).1.filter(|_| is_commit);
            if value.is_some() {
                commits[..at].iter_mut().for_each(|(_, earlier)| *earlier = None);
            }
            if commits.is_empty() {
                self.commits.remove(&key);
            }
            committed.extend(value.map(|value| (key, value)));
        }
        committed
    }

    /// If so, the committed offset must not be tidied away: its tombstone would supersede this one.
    pub(crate) fn has(&self, group: &str, topic: &str, partition: i32) -> bool {
        let key = OffsetCommitKey { group: group.to_owned(), topic: topic.to_owned(), partition };
        self.commits.contains_key(&key)
    }

    /// The topics and partitions for which a group has one.
    pub(crate) fn of_group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = (&'a str, i32)> {
        let first =
            OffsetCommitKey { group: group.to_owned(), topic: String::new(), partition: i32::MIN };
        let keys = self.commits.range(first..).map(|(key, _)| key);
        keys.take_while(move |key| key.group == group)
            .map(|key| (key.topic.as_str(), key.partition))
    }
}
