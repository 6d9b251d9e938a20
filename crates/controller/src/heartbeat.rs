//! A node's heartbeat, by which it becomes active, hands its partitions over, and tells of its logs.

use moldau_metadata::{Image, Node, Status};
use moldau_wire::messages::{NodeHeartbeatRequest, NodeResponse};

use crate::draft::Draft;
use crate::in_sync::Log;
use crate::refusal::{error_fields, refuse};
use crate::{Controller, Facts, Proposal, Refusal};

impl Controller {
    pub fn heartbeat(
        &mut self,
        facts: Facts<'_>,
        request: &NodeHeartbeatRequest,
    ) -> Proposal<NodeResponse> {
        let Facts { image, settings, now } = facts;
        self.sessions.advance(now);
        let node = match current_run(image, request.node_id, request.epoch) {
            Ok(node) => node,
            Err(refusal) => return refused(refusal),
        };
        let status = match node.status {
            // The revision shows that it knows it was fenced, and has stopped acting as a leader.
            Status::Fenced if request.revision == node.revision && !request.is_stopping => {
                self.sessions.of(node).has_died = false;
                Status::Active
            }
            Status::Active if request.is_stopping => Status::Stopping,
            unchanged => unchanged,
        };
        self.sessions.hear(node);
        let has_log_news = self.sessions.note_logs(image, node, request);

        let mut draft = Draft::new(image, settings).with_sessions(&self.sessions);
        if status != node.status {
            draft.revise(Node { status, ..node.clone() });
        }
        for &partition in &request.failed {
            draft.edit(partition, |edit| {
                if edit.state.replicas.len() > 1 {
                    edit.take_out(node.id, Log::Doubtful);
                }
            });
        }
        for damaged in &request.damaged {
            draft.edit(damaged.partition, |edit| edit.let_go(node.id, damaged.leader_epoch));
        }
        for &partition in &request.full {
            draft.edit(partition, |edit| edit.relieve_full(node.id));
        }
        if status == Status::Stopping {
            hand_over(&mut draft, node.id);
        }
        if status != node.status || has_log_news {
            draft.settle();
        } else {
            for position in &request.positions {
                draft.edit(position.partition, |edit| edit.elect_if_leaderless());
            }
        }
        draft.finish(NodeResponse::default())
    }
}

/// Repeated with each heartbeat, since another replica may have caught up.
fn hand_over(draft: &mut Draft<'_>, id: i32) {
    draft.edit_where(
        |state| state.isr.len() > 1 && state.isr.contains(&id),
        |edit| {
            if edit.state.isr.iter().any(|&other| edit.is_active(other)) {
                edit.take_out(id, Log::Intact);
            }
        },
    );
}

/// The node, if `epoch` is that of its latest run.
pub(crate) fn current_run(image: &Image, id: i32, epoch: i64) -> Result<&Node, Refusal> {
    let Some(node) = image.node(id).filter(|node| node.status != Status::Retired) else {
        refuse!(
            BROKER_ID_NOT_REGISTERED,
            "node {id} has been decommissioned, or never joined this cluster; to add it, remove \
             the `metadata` directory from its data directory, and start it again"
        );
    };
    if node.epoch != epoch {
        refuse!(
            STALE_BROKER_EPOCH,
            "this run of node {id} has the epoch {epoch}, and the cluster's is {}: another process \
             has taken its id, or the quorum was recovered; give each node its own node.id, and \
             start it again",
            node.epoch
        );
    }
    Ok(node)
}

pub(crate) fn refused(refusal: Refusal) -> Proposal<NodeResponse> {
    let (error_code, error_message) = error_fields(Err(refusal));
    Proposal::unchanged(NodeResponse { error_code, error_message })
}
