//! One group's disposable state, and the steps that move its three epochs on.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Consumers;
use super::assign::{Assignor, Partitions, Subscriber};
use super::records::{Entry, GroupEpochValue, MemberValue, TargetEpochValue, TargetValue};
use super::share::{Partition, Progress, Share, by_topic};
use super::stored::FIRST_EPOCH;
use super::topics::Topics;
use crate::context::Context;
use crate::deadlines::{Deadlines, Id};
use crate::history::{Cause, Trigger};
use crate::live::{LiveGroups, Timed};

pub(crate) struct ConsumerGroup {
    pub(super) id: Id,
    pub(super) topics: Topics,
    /// When each member is removed for its silence.
    pub(super) sessions: Deadlines,
    /// When a member is removed that has not done its part: revoking, or a guest's join or sync.
    pub(super) duties: Deadlines,
}

impl Timed for ConsumerGroup {
    fn id(&self) -> &Id {
        &self.id
    }

    fn next_deadline(&self) -> Option<i64> {
        self.sessions.earliest().into_iter().chain(self.duties.earliest()).min()
    }
}

impl LiveGroups<ConsumerGroup> {
    pub(crate) fn restore<W>(&mut self, cx: &mut Context<W>) {
        let stored = cx.store().groups().filter(|(_, group)| group.consumers.exists());
        for group in stored.map(|(id, _)| ConsumerGroup::resume(cx, id)).collect::<Vec<_>>() {
            if !group.stored(cx).is_at_rest() {
                cx.note_change(&group.id, Cause::CoordinatorMoved.by_nobody());
            }
            self.insert(group);
        }
    }

    pub(super) fn create<W>(&mut self, cx: &mut Context<W>, id: &str) {
        self.erase(cx, id);
        let epoch = GroupEpochValue { epoch: FIRST_EPOCH, topics_hash: 0 };
        cx.write(Entry::GroupEpoch(Some(epoch)).into_record(id));
        self.insert(ConsumerGroup::resume(cx, id));
    }

    /// Deletes all that this protocol has stored under the id. Offsets stay.
    pub(crate) fn erase<W>(&mut self, cx: &mut Context<W>, id: &str) {
        self.remove(id);
        let tombstones = cx.store().group(id).map(|group| group.consumers.tombstones());
        tombstones.into_iter().flatten().for_each(|entry| cx.write(entry.into_record(id)));
    }
}

impl ConsumerGroup {
    /// Gives each stored member its full time.
    pub(super) fn resume<W>(cx: &Context<W>, id: &str) -> Self {
        let (sessions, duties) = Default::default();
        let mut group = Self { id: id.into(), topics: Topics::default(), sessions, duties };
        let stored = group.stored(cx);
        for id in stored.members().keys() {
            group.renew_session(cx, id);
            if stored.share(id).progress == Progress::Revoking {
                group.start_duty(cx, id);
            }
        }
        group
    }

