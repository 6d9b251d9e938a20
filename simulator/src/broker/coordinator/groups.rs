//! The group coordinator, on `__consumer_offsets`.

use std::sync::Arc;

use moldau_groups::{Config, Effects, Reply, Shard};
use moldau_replica::Mark;
use moldau_wire::ErrorCode;
use moldau_wire::batch::Marker;

use super::{Core, Transaction};
use crate::Bug;
use crate::broker::{Pid, Place};
use crate::history::{Entry, Role};
use crate::network::Answer;
use crate::plan::{Kind, OFFSETS_SEGMENT_BYTES};
use crate::world::World;

/// Takes a reply, once all that the shard had written by then is committed.
pub(crate) type Waiter = Answer<Reply>;
pub(crate) type GroupShard = Shard<Waiter>;

pub(crate) fn waiter_for<R: TryFrom<Reply> + 'static>(answer: Answer<R>) -> Waiter {
    let unwrap = |reply| R::try_from(reply).ok().expect("an operation has one kind of reply");
    Box::new(move |world, outcome| answer(world, outcome.map(unwrap)))
}

impl World {
    pub(super) fn replay_groups<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> GroupShard {
        let config = Config {
            min_session_timeout_ms: 1,
            initial_rebalance_delay_ms: 100,
            max_batch_bytes: OFFSETS_SEGMENT_BYTES as usize,
            ..Config::default()
        };
        let mut shard = Shard::new(config, self.rng.u64(..));
        shard.set_catalog(&self.topics.catalog);
        for entry in entries.filter(|_| !self.has_bug(Bug::SkippedReplay)) {
            let (key, value) = (&entry.key, entry.value_or_tombstone());
            let replayed = match entry.role {
                Role::Plain => shard.replay(key, value),
                Role::Transactional { producer_id } => {
                    shard.replay_pending(producer_id, key, value)
                }
                Role::Marker { producer_id, is_commit } => {
                    shard.end_transaction(producer_id, is_commit);
                    continue;
                }
            };
            replayed.expect("a shard reads what a shard wrote");
        }
        shard
    }

    pub(super) fn resume_groups(&mut self, place: Place) {
        let now = self.now;
        self.group_shard(place).loaded(now);
        self.sight_group(place);
        self.set_timer(place);
    }

    pub(super) fn tick_groups(&mut self, place: Place) {
        if self.has_bug(Bug::StoppedGroupTimers) {
            return;
        }
        let now = self.now;
        let effects = self.group_shard(place).tick(now);
        self.carry_out(place, effects, None);
    }

    /// Runs an operation if this is the coordinator. What it writes belongs to `transaction`, if
    /// there is one.
    pub(crate) fn ask_groups(
        &mut self,
        pid: Pid,
        transaction: Option<Transaction>,
        waiter: Waiter,
        operation: impl FnOnce(&mut GroupShard, i64, Waiter) -> Effects<Waiter>,
    ) {
        let Some(place) = self.coordinating(pid, Kind::Offsets) else {
            return waiter(self, Err(ErrorCode::NOT_COORDINATOR));
        };
        if let Some(Transaction { producer, enrolment }) = transaction
            && let Err(rejection) =
                self.held(place).replica.check_transactional(producer.id, producer.epoch, enrolment)
        {
            return waiter(self, Err(rejection.code));
        }
        let now = self.now;
        let effects = operation(self.group_shard(place), now, waiter);
        self.carry_out(place, effects, transaction);
    }

    /// Ends a transaction's offsets, and returns the end to wait for.
    pub(in crate::broker) fn mark_offsets(
        &mut self,
        pid: Pid,
        marker: &Marker,
    ) -> Result<Mark, ErrorCode> {
        let place = self.coordinating(pid, Kind::Offsets).ok_or(ErrorCode::NOT_COORDINATOR)?;
        let (now, is_commit) =
            (self.now, marker.is_commit || self.has_bug(Bug::KeptAbortedOffsets));
        let (_, is_written) = self.change(place, |replica| replica.append_marker(marker, now))?;
        if is_written {
            self.group_shard(place).end_transaction(marker.producer_id, is_commit);
        }
        Ok(self.journal(place, std::iter::empty(), None))
    }

    pub(super) fn group_shard(&mut self, place: Place) -> &mut GroupShard {
        let catalog = (!self.has_bug(Bug::StaleCatalog)).then(|| Arc::clone(&self.topics.catalog));
        let Core::Groups(shard) = &mut self.slot(place).core else { unreachable!("another topic") };
        catalog.inspect(|catalog| shard.set_catalog(catalog));
        shard
    }

    fn carry_out(
        &mut self,
        place: Place,
        Effects { records, replies }: Effects<Waiter>,
        transaction: Option<Transaction>,
    ) {
        let pairs = records.iter().map(|record| (&record.key[..], record.value.as_deref()));
        let end = self.journal(place, pairs, transaction);
        if !records.is_empty() && transaction.is_none() {
            self.sight_group(place);
        }
        for (waiter, reply) in replies {
            self.when_committed(place, end, move |world, is_committed| {
                waiter(world, is_committed.then_some(reply).ok_or(ErrorCode::NOT_COORDINATOR));
            });
        }
    }
}
