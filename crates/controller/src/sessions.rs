//! What the active controller has heard from the nodes. None of it outlasts its lead.

use std::collections::{BTreeMap, BTreeSet};

use moldau_metadata::{Image, NO_LEADER, Node};
use moldau_wire::messages::{LogPosition, NodeHeartbeatRequest, PartitionId};

use crate::TICK_MS;

#[derive(Debug)]
pub(crate) struct Sessions {
    /// The milliseconds for which this controller has been listening. Its stalls are left out: a
    /// node is not to blame for heartbeats that nobody read.
    clock: i64,
    last_call: i64,
    by_node: BTreeMap<i32, Session>,
}

/// Of one run of a node.
#[derive(Debug, Default)]
pub(crate) struct Session {
    epoch: i64,
    /// When it was last heard or, before that, when the controller began to wait.
    renewed_at: i64,
    is_heard: bool,
    pub(crate) has_died: bool,
    /// `None` before its first heartbeat.
    failed: Option<BTreeSet<PartitionId>>,
    full: BTreeSet<PartitionId>,
    positions: BTreeMap<PartitionId, LogPosition>,
}

impl Sessions {
    pub(crate) fn new(now: i64) -> Self {
        Self { clock: 0, last_call: now, by_node: BTreeMap::new() }
    }

    pub(crate) fn clock(&self) -> i64 {
        self.clock
    }

    pub(crate) fn advance(&mut self, now: i64) {
        self.clock += now.saturating_sub(self.last_call).clamp(0, 2 * TICK_MS);
        self.last_call = self.last_call.max(now);
    }

    /// Starts the session if this run has none.
    pub(crate) fn of(&mut self, node: &Node) -> &mut Session {
        let fresh = || Session { epoch: node.epoch, renewed_at: self.clock, ..Session::default() };
        let session = self.by_node.entry(node.id).or_insert_with(fresh);
        if session.epoch != node.epoch {
            *session = fresh();
        }
        session
    }

    /// Starts no session, so that made-up ids take no memory.
    pub(crate) fn renew(&mut self, node_id: i32, epoch: i64) {
        if let Some(session) = self.by_node.get_mut(&node_id).filter(|it| it.epoch == epoch) {
            (session.renewed_at, session.is_heard) = (self.clock, true);
        }
    }

    pub(crate) fn hear(&mut self, node: &Node) {
        self.of(node);
        self.renew(node.id, node.epoch);
    }

    pub(crate) fn silence_ms(&mut self, node: &Node) -> i64 {
        self.clock - self.of(node).renewed_at
    }

    pub(crate) fn is_known_alive(&self, node: &Node, timeout_ms: i64) -> bool {
        self.current(node).is_some_and(|session| {
            session.is_heard && !session.has_died && self.clock - session.renewed_at < timeout_ms
        })
    }

    /// Keeps what a heartbeat says of the node's logs. Returns whether the failed ones are news.
    pub(crate) fn note_logs(
        &mut self,
        image: &Image,
        node: &Node,
        request: &NodeHeartbeatRequest,
    ) -> bool {
        let replica = |id: &PartitionId| {
            let state = image.topic_by_id(id.topic_id)?.partition(id.index)?;
            state.replicas.contains(&node.id).then_some(state)
        };
        let is_awaited = |position: &LogPosition| {
            replica(&position.partition).is_some_and(|state| {
                state.leader == NO_LEADER && state.leader_epoch == position.leader_epoch
            })
        };
        let session = self.of(node);
        session.positions.retain(|_, position| is_awaited(position));
        let positions = request.positions.iter().filter(|position| is_awaited(position));
        session.positions.extend(positions.map(|position| (position.partition, *position)));
        session.full = request.full.iter().copied().filter(|id| replica(id).is_some()).collect();

        let failed =
            Some(request.failed.iter().copied().filter(|id| replica(id).is_some()).collect());
        let is_news = session.failed != failed;
        session.failed = failed;
        is_news
    }

    pub(crate) fn has_reported(&self, node: &Node) -> bool {
        self.current(node).is_some_and(|session| session.failed.is_some())
    }

    pub(crate) fn has_failed(&self, node_id: i32, partition: PartitionId) -> bool {
        let failed = self.by_node.get(&node_id).and_then(|session| session.failed.as_ref());
        failed.is_some_and(|failed| failed.contains(&partition))
    }

    pub(crate) fn is_full(&self, node_id: i32, partition: PartitionId) -> bool {
        self.by_node.get(&node_id).is_some_and(|session| session.full.contains(&partition))
    }

    pub(crate) fn position(&self, node: &Node, partition: PartitionId) -> Option<&LogPosition> {
        self.current(node)?.positions.get(&partition)
    }

    fn current(&self, node: &Node) -> Option<&Session> {
        self.by_node.get(&node.id).filter(|session| session.epoch == node.epoch)
    }
}
