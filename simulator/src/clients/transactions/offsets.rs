//! A transaction's offset, which is its serial, and reading it back with `require_stable`.

use moldau_groups::Reply;
use moldau_replica::Enrolment;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{GroupOffsets, OffsetFetchGroup, OffsetFetchTopic};

use super::{Application, Sender};
use crate::Breach;
use crate::broker::{Pid, Transaction, waiter_for};
use crate::clients::committer::{VERSION, topics_of};
use crate::network::Answer;
use crate::plan::Kind;
use crate::world::{Phase, World};

impl World {
    /// Under version 1, `number` is the one that the coordinator gave the transaction.
    pub(super) fn send_offset(&mut self, sender: Sender, number: Option<i32>) {
        let topic = self.plan.topic_of(Kind::Offsets);
        let serve = move |world: &mut Self, pid, answer: Answer<i32>| {
            let then = move |world: &mut Self, verdict| match verdict {
                Ok(enrolment) if world.is_in_later_transaction(pid, sender, number, enrolment) => {}
                Ok(enrolment) => world.commit_pending(pid, sender, enrolment, answer),
                Err(code) => answer(world, Err(code)),
            };
            world.enrol_if_first(
                pid,
                topic,
                world.enrolment_request(sender, topic),
                Box::new(then),
            );
        };
        let route = self.route_to(topic);
        self.call(route, serve, move |world, outcome| match outcome {
            Ok(leader_epoch) => {
                if let Some(open) = world.open_transaction(sender) {
                    open.offsets_epoch = Some(leader_epoch);
                }
                world.finish_writing(sender);
            }
            Err(code) => world.recover(sender, code, move |it| it.send_offset(sender, number)),
        });
    }

    /// TxnOffsetCommit has no sequence, so under version 1 no broker could tell a late one from
    /// that of the next transaction.
    fn is_in_later_transaction(
        &mut self,
        pid: Pid,
        sender: Sender,
        number: Option<i32>,
        enrolment: Option<Enrolment>,
    ) -> bool {
        let (Some(number), Some(place)) = (number, self.coordinating(pid, Kind::Offsets)) else {
            return false;
        };
        if self.held(place).replica.needs_enrolment(sender.producer.id, sender.producer.epoch) {
            enrolment.is_some_and(|enrolment| enrolment.number != number)
        } else {
            self.sender(sender.number).serial != sender.serial
        }
    }

    /// The broker's end of TxnOffsetCommit. Answers its leader epoch.
    fn commit_pending(
        &mut self,
        pid: Pid,
        Sender { name, is_version_2, producer, serial, .. }: Sender,
        enrolment: Option<Enrolment>,
        answer: Answer<i32>,
    ) {
        let place = self.coordinating(pid, Kind::Offsets);
        let epoch = place.map_or(-1, |place| self.held(place).replica.leader_epoch());
        let accept = move |reply| {
            let Reply::OffsetCommit(reply) = reply else { panic!("a commit got {reply:?}") };
            assert_eq!(reply.topics[0].partitions[0].error_code, ErrorCode::NONE);
            epoch
        };
        let waiter: Answer<_> = Box::new(move |world, outcome| answer(world, outcome.map(accept)));
        let request = self.commit_request(name.into(), serial);
        let (version, transaction) =
            (4 + i16::from(is_version_2), Transaction { producer, enrolment });
        let topics = topics_of(self.process(pid).image.clone());
        self.ask_groups(pid, Some(transaction), waiter, |shard, now, waiter| {
            shard.commit_pending_offsets(now, waiter, version, producer.id, &request, topics)
        });
    }

    pub(super) fn read_offset_back(&mut self, application: usize) {
        if self.phase == Phase::Draining {
            return;
        }
        let Application { name, committed_offset, .. } = self.clients.applications[application];
        let (acknowledged, epoch) = committed_offset.unwrap_or((-1, -1));
        let serve = move |world: &mut Self, pid, answer| {
            // As in Kafka, a coordinator that has yet to hear that it is deposed gives old answers.
            let place = world.coordinating(pid, Kind::Offsets);
            if place.is_some_and(|place| world.held(place).replica.leader_epoch() >= epoch) {
                // As in Kafka, a request for all offsets leaves out one that is only pending.
                let topic = OffsetFetchTopic {
                    name: world.plan.topics[0].name.into(),
                    partitions: vec![0],
                    ..Default::default()
                };
                let request = OffsetFetchGroup {
                    group_id: name.into(),
                    topics: Some(vec![topic]),
                    ..Default::default()
                };
                let topics = topics_of(world.process(pid).image.clone());
                world.ask_groups(pid, None, waiter_for(answer), |shard, _, waiter| {
                    shard.fetch_offsets(waiter, VERSION, &request, true, topics)
                });
            }
        };
        let route = self.route_to(self.plan.topic_of(Kind::Offsets));
        self.call(route, serve, move |world, outcome: Result<GroupOffsets, _>| {
            if let Ok(offsets) = outcome {
                world.check_offset(application, acknowledged, &offsets);
            }
        });
        self.within(10..=600, move |world| world.read_offset_back(application));
    }

    fn check_offset(&mut self, application: usize, acknowledged: i64, offsets: &GroupOffsets) {
        let found = &offsets.topics[0].partitions[0];
        if found.error_code == ErrorCode::UNSTABLE_OFFSET_COMMIT {
            return self.tally.add("unstable offsets", 1);
        }
        let (offset, name) = (found.offset, &offsets.group_id);
        self.clients.applications[application].served_at[1] = self.now;
        if offset >= 0 && !self.ledger.is_committed(offset) {
            let detail = format!("{name} has the offset of transaction {offset}, not committed");
            self.fail(Breach::DirtyRead, detail);
        } else if offset < acknowledged {
            let detail = format!("{name} is at {offset}, and committed transaction {acknowledged}");
            self.fail(Breach::CommitLost, detail);
        }
    }
}