    pub(crate) fn stored<'a, W>(&self, cx: &'a Context<W>) -> &'a Consumers {
        &cx.store().group(&self.id).expect("a live group has records").consumers
    }

    pub(super) fn write<W>(&self, cx: &mut Context<W>, entry: Entry) {
        cx.write(entry.into_record(&self.id));
    }

    pub(super) fn write_share<W>(&self, cx: &mut Context<W>, id: &str, share: &Share) {
        self.write(cx, Entry::Share(id.to_owned(), Some(share.to_value())));
    }

    pub(super) fn renew_session<W>(&mut self, cx: &Context<W>, id: &Id) {
        let timeout = match &self.stored(cx).members()[id].guest {
            Some(guest) => guest.session_timeout_ms,
            None => cx.catalog.timing(&self.id).session_timeout_ms,
        };
        self.sessions.set(id, cx.after(timeout));
    }

    pub(super) fn start_duty<W>(&mut self, cx: &Context<W>, id: &Id) {
        self.duties.set(id, cx.after(self.stored(cx).members()[id].rebalance_timeout_ms));
    }

    /// Calls for a new target. It goes before the change itself, so that a log which ends between
    /// the two has one assignment too many rather than one too few.
    pub(super) fn raise_epoch<W>(&mut self, cx: &mut Context<W>, trigger: Trigger<'_>) {
        let old = self.stored(cx).epoch();
        let raised = GroupEpochValue { epoch: old.epoch.saturating_add(1), ..old };
        self.write(cx, Entry::GroupEpoch(Some(raised)));
        self.topics.subscriptions_changed();
        cx.note_change(&self.id, trigger);
    }

    /// Stores a member if it is new or has changed. Returns whether its subscription has.
    pub(super) fn put_member<W>(&mut self, cx: &mut Context<W>, id: &Id, new: MemberValue) -> bool {
        let old = self.stored(cx).members().get(id);
        let cause = match old {
            Some(old) if *old == new => return false,
            None => (!new.topics.is_empty() || new.pattern().is_some()).then_some(Cause::Joined),
            Some(old) if (&old.topics, old.pattern()) != (&new.topics, new.pattern()) => {
                Some(Cause::Resubscribed)
            }
            Some(_) => None,
        };
        let (assignor, client_id) = (self.assignor(cx), new.client_id.clone());
        cause.inspect(|cause| self.raise_epoch(cx, cause.by(id, &client_id)));
        if new.pattern().is_some() {
            // What it may see depends on its user and host.
            self.topics.subscriptions_changed();
        }
        self.write(cx, Entry::Member(id.to_string(), Some(new)));
        if cause.is_none() && self.assignor(cx) != assignor {
            self.raise_epoch(cx, Cause::ChoseAssignor.by(id, &client_id));
        }
        cause.is_some()
    }

    /// Gives a static member's place to its successor, which has yet to join.
    pub(super) fn hand_over<W>(&mut self, cx: &mut Context<W>, old_id: &Id, id: &Id) {
        let stored = self.stored(cx);
        let (member, target) = (stored.members()[old_id].clone(), stored.target(old_id).clone());
        let share = Share { assigned: stored.share(old_id).assigned.clone(), ..Share::default() };
        self.write(cx, Entry::Member(id.to_string(), Some(member)));
        self.write(cx, target_entry(id, &target));
        self.write_share(cx, id, &share);
        if old_id != id {
            self.erase_member(cx, old_id);
        }
    }

    pub(super) fn erase_member<W>(&mut self, cx: &mut Context<W>, id: &str) {
        self.write(cx, Entry::Share(id.to_owned(), None));
        self.write(cx, Entry::Target(id.to_owned(), None));
        self.write(cx, Entry::Member(id.to_owned(), None));
        self.sessions.clear(id);
        self.duties.clear(id);
    }

    /// The one that most members ask for, and among equals the first that the broker lists.
    pub(super) fn assignor<W>(&self, cx: &Context<W>) -> Assignor {
        let votes = |assignor: &Assignor| self.stored(cx).assignors().count(assignor.name());
        let offered = cx.config.assignors.iter().copied();
        offered.min_by_key(|assignor| Reverse(votes(assignor))).unwrap_or(Assignor::Uniform)
    }

    /// Notices changed topics, and runs the assignor if that is called for and allowed.
    pub(super) fn update_target<W>(&mut self, cx: &mut Context<W>) {
        let stored = self.stored(cx);
        let hash = self.topics.refresh(stored, &cx.catalog);
        if let Some(topics_hash) = hash.filter(|hash| *hash != stored.epoch().topics_hash) {
            let (epoch, is_news) = (stored.epoch().epoch, !stored.needs_target());
            let epoch = epoch.saturating_add(is_news.into());
            self.write(cx, Entry::GroupEpoch(Some(GroupEpochValue { epoch, topics_hash })));
            if is_news {
                cx.note_change(&self.id, Cause::TopicsChanged.by_nobody());
            }
        }

        let stored = self.stored(cx);
        let (last, pause) = (stored.target_epoch().assigned_at, cx.catalog.timing(&self.id));
        // A clock that was set back ends the pause.
        let is_pausing = (last..last + i64::from(pause.assignment_interval_ms)).contains(&cx.now);
        if stored.needs_target() && (last == 0 || !is_pausing) {
            self.assign(cx);
        }
    }

    fn assign<W>(&self, cx: &mut Context<W>) {
        let stored = self.stored(cx);
        let topics: Vec<_> =
            stored.members().values().map(|it| self.topics.of_member(it)).collect();
        let subscribers: Vec<_> = (stored.members().iter().zip(&topics))
            .map(|((id, member), topics)| {
                let instance_id = member.instance_id.as_deref();
                Subscriber { id, instance_id, topics, current: stored.target(id) }
            })
            .collect();
        let targets = self.assignor(cx).assign(&subscribers, self.topics.sizes());
        let changed = subscribers.iter().zip(targets).filter(|(it, new)| it.current != new);
        let entries: Vec<_> = changed.map(|(it, new)| target_entry(it.id, &new)).collect();
        let epoch = TargetEpochValue { epoch: stored.epoch().epoch, assigned_at: cx.now };
        entries.into_iter().for_each(|entry| self.write(cx, entry));
        self.write(cx, Entry::TargetEpoch(Some(epoch)));
    }

    /// A member's target, less the topics that it has dropped since that was worked out.
    pub(super) fn wanted(&self, stored: &Consumers, id: &Id) -> BTreeSet<Partition> {
        let subscribed = self.topics.of_member(&stored.members()[id]);
        partitions_of(stored.target(id)).filter(|(topic, _)| subscribed.contains(topic)).collect()
    }

    /// Moves a member towards its target. Returns whether that changed what it is assigned.
    pub(super) fn reconcile<W>(
        &mut self,
        cx: &mut Context<W>,
        id: &Id,
        owned: Option<&BTreeSet<Partition>>,
        has_resubscribed: bool,
    ) -> bool {
        self.update_target(cx);
        let stored = self.stored(cx);
        let (old, epoch) = (stored.share(id), stored.target_epoch().epoch);
        if (old.epoch, old.progress, has_resubscribed) == (epoch, Progress::Settled, false) {
            return false;
        }
        let new = old.step(epoch, &self.wanted(stored, id), owned, |it| stored.is_held(it));
        let is_reassigned = !new.assigned.keys().eq(old.assigned.keys());
        if new != *old {
            self.write_share(cx, id, &new);
            match new.progress {
                Progress::Revoking => self.start_duty(cx, id),
                Progress::Settled | Progress::Waiting => drop(self.duties.clear(id)),
            }
        }
        self.note_rest(cx);
        is_reassigned
    }

    pub(super) fn note_rest<W>(&self, cx: &mut Context<W>) {
        let stored = self.stored(cx);
        if stored.is_at_rest() {
            cx.note_rest(&self.id, stored.epoch().epoch, stored.members().len());
        }
    }
}

pub(super) fn partitions_of(target: &Partitions) -> impl Iterator<Item = Partition> {
    target.iter().flat_map(|(&topic, indexes)| indexes.iter().map(move |&index| (topic, index)))
}

fn target_entry(id: &str, target: &Partitions) -> Entry {
    Entry::Target(id.to_owned(), Some(TargetValue { topics: by_topic(partitions_of(target)) }))
}
