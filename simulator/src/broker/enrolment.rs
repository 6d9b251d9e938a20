//! Getting the coordinator's word that a partition is in a transaction, before it is written to.

use moldau_replica::Enrolment;
use moldau_wire::ErrorCode;
use moldau_wire::messages::TxnPartitions;

use super::{MARKER_PATIENCE_MS, Pid};
use crate::Bug;
use crate::network::{Answer, Route};
use crate::plan::{Kind, TopicNo};
use crate::world::World;

const PATIENCE_MS: i64 = 1000;
const RETRY_PAUSE_MS: i64 = 50;

impl World {
    /// Answers `None` unless this is the transaction's first write to the partition.
    pub(crate) fn enrol_if_first(
        &mut self,
        pid: Pid,
        topic: TopicNo,
        asked: TxnPartitions,
        answer: Answer<Option<Enrolment>>,
    ) {
        let is_produce = !self.plan.topics[topic].kind.is_internal();
        let held = self.process(pid).held.get(&topic);
        let Some(replica) = held.map(|it| &it.replica).filter(|it| it.is_leader()) else {
            return answer(self, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
        };
        if !replica.needs_enrolment(asked.producer_id, asked.producer_epoch) {
            answer(self, Ok(None));
        } else if asked.verify_only && is_produce && self.has_bug(Bug::UnenrolledWrite) {
            self.resume_write(pid, Enrolment { number: 1 << 20, is_version_2: false }, answer);
        } else {
            self.request_enrolment(pid, asked, self.now + PATIENCE_MS, answer);
        }
    }

    fn request_enrolment(
        &mut self,
        pid: Pid,
        asked: TxnPartitions,
        deadline: i64,
        answer: Answer<Option<Enrolment>>,
    ) {
        let coordinator = self.leader_known_to(pid, self.plan.topic_of(Kind::Transactions));
        let (sent, is_version_2) = (asked.clone(), !asked.verify_only);
        let serve = move |world: &mut Self, at, answer| world.grant(at, sent, answer);
        self.call(Route::between(pid, coordinator), serve, move |world, outcome| match outcome {
            Ok(number) => world.resume_write(pid, Enrolment { number, is_version_2 }, answer),
            Err(ErrorCode::NOT_COORDINATOR | ErrorCode::REQUEST_TIMED_OUT) => {
                if world.now >= deadline {
                    return answer(world, Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
                }
                world.in_process(pid, RETRY_PAUSE_MS, move |world| {
                    world.request_enrolment(pid, asked, deadline, answer);
                });
            }
            Err(code) => answer(world, Err(code)),
        });
    }

    /// Now and then so late that the transaction has ended.
    fn resume_write(&mut self, pid: Pid, enrolment: Enrolment, answer: Answer<Option<Enrolment>>) {
        let ms = if self.mishap(15) { self.rng.i64(0..PATIENCE_MS) } else { 0 };
        self.in_process(pid, ms, move |world| answer(world, Ok(Some(enrolment))));
    }

    /// The coordinator's end, also of AddPartitionsToTxn. Answers the transaction's number.
    pub(crate) fn grant(&mut self, pid: Pid, asked: TxnPartitions, answer: Answer<i32>) {
        self.ask_transactions(pid, MARKER_PATIENCE_MS, answer, move |it, now| {
            it.enrol(&asked, now)
        });
    }
}
