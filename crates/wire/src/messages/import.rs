//! Appending another cluster's batches at the offsets that they have there.

use bytes::Bytes;

use crate::{ErrorCode, wire_structs};

wire_structs! {
    /// For a partition's leader, while the topic has a `migration.source`. It can be repeated.
    pub struct ImportRecordsRequest {
        topic: String,
        partition: i32,
        timeout_ms: i32,
        /// Whole batches, markers among them. Those that the log has are passed over.
        records: Bytes,
        /// The log is to end no earlier, though the records before that are gone.
        end_offset: i64,
        /// And to start no earlier.
        start_offset: i64,
    }
    pub struct ImportRecordsResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// All before it is committed.
        end_offset: i64,
    }
}
