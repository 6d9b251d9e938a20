//! Small random groups are held to an exhaustive search, and large ones to the properties.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use moldau_wire::Uuid;

use super::{Assignor, Partitions, Subscriber};

#[derive(Clone, Debug, Default)]
struct Member {
    id: String,
    instance_id: Option<String>,
    topics: BTreeSet<Uuid>,
    current: Partitions,
}

#[derive(Clone, Debug)]
struct Group {
    members: Vec<Member>,
    counts: BTreeMap<Uuid, i32>,
}

fn topic(number: usize) -> Uuid {
    Uuid::from_u128(number as u128 + 1)
}

fn flat(partitions: &Partitions) -> impl Iterator<Item = (Uuid, i32)> {
    partitions.iter().flat_map(|(&id, indexes)| indexes.iter().map(move |&index| (id, index)))
}

fn loads(assignment: &[Partitions]) -> Vec<usize> {
    assignment.iter().map(|partitions| flat(partitions).count()).collect()
}

impl Group {
    fn new(members: usize, counts: &[i32], wants: impl Fn(usize, usize) -> bool) -> Self {
        let member = |number| Member {
            id: format!("m{number}"),
            topics: (0..counts.len()).filter(|&it| wants(number, it)).map(topic).collect(),
            ..Member::default()
        };
        let counts = counts.iter().enumerate().map(|(number, &count)| (topic(number), count));
        Self { members: (0..members).map(member).collect(), counts: counts.collect() }
    }

    /// Members also hold partitions that are gone or unwanted, and want a topic that is gone.
    fn random(rng: &mut Rng, members: usize, counts: &[i32], is_alike: bool) -> Self {
        let mut group = Self::new(members, counts, |_, _| true);
        for member in &mut group.members {
            member.topics.retain(|_| is_alike || rng.bool());
            member.topics.insert(topic(99));
        }
        for (&id, &count) in &group.counts {
            for index in -1..=count {
                if let Some(member) = group.members.get_mut(rng.usize(..=members)) {
                    member.current.entry(id).or_default().insert(index);
                }
            }
        }
        group
    }

    fn wanted(&self) -> Vec<(Uuid, i32)> {
        let ids: BTreeSet<_> = self.members.iter().flat_map(|member| &member.topics).collect();
        let count = |id| self.counts.get(id).copied().unwrap_or(0);
        ids.into_iter().flat_map(|id| (0..count(id)).map(|index| (*id, index))).collect()
    }

    /// Also checks that each wanted partition goes to one of its subscribers.
    fn assign(&self, assignor: Assignor) -> Vec<Partitions> {
        let subscribers = self.members.iter().map(|member| Subscriber {
            id: &member.id,
            instance_id: member.instance_id.as_deref(),
            topics: &member.topics,
            current: &member.current,
        });
        let assignment = assignor.assign(&subscribers.collect::<Vec<_>>(), &self.counts);
        let mut given: Vec<_> = assignment.iter().flat_map(flat).collect();
        given.sort();
        assert!(given == self.wanted());
        for (member, partitions) in self.members.iter().zip(&assignment) {
            assert!(partitions.iter().all(|(id, it)| member.topics.contains(id) && !it.is_empty()));
        }
        assignment
    }

    /// Returns how many partitions have a new owner.
    fn rebalance(&mut self, assignor: Assignor) -> usize {
        let assignment = self.assign(assignor);
        let moves = self.moves(&assignment);
        for (member, partitions) in self.members.iter_mut().zip(assignment) {
            member.current = partitions;
        }
        moves
    }

    fn moves(&self, assignment: &[Partitions]) -> usize {
        let gained = |(member, partitions): (&Member, _)| {
            flat(partitions).filter(|&partition| !member.holds(partition)).count()
        };
        self.members.iter().zip(assignment).map(gained).sum()
    }

    fn join(&mut self, id: &str) {
        let topics = self.members[0].topics.clone();
        self.members.push(Member { id: id.to_owned(), topics, ..Member::default() });
    }

    /// The least sum of squared loads, and then the fewest moves, of all assignments.
    fn best(&self, left: &[(Uuid, i32)], loads: &mut [usize], moves: usize) -> (usize, usize) {
        let Some((&partition, left)) = left.split_first() else {
            return (loads.iter().map(|load| load * load).sum(), moves);
        };
        let mut best = (usize::MAX, 0);
        for (index, member) in self.members.iter().enumerate() {
            if member.topics.contains(&partition.0) {
                loads[index] += 1;
                best =
                    best.min(self.best(left, loads, moves + usize::from(!member.holds(partition))));
                loads[index] -= 1;
            }
        }
        best
    }
}

impl Member {
    fn holds(&self, (id, index): (Uuid, i32)) -> bool {
        self.current.get(&id).is_some_and(|indexes| indexes.contains(&index))
    }
}

fn orders(count: usize) -> Vec<Vec<usize>> {
    let Some(last) = count.checked_sub(1) else { return vec![Vec::new()] };
    let insert = |order: Vec<usize>| {
        (0..count).map(move |at| [&order[..at], &[last], &order[at..]].concat())
    };
    orders(last).into_iter().flat_map(insert).collect()
}

#[test]
fn uniform_is_as_even_as_possible_and_then_moves_the_fewest() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let counts = [rng.i32(0..=5), rng.i32(0..=2), rng.i32(0..=2), rng.i32(0..=1)];
        let is_alike = seed % 10 == 0;
        let members = rng.usize(0..=if is_alike { 3 } else { 5 });
        let group = Group::random(&mut rng, members, &counts, is_alike);
        let assignment = group.assign(Assignor::Uniform);
        let squares = loads(&assignment).iter().map(|load| load * load).sum();
        let best = group.best(&group.wanted(), &mut vec![0; members], 0);
        assert_eq!((squares, group.moves(&assignment)), best, "seed {seed}");
    }
}

