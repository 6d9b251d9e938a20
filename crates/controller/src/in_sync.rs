//! How the controller takes a replica out of an in-sync set, and what the replica is trusted with
//! afterwards.

use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_metadata::{NO_LEADER, Partition};

use crate::draft::Edit;

/// What has become of a replica's log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Log {
    Intact,
    /// It may have lost its unsynced end.
    Doubtful,
    Wiped,
}

impl Edit<'_> {
    pub(crate) fn take_out(&mut self, id: i32, log: Log) {
        let state = &mut self.state;
        if state.leader == id {
            state.leader = NO_LEADER;
        }
        let is_needed = remove(&mut state.isr, id)
            && state.isr.len() < enough(self.config, state.replication_factor());
        match log {
            Log::Intact if is_needed => add(&mut state.eligible, id),
            Log::Intact => {}
            Log::Doubtful => {
                if remove(&mut state.eligible, id) || is_needed {
                    add(&mut state.suspect, id);
                }
            }
            Log::Wiped => leave_standbys(state, id),
        }
    }
}

/// The size from which an in-sync set needs no standbys. One machine alone is never enough, since
/// it may lose what it has not synced.
pub(crate) fn enough(config: &TopicConfig, replication_factor: usize) -> usize {
    config.effective_min_insync_replicas(replication_factor).max(2)
}

pub(crate) fn leave_standbys(state: &mut Partition, id: i32) {
    remove(&mut state.eligible, id);
    remove(&mut state.suspect, id);
}

pub(crate) fn clear_standbys(state: &mut Partition) {
    (state.eligible, state.suspect) = Default::default();
}

pub(crate) fn add(list: &mut Arc<[i32]>, id: i32) {
    if !list.contains(&id) {
        *list = list.iter().copied().chain([id]).collect();
    }
}

/// Returns whether it was there.
pub(crate) fn remove(list: &mut Arc<[i32]>, id: i32) -> bool {
    let was_there = list.contains(&id);
    if was_there {
        *list = filtered(list, |other| other != id);
    }
    was_there
}

/// Allocates only for a list that is neither empty nor the whole.
pub(crate) fn filtered(list: &Arc<[i32]>, keeps: impl Fn(i32) -> bool) -> Arc<[i32]> {
    let kept: Vec<i32> = list.iter().copied().filter(|&id| keeps(id)).collect();
    match kept.len() {
        0 => Arc::default(),
        len if len == list.len() => Arc::clone(list),
        _ => kept.into(),
    }
}
