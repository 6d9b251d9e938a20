//! An idempotent producer with `acks=all`, which retries each batch until it is acknowledged.

use std::collections::VecDeque;

use moldau_replica::CheckedBatch;
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;

use crate::Bug;
use crate::broker::Pid;
use crate::history::Entry;
use crate::network::CLIENTS;
use crate::outcome::ACKNOWLEDGED;
use crate::plan::{Kind, TopicNo};
use crate::world::{Phase, World, note};

const MAX_IN_FLIGHT: usize = 5;
const TIMEOUT_MS: i64 = 500;

pub(super) struct Producer {
    pub(super) topic: TopicNo,
    pub(super) served_at: i64,
    id: i64,
    next_sequence: i32,
    leader: Option<i32>,
    /// From the oldest that is not acknowledged on, each with the time to send it again.
    in_flight: VecDeque<(Sent, Option<i64>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Sent {
    producer: i64,
    sequence: i32,
    count: i32,
}

impl Sent {
    fn entries(self) -> impl Iterator<Item = Entry> {
        (0..self.count).map(move |index| Entry::produced(self.producer, self.sequence + index))
    }
}

impl Producer {
    fn new(topic: TopicNo, id: i64) -> Self {
        Self { topic, served_at: 0, id, next_sequence: 0, leader: None, in_flight: VecDeque::new() }
    }
}

impl World {
    pub(super) fn start_producer(&mut self, topic: TopicNo) {
        let producer = Producer::new(topic, self.new_id() as i64);
        self.clients.producers.push(producer);
        self.produce(self.clients.producers.len() - 1);
    }

    fn produce(&mut self, number: usize) {
        if self.phase == Phase::Draining {
            return;
        }
        let (now, producer) = (self.now, &mut self.clients.producers[number]);
        // As in Kafka, a partition that does not know a producer takes any sequence from it. That
        // is so before its first batch, and after its batches have been cleaned away.
        let is_known =
            producer.served_at > 0 && self.plan.topics[producer.topic].kind == Kind::Plain;
        if producer.in_flight.len() < if is_known { MAX_IN_FLIGHT } else { 1 } {
            let (sequence, count) = (producer.next_sequence, self.rng.i32(1..=3));
            producer
                .in_flight
                .push_back((Sent { producer: producer.id, sequence, count }, Some(now)));
            producer.next_sequence += count;
        }
        let has_timed_out = producer.in_flight.iter().any(|it| it.1.is_some_and(|at| at < now));
        let (topic, known) = (producer.topic, producer.leader.filter(|_| !has_timed_out));
        let leader = known.or_else(|| self.find_leader(topic));
        self.clients.producers[number].leader = leader;
        for index in 0..self.clients.producers[number].in_flight.len() {
            let (sent, due) = &mut self.clients.producers[number].in_flight[index];
            if let Some(leader) = leader.filter(|_| due.is_some_and(|at| at <= now)) {
                *due = Some(now + TIMEOUT_MS);
                let sent = *sent;
                self.request(CLIENTS, leader, move |world, pid| world.append(pid, number, sent));
            }
        }
        let longest = if self.chance(60) { 20 } else { 400 };
        self.within(1..=longest, move |world| world.produce(number));
    }

    /// The broker's end of Produce.
    fn append(&mut self, pid: Pid, number: usize, sent: Sent) {
        let answer = move |world: &mut Self, outcome| {
            world.send(pid.node, CLIENTS, move |world| {
                world.produced(pid.node, number, sent, outcome)
            });
        };
        let Some(place) = self.place(pid, self.clients.producers[number].topic) else {
            return answer(self, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
        };
        let mut builder = match self.has_bug(Bug::ForgottenProducer) {
            true => BatchBuilder::default(),
            false => BatchBuilder::idempotent(sent.producer, 0, sent.sequence),
        };
        let now = self.now;
        sent.entries().for_each(|it| builder.push(now, Some(&it.key), Some(&it.value), &[]));
        let batch = CheckedBatch::own(builder);
        let appended = self.change(place, |replica| {
            replica.check_enough_replicas().and_then(|()| replica.append(&batch, now))
        });
        match appended {
            Err(rejection) => answer(self, Err(rejection.code)),
            Ok(it) if self.has_bug(Bug::EarlyAcknowledgement) => answer(self, Ok(it.base_offset)),
            Ok(it) => self.when_committed(place, it.end, move |world, is_committed| {
                let failure = ErrorCode::NOT_LEADER_OR_FOLLOWER;
                answer(world, is_committed.then_some(it.base_offset).ok_or(failure));
            }),
        }
    }

    fn produced(&mut self, node: i32, number: usize, sent: Sent, outcome: Result<i64, ErrorCode>) {
        let topic = self.clients.producers[number].topic;
        if let Ok(base_offset) = outcome {
            let history = &mut self.histories[topic];
            let mut records = (base_offset..).zip(sent.entries());
            let verdict = records.try_for_each(|(offset, entry)| history.witness(offset, entry));
            self.judge(topic, node, verdict);
        }
        let (new_id, plan) = (self.new_id() as i64, self.plan.topics[topic]);
        let producer = &mut self.clients.producers[number];
        let is_awaited = |it: &&mut (Sent, Option<i64>)| it.0 == sent && it.1.is_some();
        let Some((_, due)) = producer.in_flight.iter_mut().find(is_awaited) else { return };
        match outcome {
            Ok(offset) => {
                (*due, producer.served_at) = (None, self.now);
                while producer.in_flight.pop_front_if(|it| it.1.is_none()).is_some() {}
                self.tally.add(ACKNOWLEDGED, sent.count as u64);
                let (name, end) = (plan.name, offset + i64::from(sent.count));
                note!(self, "  node {node} acknowledges {name} {offset}..{end}");
            }
            // Its earlier batches may have been cleaned away, so it starts afresh as a real one does.
            Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER) if plan.kind != Kind::Plain => {
                *producer = Producer::new(topic, new_id);
            }
            Err(_) => *due = Some(self.now + 50),
        }
    }
}