#[test]
fn range_gives_static_members_the_first_runs_and_the_others_those_with_the_fewest_moves() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let (members, count) = (rng.usize(1..=5), rng.i32(1..=14));
        let counts = [count, count, rng.i32(0..=14)];
        let mut group = Group::random(&mut rng, members, &counts, true);
        let fixed: Vec<_> = (0..members).rev().filter(|_| rng.u8(..4) == 0).collect();
        for (rank, &member) in fixed.iter().enumerate() {
            group.members[member].instance_id = Some(format!("i{rank}"));
        }
        let in_order = |order: Vec<usize>| {
            let mut assignment = vec![Partitions::new(); members];
            for (&id, &count) in &group.counts {
                let mut next = 0;
                for (place, &member) in order.iter().enumerate() {
                    let run = ((count - next) as usize).div_ceil(members - place) as i32;
                    if run > 0 {
                        assignment[member].insert(id, (next..next + run).collect());
                    }
                    next += run;
                }
            }
            assignment
        };
        let allowed = orders(members).into_iter().filter(|order| order.starts_with(&fixed));
        let allowed: Vec<_> = allowed.map(in_order).collect();
        let assignment = group.assign(Assignor::Range);
        assert!(allowed.contains(&assignment), "seed {seed}");
        let fewest = allowed.iter().map(|it| group.moves(it)).min();
        assert_eq!(Some(group.moves(&assignment)), fewest, "seed {seed}");
    }
}

#[test]
fn the_order_of_members_does_not_matter_and_a_second_run_moves_nothing() {
    for (seed, assignor) in (0..300).zip([Assignor::Uniform, Assignor::Range].into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let counts: Vec<_> = (0..rng.usize(1..8)).map(|_| rng.i32(0..40)).collect();
        let members = rng.usize(1..20);
        let mut group = Group::random(&mut rng, members, &counts, seed % 3 == 0);
        let mut shuffled = group.clone();
        rng.shuffle(&mut shuffled.members);
        group.rebalance(assignor);
        shuffled.rebalance(assignor);
        for member in &shuffled.members {
            let same = group.members.iter().find(|other| other.id == member.id).unwrap();
            assert_eq!(member.current, same.current, "seed {seed}");
        }
        assert_eq!(group.rebalance(assignor), 0, "seed {seed}");
    }
}

#[test]
fn a_partition_that_two_members_claim_goes_to_one() {
    let mut group = Group::new(2, &[2], |_, _| true);
    for member in &mut group.members {
        member.current.insert(topic(0), [0, 1].into());
    }
    assert_eq!(loads(&group.assign(Assignor::Uniform)), [1, 1]);
    assert_eq!(loads(&group.assign(Assignor::Range)), [1, 1]);
}

#[test]
fn uniform_spreads_each_topic_also_when_a_member_joins() {
    let mut group = Group::new(2, &[6, 6], |_, _| true);
    group.rebalance(Assignor::Uniform);
    group.join("new");
    assert_eq!(group.rebalance(Assignor::Uniform), 4);
    for member in &group.members {
        assert_eq!(member.current.values().map(BTreeSet::len).collect::<Vec<_>>(), [2, 2]);
    }
}

#[test]
fn a_large_group_moves_only_what_a_newcomer_needs() {
    let mut group = Group::new(2000, &[5000; 20], |_, _| true);
    assert_eq!(group.rebalance(Assignor::Uniform), 100_000);
    group.join("new");
    assert_eq!(group.rebalance(Assignor::Uniform), 49);

    group.rebalance(Assignor::Range);
    let gone = group.members.remove(700);
    group.join("newer");
    assert_eq!(group.rebalance(Assignor::Range), flat(&gone.current).count());
}

#[test]
fn uniform_evens_out_a_long_chain_of_overlapping_subscriptions() {
    // Each topic is shared by two neighbours, and the member at one end holds nothing.
    let mut group = Group::new(2001, &[50; 2000], |member, it| member == it || member == it + 1);
    for (number, member) in group.members.iter_mut().enumerate().take(2000) {
        member.current.insert(topic(number), (0..50).collect());
    }
    let loads = loads(&group.assign(Assignor::Uniform));
    assert_eq!(loads.into_iter().collect::<BTreeSet<_>>(), [49, 50].into());
}

#[test]
fn uniform_leaves_no_member_two_behind_one_that_it_could_relieve() {
    let mut rng = Rng::with_seed(1);
    let counts: Vec<_> = (0..200).map(|_| rng.i32(1..32).pow(2)).collect();
    let mut group = Group::new(2000, &counts, |_, _| false);
    for member in &mut group.members {
        member.topics = (0..rng.usize(1..4)).map(|_| topic(rng.usize(..200))).collect();
    }
    let assignment = group.assign(Assignor::Uniform);
    let loads = loads(&assignment);
    let mut heaviest = BTreeMap::new();
    for (partitions, &load) in assignment.iter().zip(&loads) {
        for id in partitions.keys() {
            heaviest.entry(id).and_modify(|most| *most = load.max(*most)).or_insert(load);
        }
    }
    for (member, load) in group.members.iter().zip(loads) {
        assert!(member.topics.iter().all(|id| heaviest[id] <= load + 1));
    }
}

#[test]
fn assignors_are_found_by_their_names() {
    assert_eq!(Assignor::from_name("uniform"), Some(Assignor::Uniform));
    assert_eq!(Assignor::from_name("range"), Some(Assignor::Range));
    assert_eq!(Assignor::from_name("sticky"), None);
}
