//! Reads changelogs, and the topics of global tables, into their stores.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_client::TopicPartition;
use moldau_client::consumer::{Consumer, Position, Records};

use super::instance::Instance;
use super::wall_time;
use crate::Result;
use crate::state::{Base, Cache, Meter, SharedCache};
use crate::window::millis;

const RECORDS_A_POLL: usize = 4096;
/// Partitions that are so many offsets behind take turns.
const FAR_BEHIND: i64 = 50_000;
const TURN: Duration = Duration::from_secs(1);
/// Waiting drops what was being fetched, so a turn that has brought nothing yet goes on.
const EMPTY_TURN: Duration = Duration::from_secs(30);
/// Compaction keeps a deletion for this long by default, so an older copy may have missed some.
const LONGEST_ABSENCE: Duration = Duration::from_secs(24 * 3600);

pub(super) type Offsets = BTreeMap<TopicPartition, i64>;

pub(super) struct Follower {
    consumer: Consumer,
    targets: BTreeMap<TopicPartition, Vec<SharedCache>>,
    has_new_targets: bool,
    turn: Option<Turn>,
    waiting: BTreeSet<TopicPartition>,
}

struct Turn {
    partition: TopicPartition,
    began: Instant,
    from: Option<i64>,
}

/// A cache over `base`, which is emptied first unless it is a beginning of what `topic` holds now.
pub(super) fn open(
    instance: &Instance,
    base: &Arc<Base>,
    topic: &str,
    ends: &Offsets,
    meter: &Meter,
) -> Result<SharedCache> {
    let (checkpoint, id) = (base.checkpoint(), &instance.topics.described[topic].id);
    let is_old = wall_time() - checkpoint.written_at > millis(LONGEST_ABSENCE);
    let fits = |(&partition, &offset): (&i32, &i64)| {
        let end = ends.get(&TopicPartition::new(topic, partition));
        end.is_some_and(|end| can_catch_up(end - offset, is_old, instance.config.is_exactly_once()))
    };
    if checkpoint.topic_id != *id
        || checkpoint.offsets.is_empty()
        || !checkpoint.offsets.iter().all(fits)
    {
        base.clear()?;
    }
    let cache = Cache::open(base.clone(), meter)?;
    cache.borrow_mut().checkpoint.topic_id.clone_from(id);
    Ok(cache)
}

/// A checkpoint that its writer has made ends before the marker of its last transaction.
fn can_catch_up(lag: i64, is_old: bool, has_markers: bool) -> bool {
    lag >= 0 && (!is_old || lag <= has_markers.into())
}

pub(super) fn apply(cache: &mut Cache, is_replay: bool) -> Result<()> {
    if !cache.has_changes() && cache.checkpoint.offsets == cache.base.checkpoint().offsets {
        return Ok(());
    }
    cache.checkpoint.written_at = wall_time();
    cache.apply(is_replay)
}

fn offset(cache: &SharedCache, partition: &TopicPartition) -> i64 {
    cache.borrow().checkpoint.offsets.get(&partition.partition).copied().unwrap_or(0)
}

impl Follower {
    pub(super) fn new(instance: &Instance) -> Result<Self> {
        let consumer = Consumer::new(&instance.client, instance.consumer_config())?;
        Ok(Self {
            consumer,
            targets: BTreeMap::new(),
            has_new_targets: false,
            turn: None,
            waiting: BTreeSet::new(),
        })
    }

    pub(super) fn add(&mut self, partition: TopicPartition, cache: &SharedCache) {
        self.targets.entry(partition).or_default().push(Rc::clone(cache));
        self.has_new_targets = true;
    }

    /// What it has read so far is applied.
    pub(super) fn remove(&mut self, partition: &TopicPartition) -> Result<()> {
        let caches = self.targets.remove(partition).unwrap_or_default();
        self.has_new_targets |= !caches.is_empty();
        caches.iter().try_for_each(|it| apply(&mut it.borrow_mut(), true))
    }

