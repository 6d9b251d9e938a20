//! The lag of the groups that this broker coordinates. It knows their offsets, and asks each
//! partition's leader for the end of the log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};

use foldhash::HashMap;
use moldau_groups::Positions;
use moldau_wire::messages::{LogBounds, PartitionId, ReadBoundsRequest};

use super::names::shortened;
use super::page::Page;
use crate::node::Node;
use crate::transactions;
use crate::view::View;

/// Pairs of a group and a topic. Those that lag most are shown.
const MAX_SERIES: usize = 1000;

/// Of those partitions that this broker leads.
pub(crate) fn read_bounds(view: &View, partitions: &[PartitionId]) -> Vec<LogBounds> {
    let read = |&partition: &PartitionId| {
        let held = view.topic_by_id(partition.topic_id)?.partition(partition.index)?;
        held.read(-1, |replica| {
            let start_offset = replica.log().start_offset();
            let bounds = |high_watermark| LogBounds { partition, start_offset, high_watermark };
            replica.latest_offset().map(bounds)
        })?
    };
    partitions.iter().flat_map(read).collect()
}

pub(super) fn report(page: &mut Page, node: &Arc<Node>) {
    let positions = node.coordinators.positions(node);
    // After the positions, so that no group is ahead of the end.
    let view = node.view.load_full();
    let bounds = gather_bounds(node, &view, &positions);

    let (mut lags, mut unmeasured) = (Vec::new(), 0_usize);
    for read in &positions {
        let Some(topic) = view.image.topic_by_id(read.topic_id) else { continue };
        let mut lag = None;
        for (partition, offset) in offsets_of(read) {
            match bounds.get(&partition) {
                // What retention has removed will never be read.
                Some(log) => {
                    *lag.get_or_insert(0) +=
                        (log.high_watermark - offset.max(log.start_offset)).max(0);
                }
                None => unmeasured += 1,
            }
        }
        lags.extend(lag.map(|lag: i64| (Reverse(lag), &read.group_id, &topic.name)));
    }
    lags.sort_unstable();

    let family = page.gauge(
        "moldau_group_lag_offsets",
        "From a group's committed offsets to the ends of a topic's partitions.",
    );
    for &(Reverse(lag), group, topic) in lags.iter().take(MAX_SERIES) {
        family.add(&[("group", &shortened(group)), ("topic", topic)], lag);
    }
    page.gauge("moldau_group_lag_omitted_series", "Lags left out because others are greater.")
        .set(lags.len().saturating_sub(MAX_SERIES));
    page.gauge(
        "moldau_group_lag_unmeasured_partitions",
        "Committed offsets left out of the lags because no leader answered.",
    )
    .set(unmeasured);
}

fn offsets_of(read: &Positions) -> impl Iterator<Item = (PartitionId, i64)> {
    let topic_id = read.topic_id;
    read.offsets.iter().map(move |&(index, offset)| (PartitionId { topic_id, index }, offset))
}

/// Asks all leaders at once, and waits no longer than one call may take.
fn gather_bounds(
    node: &Arc<Node>,
    view: &View,
    positions: &[Positions],
) -> HashMap<PartitionId, LogBounds> {
    let mut by_leader = BTreeMap::<i32, BTreeSet<_>>::new();
    for (id, _) in positions.iter().flat_map(offsets_of) {
        let topic = view.image.topic_by_id(id.topic_id);
        if let Some(state) = topic.and_then(|topic| topic.partition(id.index)) {
            by_leader.entry(state.leader).or_default().insert(id);
        }
    }
    let own = Vec::from_iter(by_leader.remove(&node.id).unwrap_or_default());
    let (sender, answers) = mpsc::channel();
    for (leader, partitions) in by_leader {
        let request = ReadBoundsRequest { partitions: partitions.into_iter().collect() };
        let (caller, sender) = (Arc::clone(node), sender.clone());
        node.network_runtime.spawn(async move {
            _ = sender.send(transactions::call(&caller, leader, &request).await);
        });
    }
    drop(sender);
    let remote = answers.into_iter().flatten().flat_map(|answer| answer.partitions);
    read_bounds(view, &own).into_iter().chain(remote).map(|log| (log.partition, log)).collect()
}
