//! The requests that the broker serves, one to a file. To add one, declare it in `moldau-wire`,
//! implement [`Handler`], and name it in the list below; ApiVersions follows from that.

mod access_changes;
mod acls;
mod add_to_transaction;
mod api_versions;
mod auto_create;
pub(crate) mod batches;
mod client_quotas;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod delete_records;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_health;
mod describe_log_dirs;
mod describe_producers;
mod describe_quorum;
mod describe_rebalances;
mod describe_topic_partitions;
mod describe_traffic;
mod describe_transactions;
mod end_txn;
mod fetch;
mod find_coordinator;
mod forwarded;
mod guard;
mod heartbeat;
mod import_records;
mod init_producer_id;
mod join_group;
mod leaders;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_transactions;
mod metadata;
mod nodes;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod operations;
mod produce;
mod read_bounds;
mod repeats;
mod sasl;
mod sync_group;
mod txn_offset_commit;
mod users;
mod write_txn_markers;

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use moldau_auth::Principal;
use moldau_auth::acl::{Caller, Operation, ResourceType};
use moldau_groups::{Effects, Reply};
use moldau_replica::WaiterId;
use moldau_wire::messages::*;
use moldau_wire::schema::Api;
use moldau_wire::{ErrorCode, Request, RequestHeader};

pub(crate) use self::api_versions::unsupported_api_versions;
pub(crate) use self::describe_quorum::describe_quorum;
pub(crate) use self::fetch::FetchSessions;
pub(crate) use self::init_producer_id::stock_producer_ids;
pub(crate) use self::produce::{Producing, produce};
use crate::connection::{Connection, Hangup};
use crate::coordinator::groups::{self, Shard, Turn, Waiter};
use crate::login::{Gate, Login};
use crate::metrics::Meter;
use crate::network::Audience;
use crate::node::Node;
use crate::outbox::Outbox;
use crate::partition::new_waiter_id;
use crate::pressure::Seat;
use crate::quotas::Allowance;
use crate::view::{LocalTopic, TopicRef, View};

/// The isolation level of a reader that stops at the last stable offset.
const READ_COMMITTED: i8 = 1;

/// Serves every version that `moldau-wire` declares.
pub(crate) trait Handler: Request {
    /// Whether the request may wait for other clients. It is then dropped half-way if its own
    /// client leaves or the broker stops.
    const MAY_PARK: bool = false;

    fn handle(self, cx: &mut Context) -> impl Future<Output = Self::Response> + Send;
}

/// A connection, as the request that it is serving sees it.
pub(crate) struct Context {
    pub(crate) node: Arc<Node>,
    pub(crate) listener: Arc<str>,
    pub(crate) audience: Audience,
    pub(crate) gate: Arc<Gate>,
    pub(crate) login: Login,
    pub(crate) caller: Caller,
    pub(crate) seat: Seat,
    pub(crate) allowance: Allowance,
    pub(crate) meter: Meter,
    pub(crate) waiter: WaiterId,
    pub(crate) client_id: String,
    pub(crate) api_key: i16,
    pub(crate) version: i16,
    pub(crate) correlation_id: i32,
    pub(crate) outbox: Outbox,
    /// Whether the replies in the outbox are to appends that ended a parked fetch.
    pub(crate) woke_reader: bool,
}

impl Audience {
    pub(crate) fn may_send(self, api_key: i16) -> bool {
        match self {
            Self::Clients => api_key < FIRST_NODE_KEY,
            Self::ClientsAndNodes => true,
            Self::Quorum if is_login(api_key) => true,
            Self::Quorum => (FIRST_NODE_KEY..FetchReplicasRequest::API.key).contains(&api_key),
        }
    }
}

pub(crate) fn is_login(api_key: i16) -> bool {
    [SaslHandshakeRequest::API.key, SaslAuthenticateRequest::API.key].contains(&api_key)
}

impl Context {
    pub(crate) fn new(node: Arc<Node>, gate: Arc<Gate>, seat: Seat, peer: SocketAddr) -> Self {
        let mut cx = Self {
            node,
            listener: Arc::clone(&gate.name),
            audience: gate.audience,
            login: Login::at(&gate),
            gate,
            caller: Caller { principal: Principal::anonymous(), host: peer.ip().to_canonical() },
            seat,
            allowance: Allowance::default(),
            meter: Meter::default(),
            waiter: new_waiter_id(),
            client_id: String::new(),
            api_key: 0,
            version: 0,
            correlation_id: 0,
            outbox: Outbox::default(),
            woke_reader: false,
        };
        cx.note_new_caller();
        cx
    }

    pub(crate) fn begin(&mut self, header: &RequestHeader<'_>) {
        if self.client_id.as_bytes() != header.client_id {
            self.client_id = String::from_utf8_lossy(header.client_id).into_owned();
            self.note_new_caller();
        }
        (self.api_key, self.version, self.correlation_id) =
            (header.api_key, header.version, header.correlation_id);
    }

