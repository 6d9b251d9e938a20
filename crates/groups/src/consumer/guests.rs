//! JoinGroup, SyncGroup and Heartbeat from the classic members of a group under this protocol.
//!
//! A guest is never the leader and never waits. Its join is a heartbeat that reports what it owns,
//! its sync fetches the result, and its generation is its member epoch.

use std::collections::BTreeSet;

use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::consumer_protocol::{self, Assignment, NamedIndexes, PROTOCOL_TYPE, Subscription};
use moldau_wire::messages::{
    HeartbeatRequest, JoinGroupRequest, JoinGroupResponse, SyncGroupRequest, SyncGroupResponse,
};

use super::ConsumerGroup;
use super::describe::with_names;
use super::heartbeat::sorted;
use super::records::{Entry, GuestValue, MemberValue};
use super::share::{Partition, Progress, Share};
use crate::classic::{self, Member};
use crate::context::Context;
use crate::deadlines::Id;
use crate::history::Cause;
use crate::{Catalog, Client, Shard};

/// A classic member as a guest, and the partitions that it says it owns.
pub(super) fn guest_from(
    catalog: &Catalog,
    member: &Member,
) -> Option<(MemberValue, BTreeSet<Partition>)> {
    let (_, subscription): (_, Subscription) =
        consumer_protocol::decode(&member.protocols.first()?.metadata).ok()?;
    let (session_timeout_ms, protocols) = (member.session_timeout_ms, member.protocols.clone());
    let guest = MemberValue {
        instance_id: member.instance_id.clone(),
        rack_id: subscription.rack.filter(|rack| !rack.is_empty()),
        client_id: member.client_id.clone(),
        client_host: member.client_host.clone(),
        topics: sorted(subscription.topics),
        rebalance_timeout_ms: member.rebalance_timeout_ms,
        guest: Some(GuestValue { session_timeout_ms, protocols }),
        ..Default::default()
    };
    Some((guest, with_ids(catalog, &subscription.owned)))
}

/// Leaves out partitions that do not exist.
pub(super) fn with_ids(catalog: &Catalog, topics: &[NamedIndexes]) -> BTreeSet<Partition> {
    let known = topics.iter().filter_map(|it| Some((catalog.topic(&it.name)?, &it.partitions)));
    let each = known.flat_map(|(topic, indexes)| {
        let existing = indexes.iter().filter(move |index| (0..topic.partitions).contains(index));
        existing.map(move |&index| (topic.id, index))
    });
    each.collect()
}

/// In the version that the guest subscribed in.
pub(super) fn assignment_for(catalog: &Catalog, guest: &GuestValue, share: &Share) -> Bytes {
    let subscribed = guest.protocols.first().map(|it| consumer_protocol::decode(&it.metadata));
    let version = subscribed.and_then(Result::ok).map_or(0, |(it, _): (_, Subscription)| it);
    let topics = with_names(catalog, share.assigned.keys().copied()).topics.into_iter();
    let topics = topics.map(|it| NamedIndexes { name: it.name, partitions: it.partitions });
    consumer_protocol::encode(version, &Assignment { topics: topics.collect(), user_data: None })
}

impl<W> Shard<W> {
    /// `None` if the join is one for a classic group after all.
    pub(crate) fn guest_join(
        &mut self,
        version: i16,
        client: Client<'_>,
        request: &JoinGroupRequest,
    ) -> Option<Result<JoinGroupResponse, ErrorCode>> {
        let group_id = request.group_id.as_str();
        let stored = self.consumers.get(group_id)?.stored(&self.cx);
        let holder = request.group_instance_id.as_deref().and_then(|it| stored.id_of_instance(it));
        // This is the end of a change back, if it replaces the last member that is not a guest.
        if let Some(holder) = holder.filter(|id| stored.members()[*id].guest.is_none()).cloned()
            && stored.guests() + 1 == stored.members().len()
            && request.member_id.is_empty()
            && request.protocol_type == PROTOCOL_TYPE
        {
            self.remove_consumers(group_id, &[holder], Cause::Restarted, None);
        }
        if self.consumers.get(group_id)?.stored(&self.cx).is_empty() {
            return None;
        }
        self.consumers.update(group_id, |it| it.guest_join(&mut self.cx, version, client, request))
    }
}

