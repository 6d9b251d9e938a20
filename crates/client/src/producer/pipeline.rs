//! One partition's sealed batches: which goes next, and what each answer means. No I/O and no clock.
//!
//! After a setback nothing is sent until all that is in flight is answered; sending then starts again
//! at the oldest batch. A batch keeps its numbers for as long as the broker may have it, so a retry is
//! never written twice. A batch that fails for good leaves a gap in the numbers, for which the broker
//! refuses the next; the rest are then numbered afresh under a new producer id. In a
//! transaction they fail instead.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::time::Instant;

use super::ProducerConfig;
use super::buffer::Draft;
use super::delivery::{Promise, Written};
use super::sequence::{Sequence, is_misnumbered};
use crate::retry::Backoff;
use crate::{Error, ErrorCode, ErrorKind, Result, TopicPartition};

pub(super) struct Batch {
    pub(super) id: u64,
    pub(super) bytes: Bytes,
    pub(super) record_count: usize,
    /// What it holds of `buffer.memory`.
    pub(super) reserved: usize,
    pub(super) promise: Promise,
    deadline: Instant,
    state: State,
    /// An attempt may have been written without our hearing so.
    in_doubt: bool,
    /// A leader has said that it appended this, though not that its followers did.
    was_appended: bool,
    /// That, and a later batch was written, so the append has lasted.
    is_proven: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    InFlight,
    /// Refused for its numbers, which a restarted broker also does to a repeat that it has forgotten.
    /// It remembers the newest, so the answer to a later batch tells which it is.
    Disputed,
}

pub(super) struct Pipeline {
    pub(super) name: TopicPartition,
    leader: i32,
    queue: VecDeque<Batch>,
    /// Counts batches that have expired in flight too.
    in_flight: usize,
    /// How many may be in flight. One until a batch gets through: a broker that does not know the
    /// producer takes any sequence, so a second batch could overtake a first that bounced.
    window: usize,
    widest_window: usize,
    paused_until: Option<Instant>,
    backoff: Backoff,
    needs_producer_id: bool,
    /// Sends nothing: the partition is not in the transaction yet, or that has failed.
    pub(super) is_held: bool,
    last_setback: Option<Error>,
    /// Batches whose fate is known, for the sender to announce.
    pub(super) finished: Vec<(Batch, Result<Written>)>,
}

impl Pipeline {
    pub(super) fn new(name: TopicPartition, config: &ProducerConfig) -> Self {
        Self {
            name,
            leader: -1,
            queue: VecDeque::new(),
            in_flight: 0,
            window: 1,
            widest_window: if config.is_idempotent() { config.max_in_flight } else { 1 },
            paused_until: None,
            backoff: Backoff::default(),
            needs_producer_id: false,
            is_held: false,
            last_setback: None,
            finished: Vec::new(),
        }
    }

    pub(super) fn leader(&self) -> i32 {
        self.leader
    }

    /// Changes leader only between flights, since two connections keep no common order.
    pub(super) fn follow(&mut self, leader: i32) {
        if self.in_flight == 0 {
            self.leader = leader;
        }
    }

    /// Compresses and seals `draft`, and queues it.
    pub(super) fn push(&mut self, draft: Draft, config: &ProducerConfig) {
        self.queue.push_back(Batch {
            id: draft.id,
            record_count: draft.builder.record_count() as usize,
            reserved: draft.builder.uncompressed_size(),
            bytes: draft.builder.finish(config.compression).into(),
            promise: draft.promise,
            deadline: draft.opened + config.delivery_timeout,
            state: State::Waiting,
            in_doubt: false,
            was_appended: false,
            is_proven: false,
        });
    }

    fn may_send(&self) -> bool {
        self.in_flight < self.window
            && self.paused_until.is_none()
            && !self.needs_producer_id
            && !self.is_held
    }

    /// Whether one more batch would be next to go. If not, it is better left to fill.
    pub(super) fn is_hungry(&self) -> bool {
        // Only a queued batch makes the sender ask for a producer id.
        self.queue.is_empty() || (self.may_send() && self.next().is_none())
    }

    /// The batch that may be sent now.
    pub(super) fn next(&self) -> Option<&Batch> {
        self.queue.iter().find(|batch| batch.state == State::Waiting).filter(|_| self.may_send())
    }

