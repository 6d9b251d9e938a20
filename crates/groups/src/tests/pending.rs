//! Offsets that wait for their transaction, while the coordinator tidies up.

use moldau_wire::Uuid;
use moldau_wire::messages::{
    GroupOffsets, OffsetCommitPartition, OffsetCommitRequest, OffsetCommitTopic, OffsetFetchGroup,
};

use crate::{Config, Shard, TopicInfo, TopicLookup};

const PRODUCER: i64 = 7;

fn topic(id: u128) -> impl TopicLookup {
    move |_: &str| Some(TopicInfo { id: Uuid::from_u128(id), partitions: 1 })
}

fn request(offset: i64) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitPartition { offset, ..Default::default() }];
    let topics = vec![OffsetCommitTopic { name: "t".into(), partitions, ..Default::default() }];
    OffsetCommitRequest { group_id: "g".into(), generation_id: -1, topics, ..Default::default() }
}

/// Offset 1 is committed to topic 1, and offset 2 is pending for the topic with `id`.
fn with_pending_offset(id: u128) -> Shard<()> {
    let mut shard = Shard::new(Config::default(), 0);
    shard.loaded(0);
    _ = shard.commit_offsets(0, (), 8, &request(1), topic(1));
    _ = shard.commit_pending_offsets(0, (), 5, PRODUCER, &request(2), topic(id));
    shard
}

fn committed(shard: &Shard<()>, id: u128) -> Vec<i64> {
    let all = OffsetFetchGroup { group_id: "g".into(), topics: None, ..Default::default() };
    let ((), reply) = shard.fetch_offsets((), 8, &all, true, topic(id)).replies.remove(0);
    let topics = GroupOffsets::try_from(reply).unwrap().topics;
    topics.iter().flat_map(|it| &it.partitions).map(|it| it.offset).collect()
}

#[test]
fn an_offset_that_expires_does_not_take_a_pending_one_along() {
    let mut shard = with_pending_offset(1);
    _ = shard.tick(Config::default().offsets_retention_ms);
    shard.end_transaction(PRODUCER, true);
    assert_eq!(committed(&shard, 1), [2]);
}

#[test]
fn nor_does_the_offset_of_a_deleted_namesake() {
    let mut shard = with_pending_offset(2);
    _ = shard.topics_deleted(topic(2));
    shard.end_transaction(PRODUCER, true);
    assert_eq!(committed(&shard, 2), [2]);
}
