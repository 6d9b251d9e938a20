//! One classic group's disposable state, and how it maps to and from a stored generation.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribedGroup, DescribedMember, JoinGroupProtocol};

use super::members::{Member, Members};
use super::rebalance::Timer;
use super::subscriptions::Subscriptions;
use super::{join, sync};
use crate::Record;
use crate::context::Context;
use crate::deadlines::{Deadlines, Id};
use crate::history::{Cause, Trigger};
use crate::records::{GroupMetadataValue, MemberMetadata};
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Empty,
    /// Gathering joins.
    Preparing,
    /// Waiting for the leader's assignment.
    Completing,
    Stable,
}

impl Phase {
    /// The group state that clients are told.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Preparing => "PreparingRebalance",
            Self::Completing => "CompletingRebalance",
            Self::Stable => "Stable",
        }
    }
}

/// Assignments are not here: they are durable, and are served from the store.
pub(crate) struct ClassicGroup<W> {
    pub(super) id: Id,
    pub(super) phase: Phase,
    pub(super) generation: i32,
    /// Set by the first member, and kept when the group empties.
    pub(super) protocol_type: String,
    /// The protocol of the current generation, if that has members.
    pub(super) protocol: Option<String>,
    pub(super) leader: Option<Id>,
    pub(super) members: Members,
    pub(super) subscriptions: Subscriptions,
    /// When each member is evicted. A parked request holds its member's session open.
    pub(super) sessions: Deadlines,
    /// Ids given out with MEMBER_ID_REQUIRED that have not come back yet.
    pub(super) pending_ids: Deadlines,
    /// Parked joins, only while `Preparing`.
    pub(super) joining: BTreeMap<Id, W>,
    /// Parked syncs, only while `Completing`.
    pub(super) syncing: BTreeMap<Id, W>,
    /// Members that have yet to ask for this generation's assignment.
    pub(super) unsynced: BTreeSet<Id>,
    /// When the current step of a rebalance runs out.
    pub(super) timer: Option<(i64, Timer)>,
}

impl<W> ClassicGroup<W> {
    pub(super) fn new(id: Id) -> Self {
        Self {
            id,
            phase: Phase::Empty,
            generation: 0,
            protocol_type: String::new(),
            protocol: None,
            leader: None,
            members: Members::default(),
            subscriptions: Subscriptions::Unknown,
            sessions: Deadlines::default(),
            pending_ids: Deadlines::default(),
            joining: BTreeMap::new(),
            syncing: BTreeMap::new(),
            unsynced: BTreeSet::new(),
            timer: None,
        }
    }

    pub(super) fn restore(id: Id, stored: &GroupMetadataValue) -> Self {
        let mut group = Self::new(id);
        group.generation = stored.generation;
        group.protocol_type = stored.protocol_type.clone();
        if stored.members.is_empty() {
            return group;
        }
        let protocol = stored.protocol.clone().unwrap_or_default();
        for member in &stored.members {
            let offered =
                JoinGroupProtocol { name: protocol.clone(), metadata: member.subscription.clone() };
            let restored = Member {
                instance_id: member.group_instance_id.clone(),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                session_timeout_ms: member.session_timeout,
                rebalance_timeout_ms: member.rebalance_timeout,
                protocols: vec![offered],
            };
            group.members.insert(member.member_id.as_str().into(), restored);
        }
        group.phase = Phase::Stable;
        group.protocol = Some(protocol);
        group.leader = stored.leader.as_deref().map(Id::from);
        group.read_subscriptions();
        group
    }

    /// Starts the sessions of a restored group. It rebalances if the limit was lowered, or if it
    /// has had no leader since it was under the other protocol.
    pub(super) fn resume(&mut self, cx: &mut Context<W>) {
        for (id, member) in self.members.iter() {
            self.sessions.set(id, cx.after(member.session_timeout_ms));
        }
        if self.members.len() > cx.config.max_group_size {
            self.rebalance(cx, Cause::TooLarge.by_nobody());
        } else if self.phase == Phase::Stable && self.leader.is_none() {
            self.rebalance(cx, Cause::CoordinatorMoved.by_nobody());
        }
    }

