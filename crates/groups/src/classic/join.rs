//! JoinGroup.

use moldau_wire::messages::{JoinGroupProtocol, JoinGroupRequest, JoinGroupResponse, JoinedMember};
use moldau_wire::{ErrorCode, MAX_STRING_BYTES};

use super::members::Member;
use super::rebalance::Timer;
use super::{ClassicGroup, Phase};
use crate::context::Context;
use crate::deadlines::Id;
use crate::history::Cause;
use crate::{Config, Effects, Shard};

/// From this version a new dynamic member first asks for its id, so that a client that times out
/// and retries does not leave ghost members behind.
const MEMBER_ID_REQUIRED_SINCE: i16 = 4;
/// From this version a restarted static leader can be told not to assign.
const SKIP_ASSIGNMENT_SINCE: i16 = 9;
/// Unclaimed ids in one group. Beyond it the one nearest to lapsing is forgotten, and its client
/// asks again.
const MAX_PENDING_IDS: usize = 4096;
/// How long a member's first join may stay parked. Its client has probably gone by then.
const FIRST_JOIN_TIMEOUT_MS: i64 = 5 * 60_000;
/// What a member id adds to the client or instance id: a dash and a UUID.
const MEMBER_ID_SUFFIX_BYTES: usize = 37;

/// Who sent a request.
#[derive(Clone, Copy, Debug)]
pub struct Client<'a> {
    /// From the request header; empty if that has none.
    pub id: &'a str,
    /// As DescribeGroups shows it. Kafka's form is `/127.0.0.1`.
    pub host: &'a str,
    /// Its principal's name, without `User:`.
    pub user: &'a str,
}

impl<W> Shard<W> {
    /// JoinGroup. The waiter usually stays parked until the rebalance has gathered everybody.
    pub fn join_group(
        &mut self,
        now: i64,
        waiter: W,
        version: i16,
        client: Client<'_>,
        request: &JoinGroupRequest,
    ) -> Effects<W> {
        self.begin(now);
        let refuse = |error| refusal(error, &request.member_id);
        if let Err(error) = check_limits(&self.cx.config, client, request) {
            self.cx.reply(waiter, refuse(error));
        } else if let Some(joined) = self.guest_join(version, client, request) {
            self.cx.reply(waiter, joined.unwrap_or_else(|error| refusal(error, "")));
        } else if let Err(error) = self.admit_join(request) {
            self.cx.reply(waiter, refuse(error));
        } else {
            let cx = &mut self.cx;
            self.classic
                .update(&request.group_id, |group| group.join(cx, waiter, version, client, request))
                .expect("the group of an admitted join exists");
        }
        self.cx.take_effects()
    }

