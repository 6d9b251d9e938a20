//! Questions to a partition's leader, and trimming its log.

use crate::{ErrorCode, wire_structs};

wire_structs! {
    pub struct TopicPartitions {
        name: String,
        partitions: Vec<i32>,
    }

    pub struct ListOffsetsRequest {
        replica_id: i32,
        isolation_level: i8 [2..],
        topics: Vec<ListOffsetsTopic>,
        timeout_ms: i32 [10..],
    }
    pub struct ListOffsetsTopic {
        name: String,
        partitions: Vec<ListOffsetsPartition>,
    }
    pub struct ListOffsetsPartition {
        index: i32,
        current_leader_epoch: i32 [4..] = -1,
        timestamp: i64,
    }
    pub struct ListOffsetsResponse {
        throttle_time_ms: i32 [2..],
        topics: Vec<ListedOffsetsTopic>,
    }
    pub struct ListedOffsetsTopic {
        name: String,
        partitions: Vec<ListedOffset>,
    }
    pub struct ListedOffset {
        index: i32,
        error_code: ErrorCode,
        timestamp: i64 = -1,
        offset: i64 = -1,
        leader_epoch: i32 [4..] = -1,
    }

    pub struct OffsetForLeaderEpochRequest {
        replica_id: i32 [3..] = -2,
        topics: Vec<LeaderEpochTopic>,
    }
    pub struct LeaderEpochTopic {
        name: String,
        partitions: Vec<LeaderEpochPartition>,
    }
    pub struct LeaderEpochPartition {
        index: i32,
        current_leader_epoch: i32 = -1,
        leader_epoch: i32,
    }
    pub struct OffsetForLeaderEpochResponse {
        throttle_time_ms: i32,
        topics: Vec<EpochEndTopic>,
    }
    pub struct EpochEndTopic {
        name: String,
        partitions: Vec<EpochEnd>,
    }
    pub struct EpochEnd {
        error_code: ErrorCode,
        index: i32,
        leader_epoch: i32 = -1,
        end_offset: i64 = -1,
    }

    pub struct DeleteRecordsRequest {
        topics: Vec<DeleteRecordsTopic>,
        timeout_ms: i32,
    }
    pub struct DeleteRecordsTopic {
        name: String,
        partitions: Vec<DeleteRecordsPartition>,
    }
    pub struct DeleteRecordsPartition {
        index: i32,
        offset: i64,
    }
    pub struct DeleteRecordsResponse {
        throttle_time_ms: i32,
        topics: Vec<TrimmedTopic>,
    }
    pub struct TrimmedTopic {
        name: String,
        partitions: Vec<TrimmedPartition>,
    }
    pub struct TrimmedPartition {
        index: i32,
        low_watermark: i64,
        error_code: ErrorCode,
    }

    pub struct DescribeProducersRequest {
        topics: Vec<TopicPartitions>,
    }
    pub struct DescribeProducersResponse {
        throttle_time_ms: i32,
        topics: Vec<TopicProducers>,
    }
    pub struct TopicProducers {
        name: String,
        partitions: Vec<PartitionProducers>,
    }
    pub struct PartitionProducers {
        index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        active_producers: Vec<ActiveProducer>,
    }
    pub struct ActiveProducer {
        producer_id: i64,
        producer_epoch: i32,
        last_sequence: i32 = -1,
        last_timestamp: i64 = -1,
        coordinator_epoch: i32,
        current_txn_start_offset: i64 = -1,
    }

    pub struct DescribeLogDirsRequest {
        topics: Option<Vec<TopicPartitions>>,
    }
    pub struct DescribeLogDirsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [3..],
        results: Vec<LogDir>,
    }
    pub struct LogDir {
        error_code: ErrorCode,
        path: String,
        topics: Vec<LogDirTopic>,
        total_bytes: i64 [4..] = -1,
        usable_bytes: i64 [4..] = -1,
        is_cordoned: bool [5..],
    }
    pub struct LogDirTopic {
        name: String,
        partitions: Vec<LogDirPartition>,
    }
    pub struct LogDirPartition {
        index: i32,
        size: i64,
        offset_lag: i64,
        is_future: bool,
    }
}

/// The timestamps below zero, which ask for a position and not for a time.
impl ListOffsetsPartition {
    pub const LATEST: i64 = -1;
    pub const EARLIEST: i64 = -2;
    pub const MAX_TIMESTAMP: i64 = -3;
    pub const EARLIEST_LOCAL: i64 = -4;
    pub const LATEST_TIERED: i64 = -5;
    pub const EARLIEST_PENDING_UPLOAD: i64 = -6;
}
