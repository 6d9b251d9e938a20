//! The requests that only the active controller answers, and which decision each one asks for.

use std::sync::Arc;

use bytes::Bytes;
use moldau_controller::{self as controller, Proposal, Refusal};
use moldau_metadata::{Image, MetadataRecord};
use moldau_wire::messages::*;
use moldau_wire::{
    ErrorCode, Request, RequestHeader, Uuid, Writer, decode_request, encode_response,
};

use super::office::{self, Desk};
use crate::api::describe_quorum;
use crate::node::Node;

const SIZE_BYTES: usize = 4;

trait Question: Request<Response: Send> + Send + 'static {
    /// Called before the request waits for its turn.
    fn arrive(&self, _node: &Node) {}

    fn decide(&self, desk: Desk<'_>, version: i16) -> Proposal<Self::Response>;
}

pub(crate) async fn answer(node: &Arc<Node>, ask: AskControllerRequest) -> AskControllerResponse {
    let answered = match check_cluster(node, ask.cluster_id) {
        Ok(()) => route(node, ask.frame).await,
        Err(refusal) => Err(refusal),
    };
    match answered {
        Ok((frame, index)) => {
            AskControllerResponse { frame, index: index as i64, ..Default::default() }
        }
        Err(Refusal { code: error_code, message }) => {
            AskControllerResponse { error_code, error_message: Some(message), ..Default::default() }
        }
    }
}

fn check_cluster(node: &Node, theirs: Option<String>) -> Result<(), Refusal> {
    let image = node.control.committed().image;
    let ours = image.cluster().map(|cluster| cluster.id.clone()).or(node.expected_cluster_id());
    match ours.zip(theirs) {
        Some((ours, theirs)) if ours != theirs => Err(Refusal::new(
            ErrorCode::INCONSISTENT_CLUSTER_ID,
            format!("this node belongs to cluster {theirs}, and the controller to {ours}"),
        )),
        _ => Ok(()),
    }
}

async fn decide<Q: Question>(
    node: &Arc<Node>,
    frame: &Bytes,
    version: i16,
) -> Result<(Bytes, u64), Refusal> {
    let question: Q = decode_request(frame).map_err(malformed)?;
    question.arrive(node);
    let (reply, index) = office::decide(node, move |desk| question.decide(desk, version)).await?;
    let mut writer = Writer::default();
    encode_response::<Q>(&reply, version, 0, &mut writer);
    Ok((Bytes::from(writer.into_bytes()).slice(SIZE_BYTES..), index))
}

fn malformed(error: impl ToString) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REQUEST, error)
}

fn just<R>(reply: R) -> Proposal<R> {
    Proposal { records: Vec::new(), reply }
}

macro_rules! questions {
    (|$request:ident, $desk:ident, $version:ident| $($type:ty $(=> $decision:expr)?;)*) => {
        $($(impl Question for $type {
            #[allow(unused_variables)]
            fn decide(&self, $desk: Desk<'_>, $version: i16) -> Proposal<Self::Response> {
                let $request = self;
                $decision
            }
        })?)*

        async fn route(node: &Arc<Node>, frame: Bytes) -> Result<(Bytes, u64), Refusal> {
            let RequestHeader { api_key, version, .. } =
                RequestHeader::decode(&frame).map_err(malformed)?;
            $(if api_key == <$type>::API.key && <$type>::API.versions.contains(&version) {
                return decide::<$type>(node, &frame, version).await;
            })*
            let cause = "the controller runs an older release; finish the upgrade";
            Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, cause))
        }
    };
}

questions! { |request, desk, version|
    CreateTopicsRequest =>
        controller::create_topics(desk.image, desk.settings, &mut fastrand::Rng::new(), request);
    DeleteTopicsRequest => controller::delete_topics(desk.image, desk.settings, version, request);
    CreatePartitionsRequest => controller::create_partitions(desk.image, request);
    AlterConfigsRequest => controller::alter_configs(desk.image, desk.settings, request);
    IncrementalAlterConfigsRequest => controller::incremental_alter_configs(desk.image, desk.settings, request);
    ElectLeadersRequest => controller::elect_leaders(desk.image, desk.settings, request);
    AlterPartitionReassignmentsRequest =>
        controller::alter_reassignments(desk.image, desk.settings, request);
    ListPartitionReassignmentsRequest => just(controller::list_reassignments(desk.image, request));
    PlanMovesRequest => just(controller::plan_moves(desk.image, request));
    AlterNodeRequest => controller::alter_node(desk.image, request);
    UnregisterBrokerRequest => controller::unregister_broker(desk.image, desk.settings, request);
    CreateAclsRequest => controller::create_acls(desk.image, request);
    DeleteAclsRequest => controller::delete_acls(desk.image, request);
    AlterUserScramCredentialsRequest => controller::alter_users(desk.image, request);
    AlterClientQuotasRequest => controller::alter_client_quotas(desk.image, request);
    DescribeQuorumRequest => just(describe_quorum(desk.node, request));
    ChangeIsrRequest => controller::change_isr(desk.image, desk.settings, request);
    AllocateProducerIdsRequest => {
        let floor = desk.settings.broker().producer_id_floor;
        let Proposal { records, reply } = controller::allocate_producer_ids(desk.image, floor);
        Proposal { records, reply: AllocateProducerIdsResponse { start: reply.start, end: reply.end } }
    };
    RegisterNodeRequest;
    NodeHeartbeatRequest;
}

impl Question for RegisterNodeRequest {
    fn decide(&self, desk: Desk<'_>, _: i16) -> Proposal<RegisterNodeResponse> {
        let members = desk.node.control.quorum.status().members;
        let is_member = members.iter().any(|it| it.member.id.directory_id == self.voter_id);
        let new_id = || Uuid::from_random(fastrand::u128(..)).to_string();
        let cluster_id = desk.node.expected_cluster_id().unwrap_or_else(new_id);
        let facts = desk.facts();
        let mut proposal = desk.controller.register(facts, self, is_member, &cluster_id);
        if !proposal.records.is_empty() {
            // In the same batch, so that the node is not ready before its user can log in.
            proposal.records.extend(initial_user(facts.image, self));
        }
        proposal
    }
}

fn initial_user(image: &Image, request: &RegisterNodeRequest) -> Vec<MetadataRecord> {
    let records = controller::initial_user(image, &request.initial_user)
        .inspect_err(|it| tracing::error!("cannot create `initial.user`: {}", it.message))
        .unwrap_or_default();
    if let Some(MetadataRecord::Credential { user, .. }) = records.first() {
        tracing::info!("the cluster has no user, so `initial.user` creates `{user}`");
    }
    records
}

impl Question for NodeHeartbeatRequest {
    fn arrive(&self, node: &Node) {
        node.control.office.note_alive(self.node_id, self.epoch);
    }

    fn decide(&self, desk: Desk<'_>, _: i16) -> Proposal<NodeResponse> {
        let facts = desk.facts();
        desk.controller.heartbeat(facts, self)
    }
}
