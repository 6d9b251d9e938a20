//! Topics with the same subscribers are one problem, so most groups have a single pool.

use std::collections::BTreeMap;

use moldau_wire::Uuid;

use super::{Partitions, Subscriber};

pub(super) struct Pool {
    /// Indexes of members, in order of member id. A position in this list is a *seat*.
    pub(super) members: Vec<usize>,
    pub(super) topics: Vec<Topic>,
}

pub(super) struct Topic {
    id: Uuid,
    /// The seat that holds each partition: at first now, and after the assignor has run, next.
    pub(super) owners: Vec<Option<usize>>,
}

impl Pool {
    pub(super) fn size(&self) -> usize {
        self.topics.iter().map(|topic| topic.owners.len()).sum()
    }

    /// How many partitions each seat holds.
    pub(super) fn held(&self) -> Vec<usize> {
        let mut held = vec![0; self.members.len()];
        for &seat in self.topics.iter().flat_map(|topic| &topic.owners).flatten() {
            held[seat] += 1;
        }
        held
    }
}

pub(super) fn gather(members: &[Subscriber<'_>], counts: &BTreeMap<Uuid, i32>) -> Vec<Pool> {
    let mut by_id: Vec<_> = (0..members.len()).collect();
    by_id.sort_by_key(|&member| members[member].id);
    let mut subscribers = BTreeMap::<Uuid, Vec<usize>>::new();
    for member in by_id {
        for &topic in members[member].topics {
            subscribers.entry(topic).or_default().push(member);
        }
    }

    let mut pools = BTreeMap::<Vec<usize>, Vec<Topic>>::new();
    for (id, seats) in subscribers {
        let Some(&count @ 1..) = counts.get(&id) else { continue };
        let mut owners = vec![None; count as usize];
        for (seat, &member) in seats.iter().enumerate() {
            let held = members[member].current.get(&id);
            for &index in held.into_iter().flat_map(|held| held.range(0..count)) {
                owners[index as usize].get_or_insert(seat);
            }
        }
        pools.entry(seats).or_default().push(Topic { id, owners });
    }
    let mut pools: Vec<_> =
        pools.into_iter().map(|(members, topics)| Pool { members, topics }).collect();
    pools.sort_by_key(|pool| pool.topics[0].id);
    pools
}

pub(super) fn scatter(pools: &[Pool], member_count: usize) -> Vec<Partitions> {
    let mut assignment = vec![Partitions::new(); member_count];
    for pool in pools {
        for topic in &pool.topics {
            for (index, owner) in (0..).zip(&topic.owners) {
                let seat = owner.expect("an assignor places every partition");
                assignment[pool.members[seat]].entry(topic.id).or_default().insert(index);
            }
        }
    }
    assignment
}
