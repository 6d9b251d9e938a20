//! Creating, growing, describing and deleting topics.

use super::{ConfigValue, OPERATIONS_NOT_REQUESTED};
use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    pub struct CreateTopicsRequest {
        topics: Vec<NewTopic>,
        timeout_ms: i32 = 60_000,
        validate_only: bool,
    }
    pub struct NewTopic {
        name: String,
        num_partitions: i32,
        replication_factor: i16,
        assignments: Vec<ReplicaAssignment>,
        configs: Vec<ConfigValue>,
    }
    pub struct ReplicaAssignment {
        index: i32,
        broker_ids: Vec<i32>,
    }
    pub struct CreateTopicsResponse {
        throttle_time_ms: i32,
        topics: Vec<CreatedTopic>,
    }
    pub struct CreatedTopic {
        name: String,
        topic_id: Uuid [7..],
        error_code: ErrorCode,
        error_message: Option<String>,
        topic_config_error_code: ErrorCode [5.., tag 0],
        num_partitions: i32 [5..] = -1,
        replication_factor: i16 [5..] = -1,
        configs: Option<Vec<CreatedTopicConfig>> [5..],
    }
    pub struct CreatedTopicConfig {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
    }

    pub struct DeleteTopicsRequest {
        topics: Vec<TopicToDelete> [6..],
        topic_names: Vec<String> [0..=5],
        timeout_ms: i32,
    }
    pub struct TopicToDelete {
        name: Option<String>,
        topic_id: Uuid,
    }
    pub struct DeleteTopicsResponse {
        throttle_time_ms: i32,
        topics: Vec<DeletedTopic>,
    }
    pub struct DeletedTopic {
        name: Option<String> [0.., null 6..],
        topic_id: Uuid [6..],
        error_code: ErrorCode,
        error_message: Option<String> [5..],
    }

    pub struct CreatePartitionsRequest {
        topics: Vec<TopicToGrow>,
        timeout_ms: i32,
        validate_only: bool,
    }
    pub struct TopicToGrow {
        name: String,
        count: i32,
        assignments: Option<Vec<NewPartitionAssignment>>,
    }
    pub struct NewPartitionAssignment {
        broker_ids: Vec<i32>,
    }
    pub struct CreatePartitionsResponse {
        throttle_time_ms: i32,
        results: Vec<GrownTopic>,
    }
    pub struct GrownTopic {
        name: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }

    pub struct DescribeTopicPartitionsRequest {
        topics: Vec<TopicToDescribe>,
        response_partition_limit: i32 = 2000,
        cursor: Option<Cursor>,
    }
    pub struct TopicToDescribe {
        name: String,
    }
    pub struct Cursor {
        topic_name: String,
        partition_index: i32,
    }
    pub struct DescribeTopicPartitionsResponse {
        throttle_time_ms: i32,
        topics: Vec<DescribedTopic>,
        next_cursor: Option<Cursor>,
    }
    pub struct DescribedTopic {
        error_code: ErrorCode,
        name: Option<String>,
        topic_id: Uuid,
        is_internal: bool,
        partitions: Vec<DescribedPartition>,
        authorized_operations: i32 = OPERATIONS_NOT_REQUESTED,
    }
    pub struct DescribedPartition {
        error_code: ErrorCode,
        index: i32,
        leader_id: i32,
        leader_epoch: i32 = -1,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        eligible_leader_replicas: Option<Vec<i32>>,
        last_known_elr: Option<Vec<i32>>,
        offline_replicas: Vec<i32>,
    }
}
