//! Each group's latest rebalances: when, how long, which member, and why.
//!
//! One that has ended is a record, so it outlives the coordinator.

use std::collections::BTreeMap;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribeRebalancesResponse, Rebalance};

use crate::context::Context;
use crate::deadlines::Id;
use crate::records::RebalanceValue;
use crate::{Effects, Record, Shard};

/// How many rebalances a group remembers. Each takes the record key of the oldest.
const SLOTS: i64 = 32;
/// Ids and reasons are cut to this.
const MAX_TEXT_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Joined,
    Rejoined,
    Restarted,
    Resubscribed,
    ChoseAssignor,
    Left,
    SessionTimeout,
    RebalanceTimeout,
    TopicsChanged,
    TooLarge,
    CoordinatorMoved,
}

impl Cause {
    /// The word for programs, and the one for people.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Joined => ("joined", "it joined"),
            Self::Rejoined => ("rejoined", "it asked for a new assignment"),
            Self::Restarted => ("restarted", "it replaced a member with its instance id"),
            Self::Resubscribed => ("resubscribed", "its subscription changed"),
            Self::ChoseAssignor => ("assignor-changed", "it asked for another assignor"),
            Self::Left => ("left", "it left"),
            Self::SessionTimeout => ("session-timeout", "no heartbeat came in its session timeout"),
            Self::RebalanceTimeout => (
                "rebalance-timeout",
                "it did not follow a rebalance in time (max.poll.interval.ms)",
            ),
            Self::TopicsChanged => {
                ("topics-changed", "a subscribed topic was created, grown or deleted")
            }
            Self::TooLarge => ("too-large", "the group or its assignment was over a limit"),
            Self::CoordinatorMoved => {
                ("coordinator-moved", "it was under way when this coordinator took over")
            }
        }
    }

    pub(crate) fn by<'a>(self, member_id: &'a str, client_id: &'a str) -> Trigger<'a> {
        Trigger { cause: self, member_id, client_id, reason: None }
    }

    pub(crate) fn by_nobody(self) -> Trigger<'static> {
        self.by("", "")
    }
}

/// What sets a rebalance off.
#[derive(Clone, Copy)]
pub(crate) struct Trigger<'a> {
    cause: Cause,
    member_id: &'a str,
    client_id: &'a str,
    reason: Option<&'a str>,
}

impl<'a> Trigger<'a> {
    /// Adds the client's own words.
    pub(crate) fn saying(self, reason: Option<&'a str>) -> Self {
        Self { reason: reason.filter(|reason| !reason.is_empty()), ..self }
    }
}

/// The rebalances under way, each with the number of changes that it has taken in since it began.
#[derive(Default)]
pub(crate) struct Ongoing(BTreeMap<Id, (Rebalance, usize)>);

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn summary((mut rebalance, later_changes): (Rebalance, usize)) -> Rebalance {
    match later_changes {
        0 => {}
        1 => rebalance.detail += "; 1 more change followed",
        count => rebalance.detail += &format!("; {count} more changes followed"),
    }
    rebalance
}

impl<W> Context<W> {
    /// Notes a change to a group, which begins a rebalance unless one is under way.
    pub(crate) fn note_change(&mut self, group_id: &Id, trigger: Trigger<'_>) {
        if let Some((_, later_changes)) = self.rebalances.0.get_mut(group_id) {
            return *later_changes += 1;
        }
        let (cause, detail) = trigger.cause.words();
        let rebalance = Rebalance {
            started_at_ms: self.now,
            member_id: cut(trigger.member_id).to_owned(),
            client_id: cut(trigger.client_id).to_owned(),
            cause: cause.to_owned(),
            detail: match trigger.reason {
                Some(reason) => format!("{detail}: {}", cut(reason)),
                None => detail.to_owned(),
            },
            ..Default::default()
        };
        self.rebalances.0.insert(group_id.clone(), (rebalance, 0));
    }

    /// Ends the group's rebalance, if it has one.
    pub(crate) fn note_rest(&mut self, group_id: &str, epoch: i32, members: usize) {
        let Some(begun) = self.rebalances.0.remove(group_id).map(summary) else { return };
        let duration_ms = (self.now - begun.started_at_ms).max(0);
        let rebalance = Rebalance { duration_ms, epoch, members: members as i32, ..begun };
        let serial = self.past_rebalances(group_id).last().map_or(0, |last| last.serial + 1);
        let value = RebalanceValue { serial, rebalance };
        self.write(Record::rebalance(group_id, (serial % SLOTS) as i16, Some(&value)));
    }

    pub(crate) fn erase_history(&mut self, group_id: &str) {
        self.rebalances.0.remove(group_id);
        let stored = self.store().group(group_id).into_iter();
        let slots: Vec<_> = stored.flat_map(|group| group.rebalances.keys().copied()).collect();
        slots.into_iter().for_each(|slot| self.write(Record::rebalance(group_id, slot, None)));
    }

    /// Oldest first.
    fn past_rebalances(&self, group_id: &str) -> Vec<&RebalanceValue> {
        let stored = self.store().group(group_id).into_iter();
        let mut past: Vec<_> = stored.flat_map(|group| group.rebalances.values()).collect();
        past.sort_by_key(|value| value.serial);
        past
    }
}

impl<W> Shard<W> {
    /// DescribeRebalances.
    pub fn describe_rebalances(&self, waiter: W, group_id: &str) -> Effects<W> {
        let past = self.cx.past_rebalances(group_id).into_iter().map(|it| it.rebalance.clone());
        let ongoing = self.cx.rebalances.0.get(group_id).cloned().map(summary);
        let error_code = match self.cx.store().group(group_id) {
            Some(_) => ErrorCode::NONE,
            None => ErrorCode::GROUP_ID_NOT_FOUND,
        };
        let rebalances = past.chain(ongoing).collect();
        Effects::reply(waiter, DescribeRebalancesResponse { error_code, rebalances })
    }
}
