//! LeaveGroup.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{LeaveGroupRequest, LeaveGroupResponse, LeftMember};

use super::{ClassicGroup, Phase};
use crate::context::Context;
use crate::history::Cause;
use crate::{Effects, Shard};

/// From this version a request names a list of members, and each gets an error code of its own.
const BATCHED_SINCE: i16 = 3;

impl<W> Shard<W> {
    /// LeaveGroup. An administrator removes a static member by naming only its instance id.
    pub fn leave_group(
        &mut self,
        now: i64,
        waiter: W,
        version: i16,
        request: &LeaveGroupRequest,
    ) -> Effects<W> {
        self.begin(now);
        let mut response = LeaveGroupResponse::default();
        if request.group_id.is_empty() {
            response.error_code = ErrorCode::INVALID_GROUP_ID;
            return self.finish(waiter, response);
        }

        let unknown = |member_id: &str, instance_id: &Option<String>| LeftMember {
            member_id: member_id.to_owned(),
            group_instance_id: instance_id.clone(),
            error_code: ErrorCode::UNKNOWN_MEMBER_ID,
        };
        let mut leavers: Vec<_> = if version >= BATCHED_SINCE {
            request.members.iter().map(|m| unknown(&m.member_id, &m.group_instance_id)).collect()
        } else {
            vec![unknown(&request.member_id, &None)]
        };
        let (id, cx) = (&request.group_id, &mut self.cx);
        let reason = request.members.first().and_then(|member| member.reason.as_deref());
        if self.classic.update(id, |group| group.leave(cx, &mut leavers, reason)).is_none() {
            self.leave_consumer_group(id, &mut leavers, reason);
        }
        if version >= BATCHED_SINCE {
            response.members = leavers;
        } else {
            response.error_code = leavers[0].error_code;
        }
        self.finish(waiter, response)
    }
}

impl<W> ClassicGroup<W> {
    /// Fills in each leaver's error code. All of them together cost one rebalance.
    fn leave(&mut self, cx: &mut Context<W>, leavers: &mut [LeftMember], reason: Option<&str>) {
        for leaver in &mut *leavers {
            let instance_id = leaver.group_instance_id.as_deref();
            let outcome = self.let_go(cx, &leaver.member_id, instance_id, reason);
            leaver.error_code = outcome.err().unwrap_or(ErrorCode::NONE);
        }
        let anyone_left = leavers.iter().any(|leaver| leaver.error_code == ErrorCode::NONE);
        if anyone_left && self.phase != Phase::Empty {
            self.gather(cx);
        }
    }

    fn let_go(
        &mut self,
        cx: &mut Context<W>,
        member_id: &str,
        instance_id: Option<&str>,
        reason: Option<&str>,
    ) -> Result<(), ErrorCode> {
        if self.pending_ids.clear(member_id) {
            return Ok(());
        }
        let id = match instance_id {
            Some(instance_id) if member_id.is_empty() => {
                self.members.id_of_instance(instance_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?
            }
            _ => self.members.identify(member_id, instance_id)?,
        };
        self.dismiss(cx, &id, Cause::Left, reason);
        Ok(())
    }
}
