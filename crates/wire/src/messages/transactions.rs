//! Transactions: enrolling partitions, ending, and looking at them.

use super::{PartitionOutcome, TopicIndexes};
use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    pub struct AddPartitionsToTxnRequest {
        /// Kafka's brokers send these versions to each other.
        transactions: Vec<TxnPartitions> [4..],
        transactional_id: String [0..=3],
        producer_id: i64 [0..=3],
        producer_epoch: i16 [0..=3],
        topics: Vec<TopicIndexes> [0..=3],
    }
    pub struct TxnPartitions {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        /// Only asks whether they are in the transaction.
        verify_only: bool,
        topics: Vec<TopicIndexes>,
    }
    pub struct AddPartitionsToTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [4..],
        transactions: Vec<TxnOutcome> [4..],
        topics: Vec<TxnTopicOutcome> [0..=3],
    }
    pub struct TxnOutcome {
        transactional_id: String,
        topics: Vec<TxnTopicOutcome>,
    }
    pub struct TxnTopicOutcome {
        name: String,
        partitions: Vec<PartitionOutcome>,
    }

    pub struct AddOffsetsToTxnRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        group_id: String,
    }
    pub struct AddOffsetsToTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }

    pub struct EndTxnRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        is_commit: bool,
    }
    pub struct EndTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        /// For the next transaction.
        producer_id: i64 [5..] = -1,
        producer_epoch: i16 [5..] = -1,
    }

    pub struct WriteTxnMarkersRequest {
        markers: Vec<TxnMarker>,
    }
    pub struct TxnMarker {
        producer_id: i64,
        producer_epoch: i16,
        is_commit: bool,
        topics: Vec<TopicIndexes>,
        coordinator_epoch: i32,
        transaction_version: i8 [2..],
    }
    pub struct WriteTxnMarkersResponse {
        markers: Vec<TxnMarkerOutcome>,
    }
    pub struct TxnMarkerOutcome {
        producer_id: i64,
        topics: Vec<TxnTopicOutcome>,
    }

    pub struct TxnOffsetCommitRequest {
        transactional_id: String,
        group_id: String,
        producer_id: i64,
        producer_epoch: i16,
        generation_id: i32 [3..] = -1,
        member_id: String [3..],
        group_instance_id: Option<String> [3..],
        topics: Vec<TxnOffsetCommitTopic>,
    }
    pub struct TxnOffsetCommitTopic {
        name: String [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitPartition>,
    }
    pub struct TxnOffsetCommitPartition {
        index: i32,
        offset: i64,
        leader_epoch: i32 [2..] = -1,
        metadata: Option<String>,
    }
    pub struct TxnOffsetCommitResponse {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetOutcome>,
    }
    pub struct TxnOffsetOutcome {
        name: String [0..=5],
        topic_id: Uuid [6..],
        partitions: Vec<PartitionOutcome>,
    }

    pub struct DescribeTransactionsRequest {
        transactional_ids: Vec<String>,
    }
    pub struct DescribeTransactionsResponse {
        throttle_time_ms: i32,
        transactions: Vec<DescribedTransaction>,
    }
    pub struct DescribedTransaction {
        error_code: ErrorCode,
        transactional_id: String,
        state: String,
        timeout_ms: i32,
        start_time_ms: i64,
        producer_id: i64,
        producer_epoch: i16,
        topics: Vec<TopicIndexes>,
    }

    pub struct ListTransactionsRequest {
        states_filter: Vec<String>,
        producer_ids_filter: Vec<i64>,
        /// Only those that began longer ago than this.
        duration_filter_ms: i64 [1..] = -1,
        transactional_id_pattern: Option<String> [2..],
    }
    pub struct ListTransactionsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        unknown_states: Vec<String>,
        transactions: Vec<ListedTransaction>,
    }
    pub struct ListedTransaction {
        transactional_id: String,
        producer_id: i64,
        state: String,
    }
}