impl ConsumerGroup {
    fn guest_join<W>(
        &mut self,
        cx: &mut Context<W>,
        version: i16,
        client: Client<'_>,
        request: &JoinGroupRequest,
    ) -> Result<JoinGroupResponse, ErrorCode> {
        let stored = self.stored(cx);
        let shares_a_protocol =
            request.protocols.iter().any(|it| stored.all_guests_support(&it.name));
        let (member, owned) = guest_from(&cx.catalog, &classic::member_from(client, request))
            .filter(|_| request.protocol_type == PROTOCOL_TYPE && shares_a_protocol)
            .ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;

        let instance_id = request.group_instance_id.as_deref();
        let holder = instance_id.and_then(|it| stored.id_of_instance(it)).cloned();
        let known = stored.members().get(request.member_id.as_str());
        if known.is_some_and(|member| member.guest.is_none()) {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        let is_new = known.is_none() && holder.is_none();
        if is_new && stored.members().len() >= cx.config.max_consumer_group_size {
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        let id = match (request.member_id.as_str(), instance_id) {
            ("", _) => classic::new_member_id(cx, client, request),
            (claimed, Some(_)) => stored.identify(claimed, instance_id)?,
            (claimed, None) => Id::from(claimed),
        };
        if classic::must_ask_for_id(version, request) {
            return Ok(classic::join_refusal(ErrorCode::MEMBER_ID_REQUIRED, &id));
        }
        let record = Entry::Member(id.to_string(), Some(member.clone())).into_record(&self.id);
        cx.one_batch([record]).map_err(|_| ErrorCode::INVALID_REQUEST)?;

        if let Some(holder) = holder.filter(|holder| *holder != id) {
            self.hand_over(cx, &holder, &id);
        }
        let has_resubscribed = self.put_member(cx, &id, member);
        self.reconcile(cx, &id, Some(&owned), has_resubscribed);
        self.renew_session(cx, &id);
        self.start_duty(cx, &id);
        Ok(JoinGroupResponse {
            generation_id: self.stored(cx).share(&id).epoch,
            protocol_type: Some(PROTOCOL_TYPE.to_owned()),
            protocol_name: request.protocols.first().map(|it| it.name.clone()),
            member_id: id.to_string(),
            ..Default::default()
        })
    }

    pub(crate) fn guest_sync<W>(
        &mut self,
        cx: &Context<W>,
        request: &SyncGroupRequest,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let (id, guest) = self.guest(cx, &request.member_id, instance_id, request.generation_id)?;
        let protocol = guest.protocols.first().map(|it| &it.name);
        if request.protocol_type.as_ref().is_some_and(|named| named != PROTOCOL_TYPE)
            || request.protocol_name.as_ref().is_some_and(|named| Some(named) != protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let stored = self.stored(cx);
        let share = stored.share(&id);
        // One that is to revoke learns of it only here, so it must be let through.
        if share.epoch < stored.target_epoch().epoch && share.progress != Progress::Revoking {
            return Err(self.call_to_rejoin(cx, &id));
        }
        self.duties.clear(&id);
        self.renew_session(cx, &id);
        Ok(SyncGroupResponse {
            protocol_type: request.protocol_type.clone(),
            protocol_name: request.protocol_name.clone(),
            assignment: assignment_for(&cx.catalog, guest, share),
            ..Default::default()
        })
    }

    pub(crate) fn guest_heartbeat<W>(
        &mut self,
        cx: &mut Context<W>,
        request: &HeartbeatRequest,
    ) -> Result<(), ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        let (id, _) = self.guest(cx, &request.member_id, instance_id, request.generation_id)?;
        self.renew_session(cx, &id);
        self.update_target(cx);
        let stored = self.stored(cx);
        let share = stored.share(&id);
        let is_ready = |it: &Partition| share.assigned.contains_key(it) || !stored.is_held(*it);
        let has_a_step = match share.progress {
            _ if share.epoch < stored.target_epoch().epoch => true,
            Progress::Revoking => true,
            Progress::Waiting => self.wanted(stored, &id).iter().all(is_ready),
            Progress::Settled => false,
        };
        if has_a_step { Err(self.call_to_rejoin(cx, &id)) } else { Ok(()) }
    }

    fn call_to_rejoin<W>(&mut self, cx: &Context<W>, id: &Id) -> ErrorCode {
        if !self.duties.contains(id) {
            self.start_duty(cx, id);
        }
        ErrorCode::REBALANCE_IN_PROGRESS
    }

    /// Checks that a request comes from a guest in its current generation.
    fn guest<'a, W>(
        &self,
        cx: &'a Context<W>,
        member_id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<(Id, &'a GuestValue), ErrorCode> {
        let stored = self.stored(cx);
        let id = stored.identify(member_id, instance_id)?;
        let guest = stored.members()[&id].guest.as_ref().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let is_current = generation == stored.share(&id).epoch;
        if is_current { Ok((id, guest)) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }
}
