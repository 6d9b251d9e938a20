//! What the controller does for a replica whose disk is full, or whose log is damaged.

use moldau_metadata::NO_LEADER;

use crate::draft::Edit;
use crate::in_sync::Log;

impl Edit<'_> {
    /// Takes a full follower out of the in-sync set if its leader has room, and a full leader if
    /// enough others have. Otherwise nothing new is written, and the set can commit what it has.
    pub(crate) fn relieve_full(&mut self, id: i32) {
        let has_room = |other: i32| {
            self.is_able(other) && !self.sessions.is_some_and(|all| all.is_full(other, self.id))
        };
        let state = &self.state;
        let helps = if state.leader == id {
            let needed = self.config.effective_min_insync_replicas(state.replication_factor());
            state.isr.iter().filter(|&&other| has_room(other)).count() >= needed
        } else {
            state.isr.contains(&id) && has_room(state.leader)
        };
        if helps {
            self.take_out(id, Log::Intact);
        }
    }

    /// Gives up all trust in a damaged replica, provided that a leader holds what is committed.
    /// The new leader epoch voids what the replica has said of its log, also in requests that are
    /// still under way, so that it can be emptied.
    pub(crate) fn let_go(&mut self, id: i32, leader_epoch: i32) {
        let leader = self.state.leader;
        let has_source = leader != NO_LEADER && leader != id && self.is_able(leader);
        if has_source
            && self.state.leader_epoch == leader_epoch
            && self.state.replicas.contains(&id)
        {
            self.take_out(id, Log::Wiped);
            self.state.leader_epoch += 1;
        }
    }
}
