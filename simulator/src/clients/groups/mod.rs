//! One group, whose members speak either protocol. They leave, crash, are replaced while they still
//! run, change their subscriptions and are slow to revoke, while their topics grow.

mod classic;
mod consumer;
mod owners;

use std::collections::BTreeMap;

use moldau_groups::{Client, Effects, Reply};
use moldau_wire::ErrorCode;

use self::classic::Classic;
use self::consumer::Consumer;
use crate::broker::{GroupShard, Waiter, waiter_for};
use crate::catalog::{NAMES, Partition, Partitions, Topics};
use crate::network::Answer;
use crate::plan::{Kind, pick};
use crate::roster::Stamp;
use crate::world::{Phase, World, note};
use crate::{Breach, Bug};

pub(crate) const GROUP: &str = "workers";
const CLIENT: Client<'static> = Client { id: "worker", host: "/127.0.0.1", user: "ann" };
const REBALANCE_TIMEOUT_MS: i64 = 3000;
const REQUEST_TIMEOUT_MS: i64 = 600;

/// A place that one member after another fills.
pub(super) struct Seat {
    instance_id: Option<String>,
    /// How many of [`NAMES`] its next member subscribes to.
    topics: usize,
    newest_member: usize,
}

pub(super) struct Member {
    seat: usize,
    is_running: bool,
    protocol: Protocol,
    id: String,
    instance_id: Option<String>,
    /// How many of [`NAMES`] it subscribes to.
    topics: usize,
    /// What it uses, each with the latest grant of it.
    owned: BTreeMap<Partition, Stamp>,
    /// What it may keep. It uses the rest until `revoked_at`.
    assigned: Partitions,
    revoked_at: Option<i64>,
    /// The highest leader epoch that has served it, and its latest request that was served.
    served: (i32, u64),
}

enum Protocol {
    Classic(Classic),
    Consumer(Consumer),
}

/// Whether a request may be served twice, or after the member's next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Any,
    /// It says or implies what the member owns, and no broker could tell that it is out of date.
    Kept,
}

impl Member {
    fn subscription(&self) -> Vec<String> {
        NAMES[..self.topics].iter().map(|&name| name.into()).collect()
    }

    fn in_use(&self) -> Partitions {
        self.owned.keys().copied().collect()
    }

    fn drop_partitions(&mut self) {
        (self.owned, self.assigned, self.revoked_at) = Default::default();
    }
}

impl World {
    pub(super) fn start_group(&mut self) {
        for seat in 0..self.rng.u8(2..=4).into() {
            let instance_id = self.chance(30).then(|| format!("instance-{seat}"));
            let topics = self.any_subscription();
            self.clients.seats.push(Seat { instance_id, topics, newest_member: 0 });
            self.start_member(seat);
        }
        self.within(0..=1500, Self::disturb_group);
    }

    fn any_subscription(&mut self) -> usize {
        pick(&mut self.rng, &[1, 2, NAMES.len(), NAMES.len()])
    }

    fn member(&mut self, number: usize) -> &mut Member {
        &mut self.clients.members[number]
    }

    fn start_member(&mut self, seat: usize) {
        let number = self.clients.members.len();
        let (protocol, id, kind) = match self.chance(self.plan.classic_percent) {
            true => (Protocol::Classic(Classic::new(&mut self.rng)), String::new(), "classic"),
            false => {
                let consumer = Consumer::new(&mut self.rng);
                (Protocol::Consumer(consumer), format!("member-{number}"), "consumer")
            }
        };
        self.clients.seats[seat].newest_member = number;
        let Seat { ref instance_id, topics, .. } = self.clients.seats[seat];
        let instance_id = instance_id.clone();
        note!(self, "  member {number} starts: {kind}, {topics} topics, instance {instance_id:?}");
        self.clients.members.push(Member {
            seat,
            is_running: true,
            protocol,
            id,
            instance_id,
            topics,
            owned: BTreeMap::new(),
            assigned: Partitions::new(),
            revoked_at: None,
            served: (-1, 0),
        });
        self.act_within(number, 300);
    }

    fn stop_member(&mut self, number: usize) {
        note!(self, "  member {number} stops");
        let member = self.member(number);
        member.drop_partitions();
        let (seat, was_running) = (member.seat, std::mem::take(&mut member.is_running));
        if was_running && self.clients.seats[seat].newest_member == number {
            self.start_member(seat);
        }
    }

