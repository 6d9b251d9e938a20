//! A member under the classic protocol, eager or cooperative, and the assignor that it runs when
//! it leads.

use fastrand::Rng;
use moldau_wire::ErrorCode;
use moldau_wire::consumer_protocol::{
    Assignment, NamedIndexes, PROTOCOL_TYPE, Subscription, decode, encode,
};
use moldau_wire::messages::{
    HeartbeatRequest, HeartbeatResponse, JoinGroupProtocol, JoinGroupRequest, JoinGroupResponse,
    JoinedMember, LeaveGroupRequest, LeaveGroupResponse, LeavingMember, MemberAssignment,
    SyncGroupRequest, SyncGroupResponse,
};

use super::{CLIENT, GROUP, Member, Order, Protocol, REBALANCE_TIMEOUT_MS, REQUEST_TIMEOUT_MS};
use crate::Bug;
use crate::catalog::{NAMES, Partitions, TIMING, Topics, from_lists, id_of, to_lists};
use crate::plan::pick;
use crate::world::{World, note};

const ASSIGNOR: &str = "round-robin";

pub(super) struct Classic {
    subscription_version: i16,
    generation: i32,
    /// The subscription of its last completed join; `None` if it has to join.
    joined_with: Option<usize>,
    /// As the leader, the topics' sizes that it has shared out in full.
    assigned_for: Option<[i32; NAMES.len()]>,
    /// When it sent the last request whose answer showed the group at rest.
    confirmed_at: i64,
}

impl Classic {
    pub(super) fn new(rng: &mut Rng) -> Self {
        Self {
            // Only the newer names the generation, which makes every join look like a change.
            subscription_version: pick(rng, &[1, 3]),
            generation: -1,
            joined_with: None,
            assigned_for: None,
            confirmed_at: 0,
        }
    }
}

impl Member {
    fn classic(&mut self) -> &mut Classic {
        let Protocol::Classic(it) = &mut self.protocol else { unreachable!("another protocol") };
        it
    }
}

fn to_named(partitions: &Partitions) -> Vec<NamedIndexes> {
    let lists = to_lists(partitions).into_iter();
    lists.map(|(name, partitions)| NamedIndexes { name: name.into(), partitions }).collect()
}

fn from_named(lists: Vec<NamedIndexes>) -> Partitions {
    from_lists(lists.into_iter().map(|it| (id_of(&it.name), it.partitions)))
}

/// Withholds what another member says that it owns, and returns whether there was nothing such.
fn assign(topics: &Topics, members: &[JoinedMember]) -> (Vec<MemberAssignment>, bool) {
    let read = |member: &JoinedMember| {
        let (_, it): (_, Subscription) = decode(&member.metadata).expect("a subscription is sound");
        (it.topics, from_named(it.owned))
    };
    let (subscriptions, claims): (Vec<_>, Vec<_>) = members.iter().map(read).unzip();
    let (mut shares, mut is_full) = (vec![Partitions::new(); members.len()], true);
    for (turn, partition) in topics.partitions().enumerate() {
        let mut in_turn = (0..members.len()).map(|step| (turn + step) % members.len());
        let Some(owner) = in_turn.find(|&it| subscriptions[it].iter().any(|it| it == partition.0))
        else {
            continue;
        };
        if (0..members.len()).any(|other| other != owner && claims[other].contains(&partition)) {
            is_full = false;
        } else {
            shares[owner].insert(partition);
        }
    }
    let assignments = members.iter().zip(&shares).map(|(member, share)| MemberAssignment {
        member_id: member.member_id.clone(),
        assignment: encode(1, &Assignment { topics: to_named(share), user_data: None }),
    });
    (assignments.collect(), is_full)
}

impl World {
    pub(super) fn act_as_classic(&mut self, number: usize) {
        let (sizes, is_eager) = (self.topics.sizes, !self.plan.is_cooperative);
        let member = self.member(number);
        let (topics, classic) = (member.topics, member.classic());
        if classic.joined_with == Some(topics) && classic.assigned_for.is_none_or(|it| it == sizes)
        {
            return self.beat_as_classic(number);
        }
        classic.joined_with = None;
        if is_eager {
            member.assigned.clear();
            self.begin_revoking(number);
        }
        match self.member(number).revoked_at {
            Some(_) => self.beat_as_classic(number),
            None => self.join(number),
        }
    }

    fn beat_as_classic(&mut self, number: usize) {
        let (sent_at, member) = (self.now, self.member(number));
        let request = HeartbeatRequest {
            group_id: GROUP.into(),
            generation_id: member.classic().generation,
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
        };
        self.ask_coordinator(
            number,
            (Order::Any, REQUEST_TIMEOUT_MS),
            move |shard, now, waiter| shard.heartbeat(now, waiter, &request),
            move |world, outcome| match outcome {
                Some((HeartbeatResponse { error_code: ErrorCode::NONE, .. }, _)) => {
                    world.confirm(number, sent_at);
                    world.act_within(number, TIMING.heartbeat_interval_ms.into());
                }
                Some((response, _)) => world.join_again(number, response.error_code),
                None => world.act_within(number, 150),
            },
        );
    }

    /// As in Kafka, a rebalance that times out goes on without a static member, and does not evict
    /// it. By then `max.poll.interval.ms` has made a real one let go.
    fn confirm(&mut self, number: usize, sent_at: i64) {
        let member = self.member(number);
        member.classic().confirmed_at = sent_at;
        if member.instance_id.is_some() {
            self.after((sent_at + REBALANCE_TIMEOUT_MS - self.now).max(0), move |world| {
                let member = world.member(number);
                if member.classic().confirmed_at == sent_at {
                    member.classic().joined_with = None;
                    member.drop_partitions();
                }
            });
        }
    }

