//! The offsets that groups have committed.

use std::collections::BTreeMap;
use std::time::Duration;

use moldau_wire::messages::{
    OffsetCommitPartition, OffsetCommitRequest, OffsetCommitTopic, OffsetDeletePartition,
    OffsetDeleteRequest, OffsetDeleteTopic, OffsetFetchRequest, TopicOutcome,
};
use moldau_wire::{ErrorCode, Request};

use super::{Admin, by_topic, check};
use crate::{Result, TopicPartition};

/// The last version that asks for one group.
const FETCH_VERSION: i16 = 7;
/// The last version that names topics.
const COMMIT_VERSION: i16 = 9;

impl Admin {
    /// Where the group will go on reading. Empty if there is no such group.
    pub async fn committed_offsets(&self, group: &str) -> Result<BTreeMap<TopicPartition, i64>> {
        let request =
            OffsetFetchRequest { group_id: group.into(), topics: None, ..Default::default() };
        let doing = format!("read the offsets of group {group:?}");
        self.retrying(|| async {
            let response = self.ask_coordinator(group, &request, FETCH_VERSION).await?;
            check(response.error_code, &doing, None)?;
            let mut offsets = BTreeMap::new();
            for topic in response.topics {
                for found in topic.partitions {
                    check(found.error_code, &doing, None)?;
                    if found.offset >= 0 {
                        offsets
                            .insert(TopicPartition::new(&*topic.name, found.index), found.offset);
                    }
                }
            }
            Ok(offsets)
        })
        .await
    }

    /// Commits for a group that has no members, and creates the group if need be. Partitions
    /// succeed or fail independently; the error is that of the first to fail.
    pub async fn set_offsets(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, i64>,
    ) -> Result<()> {
        let commits = offsets.iter().map(|(at, &offset)| {
            (at, OffsetCommitPartition { index: at.partition, offset, ..Default::default() })
        });
        let topics = by_topic(commits, |name, partitions| OffsetCommitTopic {
            name,
            partitions,
            ..Default::default()
        });
        let request = OffsetCommitRequest { group_id: group.into(), topics, ..Default::default() };
        self.retrying(|| async {
            let response = self.ask_coordinator(group, &request, COMMIT_VERSION).await?;
            check_each(&response.topics, "set", group)
        })
        .await
    }

    /// Forgets offsets of topics to which no member of the group subscribes.
    pub async fn delete_offsets(&self, group: &str, partitions: &[TopicPartition]) -> Result<()> {
        let asks = partitions.iter().map(|at| (at, OffsetDeletePartition { index: at.partition }));
        let topics = by_topic(asks, |name, partitions| OffsetDeleteTopic { name, partitions });
        let request = OffsetDeleteRequest { group_id: group.into(), topics };
        self.retrying(|| async {
            let response = self.coordinator(group).await?.call(&request).await?;
            check(response.error_code, &format!("delete offsets of group {group:?}"), None)?;
            check_each(&response.topics, "delete", group)
        })
        .await
    }

    async fn ask_coordinator<R: Request>(
        &self,
        group: &str,
        request: &R,
        newest_version: i16,
    ) -> Result<R::Response> {
        let connection = self.coordinator(group).await?;
        let version = connection.version::<R>()?.min(newest_version);
        connection.send_at(request, version, Duration::ZERO).await
    }
}

fn check_each(topics: &[TopicOutcome], verb: &str, group: &str) -> Result<()> {
    for TopicOutcome { name, partitions, .. } in topics {
        for outcome in partitions {
            let doing = format!("{verb} the offset of group {group:?} in {name}-{}", outcome.index);
            let is_in_use = outcome.error_code == ErrorCode::UNKNOWN_MEMBER_ID;
            let detail = is_in_use.then_some("the group has members; stop them first");
            check(outcome.error_code, &doing, detail)?;
        }
    }
    Ok(())
}
