//! The task beside Raft: publishes who leads, runs the clock only when needed, asks for snapshots.

use std::sync::Arc;
use std::time::Duration;

use openraft::Instant as _;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::machine::Backlog;
use crate::network::Network;
use crate::timing::{CALLING_SPELL, HEARTBEAT_MS, LEAD_LAPSES_AFTER, QUIET_SPELL};
use crate::types::{Instant, LeaderId, Metrics, Raft};
use crate::{Leadership, Options, StateMachine};

/// Runs until Raft stops.
pub(crate) async fn supervise<S: StateMachine>(
    raft: Raft<S>,
    network: Network,
    options: Options,
    backlog: Arc<Mutex<Backlog>>,
    leader_heard_at: Arc<Mutex<tokio::time::Instant>>,
    publisher: watch::Sender<Leadership>,
) {
    let mut metrics = raft.metrics();
    let mut reign: Option<Reign> = None;
    let (mut last_members, mut last_vote) = (None, None);
    let mut last_progress = (None, None);
    loop {
        let now = metrics.borrow_watched().clone();
        if now.running_state.is_err() {
            break;
        }
        if last_members.as_ref() != Some(&now.membership_config) {
            network.set_members(now.membership_config.membership());
            last_members = Some(Arc::clone(&now.membership_config));
        }
        let ticks = needs_ticks(&now);
        raft.runtime_config().tick(ticks);

        reign = now.state.is_leader().then(|| Reign::continued(reign, &now));
        network.keep_quiet(reign.is_some_and(Reign::keeps_quiet));
        let in_charge = reign.is_some_and(|reign| reign.in_charge);
        if last_vote.replace(now.vote) != Some(now.vote) {
            *leader_heard_at.lock() = tokio::time::Instant::now();
        }
        // Raft names the last leader for as long as no majority elects another.
        let is_heard = leader_heard_at.lock().elapsed() < LEAD_LAPSES_AFTER;
        let leader = now
            .current_leader
            .filter(|leader| if *leader == now.id { in_charge } else { is_heard });
        let follows = now.current_leader.is_some_and(|leader| leader != now.id);
        // An earlier holder of this node's id must not pass for this node.
        let leader = leader.filter(|id| *id == now.id || id.node_id != now.id.node_id);
        let leadership =
            Leadership { leader: leader.map(|id| id.node_id), epoch: now.current_term };
        publisher.send_if_modified(|last| std::mem::replace(last, leadership) != leadership);

        let Backlog { entries, bytes } = *backlog.lock();
        let due =
            entries >= options.snapshot_after_entries || bytes >= options.snapshot_after_bytes;
        // Asking wakes this loop, so ask once for each step of progress.
        let progress = (now.last_applied, now.snapshot);
        let progressed = std::mem::replace(&mut last_progress, progress) != progress;
        if due && progressed && raft.trigger().snapshot().await.is_err() {
            break;
        }
        tokio::select! {
            changed = metrics.changed() => if changed.is_err() { break },
            // Silence changes no metric.
            () = tokio::time::sleep(Duration::from_millis(HEARTBEAT_MS)),
                if follows || (ticks && reign.is_some()) => {}
        }
    }
    publisher.send_modify(|last| last.leader = None);
}

/// Ticks drive a leader's heartbeats and a voter's election timeout. Any other node sleeps.
fn needs_ticks(metrics: &Metrics) -> bool {
    if metrics.state.is_leader() {
        return metrics.membership_config.nodes().any(|(id, _)| *id != metrics.id);
    }
    let memberships = [&metrics.membership_config, &metrics.committed_membership_config];
    memberships.iter().any(|members| members.voter_ids().any(|id| id == metrics.id))
}

/// One term in which Raft has this node as its leader.
#[derive(Clone, Copy)]
struct Reign {
    leader: LeaderId,
    majority_heard_at: Instant,
    in_charge: bool,
}

impl Reign {
    fn continued(earlier: Option<Self>, metrics: &Metrics) -> Self {
        let (leader, now) = (metrics.vote.leader_id, Instant::now());
        let fresh = Self { leader, majority_heard_at: now, in_charge: false };
        let mut reign = earlier.filter(|reign| reign.leader == leader).unwrap_or(fresh);
        if metrics.membership_config.voter_ids().all(|id| id == metrics.id) {
            reign.majority_heard_at = now;
        } else if let Some(acked) = metrics.last_quorum_acked {
            reign.majority_heard_at = reign.majority_heard_at.max(acked.into_inner());
        }
        // Decisions need the whole log applied: what earlier leaders wrote, up to the blank entry
        // that opens this term, and any proposal that was given up when the lead lapsed.
        let caught_up = metrics
            .last_applied
            .is_some_and(|id| id.leader_id == leader && Some(id.index) == metrics.last_log_index);
        reign.in_charge = reign.lapsed_for().is_none() && (reign.in_charge || caught_up);
        reign
    }

    fn lapsed_for(self) -> Option<Duration> {
        self.majority_heard_at.elapsed().checked_sub(LEAD_LAPSES_AFTER)
    }

    fn keeps_quiet(self) -> bool {
        let round = (QUIET_SPELL + CALLING_SPELL).as_millis();
        self.lapsed_for().is_some_and(|time| time.as_millis() % round < QUIET_SPELL.as_millis())
    }
}