    /// Makes sure that there is a group to join.
    fn admit_join(&mut self, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
        if self.classic.get(&request.group_id).is_some() {
            return Ok(());
        }
        if !request.member_id.is_empty() {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        if !names_a_protocol(request) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        self.classic.create(&mut self.cx, &request.group_id);
        self.consumers.erase(&mut self.cx, &request.group_id);
        Ok(())
    }
}

fn check_limits(
    config: &Config,
    client: Client<'_>,
    request: &JoinGroupRequest,
) -> Result<(), ErrorCode> {
    if request.group_id.is_empty() || request.group_id.len() > MAX_STRING_BYTES {
        return Err(ErrorCode::INVALID_GROUP_ID);
    }
    let session_timeouts = config.min_session_timeout_ms..=config.max_session_timeout_ms;
    if !session_timeouts.contains(&request.session_timeout_ms) {
        return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
    }
    let member_id_bytes = member_id_prefix(client, request).len() + MEMBER_ID_SUFFIX_BYTES;
    let held_bytes: usize = request
        .protocols
        .iter()
        .map(|p| size_of::<JoinGroupProtocol>() + p.name.len() + p.metadata.len())
        .sum();
    if member_id_bytes > MAX_STRING_BYTES || held_bytes > config.max_batch_bytes {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    Ok(())
}

fn names_a_protocol(request: &JoinGroupRequest) -> bool {
    !request.protocol_type.is_empty() && !request.protocols.is_empty()
}

fn member_id_prefix<'a>(client: Client<'a>, request: &'a JoinGroupRequest) -> &'a str {
    request.group_instance_id.as_deref().unwrap_or(client.id)
}

pub(crate) fn new_member_id<W>(
    cx: &mut Context<W>,
    client: Client<'_>,
    request: &JoinGroupRequest,
) -> Id {
    format!("{}-{}", member_id_prefix(client, request), cx.random_uuid()).into()
}

pub(crate) fn must_ask_for_id(version: i16, request: &JoinGroupRequest) -> bool {
    version >= MEMBER_ID_REQUIRED_SINCE
        && request.member_id.is_empty()
        && request.group_instance_id.is_none()
}

pub(crate) fn member_from(client: Client<'_>, request: &JoinGroupRequest) -> Member {
    Member {
        instance_id: request.group_instance_id.clone(),
        client_id: client.id.to_owned(),
        client_host: client.host.to_owned(),
        session_timeout_ms: request.session_timeout_ms,
        // Version 0 has only the one timeout.
        rebalance_timeout_ms: match request.rebalance_timeout_ms {
            ..0 => request.session_timeout_ms,
            timeout => timeout,
        },
        protocols: request.protocols.clone(),
    }
}

pub(crate) fn refusal(error_code: ErrorCode, member_id: &str) -> JoinGroupResponse {
    JoinGroupResponse { error_code, member_id: member_id.to_owned(), ..Default::default() }
}

impl<W> ClassicGroup<W> {
    fn join(
        &mut self,
        cx: &mut Context<W>,
        waiter: W,
        version: i16,
        client: Client<'_>,
        request: &JoinGroupRequest,
    ) {
        let claimed_id = request.member_id.as_str();
        let instance_id = request.group_instance_id.as_deref();
        let holder = instance_id.and_then(|instance_id| self.members.id_of_instance(instance_id));
        if !self.has_room_for(holder.as_deref().unwrap_or(claimed_id), cx.config.max_group_size) {
            cx.reply(waiter, refusal(ErrorCode::GROUP_MAX_SIZE_REACHED, ""));
            return self.turn_away(cx, claimed_id, instance_id);
        }
        if !self.accepts_protocols(request) {
            return cx.reply(waiter, refusal(ErrorCode::INCONSISTENT_GROUP_PROTOCOL, claimed_id));
        }

        let member = member_from(client, request);
        if claimed_id.is_empty() {
            let id = new_member_id(cx, client, request);
            match holder {
                Some(old_id) => self.replace_static(cx, waiter, version, &old_id, id, member),
                None if must_ask_for_id(version, request) => {
                    self.hand_out_id(cx, waiter, &id, member.session_timeout_ms);
                }
                None => self.add(cx, waiter, id, member, request),
            }
        } else if instance_id.is_none() && self.pending_ids.clear(claimed_id) {
            self.add(cx, waiter, claimed_id.into(), member, request);
        } else {
            match self.members.identify(claimed_id, instance_id) {
                Ok(id) => self.rejoin(cx, waiter, id, member, request.reason.as_deref()),
                Err(error) => cx.reply(waiter, refusal(error, claimed_id)),
            }
        }
    }

    fn has_room_for(&self, id: &str, max_size: usize) -> bool {
        match self.phase {
            Phase::Empty => true,
            // First come, first served: this is how a group shrinks to a lowered limit.
            Phase::Preparing => self.joining.contains_key(id) || self.joining.len() < max_size,
            Phase::Completing | Phase::Stable => {
                self.members.get(id).is_some() || self.members.len() < max_size
            }
        }
    }

    /// Stops waiting for a client that found the group full.
    fn turn_away(&mut self, cx: &mut Context<W>, id: &str, instance_id: Option<&str>) {
        self.pending_ids.clear(id);
        if self.phase == Phase::Preparing && self.members.identify(id, instance_id).is_ok() {
            self.remove_member(cx, id, ErrorCode::UNKNOWN_MEMBER_ID);
        }
        self.complete_join_if_ready(cx);
    }

    fn accepts_protocols(&self, request: &JoinGroupRequest) -> bool {
        if self.members.is_empty() {
            return names_a_protocol(request);
        }
        request.protocol_type == self.protocol_type
            && request.protocols.iter().any(|protocol| self.members.all_support(&protocol.name))
    }

    fn hand_out_id(&mut self, cx: &mut Context<W>, waiter: W, id: &Id, valid_for_ms: i32) {
        if self.pending_ids.len() >= MAX_PENDING_IDS {
            self.pending_ids.pop_earliest();
        }
        self.pending_ids.set(id, cx.after(valid_for_ms));
        cx.reply(waiter, refusal(ErrorCode::MEMBER_ID_REQUIRED, id));
    }

    fn add(
        &mut self,
        cx: &mut Context<W>,
        waiter: W,
        id: Id,
        member: Member,
        request: &JoinGroupRequest,
    ) {
        if self.members.is_empty() {
            self.protocol_type = request.protocol_type.clone();
            self.leader = Some(id.clone());
        }
        if let Some((_, Timer::InitialDelay { newcomer, .. })) = &mut self.timer {
            *newcomer = true;
        }
        cx.note_change(&self.id, Cause::Joined.by(&id, &member.client_id));
        self.members.insert(id.clone(), member);
        self.sessions.set(&id, cx.after(FIRST_JOIN_TIMEOUT_MS));
        self.joining.insert(id, waiter);
        self.gather(cx);
    }

    fn rejoin(
        &mut self,
        cx: &mut Context<W>,
        waiter: W,
        id: Id,
        asked: Member,
        reason: Option<&str>,
    ) {
        let known = self.members.get(&id).expect("the member was identified");
        let unchanged = known.protocols == asked.protocols;
        let only_missed_the_reply = match self.phase {
            Phase::Completing => unchanged,
            // The leader rejoins when it sees a reason to assign anew, such as added partitions.
            Phase::Stable => unchanged && !self.is_leader(&id),
            Phase::Empty | Phase::Preparing => false,
        };
        if only_missed_the_reply {
            cx.reply(waiter, self.join_response(&id));
            return self.renew_session(cx, &id);
        }
        if self.phase != Phase::Preparing {
            cx.note_change(&self.id, Cause::Rejoined.by(&id, &known.client_id).saying(reason));
        }
        let updated = known.updated(asked);
        self.members.insert(id.clone(), updated);
        self.park_and_gather(cx, waiter, id);
    }

    /// A restarted static member takes over its predecessor's place, and fences it.
    fn replace_static(
        &mut self,
        cx: &mut Context<W>,
        waiter: W,
        version: i16,
        old_id: &str,
        id: Id,
        asked: Member,
    ) {
        let was_leader = self.is_leader(old_id);
        let old = self.remove_member(cx, old_id, ErrorCode::FENCED_INSTANCE_ID);
        self.members.insert(id.clone(), old.expect("the instance has a holder").updated(asked));
        if was_leader {
            self.leader = Some(id.clone());
        }
        // While `Completing`, the leader may be assigning to the old id.
        if self.phase != Phase::Stable || self.elect_protocol() != self.protocol.as_deref() {
            return self.park_restarted(cx, waiter, id);
        }

        let record = self.record(cx.now, |member_id| {
            self.assignment_of(cx.store(), if member_id == &*id { old_id } else { member_id })
        });
        if cx.write_bounded([record]).is_err() {
            return self.park_restarted(cx, waiter, id);
        }
        let mut response = self.join_response(&id);
        if was_leader && version >= SKIP_ASSIGNMENT_SINCE {
            response.skip_assignment = true;
        } else if was_leader {
            // An older client that learnt it leads would assign, and the group would ignore it.
            response.leader = old_id.to_owned();
            response.members.clear();
        }
        cx.reply(waiter, response);
        self.renew_session(cx, &id);
    }

    fn park_restarted(&mut self, cx: &mut Context<W>, waiter: W, id: Id) {
        let member = self.members.get(&id).expect("it has just come");
        cx.note_change(&self.id, Cause::Restarted.by(&id, &member.client_id));
        self.park_and_gather(cx, waiter, id);
    }

    fn park_and_gather(&mut self, cx: &mut Context<W>, waiter: W, id: Id) {
        self.sessions.clear(&id);
        if let Some(superseded) = self.joining.insert(id.clone(), waiter) {
            cx.reply(superseded, refusal(ErrorCode::REBALANCE_IN_PROGRESS, &id));
        }
        self.gather(cx);
    }

    /// The current generation as `member_id` is told it. Only the leader sees the others.
    pub(super) fn join_response(&self, member_id: &str) -> JoinGroupResponse {
        let listed = |(id, member): (&Id, &Member)| JoinedMember {
            member_id: id.to_string(),
            group_instance_id: member.instance_id.clone(),
            metadata: self.metadata_of(member),
        };
        let leads = self.is_leader(member_id);
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.as_deref().unwrap_or_default().to_owned(),
            member_id: member_id.to_owned(),
            members: if leads { self.members.iter().map(listed).collect() } else { Vec::new() },
            ..Default::default()
        }
    }
}
