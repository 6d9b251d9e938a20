//! The range assignor.
//!
//! Each topic is cut into as many runs as it has subscribers, the longer ones first, and a member
//! gets the run at the same *place* in every topic of a pool. Static members take the first places
//! in order of instance id, so theirs depend on no history. The others take the places at which
//! the most partitions stay where they are.

use std::collections::BTreeMap;

use super::Subscriber;
use super::flow::{Network, SINK, SOURCE};
use super::pools::Pool;

pub(super) fn assign(pool: &mut Pool, members: &[Subscriber<'_>]) {
    let places = pool.members.len();
    let instance_id = |seat: usize| members[pool.members[seat]].instance_id;
    let (mut order, dynamic): (Vec<_>, Vec<_>) =
        (0..places).partition(|&seat| instance_id(seat).is_some());
    order.sort_by_key(|&seat| instance_id(seat));

    let first_open = order.len();
    let mut overlaps = BTreeMap::<(usize, usize), i64>::new();
    for topic in &pool.topics {
        for (place, &owner) in places_of(topic.owners.len(), places).zip(&topic.owners) {
            if let Some(seat) = owner.filter(|&seat| instance_id(seat).is_none())
                && place >= first_open
            {
                *overlaps.entry((seat, place)).or_default() += 1;
            }
        }
    }
    let matched = heaviest_matching(&overlaps);
    let mut is_placed = vec![false; places];
    for &seat in matched.values() {
        is_placed[seat] = true;
    }
    let mut others = dynamic.into_iter().filter(|&seat| !is_placed[seat]);
    order.extend(
        (first_open..places)
            .filter_map(|place| matched.get(&place).copied().or_else(|| others.next())),
    );

    for topic in &mut pool.topics {
        topic.owners =
            places_of(topic.owners.len(), places).map(|place| Some(order[place])).collect();
    }
}

/// The place of each partition in turn.
fn places_of(partitions: usize, places: usize) -> impl Iterator<Item = usize> {
    let run = move |place| partitions / places + usize::from(place < partitions % places);
    (0..places.min(partitions)).flat_map(move |place| std::iter::repeat_n(place, run(place)))
}

/// The seat for each place, out of pairs of a seat and a place, with the greatest total overlap.
fn heaviest_matching(overlaps: &BTreeMap<(usize, usize), i64>) -> BTreeMap<usize, usize> {
    let mut network = Network::new();
    let (mut seats, mut places) = (BTreeMap::new(), BTreeMap::new());
    let mut pairs = Vec::new();
    for (&(seat, place), &overlap) in overlaps {
        let from = *seats.entry(seat).or_insert_with(|| {
            let node = network.add_node();
            network.add_edge(SOURCE, node, 1, 0);
            // Staying unmatched, or two small overlaps would win over one large one.
            network.add_edge(node, SINK, 1, 0);
            node
        });
        let to = *places.entry(place).or_insert_with(|| {
            let node = network.add_node();
            network.add_edge(node, SINK, 1, 0);
            node
        });
        pairs.push((network.add_edge(from, to, 1, -overlap), place, seat));
    }
    network.fill();
    let used = pairs.into_iter().filter(|&(edge, ..)| network.flow(edge) > 0);
    used.map(|(_, place, seat)| (place, seat)).collect()
}
