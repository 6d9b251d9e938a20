//! What groups whose partitions the coordinator assigns must know of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use moldau_auth::acl::{Acls, Caller, Operation, Policy, ResourceType};
use moldau_wire::Uuid;

use crate::TopicInfo;

/// The topics, who may see them, and the groups' settings, as of one moment.
#[derive(Debug, Default)]
pub struct Catalog {
    topics: BTreeMap<Arc<str>, TopicInfo>,
    names: BTreeMap<Uuid, Arc<str>>,
    timing: Timing,
    own_timings: BTreeMap<String, Timing>,
    /// `None` without an authorizer.
    access: Option<(Policy, Acls)>,
}

/// The pace of one group. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub session_timeout_ms: i32,
    pub heartbeat_interval_ms: i32,
    /// The least time between two assignments.
    pub assignment_interval_ms: i32,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            session_timeout_ms: 45_000,
            heartbeat_interval_ms: 5_000,
            assignment_interval_ms: 1_000,
        }
    }
}

impl Catalog {
    /// `timing` is for the groups that `own_timings` does not name.
    pub fn new<'a>(
        topics: impl IntoIterator<Item = (&'a str, TopicInfo)>,
        timing: Timing,
        own_timings: BTreeMap<String, Timing>,
    ) -> Self {
        let topics: BTreeMap<Arc<str>, _> =
            topics.into_iter().map(|(name, topic)| (name.into(), topic)).collect();
        let names = topics.iter().map(|(name, topic)| (topic.id, name.clone())).collect();
        Self { topics, names, timing, own_timings, access: None }
    }

    /// Under a policy, a member's pattern gives it only the topics that it may describe. The policy
    /// is the same for all of a shard's catalogs.
    pub fn guarded_by(self, policy: Option<&Policy>, acls: &Acls) -> Self {
        Self { access: policy.map(|policy| (policy.clone(), acls.clone())), ..self }
    }

    pub(crate) fn acls(&self) -> Option<&Acls> {
        self.access.as_ref().map(|(_, acls)| acls)
    }

    pub(crate) fn shows(&self, caller: &Caller, topic: &str) -> bool {
        self.access.as_ref().is_none_or(|(policy, acls)| {
            policy.allows(acls, caller, Operation::Describe, ResourceType::Topic, topic)
        })
    }

    pub(crate) fn topic(&self, name: &str) -> Option<TopicInfo> {
        self.topics.get(name).copied()
    }

    pub(crate) fn name_of(&self, id: Uuid) -> Option<&str> {
        self.names.get(&id).map(|name| &**name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.topics.keys()
    }

    pub(crate) fn timing(&self, group_id: &str) -> Timing {
        self.own_timings.get(group_id).copied().unwrap_or(self.timing)
    }
}
