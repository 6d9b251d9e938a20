//! What a group's records add up to, indexed so that a heartbeat need not look at other members.
//!
//! Compaction keeps the records of a member in any order, so none of them depends on another.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::ErrorCode;
use moldau_wire::messages::ConsumerGroupHeartbeatRequest;

use super::assign::Partitions;
use super::records::{Entry, GroupEpochValue, MemberValue, TargetEpochValue};
use super::share::{Held, Partition, Progress, Share};
use super::topics::Watcher;
use crate::deadlines::Id;
use crate::tally::Tally;

static NO_PARTITIONS: Partitions = Partitions::new();
static NO_SHARE: Share = Share {
    epoch: 0,
    previous_epoch: -1,
    progress: Progress::Settled,
    assigned: Held::new(),
    revoking: Held::new(),
};

/// Of a new group and its empty target. 0 would tell a member that it has yet to join.
pub(super) const FIRST_EPOCH: i32 = 1;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Consumers {
    epoch: Option<GroupEpochValue>,
    target_epoch: Option<TargetEpochValue>,
    members: BTreeMap<Id, MemberValue>,
    targets: BTreeMap<Id, Partitions>,
    shares: BTreeMap<Id, Share>,

    instances: BTreeSet<(String, Id)>,
    guests: usize,
    guest_protocols: Tally<String>,
    topics: Tally<String>,
    patterns: Tally<String>,
    watchers: Tally<Watcher>,
    assignors: Tally<String>,
    held: Tally<Partition>,
    /// How many members have settled in each epoch.
    settled: Tally<i32>,
}

impl MemberValue {
    pub(super) fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref().filter(|pattern| !pattern.is_empty())
    }
}

impl Consumers {
    /// Whether the group is under the consumer protocol.
    pub(crate) fn exists(&self) -> bool {
        self.epoch.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The group state that clients are told.
    pub(crate) fn state(&self) -> &'static str {
        match () {
            () if self.is_empty() => "Empty",
            () if self.needs_target() => "Assigning",
            () if self.is_at_rest() => "Stable",
            () => "Reconciling",
        }
    }

    pub(super) fn needs_target(&self) -> bool {
        self.epoch().epoch > self.target_epoch().epoch
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.settled.count(&self.epoch().epoch) == self.members.len()
    }

    /// Whether a member has a step to take, other than a static one that is away.
    pub(super) fn is_on_the_move(&self) -> bool {
        let away = self.settled.count(&ConsumerGroupHeartbeatRequest::STEP_OUT);
        self.settled.count(&self.epoch().epoch) + away < self.members.len()
    }

    pub(super) fn epoch(&self) -> GroupEpochValue {
        self.epoch.unwrap_or_default()
    }

    pub(super) fn target_epoch(&self) -> TargetEpochValue {
        self.target_epoch.unwrap_or(TargetEpochValue { epoch: FIRST_EPOCH, assigned_at: 0 })
    }

    pub(super) fn members(&self) -> &BTreeMap<Id, MemberValue> {
        &self.members
    }

    pub(super) fn target(&self, id: &str) -> &Partitions {
        self.targets.get(id).unwrap_or(&NO_PARTITIONS)
    }

    pub(super) fn share(&self, id: &str) -> &Share {
        self.shares.get(id).unwrap_or(&NO_SHARE)
    }

    pub(super) fn is_held(&self, partition: Partition) -> bool {
        self.held.count(&partition) > 0
    }

    pub(super) fn id_of_instance(&self, instance_id: &str) -> Option<&Id> {
        let (found, id) = self.instances.range((instance_id.to_owned(), Id::default())..).next()?;
        (found == instance_id).then_some(id)
    }

    /// Checks that a request comes from a member, and not from a replaced static one.
    pub(super) fn identify(&self, id: &str, instance_id: Option<&str>) -> Result<Id, ErrorCode> {
        let known = match instance_id {
            Some(instance_id) => self.id_of_instance(instance_id),
            None => self.members.get_key_value(id).map(|(id, _)| id),
        };
        crate::classic::confirm_identity(known, id)
    }

    pub(super) fn guests(&self) -> usize {
        self.guests
    }

    pub(super) fn all_guests_support(&self, protocol: &str) -> bool {
        self.guest_protocols.count(protocol) == self.guests
    }

    pub(super) fn topics(&self) -> &Tally<String> {
        &self.topics
    }

    pub(super) fn patterns(&self) -> &Tally<String> {
        &self.patterns
    }

    pub(super) fn watchers(&self) -> &Tally<Watcher> {
        &self.watchers
    }

    pub(super) fn assignors(&self) -> &Tally<String> {
        &self.assignors
    }

    /// The tombstones of all its records, first the one that ends the group.
    pub(super) fn tombstones(&self) -> Vec<Entry> {
        let epoch = self.epoch.map(|_| Entry::GroupEpoch(None));
        let target_epoch = self.target_epoch.map(|_| Entry::TargetEpoch(None));
        (epoch.into_iter().chain(target_epoch))
            .chain(self.shares.keys().map(|id| Entry::Share(id.to_string(), None)))
            .chain(self.targets.keys().map(|id| Entry::Target(id.to_string(), None)))
            .chain(self.members.keys().map(|id| Entry::Member(id.to_string(), None)))
            .collect()
    }

    pub(crate) fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::GroupEpoch(value) => self.epoch = value,
            Entry::TargetEpoch(value) => self.target_epoch = value,
            Entry::Member(id, value) => {
                if let Some((id, old)) = self.members.remove_entry(id.as_str()) {
                    self.index_member(&id, &old, -1);
                }
                if let Some(member) = value {
                    let id = Id::from(id);
                    self.index_member(&id, &member, 1);
                    self.members.insert(id, member);
                }
            }
            Entry::Target(id, None) => drop(self.targets.remove(id.as_str())),
            Entry::Target(id, Some(target)) => {
                let topics = target.topics.into_iter();
                let topics = topics.map(|it| (it.topic_id, it.partitions.into_iter().collect()));
                self.targets.insert(id.into(), topics.collect());
            }
            Entry::Share(id, value) => {
                if let Some(old) = self.shares.remove(id.as_str()) {
                    self.index_share(&old, -1);
                }
                if let Some(share) = value.map(Share::from_value) {
                    self.index_share(&share, 1);
                    self.shares.insert(id.into(), share);
                }
            }
        }
    }

    fn index_member(&mut self, id: &Id, member: &MemberValue, step: isize) {
        match member.instance_id.clone().map(|instance_id| (instance_id, id.clone())) {
            Some(instance) if step > 0 => drop(self.instances.insert(instance)),
            Some(instance) => drop(self.instances.remove(&instance)),
            None => {}
        }
        if let Some(guest) = &member.guest {
            self.guests = self.guests.wrapping_add_signed(step);
            let names: BTreeSet<_> = guest.protocols.iter().map(|it| it.name.clone()).collect();
            self.guest_protocols.add(names, step);
        }
        self.topics.add(member.topics.iter().cloned(), step);
        self.patterns.add(member.pattern().map(str::to_owned), step);
        self.watchers.add(Watcher::of(member), step);
        self.assignors.add(member.assignor.clone(), step);
    }

    fn index_share(&mut self, share: &Share, step: isize) {
        self.held.add(share.held(), step);
        self.settled.add((share.progress == Progress::Settled).then_some(share.epoch), step);
    }
}
