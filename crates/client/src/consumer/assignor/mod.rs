//! How a group's leader deals partitions to the members.
//!
//! The built-in assignors go by Kafka's names and layouts, so a group may mix clients.

mod eager;
mod protocol;
mod sticky;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;

use crate::TopicPartition;
pub use eager::{Range, RoundRobin};
pub use sticky::CooperativeSticky;

/// A way to divide partitions among the members of a group.
pub trait Assignor: Debug + Send + Sync {
    /// The name that members offer when they join. All must have one in common.
    fn name(&self) -> &str;

    /// Whether members keep their partitions during a rebalance. If so, [`assign`](Self::assign)
    /// must not give one member a partition that another still owns.
    fn is_cooperative(&self) -> bool {
        false
    }

    /// What this member tells the leader besides `subscription`.
    fn user_data(&self, _subscription: &Subscription) -> Option<Bytes> {
        None
    }

    /// Runs on the leader, and answers by member id. Topics that do not exist have no count.
    fn assign(
        &self,
        members: &[Member],
        partition_counts: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment>;
}

/// A member of the group, as its leader sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Given by the coordinator, anew after each restart.
    pub id: String,
    /// The `group.instance.id` of a static member.
    pub instance_id: Option<String>,
    /// What the member asks for.
    pub subscription: Subscription,
}

impl Member {
    /// One that is not static, for the tests of an assignor.
    pub fn new(id: impl Into<String>, subscription: Subscription) -> Self {
        Self { id: id.into(), instance_id: None, subscription }
    }
}

/// What a member says when it joins.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subscription {
    /// The topics it wants to read.
    pub topics: Vec<String>,
    /// From [`Assignor::user_data`].
    pub user_data: Option<Bytes>,
    /// The partitions it is still reading.
    pub owned: Vec<TopicPartition>,
    /// The generation in which it was given `owned`, or -1 if unknown.
    pub generation: i32,
}

/// What the leader gives one member.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Assignment {
    /// All that the member is to read from now on.
    pub partitions: Vec<TopicPartition>,
    /// Anything else that the assignor has to tell the member.
    pub user_data: Option<Bytes>,
}

/// The built-in assignor with this short name, or this Java class name.
pub(crate) fn by_name(name: &str) -> Option<Arc<dyn Assignor>> {
    match name.strip_prefix("org.apache.kafka.clients.consumer.").unwrap_or(name) {
        "range" | "RangeAssignor" => Some(Arc::new(Range)),
        "roundrobin" | "RoundRobinAssignor" => Some(Arc::new(RoundRobin)),
        "cooperative-sticky" | "CooperativeStickyAssignor" => Some(Arc::new(CooperativeSticky)),
        _ => None,
    }
}

/// A topic that exists and that someone wants.
struct Topic {
    name: Arc<str>,
    partition_count: i32,
    /// Indices into [`Deal::members`], ascending and never empty.
    readers: Vec<usize>,
}

impl Topic {
    fn partitions(&self) -> impl Iterator<Item = TopicPartition> {
        (0..self.partition_count).map(|index| TopicPartition::new(self.name.clone(), index))
    }

    fn is_read_by(&self, member: usize) -> bool {
        self.readers.binary_search(&member).is_ok()
    }
}

/// The members and topics of one rebalance, in an order that every leader would choose.
struct Deal<'a> {
    members: Vec<&'a Member>,
    topics: Vec<Topic>,
}

impl<'a> Deal<'a> {
    fn new(members: &'a [Member], partition_counts: &BTreeMap<String, i32>) -> Self {
        let mut members: Vec<&Member> = members.iter().collect();
        // Static members go by the id that outlives a restart, and so keep their share.
        members
            .sort_by_key(|&member| (member.instance_id.is_none(), &member.instance_id, &member.id));
        let mut readers = BTreeMap::<&str, Vec<usize>>::new();
        for (index, member) in members.iter().enumerate() {
            for topic in &member.subscription.topics {
                readers.entry(topic).or_default().push(index);
            }
        }
        let topics = readers.into_iter().filter_map(|(name, mut readers)| {
            readers.dedup();
            let partition_count = *partition_counts.get(name)?;
            Some(Topic { name: name.into(), partition_count, readers })
        });
        Self { topics: topics.collect(), members }
    }

    /// `shares` is parallel to `members`.
    fn finish(&self, shares: Vec<Vec<TopicPartition>>) -> BTreeMap<String, Assignment> {
        let assignments = self.members.iter().zip(shares).map(|(member, mut partitions)| {
            partitions.sort();
            (member.id.clone(), Assignment { partitions, user_data: None })
        });
        assignments.collect()
    }
}
