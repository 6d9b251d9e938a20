//! What a client asks first: versions, brokers, leaders and coordinators.

use super::OPERATIONS_NOT_REQUESTED;
use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    pub struct ApiVersionsRequest {
        client_software_name: String [3..],
        client_software_version: String [3..],
        cluster_id: Option<String> [5..],
        node_id: i32 [5..] = -1,
    }
    pub struct ApiVersionsResponse {
        error_code: ErrorCode,
        api_keys: Vec<ApiVersionRange>,
        throttle_time_ms: i32 [1..],
        supported_features: Vec<SupportedFeature> [3.., tag 0],
        finalized_features_epoch: i64 [3.., tag 1] = -1,
        finalized_features: Vec<FinalizedFeature> [3.., tag 2],
        zk_migration_ready: bool [3.., tag 3],
    }
    pub struct ApiVersionRange {
        api_key: i16,
        min_version: i16,
        max_version: i16,
    }
    pub struct SupportedFeature {
        name: String,
        min_version: i16,
        max_version: i16,
    }
    pub struct FinalizedFeature {
        name: String,
        max_version_level: i16,
        min_version_level: i16,
    }

    pub struct MetadataRequest {
        topics: Option<Vec<MetadataRequestTopic>> [0.., null 1..],
        allow_auto_topic_creation: bool [4..] = true,
        include_cluster_authorized_operations: bool [8..=10],
        include_topic_authorized_operations: bool [8..],
    }
    pub struct MetadataRequestTopic {
        topic_id: Uuid [10..],
        name: Option<String> [0.., null 10..],
    }
    pub struct MetadataResponse {
        throttle_time_ms: i32 [3..],
        brokers: Vec<MetadataBroker>,
        cluster_id: Option<String> [2..],
        controller_id: i32 [1..] = -1,
        topics: Vec<MetadataTopic>,
        cluster_authorized_operations: i32 [8..=10] = OPERATIONS_NOT_REQUESTED,
        error_code: ErrorCode [13..],
    }
    pub struct MetadataBroker {
        node_id: i32,
        host: String,
        port: i32,
        rack: Option<String> [1..],
    }
    pub struct MetadataTopic {
        error_code: ErrorCode,
        name: Option<String> [0.., null 12..],
        topic_id: Uuid [10..],
        is_internal: bool [1..],
        partitions: Vec<MetadataPartition>,
        authorized_operations: i32 [8..] = OPERATIONS_NOT_REQUESTED,
    }
    pub struct MetadataPartition {
        error_code: ErrorCode,
        index: i32,
        leader_id: i32,
        leader_epoch: i32 [7..] = -1,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        offline_replicas: Vec<i32> [5..],
    }

    pub struct DescribeClusterRequest {
        include_cluster_authorized_operations: bool,
        endpoint_type: i8 [1..] = 1,
        include_fenced_brokers: bool [2..],
    }
    pub struct DescribeClusterResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        endpoint_type: i8 [1..] = 1,
        cluster_id: String,
        controller_id: i32 = -1,
        brokers: Vec<DescribedBroker>,
        cluster_authorized_operations: i32 = OPERATIONS_NOT_REQUESTED,
    }
    pub struct DescribedBroker {
        broker_id: i32,
        host: String,
        port: i32,
        rack: Option<String>,
        is_fenced: bool [2..],
    }

    pub struct FindCoordinatorRequest {
        key: String [0..=3],
        key_type: i8 [1..],
        keys: Vec<String> [4..],
    }
    pub struct FindCoordinatorResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..=3],
        error_message: Option<String> [1..=3],
        node_id: i32 [0..=3],
        host: String [0..=3],
        port: i32 [0..=3],
        coordinators: Vec<Coordinator> [4..],
    }
    pub struct Coordinator {
        key: String,
        node_id: i32,
        host: String,
        port: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
