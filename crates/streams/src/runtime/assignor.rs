//! Which member runs which task, and which keep standby copies. Decisions only.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::TaskId;

/// One thread of an instance.
#[derive(Debug, Clone, Default)]
pub(super) struct Member {
    pub(super) instance: String,
    /// Each task is owned by one member at most.
    pub(super) owned: BTreeSet<TaskId>,
    /// How many offsets of each task's changelogs its instance has.
    pub(super) progress: BTreeMap<TaskId, i64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Share {
    pub(super) active: BTreeSet<TaskId>,
    pub(super) standby: BTreeSet<TaskId>,
}

/// `tasks` says of each whether it has state. The members' loads differ by one task at most, and
/// within that a task stays where it is, or else goes where most of its state is.
///
/// A task that has to move is a standby of its next owner until the present one has given it up.
pub(super) fn assign(
    tasks: &BTreeMap<TaskId, bool>,
    members: &[Member],
    standbys: usize,
) -> Vec<Share> {
    let mut deal = Deal {
        members,
        shares: vec![Share::default(); members.len()],
        even: tasks.len() / members.len().max(1),
        odd: 0,
    };
    deal.odd = tasks.len() - deal.even * members.len();
    // By partition, so that what a member sheds is a slice of every sub-topology.
    let mut open = Vec::from_iter(tasks.keys().copied());
    open.sort_by_key(|it| (it.partition, it.sub_topology));
    let owner = |task: &TaskId| members.iter().position(|it| it.owned.contains(task));
    open.retain(|task| !owner(task).is_some_and(|member| deal.give(member, *task)));

    let furthest = |task: &TaskId| members.iter().map(|it| it.progress_of(task)).max();
    open.sort_by_key(|it| (Reverse(furthest(it)), !tasks[it]));
    for &task in &open {
        let candidates = (0..members.len()).filter(|&it| deal.has_room(it));
        candidates.min_by_key(|&it| deal.burden(it, task)).map(|member| deal.give(member, task));
    }
    for task in tasks.keys().filter(|it| tasks[it]) {
        (0..standbys.min(members.len())).for_each(|_| deal.add_standby(*task));
    }
    for (member, share) in deal.shares.iter_mut().enumerate() {
        let moving = share.active.extract_if(.., |task| owner(task).is_some_and(|it| it != member));
        share.standby.extend(Vec::from_iter(moving).into_iter().filter(|it| tasks[it]));
    }
    deal.shares
}

struct Deal<'a> {
    members: &'a [Member],
    shares: Vec<Share>,
    /// Every member gets this many, and `odd` further ones get one more.
    even: usize,
    odd: usize,
}

impl Member {
    fn progress_of(&self, task: &TaskId) -> i64 {
        self.progress.get(task).copied().unwrap_or(0)
    }
}

