//! Transactional producers of both protocol versions. Each writes to several partitions at once,
//! and commits, aborts, stalls past its timeout, or is replaced while it still sends.

mod offsets;
mod writes;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use moldau_transactions::{Producer, Shard};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{EndTxnRequest, InitProducerIdRequest};

use crate::Bug;
use crate::broker::MARKER_PATIENCE_MS;
use crate::ledger::Serial;
use crate::outcome::{ABORTS, COMMITS};
use crate::plan::{Kind, TopicNo};
use crate::world::{Phase, World, note};

const TIMEOUT_MS: i64 = 2500;
const NEWCOMER: Producer = Producer { id: -1, epoch: -1 };

/// A transactional id, which one producer after another holds.
pub(super) struct Application {
    pub(super) name: &'static str,
    /// When it last committed, and when its offset was last read back.
    pub(super) served_at: [i64; 2],
    is_version_2: bool,
    newest_producer: usize,
    /// Its last acknowledged commit with an offset, and the leader epoch that took the offset.
    committed_offset: Option<(Serial, i32)>,
}

pub(super) struct Transactor {
    application: usize,
    producer: Producer,
    sequences: BTreeMap<TopicNo, i32>,
    /// Its latest transaction.
    serial: Rc<Cell<Serial>>,
    /// Until it sends EndTxn.
    open: Option<Open>,
}

struct Open {
    topics: BTreeSet<TopicNo>,
    /// Those with a write that is not acknowledged yet.
    unfinished: usize,
    offsets_epoch: Option<i32>,
}

/// What each request of a transaction says of its sender.
#[derive(Clone, Copy)]
struct Sender {
    number: usize,
    name: &'static str,
    is_version_2: bool,
    producer: Producer,
    serial: Serial,
}

fn may_pass(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::REQUEST_TIMED_OUT
            | ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::NOT_ENOUGH_REPLICAS
            | ErrorCode::NOT_COORDINATOR
            | ErrorCode::COORDINATOR_NOT_AVAILABLE
            | ErrorCode::CONCURRENT_TRANSACTIONS
    )
}

impl World {
    pub(super) fn start_application(&mut self, name: &'static str, is_version_2: bool) {
        let application = self.clients.applications.len();
        self.clients.applications.push(Application {
            name,
            served_at: [0; 2],
            is_version_2,
            newest_producer: 0,
            committed_offset: None,
        });
        self.start_transactor(application);
        self.read_offset_back(application);
    }

    fn start_transactor(&mut self, application: usize) {
        let number = self.clients.transactors.len();
        self.clients.applications[application].newest_producer = number;
        self.clients.transactors.push(Transactor {
            application,
            producer: NEWCOMER,
            sequences: BTreeMap::new(),
            serial: Rc::default(),
            open: None,
        });
        self.init_producer(number);
    }

    fn sender(&self, number: usize) -> Sender {
        let Transactor { application, producer, ref serial, .. } = self.clients.transactors[number];
        let Application { name, is_version_2, .. } = self.clients.applications[application];
        Sender { number, name, is_version_2, producer, serial: serial.get() }
    }

    fn retry(&mut self, again: impl FnOnce(&mut Self) + 'static) {
        if self.phase != Phase::Draining {
            self.within(20..=150, again);
        }
    }

    fn init_producer(&mut self, number: usize) {
        let Sender { name, producer, .. } = self.sender(number);
        let request = InitProducerIdRequest {
            transactional_id: Some(name.into()),
            transaction_timeout_ms: TIMEOUT_MS as i32,
            producer_id: producer.id,
            producer_epoch: producer.epoch,
        };
        let serve = move |world: &mut Self, pid, answer| {
            let new_id = world.new_id() as i64;
            world.ask_transactions(pid, 0, answer, move |shard: &mut Shard, now| {
                shard.init_producer(&request, || Some(new_id), now)
            });
        };
        let route = self.route_to(self.plan.topic_of(Kind::Transactions));
        self.call(route, serve, move |world, outcome| match outcome {
            Ok(producer) => world.go_on_as(number, producer),
            Err(code) if may_pass(code) => world.retry(move |world| world.init_producer(number)),
            Err(code) => {
                assert_eq!(code, ErrorCode::PRODUCER_FENCED);
                world.tally.add("fenced producers", 1);
                let application = world.clients.transactors[number].application;
                if world.clients.applications[application].newest_producer == number {
                    world.start_transactor(application);
                }
            }
        });
    }

    fn go_on_as(&mut self, number: usize, producer: Producer) {
        let transactor = &mut self.clients.transactors[number];
        if std::mem::replace(&mut transactor.producer, producer) != producer {
            transactor.sequences.clear();
        }
        let longest = if self.chance(60) { 5 } else { 400 };
        self.within(0..=longest, move |world| world.begin_transaction(number));
    }