    /// A group that was under the other protocol until now.
    pub(crate) fn take_over(
        cx: &mut Context<W>,
        id: &str,
        stored: &GroupMetadataValue,
        trigger: Trigger<'_>,
    ) -> Self {
        let mut group = Self::restore(id.into(), stored);
        group.rebalance(cx, trigger);
        group.resume(cx);
        group
    }

    /// The current generation as a record.
    pub(super) fn record(&self, now: i64, assignment_of: impl Fn(&str) -> Bytes) -> Record {
        let members = self.members.iter().map(|(id, member)| MemberMetadata {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            rebalance_timeout: member.rebalance_timeout_ms,
            session_timeout: member.session_timeout_ms,
            subscription: self.metadata_of(member),
            assignment: assignment_of(id),
        });
        let generation = GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.as_deref().map(str::to_owned),
            current_state_timestamp: now,
            members: members.collect(),
        };
        Record::group(&self.id, Some(&generation))
    }

    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    pub(crate) fn generation(&self) -> i32 {
        self.generation
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&Id, &Member)> {
        self.members.iter()
    }

    pub(crate) fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    /// Whether a client that was just given an id is expected back.
    pub(crate) fn expects_members(&self) -> bool {
        !self.pending_ids.is_empty()
    }

    pub(crate) fn describe(&self, store: &Store, described: &mut DescribedGroup) {
        described.group_state = self.phase.name().to_owned();
        described.protocol_type = self.protocol_type.clone();
        // In a rebalance the protocol is open, and with it which metadata to show.
        let stable = self.phase == Phase::Stable;
        if stable {
            described.protocol_name = self.protocol.clone().unwrap_or_default();
        }
        let members = self.members.iter().map(|(id, member)| DescribedMember {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            metadata: if stable { self.metadata_of(member) } else { Bytes::new() },
            assignment: self.assignment_of(store, id),
        });
        described.members = members.collect();
    }

    pub(super) fn metadata_of(&self, member: &Member) -> Bytes {
        member.metadata(self.protocol.as_deref().unwrap_or_default())
    }

    pub(crate) fn assignment_of(&self, store: &Store, member_id: &str) -> Bytes {
        store
            .member(&self.id, member_id)
            .map(|member| member.assignment.clone())
            .unwrap_or_default()
    }

    pub(super) fn is_leader(&self, member_id: &str) -> bool {
        self.leader.as_deref() == Some(member_id)
    }

    /// Checks that a request comes from a member of the current generation.
    pub(super) fn identify_current(
        &self,
        member_id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<Id, ErrorCode> {
        let id = self.members.identify(member_id, instance_id)?;
        if generation == self.generation { Ok(id) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    pub(super) fn renew_session(&mut self, cx: &Context<W>, id: &Id) {
        if let Some(member) = self.members.get(id)
            && !self.joining.contains_key(id)
            && !self.syncing.contains_key(id)
        {
            self.sessions.set(id, cx.after(member.session_timeout_ms));
        }
    }

    /// Takes a member out and answers whatever it has parked. The caller sees to the rebalance.
    pub(super) fn remove_member(
        &mut self,
        cx: &mut Context<W>,
        id: &str,
        why: ErrorCode,
    ) -> Option<Member> {
        if let Some(waiter) = self.joining.remove(id) {
            // An id that is merely unknown is withheld, so that the client starts over.
            let told = if why == ErrorCode::UNKNOWN_MEMBER_ID { "" } else { id };
            cx.reply(waiter, join::refusal(why, told));
        }
        if let Some(waiter) = self.syncing.remove(id) {
            cx.reply(waiter, sync::refusal(why));
        }
        if self.is_leader(id) {
            self.leader = None;
        }
        self.sessions.clear(id);
        self.unsynced.remove(id);
        self.members.remove(id)
    }
}