impl Deal<'_> {
    fn has_room(&self, member: usize) -> bool {
        self.shares[member].active.len() < self.even + usize::from(self.odd > 0)
    }

    fn give(&mut self, member: usize, task: TaskId) -> bool {
        let has_room = self.has_room(member);
        if has_room {
            self.odd -= usize::from(self.shares[member].active.len() == self.even);
            self.shares[member].active.insert(task);
        }
        has_room
    }

    fn of_instance(&self, member: usize) -> impl Iterator<Item = &Share> {
        let all = self.members.iter().zip(&self.shares);
        all.filter(move |it| it.0.instance == self.members[member].instance).map(|it| it.1)
    }

    fn burden(&self, member: usize, task: TaskId) -> impl Ord + use<> {
        let Share { active, standby } = &self.shares[member];
        let alike =
            active.iter().chain(standby).filter(|it| it.sub_topology == task.sub_topology).count();
        let of_instance: usize = self.of_instance(member).map(|it| it.active.len()).sum();
        (
            Reverse(self.members[member].progress_of(&task)),
            alike,
            active.len() + standby.len(),
            of_instance,
        )
    }

    fn add_standby(&mut self, task: TaskId) {
        let lacks_it = |&member: &usize| {
            !self
                .of_instance(member)
                .any(|it| it.active.contains(&task) || it.standby.contains(&task))
        };
        if let Some(member) =
            (0..self.members.len()).filter(lacks_it).min_by_key(|&it| self.burden(it, task))
        {
            self.shares[member].standby.insert(task);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(sub_topologies: usize, partitions: i32) -> BTreeMap<TaskId, bool> {
        let ids = (0..sub_topologies).flat_map(|sub_topology| {
            (0..partitions).map(move |partition| TaskId { sub_topology, partition })
        });
        ids.map(|it| (it, it.sub_topology == 0)).collect()
    }

    fn member(instance: impl ToString) -> Member {
        Member { instance: instance.to_string(), ..Member::default() }
    }

    /// Returns the shares, and how many tasks have changed their owner.
    fn rebalance(
        tasks: &BTreeMap<TaskId, bool>,
        members: &mut [Member],
        standbys: usize,
    ) -> (Vec<Share>, usize) {
        let (mut moved, mut shares) = (0, Vec::new());
        for _ in 0..2 {
            shares = assign(tasks, members, standbys);
            for (index, share) in shares.iter().enumerate() {
                let is_anothers = |task| {
                    members
                        .iter()
                        .enumerate()
                        .any(|(other, it)| other != index && it.owned.contains(task))
                };
                assert!(!share.active.iter().any(is_anothers), "a task has two owners");
            }
            for (member, share) in members.iter_mut().zip(&shares) {
                moved += member.owned.difference(&share.active).count();
                member.owned.clone_from(&share.active);
                member.progress.extend(share.active.union(&share.standby).map(|&it| (it, 100)));
            }
        }
        (shares, moved)
    }

    #[test]
    fn members_come_and_go_and_two_rounds_always_settle_with_the_fewest_moves() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (tasks, mut members) = (tasks(random.usize(1..4), random.i32(1..9)), Vec::new());
            for _ in 0..12 {
                let leaves = members.len() > 1 && random.u8(..3) == 0;
                if leaves {
                    drop(members.remove(random.usize(..members.len())))
                } else {
                    members.push(member(random.u8(..5)))
                }
                let (shares, moved) = rebalance(&tasks, &mut members, 1);
                let loads = Vec::from_iter(shares.iter().map(|it| it.active.len()));
                assert_eq!(loads.iter().sum::<usize>(), tasks.len(), "seed {seed}");
                assert!(
                    loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1,
                    "seed {seed}"
                );
                assert!(
                    moved <= if leaves { 0 } else { tasks.len() / members.len() },
                    "seed {seed}"
                );
                let instances = BTreeSet::from_iter(members.iter().map(|it| &it.instance)).len();
                for (task, has_state) in &tasks {
                    let holders = members
                        .iter()
                        .zip(&shares)
                        .filter(|it| it.1.active.contains(task) || it.1.standby.contains(task));
                    let holders = Vec::from_iter(holders.map(|it| &it.0.instance));
                    assert_eq!(
                        holders.len(),
                        if *has_state { instances.min(2) } else { 1 },
                        "seed {seed}"
                    );
                    assert_eq!(BTreeSet::from_iter(&holders).len(), holders.len(), "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn a_spare_idles_and_a_lost_task_goes_to_its_standby() {
        let (tasks, mut members) = (tasks(1, 1), vec![member("a")]);
        rebalance(&tasks, &mut members, 1);
        members.splice(0..0, [member("b"), member("c")]);
        members.swap(0, 1);
        let (shares, moved) = rebalance(&tasks, &mut members, 1);
        assert_eq!((moved, &shares[1], shares[0].standby.len()), (0, &Share::default(), 1));
        members.pop();
        members.reverse();
        assert_eq!(rebalance(&tasks, &mut members, 1).0[1].active.len(), 1);
    }

    #[test]
    fn each_member_gets_some_of_every_sub_topology() {
        let (tasks, mut members) = (tasks(2, 4), vec![member("a")]);
        rebalance(&tasks, &mut members, 0);
        members.push(member("b"));
        let (shares, _) = rebalance(&tasks, &mut members, 0);
        assert!(
            shares.iter().all(|it| it.active.iter().filter(|it| it.sub_topology == 0).count() == 2)
        );
    }
}
