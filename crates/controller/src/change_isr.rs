//! A leader shrinking or growing its in-sync sets.

use std::collections::BTreeSet;

use moldau_config::Settings;
use moldau_metadata::Image;
use moldau_wire::messages::{ChangeIsrRequest, IsrChange, NodeResponse};

use crate::Proposal;
use crate::draft::{Draft, Edit};
use crate::heartbeat::{current_run, refused};
use crate::in_sync::{add, clear_standbys, filtered, leave_standbys};

/// A change that was decided on an outdated state is passed over: its leader is about to see the
/// newer one.
pub fn change_isr(
    image: &Image,
    settings: &Settings,
    request: &ChangeIsrRequest,
) -> Proposal<NodeResponse> {
    if let Err(refusal) = current_run(image, request.node_id, request.epoch) {
        return refused(refusal);
    }
    let mut draft = Draft::new(image, settings);
    let mut changed = BTreeSet::new();
    for change in &request.changes {
        let topic = image.topic_by_id(change.partition.topic_id);
        let state = topic.and_then(|topic| topic.partition(change.partition.index));
        let is_current = state.is_some_and(|state| {
            state.leader == request.node_id && state.partition_epoch == change.partition_epoch
        });
        if is_current && changed.insert(change.partition) {
            draft.edit(change.partition, |edit| apply(edit, change));
        }
    }
    draft.finish(NodeResponse::default())
}

fn apply(edit: &mut Edit<'_>, change: &IsrChange) {
    let may_join = |id, epoch| {
        edit.is_active(id) && edit.image.node(id).is_some_and(|node| node.epoch == epoch)
    };
    let old = edit.state.isr.clone();
    let new = filtered(&edit.state.replicas, |id| {
        let proposed = change.isr.iter().find(|replica| replica.node_id == id);
        id == edit.state.leader
            || proposed.is_some_and(|replica| old.contains(&id) || may_join(id, replica.epoch))
    });

    let state = &mut edit.state;
    // A leader can vouch for being enough alone only once it has stopped counting on the others.
    let is_safe = new.len() >= 2 || (change.is_synced && *old == [state.leader]);
    if is_safe && new.len() >= usize::try_from(change.min_isr).unwrap_or(0) {
        clear_standbys(state);
    } else {
        old.iter().filter(|id| !new.contains(id)).for_each(|&id| add(&mut state.eligible, id));
        new.iter().for_each(|&id| leave_standbys(state, id));
    }
    state.isr = new;
    // Even if nothing else has changed: the leader learns of the outcome in no other way.
    state.partition_epoch += 1;
    edit.is_synced = change.is_synced;
}