    pub(super) fn has_reached(&self, ends: &Offsets) -> bool {
        ends.iter().all(|(at, end)| {
            self.targets.get(at).into_iter().flatten().all(|it| offset(it, at) >= *end)
        })
    }

    /// Cancel-safe. With nothing to follow it never returns.
    pub(super) async fn poll(&mut self) -> Result<Records> {
        if std::mem::take(&mut self.has_new_targets) {
            self.let_wait(BTreeSet::new());
            let start = |(at, caches): (&TopicPartition, &Vec<_>)| match caches
                .iter()
                .map(|it| offset(it, at))
                .min()
            {
                Some(next @ 1..) => (at.clone(), Position::Offset(next)),
                _ => (at.clone(), Position::Earliest),
            };
            self.consumer.assign(self.targets.iter().map(start))?;
        }
        if self.targets.is_empty() {
            std::future::pending::<()>().await;
        }
        self.take_turns();
        Ok(self.consumer.poll(RECORDS_A_POLL).await?)
    }

    /// A store that has the cache to itself writes few large tables, which cost far less than many small ones.
    fn take_turns(&mut self) {
        let is_far = |at: &&TopicPartition| self.consumer.lag(at) > Some(FAR_BEHIND);
        let far = Vec::from_iter(self.targets.keys().filter(is_far));
        let is_over = |Turn { partition, began, from }: &Turn| {
            let length = if self.consumer.position(partition) == *from { EMPTY_TURN } else { TURN };
            began.elapsed() > length || !far.contains(&partition)
        };
        if self.turn.as_ref().is_none_or(is_over) {
            let last = self.turn.take().map(|it| it.partition);
            let next = far.iter().find(|&&it| Some(it) > last.as_ref()).or(far.first());
            self.turn = next.map(|&it| Turn {
                partition: it.clone(),
                began: Instant::now(),
                from: self.consumer.position(it),
            });
        }
        let others =
            far.into_iter().filter(|&at| self.turn.as_ref().is_some_and(|it| it.partition != *at));
        self.let_wait(others.cloned().collect());
    }

    fn let_wait(&mut self, partitions: BTreeSet<TopicPartition>) {
        // Neither fails for a partition that is assigned.
        self.waiting.difference(&partitions).for_each(|it| _ = self.consumer.resume(it));
        partitions.difference(&self.waiting).for_each(|it| _ = self.consumer.pause(it));
        self.waiting = partitions;
    }

    /// To be called after each poll, even a cancelled one: positions also move past markers.
    pub(super) fn take(&mut self, records: Records) {
        for (partition, run) in records.into_runs() {
            for cache in self.targets.get(&partition).into_iter().flatten() {
                let (next, mut cache) = (offset(cache, &partition), cache.borrow_mut());
                run.iter()
                    .filter(|it| it.offset() >= next)
                    .for_each(|it| cache.replay(it.key(), it.value(), it.timestamp()));
            }
        }
        for (at, position) in
            self.consumer.positions().into_iter().filter(|_| !self.has_new_targets)
        {
            for cache in self.targets.get(&at).into_iter().flatten() {
                let next = offset(cache, &at).max(position);
                cache.borrow_mut().checkpoint.offsets.insert(at.partition, next);
            }
        }
    }

    pub(super) fn apply_all(&self) -> Result<()> {
        self.targets.values().flatten().try_for_each(|it| apply(&mut it.borrow_mut(), true))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_old_store_is_kept_if_it_lacks_only_a_marker() {
        let kept = |is_old, has_markers| {
            [-1, 0, 1, 2].map(|it| super::can_catch_up(it, is_old, has_markers))
        };
        assert_eq!(kept(true, true), [false, true, true, false]);
        assert_eq!(kept(true, false), [false, true, false, false]);
        assert_eq!(kept(false, false), [false, true, true, true]);
    }
}
