//! The topics and the groups at one moment, with how fast they move.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, OffsetAt};

use crate::format::now;
use crate::problem::Result;

/// Of a trend.
const SAMPLES: usize = 100;
/// A rate is that over so many of the latest, since groups commit only every few seconds.
const SAMPLES_A_RATE: usize = 10;
/// Counting a backlog takes a fetch.
const COUNTS_A_ROUND: usize = 12;
const SAMPLE_BYTES: usize = 256 << 10;
const ASKED_AT_ONCE: usize = 16;

type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) topics: BTreeMap<String, TopicFacts>,
    pub(crate) groups: BTreeMap<String, GroupFacts>,
    /// Records a second, in all topics.
    pub(crate) trend: Vec<f64>,
}

#[derive(Clone, Default)]
pub(crate) struct TopicFacts {
    pub(crate) partitions: usize,
    pub(crate) offline: usize,
    pub(crate) under_replicated: usize,
    pub(crate) written: Odometer,
}

#[derive(Clone, Default)]
pub(crate) struct GroupFacts {
    pub(crate) state: String,
    /// By topic.
    pub(crate) readings: BTreeMap<String, Reading>,
    /// Of its lag.
    pub(crate) trend: Vec<f64>,
    counted_at: i64,
}

/// Of one topic by one group.
#[derive(Clone, Default)]
pub(crate) struct Reading {
    pub(crate) lag: i64,
    /// How long the oldest record that it has not read has waited, in milliseconds.
    pub(crate) delay: Option<i64>,
    pub(crate) read: Odometer,
    /// The offsets ahead of it that are no records, such as markers, when they were last counted.
    gaps: i64,
    oldest: Option<i64>,
}

/// A sum of offsets, at the latest few times.
#[derive(Clone, Default)]
pub(crate) struct Odometer(Vec<(i64, i64)>);

fn with_latest<T: Copy>(earlier: &[T], latest: T, most: usize) -> Vec<T> {
    [&earlier[earlier.len().saturating_sub(most - 1)..], &[latest]].concat()
}

impl Odometer {
    /// A second. One that goes back has been reset, or has lost a partition for now.
    pub(crate) fn rate(&self) -> f64 {
        self.0
            .first()
            .zip(self.0.last())
            .filter(|it| it.1.0 > it.0.0)
            .map_or(0.0, |(first, last)| {
                1e3 * (last.1 - first.1) as f64 / (last.0 - first.0) as f64
            })
    }

    fn then(&self, time: i64, sum: i64) -> Self {
        Self(with_latest(
            if self.sum() > Some(sum) { &[] } else { &self.0 },
            (time, sum),
            SAMPLES_A_RATE,
        ))
    }

    fn sum(&self) -> Option<i64> {
        self.0.last().map(|it| it.1)
    }
}

impl GroupFacts {
    pub(crate) fn lag(&self) -> i64 {
        self.readings.values().map(|it| it.lag).sum()
    }

    pub(crate) fn delay(&self) -> Option<i64> {
        self.readings.values().filter_map(|it| it.delay).max()
    }

    fn follow(&self, state: String, committed: &Offsets, ends: &Offsets, time: i64) -> Self {
        let mut sums = BTreeMap::<&str, (i64, i64)>::new();
        for (at, offset, end) in
            committed.iter().filter_map(|(at, offset)| Some((at, offset, ends.get(at)?)))
        {
            let sum = sums.entry(&at.topic).or_default();
            *sum = (
                sum.0.saturating_add(*offset),
                sum.1.saturating_add(end.saturating_sub(*offset).max(0)),
            );
        }
        let readings = sums.into_iter().map(|(topic, (read, distance))| {
            let earlier = self.readings.get(topic).cloned().unwrap_or_default();
            let (gaps, oldest) = if earlier.read.sum() == Some(read) {
                (earlier.gaps, earlier.oldest)
            } else {
                (0, None)
            };
            let lag = (distance - gaps).max(0);
            let delay =
                if lag == 0 { Some(0) } else { oldest.map(|it| time - it).or(earlier.delay) };
            (
                topic.into(),
                Reading { lag, delay, read: earlier.read.then(time, read), gaps, oldest },
            )
        });
        Self { state, readings: readings.collect(), ..self.clone() }
    }