    fn disturb_group(&mut self) {
        if self.phase != Phase::Faults {
            return;
        }
        let seat = self.rng.u8(..self.clients.seats.len() as u8).into();
        let Seat { newest_member: number, ref instance_id, .. } = self.clients.seats[seat];
        let is_static = instance_id.is_some();
        match self.rng.u8(..100) {
            0..45 => {
                match self.member(number).protocol {
                    Protocol::Classic(_) => self.leave_as_classic(number),
                    Protocol::Consumer(_) => self.leave_as_consumer(number),
                }
                self.stop_member(number);
            }
            45..60 => self.stop_member(number),
            60..70 => {
                self.start_member(seat);
                self.within(0..=2000, move |world| world.stop_member(number));
            }
            // As in Kafka, a classic group overlooks a static member that restarts with other topics.
            70..85 if !is_static => {
                let topics = self.any_subscription();
                note!(self, "  member {number} subscribes to {topics} topics");
                (self.clients.seats[seat].topics, self.member(number).topics) = (topics, topics);
            }
            _ => {
                let mut sizes = self.topics.sizes;
                sizes[usize::from(self.rng.u8(..NAMES.len() as u8))] += 1;
                note!(self, "the group's topics grow to {sizes:?}");
                self.topics = Topics::new(sizes);
            }
        }
        let longest = if self.chance(60) { 500 } else { 3500 };
        self.within(0..=longest, Self::disturb_group);
    }

    fn act_within(&mut self, number: usize, longest_ms: i64) {
        self.within(longest_ms / 2..=longest_ms, move |world| world.act(number));
    }

    /// Sends the member's next request, whose outcome leads here again.
    fn act(&mut self, number: usize) {
        let (now, member) = (self.now, self.member(number));
        if member.revoked_at.take_if(|at| *at <= now).is_some() {
            member.owned.retain(|partition, _| member.assigned.contains(partition));
        }
        match member.protocol {
            _ if !member.is_running => {}
            Protocol::Classic(_) => self.act_as_classic(number),
            Protocol::Consumer(_) => self.act_as_consumer(number),
        }
    }

    /// `then` runs unless the member has stopped.
    fn ask_coordinator<R: TryFrom<Reply> + 'static>(
        &mut self,
        number: usize,
        (order, timeout_ms): (Order, i64),
        operation: impl FnOnce(&mut GroupShard, i64, Waiter) -> Effects<Waiter> + Clone + 'static,
        then: impl FnOnce(&mut Self, Option<(R, Stamp)>) + 'static,
    ) {
        let request = self.new_id();
        let serve = move |world: &mut Self, pid, answer: Answer<(R, Stamp)>| {
            let Some(place) = world.coordinating(pid, Kind::Offsets) else {
                return answer(world, Err(ErrorCode::NOT_COORDINATOR));
            };
            let epoch = world.held(place).replica.leader_epoch();
            let (highest_epoch, latest) = world.member(number).served;
            let is_late = request <= latest && order == Order::Kept;
            // As in Kafka, a coordinator that has yet to hear that it is deposed gives old answers.
            if epoch < highest_epoch || (is_late && !world.has_bug(Bug::LateMemberRequest)) {
                return answer(world, Err(ErrorCode::REQUEST_TIMED_OUT));
            }
            world.member(number).served = (epoch, latest.max(request));
            let stamp = (epoch, world.new_id());
            let stamped: Answer<R> =
                Box::new(move |world, outcome| answer(world, outcome.map(|it| (it, stamp))));
            world.ask_groups(pid, None, waiter_for(stamped), operation);
        };
        let mut route = self.route_to(self.plan.topic_of(Kind::Offsets));
        route.timeout_ms = timeout_ms;
        self.call(route, serve, move |world, outcome| {
            if world.member(number).is_running {
                then(world, outcome.ok());
            }
        });
    }

    /// Takes the new partitions at once, and some time to give up the old.
    fn accept(&mut self, number: usize, assigned: Partitions, stamp: Stamp) {
        if assigned != self.member(number).assigned {
            note!(self, "  member {number} is assigned {assigned:?}");
        }
        self.check_owners(number, &assigned, stamp);
        let member = self.member(number);
        member.owned.extend(assigned.iter().map(|&partition| (partition, stamp)));
        member.assigned = assigned;
        self.begin_revoking(number);
    }

    fn begin_revoking(&mut self, number: usize) {
        let longest = if self.mishap(5) { 2 * REBALANCE_TIMEOUT_MS } else { 400 };
        let (at, member) = (self.now + self.rng.i64(0..=longest), self.member(number));
        let has_surplus = member.owned.len() > member.assigned.len();
        member.revoked_at = has_surplus.then(|| member.revoked_at.unwrap_or(at));
    }

    /// For an error that would end a real client.
    fn refused(&mut self, number: usize, what: &str) {
        self.fail(Breach::Failure, format!("member {number} is refused: {what}"));
    }
}
