//! Signs of life: Heartbeat, and a member's offset commit.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{ClassicGroup, Phase};
use crate::context::Context;
use crate::{Effects, Shard};

impl<W> Shard<W> {
    /// Heartbeat: renews the member's session, and tells it when to rejoin.
    pub fn heartbeat(&mut self, now: i64, waiter: W, request: &HeartbeatRequest) -> Effects<W> {
        self.begin(now);
        let outcome = if request.group_id.is_empty() {
            Err(ErrorCode::INVALID_GROUP_ID)
        } else {
            let (id, cx) = (&request.group_id, &mut self.cx);
            (self.classic.update(id, |group| group.heartbeat(cx, request)))
                .or_else(|| self.consumers.update(id, |group| group.guest_heartbeat(cx, request)))
                .unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
        };
        let error_code = outcome.err().unwrap_or(ErrorCode::NONE);
        self.finish(waiter, HeartbeatResponse { error_code, ..Default::default() })
    }
}

impl<W> ClassicGroup<W> {
    fn heartbeat(&mut self, cx: &Context<W>, request: &HeartbeatRequest) -> Result<(), ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let id = self.identify_current(&request.member_id, instance_id, request.generation_id)?;
        self.renew_session(cx, &id);
        if self.phase == Phase::Preparing { Err(ErrorCode::REBALANCE_IN_PROGRESS) } else { Ok(()) }
    }

    /// Decides whether a client may commit offsets, and if so renews its session.
    pub(crate) fn admit_commit(
        &mut self,
        cx: &Context<W>,
        member_id: &str,
        instance_id: Option<&str>,
        generation: i32,
        is_transactional: bool,
    ) -> Result<(), ErrorCode> {
        if generation < 0 && self.phase == Phase::Empty {
            return Ok(());
        }
        let id = self.identify_current(member_id, instance_id, generation)?;
        // While `Preparing`, members commit what they are about to give up. While `Completing`,
        // they have the new generation but do not know yet what they own in it.
        if self.phase == Phase::Completing && !is_transactional {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.renew_session(cx, &id);
        Ok(())
    }
}
