//! Forgetting offsets and groups that nobody has used for the retention time.

use super::offset_tombstones;
use crate::classic::Phase;
use crate::records::{NO_EXPIRY, OffsetCommitValue};
use crate::store::StoredGroup;
use crate::{Record, Shard};

impl<W> Shard<W> {
    /// Deletes the offsets that are past their time, then the empty groups that have none left.
    pub(crate) fn expire_offsets(&mut self) {
        let expired =
            self.cx.store().groups().flat_map(|(id, group)| self.expired_offsets(id, group));
        for tombstone in expired.collect::<Vec<_>>() {
            self.cx.write(tombstone);
        }

        let unused = self.cx.store().groups().filter(|(id, group)| {
            group.offsets.is_empty()
                && self.cx.store().pending().of_group(id).next().is_none()
                && self.is_empty_group(id)
                && !self.classic.get(id).is_some_and(|group| group.expects_members())
        });
        for id in unused.map(|(id, _)| id.to_owned()).collect::<Vec<_>>() {
            self.remove_group(&id);
        }
    }

    fn expired_offsets(&self, id: &str, stored: &StoredGroup) -> Vec<Record> {
        let emptied_at = match self.classic.get(id).map_or(Phase::Empty, |group| group.phase()) {
            // Subscriptions are in flux.
            Phase::Preparing | Phase::Completing => return Vec::new(),
            Phase::Stable => None,
            Phase::Empty => stored
                .generation
                .as_ref()
                // A group that never had a member has no protocol type, and never emptied.
                .filter(|last| !last.protocol_type.is_empty() && last.current_state_timestamp >= 0)
                .map(|last| last.current_state_timestamp),
        };
        let expires_at = |offset: &OffsetCommitValue| match offset.expire_timestamp {
            NO_EXPIRY => emptied_at
                .unwrap_or(offset.commit_timestamp)
                .saturating_add(self.cx.config.offsets_retention_ms),
            chosen_by_client => chosen_by_client,
        };
        offset_tombstones(id, &stored.offsets, |topic, index, offset| {
            expires_at(offset) <= self.cx.now
                && !self.may_read(id, topic)
                && !self.cx.store().pending().has(id, topic, index)
        })
    }
}
