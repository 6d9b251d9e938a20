//! The two coordinators. Each is a shard that its partition's leader loads from the log, and whose
//! replies wait until all that it has written is committed.

mod groups;
mod sightings;
mod transactions;

use moldau_replica::{CheckedBatch, Enrolment, Mark};
use moldau_transactions::Producer;
use moldau_wire::ErrorCode;
use moldau_wire::batch::{BatchBuilder, NO_SEQUENCE};

pub(crate) use self::groups::{GroupShard, Waiter, waiter_for};
pub(crate) use self::transactions::MARKER_PATIENCE_MS;
use super::Pid;
use super::partition::Place;
use crate::history::read_log;
use crate::plan::Kind;
use crate::world::World;

/// The most that a record adds to its key and value.
const RECORD_OVERHEAD: usize = 32;

pub(super) struct Slot {
    core: Core,
    /// The start of the log, under the leadership that the shard was loaded for.
    origin: Mark,
    timer_at: Option<i64>,
}

enum Core {
    Groups(Box<GroupShard>),
    Transactions(moldau_transactions::Shard),
}

/// The transaction that records belong to.
#[derive(Clone, Copy)]
pub(crate) struct Transaction {
    pub(crate) producer: Producer,
    pub(crate) enrolment: Option<Enrolment>,
}

impl World {
    /// Loads, keeps or drops the shard, as the replica's role asks.
    pub(super) fn load_shard(&mut self, place: Place) {
        let kind = self.plan.topics[place.topic].kind;
        let held = self.held(place);
        let origin = held.replica.mark(0);
        if let Some(Slot { core: Core::Groups(shard), .. }) =
            held.slot.take_if(|slot| slot.origin != origin)
        {
            for waiter in shard.into_waiters() {
                waiter(self, Err(ErrorCode::NOT_COORDINATOR));
            }
        }
        let held = self.held(place);
        if !kind.is_internal() || held.slot.is_some() || !held.replica.is_leader() {
            return;
        }
        let (epoch, log) = (held.replica.leader_epoch(), held.replica.log());
        let entries = read_log(log, log.start_offset()..log.end_offset());
        let entries = entries.iter().map(|(_, entry)| entry);
        let core = match kind {
            Kind::Offsets => Core::Groups(Box::new(self.replay_groups(entries))),
            _ => Core::Transactions(transactions::replay(epoch, entries)),
        };
        self.held(place).slot = Some(Slot { core, origin, timer_at: None });
        match kind {
            Kind::Offsets => self.resume_groups(place),
            _ => self.resume_transactions(place),
        }
    }

    /// Where this process coordinates the topic of that kind, if it does.
    pub(crate) fn coordinating(&mut self, pid: Pid, kind: Kind) -> Option<Place> {
        let topic = self.plan.topic_of(kind);
        let held = self.process(pid).held.get(&topic)?;
        held.slot.is_some().then_some(held.place)
    }

    fn slot(&mut self, place: Place) -> &mut Slot {
        self.held(place).slot.as_mut().expect("only a coordinator acts")
    }

    /// Whether the shard that was loaded for `origin` is still there.
    fn is_current(&mut self, place: Place, origin: Mark) -> bool {
        self.place(place.pid, place.topic) == Some(place)
            && self.held(place).slot.as_ref().is_some_and(|slot| slot.origin == origin)
    }

    /// Appends what an operation wrote, and returns the end for its replies to wait for.
    fn journal<'r>(
        &mut self,
        place: Place,
        records: impl Iterator<Item = (&'r [u8], Option<&'r [u8]>)>,
        transaction: Option<Transaction>,
    ) -> Mark {
        let (mut records, now) = (records.peekable(), self.now);
        let max_bytes = self.held(place).config.segment_bytes as usize;
        while records.peek().is_some() {
            let mut builder = transaction.map_or_else(BatchBuilder::default, |it| {
                BatchBuilder::transactional(it.producer.id, it.producer.epoch, NO_SEQUENCE)
            });
            while let Some((key, value)) = records.next_if(|(key, value)| {
                let size = RECORD_OVERHEAD + key.len() + value.map_or(0, <[u8]>::len);
                builder.record_count() == 0 || builder.uncompressed_size() + size <= max_bytes
            }) {
                builder.push(now, Some(key), value, &[]);
            }
            let batch =
                CheckedBatch::own(builder).with_enrolment(transaction.and_then(|it| it.enrolment));
            self.change(place, |replica| replica.append(&batch, now)).expect("it is the leader");
        }
        self.set_timer(place);
        let replica = &self.held(place).replica;
        replica.mark(replica.log().end_offset())
    }

    fn set_timer(&mut self, place: Place) {
        let (now, slot) = (self.now, self.slot(place));
        let deadline = match &slot.core {
            Core::Groups(shard) => shard.next_deadline(),
            Core::Transactions(shard) => shard.next_deadline(),
        };
        let Some(at) = deadline.filter(|&at| slot.timer_at.is_none_or(|set| at < set)) else {
            return;
        };
        slot.timer_at = Some(at);
        let origin = slot.origin;
        self.at_place(place, (at - now).max(1), move |world| {
            if world.is_current(place, origin)
                && world.slot(place).timer_at.take_if(|set| *set == at).is_some()
            {
                match world.slot(place).core {
                    Core::Groups(_) => world.tick_groups(place),
                    Core::Transactions(_) => world.tick_transactions(place),
                }
            }
        });
    }
}
