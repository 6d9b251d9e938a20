//! A node joining the cluster, or returning to it.

use moldau_metadata::{Cluster, Endpoint, Image, MetadataRecord, Node, Status};
use moldau_wire::messages::{NamedAddress, RegisterNodeRequest, RegisterNodeResponse};

use crate::alter_node::{is_last_voter, replica_count};
use crate::draft::Draft;
use crate::in_sync::Log;
use crate::refusal::{error_fields, refuse};
use crate::{Controller, Facts, Proposal, Refusal};

impl Controller {
    /// Records the node as fenced, under a new epoch. `is_quorum_member` says whether the quorum
    /// knows the request's `voter_id`, as a voter or a learner.
    pub fn register(
        &mut self,
        facts: Facts<'_>,
        request: &RegisterNodeRequest,
        is_quorum_member: bool,
        cluster_id_if_new: &str,
    ) -> Proposal<RegisterNodeResponse> {
        let Facts { image, settings, now } = facts;
        self.sessions.advance(now);
        let cluster_id = image.cluster().map_or(cluster_id_if_new, |cluster| &cluster.id);
        let reply = |outcome, epoch| {
            let (error_code, error_message) = error_fields(outcome);
            RegisterNodeResponse { error_code, error_message, cluster_id: cluster_id.into(), epoch }
        };

        let earlier = image.node(request.node_id);
        if let Some(same) = earlier.filter(|node| node.incarnation_id == request.incarnation_id) {
            self.sessions.hear(same);
            return Proposal::unchanged(reply(Ok(()), same.epoch));
        }
        let admitted = check_fit(image, request)
            .and_then(|()| self.check_duplicate(facts, request))
            .and_then(|()| check_metadata(earlier, request, is_quorum_member));
        if admitted.is_err() {
            return Proposal::unchanged(reply(admitted, -1));
        }

        let node = registered(earlier, request);
        let Node { id, epoch, .. } = node;
        self.sessions.hear(&node);
        let mut draft = Draft::new(image, settings).with_sessions(&self.sessions);
        if image.cluster().is_none() {
            let cluster =
                Cluster { id: cluster_id.into(), feature_level: request.min_feature_level };
            draft.push(MetadataRecord::Cluster(cluster));
        }
        draft.revise(node);
        if let Some(earlier) = earlier {
            let log = if earlier.directory_id != request.directory_id {
                Log::Wiped
            } else if earlier.epoch == request.cleanly_stopped_epoch {
                Log::Intact
            } else {
                Log::Doubtful
            };
            draft.edit_where(|state| state.counts_on(id), |edit| edit.take_out(id, log));
        }
        draft.finish(reply(Ok(()), epoch))
    }

    /// A data directory is locked by the process that uses it, and an address is bound by it. So a
    /// node that comes with both proves its earlier run dead.
    fn check_duplicate(
        &self,
        facts: Facts<'_>,
        request: &RegisterNodeRequest,
    ) -> Result<(), Refusal> {
        let earlier = facts.image.node(request.node_id);
        let Some(earlier) = earlier.filter(|node| node.status != Status::Retired) else {
            return Ok(());
        };
        let Node { id, quorum_address: address, .. } = earlier;
        if earlier.directory_id != request.directory_id {
            if earlier.is_running() {
                refuse!(
                    DUPLICATE_BROKER_REGISTRATION,
                    "node {id} is already running at {address}, from another data directory; \
                     stop it first, or choose another node.id"
                );
            }
        } else if *address != request.quorum_address
            && self.sessions.is_known_alive(earlier, facts.session_timeout_ms())
        {
            refuse!(
                DUPLICATE_BROKER_REGISTRATION,
                "node {id} is already running at {address}, from a copy of this data directory; \
                 stop it first, or start this one with an empty directory and another node.id"
            );
        }
        Ok(())
    }
}

fn check_fit(image: &Image, request: &RegisterNodeRequest) -> Result<(), Refusal> {
    let &RegisterNodeRequest { node_id: id, min_feature_level, max_feature_level, .. } = request;
    if id < 0 {
        refuse!(INVALID_REGISTRATION, "a node cannot have the id {id}; set node.id to 0 or more");
    }
    let level = image.cluster().map_or(min_feature_level, |cluster| cluster.feature_level);
    if !(min_feature_level..=max_feature_level).contains(&level) {
        refuse!(
            UNSUPPORTED_VERSION,
            "the cluster is at feature level {level}, and release {} runs at {min_feature_level} \
             to {max_feature_level}; run the release that the other nodes run",
            request.release
        );
    }
    if !request.is_broker
        && let count @ 1.. = replica_count(image, id)
    {
        refuse!(
            INVALID_REGISTRATION,
            "node {id} still has {count} replicas; keep `broker` in its process.roles until they \
             have been moved to other brokers"
        );
    }
    if !request.is_controller && image.node(id).is_some_and(|node| is_last_voter(image, node)) {
        refuse!(
            INVALID_REGISTRATION,
            "node {id} is the last voter; keep `controller` in its process.roles until another \
             controller has been added"
        );
    }
    Ok(())
}

/// A copy of the metadata that the cluster has disowned may hold entries that never were committed.
fn check_metadata(
    earlier: Option<&Node>,
    request: &RegisterNodeRequest,
    is_quorum_member: bool,
) -> Result<(), Refusal> {
    let id = request.node_id;
    if !request.has_metadata {
        return Ok(());
    }
    if earlier.is_some_and(|node| node.status == Status::Retired) {
        refuse!(
            INVALID_REGISTRATION,
            "node {id} was decommissioned; to add it again, remove the `metadata` directory from \
             its data directory"
        );
    }
    let is_recorded = |node: &Node| node.voter_id == request.voter_id && !node.voter_id.is_zero();
    if !is_quorum_member && !earlier.is_some_and(is_recorded) {
        refuse!(
            INVALID_REGISTRATION,
            "the cluster no longer knows this copy of its metadata: node {id} has been replaced, \
             or the quorum recovered without it; remove the `metadata` directory from its data \
             directory, and start it again"
        );
    }
    Ok(())
}

fn registered(earlier: Option<&Node>, request: &RegisterNodeRequest) -> Node {
    let member = earlier.filter(|node| node.status != Status::Retired);
    let was_told_not_to_vote = member.is_some_and(|node| node.is_controller && !node.should_vote);
    let endpoint = |NamedAddress { name, host, port }| Endpoint { listener: name, host, port };
    Node {
        id: request.node_id,
        epoch: earlier.map_or(0, |node| node.epoch) + 1,
        revision: earlier.map_or(0, |node| node.revision),
        incarnation_id: request.incarnation_id,
        directory_id: request.directory_id,
        voter_id: request.voter_id,
        is_broker: request.is_broker,
        is_controller: request.is_controller,
        should_vote: request.is_controller && !was_told_not_to_vote,
        is_cordoned: member.is_some_and(|node| node.is_cordoned),
        status: Status::Fenced,
        rack: request.rack.clone(),
        endpoints: request.listeners.iter().cloned().map(endpoint).collect(),
        quorum_address: request.quorum_address.clone(),
        release: request.release.clone(),
        max_feature_level: request.max_feature_level,
    }
}
