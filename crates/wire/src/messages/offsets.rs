//! A group's committed offsets.

use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    pub struct OffsetCommitRequest {
        group_id: String,
        generation_id: i32 = -1,
        member_id: String,
        group_instance_id: Option<String> [7..],
        retention_time_ms: i64 [2..=4] = -1,
        topics: Vec<OffsetCommitTopic>,
    }
    pub struct OffsetCommitTopic {
        name: String [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitPartition>,
    }
    pub struct OffsetCommitPartition {
        index: i32,
        offset: i64,
        leader_epoch: i32 [6..] = -1,
        metadata: Option<String>,
    }
    pub struct OffsetCommitResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<TopicOutcome>,
    }
    pub struct TopicOutcome {
        name: String [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<PartitionOutcome>,
    }
    pub struct PartitionOutcome {
        index: i32,
        error_code: ErrorCode,
    }

    pub struct OffsetFetchRequest {
        group_id: String [0..=7],
        topics: Option<Vec<OffsetFetchTopic>> [0..=7, null 2..],
        groups: Vec<OffsetFetchGroup> [8..],
        require_stable: bool [7..],
    }
    pub struct OffsetFetchGroup {
        group_id: String,
        member_id: Option<String> [9..],
        member_epoch: i32 [9..] = -1,
        topics: Option<Vec<OffsetFetchTopic>>,
    }
    pub struct OffsetFetchTopic {
        name: String [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<i32>,
    }
    pub struct OffsetFetchResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<TopicOffsets> [0..=7],
        error_code: ErrorCode [2..=7],
        groups: Vec<GroupOffsets> [8..],
    }
    pub struct GroupOffsets {
        group_id: String,
        topics: Vec<TopicOffsets>,
        error_code: ErrorCode,
    }
    pub struct TopicOffsets {
        name: String [0..=9],
        topic_id: Uuid [10..],
        partitions: Vec<PartitionOffset>,
    }
    pub struct PartitionOffset {
        index: i32,
        offset: i64,
        leader_epoch: i32 [5..] = -1,
        metadata: Option<String>,
        error_code: ErrorCode,
    }

    pub struct OffsetDeleteRequest {
        group_id: String,
        topics: Vec<OffsetDeleteTopic>,
    }
    pub struct OffsetDeleteTopic {
        name: String,
        partitions: Vec<OffsetDeletePartition>,
    }
    pub struct OffsetDeletePartition {
        index: i32,
    }
    pub struct OffsetDeleteResponse {
        error_code: ErrorCode,
        throttle_time_ms: i32,
        topics: Vec<TopicOutcome>,
    }
}
