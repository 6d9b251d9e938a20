//! The assignors that run in the coordinator. Start at [`Assignor::assign`].

mod flow;
mod pools;
mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::Uuid;

/// Partition indexes by topic. An assignor's result lists no topic without partitions.
pub(crate) type Partitions = BTreeMap<Uuid, BTreeSet<i32>>;

/// How the coordinator shares partitions out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// As even as the subscriptions allow and, within that, with the fewest moves.
    Uniform,
    /// A run of each topic for each member, the same run in topics that have the same size and
    /// subscribers.
    Range,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Subscriber<'a> {
    pub(crate) id: &'a str,
    pub(crate) instance_id: Option<&'a str>,
    pub(crate) topics: &'a BTreeSet<Uuid>,
    /// May name partitions that are gone, or topics that the member no longer wants.
    pub(crate) current: &'a Partitions,
}

impl Assignor {
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// Gives every partition of a subscribed topic to one of its subscribers. The result is in the
    /// order of `members`, and otherwise does not depend on that order.
    pub(crate) fn assign(
        self,
        members: &[Subscriber<'_>],
        partition_counts: &BTreeMap<Uuid, i32>,
    ) -> Vec<Partitions> {
        let mut pools = pools::gather(members, partition_counts);
        match self {
            Self::Uniform => uniform::assign(&mut pools),
            Self::Range => pools.iter_mut().for_each(|pool| range::assign(pool, members)),
        }
        pools::scatter(&pools, members.len())
    }
}
