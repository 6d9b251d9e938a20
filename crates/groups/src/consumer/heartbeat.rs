//! ConsumerGroupHeartbeat: joining, subscribing, and handing partitions over.

use std::collections::BTreeSet;
use std::fmt::Display;

use moldau_auth::Principal;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
    HeartbeatAssignment,
};

use super::records::{Entry, MemberValue};
use super::share::{Partition, Share, by_topic, flatten};
use super::topics::Matches;
use super::{ConsumerGroup, Refusal};
use crate::context::Context;
use crate::deadlines::Id;
use crate::{Client, Config, Effects, Shard};

/// From this version a client chooses its own member id.
const OWN_ID_SINCE: i16 = 1;
/// The longest pause between heartbeats while a group rebalances. A partition that moves waits for
/// one heartbeat of its old owner and one of the new.
const HURRIED_INTERVAL_MS: i32 = 500;
/// Different ones in a group, since a new coordinator matches them all in one go.
const MAX_PATTERNS: usize = 32;

impl<W> Shard<W> {
    /// ConsumerGroupHeartbeat. It is always answered at once.
    pub fn consumer_heartbeat(
        &mut self,
        now: i64,
        waiter: W,
        version: i16,
        client: Client<'_>,
        request: &Request,
    ) -> Effects<W> {
        self.begin(now);
        let outcome = check(&self.cx.config, version, request).and_then(|()| {
            if request.member_epoch >= Request::JOIN {
                self.check_pattern(request)?;
                self.check_size(client, request)?;
            }
            self.find_consumer_group(request)?;
            if request.member_epoch < Request::JOIN {
                return self.consumer_leave(request);
            }
            let cx = &mut self.cx;
            let group_id = &request.group_id;
            (self.consumers.update(group_id, |group| group.heartbeat(cx, client, request)))
                .expect("the group was found")
        });
        let response = outcome.unwrap_or_else(|(error_code, message)| Response {
            error_code,
            error_message: Some(message),
            ..Default::default()
        });
        self.finish(waiter, response)
    }

    /// Tries a pattern that is new to the group, before anything is stored.
    fn check_pattern(&self, request: &Request) -> Result<(), Refusal> {
        let Some(text) = request.subscribed_regex.as_deref().filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        let known = self.cx.store().group(&request.group_id).map(|it| it.consumers.patterns());
        match known {
            Some(known) if known.count(text) > 0 => Ok(()),
            Some(known) if known.iter().count() >= MAX_PATTERNS => {
                Err(unusable(format!("the group has {MAX_PATTERNS} others, which is the limit")))
            }
            _ => Matches::new(text, &self.cx.catalog).map(drop).map_err(unusable),
        }
    }

    fn check_size(&self, client: Client<'_>, request: &Request) -> Result<(), Refusal> {
        let old = self.cx.store().group(&request.group_id).and_then(|group| {
            let (stored, instance_id) = (&group.consumers, request.instance_id.as_deref());
            let holder = instance_id.and_then(|it| stored.id_of_instance(it));
            stored.members().get(holder.map_or(request.member_id.as_str(), |id| id)).cloned()
        });
        let member = updated(old.unwrap_or_default(), client, request);
        let record =
            Entry::Member(request.member_id.clone(), Some(member)).into_record(&request.group_id);
        self.cx.one_batch([record]).map(drop).map_err(|_| {
            let limit = self.cx.config.max_batch_bytes;
            let message = format!("the subscription is over {limit} bytes; use a pattern");
            (ErrorCode::INVALID_REQUEST, message)
        })
    }

