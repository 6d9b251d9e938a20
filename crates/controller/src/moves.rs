//! How a partition's reassignment starts and ends.

use std::sync::Arc;

use moldau_metadata::{NO_LEADER, Reassignment};

use crate::draft::Edit;
use crate::in_sync::{clear_standbys, enough, filtered};

impl Edit<'_> {
    /// The replicas that the partition had before the move under way, if any.
    pub(crate) fn origin(&self) -> &[i32] {
        self.state.reassignment.as_ref().map_or(&self.state.replicas, |moving| &moving.from)
    }

    /// Replaces the move under way, if any.
    pub(crate) fn start_move(&mut self, to: Vec<i32>) {
        let from = self.origin().to_vec();
        let state = &mut self.state;
        // One that an abandoned move added may by now be the only one with the latest records.
        let is_kept = |id: &&i32| !from.contains(id) && state.counts_on(**id);
        let leaving = from.iter().chain(state.replicas.iter().filter(is_kept));
        state.replicas = to.iter().chain(leaving.filter(|id| !to.contains(id))).copied().collect();
        state.reassignment = Some(Arc::new(Reassignment { from, to }));
    }

    /// Ends the move if those that leave take no needed copy with them.
    pub(crate) fn complete_move(&mut self) {
        let state = &mut self.state;
        let Some(moving) = state.reassignment.clone() else { return };
        let Reassignment { from, to } = &*moving;
        if to.iter().any(|id| !from.contains(id) && !state.isr.contains(id)) {
            return;
        }
        let staying = filtered(&state.isr, |id| to.contains(&id));
        let are_enough_staying = staying.len() >= enough(self.config, to.len())
            || (to.len() == 1 && staying.len() == 1 && self.is_synced);
        if are_enough_staying {
            clear_standbys(state);
        } else if state.replicas.iter().any(|&id| !to.contains(&id) && state.counts_on(id)) {
            return;
        }
        (state.replicas, state.isr, state.reassignment) = (to.as_slice().into(), staying, None);
        if !to.contains(&state.leader) {
            state.leader = NO_LEADER;
            self.elect(false);
        }
    }
}
