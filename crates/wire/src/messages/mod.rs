//! Requests and responses, declared once with each field's versions.

mod cluster;
mod configs;
mod consumer_groups;
mod fetch;
mod groups;
mod import;
mod nodes;
mod offsets;
mod operating;
mod partitions;
mod produce;
mod replicas;
mod security;
mod topics;
mod traffic;
mod transactions;

pub use cluster::*;
pub use configs::*;
pub use consumer_groups::*;
pub use fetch::*;
pub use groups::*;
pub use import::*;
pub use nodes::*;
pub use offsets::*;
pub use operating::*;
pub use partitions::*;
pub use produce::*;
pub use replicas::*;
pub use security::*;
pub use topics::*;
pub use traffic::*;
pub use transactions::*;

use crate::schema::Api;
use crate::{Request, Wire};

/// The value of an authorized-operations field that was not asked for.
pub const OPERATIONS_NOT_REQUESTED: i32 = i32::MIN;

/// Moldau's own APIs have this key or a higher one.
pub const FIRST_OWN_KEY: i16 = 20_000;
/// From this key on, they are for its nodes alone.
pub const FIRST_NODE_KEY: i16 = 21_000;

const NEVER: i16 = i16::MAX;

macro_rules! apis {
    ($($key:literal $name:ident $versions:expr, $flexible:expr, $request:ty => $response:ty;)*) => {
        $(impl Request for $request {
            const API: Api = Api {
                name: stringify!($name),
                key: $key,
                versions: $versions,
                first_flexible: $flexible,
                request: Self::SHAPE,
                response: <$response>::SHAPE,
            };
            type Response = $response;
        })*

        /// Every declared API, by key.
        pub const APIS: &[Api] = &[$(<$request>::API),*];

        /// Calls the visitor with the request type of every declared API.
        pub fn visit_apis(visitor: &mut impl ApiVisitor) {
            $(visitor.visit::<$request>();)*
        }
    };
}

/// Something to be done for each request type, for tests and fuzzers that cover them all.
pub trait ApiVisitor {
    fn visit<R: Request + PartialEq + std::fmt::Debug + Default>(&mut self);
}

