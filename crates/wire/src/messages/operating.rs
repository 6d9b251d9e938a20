//! What an operator asks of Moldau that Kafka's protocol cannot say.

use super::NamedAddress;
use crate::{ErrorCode, wire_structs};

wire_structs! {
    /// Any broker answers from its own metadata, so that this works without a quorum.
    pub struct DescribeHealthRequest {}
    pub struct DescribeHealthResponse {
        error_code: ErrorCode [1..],
        cluster_id: String,
        feature_level: i16,
        /// -1 while the quorum has no leader.
        controller_id: i32 = -1,
        nodes: Vec<NodeHealth>,
        findings: Vec<Finding>,
    }
    pub struct NodeHealth {
        node_id: i32,
        rack: Option<String>,
        listeners: Vec<NamedAddress>,
        is_broker: bool,
        is_voter: bool,
        /// `active`, `stopping` or `fenced`.
        status: String,
        is_cordoned: bool,
        release: String,
        max_feature_level: i16,
        replicas: i32,
        leaders: i32,
    }
    pub struct Finding {
        /// Otherwise it is a weakness that somebody may have chosen.
        is_fault: bool,
        /// A fixed word for scripts, such as `offline` or `under-replicated`.
        kind: String,
        /// A topic's name or a node's id; empty for the whole cluster.
        subject: String,
        /// What is wrong, and what to do about it.
        message: String,
    }

    /// Changes nothing: AlterPartitionReassignments carries the moves out.
    pub struct PlanMovesRequest {
        /// Plans only the moves that empty this broker. With -1, balances the cluster.
        emptied_broker_id: i32 = -1,
    }
    pub struct PlanMovesResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        moves: Vec<PlannedMove>,
    }
    pub struct PlannedMove {
        topic: String,
        index: i32,
        from: Vec<i32>,
        to: Vec<i32>,
    }

    pub struct AlterNodeRequest {
        node_id: i32,
        action: i8,
    }
}

impl AlterNodeRequest {
    /// The broker is given no new replicas.
    pub const CORDON: i8 = 0;
    pub const UNCORDON: i8 = 1;
    pub const ADD_VOTER: i8 = 2;
    pub const REMOVE_VOTER: i8 = 3;
}