    fn join(&mut self, number: usize) {
        let hides_owned = self.has_bug(Bug::HiddenClaims);
        let member = self.member(number);
        let Classic { subscription_version, generation, .. } = *member.classic();
        let subscription = Subscription {
            topics: member.subscription(),
            owned: if hides_owned { Vec::new() } else { to_named(&member.in_use()) },
            generation,
            ..Subscription::default()
        };
        let metadata = encode(subscription_version, &subscription);
        let request = JoinGroupRequest {
            group_id: GROUP.into(),
            session_timeout_ms: TIMING.session_timeout_ms,
            rebalance_timeout_ms: REBALANCE_TIMEOUT_MS as i32,
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            protocol_type: PROTOCOL_TYPE.into(),
            protocols: vec![JoinGroupProtocol { name: ASSIGNOR.into(), metadata }],
            reason: None,
        };
        let topics = member.topics;
        // Its connection may break while the join is parked.
        let timeout_ms =
            REQUEST_TIMEOUT_MS + if self.mishap(60) { 0 } else { REBALANCE_TIMEOUT_MS };
        self.ask_coordinator(
            number,
            (Order::Kept, timeout_ms),
            move |shard, now, waiter| shard.join_group(now, waiter, 9, CLIENT, &request),
            move |world, outcome: Option<(JoinGroupResponse, _)>| match outcome {
                Some((it, _)) if it.error_code == ErrorCode::NONE => {
                    world.sync_as(number, it, topics)
                }
                Some((it, _)) if it.error_code == ErrorCode::MEMBER_ID_REQUIRED => {
                    world.member(number).id = it.member_id;
                    world.act(number);
                }
                Some((it, _)) => world.join_again(number, it.error_code),
                None => world.act_within(number, 150),
            },
        );
    }

    fn sync_as(&mut self, number: usize, joined: JoinGroupResponse, topics: usize) {
        let JoinGroupResponse { generation_id, member_id, leader, .. } = joined;
        note!(self, "  member {number} is {member_id} in generation {generation_id} of {leader:?}");
        let (assignments, is_full) = match joined.skip_assignment {
            true => (Vec::new(), false),
            false => assign(&self.topics, &joined.members),
        };
        // A leader that is not sure to have shared everything out calls another rebalance.
        let sizes = if is_full { self.topics.sizes } else { Default::default() };
        let (sent_at, member) = (self.now, self.member(number));
        member.classic().assigned_for = (leader == member_id).then_some(sizes);
        member.classic().generation = generation_id;
        member.id.clone_from(&member_id);
        let request = SyncGroupRequest {
            group_id: GROUP.into(),
            generation_id,
            member_id,
            group_instance_id: member.instance_id.clone(),
            protocol_type: joined.protocol_type,
            protocol_name: joined.protocol_name,
            assignments,
        };
        self.ask_coordinator(
            number,
            (Order::Kept, 2 * REQUEST_TIMEOUT_MS),
            move |shard, now, waiter| shard.sync_group(now, waiter, 5, &request),
            move |world, outcome: Option<(SyncGroupResponse, _)>| match outcome {
                Some((it, stamp)) if it.error_code == ErrorCode::NONE => {
                    let lists = match it.assignment.is_empty() {
                        true => Vec::new(),
                        false => {
                            decode::<Assignment>(&it.assignment).expect("it is sound").1.topics
                        }
                    };
                    world.accept(number, from_named(lists), stamp);
                    world.confirm(number, sent_at);
                    // One that has something to revoke joins again when it has done so.
                    let member = world.member(number);
                    member.classic().joined_with = member.revoked_at.is_none().then_some(topics);
                    world.act_within(number, TIMING.heartbeat_interval_ms.into());
                }
                Some((it, _)) => world.join_again(number, it.error_code),
                None => world.act_within(number, 150),
            },
        );
    }

    fn join_again(&mut self, number: usize, code: ErrorCode) {
        let member = self.member(number);
        member.classic().joined_with = None;
        match code {
            ErrorCode::REBALANCE_IN_PROGRESS => {}
            ErrorCode::FENCED_INSTANCE_ID => return self.stop_member(number),
            ErrorCode::ILLEGAL_GENERATION | ErrorCode::UNKNOWN_MEMBER_ID => {
                member.drop_partitions();
                member.classic().generation = -1;
                if code == ErrorCode::UNKNOWN_MEMBER_ID {
                    member.id.clear();
                }
                note!(self, "  member {number} hears {code}, and joins again");
                self.tally.add("members turned out", 1);
            }
            _ => self.refused(number, &code.to_string()),
        }
        self.act_within(number, 100);
    }

    pub(super) fn leave_as_classic(&mut self, number: usize) {
        let member = self.member(number);
        // A static member goes without a word, so that it can come back.
        if member.instance_id.is_some() || member.id.is_empty() {
            return;
        }
        let members = vec![LeavingMember { member_id: member.id.clone(), ..Default::default() }];
        let request = LeaveGroupRequest { group_id: GROUP.into(), members, ..Default::default() };
        self.ask_coordinator(
            number,
            (Order::Any, REQUEST_TIMEOUT_MS),
            move |shard, now, waiter| shard.leave_group(now, waiter, 5, &request),
            |_, _: Option<(LeaveGroupResponse, _)>| {},
        );
    }
}
