//! Retention, checkpoints and compaction, whose jobs take time and overlap everything else.

use moldau_log::{Compaction, LogError};

use super::Pid;
use super::partition::Place;
use crate::world::World;

const ROUND_MS: i64 = 500;
/// Holds fewer keys than there are, so that some passes run out of room.
const KEY_TABLE_BYTES: usize = 12 * 24;

impl World {
    pub(super) fn keep_house(&mut self, pid: Pid) {
        let places: Vec<_> = self.process(pid).held.values().map(|held| held.place).collect();
        for place in places {
            if self.chance(30) {
                let now = self.now;
                self.trim(place, |replica| replica.apply_retention(now));
            }
            // Any change also notices lagging followers.
            let wants_checkpoint = self.change(place, |replica| replica.wants_checkpoint());
            // Now and then it is late, which leaves more unsynced for a power loss to take.
            if self.chance(if wants_checkpoint { 50 } else { 5 }) {
                self.checkpoint(place);
            }
            if self.chance(10) {
                self.scrub(place);
            }
            if self.chance(25) {
                self.begin_compaction(place);
            }
        }
        self.process(pid).storage.empty_trash().expect("the disk works");
        self.in_process(pid, ROUND_MS, move |world| world.keep_house(pid));
    }

    /// Makes a change that is allowed to give up committed records.
    pub(crate) fn trim(&mut self, place: Place, trim: impl FnOnce(&mut moldau_replica::Replica)) {
        let replica = &mut self.held(place).replica;
        let before = replica.log().start_offset();
        trim(replica);
        let (start, committed) = (replica.log().start_offset(), replica.high_watermark());
        if start > before {
            let history = &mut self.histories[place.topic];
            history.trimmed_to = history.trimmed_to.max(start.min(committed));
            self.tally.add("trims", 1);
            self.change(place, |_| ());
        }
    }

    pub(crate) fn checkpoint(&mut self, place: Place) {
        let held = self.held(place);
        let job = held.replica.begin_checkpoint().ok().flatten();
        let Some(job) = job.filter(|_| !held.is_checkpointing) else { return };
        held.is_checkpointing = true;
        self.after_disk(place, move |world| {
            let outcome = job.run();
            world.after_disk(place, move |world| {
                world.held(place).is_checkpointing = false;
                // A cut may have come first. Any other failure takes the replica offline.
                _ = world.change(place, |replica| replica.finish_checkpoint(outcome));
            });
        });
    }

    fn begin_compaction(&mut self, place: Place) {
        let (secret, now) = (self.rng.u128(..), self.now);
        let held = self.held(place);
        if !held.is_compacting
            && let Some(pass) = held.replica.begin_compaction(KEY_TABLE_BYTES, secret, now)
        {
            held.is_compacting = true;
            self.after_disk(place, move |world| world.compact(place, pass));
        }
    }

    fn compact(&mut self, place: Place, mut pass: Compaction) {
        let rewritten = match pass.step(&|| false) {
            Ok(Some(rewritten)) => rewritten,
            Ok(None) | Err(LogError::Removed) => return self.held(place).is_compacting = false,
            Err(error) => panic!("compaction failed: {error}"),
        };
        self.after_disk(place, move |world| {
            let is_installed = world.change(place, |replica| replica.install(rewritten));
            world.tally.add("segments compacted", is_installed.into());
            world.checkpoint(place);
            world.held(place).is_compacting = is_installed;
            if is_installed {
                world.after_disk(place, move |world| world.compact(place, pass));
            }
        });
    }
}
