//! OffsetFetch.

use std::collections::BTreeSet;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    GroupOffsets, OffsetFetchGroup, OffsetFetchTopic, PartitionOffset, TopicOffsets,
};

use super::{TOPIC_IDS_SINCE, TopicLookup};
use crate::records::OffsetCommitValue;
use crate::store::Offsets;
use crate::{Effects, Shard};

/// The most metadata in the answer to a list of partitions. Without it, naming one partition
/// over and over would turn each four bytes of a request into four thousand.
const MAX_METADATA_BYTES: usize = 64 << 20;

impl<W> Shard<W> {
    /// One group of an OffsetFetch request, in the shape of version 8 whatever `version` is.
    ///
    /// From version 10 the caller first fills in the name of each topic whose id it knows, and
    /// leaves the others empty.
    pub fn fetch_offsets(
        &self,
        waiter: W,
        version: i16,
        request: &OffsetFetchGroup,
        require_stable: bool,
        topics: impl TopicLookup,
    ) -> Effects<W> {
        let none = Offsets::new();
        let offsets =
            self.cx.store().group(&request.group_id).map_or(&none, |group| &group.offsets);
        let group = self.consumers.get(&request.group_id);
        let admitted = group.map_or(Ok(()), |group| group.admit_fetch(&self.cx, request));
        let mut found = admitted.and_then(|()| match &request.topics {
            Some(asked) => named_offsets(offsets, version, asked, topics),
            None => Ok(all_offsets(offsets, topics)),
        });
        let pending = self.cx.store().pending().of_group(&request.group_id);
        let unstable: BTreeSet<_> = pending.take_while(|_| require_stable).collect();
        for TopicOffsets { name, partitions, .. } in found.iter_mut().flatten() {
            for offset in partitions.iter_mut().filter(|it| unstable.contains(&(name, it.index))) {
                *offset = answer(offset.index, None, ErrorCode::UNSTABLE_OFFSET_COMMIT);
            }
        }
        let response = GroupOffsets {
            group_id: request.group_id.clone(),
            error_code: found.as_ref().err().copied().unwrap_or(ErrorCode::NONE),
            topics: found.unwrap_or_default(),
        };
        Effects::reply(waiter, response)
    }
}

fn all_offsets(offsets: &Offsets, topics: impl TopicLookup) -> Vec<TopicOffsets> {
    let answers = offsets.iter().filter_map(|(name, committed)| {
        let info = topics(name)?;
        let partitions: Vec<_> = committed
            .iter()
            .filter(|(_, offset)| offset.belongs_to(Some(info)))
            .map(|(&index, offset)| answer(index, Some(offset), ErrorCode::NONE))
            .collect();
        (!partitions.is_empty()).then(|| TopicOffsets {
            name: name.clone(),
            topic_id: info.id,
            partitions,
        })
    });
    answers.collect()
}

fn named_offsets(
    offsets: &Offsets,
    version: i16,
    asked: &[OffsetFetchTopic],
    topics: impl TopicLookup,
) -> Result<Vec<TopicOffsets>, ErrorCode> {
    let (mut answers, mut unknown_ids) = (Vec::new(), Vec::new());
    let mut metadata_bytes = 0;
    for topic in asked {
        let by_id = version >= TOPIC_IDS_SINCE;
        let info = topics(&topic.name).filter(|info| !by_id || info.id == topic.topic_id);
        let (list, error) = if by_id && info.is_none() {
            (&mut unknown_ids, ErrorCode::UNKNOWN_TOPIC_ID)
        } else {
            (&mut answers, ErrorCode::NONE)
        };
        let committed = offsets.get(&topic.name);
        let mut partitions = Vec::new();
        for index in &topic.partitions {
            let offset =
                committed.and_then(|c| c.get(index)).filter(|offset| offset.belongs_to(info));
            metadata_bytes += offset.map_or(0, |offset| offset.metadata.len());
            if metadata_bytes > MAX_METADATA_BYTES {
                return Err(ErrorCode::INVALID_REQUEST);
            }
            partitions.push(answer(*index, offset, error));
        }
        list.push(TopicOffsets { name: topic.name.clone(), topic_id: topic.topic_id, partitions });
    }
    answers.append(&mut unknown_ids);
    Ok(answers)
}

fn answer(
    index: i32,
    offset: Option<&OffsetCommitValue>,
    error_code: ErrorCode,
) -> PartitionOffset {
    PartitionOffset {
        index,
        offset: offset.map_or(-1, |offset| offset.offset),
        leader_epoch: offset.map_or(-1, |offset| offset.leader_epoch),
        metadata: Some(offset.map(|offset| offset.metadata.clone()).unwrap_or_default()),
        error_code,
    }
}
