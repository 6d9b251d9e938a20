//! Being the active controller: one decision at a time, each committed by the quorum.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use moldau_config::Settings;
use moldau_controller::{Controller, Facts, Proposal, Refusal, TICK_MS};
use moldau_metadata::{Image, MetadataRecord, Status};
use moldau_quorum::{Member, MemberState, ProposeError, Quorum, VoterId};
use moldau_wire::ErrorCode;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::clock::{millis, uptime_ms};
use crate::node::Node;

/// Decisions that wait longer have lost their callers.
const MAX_WAIT_FOR_TURN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Office {
    /// Held from a decision until its records are applied, so that the next one sees them.
    turn: tokio::sync::Mutex<()>,
    /// With the epoch of the leadership that it was made for.
    controller: parking_lot::Mutex<Option<(u64, Controller)>>,
}

/// What a decision is made with.
pub(super) struct Desk<'a> {
    pub(super) node: &'a Node,
    pub(super) image: &'a Image,
    pub(super) settings: &'a Settings,
    pub(super) controller: &'a mut Controller,
}

impl<'a> Desk<'a> {
    pub(super) fn facts(&self) -> Facts<'a> {
        Facts { image: self.image, settings: self.settings, now: uptime_ms() }
    }
}

impl Office {
    pub(super) fn note_alive(&self, node_id: i32, epoch: i64) {
        if let Some((_, controller)) = &mut *self.controller.lock() {
            controller.note_alive(node_id, epoch, uptime_ms());
        }
    }
}

/// Returns the decision's reply once its records are committed, and their index.
pub(super) async fn decide<R: Send + 'static>(
    node: &Arc<Node>,
    decision: impl FnOnce(Desk<'_>) -> Proposal<R> + Send + 'static,
) -> Result<(R, u64), Refusal> {
    let own = Arc::clone(node);
    // A task of its own, since a caller that goes away must not give up the turn half-way.
    let task = node.control.runtime.spawn(async move { decide_in_turn(&own, decision).await });
    task.await.unwrap_or_else(|_stopping| Err(refusal(ProposeError::NotLeader)))
}

async fn decide_in_turn<R>(
    node: &Node,
    decision: impl FnOnce(Desk<'_>) -> Proposal<R>,
) -> Result<(R, u64), Refusal> {
    let control = &node.control;
    let turn = timeout(MAX_WAIT_FOR_TURN, control.office.turn.lock()).await;
    let leadership = control.quorum.leadership();
    if turn.is_err() || leadership.leader != Some(node.id) {
        return Err(refusal(ProposeError::NotLeader));
    }
    let super::Committed { index, image } = control.committed();
    let Proposal { records, reply } = {
        let mut held = control.office.controller.lock();
        held.take_if(|(epoch, _)| *epoch != leadership.epoch);
        let new = || (leadership.epoch, Controller::new(uptime_ms(), fastrand::u64(..)));
        let controller = &mut held.get_or_insert_with(new).1;
        let settings = &node.settings_under(&image);
        decision(Desk { node, image: &image, settings, controller })
    };
    if records.is_empty() {
        return Ok((reply, index));
    }
    let batch = MetadataRecord::encode_batch(&records);
    let index = control.quorum.propose(leadership.epoch, batch).await.map_err(refusal)?;
    Ok((reply, index))
}

fn refusal(error: ProposeError) -> Refusal {
    let code = match error {
        ProposeError::NotLeader => ErrorCode::NOT_CONTROLLER,
        ProposeError::TooLarge(_) => ErrorCode::POLICY_VIOLATION,
        ProposeError::Stopped(_) => ErrorCode::KAFKA_STORAGE_ERROR,
    };
    Refusal::new(code, error)
}

/// Does the controller's rounds while this node leads, and otherwise watches the one that does.
pub(super) async fn attend(node: &Arc<Node>) -> Infallible {
    let control = &node.control;
    loop {
        let seen = control.quorum.leadership();
        let duties = async {
            match (seen.leader, &control.leader_addresses()[..]) {
                (Some(leader), _) if leader == node.id => {
                    if control.quorum.status().members.len() > 1 {
                        tracing::info!("this node is now the controller, in term {}", seen.epoch);
                    }
                    tokio::join!(keep_time(node), steer_quorum(node), watch_nodes(node));
                }
                // A node that has only just joined may not know the leader's address yet.
                (Some(_), []) => sleep(millis(TICK_MS)).await,
                (Some(leader), addresses) => {
                    node.control.peers.until_dead_at(addresses).await;
                    control.quorum.leader_is_gone(leader).await;
                    pending().await
                }
                (None, _) => pending().await,
            }
        };
        tokio::select! {
            () = duties => {}
            _ = control.quorum.leader_change(seen) => {}
        }
    }
}

async fn keep_time(node: &Arc<Node>) {
    let tick = |desk: Desk<'_>| {
        let facts = desk.facts();
        desk.controller.tick(facts)
    };
    loop {
        _ = decide(node, tick).await;
        sleep(millis(TICK_MS)).await;
    }
}

/// Makes the quorum's membership follow the nodes' registrations.
async fn steer_quorum(node: &Node) {
    let mut committed = node.control.committed.clone();
    loop {
        let image = committed.borrow_and_update().image.clone();
        let wanted = wanted_members(&image, node.control.quorum.status().members);
        if node.control.quorum.steer(&wanted).await == Ok(true) {
            _ = committed.changed().await;
        } else {
            _ = timeout(millis(TICK_MS / 5), committed.changed()).await;
        }
    }
}

fn wanted_members(image: &Image, present: Vec<MemberState>) -> Vec<(Member, bool)> {
    let registered = image.nodes().filter(|node| !node.voter_id.is_zero()).map(|node| {
        let id = VoterId { node_id: node.id, directory_id: node.voter_id };
        (Member { id, address: node.quorum_address.clone() }, node.should_vote)
    });
    // A founder, or the survivor of a recovery, is a member before it has registered.
    let is_yet_to_register = |it: &MemberState| {
        let node = image.node(it.member.id.node_id);
        node.is_none_or(|node| node.voter_id.is_zero() && node.status != Status::Retired)
    };
    let unregistered = present.into_iter().filter(is_yet_to_register);
    registered.chain(unregistered.map(|it| (it.member, it.is_voter))).collect()
}

/// Fences a node as soon as its process is seen to be dead.
async fn watch_nodes(node: &Arc<Node>) {
    let mut committed = node.control.committed.clone();
    let (mut tasks, mut watched) = (JoinSet::new(), BTreeMap::<_, AbortHandle>::new());
    loop {
        let image = committed.borrow_and_update().image.clone();
        let running = image.nodes().filter(|other| other.is_running() && other.id != node.id);
        let mut earlier = std::mem::take(&mut watched);
        for other in running {
            let watch = || tasks.spawn(fence_when_dead(Arc::clone(node), other.clone()));
            let key = (other.id, other.revision);
            watched.insert(key, earlier.remove(&key).unwrap_or_else(watch));
        }
        earlier.values().for_each(AbortHandle::abort);
        while tasks.try_join_next().is_some() {}
        if committed.changed().await.is_err() {
            return;
        }
    }
}

async fn fence_when_dead(node: Arc<Node>, other: moldau_metadata::Node) {
    let peers = &node.control.peers;
    peers.until_dead_at(&peers.addresses_of(other.id, &other.quorum_address)).await;
    let fence = move |desk: Desk<'_>| {
        let facts = desk.facts();
        desk.controller.node_died(facts, other.id, other.epoch)
    };
    _ = decide(&node, fence).await;
}
