//! OffsetCommit and TxnOffsetCommit.

use moldau_wire::messages::{OffsetCommitPartition, OffsetCommitRequest, OffsetCommitResponse};
use moldau_wire::{ErrorCode, MAX_STRING_BYTES, Uuid};

use super::outcomes::{Outcomes, TopicRef};
use super::{TOPIC_IDS_SINCE, TopicLookup};
use crate::records::{NO_EXPIRY, OffsetCommitValue};
use crate::{Effects, Record, Shard};

/// From this version a missing group is named as such.
const GROUP_ID_NOT_FOUND_SINCE: i16 = 9;
/// From this version TxnOffsetCommit behaves as the newest OffsetCommit does.
const TXN_TOPIC_IDS_SINCE: i16 = 6;
/// The retention time of a request that leaves it to the broker.
const DEFAULT_RETENTION: i64 = -1;

/// A commit to a partition that exists.
struct Commit<'a> {
    topic: TopicRef<'a>,
    topic_id: Uuid,
    partition: &'a OffsetCommitPartition,
}

impl Commit<'_> {
    fn metadata(&self) -> &str {
        self.partition.metadata.as_deref().unwrap_or_default()
    }
}

impl<W> Shard<W> {
    /// OffsetCommit. From version 10 the caller first fills in the name of each topic whose id it
    /// knows, and leaves the others empty.
    pub fn commit_offsets(
        &mut self,
        now: i64,
        waiter: W,
        version: i16,
        request: &OffsetCommitRequest,
        topics: impl TopicLookup,
    ) -> Effects<W> {
        self.begin(now);
        self.commit(waiter, version, None, request, topics)
    }

    /// TxnOffsetCommit, in the shape of an OffsetCommit. The caller appends the records in the
    /// producer's transaction, and they count from its [marker](Self::end_transaction) on.
    pub fn commit_pending_offsets(
        &mut self,
        now: i64,
        waiter: W,
        txn_version: i16,
        producer_id: i64,
        request: &OffsetCommitRequest,
        topics: impl TopicLookup,
    ) -> Effects<W> {
        self.begin(now);
        let version = match txn_version {
            TXN_TOPIC_IDS_SINCE.. => TOPIC_IDS_SINCE,
            _ => GROUP_ID_NOT_FOUND_SINCE - 1,
        };
        self.commit(waiter, version, Some(producer_id), request, topics)
    }

    fn commit(
        &mut self,
        waiter: W,
        version: i16,
        producer_id: Option<i64>,
        request: &OffsetCommitRequest,
        topics: impl TopicLookup,
    ) -> Effects<W> {
        let now = self.cx.now;
        let mut outcomes = Outcomes::default();
        let commits = existing_partitions(version, request, topics, &mut outcomes);

        let max_metadata = self.cx.config.max_offset_metadata_bytes.min(MAX_STRING_BYTES);
        let fits = |commit: &Commit<'_>| commit.metadata().len() <= max_metadata;
        if !commits.is_empty() {
            let written = self
                .admit_commit(version, request, &commits, producer_id.is_some())
                .and_then(|()| {
                    let records =
                        commits.iter().filter(|c| fits(c)).map(|c| record(now, request, c));
                    let batch = self.cx.one_batch(records);
                    for record in batch.map_err(|_| ErrorCode::INVALID_COMMIT_OFFSET_SIZE)? {
                        match producer_id {
                            Some(producer_id) => self.cx.write_pending(producer_id, record),
                            None => self.cx.write(record),
                        }
                    }
                    Ok(())
                });
            for commit in &commits {
                let error = match written {
                    Ok(()) if fits(commit) => ErrorCode::NONE,
                    Ok(()) => ErrorCode::OFFSET_METADATA_TOO_LARGE,
                    Err(error) => error,
                };
                outcomes.add(commit.topic, [commit.partition.index], error);
            }
        }
        self.finish(
            waiter,
            OffsetCommitResponse { topics: outcomes.into_topics(), ..Default::default() },
        )
    }

    fn admit_commit(
        &mut self,
        version: i16,
        request: &OffsetCommitRequest,
        commits: &[Commit<'_>],
        is_transactional: bool,
    ) -> Result<(), ErrorCode> {
        let group_id = request.group_id.as_str();
        if group_id.len() > MAX_STRING_BYTES {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let generation = request.generation_id;
        let instance_id = request.group_instance_id.as_deref();
        if is_transactional
            && generation < 0
            && request.member_id.is_empty()
            && instance_id.is_none()
        {
            // The producer's epoch is all that fences an older client.
            return Ok(());
        }
        if let Some(group) = self.consumers.get(group_id) {
            let partitions = commits.iter().map(|it| (it.topic_id, it.partition.index));
            return group.admit_commit(&self.cx, version, is_transactional, request, partitions);
        }
        let verdict = self.classic.update(group_id, |group| {
            group.admit_commit(
                &self.cx,
                &request.member_id,
                instance_id,
                generation,
                is_transactional,
            )
        });
        match verdict {
            Some(verdict) => verdict,
            // A consumer that picks its own partitions. Its first offset creates the group.
            None if generation < 0 => Ok(()),
            None if self.cx.store().group(group_id).is_some() => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            None if version >= GROUP_ID_NOT_FOUND_SINCE => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            None => Err(ErrorCode::ILLEGAL_GENERATION),
        }
    }
}

/// Returns the commits to partitions that exist, and refuses the others in `outcomes`.
fn existing_partitions<'a>(
    version: i16,
    request: &'a OffsetCommitRequest,
    topics: impl TopicLookup,
    outcomes: &mut Outcomes<'a>,
) -> Vec<Commit<'a>> {
    let mut commits = Vec::new();
    for asked in &request.topics {
        let topic = (asked.name.as_str(), asked.topic_id);
        let by_id = version >= TOPIC_IDS_SINCE;
        let Some(info) = topics(&asked.name).filter(|info| !by_id || info.id == asked.topic_id)
        else {
            let error = if by_id {
                ErrorCode::UNKNOWN_TOPIC_ID
            } else {
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            };
            outcomes.add(topic, asked.partitions.iter().map(|p| p.index), error);
            continue;
        };
        for partition in &asked.partitions {
            let index = partition.index;
            if (0..info.partitions).contains(&index) {
                commits.push(Commit { topic, topic_id: info.id, partition });
            } else {
                outcomes.add(topic, [index], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            }
        }
    }
    commits
}

fn record(now: i64, request: &OffsetCommitRequest, commit: &Commit<'_>) -> Record {
    let value = OffsetCommitValue {
        offset: commit.partition.offset,
        leader_epoch: commit.partition.leader_epoch,
        metadata: commit.metadata().to_owned(),
        commit_timestamp: now,
        expire_timestamp: match request.retention_time_ms {
            DEFAULT_RETENTION => NO_EXPIRY,
            retention => now.saturating_add(retention).max(0),
        },
        topic_id: commit.topic_id,
    };
    Record::offset(&request.group_id, commit.topic.0, commit.partition.index, Some(&value))
}
