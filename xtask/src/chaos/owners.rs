//! Finds a partition that two members of a group own at once.
//!
//! A member may learn late that it was fenced, or learn of a partition that is no longer its own.
//! So its word counts only as far as the coordinator backs it, by acknowledging its commits.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, bail};

/// A member surely owned the partition at a commit if this many more were acknowledged. One would
/// do, but the Java client may commit twice for a partition that its heartbeat thread has given up.
const LATER_COMMITS: usize = 3;

/// The owners of one partition in one group.
#[derive(Default)]
pub(super) struct Owners {
    /// Counts events, whose order is that of time.
    now: usize,
    tenures: Vec<Tenure>,
    /// The index of each member's tenure, until it releases the partition.
    current: BTreeMap<String, usize>,
}

struct Tenure {
    member: String,
    since: usize,
    last_commits: VecDeque<usize>,
    certain_until: Option<usize>,
}

impl Owners {
    pub(super) fn assign(&mut self, member: &str) {
        self.now += 1;
        self.current.insert(member.into(), self.tenures.len());
        let (member, last_commits) = (member.into(), VecDeque::new());
        self.tenures.push(Tenure { member, since: self.now, last_commits, certain_until: None });
    }

    pub(super) fn release(&mut self, member: &str) {
        self.current.remove(member);
    }

    pub(super) fn acknowledge_commit(&mut self, member: &str) -> Result<()> {
        self.now += 1;
        let Some(&index) = self.current.get(member) else { return Ok(()) };
        let tenure = &mut self.tenures[index];
        tenure.last_commits.push_back(self.now);
        if tenure.last_commits.len() > LATER_COMMITS {
            tenure.certain_until = tenure.last_commits.pop_front();
        }
        let ours = &self.tenures[index];
        let overlaps = |other: &&Tenure| {
            Some(other.since) < ours.certain_until
                && Some(ours.since) < other.certain_until
                && other.member != member
        };
        match self.tenures.iter().find(overlaps) {
            Some(other) => bail!("the partition has two owners, {} and {member}", other.member),
            None => Ok(()),
        }
    }

    /// How often the partition certainly went from one member to another.
    pub(super) fn handovers(&self) -> usize {
        let certain = Vec::from_iter(self.tenures.iter().filter(|it| it.certain_until.is_some()));
        certain.windows(2).filter(|pair| pair[0].member != pair[1].member).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+a` assigns, `-a` releases, and `aab` acknowledges three commits.
    fn handovers(story: &str) -> Result<usize> {
        let mut owners = Owners::default();
        for word in story.split(' ') {
            match word.split_at(1) {
                ("+", member) => owners.assign(member),
                ("-", member) => owners.release(member),
                _ => word.chars().try_for_each(|it| owners.acknowledge_commit(&it.to_string()))?,
            }
        }
        Ok(owners.handovers())
    }

    #[test]
    fn members_that_both_keep_committing_are_two_owners() {
        for story in ["+a aaaa +b abababab", "+a +b bbbb -b aaaa", "+a aaaa +b aaaa -a bbbb"] {
            let error = handovers(story).unwrap_err().to_string();
            assert!(error.contains("two owners"), "{story}: {error}");
        }
    }

    #[test]
    fn a_member_that_learns_late_is_no_second_owner() {
        assert_eq!(handovers("+a aaaa -a +b bbbb -b +a aaaa").unwrap(), 2);
        // Fenced, with the reply to its last commit still on the way.
        assert_eq!(handovers("+a aaaa +b bbbb a bbbb -a").unwrap(), 1);
        // Told of a partition that has moved on since.
        assert_eq!(handovers("+b bbbb +a abab -a bbbb").unwrap(), 0);
    }
}