    async fn count(&mut self, admin: &Admin, committed: &Offsets, time: i64) {
        let backlogs =
            admin.backlogs_from_sample(committed, SAMPLE_BYTES).await.unwrap_or_default();
        self.counted_at = time;
        for (topic, reading) in &mut self.readings {
            let own = Vec::from_iter(backlogs.iter().filter(|it| *it.0.topic == **topic));
            if !own.is_empty() {
                reading.lag = own.iter().map(|it| it.1.records).sum();
                reading.gaps = own
                    .iter()
                    .map(|(at, it)| it.end.saturating_sub(committed[*at]).max(0) - it.records)
                    .sum();
                reading.oldest = own.iter().filter_map(|it| it.1.oldest_timestamp).min();
                reading.delay = Some(reading.oldest.map_or(0, |it| (time - it).max(0)));
            }
        }
    }
}

impl Snapshot {
    pub(super) async fn take(admin: &Admin, earlier: &Self) -> Result<Self> {
        let (topics, listed) = (admin.list_topics().await?, admin.list_groups().await);
        // What cannot be seen just now stays as it was.
        let unseen = if listed.is_ok() { BTreeMap::new() } else { earlier.groups.clone() };
        let listed = listed.unwrap_or_default().into_iter();
        let asked = listed.map(async |it| (admin.committed_offsets(&it.name).await, it));
        let mut groups: Vec<_> =
            stream::iter(Vec::from_iter(asked)).buffer_unordered(ASKED_AT_ONCE).collect().await;
        let led = topics.iter().flat_map(|topic| {
            topic
                .partitions
                .iter()
                .filter(|it| it.leader.is_some())
                .map(|it| TopicPartition::new(&*topic.name, it.index))
        });
        let (ends, time, mut next) = (
            admin.list_offsets(&Vec::from_iter(led), OffsetAt::Latest).await?,
            now(),
            Self { groups: unseen, ..Self::default() },
        );
        for topic in topics.iter().filter(|it| !it.is_internal) {
            let sum = topic
                .topic_partitions()
                .iter()
                .filter_map(|it| ends.get(it))
                .fold(0_i64, |all, it| all.saturating_add(*it));
            let facts = TopicFacts {
                partitions: topic.partitions.len(),
                offline: topic.partitions.iter().filter(|it| it.leader.is_none()).count(),
                under_replicated: topic
                    .partitions
                    .iter()
                    .filter(|it| {
                        it.leader.is_some() && it.in_sync_replicas.len() < it.replicas.len()
                    })
                    .count(),
                written: earlier
                    .topics
                    .get(&topic.name)
                    .map(|it| it.written.clone())
                    .unwrap_or_default()
                    .then(time, sum),
            };
            next.topics.insert(topic.name.clone(), facts);
        }
        groups.sort_by_key(|it| earlier.groups.get(&it.1.name).map(|it| it.counted_at));
        let mut counts_left = COUNTS_A_ROUND;
        for (committed, group) in groups {
            let Ok(mut committed) = committed else {
                let known = earlier.groups.get(&group.name).cloned().unwrap_or_default();
                next.groups.insert(group.name, GroupFacts { state: group.state, ..known });
                continue;
            };
            committed.retain(|at, _| ends.contains_key(at));
            let mut facts = earlier
                .groups
                .get(&group.name)
                .unwrap_or(&GroupFacts::default())
                .follow(group.state, &committed, &ends, time);
            if counts_left > 0
                && facts.readings.values().any(|it| it.lag > 0 && it.oldest.is_none())
            {
                facts.count(admin, &committed, time).await;
                counts_left -= 1;
            }
            facts.trend = with_latest(&facts.trend, facts.lag() as f64, SAMPLES);
            next.groups.insert(group.name, facts);
        }
        next.trend = with_latest(
            &earlier.trend,
            next.topics.values().map(|it| it.written.rate()).sum(),
            SAMPLES,
        );
        Ok(next)
    }

    pub(crate) fn only(&self, topics: &BTreeSet<&str>, groups: &BTreeSet<&str>) -> Self {
        let mut part = self.clone();
        part.topics.retain(|name, _| topics.contains(&**name));
        part.groups.retain(|name, _| groups.contains(&**name));
        for group in part
            .groups
            .values_mut()
            .filter(|it| it.readings.keys().any(|it| !topics.contains(&**it)))
        {
            group.readings.retain(|name, _| topics.contains(&**name));
            group.trend.clear();
        }
        part.trend.truncate(if part.topics.len() == self.topics.len() { SAMPLES } else { 0 });
        part
    }
}
