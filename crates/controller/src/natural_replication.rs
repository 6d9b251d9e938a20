//! Topics for which nobody chose a replication factor gain replicas as brokers join.

use moldau_metadata::{Image, NO_LEADER, Partition, Status};
use moldau_wire::messages::PartitionId;

use crate::draft::Draft;
use crate::layout::Layout;
use crate::placement::open_brokers;

/// The most partitions that copy at once, so that a new broker is not swamped.
const MAX_MOVES: usize = 500;

/// The replicas that such a topic should have.
pub(crate) fn factor(image: &Image) -> usize {
    open_brokers(image).count().clamp(1, 3)
}

pub(crate) fn raise(draft: &mut Draft<'_>, image: &Image, seed: u64) {
    let factor = factor(image);
    let topics = || image.topics().filter(|topic| topic.has_natural_replication);
    let is_active = |id| image.broker(id).is_some_and(|broker| broker.status == Status::Active);
    let usable: Vec<_> = open_brokers(image).filter(|&id| is_active(id)).collect();
    let can_grow = |state: &Partition| {
        state.replicas.len() < factor
            && state.reassignment.is_none()
            && state.leader != NO_LEADER
            && usable.iter().any(|id| !state.replicas.contains(id))
    };
    // A move that waits for a broker to return copies nothing, and must not hold the others up.
    let is_copying = |state: &&Partition| {
        state.reassignment.as_ref().is_some_and(|moving| {
            let is_busy = |id: &i32| !state.isr.contains(id) && !moving.from.contains(id);
            state.leader != NO_LEADER && moving.to.iter().any(|id| is_busy(id) && is_active(*id))
        })
    };
    let copying = topics().flat_map(|topic| &topic.partitions).filter(is_copying).count();
    let mut room = MAX_MOVES.saturating_sub(copying);

    let mut layout = None;
    for topic in topics().filter(|topic| topic.partitions.iter().any(can_grow)) {
        if room == 0 {
            return;
        }
        let layout = layout.get_or_insert_with(|| Layout::new(image, seed));
        layout.start_topic(Some(topic));
        let growing = topic.indexed_partitions().filter(|(_, state)| can_grow(state));
        for (index, state) in growing.take(room) {
            let to = grown(layout, &state.replicas, factor);
            draft.edit(PartitionId { topic_id: topic.id, index }, |edit| edit.start_move(to));
            room -= 1;
        }
    }
}

fn grown(layout: &mut Layout, from: &[i32], factor: usize) -> Vec<i32> {
    layout.count(from, -1);
    let mut to = from.to_vec();
    while to.len() < factor
        && let Some(site) = layout.best_addition(&to).filter(|site| site.is_active)
    {
        to.push(site.id);
    }
    let leader = layout.best_leader(|site| to.contains(&site.id));
    to.sort_by_key(|&id| Some(id) != leader);
    layout.count(&to, 1);
    to
}
