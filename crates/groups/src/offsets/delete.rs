//! Deleting offsets: by OffsetDelete, and along with their topic.

use moldau_wire::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use moldau_wire::{ErrorCode, Uuid};

use super::outcomes::Outcomes;
use super::{TopicLookup, offset_tombstones};
use crate::{Effects, Record, Shard};

impl<W> Shard<W> {
    /// OffsetDelete. Offsets of topics that the group's members read are refused.
    pub fn delete_offsets(
        &mut self,
        waiter: W,
        request: &OffsetDeleteRequest,
        topics: impl TopicLookup,
    ) -> Effects<W> {
        let group_id = request.group_id.as_str();
        if let Err(error_code) = self.admit_offset_deletion(group_id) {
            return self.finish(waiter, OffsetDeleteResponse { error_code, ..Default::default() });
        }

        let mut outcomes = Outcomes::default();
        let mut existing = Vec::new();
        for asked in &request.topics {
            let topic = (asked.name.as_str(), Uuid::ZERO);
            let indexes = asked.partitions.iter().map(|partition| partition.index);
            let Some(info) = topics(&asked.name) else {
                outcomes.add(topic, indexes, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
                continue;
            };
            for index in indexes {
                if (0..info.partitions).contains(&index) {
                    existing.push((topic, index));
                } else {
                    outcomes.add(topic, [index], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
                }
            }
        }
        for (topic, index) in existing {
            outcomes.add(topic, [index], self.delete_offset(group_id, topic.0, index));
        }
        self.finish(
            waiter,
            OffsetDeleteResponse { topics: outcomes.into_topics(), ..Default::default() },
        )
    }

    /// Deletes the offsets of every topic that `topics` does not know, or knows under another id.
    ///
    /// Call it when topics are deleted, and after loading for those deleted while the partition
    /// had no coordinator. It looks at every offset of the shard.
    pub fn topics_deleted(&mut self, topics: impl TopicLookup) -> Effects<W> {
        let orphans = self.cx.store().groups().flat_map(|(id, group)| {
            offset_tombstones(id, &group.offsets, |topic, index, offset| {
                let namesake = topics(topic);
                !offset.belongs_to(namesake)
                    && (namesake.is_none() || !self.cx.store().pending().has(id, topic, index))
            })
        });
        for tombstone in orphans.collect::<Vec<_>>() {
            self.cx.write(tombstone);
        }
        self.cx.take_effects()
    }

    fn admit_offset_deletion(&self, group_id: &str) -> Result<(), ErrorCode> {
        if group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        self.cx.store().group(group_id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        // Only consumers tell us which offsets they still need.
        let consumers = self.classic.get(group_id).is_none_or(|group| group.is_of_consumers());
        if consumers || self.is_empty_group(group_id) {
            Ok(())
        } else {
            Err(ErrorCode::NON_EMPTY_GROUP)
        }
    }

    fn delete_offset(&mut self, group_id: &str, topic: &str, partition: i32) -> ErrorCode {
        if self.may_read(group_id, topic) {
            return ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC;
        }
        let committed = self.cx.store().group(group_id).and_then(|group| group.offsets.get(topic));
        if committed.is_some_and(|partitions| partitions.contains_key(&partition))
            || self.cx.store().pending().of_group(group_id).any(|at| at == (topic, partition))
        {
            self.cx.write(Record::offset(group_id, topic, partition, None));
        }
        ErrorCode::NONE
    }
}
