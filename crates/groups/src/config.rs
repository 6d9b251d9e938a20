//! The coordinator's settings.

use crate::Assignor;

/// Limits and delays of a [`Shard`](crate::Shard). The defaults are Kafka's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// `group.min.session.timeout.ms`
    pub min_session_timeout_ms: i32,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout_ms: i32,
    /// `group.max.size`
    pub max_group_size: usize,
    /// `group.consumer.max.size`
    pub max_consumer_group_size: usize,
    /// `group.consumer.assignors`
    pub assignors: Vec<Assignor>,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay_ms: i64,
    /// `offset.metadata.max.bytes`
    pub max_offset_metadata_bytes: usize,
    /// `offsets.retention.minutes`, in milliseconds.
    pub offsets_retention_ms: i64,
    /// `offsets.retention.check.interval.ms`
    pub offsets_retention_check_interval_ms: i64,
    /// The most that one commit or one generation may write, as an uncompressed batch.
    ///
    /// A larger one is refused up front, since a failed write costs every group of the shard a
    /// reload.
    pub max_batch_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            min_session_timeout_ms: 6_000,
            max_session_timeout_ms: 30 * 60_000,
            max_group_size: i32::MAX as usize,
            max_consumer_group_size: i32::MAX as usize,
            assignors: vec![Assignor::Uniform, Assignor::Range],
            initial_rebalance_delay_ms: 3_000,
            max_offset_metadata_bytes: 4096,
            offsets_retention_ms: 7 * 24 * 60 * 60_000,
            offsets_retention_check_interval_ms: 10 * 60_000,
            max_batch_bytes: 1_048_588,
        }
    }
}
