//! The uniform assignor.
//!
//! It first settles how many partitions of each pool each member gets, as a flow from pools to
//! members in which a partition that changes hands costs one. If the subscriptions do not let
//! everybody have the average, the flow's bottleneck splits the group into those who must carry
//! more and those who cannot. Every most even assignment respects that split, so each side is
//! solved alone, and the result has the fewest moves of them all.

use std::collections::{BTreeMap, VecDeque};

use super::flow::{Network, SINK, SOURCE, UNLIMITED};
use super::pools::Pool;

/// That a member may take from a pool.
#[derive(Clone, Copy)]
struct Claim {
    pool: usize,
    seat: usize,
    member: usize,
    held: usize,
}

enum Outcome {
    /// How many partitions each claim gets.
    Even(Vec<usize>),
    Split([Vec<Claim>; 2]),
}

pub(super) fn assign(pools: &mut [Pool]) {
    let sizes: Vec<_> = pools.iter().map(Pool::size).collect();
    let mut claims = Vec::new();
    for (index, pool) in pools.iter().enumerate() {
        for (seat, (&member, held)) in pool.members.iter().zip(pool.held()).enumerate() {
            claims.push(Claim { pool: index, seat, member, held });
        }
    }

    let mut quotas: Vec<_> = pools.iter().map(|pool| vec![0; pool.members.len()]).collect();
    let mut unsolved = vec![claims];
    while let Some(claims) = unsolved.pop() {
        match share_out(&claims, &sizes) {
            Outcome::Split(sides) => unsolved.extend(sides),
            Outcome::Even(shares) => {
                for (claim, share) in claims.iter().zip(shares) {
                    quotas[claim.pool][claim.seat] = share;
                }
            }
        }
    }
    for (pool, quotas) in pools.iter_mut().zip(quotas) {
        deal(pool, quotas);
    }
}

fn share_out(claims: &[Claim], sizes: &[usize]) -> Outcome {
    let mut network = Network::new();
    let (mut pools, mut members) = (BTreeMap::new(), BTreeMap::new());
    let mut total = 0;
    let mut edges = Vec::with_capacity(claims.len());
    for claim in claims {
        let pool = *pools.entry(claim.pool).or_insert_with(|| {
            let node = network.add_node();
            network.add_edge(SOURCE, node, sizes[claim.pool], 0);
            total += sizes[claim.pool];
            node
        });
        let member = *members.entry(claim.member).or_insert_with(|| network.add_node());
        let kept = (claim.held > 0).then(|| network.add_edge(pool, member, claim.held, 0));
        edges.push((kept, network.add_edge(pool, member, UNLIMITED, 1)));
    }

    let least = total / members.len().max(1);
    let mut offer_each = |room| {
        for &member in members.values() {
            network.add_edge(member, SINK, room, 0);
        }
        network.fill()
    };
    let placed = offer_each(least);
    if placed == least * members.len() && placed + offer_each(1) == total {
        let flow = |edge| network.flow(edge);
        let shares = edges.into_iter().map(|(kept, taken)| kept.map_or(0, flow) + flow(taken));
        return Outcome::Even(shares.collect());
    }

    let is_crowded = network.reachable();
    let mut sides = [Vec::new(), Vec::new()];
    for &claim in claims {
        let side = is_crowded[pools[&claim.pool]];
        if side == is_crowded[members[&claim.member]] {
            sides[usize::from(side)].push(claim);
        }
    }
    Outcome::Split(sides)
}

/// Picks the partitions that make up each seat's quota, spreading every topic where it can.
fn deal(pool: &mut Pool, mut quotas: Vec<usize>) {
    // A seat keeps one partition of each topic before a second of any.
    let mut held = Vec::new();
    for (topic, owners) in pool.topics.iter().map(|topic| &topic.owners).enumerate() {
        let mut seen = BTreeMap::<usize, usize>::new();
        for (index, &owner) in owners.iter().enumerate() {
            let Some(seat) = owner else { continue };
            let rank = seen.entry(seat).or_default();
            *rank += 1;
            held.push((*rank, topic, index, seat));
        }
    }
    held.sort_unstable();
    for (_, topic, index, seat) in held {
        match quotas[seat].checked_sub(1) {
            Some(left) => quotas[seat] = left,
            None => pool.topics[topic].owners[index] = None,
        }
    }

    let mut wanting: VecDeque<_> = (0..quotas.len()).filter(|&seat| quotas[seat] > 0).collect();
    let owners = pool.topics.iter_mut().flat_map(|topic| &mut topic.owners);
    for owner in owners.filter(|owner| owner.is_none()) {
        let seat = wanting.pop_front().expect("the quotas add up to the pool's size");
        *owner = Some(seat);
        quotas[seat] -= 1;
        if quotas[seat] > 0 {
            wanting.push_back(seat);
        }
    }
}
