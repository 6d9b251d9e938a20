//! Choosing a partition's leader.

use std::cmp::Reverse;

use moldau_metadata::NO_LEADER;

use crate::draft::Edit;
use crate::in_sync::{add, clear_standbys, leave_standbys};

impl Edit<'_> {
    pub(crate) fn elect_if_leaderless(&mut self) {
        self.elect(self.config.unclean_leader_election_enable);
    }

    /// Does nothing to a partition that has a leader.
    pub(crate) fn elect(&mut self, may_lose_records: bool) {
        if self.state.leader != NO_LEADER {
            return;
        }
        if let Some(id) = self.first_able(&self.state.isr) {
            self.state.leader = id;
        } else if let Some(id) =
            self.first_able(&self.state.eligible).or_else(|| self.longest_suspect())
        {
            self.lead_alone(id);
        } else if may_lose_records && let Some(id) = self.least_bad() {
            self.lead_alone(id);
            clear_standbys(&mut self.state);
        }
    }

    /// Returns whether the preferred leader now leads.
    pub(crate) fn elect_preferred(&mut self) -> bool {
        let preferred = self.state.replicas[0];
        let can_lead = self.state.isr.contains(&preferred) && self.is_able(preferred);
        if can_lead {
            self.state.leader = preferred;
        }
        can_lead
    }

    pub(crate) fn is_able(&self, id: i32) -> bool {
        self.is_active(id) && !self.sessions.is_some_and(|all| all.has_failed(id, self.id))
    }

    fn first_able(&self, among: &[i32]) -> Option<i32> {
        self.state.replicas.iter().copied().find(|&id| among.contains(&id) && self.is_able(id))
    }

    /// Any one suspect may have lost what another still has, so all must be heard. And a replica
    /// that has lost nothing is worth waiting for.
    fn longest_suspect(&self) -> Option<i32> {
        let state = &self.state;
        let are_all_able = state.suspect.iter().all(|&id| self.is_able(id));
        if !state.isr.is_empty() || !state.eligible.is_empty() || !are_all_able {
            return None;
        }
        if let [only] = *state.suspect {
            // Until its first heartbeat, a new controller cannot know that its log has not failed.
            return self.sessions?.has_reported(self.image.node(only)?).then_some(only);
        }
        if state.suspect.iter().any(|&id| self.log_length(id).is_none()) {
            return None;
        }
        let suspects = state.replicas.iter().copied().filter(|id| state.suspect.contains(id));
        suspects.min_by_key(|&id| Reverse(self.log_rank(id)))
    }

    /// A replica that a move is only now adding probably holds the least.
    fn least_bad(&self) -> Option<i32> {
        let state = &self.state;
        let is_new =
            |id| state.reassignment.as_ref().is_some_and(|move_| !move_.from.contains(&id));
        let able = state.replicas.iter().copied().filter(|&id| self.is_able(id));
        able.min_by_key(|&id| {
            (!state.suspect.contains(&id), Reverse(self.log_rank(id)), is_new(id))
        })
    }

    /// By epoch, then offset. A log whose records have all been deleted knows no epoch, but only
    /// what is committed is deleted: so it outranks every log that ends before it.
    fn log_rank(&self, id: i32) -> Option<(bool, i32, i64)> {
        let lengths = self.state.suspect.iter().filter_map(|&id| self.log_length(id));
        let deleted_to = lengths.filter(|&(epoch, _)| epoch < 0).map(|(_, end)| end).max();
        self.log_length(id).map(|(epoch, end)| (Some(end) >= deleted_to, epoch, end))
    }

    fn log_length(&self, id: i32) -> Option<(i32, i64)> {
        let position = self.sessions?.position(self.image.node(id)?, self.id)?;
        (position.leader_epoch == self.state.leader_epoch)
            .then_some((position.last_epoch, position.end_offset))
    }

    fn lead_alone(&mut self, id: i32) {
        let state = &mut self.state;
        // Whoever is still in sync is stopping, with its log intact.
        for &stopping in std::mem::replace(&mut state.isr, [id].into()).iter() {
            add(&mut state.eligible, stopping);
        }
        leave_standbys(state, id);
        state.leader = id;
    }
}
