//! From one generation to the next, and the timers that force the pace.

use bytes::Bytes;
use moldau_wire::ErrorCode;

use super::{ClassicGroup, Phase, sync};
use crate::context::Context;
use crate::deadlines::Id;
use crate::history::{Cause, Trigger};
use crate::live::Timed;

/// The shortest wait before looking again at a group whose static members are all away.
const MIN_JOIN_RETRY_MS: i64 = 1_000;

#[derive(Clone, Copy)]
pub(super) enum Timer {
    /// An empty group holds its first generation back, so that members who start together share
    /// one rebalance. Each wait that saw a `newcomer` earns another, up to `limit`.
    InitialDelay { newcomer: bool, limit: i64 },
    /// The rebalance timeout, for joining.
    Join,
    /// The rebalance timeout again, for syncing.
    Sync,
}

impl<W> Timed for ClassicGroup<W> {
    fn id(&self) -> &Id {
        &self.id
    }

    fn next_deadline(&self) -> Option<i64> {
        let timer = self.timer.map(|(at, _)| at);
        [self.sessions.earliest(), self.pending_ids.earliest(), timer].into_iter().flatten().min()
    }
}

impl<W> ClassicGroup<W> {
    /// Answers a change of membership: starts a rebalance, or moves the running one along.
    pub(super) fn rebalance(&mut self, cx: &mut Context<W>, trigger: Trigger<'_>) {
        cx.note_change(&self.id, trigger);
        self.gather(cx);
    }

    /// Like [`rebalance`](Self::rebalance), for what is no news.
    pub(super) fn gather(&mut self, cx: &mut Context<W>) {
        if self.phase != Phase::Preparing {
            self.start_gathering(cx);
        }
        self.complete_join_if_ready(cx);
    }

    fn start_gathering(&mut self, cx: &mut Context<W>) {
        for (id, waiter) in std::mem::take(&mut self.syncing) {
            cx.reply(waiter, sync::refusal(ErrorCode::REBALANCE_IN_PROGRESS));
            self.renew_session(cx, &id);
        }
        self.unsynced.clear();
        let limit = cx.after(self.members.rebalance_timeout_ms());
        let delay = cx.config.initial_rebalance_delay_ms;
        self.timer = Some(if self.phase == Phase::Empty {
            (cx.after(delay), Timer::InitialDelay { newcomer: false, limit })
        } else {
            (limit, Timer::Join)
        });
        let undelayed = self.phase == Phase::Empty && delay <= 0;
        self.phase = Phase::Preparing;
        if undelayed {
            self.complete_join(cx);
        }
    }

    pub(super) fn complete_join_if_ready(&mut self, cx: &mut Context<W>) {
        let all_here = self.joining.len() == self.members.len() && self.pending_ids.is_empty();
        if all_here && matches!(self.timer, Some((_, Timer::Join))) {
            self.complete_join(cx);
        }
    }

    /// Starts the next generation with those who joined, and the static members who did not.
    fn complete_join(&mut self, cx: &mut Context<W>) {
        let absentees: Vec<Id> = self
            .members
            .iter()
            .filter(|(id, member)| member.instance_id.is_none() && !self.joining.contains_key(*id))
            .map(|(id, _)| id.clone())
            .collect();
        for id in absentees {
            self.dismiss(cx, &id, Cause::RebalanceTimeout, None);
        }

        let timeout = self.members.rebalance_timeout_ms();
        if self.joining.is_empty() && !self.members.is_empty() {
            // Nobody could lead. Wait for a static member to return, or for their sessions to end.
            self.timer = Some((cx.after(timeout.max(MIN_JOIN_RETRY_MS)), Timer::Join));
            return;
        }

        let sitting_leader = self.leader.take().filter(|id| self.joining.contains_key(id));
        self.leader = sitting_leader.or_else(|| self.joining.keys().next().cloned());
        self.protocol = self.elect_protocol().map(str::to_owned);
        // Negative generations mean "none" on the wire.
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.read_subscriptions();

        if self.members.is_empty() {
            self.phase = Phase::Empty;
            self.timer = None;
            cx.write(self.record(cx.now, |_| Bytes::new()));
            return cx.note_rest(&self.id, self.generation, 0);
        }
        self.phase = Phase::Completing;
        self.timer = Some((cx.after(timeout), Timer::Sync));
        self.unsynced = self.members.iter().map(|(id, _)| id.clone()).collect();
        for (id, waiter) in std::mem::take(&mut self.joining) {
            cx.reply(waiter, self.join_response(&id));
            self.renew_session(cx, &id);
        }
    }

    pub(super) fn elect_protocol(&self) -> Option<&str> {
        self.members.elect_protocol(self.leader.as_deref()?)
    }

    /// Takes a member out that has left or is late. The caller goes on to [`gather`](Self::gather).
    pub(super) fn dismiss(
        &mut self,
        cx: &mut Context<W>,
        id: &str,
        why: Cause,
        reason: Option<&str>,
    ) {
        if let Some(member) = self.remove_member(cx, id, ErrorCode::UNKNOWN_MEMBER_ID) {
            cx.note_change(&self.id, why.by(id, &member.client_id).saying(reason));
        }
    }

    pub(super) fn tick(&mut self, cx: &mut Context<W>) {
        while self.pending_ids.pop_due(cx.now).is_some() {
            self.complete_join_if_ready(cx);
        }
        while let Some(id) = self.sessions.pop_due(cx.now) {
            self.dismiss(cx, &id, Cause::SessionTimeout, None);
            self.gather(cx);
        }
        match self.timer.take_if(|(at, _)| *at <= cx.now) {
            Some((_, Timer::InitialDelay { newcomer: true, limit })) if cx.now < limit => {
                let at = cx.after(cx.config.initial_rebalance_delay_ms).min(limit);
                self.timer = Some((at, Timer::InitialDelay { newcomer: false, limit }));
            }
            Some((_, Timer::InitialDelay { .. } | Timer::Join)) => self.complete_join(cx),
            Some((_, Timer::Sync)) if !self.unsynced.is_empty() => {
                for id in std::mem::take(&mut self.unsynced) {
                    self.dismiss(cx, &id, Cause::RebalanceTimeout, None);
                }
                self.gather(cx);
            }
            Some((_, Timer::Sync)) | None => {}
        }
    }
}
