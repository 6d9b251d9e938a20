//! How members go: by their own word, by an operator's, or when their time is up.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
    LeftMember,
};

use super::heartbeat::stranger;
use super::records::{Entry, TargetEpochValue};
use super::share::Share;
use super::{ConsumerGroup, Refusal};
use crate::Shard;
use crate::context::Context;
use crate::deadlines::Id;
use crate::history::Cause;

impl<W> Shard<W> {
    /// A heartbeat with a negative epoch.
    pub(super) fn consumer_leave(&mut self, request: &Request) -> Result<Response, Refusal> {
        let group_id = request.group_id.as_str();
        let stored = self.consumers.get(group_id).expect("the group was found").stored(&self.cx);
        let id = stored.identify(&request.member_id, request.instance_id.as_deref());
        let id = id.map_err(stranger)?;
        if request.member_epoch == Request::STEP_OUT {
            self.consumers.update(group_id, |group| group.step_out(&mut self.cx, &id));
        } else {
            self.remove_consumers(group_id, &[id], Cause::Left, None);
        }
        let (member_id, member_epoch) = (Some(request.member_id.clone()), request.member_epoch);
        Ok(Response { member_id, member_epoch, ..Default::default() })
    }

    /// LeaveGroup, from a guest or an operator. Fills in each leaver's error code.
    pub(crate) fn leave_consumer_group(
        &mut self,
        group_id: &str,
        leavers: &mut [LeftMember],
        reason: Option<&str>,
    ) {
        let Some(group) = self.consumers.get(group_id) else { return };
        let stored = group.stored(&self.cx);
        let mut ids = Vec::new();
        for leaver in leavers {
            let found = match leaver.group_instance_id.as_deref() {
                Some(instance_id) if leaver.member_id.is_empty() => {
                    stored.id_of_instance(instance_id).cloned().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
                }
                instance_id => stored.identify(&leaver.member_id, instance_id),
            };
            leaver.error_code = found.map(|id| ids.push(id)).err().unwrap_or(ErrorCode::NONE);
        }
        ids.sort();
        ids.dedup();
        self.remove_consumers(group_id, &ids, Cause::Left, reason);
    }

    pub(crate) fn remove_late_consumers(&mut self) {
        let now = self.cx.now;
        while let Some(group_id) = self.consumers.pop_due(now) {
            let late = self.consumers.update(&group_id, |group| {
                let silent = group.sessions.pop_due(now).map(|id| (id, Cause::SessionTimeout));
                silent.or_else(|| Some((group.duties.pop_due(now)?, Cause::RebalanceTimeout)))
            });
            if let Some((id, cause)) = late.flatten() {
                self.remove_consumers(&group_id, &[id], cause, None);
            }
        }
    }

    /// All of them together cost one epoch. `ids` are sorted. If only guests stay, the group turns
    /// classic.
    pub(super) fn remove_consumers(
        &mut self,
        group_id: &str,
        ids: &[Id],
        cause: Cause,
        reason: Option<&str>,
    ) {
        let (Some(first), Some(group)) = (ids.first(), self.consumers.get(group_id)) else {
            return;
        };
        let client_id = group.stored(&self.cx).members()[first].client_id.clone();
        let trigger = cause.by(first, &client_id).saying(reason);
        if self.convert_to_classic(group_id, ids, trigger).is_some() {
            return;
        }
        let cx = &mut self.cx;
        self.consumers.update(group_id, |group| {
            group.raise_epoch(cx, trigger);
            ids.iter().for_each(|id| group.erase_member(cx, id));
            group.start_afresh_if_empty(cx);
            group.note_rest(cx);
        });
    }
}

impl ConsumerGroup {
    /// An empty group's target is up to date, and its next member need not wait for the assignor.
    fn start_afresh_if_empty<W>(&self, cx: &mut Context<W>) {
        let stored = self.stored(cx);
        if stored.is_empty() {
            let target = TargetEpochValue { epoch: stored.epoch().epoch, assigned_at: 0 };
            self.write(cx, Entry::TargetEpoch(Some(target)));
        }
    }

    /// A static member keeps its partitions while it is away, until its session ends.
    fn step_out<W>(&mut self, cx: &mut Context<W>, id: &Id) {
        let old = self.stored(cx).share(id);
        let away = Share {
            epoch: Request::STEP_OUT,
            previous_epoch: old.previous_epoch,
            assigned: old.assigned.clone(),
            ..Share::default()
        };
        self.write_share(cx, id, &away);
        self.duties.clear(id);
    }
}