    /// For a join, makes sure that there is a group.
    fn find_consumer_group(&mut self, request: &Request) -> Result<(), Refusal> {
        let id = request.group_id.as_str();
        if self.consumers.get(id).is_some() {
            Ok(())
        } else if request.member_epoch != Request::JOIN {
            Err(self.no_consumer_group(id))
        } else if self.is_empty_group(id) {
            self.consumers.create(&mut self.cx, id);
            self.classic.erase(&mut self.cx, id);
            Ok(())
        } else {
            self.convert_from_classic(id).map_err(|obstacle| {
                let message = format!(
                    "the classic group {id} cannot change protocol while it runs, since {obstacle}; \
                     stop its members first"
                );
                (ErrorCode::GROUP_ID_NOT_FOUND, message)
            })
        }
    }
}

fn check(config: &Config, version: i16, request: &Request) -> Result<(), Refusal> {
    let is_blank = |text: &str| text.trim().is_empty();
    let (epoch, is_join) = (request.member_epoch, request.member_epoch == Request::JOIN);
    let needs_id = version >= OWN_ID_SINCE || !matches!(epoch, Request::JOIN | Request::STEP_OUT);
    let subscribes = request.subscribed_topics.is_some() || request.subscribed_regex.is_some();
    let owns_nothing = request.owned.as_ref().is_some_and(Vec::is_empty);
    let faults = [
        (needs_id && is_blank(&request.member_id), "the member id is empty"),
        (is_blank(&request.group_id), "the group id is empty; set group.id"),
        (request.instance_id.as_deref().is_some_and(is_blank), "the instance id is empty"),
        (request.rack_id.as_deref().is_some_and(is_blank), "the rack is empty"),
        (is_join && request.rebalance_timeout_ms < 0, "a join needs a rebalance timeout"),
        (is_join && !owns_nothing, "a join needs an empty list of partitions"),
        (is_join && !subscribes, "a join needs topics or a pattern"),
        (
            epoch == Request::STEP_OUT && request.instance_id.is_none(),
            "epoch -2 needs an instance id",
        ),
        (epoch < Request::STEP_OUT, "the member epoch is below -2"),
    ];
    if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
        return Err((ErrorCode::INVALID_REQUEST, fault.to_owned()));
    }
    let offered = || config.assignors.iter().map(|assignor| assignor.name());
    if let Some(name) = request.assignor.as_deref().filter(|name| !offered().any(|it| it == *name))
    {
        let offered = offered().collect::<Vec<_>>().join(", ");
        let message = format!("there is no assignor {name:.100}; choose among {offered}");
        return Err((ErrorCode::UNSUPPORTED_ASSIGNOR, message));
    }
    Ok(())
}

fn unusable(cause: impl Display) -> Refusal {
    (ErrorCode::INVALID_REGULAR_EXPRESSION, format!("cannot use the pattern: {cause}"))
}

fn updated(old: MemberValue, client: Client<'_>, request: &Request) -> MemberValue {
    let mut new = MemberValue {
        instance_id: request.instance_id.clone().or(old.instance_id),
        rack_id: request.rack_id.clone().or(old.rack_id),
        client_id: client.id.to_owned(),
        client_host: client.host.to_owned(),
        topics: request.subscribed_topics.clone().map_or(old.topics, sorted),
        pattern: request.subscribed_regex.clone().or(old.pattern),
        rebalance_timeout_ms: match request.rebalance_timeout_ms {
            ..0 => old.rebalance_timeout_ms,
            timeout => timeout,
        },
        assignor: request.assignor.clone().or(old.assignor),
        guest: None,
        user: None,
    };
    if new.pattern().is_some() && !Principal::user(client.user).is_anonymous() {
        new.user = Some(client.user.to_owned());
    }
    new
}

pub(super) fn sorted(mut topics: Vec<String>) -> Vec<String> {
    topics.sort();
    topics.dedup();
    topics
}

/// Explains what [`identify`](super::Consumers::identify) has refused.
pub(super) fn stranger(code: ErrorCode) -> Refusal {
    let message = match code {
        ErrorCode::FENCED_INSTANCE_ID => "another member has this group.instance.id",
        _ => "the group has no such member; join again",
    };
    (code, message.to_owned())
}