    /// Notes that [`next`](Self::next) has been sent.
    pub(super) fn sent(&mut self) {
        if let Some(batch) = self.queue.iter_mut().find(|batch| batch.state == State::Waiting) {
            batch.state = State::InFlight;
            self.in_flight += 1;
        }
    }

    pub(super) fn answered(&mut self, id: u64, answer: Result<Written>, now: Instant) {
        self.in_flight -= 1;
        let Some(at) = self.queue.iter().position(|batch| batch.id == id) else { return };
        let is_oldest = self.queue.range(..at).all(|batch| batch.state == State::Disputed);
        self.queue[at].state = State::Waiting;
        match answer {
            Ok(written) if is_oldest => {
                // The broker leaves no gaps, so it has the disputed batches too.
                (0..at).for_each(|_| self.finish(0, Ok(Written::SOMEWHERE)));
                self.finish(0, Ok(written));
                (self.window, self.backoff) = (self.widest_window, Backoff::default());
                self.last_setback = None;
            }
            Ok(written) => {
                self.queue.range_mut(..at).for_each(|batch| batch.is_proven = batch.was_appended);
                self.finish(at, Ok(written));
            }
            Err(error) if is_misnumbered(&error) && self.queue[at].is_proven => {
                self.finish(at, Ok(Written::SOMEWHERE));
            }
            Err(error) if is_misnumbered(&error) => {
                if is_oldest && self.queue.range(at + 1..).any(|later| later.in_doubt) {
                    self.queue[at].state = State::Disputed;
                } else if is_oldest {
                    self.needs_producer_id = true;
                }
                self.set_back(error, now);
            }
            Err(error) if error.is_retriable() => {
                self.queue[at].in_doubt = true;
                self.queue[at].was_appended |= matches!(
                    error.code(),
                    Some(
                        ErrorCode::REQUEST_TIMED_OUT | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND
                    )
                );
                self.set_back(error, now);
            }
            Err(error) => self.finish(at, Err(error)),
        }
    }

    /// Pauses, and remembers `error` as the likely cause of a timeout.
    pub(super) fn set_back(&mut self, error: Error, now: Instant) {
        self.paused_until.get_or_insert_with(|| now + self.backoff.next_pause());
        self.last_setback = Some(error);
        self.window = 1;
    }

    /// Like [`set_back`](Self::set_back), but fails what is queued if the broker will not have us.
    pub(super) fn turn_away(&mut self, error: Error, now: Instant) {
        let is_final = error.kind() != ErrorKind::Protocol && !error.is_retriable();
        while is_final && self.in_flight == 0 && !self.queue.is_empty() {
            self.finish(0, Err(error.clone()));
        }
        self.set_back(error, now);
    }