    /// `method` is a SASL mechanism, or `certificate`.
    pub(crate) fn log_in_as(&mut self, principal: Principal, method: &str) {
        self.caller.principal = principal;
        self.node.audit.login(&self.caller, &self.listener, method);
        self.note_new_caller();
    }

    /// Somebody who has not logged in gets no counters of their own.
    fn note_new_caller(&mut self) {
        self.allowance.forget_caller();
        let is_known = !self.gate.has_sasl() || !self.caller.principal.is_anonymous();
        let client_id = if is_known { &self.client_id } else { "" };
        self.meter.identify(&self.node, &self.caller.principal, client_id);
    }

    /// A name is checked before it is looked up, so that a refusal does not tell what exists.
    fn permitted_topic<'a>(
        &self,
        view: &'a View,
        operation: Operation,
        topic: &TopicRef<impl AsRef<str>>,
    ) -> Result<&'a Arc<LocalTopic>, ErrorCode> {
        let found = view.resolve(topic);
        let name = match topic {
            TopicRef::Name(name) => name.as_ref(),
            TopicRef::Id(_) => &found?.metadata.name,
        };
        self.require(operation, ResourceType::Topic, name).and(found)
    }

    fn cluster_id(&self) -> String {
        self.node.cluster_id().unwrap_or_default().to_owned()
    }

    /// As a group's description shows it.
    fn client_host(&self) -> String {
        format!("/{}", self.caller.host)
    }

    async fn ask_coordinator<R: TryFrom<Reply>>(
        &self,
        group_id: &str,
        operation: impl FnOnce(&mut Shard, Turn<'_>) -> Effects<Waiter>,
    ) -> Result<R, ErrorCode> {
        groups::ask(&self.node, self.waiter, group_id, None, operation).await
    }

    /// Older versions of a request know a fenced producer by another code.
    fn fenced_since(&self, first_version: i16, code: ErrorCode) -> ErrorCode {
        match code {
            ErrorCode::PRODUCER_FENCED if self.version < first_version => {
                ErrorCode::INVALID_PRODUCER_EPOCH
            }
            code => code,
        }
    }
}

macro_rules! handlers {
    ($($request:ty),* $(,)?) => {
        /// The connection itself serves the first and the last, which wait in ways of their own.
        const SERVED: &[Api] =
            &[ProduceRequest::API, $(<$request>::API,)* FetchReplicasRequest::API];

        pub(crate) async fn dispatch(
            connection: &mut Connection,
            api_key: i16,
            frame: Bytes,
        ) -> Result<(), Hangup> {
            $(if api_key == <$request>::API.key {
                return connection.handle::<$request>(frame).await;
            })*
            Err(Hangup::UnknownApi(api_key))
        }
    };
}

handlers![
    FetchRequest,
    ListOffsetsRequest,
    MetadataRequest,
    OffsetCommitRequest,
    OffsetFetchRequest,
    FindCoordinatorRequest,
    JoinGroupRequest,
    HeartbeatRequest,
    LeaveGroupRequest,
    SyncGroupRequest,
    DescribeGroupsRequest,
    ListGroupsRequest,
    SaslHandshakeRequest,
    ApiVersionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    DeleteRecordsRequest,
    InitProducerIdRequest,
    OffsetForLeaderEpochRequest,
    AddPartitionsToTxnRequest,
    AddOffsetsToTxnRequest,
    EndTxnRequest,
    WriteTxnMarkersRequest,
    TxnOffsetCommitRequest,
    DescribeAclsRequest,
    CreateAclsRequest,
    DeleteAclsRequest,
    DescribeConfigsRequest,
    AlterConfigsRequest,
    DescribeLogDirsRequest,
    SaslAuthenticateRequest,
    CreatePartitionsRequest,
    DeleteGroupsRequest,
    ElectLeadersRequest,
    IncrementalAlterConfigsRequest,
    AlterPartitionReassignmentsRequest,
    ListPartitionReassignmentsRequest,
    OffsetDeleteRequest,
    DescribeClientQuotasRequest,
    AlterClientQuotasRequest,
    DescribeUserScramCredentialsRequest,
    AlterUserScramCredentialsRequest,
    DescribeQuorumRequest,
    DescribeClusterRequest,
    DescribeProducersRequest,
    UnregisterBrokerRequest,
    DescribeTransactionsRequest,
    ListTransactionsRequest,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupDescribeRequest,
    ListConfigResourcesRequest,
    DescribeTopicPartitionsRequest,
    DescribeHealthRequest,
    PlanMovesRequest,
    DescribeRebalancesRequest,
    AlterNodeRequest,
    DescribeTrafficRequest,
    ImportRecordsRequest,
    RaftRequest,
    FindQuorumRequest,
    AskControllerRequest,
    EnrolRequest,
    WriteMarkerRequest,
    ReadBoundsRequest,
];