impl ConsumerGroup {
    fn heartbeat<W>(
        &mut self,
        cx: &mut Context<W>,
        client: Client<'_>,
        request: &Request,
    ) -> Result<Response, Refusal> {
        let owned = request.owned.as_deref().map(flatten);
        let is_join = request.member_epoch == Request::JOIN;
        let id = if is_join {
            self.admit(cx, request)?
        } else {
            let (stored, instance_id) = (self.stored(cx), request.instance_id.as_deref());
            let id = stored.identify(&request.member_id, instance_id).map_err(stranger)?;
            check_epoch(stored.share(&id), request.member_epoch, owned.as_ref())?;
            id
        };

        let old = self.stored(cx).members().get(&id).cloned().unwrap_or_default();
        let has_resubscribed = self.put_member(cx, &id, updated(old, client, request));
        let is_reassigned = self.reconcile(cx, &id, owned.as_ref(), has_resubscribed);
        self.renew_session(cx, &id);
        // New topics can make a pattern too costly that was fine.
        if let Some(error) = self.topics.failure_of(&self.stored(cx).members()[&id]) {
            return Err(unusable(error));
        }

        // A client says everything when it fears that it has missed a reply.
        let is_full = request.rebalance_timeout_ms >= 0
            && (request.subscribed_topics.is_some() || request.subscribed_regex.is_some())
            && owned.is_some();
        let stored = self.stored(cx);
        let share = stored.share(&id);
        let assignment =
            || HeartbeatAssignment { topics: by_topic(share.assigned.keys().copied()) };
        let interval = cx.catalog.timing(&self.id).heartbeat_interval_ms;
        Ok(Response {
            member_id: Some(id.to_string()),
            member_epoch: share.epoch,
            heartbeat_interval_ms: match stored.is_on_the_move() {
                true => interval.min(HURRIED_INTERVAL_MS),
                false => interval,
            },
            assignment: (is_full || is_reassigned).then(assignment),
            ..Default::default()
        })
    }

    /// Finds the id and the place of a member that joins, for the first time or again.
    fn admit<W>(&mut self, cx: &mut Context<W>, request: &Request) -> Result<Id, Refusal> {
        let id = match request.member_id.as_str() {
            "" => Id::from(cx.random_uuid()),
            chosen => Id::from(chosen),
        };
        let stored = self.stored(cx);
        let is_known = stored.members().contains_key(&id);
        let holder = request.instance_id.as_deref().and_then(|it| stored.id_of_instance(it));
        let Some(holder) = holder.cloned() else {
            let limit = cx.config.max_consumer_group_size;
            if !is_known && stored.members().len() >= limit {
                let message = format!("the group is full; group.consumer.max.size is {limit}");
                return Err((ErrorCode::GROUP_MAX_SIZE_REACHED, message));
            }
            return Ok(id);
        };
        // A guest never says that it is away, and a member may repeat its own join.
        let is_free = stored.share(&holder).epoch == Request::STEP_OUT
            || stored.members()[&holder].guest.is_some();
        if holder != id && (is_known || !is_free) {
            let message = "a member with this group.instance.id has neither left nor timed out";
            return Err((ErrorCode::UNRELEASED_INSTANCE_ID, message.to_owned()));
        }
        if is_free {
            self.hand_over(cx, &holder, &id);
        }
        Ok(id)
    }
}

fn check_epoch(
    share: &Share,
    epoch: i32,
    owned: Option<&BTreeSet<Partition>>,
) -> Result<(), Refusal> {
    let missed_the_reply = epoch == share.previous_epoch
        && epoch < share.epoch
        && owned.is_some_and(|owned| owned.iter().all(|it| share.assigned.contains_key(it)));
    if epoch == share.epoch || missed_the_reply {
        return Ok(());
    }
    let current = share.epoch;
    let message =
        format!("the epoch is {current}, not {epoch}; drop all partitions and join again");
    Err((ErrorCode::FENCED_MEMBER_EPOCH, message))
}