// Key, name, versions, first flexible version.
apis! {
    0 Produce 3..=13, 9, ProduceRequest => ProduceResponse;
    1 Fetch 4..=18, 12, FetchRequest => FetchResponse;
    2 ListOffsets 1..=11, 6, ListOffsetsRequest => ListOffsetsResponse;
    3 Metadata 0..=13, 9, MetadataRequest => MetadataResponse;
    8 OffsetCommit 2..=10, 8, OffsetCommitRequest => OffsetCommitResponse;
    9 OffsetFetch 1..=10, 6, OffsetFetchRequest => OffsetFetchResponse;
    10 FindCoordinator 0..=6, 3, FindCoordinatorRequest => FindCoordinatorResponse;
    11 JoinGroup 0..=9, 6, JoinGroupRequest => JoinGroupResponse;
    12 Heartbeat 0..=4, 4, HeartbeatRequest => HeartbeatResponse;
    13 LeaveGroup 0..=5, 4, LeaveGroupRequest => LeaveGroupResponse;
    14 SyncGroup 0..=5, 4, SyncGroupRequest => SyncGroupResponse;
    15 DescribeGroups 0..=6, 5, DescribeGroupsRequest => DescribeGroupsResponse;
    16 ListGroups 0..=5, 3, ListGroupsRequest => ListGroupsResponse;
    17 SaslHandshake 0..=1, NEVER, SaslHandshakeRequest => SaslHandshakeResponse;
    18 ApiVersions 0..=5, 3, ApiVersionsRequest => ApiVersionsResponse;
    19 CreateTopics 2..=7, 5, CreateTopicsRequest => CreateTopicsResponse;
    20 DeleteTopics 1..=6, 4, DeleteTopicsRequest => DeleteTopicsResponse;
    21 DeleteRecords 0..=2, 2, DeleteRecordsRequest => DeleteRecordsResponse;
    22 InitProducerId 0..=5, 2, InitProducerIdRequest => InitProducerIdResponse;
    23 OffsetForLeaderEpoch 2..=4, 4, OffsetForLeaderEpochRequest => OffsetForLeaderEpochResponse;
    24 AddPartitionsToTxn 0..=5, 3, AddPartitionsToTxnRequest => AddPartitionsToTxnResponse;
    25 AddOffsetsToTxn 0..=4, 3, AddOffsetsToTxnRequest => AddOffsetsToTxnResponse;
    26 EndTxn 0..=5, 3, EndTxnRequest => EndTxnResponse;
    27 WriteTxnMarkers 1..=2, 1, WriteTxnMarkersRequest => WriteTxnMarkersResponse;
    28 TxnOffsetCommit 0..=6, 3, TxnOffsetCommitRequest => TxnOffsetCommitResponse;
    29 DescribeAcls 1..=3, 2, DescribeAclsRequest => DescribeAclsResponse;
    30 CreateAcls 1..=3, 2, CreateAclsRequest => CreateAclsResponse;
    31 DeleteAcls 1..=3, 2, DeleteAclsRequest => DeleteAclsResponse;
    32 DescribeConfigs 1..=4, 4, DescribeConfigsRequest => DescribeConfigsResponse;
    33 AlterConfigs 0..=2, 2, AlterConfigsRequest => AlterConfigsResponse;
    35 DescribeLogDirs 1..=5, 2, DescribeLogDirsRequest => DescribeLogDirsResponse;
    36 SaslAuthenticate 0..=2, 2, SaslAuthenticateRequest => SaslAuthenticateResponse;
    37 CreatePartitions 0..=3, 2, CreatePartitionsRequest => CreatePartitionsResponse;
    42 DeleteGroups 0..=3, 2, DeleteGroupsRequest => DeleteGroupsResponse;
    43 ElectLeaders 0..=2, 2, ElectLeadersRequest => ElectLeadersResponse;
    44 IncrementalAlterConfigs 0..=1, 1, IncrementalAlterConfigsRequest => AlterConfigsResponse;
    45 AlterPartitionReassignments 0..=1, 0,
        AlterPartitionReassignmentsRequest => AlterPartitionReassignmentsResponse;
    46 ListPartitionReassignments 0..=0, 0,
        ListPartitionReassignmentsRequest => ListPartitionReassignmentsResponse;
    47 OffsetDelete 0..=0, NEVER, OffsetDeleteRequest => OffsetDeleteResponse;
    48 DescribeClientQuotas 0..=1, 1, DescribeClientQuotasRequest => DescribeClientQuotasResponse;
    49 AlterClientQuotas 0..=1, 1, AlterClientQuotasRequest => AlterClientQuotasResponse;
    50 DescribeUserScramCredentials 0..=0, 0,
        DescribeUserScramCredentialsRequest => DescribeUserScramCredentialsResponse;
    51 AlterUserScramCredentials 0..=0, 0,
        AlterUserScramCredentialsRequest => AlterUserScramCredentialsResponse;
    55 DescribeQuorum 0..=2, 0, DescribeQuorumRequest => DescribeQuorumResponse;
    60 DescribeCluster 0..=2, 0, DescribeClusterRequest => DescribeClusterResponse;
    61 DescribeProducers 0..=0, 0, DescribeProducersRequest => DescribeProducersResponse;
    64 UnregisterBroker 0..=0, 0, UnregisterBrokerRequest => OutcomeResponse;
    65 DescribeTransactions 0..=0, 0, DescribeTransactionsRequest => DescribeTransactionsResponse;
    66 ListTransactions 0..=2, 0, ListTransactionsRequest => ListTransactionsResponse;
    68 ConsumerGroupHeartbeat 0..=1, 0,
        ConsumerGroupHeartbeatRequest => ConsumerGroupHeartbeatResponse;
    69 ConsumerGroupDescribe 0..=1, 0,
        ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse;
    74 ListConfigResources 0..=1, 0, ListConfigResourcesRequest => ListConfigResourcesResponse;
    75 DescribeTopicPartitions 0..=0, 0,
        DescribeTopicPartitionsRequest => DescribeTopicPartitionsResponse;

    20000 DescribeHealth 0..=1, 0, DescribeHealthRequest => DescribeHealthResponse;
    20001 PlanMoves 0..=0, 0, PlanMovesRequest => PlanMovesResponse;
    20002 AlterNode 0..=0, 0, AlterNodeRequest => OutcomeResponse;
    20003 DescribeRebalances 0..=0, 0, DescribeRebalancesRequest => DescribeRebalancesResponse;
    20004 DescribeTraffic 0..=0, 0, DescribeTrafficRequest => DescribeTrafficResponse;
    20005 ImportRecords 0..=0, 0, ImportRecordsRequest => ImportRecordsResponse;

    21000 Raft 0..=0, 0, RaftRequest => RaftResponse;
    21001 FindQuorum 0..=0, 0, FindQuorumRequest => FindQuorumResponse;
    21002 AskController 0..=0, 0, AskControllerRequest => AskControllerResponse;
    21003 RegisterNode 0..=0, 0, RegisterNodeRequest => RegisterNodeResponse;
    21004 NodeHeartbeat 0..=0, 0, NodeHeartbeatRequest => NodeResponse;
    21005 ChangeIsr 0..=0, 0, ChangeIsrRequest => NodeResponse;
    21006 AllocateProducerIds 0..=0, 0, AllocateProducerIdsRequest => AllocateProducerIdsResponse;
    21007 FetchReplicas 0..=0, 0, FetchReplicasRequest => FetchReplicasResponse;
    21008 Enrol 0..=0, 0, EnrolRequest => EnrolResponse;
    21009 WriteMarker 0..=0, 0, WriteMarkerRequest => WriteMarkerResponse;
    21010 ReadBounds 0..=0, 0, ReadBoundsRequest => ReadBoundsResponse;
}