    fn begin_transaction(&mut self, number: usize) {
        if self.phase == Phase::Draining {
            return;
        }
        let mut topics: Vec<_> = (0..self.plan.topics.len()).collect();
        topics.retain(|&topic| self.plan.topics[topic].kind != Kind::Transactions);
        self.rng.shuffle(&mut topics);
        topics.truncate(self.rng.u8(1..=4).into());
        let serial = self.new_id() as Serial;
        self.ledger.begin(serial, self.now);
        let transactor = &mut self.clients.transactors[number];
        transactor.serial.set(serial);
        transactor.open = Some(Open {
            topics: topics.iter().copied().collect(),
            unfinished: topics.len(),
            offsets_epoch: None,
        });
        let (application, sender) = (transactor.application, self.sender(number));
        let Sender { name, producer, .. } = sender;
        note!(self, "  {name} begins transaction {serial} on topics {topics:?} as {producer:?}");
        topics.into_iter().for_each(|topic| self.begin_writing(sender, topic));
        // It gives up on writes that are under way, which then arrive late.
        if self.mishap(30) {
            let longest = if self.chance(30) { self.plan.slowest_link_ms * 4 } else { 1000 };
            self.within(0..=longest, move |world| world.end(sender, false));
        }
        if self.mishap(5) {
            self.within(0..=100, move |world| world.start_transactor(application));
        }
    }

    /// The transaction, if it is still being written.
    fn open_transaction(&mut self, sender: Sender) -> Option<&mut Open> {
        let transactor = &mut self.clients.transactors[sender.number];
        transactor.open.as_mut().filter(|_| transactor.serial.get() == sender.serial)
    }

    fn finish_writing(&mut self, sender: Sender) {
        let Some(open) = self.open_transaction(sender) else { return };
        open.unfinished -= 1;
        if open.unfinished == 0 {
            let stall_ms = if self.mishap(3) { TIMEOUT_MS + self.rng.i64(-300..300) } else { 0 };
            let is_commit = self.chance(75);
            self.after(stall_ms, move |world| world.end(sender, is_commit));
        }
    }

    fn end(&mut self, sender: Sender, is_commit: bool) {
        if self.open_transaction(sender).is_none() {
            return;
        }
        let open = self.clients.transactors[sender.number].open.take().expect("it is open");
        if is_commit {
            self.ledger.note_commit_asked(sender.serial, open.topics.clone());
        }
        self.send_end(sender, is_commit, open);
    }

    fn send_end(&mut self, sender: Sender, is_commit: bool, open: Open) {
        let Sender { number, name, is_version_2, producer, serial } = sender;
        let request = EndTxnRequest {
            transactional_id: name.into(),
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            is_commit,
        };
        let latest = Rc::clone(&self.clients.transactors[number].serial);
        let may_be_late = is_version_2 || self.has_bug(Bug::LateEndTxn);
        let serve = move |world: &mut Self, pid, answer| {
            world.ask_transactions(pid, MARKER_PATIENCE_MS, answer, move |shard, now| {
                // Under version 1, no broker could tell it from the next transaction's.
                if latest.get() != serial && !may_be_late {
                    return Err(ErrorCode::REQUEST_TIMED_OUT);
                }
                shard.end_transaction(&request, if is_version_2 { 5 } else { 4 }, || None, now)
            });
        };
        let route = self.route_to(self.plan.topic_of(Kind::Transactions));
        self.call(route, serve, move |world, outcome| match outcome {
            Ok(next) => world.ended(sender, is_commit, &open, next),
            Err(code) if may_pass(code) => {
                world.retry(move |world| world.send_end(sender, is_commit, open));
            }
            Err(_) => world.init_producer(number),
        });
    }

    fn ended(&mut self, sender: Sender, is_commit: bool, open: &Open, next: Producer) {
        let Sender { number, name, is_version_2, serial, .. } = sender;
        let (what, verb) = if is_commit { (COMMITS, "committed") } else { (ABORTS, "aborted") };
        note!(self, "  {name} hears that transaction {serial} is {verb}");
        self.tally.add(what[usize::from(is_version_2)], 1);
        if is_commit {
            let verdict = self.ledger.note_commit_acknowledged(serial);
            self.uphold(verdict);
            let application = self.clients.transactors[number].application;
            let application = &mut self.clients.applications[application];
            application.served_at[0] = self.now;
            let offset = open.offsets_epoch.map(|epoch| (serial, epoch));
            application.committed_offset = offset.max(application.committed_offset);
        }
        // As a real one does, it takes a new epoch rather than reuse a sequence that is in doubt.
        if open.unfinished > 0 && !is_version_2 {
            self.init_producer(number);
        } else {
            self.go_on_as(number, next);
        }
    }
}
