//! Which worker runs which task. Decisions only.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::catalog::TaskId;

/// What a worker says when it joins.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Claim {
    pub(super) running: BTreeSet<TaskId>,
    /// In which it was given them. A worker that was cut off has an old one.
    pub(super) generation: i32,
    /// The group takes a join that says nothing new for a lost reply, and would not rebalance.
    pub(super) nonce: u64,
}

/// What the leader gives a worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Share {
    pub(super) tasks: BTreeSet<TaskId>,
    /// It runs tasks that another waits for, and has to join again once they have stopped.
    pub(super) must_release: bool,
    /// Of all the tasks that the leader knew. Whoever knows others joins again.
    pub(super) digest: u64,
}

/// The loads differ by one at most, and within that no task moves. One that has to move goes to
/// nobody until its worker has given it up.
pub(super) fn assign(tasks: &[TaskId], claims: &[Claim]) -> Vec<Share> {
    let mut shares = vec![Share::default(); claims.len()];
    let mut owners = BTreeMap::new();
    for (member, claim) in claims.iter().enumerate() {
        for task in &claim.running {
            let owner = owners.entry(task).or_insert(member);
            *owner = if claims[*owner].generation < claim.generation { member } else { *owner };
        }
    }
    let even = tasks.len() / claims.len().max(1);
    let mut odd = tasks.len() - even * claims.len();
    let mut give = |share: &mut Share, task: &TaskId| {
        let takes_odd = share.tasks.len() == even && odd > 0;
        odd -= usize::from(takes_odd);
        (share.tasks.len() < even || takes_odd) && share.tasks.insert(task.clone())
    };
    // By number, so that what a worker sheds is a slice of every connector.
    let mut open = Vec::from_iter(tasks);
    open.sort_by_key(|it| it.task);
    open.retain(|task| !owners.get(task).is_some_and(|&it| give(&mut shares[it], task)));
    for task in &open {
        let siblings =
            |share: &Share| share.tasks.iter().filter(|it| it.connector == task.connector).count();
        shares.iter_mut().min_by_key(|it| (it.tasks.len(), siblings(it))).map(|it| give(it, task));
    }
    for (task, &owner) in open.into_iter().filter_map(|it| Some((it, owners.get(it)?))) {
        shares.iter_mut().for_each(|it| _ = it.tasks.remove(task));
        shares[owner].must_release = true;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_rounds_balance_with_few_moves_and_never_two_owners() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let tasks = Vec::from_iter(
                (0..random.usize(..20))
                    .map(|n| TaskId { connector: format!("c{}", n % 3), task: n / 3 }),
            );
            let mut claims = vec![Claim::default(); random.usize(1..6)];
            for task in &tasks {
                claims.get_mut(random.usize(..4)).map(|it| it.running.insert(task.clone()));
            }
            let (before, first) = (claims.clone(), assign(&tasks, &claims));
            for (member, share) in first.iter().enumerate() {
                let mut others = before.iter().enumerate().filter(|it| it.0 != member);
                assert!(others.all(|(_, it)| it.running.is_disjoint(&share.tasks)));
                assert!(
                    before[member].running.intersection(&share.tasks).count()
                        >= before[member].running.len().min(tasks.len() / claims.len())
                );
                assert_eq!(share.must_release, !before[member].running.is_subset(&share.tasks));
                claims[member].running.clone_from(&share.tasks);
            }
            let loads = Vec::from_iter(assign(&tasks, &claims).iter().map(|it| it.tasks.len()));
            assert_eq!(loads.iter().sum::<usize>(), tasks.len());
            assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1);
        }
    }

    #[test]
    fn a_worker_that_was_cut_off_loses_its_claim() {
        let task = TaskId { connector: "c".into(), task: 0 };
        let claim = |generation| Claim { running: [task.clone()].into(), generation, nonce: 0 };
        let shares = assign(std::slice::from_ref(&task), &[claim(3), claim(4)]);
        assert_eq!([shares[0].tasks.len(), shares[1].tasks.len()], [0, 1]);
    }
}
