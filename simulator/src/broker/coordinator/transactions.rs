//! The transaction coordinator, on `__transaction_state`.

use moldau_replica::Mark;
use moldau_transactions::{Config, Effects, Ending, Shard};
use moldau_wire::ErrorCode;

use super::Core;
use crate::Bug;
use crate::broker::{Pid, Place};
use crate::history::Entry;
use crate::network::Answer;
use crate::plan::{Kind, TopicNo};
use crate::world::{World, note};

/// How long a request waits for the last transaction's markers.
pub(crate) const MARKER_PATIENCE_MS: i64 = 100;
const FIRST_PAUSE_MS: i64 = 10;
const LONGEST_PAUSE_MS: i64 = 500;

/// A decided transaction, and the shard that sees it through.
struct Delivery {
    place: Place,
    origin: Mark,
    ending: Ending,
    pause_ms: i64,
}

struct Done<T> {
    outcome: T,
    /// What a reply waits for.
    end: Mark,
    /// How many the operation began.
    endings: usize,
}

pub(super) fn replay<'e>(leader_epoch: i32, entries: impl Iterator<Item = &'e Entry>) -> Shard {
    let mut shard = Shard::new(Config::default(), leader_epoch);
    for entry in entries {
        let replayed = shard.replay(&entry.key, entry.value_or_tombstone());
        replayed.expect("a shard reads what a shard wrote");
    }
    shard
}

impl World {
    pub(super) fn resume_transactions(&mut self, place: Place) {
        let resends = !self.has_bug(Bug::UnsentMarkers);
        let Done { endings, .. } = self.operate_transactions(place, |shard, _| {
            if resends {
                shard.loaded();
            }
        });
        self.tally.add("endings taken over", endings as u64);
    }

    pub(super) fn tick_transactions(&mut self, place: Place) {
        let Done { endings, .. } = self.operate_transactions(place, Shard::tick);
        self.tally.add("transactions timed out", endings as u64);
    }

    /// Runs an operation, and answers once its outcome is committed. While that is
    /// CONCURRENT_TRANSACTIONS, it tries again for `patience_ms`.
    pub(crate) fn ask_transactions<T: 'static>(
        &mut self,
        pid: Pid,
        patience_ms: i64,
        answer: Answer<T>,
        operation: impl Fn(&mut Shard, i64) -> Result<T, ErrorCode> + 'static,
    ) {
        let Some(place) = self.coordinating(pid, Kind::Transactions) else {
            return answer(self, Err(ErrorCode::NOT_COORDINATOR));
        };
        let Done { outcome, end, .. } = self.operate_transactions(place, &operation);
        if matches!(outcome, Err(ErrorCode::CONCURRENT_TRANSACTIONS)) && patience_ms > 0 {
            let pause_ms = self.rng.i64(1..=40);
            return self.in_process(pid, pause_ms, move |world| {
                world.ask_transactions(pid, patience_ms - pause_ms, answer, operation);
            });
        }
        if self.has_bug(Bug::EarlyDecision) {
            return answer(self, outcome);
        }
        self.when_committed(place, end, move |world, is_committed| {
            answer(world, if is_committed { outcome } else { Err(ErrorCode::NOT_COORDINATOR) });
        });
    }

    fn operate_transactions<T>(
        &mut self,
        place: Place,
        operation: impl FnOnce(&mut Shard, i64) -> T,
    ) -> Done<T> {
        let (now, slot) = (self.now, self.slot(place));
        let Core::Transactions(shard) = &mut slot.core else { unreachable!("another topic") };
        let (outcome, origin) = (operation(shard, now), slot.origin);
        let Effects { records, endings } = shard.take_effects();
        let records = records.iter().map(|record| (&record.key[..], record.value.as_deref()));
        let (end, count) = (self.journal(place, records, None), endings.len());
        for ending in endings {
            let delivery = Delivery { place, origin, ending, pause_ms: FIRST_PAUSE_MS };
            self.at_place(place, 0, move |world| {
                world.when_committed(place, end, move |world, is_committed| {
                    if is_committed {
                        world.begin_delivery(delivery);
                    }
                });
            });
        }
        Done { outcome, end, endings: count }
    }

    fn begin_delivery(&mut self, delivery: Delivery) {
        let Ending { transactional_id, marker, topics } = &delivery.ending;
        let is_enrolled = |&topic: &TopicNo| {
            topics.iter().any(|enrolled| enrolled.name == self.plan.topics[topic].name)
        };
        let unmarked: Vec<_> = (0..self.plan.topics.len()).filter(is_enrolled).collect();
        let node = delivery.place.pid.node;
        note!(self, "  node {node} ends {transactional_id} on topics {unmarked:?}: {marker:?}");
        self.deliver(delivery, unmarked);
    }

    /// If this gives up, the partition's next coordinator starts again.
    fn deliver(&mut self, mut delivery: Delivery, unmarked: Vec<TopicNo>) {
        let Delivery { place, origin, pause_ms, .. } = delivery;
        self.send_markers(place.pid, delivery.ending.marker, unmarked, move |world, unmarked| {
            if !world.is_current(place, origin) {
                return;
            }
            if unmarked.is_empty() {
                world.operate_transactions(place, |it, now| it.complete(&delivery.ending, now));
            } else {
                delivery.pause_ms = LONGEST_PAUSE_MS.min(pause_ms * 2);
                world.in_process(place.pid, pause_ms, |world| world.deliver(delivery, unmarked));
            }
        });
    }
}
