//! Writing records.

use crate::{ErrorCode, Records, Uuid, wire_structs};

wire_structs! {
    pub struct ProduceRequest {
        transactional_id: Option<String>,
        acks: i16,
        timeout_ms: i32,
        topics: Vec<ProduceTopic>,
    }
    pub struct ProduceTopic {
        name: String [0..=12],
        topic_id: Uuid [13..],
        partitions: Vec<ProducePartition>,
    }
    pub struct ProducePartition {
        index: i32,
        records: Option<Records>,
    }

    pub struct ProduceResponse {
        topics: Vec<ProducedTopic>,
        throttle_time_ms: i32,
        node_endpoints: Vec<NodeEndpoint> [10.., tag 0],
    }
    pub struct ProducedTopic {
        name: String [0..=12],
        topic_id: Uuid [13..],
        partitions: Vec<ProducedPartition>,
    }
    pub struct ProducedPartition {
        index: i32,
        error_code: ErrorCode,
        base_offset: i64,
        log_append_time_ms: i64 = -1,
        log_start_offset: i64 [5..] = -1,
        record_errors: Vec<RecordError> [8..],
        error_message: Option<String> [8..],
        current_leader: CurrentLeader [10.., tag 0],
    }
    pub struct RecordError {
        batch_index: i32,
        message: Option<String>,
    }
    pub struct CurrentLeader {
        leader_id: i32 = -1,
        leader_epoch: i32 = -1,
    }
    pub struct NodeEndpoint {
        node_id: i32,
        host: String,
        port: i32,
        rack: Option<String>,
    }

    pub struct InitProducerIdRequest {
        transactional_id: Option<String>,
        transaction_timeout_ms: i32,
        producer_id: i64 [3..] = -1,
        producer_epoch: i16 [3..] = -1,
    }
    pub struct InitProducerIdResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: i64 = -1,
        producer_epoch: i16,
    }
}
