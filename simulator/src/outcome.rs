//! What a run reports.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

pub(crate) const ACKNOWLEDGED: &str = "acknowledged records";
pub(crate) const COMMITS: [&str; 2] = ["commits under version 1", "commits under version 2"];
pub(crate) const ABORTS: [&str; 2] = ["aborts under version 1", "aborts under version 2"];
pub(crate) const REBALANCES: [&str; 2] =
    ["rebalances of a classic group", "rebalances of a consumer group"];
pub(crate) const CONVERSIONS: [&str; 2] =
    ["conversions to a classic group", "conversions to a consumer group"];
pub(crate) const ELECTIONS: &str = "elections";
pub(crate) const TRUNCATIONS: &str = "truncations";

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The first, which ends the run.
    pub violation: Option<Violation>,
    pub tally: Tally,
    /// Of the time of every event and of every line of the trace, kept or not.
    pub digest: u64,
    pub trace: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    pub breach: Breach,
    pub detail: String,
}

/// The promise that was broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Breach {
    /// A record that was committed, acknowledged or read is gone.
    Lost,
    /// One committed offset has stood for two records.
    Diverged,
    Duplicated,
    Reordered,
    /// A group's acknowledged offset is gone, or a transaction's acknowledged commit.
    CommitLost,
    /// A record or an offset of an aborted or undecided transaction was read as committed.
    DirtyRead,
    /// A transaction is committed in part, or against its producer's will.
    Torn,
    /// A transaction stayed open when the faults had stopped.
    Hanging,
    /// Two members, neither of them evicted, used one partition at once.
    TwoOwners,
    /// The group did not come to rest when the faults had stopped.
    Unsettled,
    /// The cluster did not recover when the faults stopped.
    Stuck,
    /// A panic, or an error that none of the faults explains.
    Failure,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.breach, self.detail)
    }
}

/// How often each thing happened, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    pub fn get(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    /// The things without which a run proves nothing, and which did not happen.
    pub fn missing(&self) -> Vec<&'static str> {
        let needed = [ACKNOWLEDGED, ELECTIONS, TRUNCATIONS].into_iter();
        let needed = needed.chain([COMMITS, ABORTS, REBALANCES, CONVERSIONS].into_iter().flatten());
        needed.filter(|what| self.get(what) == 0).collect()
    }

    pub(crate) fn add(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        other.0.iter().for_each(|(what, &count)| self.add(what, count));
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10} {what}"))
    }
}
