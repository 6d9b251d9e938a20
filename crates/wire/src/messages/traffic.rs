//! Who has sent and fetched how much, and how much there is to read.

use std::ops::AddAssign;

use super::PartitionId;
use crate::{ErrorCode, wire_structs};

wire_structs! {
    /// Each broker answers for itself, from memory.
    pub struct DescribeTrafficRequest {
        /// How far to look back from now.
        span_ms: i64,
        /// The wanted length of a step of the history, or 0 for totals alone.
        step_ms: i64,
    }
    pub struct DescribeTrafficResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// Somewhat earlier than asked, or later if the broker does not remember as much.
        start_ms: i64,
        end_ms: i64,
        /// What was asked, rounded up to steps that the broker keeps.
        step_ms: i64,
        clients: Vec<TrafficRow>,
        topics: Vec<TrafficRow>,
        /// What each client has produced to each topic, without a history.
        writes: Vec<TrafficRow>,
    }
    pub struct TrafficRow {
        /// A client id or a topic. Null in the row for all that are not busy enough to be named.
        name: Option<String>,
        /// A client's user, without `User:`. Otherwise empty.
        user: String,
        /// In a row of `writes`. Otherwise empty.
        topic: String,
        total: TrafficCounts,
        /// Oldest first, without the steps in which nothing happened.
        history: Vec<TrafficStep>,
    }
    pub struct TrafficStep {
        /// A multiple of the step's length, so that the steps of all brokers line up.
        start_ms: i64,
        counts: TrafficCounts,
    }
    #[derive(Copy)]
    pub struct TrafficCounts {
        /// For a topic: each batch appended, and each read of a partition that found records.
        requests: i64,
        produced_bytes: i64,
        produced_records: i64,
        fetched_bytes: i64,
        /// Partitions that failed in a Produce or a Fetch. Not counted for topics.
        errors: i64,
        /// A client's Produce requests, and the time from the start of each to its reply.
        produce_requests: i64,
        produce_micros: i64,
    }

    /// A group's coordinator asks a leader where logs start and end, to tell the group's lag.
    pub struct ReadBoundsRequest {
        partitions: Vec<PartitionId>,
    }
    pub struct ReadBoundsResponse {
        /// Without the partitions for which this broker cannot speak.
        partitions: Vec<LogBounds>,
    }
    #[derive(Copy)]
    pub struct LogBounds {
        partition: PartitionId,
        start_offset: i64,
        high_watermark: i64,
    }
}

impl AddAssign for TrafficCounts {
    fn add_assign(&mut self, more: Self) {
        self.requests = self.requests.saturating_add(more.requests);
        self.produced_bytes = self.produced_bytes.saturating_add(more.produced_bytes);
        self.produced_records = self.produced_records.saturating_add(more.produced_records);
        self.fetched_bytes = self.fetched_bytes.saturating_add(more.fetched_bytes);
        self.errors = self.errors.saturating_add(more.errors);
        self.produce_requests = self.produce_requests.saturating_add(more.produce_requests);
        self.produce_micros = self.produce_micros.saturating_add(more.produce_micros);
    }
}
