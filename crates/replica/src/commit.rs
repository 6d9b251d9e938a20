//! When a record is committed, and who is in sync: the two rules that durability rests on.
//!
//! The controller elects only replicas that have been given every committed record. So the high
//! watermark waits for each replica that the controller may think is in sync, and stands still
//! while there is a standby.

use moldau_config::FlushPolicy;
use moldau_wire::messages::{IsrChange, ReplicaId};

use crate::Replica;
use crate::leader::{CANDIDATE_LAG_MS, Follower, Leader};
use crate::replica::Role;

/// A change that the metadata has not answered by then may have been lost.
const ASK_AGAIN_MS: i64 = 1000;

/// Whose syncs the high watermark waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Nobody,
    Leader,
    Everybody,
}

impl Durability {
    pub(crate) fn syncs_leader(self) -> bool {
        self != Self::Nobody
    }

    pub(crate) fn syncs_followers(self) -> bool {
        self == Self::Everybody
    }
}

impl Leader {
    fn holds_back_commits(&self, follower: &Follower) -> bool {
        let is_asked_for =
            |(change, _): &(IsrChange, _)| change.isr.iter().any(|it| it.node_id == follower.id);
        follower.is_in_sync
            || follower.is_candidate
            || self.asked.as_ref().is_some_and(is_asked_for)
    }
}

impl Replica {
    pub(crate) fn min_isr(&self) -> usize {
        self.config.effective_min_insync_replicas(self.state.replication_factor())
    }

    pub(crate) fn durability(&self) -> Durability {
        match self.config.effective_flush_policy() {
            FlushPolicy::Background => Durability::Nobody,
            FlushPolicy::Always => Durability::Everybody,
            // The one that stays will be the only machine to hold what is committed now.
            FlushPolicy::Auto if self.is_moving_to_one_replica() => Durability::Everybody,
            FlushPolicy::Auto if self.state.isr.len() == 1 => Durability::Leader,
            FlushPolicy::Auto => Durability::Nobody,
        }
    }

    /// Whether what is written here becomes committed without the help of another node.
    pub fn commits_alone(&self) -> bool {
        self.is_leader() && self.state.isr.len() == 1 && !self.is_stalled()
    }

    fn is_stalled(&self) -> bool {
        self.state.isr.len() < self.min_isr() || self.state.has_standbys()
    }

    fn is_moving_to_one_replica(&self) -> bool {
        self.state.reassignment.as_ref().is_some_and(|moving| moving.to.len() == 1)
    }

    /// How far the leader and these followers all hold the log.
    fn held_by<'a>(&self, followers: impl Iterator<Item = &'a Follower>) -> i64 {
        let durability = self.durability();
        let own = if durability.syncs_leader() {
            self.log.synced_offset()
        } else {
            self.log.end_offset()
        };
        followers.map(|follower| follower.reached(durability.syncs_followers())).fold(own, i64::min)
    }

    pub(crate) fn advance_high_watermark(&mut self) {
        if let Role::Leader(leader) = &self.role
            && !self.is_stalled()
        {
            let awaited = leader.followers.iter().filter(|it| leader.holds_back_commits(it));
            self.raise_high_watermark(self.held_by(awaited));
        }
    }

    /// What the controller should be asked, if anything. It needs no reply: the controller changes
    /// the partition's epoch whatever it decides. Call it now and then even if nothing happens.
    pub fn take_isr_change(&mut self, now: i64) -> Option<IsrChange> {
        self.check_open().ok()?;
        let Role::Leader(leader) = &mut self.role else { return None };
        let has_stalled = |it: &&mut Follower| it.is_candidate && it.lag_ms(now) > CANDIDATE_LAG_MS;
        if leader.followers.iter_mut().filter(has_stalled).map(|it| it.is_candidate = false).count()
            > 0
        {
            self.advance_high_watermark();
        }

        let Role::Leader(leader) = &self.role else { return None };
        let change = match &leader.asked {
            Some((change, at)) => {
                (now.abs_diff(*at) >= ASK_AGAIN_MS as u64).then(|| change.clone())?
            }
            None => self.wanted_change(leader, now)?,
        };
        let Role::Leader(leader) = &mut self.role else { return None };
        leader.asked = Some((change.clone(), now));
        Some(change)
    }

    fn wanted_change(&self, leader: &Leader, now: i64) -> Option<IsrChange> {
        let must_sync = self.durability().syncs_followers();
        // A new leader's high watermark may be lower than what its predecessor committed.
        let committed = self.high_watermark.max(leader.epoch_start);
        let belongs = |follower: &&Follower| match follower.is_in_sync {
            true => follower.lag_ms(now) <= leader.max_lag_ms,
            false => follower.is_candidate && follower.reached(must_sync) >= committed,
        };
        let is_as_it_is = leader.followers.iter().all(|it| belongs(&it) == it.is_in_sync);
        if is_as_it_is && !self.state.has_standbys() && !self.is_moving_to_one_replica() {
            return None;
        }

        let (isr, in_sync) = (&self.state.isr, leader.followers.iter().filter(|it| it.is_in_sync));
        let syncs_everybody = isr.len() == 1 || self.is_moving_to_one_replica();
        let is_synced =
            is_as_it_is && syncs_everybody && self.held_by(in_sync) >= leader.state_start;
        let frees_standbys = self.state.has_standbys()
            && isr.len() >= self.min_isr()
            && (isr.len() > 1 || is_synced);
        let ends_move =
            self.is_moving_to_one_replica() && isr.contains(&self.state.target()[0]) && is_synced;
        (!is_as_it_is || frees_standbys || ends_move).then(|| {
            let followers = leader.followers.iter().filter(belongs);
            let members = followers.map(|it| ReplicaId { node_id: it.id, epoch: it.epoch });
            IsrChange {
                partition: self.id,
                partition_epoch: self.state.partition_epoch,
                isr: [ReplicaId { node_id: self.node_id, epoch: -1 }]
                    .into_iter()
                    .chain(members)
                    .collect(),
                min_isr: self.min_isr() as i32,
                is_synced,
            }
        })
    }
}
