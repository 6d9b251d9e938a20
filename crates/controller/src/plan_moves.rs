//! Planning the moves that balance the cluster, or that empty one broker.

use std::cmp::Reverse;

use moldau_metadata::{Image, Topic};
use moldau_wire::messages::{PlanMovesRequest, PlanMovesResponse, PlannedMove};

use crate::alter_node::member;
use crate::layout::{Layout, Load};
use crate::refusal::refuse;
use crate::{Refusable, Refusal};

/// Starts from where the moves under way will leave the replicas.
pub fn plan_moves(image: &Image, request: &PlanMovesRequest) -> PlanMovesResponse {
    let mut plan = Plan::new(image);
    match request.emptied_broker_id {
        -1 => plan.balance(),
        id => {
            if let Err(refusal) = member(image, id).and_then(|_| plan.empty(id)) {
                return request.refuse(&refusal);
            }
        }
    }
    let moves = plan.partitions.into_iter().filter(|it| it.from != it.to).map(|it| PlannedMove {
        topic: it.topic.name.clone(),
        index: it.index,
        from: it.from.to_vec(),
        to: it.to,
    });
    PlanMovesResponse { moves: moves.collect(), ..Default::default() }
}

struct Plan<'a> {
    layout: Layout,
    partitions: Vec<Planned<'a>>,
}

struct Planned<'a> {
    topic: &'a Topic,
    index: i32,
    from: &'a [i32],
    to: Vec<i32>,
}

/// The replicas of a partition once one broker has passed some load to another, if it can.
type Shift = fn(&Layout, &[i32], i32, i32) -> Option<Vec<i32>>;

impl<'a> Plan<'a> {
    fn new(image: &'a Image) -> Self {
        let partitions = image.topics().flat_map(|topic| {
            topic.indexed_partitions().map(move |(index, state)| Planned {
                topic,
                index,
                from: state.target(),
                to: state.target().to_vec(),
            })
        });
        Self { layout: Layout::new(image, 0), partitions: partitions.collect() }
    }

    fn set(&mut self, partition: usize, to: Vec<i32>) {
        self.layout.count(&self.partitions[partition].to, -1);
        self.layout.count(&to, 1);
        self.partitions[partition].to = to;
    }

    fn empty(&mut self, id: i32) -> Result<(), Refusal> {
        let Some(position) = self.layout.position(id) else { return Ok(()) };
        self.layout.brokers[position].is_cordoned = true;
        for partition in 0..self.partitions.len() {
            let Planned { topic, from, .. } = self.partitions[partition];
            if !from.contains(&id) {
                continue;
            }
            let (name, staying) = (&topic.name, without(from, id));
            let to = match self.best_addition(&staying) {
                Some((heir, true)) => replaced(from, id, heir),
                Some((heir, false)) => refuse!(
                    INVALID_REPLICATION_FACTOR,
                    "topic `{name}` can move only to brokers that are not running, such as {heir}; \
                     start one, or add another broker"
                ),
                None if topic.has_natural_replication && !staying.is_empty() => staying,
                None => refuse!(
                    INVALID_REPLICATION_FACTOR,
                    "topic `{name}` has a replication factor of {}, and too few brokers would \
                     remain for it; add a broker, or reassign the topic to fewer replicas, or \
                     delete it",
                    from.len()
                ),
            };
            self.set(partition, to);
        }
        Ok(())
    }

    /// The broker, and whether it is active. A plan evens out the totals, not each topic.
    fn best_addition(&mut self, replicas: &[i32]) -> Option<(i32, bool)> {
        self.layout.start_topic(None);
        self.layout.best_addition(replicas).map(|site| (site.id, site.is_active))
    }

    fn balance(&mut self) {
        for partition in 0..self.partitions.len() {
            while let Some(to) = self.over_more_racks(partition) {
                self.set(partition, to);
            }
        }
        while self.even_out(|load| load.replicas, shift_replica) {}
        while self.even_out(|load| load.leaders, shift_leader) {}
    }

    fn over_more_racks(&mut self, partition: usize) -> Option<Vec<i32>> {
        let (layout, replicas) = (&self.layout, &self.partitions[partition].to);
        if !layout.breaks_rack_rule(replicas) {
            return None;
        }
        let crowded = replicas.iter().filter(|&&id| layout.rack_mates(replicas, id) > 0);
        let sites = crowded.filter_map(|&id| layout.site(id));
        let leaver = sites.max_by_key(|site| (!site.is_usable(), site.total.replicas))?.id;
        let replicas = replicas.clone();
        Some(replaced(&replicas, leaver, self.best_addition(&replicas)?.0))
    }

    /// Passes load from the fullest broker that can give some to the emptiest that can take it,
    /// again and again. Returns whether it did anything, which may have made more possible.
    fn even_out(&mut self, measure: fn(Load) -> isize, shift: Shift) -> bool {
        let count = self.layout.brokers.len();
        let mut held = vec![Vec::new(); count];
        for (partition, planned) in self.partitions.iter().enumerate() {
            let positions = planned.to.iter().filter_map(|&id| self.layout.position(id));
            positions.for_each(|position| held[position].push(partition));
        }
        // Or a new broker would get all of the first topics and nothing of the others.
        let mut rng = fastrand::Rng::with_seed(0);
        held.iter_mut().for_each(|partitions| rng.shuffle(partitions));
        // For each giver and taker, the giver's partitions that have not been tried.
        let mut untried: Vec<_> = held.iter().map(|all| vec![all.iter(); count]).collect();
        let mut usable: Vec<_> =
            (0..count).filter(|&position| self.layout.brokers[position].is_usable()).collect();

        let mut has_shifted = false;
        loop {
            let sites = &self.layout.brokers;
            let load = |position: usize| measure(sites[position].total);
            usable.sort_by_key(|&position| Reverse(load(position)));
            let next = usable.iter().find_map(|&giver| {
                let mut takers = usable.iter().rev().take_while(|&&it| load(it) + 1 < load(giver));
                takers.find_map(|&taker| {
                    untried[giver][taker].find_map(|&partition| {
                        let replicas = &self.partitions[partition].to;
                        let to = shift(&self.layout, replicas, sites[giver].id, sites[taker].id)?;
                        Some((partition, to))
                    })
                })
            });
            let Some((partition, to)) = next else { return has_shifted };
            self.set(partition, to);
            has_shifted = true;
        }
    }
}

fn shift_replica(layout: &Layout, replicas: &[i32], giver: i32, taker: i32) -> Option<Vec<i32>> {
    if !replicas.contains(&giver) || replicas.contains(&taker) {
        return None;
    }
    let to = replaced(replicas, giver, taker);
    (layout.rack_mates(&to, taker) <= layout.rack_mates(replicas, giver)).then_some(to)
}

fn shift_leader(_: &Layout, replicas: &[i32], giver: i32, taker: i32) -> Option<Vec<i32>> {
    let position = replicas.iter().position(|&id| id == taker)?;
    (replicas[0] == giver).then(|| {
        let mut to = replicas.to_vec();
        to.swap(0, position);
        to
    })
}

fn replaced(replicas: &[i32], old: i32, new: i32) -> Vec<i32> {
    replicas.iter().map(|&id| if id == old { new } else { id }).collect()
}

fn without(replicas: &[i32], leaver: i32) -> Vec<i32> {
    replicas.iter().copied().filter(|&id| id != leaver).collect()
}
