//! The durable state: exactly what the log's records add up to.

use std::collections::BTreeMap;

use crate::ReplayError;
use crate::consumer::Consumers;
use crate::offsets::PendingOffsets;
use crate::records::{
    Change, GroupMetadataValue, MemberMetadata, OffsetCommitKey, OffsetCommitValue, RebalanceValue,
};

/// Committed offsets by topic, then partition. No inner map is empty.
pub(crate) type Offsets = BTreeMap<String, BTreeMap<i32, OffsetCommitValue>>;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Store {
    groups: BTreeMap<String, StoredGroup>,
    pending: PendingOffsets,
}

/// A group exists from its first record of any kind until a tombstone, other than an offset's,
/// leaves it without any.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct StoredGroup {
    /// A classic group's last completed generation, members sorted by id. A group that nobody
    /// ever asked to join, and that only keeps offsets, has none.
    pub(crate) generation: Option<GroupMetadataValue>,
    pub(crate) consumers: Consumers,
    pub(crate) offsets: Offsets,
    pub(crate) rebalances: BTreeMap<i16, RebalanceValue>,
}

impl Store {
    pub(crate) fn group(&self, id: &str) -> Option<&StoredGroup> {
        self.groups.get(id)
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = (&str, &StoredGroup)> {
        self.groups.iter().map(|(id, group)| (id.as_str(), group))
    }

    /// A member as of its group's last completed generation.
    pub(crate) fn member(&self, group_id: &str, member_id: &str) -> Option<&MemberMetadata> {
        let members = &self.group(group_id)?.generation.as_ref()?.members;
        let found = members.binary_search_by(|member| member.member_id.as_str().cmp(member_id));
        members.get(found.ok()?)
    }

    pub(crate) fn pending(&self) -> &PendingOffsets {
        &self.pending
    }

    /// This and the next two are the only writers.
    pub(crate) fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), ReplayError> {
        match Change::decode(key, value)? {
            Change::Offset(key, offset) => {
                self.pending.supersede(&key);
                match offset {
                    Some(offset) => self.set_offset(key, offset),
                    None => self.remove_offset(&key),
                }
            }
            Change::Group(key, Some(mut generation)) => {
                generation.members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
                self.groups.entry(key.group).or_default().generation = Some(generation);
            }
            Change::Group(key, None) => self.trim(&key.group, |group| group.generation = None),
            Change::Consumers(id, entry) => {
                self.groups.entry(id.clone()).or_default();
                self.trim(&id, |group| group.consumers.replay(entry));
            }
            Change::Rebalance(key, Some(value)) => {
                self.groups.entry(key.group).or_default().rebalances.insert(key.slot, value);
            }
            Change::Rebalance(key, None) => {
                self.trim(&key.group, |group| drop(group.rebalances.remove(&key.slot)));
            }
        }
        Ok(())
    }

    pub(crate) fn replay_pending(
        &mut self,
        producer_id: i64,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), ReplayError> {
        let Change::Offset(key, Some(offset)) = Change::decode(key, value)? else {
            return Err(ReplayError::NotAnOffset);
        };
        self.groups.entry(key.group.clone()).or_default();
        self.pending.add(producer_id, key, offset);
        Ok(())
    }

    pub(crate) fn replay_marker(&mut self, producer_id: i64, is_commit: bool) {
        for (key, offset) in self.pending.end(producer_id, is_commit) {
            self.set_offset(key, offset);
        }
    }

    fn set_offset(&mut self, key: OffsetCommitKey, offset: OffsetCommitValue) {
        let group = self.groups.entry(key.group).or_default();
        group.offsets.entry(key.topic).or_default().insert(key.partition, offset);
    }

    fn remove_offset(&mut self, key: &OffsetCommitKey) {
        let Some(group) = self.groups.get_mut(&key.group) else { return };
        let Some(partitions) = group.offsets.get_mut(&key.topic) else { return };
        partitions.remove(&key.partition);
        if partitions.is_empty() {
            group.offsets.remove(&key.topic);
        }
    }

    /// A tombstone speaks for its own key only, as compaction assumes: offsets outlive it.
    fn trim(&mut self, id: &str, change: impl FnOnce(&mut StoredGroup)) {
        let Some(group) = self.groups.get_mut(id) else { return };
        change(group);
        if *group == StoredGroup::default() {
            self.groups.remove(id);
        }
    }
}
