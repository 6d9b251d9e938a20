//! What Moldau's nodes say to each other.

use bytes::Bytes;

use super::{NamedAddress, TopicIndexes, TxnPartitions};
use crate::batch::Marker;
use crate::{ErrorCode, Records, Uuid, wire_structs};

wire_structs! {
    /// A message of the metadata quorum, in the quorum's own encoding.
    pub struct RaftRequest {
        message: Bytes,
    }
    pub struct RaftResponse {
        message: Bytes,
    }

    /// How a node that is starting finds the quorum, or learns that there is none yet.
    pub struct FindQuorumRequest {}
    pub struct FindQuorumResponse {
        node_id: i32,
        voter_id: Uuid,
        /// The node has never been part of a cluster.
        is_blank: bool,
        cluster_id: Option<String>,
        leader_addresses: Vec<String>,
    }

    /// Carries a request to the active controller. The four requests below travel only so.
    pub struct AskControllerRequest {
        /// Null from a node that has not joined yet.
        cluster_id: Option<String>,
        /// A whole request, without its size.
        frame: Bytes,
    }
    pub struct AskControllerResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// The reply is true of the metadata from this index of its log on.
        index: i64,
        frame: Bytes,
    }

    pub struct RegisterNodeRequest {
        node_id: i32,
        /// Random for each run of the process, so that a repeated request is known as one.
        incarnation_id: Uuid,
        directory_id: Uuid,
        voter_id: Uuid,
        /// The node's copy of the metadata log is not blank.
        has_metadata: bool,
        /// The epoch of the last run that ended with everything synced; otherwise -1.
        cleanly_stopped_epoch: i64 = -1,
        is_broker: bool,
        is_controller: bool,
        rack: Option<String>,
        /// For clients and other brokers.
        listeners: Vec<NamedAddress>,
        /// Where it takes the quorum's messages.
        quorum_address: String,
        release: String,
        min_feature_level: i16,
        max_feature_level: i16,
        /// The node's `initial.user`, once for each mechanism.
        initial_user: Vec<InitialCredential> [0.., tag 0],
    }
    /// What the metadata would keep of a password, which is not enough to log in.
    pub struct InitialCredential {
        user: String,
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        stored_key: Bytes,
        server_key: Bytes,
    }
    pub struct RegisterNodeResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        cluster_id: String,
        epoch: i64 = -1,
    }

    pub struct NodeHeartbeatRequest {
        node_id: i32,
        epoch: i64,
        /// The revision of its own record that the node has acted on; -1 before the first.
        revision: i64 = -1,
        is_stopping: bool,
        /// Of the partitions that have no leader and wait to hear how long this node's log is.
        positions: Vec<LogPosition>,
        /// Every replica that counts as in sync or a standby, and whose log has failed.
        failed: Vec<PartitionId>,
        /// Every replica that is in sync beside others, and has no room for producers' records.
        full: Vec<PartitionId> [0.., tag 0],
        /// Every damaged replica that waits to be let go, so that it can be emptied and refilled.
        damaged: Vec<DamagedReplica> [0.., tag 1],
    }
    #[derive(Copy)]
    pub struct DamagedReplica {
        partition: PartitionId,
        /// The newest that the node knows of.
        leader_epoch: i32,
    }
    #[derive(Copy)]
    pub struct LogPosition {
        partition: PartitionId,
        /// The leaderless epoch during which the log was measured.
        leader_epoch: i32,
        last_epoch: i32,
        end_offset: i64,
    }
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct PartitionId {
        topic_id: Uuid,
        index: i32,
    }
    pub struct NodeResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
    }

    /// A leader learns the outcome from the metadata alone.
    pub struct ChangeIsrRequest {
        node_id: i32,
        epoch: i64,
        changes: Vec<IsrChange>,
    }
    pub struct IsrChange {
        partition: PartitionId,
        /// The state that the leader decided on.
        partition_epoch: i32,
        /// Only the epochs of those that join count.
        isr: Vec<ReplicaId>,
        /// What the leader takes `min.insync.replicas` to be.
        min_isr: i32,
        /// Every replica in sync has synced all that is committed.
        is_synced: bool,
    }
    #[derive(Copy)]
    pub struct ReplicaId {
        node_id: i32,
        epoch: i64,
    }

    pub struct AllocateProducerIdsRequest {}
    pub struct AllocateProducerIdsResponse {
        start: i64,
        end: i64,
    }

    /// A follower's fetch. The connection is its session: a request names only the partitions whose
    /// position has changed or that the last reply named, and a reply only those with news.
    /// While the two disagree on a partition's leader epoch, there is no news of it.
    pub struct FetchReplicasRequest {
        cluster_id: String,
        follower: ReplicaId,
        max_wait_ms: i32,
        /// With 0, the request only ends the wait of the one before it.
        max_bytes: i32,
        max_partition_bytes: i32,
        /// The most for the partitions that are throttled, taken together.
        max_throttled_bytes: i32,
        positions: Vec<FollowerPosition>,
        forgotten: Vec<PartitionId>,
    }
    #[derive(Copy)]
    pub struct FollowerPosition {
        partition: PartitionId,
        leader_epoch: i32,
        /// Of the last batch; -1 if there is none.
        last_epoch: i32,
        start_offset: i64,
        end_offset: i64,
        synced_offset: i64,
        high_watermark: i64,
        /// What the leader last said in `must_sync`.
        is_syncing: bool,
        is_throttled: bool,
        /// Its disk is full, so it must not join the in-sync set, and wants no records outside it.
        is_full: bool [0.., tag 0],
        /// The batches that it was last sent from here on were damaged.
        got_damage: bool [0.., tag 1],
    }
    pub struct FetchReplicasResponse {
        error_code: ErrorCode,
        partitions: Vec<ReplicaNews>,
    }
    pub struct ReplicaNews {
        partition: PartitionId,
        /// These two repeat the position that this answers.
        leader_epoch: i32,
        follows_offset: i64,
        start_offset: i64,
        high_watermark: i64,
        /// The high watermark waits for the follower's sync.
        must_sync: bool,
        /// Where the follower's log parts from the leader's.
        divergence: Option<Divergence>,
        records: Records,
    }
    #[derive(Copy)]
    pub struct Divergence {
        epoch: i32,
        end_offset: i64,
    }

    /// A leader asks a transaction's coordinator whether it may take a first write.
    pub struct EnrolRequest {
        cluster_id: String,
        partitions: TxnPartitions,
    }
    pub struct EnrolResponse {
        error_code: ErrorCode,
        /// Of the transaction that they are in.
        number: i32,
    }

    pub struct WriteMarkerRequest {
        cluster_id: String,
        marker: Marker,
        partitions: Vec<MarkedPartition>,
    }
    pub struct MarkedPartition {
        topic: String,
        index: i32,
    }
    pub struct WriteMarkerResponse {
        /// One for each partition, or none.
        error_codes: Vec<ErrorCode>,
    }
}

impl MarkedPartition {
    pub fn all_of(topics: &[TopicIndexes]) -> Vec<Self> {
        let mut all = Vec::new();
        for TopicIndexes { name, partitions } in topics {
            all.extend(partitions.iter().map(|&index| Self { topic: name.clone(), index }));
        }
        all
    }
}
