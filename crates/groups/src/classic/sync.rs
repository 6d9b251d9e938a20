//! SyncGroup.

use std::collections::BTreeMap;

use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{ClassicGroup, Phase};
use crate::context::Context;
use crate::deadlines::Id;
use crate::history::Cause;
use crate::{Effects, Shard};

/// From this version a member must say which protocol it believes the group to use.
const PROTOCOL_REQUIRED_SINCE: i16 = 5;

impl<W> Shard<W> {
    /// SyncGroup. A follower's waiter stays parked until the leader has sent the assignment.
    pub fn sync_group(
        &mut self,
        now: i64,
        waiter: W,
        version: i16,
        request: &SyncGroupRequest,
    ) -> Effects<W> {
        self.begin(now);
        if let Err(error) = check(version, request) {
            return self.finish(waiter, refusal(error));
        }
        let cx = &self.cx;
        if let Some(synced) =
            self.consumers.update(&request.group_id, |it| it.guest_sync(cx, request))
        {
            return self.finish(waiter, synced.unwrap_or_else(refusal));
        }
        match self.admit_sync(request) {
            Ok(id) => {
                let cx = &mut self.cx;
                self.classic
                    .update(&request.group_id, |group| group.sync(cx, waiter, id, request))
                    .expect("the group of an admitted sync exists");
            }
            Err(error) => self.cx.reply(waiter, refusal(error)),
        }
        self.cx.take_effects()
    }

    fn admit_sync(&self, request: &SyncGroupRequest) -> Result<Id, ErrorCode> {
        let (protocol_type, protocol) = (&request.protocol_type, &request.protocol_name);
        let group = self.classic.get(&request.group_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let instance_id = request.group_instance_id.as_deref();
        let id = group.identify_current(&request.member_id, instance_id, request.generation_id)?;
        if protocol_type.as_ref().is_some_and(|named| *named != group.protocol_type)
            || (protocol.is_some() && *protocol != group.protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        match group.phase {
            Phase::Completing | Phase::Stable => Ok(id),
            Phase::Empty | Phase::Preparing => Err(ErrorCode::REBALANCE_IN_PROGRESS),
        }
    }
}

fn check(version: i16, request: &SyncGroupRequest) -> Result<(), ErrorCode> {
    let names_its_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
    if version >= PROTOCOL_REQUIRED_SINCE && !names_its_protocol {
        return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    }
    if request.group_id.is_empty() { Err(ErrorCode::INVALID_GROUP_ID) } else { Ok(()) }
}

pub(super) fn refusal(error_code: ErrorCode) -> SyncGroupResponse {
    SyncGroupResponse { error_code, ..Default::default() }
}

impl<W> ClassicGroup<W> {
    fn sync(&mut self, cx: &mut Context<W>, waiter: W, id: Id, request: &SyncGroupRequest) {
        self.unsynced.remove(&id);
        if self.phase == Phase::Stable {
            return self.send_assignment(cx, waiter, &id);
        }
        self.sessions.clear(&id);
        if let Some(superseded) = self.syncing.insert(id.clone(), waiter) {
            cx.reply(superseded, refusal(ErrorCode::REBALANCE_IN_PROGRESS));
        }
        if self.is_leader(&id) {
            self.complete_generation(cx, request);
        }
    }

    /// Stores the leader's assignment and hands it out. Members that it omits get empty bytes.
    fn complete_generation(&mut self, cx: &mut Context<W>, request: &SyncGroupRequest) {
        let assignments: BTreeMap<&str, &Bytes> =
            request.assignments.iter().map(|a| (a.member_id.as_str(), &a.assignment)).collect();
        let record =
            self.record(cx.now, |id| assignments.get(id).copied().cloned().unwrap_or_default());
        let parked = std::mem::take(&mut self.syncing);
        if cx.write_bounded([record]).is_ok() {
            self.phase = Phase::Stable;
            cx.note_rest(&self.id, self.generation, self.members.len());
            for (id, waiter) in parked {
                self.send_assignment(cx, waiter, &id);
            }
        } else {
            // Kafka's answer too. No code says "too large" here, and retrying would not help.
            for (id, waiter) in parked {
                cx.reply(waiter, refusal(ErrorCode::UNKNOWN_SERVER_ERROR));
                self.renew_session(cx, &id);
            }
            self.rebalance(cx, Cause::TooLarge.by_nobody());
        }
    }

    fn send_assignment(&mut self, cx: &mut Context<W>, waiter: W, id: &Id) {
        let response = SyncGroupResponse {
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            assignment: self.assignment_of(cx.store(), id),
            ..Default::default()
        };
        cx.reply(waiter, response);
        self.renew_session(cx, id);
    }
}
