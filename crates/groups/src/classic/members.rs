//! A group's members, indexed so that no request has to scan them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::messages::JoinGroupProtocol;

use crate::deadlines::Id;
use crate::tally::Tally;

pub(crate) struct Member {
    /// Set for a static member, which keeps its place across restarts.
    pub(crate) instance_id: Option<String>,
    pub(crate) client_id: String,
    pub(crate) client_host: String,
    pub(crate) session_timeout_ms: i32,
    pub(crate) rebalance_timeout_ms: i32,
    /// The favourite first.
    pub(crate) protocols: Vec<JoinGroupProtocol>,
}

impl Member {
    pub(super) fn metadata(&self, protocol: &str) -> Bytes {
        let found = self.protocols.iter().find(|offered| offered.name == protocol);
        found.map(|offered| offered.metadata.clone()).unwrap_or_default()
    }

    /// This member after another join: who it is stays, what it asks for changes.
    pub(super) fn updated(&self, asked: Self) -> Self {
        Self {
            instance_id: self.instance_id.clone(),
            client_id: self.client_id.clone(),
            client_host: self.client_host.clone(),
            ..asked
        }
    }

    /// Each name once, even if the client repeated it.
    fn protocol_names(&self) -> BTreeSet<String> {
        self.protocols.iter().map(|protocol| protocol.name.clone()).collect()
    }
}

/// `known` is the member that a request's instance id names, or failing that its member id.
pub(crate) fn confirm_identity(known: Option<&Id>, claimed: &str) -> Result<Id, ErrorCode> {
    match known {
        None => Err(ErrorCode::UNKNOWN_MEMBER_ID),
        Some(known) if **known != *claimed => Err(ErrorCode::FENCED_INSTANCE_ID),
        Some(known) => Ok(known.clone()),
    }
}

#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<Id, Member>,
    by_instance: BTreeMap<String, Id>,
    /// How many members offer each protocol.
    support: Tally<String>,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Id, &Member)> {
        self.by_id.iter()
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub(super) fn id_of_instance(&self, instance_id: &str) -> Option<Id> {
        self.by_instance.get(instance_id).cloned()
    }

    /// Checks that a request comes from a member, and not from a replaced static one.
    pub(super) fn identify(&self, id: &str, instance_id: Option<&str>) -> Result<Id, ErrorCode> {
        let known = match instance_id {
            Some(instance_id) => self.by_instance.get(instance_id),
            None => self.by_id.get_key_value(id).map(|(id, _)| id),
        };
        confirm_identity(known, id)
    }

    pub(super) fn insert(&mut self, id: Id, member: Member) {
        self.remove(&id);
        self.support.add(member.protocol_names(), 1);
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.insert(instance_id.clone(), id.clone());
        }
        self.by_id.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        self.support.add(member.protocol_names(), -1);
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.remove(instance_id);
        }
        Some(member)
    }

    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.support.count(protocol) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all support. A tie goes to
    /// the one that `leader` prefers. `None` if there is no such leader.
    pub(super) fn elect_protocol(&self, leader: &str) -> Option<&str> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.by_id.values() {
            let favourite = member.protocols.iter().find(|p| self.all_support(&p.name));
            let favourite =
                favourite.expect("a member joins only with a protocol that all support");
            *votes.entry(&favourite.name).or_default() += 1;
        }
        let candidates = self.get(leader)?.protocols.iter().map(|protocol| protocol.name.as_str());
        candidates.min_by_key(|name| Reverse(votes.get(name)))
    }

    /// How long a rebalance waits: as long as the slowest member asked for.
    pub(super) fn rebalance_timeout_ms(&self) -> i64 {
        self.by_id.values().map(|member| member.rebalance_timeout_ms.into()).fold(0, i64::max)
    }
}
