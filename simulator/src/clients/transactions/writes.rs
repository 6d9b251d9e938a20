//! A transaction's writes to one partition, with the broker's end of Produce.

use moldau_replica::{CheckedBatch, Enrolment};
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;
use moldau_wire::messages::{TopicIndexes, TxnPartitions};

use super::{Sender, may_pass};
use crate::broker::Pid;
use crate::history::{Entry, Role};
use crate::network::Answer;
use crate::plan::{Kind, TopicNo};
use crate::world::World;

const MAX_RECORDS: i32 = 4;

#[derive(Clone, Copy)]
struct Sent {
    sender: Sender,
    topic: TopicNo,
    sequence: i32,
    /// How many records the transaction has written to the partition before these.
    first: i32,
    count: i32,
}

impl Sent {
    fn entries(self) -> impl Iterator<Item = Entry> {
        let role = Role::Transactional { producer_id: self.sender.producer.id };
        let indexes = self.first..self.first + self.count;
        indexes.map(move |index| Entry { role, ..Entry::produced(self.sender.serial, index) })
    }
}

impl World {
    pub(super) fn enrolment_request(&self, sender: Sender, topic: TopicNo) -> TxnPartitions {
        let name = self.plan.topics[topic].name.into();
        TxnPartitions {
            transactional_id: sender.name.into(),
            producer_id: sender.producer.id,
            producer_epoch: sender.producer.epoch,
            verify_only: !sender.is_version_2,
            topics: vec![TopicIndexes { name, partitions: vec![0] }],
        }
    }

    /// Under version 1 the producer enrols the partition itself.
    pub(super) fn begin_writing(&mut self, sender: Sender, topic: TopicNo) {
        let write = move |world: &mut Self, number| match world.plan.topics[topic].kind {
            Kind::Offsets => world.send_offset(sender, number),
            _ => world.write_next(sender, topic, 0),
        };
        if sender.is_version_2 {
            return write(self, None);
        }
        let asked = TxnPartitions { verify_only: false, ..self.enrolment_request(sender, topic) };
        let serve = move |world: &mut Self, pid, answer| world.grant(pid, asked, answer);
        let route = self.route_to(self.plan.topic_of(Kind::Transactions));
        self.call(route, serve, move |world, outcome| match outcome {
            _ if world.open_transaction(sender).is_none() => {}
            Ok(number) => write(world, Some(number)),
            Err(code) => world.recover(sender, code, move |it| it.begin_writing(sender, topic)),
        });
    }

    /// Tries again, or aborts.
    pub(super) fn recover(
        &mut self,
        sender: Sender,
        code: ErrorCode,
        again: impl FnOnce(&mut Self) + 'static,
    ) {
        if !may_pass(code) {
            return self.end(sender, false);
        }
        self.retry(move |world| {
            if world.open_transaction(sender).is_some() {
                again(world);
            }
        });
    }

    fn write_next(&mut self, sender: Sender, topic: TopicNo, first: i32) {
        let count = self.rng.i32(1..=2);
        let next = self.clients.transactors[sender.number].sequences.entry(topic).or_default();
        let sequence = std::mem::replace(next, *next + count);
        self.send_batch(Sent { sender, topic, sequence, first, count });
    }

    fn send_batch(&mut self, sent: Sent) {
        let Sent { sender, topic, first, count, .. } = sent;
        let serve = move |world: &mut Self, pid, answer: Answer<(i32, i64)>| {
            let then = move |world: &mut Self, verdict| world.admit(pid, sent, verdict, answer);
            world.enrol_if_first(
                pid,
                topic,
                world.enrolment_request(sender, topic),
                Box::new(then),
            );
        };
        let route = self.route_to(topic);
        self.call(route, serve, move |world, outcome| {
            let (node, base_offset) = match outcome {
                Ok(acknowledged) => acknowledged,
                Err(code) => return world.recover(sender, code, move |it| it.send_batch(sent)),
            };
            let history = &mut world.histories[topic];
            let mut records = (base_offset..).zip(sent.entries());
            let verdict = records.try_for_each(|(offset, entry)| history.witness(offset, entry));
            world.judge(topic, node, verdict);
            if world.open_transaction(sender).is_some()
                && first + count < MAX_RECORDS
                && world.chance(35)
            {
                world.write_next(sender, topic, first + count);
            } else {
                world.finish_writing(sender);
            }
        });
    }

    /// The broker's end, once the coordinator has spoken. Answers its node, and the base offset.
    fn admit(
        &mut self,
        pid: Pid,
        sent: Sent,
        verdict: Result<Option<Enrolment>, ErrorCode>,
        answer: Answer<(i32, i64)>,
    ) {
        let not_leader = ErrorCode::NOT_LEADER_OR_FOLLOWER;
        let Some(place) = self.place(pid, sent.topic) else { return answer(self, Err(not_leader)) };
        let (producer, now) = (sent.sender.producer, self.now);
        let mut builder = BatchBuilder::transactional(producer.id, producer.epoch, sent.sequence);
        sent.entries().for_each(|it| builder.push(now, Some(&it.key), Some(&it.value), &[]));
        let appended = self.change(place, |replica| {
            replica.check_enough_replicas().map_err(|rejection| rejection.code)?;
            let is_first = replica.needs_enrolment(producer.id, producer.epoch);
            let enrolment = if is_first { verdict? } else { None };
            let batch = CheckedBatch::own(builder).with_enrolment(enrolment);
            replica.append(&batch, now).map_err(|rejection| rejection.code)
        });
        let is_late = matches!(appended, Err(ErrorCode::INVALID_TXN_STATE));
        self.tally.add("late writes refused", is_late.into());
        let is_fenced = matches!(appended, Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        self.tally.add("writes of an old epoch refused", is_fenced.into());
        match appended {
            Err(code) => answer(self, Err(code)),
            Ok(it) => self.when_committed(place, it.end, move |world, is_committed| {
                answer(world, is_committed.then_some((pid.node, it.base_offset)).ok_or(not_leader));
            }),
        }
    }
}
