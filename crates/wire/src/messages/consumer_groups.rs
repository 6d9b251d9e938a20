//! Groups whose partitions the broker assigns (KIP-848), and the history of any group.

use super::OPERATIONS_NOT_REQUESTED;
use crate::{ErrorCode, Uuid, wire_structs};

wire_structs! {
    /// What is null is as it was.
    pub struct ConsumerGroupHeartbeatRequest {
        group_id: String,
        member_id: String,
        member_epoch: i32,
        instance_id: Option<String>,
        rack_id: Option<String>,
        rebalance_timeout_ms: i32 = -1,
        subscribed_topics: Option<Vec<String>>,
        subscribed_regex: Option<String> [1..],
        assignor: Option<String>,
        owned: Option<Vec<TopicIdIndexes>>,
    }
    pub struct TopicIdIndexes {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }
    pub struct ConsumerGroupHeartbeatResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        member_id: Option<String>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        assignment: Option<HeartbeatAssignment>,
    }
    pub struct HeartbeatAssignment {
        topics: Vec<TopicIdIndexes>,
    }

    pub struct ConsumerGroupDescribeRequest {
        group_ids: Vec<String>,
        include_authorized_operations: bool,
    }
    pub struct ConsumerGroupDescribeResponse {
        throttle_time_ms: i32,
        groups: Vec<DescribedConsumerGroup>,
    }
    pub struct DescribedConsumerGroup {
        error_code: ErrorCode,
        error_message: Option<String>,
        group_id: String,
        group_state: String,
        group_epoch: i32,
        assignment_epoch: i32,
        assignor: String,
        members: Vec<DescribedConsumer>,
        authorized_operations: i32 = OPERATIONS_NOT_REQUESTED,
    }
    pub struct DescribedConsumer {
        member_id: String,
        instance_id: Option<String>,
        rack_id: Option<String>,
        member_epoch: i32,
        client_id: String,
        client_host: String,
        subscribed_topics: Vec<String>,
        subscribed_regex: Option<String>,
        assignment: DescribedAssignment,
        target_assignment: DescribedAssignment,
        /// 0 for a member that speaks the classic protocol, and 1 for any other.
        member_type: i8 [1..] = -1,
    }
    pub struct DescribedAssignment {
        topics: Vec<AssignedTopic>,
    }
    pub struct AssignedTopic {
        topic_id: Uuid,
        name: String,
        partitions: Vec<i32>,
    }

    /// Moldau's own. The group's coordinator answers.
    pub struct DescribeRebalancesRequest {
        group_id: String,
    }
    pub struct DescribeRebalancesResponse {
        error_code: ErrorCode,
        /// Oldest first.
        rebalances: Vec<Rebalance>,
    }
    pub struct Rebalance {
        started_at_ms: i64,
        /// -1 while it goes on.
        duration_ms: i64 = -1,
        /// The generation or group epoch that it led to.
        epoch: i32,
        /// How many the group had at its end.
        members: i32,
        /// Of the member that set it off; empty if none did.
        member_id: String,
        client_id: String,
        /// A fixed word, such as `joined` or `session-timeout`.
        cause: String,
        /// For people; it includes the reason that the client gave.
        detail: String,
    }
}

/// The special values of `member_epoch`.
impl ConsumerGroupHeartbeatRequest {
    pub const JOIN: i32 = 0;
    pub const LEAVE: i32 = -1;
    /// A static member that means to come back.
    pub const STEP_OUT: i32 = -2;
}