    /// Ends a pause that is over, and fails the batches that are out of time.
    pub(super) fn tick(&mut self, now: Instant) {
        if self.in_flight == 0 {
            self.paused_until.take_if(|until| *until <= now);
        }
        while self.queue.front().is_some_and(|batch| batch.deadline <= now) {
            let cause = self.last_setback.as_ref().map(|error| format!(": {error}"));
            let message = format!(
                "records for {} were not acknowledged within `delivery.timeout.ms`{}",
                self.name,
                cause.unwrap_or_default()
            );
            self.finish(0, Err(Error::new(ErrorKind::Timeout, message)));
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub(super) fn next_tick(&self) -> Option<Instant> {
        let resume = self.paused_until.filter(|_| self.in_flight == 0);
        self.queue.front().map(|batch| batch.deadline).into_iter().chain(resume).min()
    }

    pub(super) fn awaits_producer_id(&self) -> bool {
        self.needs_producer_id
            && self.in_flight == 0
            && self.paused_until.is_none()
            && !self.queue.is_empty()
    }

    /// Numbers every batch afresh, and advances `sequence` past them.
    pub(super) fn renumber(&mut self, sequence: &mut Sequence) {
        for batch in &mut self.queue {
            batch.bytes = sequence.renumber(&batch.bytes).into();
            (batch.state, batch.in_doubt) = (State::Waiting, false);
            (batch.was_appended, batch.is_proven) = (false, false);
        }
        self.needs_producer_id = false;
    }

    /// Starts afresh, since the next batch may be the first of an epoch.
    pub(super) fn begin_transaction(&mut self, needs_enrolment: bool) {
        (self.window, self.needs_producer_id, self.is_held) = (1, false, needs_enrolment);
        (self.paused_until, self.backoff, self.last_setback) = Default::default();
    }

    pub(super) fn awaits_enrolment(&self) -> bool {
        self.is_held && !self.queue.is_empty()
    }

    /// Why the broker will not take these numbers, once that is certain.
    pub(super) fn refusal(&self) -> Option<&Error> {
        self.last_setback.as_ref().filter(|_| self.awaits_producer_id())
    }

    /// Sends no more, and fails what is left once all that is in flight is answered.
    pub(super) fn give_up(&mut self, error: &Error) {
        self.is_held = true;
        while self.in_flight == 0 && !self.queue.is_empty() {
            self.finish(0, Err(error.clone()));
        }
    }

    fn finish(&mut self, at: usize, result: Result<Written>) {
        self.finished.extend(self.queue.remove(at).map(|batch| (batch, result)));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use moldau_wire::batch::BatchBuilder;

    use super::*;

    const WRITTEN: Written = Written { base_offset: 7, append_time: -1 };

    fn out_of_order() -> Result<Written> {
        Err(Error::broker(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, "write", None))
    }

    fn send_all(pipeline: &mut Pipeline) -> Vec<u64> {
        pipeline.tick(Instant::now() + Duration::from_secs(10));
        std::iter::from_fn(|| pipeline.next().map(|batch| batch.id).inspect(|_| pipeline.sent()))
            .collect()
    }

    /// Batch 0 is delivered, the connection broke under 1 to 5, and 6 waits.
    fn after_a_broken_connection() -> Pipeline {
        let (config, now) = (ProducerConfig::default(), Instant::now());
        let mut pipeline = Pipeline::new(TopicPartition::new("t", 0), &config);
        for id in 0..7 {
            let (builder, promise) = (BatchBuilder::default(), Promise::new(0));
            pipeline.push(Draft { id, opened: now, builder, promise }, &config);
        }
        assert_eq!(send_all(&mut pipeline), [0]);
        pipeline.answered(0, Ok(WRITTEN), now);
        assert_eq!(send_all(&mut pipeline), [1, 2, 3, 4, 5]);
        for id in 1..=5 {
            assert!(send_all(&mut pipeline).is_empty());
            pipeline.answered(id, Err(Error::new(ErrorKind::Network, "closed")), now);
        }
        pipeline
    }

    #[test]
    fn repeats_that_the_broker_forgot_are_not_written_again() {
        let mut pipeline = after_a_broken_connection();
        for (id, answer) in [(1, out_of_order()), (2, out_of_order()), (3, Ok(WRITTEN))] {
            assert_eq!(send_all(&mut pipeline), [id]);
            pipeline.answered(id, answer, Instant::now());
        }
        let finished = pipeline.finished.iter().map(|(batch, result)| (batch.id, result.is_ok()));
        assert!(finished.eq((0..4).map(|id| (id, true))));
        assert_eq!(send_all(&mut pipeline), [4, 5, 6]);
    }

    #[test]
    fn a_new_producer_id_waits_until_no_batch_is_in_doubt() {
        let mut pipeline = after_a_broken_connection();
        for id in 1..=5 {
            assert_eq!(send_all(&mut pipeline), [id]);
            pipeline.answered(id, out_of_order(), Instant::now());
        }
        assert!(send_all(&mut pipeline).is_empty());
        assert!(pipeline.awaits_producer_id());
        assert_eq!(pipeline.finished.len(), 1);

        // With every batch expired, a new one must still be taken, or no id is ever asked for.
        pipeline.tick(Instant::now() + Duration::from_secs(1000));
        assert!(pipeline.is_hungry());
    }

    #[test]
    fn a_batch_below_a_written_one_is_not_numbered_afresh() {
        let (mut pipeline, now) = (after_a_broken_connection(), Instant::now());
        assert_eq!(send_all(&mut pipeline), [1]);
        pipeline.answered(1, Ok(WRITTEN), now);
        assert_eq!(send_all(&mut pipeline), [2, 3, 4, 5, 6]);
        pipeline.answered(2, Err(Error::broker(ErrorCode::REQUEST_TIMED_OUT, "write", None)), now);
        (3..=6).for_each(|id| pipeline.answered(id, Ok(WRITTEN), now));
        assert_eq!(send_all(&mut pipeline), [2]);
        pipeline.answered(2, out_of_order(), now);
        assert_eq!(pipeline.finished.iter().filter(|(_, result)| result.is_ok()).count(), 7);
    }
}
