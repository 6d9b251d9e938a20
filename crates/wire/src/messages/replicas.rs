//! Moving leaders and replicas, and looking at the quorum.

use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    pub struct ElectLeadersRequest {
        election_type: i8 [1..],
        /// Null for every partition.
        topics: Option<Vec<TopicIndexes>>,
        timeout_ms: i32 = 60_000,
    }
    pub struct TopicIndexes {
        name: String,
        partitions: Vec<i32>,
    }
    pub struct ElectLeadersResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [1..],
        topics: Vec<TopicResults>,
    }
    pub struct TopicResults {
        name: String,
        partitions: Vec<PartitionResult>,
    }
    pub struct PartitionResult {
        index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }

    pub struct AlterPartitionReassignmentsRequest {
        timeout_ms: i32 = 60_000,
        allow_replication_factor_change: bool [1..] = true,
        topics: Vec<TopicToReassign>,
    }
    pub struct TopicToReassign {
        name: String,
        partitions: Vec<PartitionToReassign>,
    }
    pub struct PartitionToReassign {
        index: i32,
        /// Null cancels the reassignment that is under way.
        replicas: Option<Vec<i32>>,
    }
    pub struct AlterPartitionReassignmentsResponse {
        throttle_time_ms: i32,
        allow_replication_factor_change: bool [1..] = true,
        error_code: ErrorCode,
        error_message: Option<String>,
        topics: Vec<TopicResults>,
    }

    pub struct ListPartitionReassignmentsRequest {
        timeout_ms: i32 = 60_000,
        topics: Option<Vec<TopicIndexes>>,
    }
    pub struct ListPartitionReassignmentsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        topics: Vec<ReassigningTopic>,
    }
    pub struct ReassigningTopic {
        name: String,
        partitions: Vec<ReassigningPartition>,
    }
    pub struct ReassigningPartition {
        index: i32,
        replicas: Vec<i32>,
        adding_replicas: Vec<i32>,
        removing_replicas: Vec<i32>,
    }

    pub struct DescribeQuorumRequest {
        topics: Vec<QuorumTopic>,
    }
    pub struct QuorumTopic {
        name: String,
        partitions: Vec<QuorumPartition>,
    }
    pub struct QuorumPartition {
        index: i32,
    }
    pub struct DescribeQuorumResponse {
        error_code: ErrorCode,
        error_message: Option<String> [2..],
        topics: Vec<DescribedQuorumTopic>,
        nodes: Vec<QuorumNode> [2..],
    }
    pub struct DescribedQuorumTopic {
        name: String,
        partitions: Vec<DescribedQuorum>,
    }
    pub struct DescribedQuorum {
        index: i32,
        error_code: ErrorCode,
        error_message: Option<String> [2..],
        leader_id: i32,
        leader_epoch: i32,
        high_watermark: i64,
        voters: Vec<QuorumReplica>,
        observers: Vec<QuorumReplica>,
    }
    pub struct QuorumReplica {
        replica_id: i32,
        directory_id: Uuid [2..],
        log_end_offset: i64,
        last_fetch_timestamp: i64 [1..] = -1,
        last_caught_up_timestamp: i64 [1..] = -1,
    }
    pub struct QuorumNode {
        node_id: i32,
        listeners: Vec<NamedAddress>,
    }
    pub struct NamedAddress {
        name: String,
        host: String,
        port: u16,
    }

    pub struct UnregisterBrokerRequest {
        broker_id: i32,
    }
    pub struct OutcomeResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}

impl ElectLeadersRequest {
    pub const PREFERRED: i8 = 0;
    pub const UNCLEAN: i8 = 1;
}

impl DescribeQuorumRequest {
    /// Kafka's name for its metadata log, whose only partition is 0.
    pub const TOPIC: &str = "__cluster_metadata";
}
