//! The group shard of the offsets partition: loaded by its leader, and written back to its log.

use moldau_groups::{Config, Effects, Reply, Shard};
use moldau_replica::{CheckedBatch, Mark};
use moldau_wire::batch::BatchBuilder;

use super::partition::Place;
use crate::Bug;
use crate::history::read_log;
use crate::plan::Kind;
use crate::world::World;

/// Takes a reply, once all that the shard had written by then is committed.
pub(crate) type Waiter = Box<dyn FnOnce(&mut World, Reply)>;

pub(super) struct Slot {
    shard: Shard<Waiter>,
    /// The start of the log, under the leadership that the shard was loaded for.
    origin: Mark,
}

impl World {
    /// Loads, keeps or drops the shard, as the replica's role asks.
    pub(super) fn load_shard(&mut self, place: Place) {
        if self.plan.topics[place.topic].kind != Kind::Offsets {
            return;
        }
        let (seed, now, replays) = (self.rng.u64(..), self.now, !self.has_bug(Bug::SkippedReplay));
        let held = self.held(place);
        let (origin, log) = (held.replica.mark(0), held.replica.log());
        held.slot.take_if(|slot| slot.origin != origin);
        if held.slot.is_none() && held.replica.is_leader() {
            let mut shard = Shard::new(Config::default(), seed);
            let entries = read_log(log, log.start_offset()..log.end_offset());
            for (_, entry) in entries.iter().filter(|_| replays) {
                let value = Some(&entry.value[..]).filter(|value| !value.is_empty());
                shard.replay(&entry.key, value).expect("a shard reads what a shard wrote");
            }
            shard.loaded(now);
            held.slot = Some(Slot { shard, origin });
        }
    }

    /// Runs an operation if this is the coordinator, appends its records, and holds its replies.
    pub(crate) fn operate(
        &mut self,
        place: Place,
        operation: impl FnOnce(&mut Shard<Waiter>) -> Effects<Waiter>,
    ) {
        let Some(slot) = &mut self.held(place).slot else { return };
        let Effects { records, replies } = operation(&mut slot.shard);
        let (now, mut builder) = (self.now, BatchBuilder::default());
        records.iter().for_each(|it| builder.push(now, Some(&it.key), it.value.as_deref(), &[]));
        if !records.is_empty() {
            let batch = CheckedBatch::own(builder);
            self.change(place, |replica| replica.append(&batch, now)).expect("it is the leader");
        }
        let replica = &self.held(place).replica;
        let end = replica.mark(replica.log().end_offset());
        for (waiter, reply) in replies {
            self.when_committed(place, end, move |world, is_committed| {
                if is_committed {
                    waiter(world, reply);
                }
            });
        }
    }
}
