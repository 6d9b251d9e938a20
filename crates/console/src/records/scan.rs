//! One pass through a topic, with the caller's own client. It holds one poll's records at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use moldau_client::TopicPartition;
use moldau_client::admin::OffsetAt;
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, OffsetReset, Position};
use tokio::sync::OwnedSemaphorePermit;

use super::filter::Filter;
use super::{Schemas, Shown};
use crate::call::Call;
use crate::format::listed;
use crate::problem::{Result, bad};

const RECORDS_A_POLL: usize = 5000;
/// A position also moves past markers, of which a poll says nothing.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(crate) enum Start {
    /// So many offsets before each partition's end.
    Last(i64),
    Offset(i64),
    Time(i64),
    /// From [`Scan::cursor`].
    Cursor(String),
    /// At the end, and on without one.
    Live,
}

pub(crate) struct Scan {
    call: Call,
    consumer: Consumer,
    /// What is left of each partition.
    left: BTreeMap<TopicPartition, std::ops::Range<i64>>,
    total: i64,
    filter: Option<Filter>,
    schemas: Schemas,
    pub(crate) read: usize,
    _places: Vec<OwnedSemaphorePermit>,
}

impl Scan {
    pub(crate) async fn open(
        call: &Call,
        topic: &str,
        partition: Option<i32>,
        start: &Start,
        filter: &str,
    ) -> Result<Self> {
        let filter =
            Some(filter.trim()).filter(|it| !it.is_empty()).map(Filter::new).transpose()?;
        let places = call.places_for_a_scan()?;
        let (admin, mut config) = (call.admin(), ConsumerConfig::default());
        let mut partitions = admin.describe_topic(topic).await?.topic_partitions();
        partitions.retain(|it| partition.is_none_or(|own| own == it.partition));
        if partitions.is_empty() {
            return Err(bad(format!("{topic} has no such partition")));
        }
        let (firsts, ends) = tokio::try_join!(
            admin.list_offsets(&partitions, OffsetAt::Earliest),
            admin.list_offsets(&partitions, OffsetAt::Stable)
        )?;
        let by_time = if let Start::Time(time) = start {
            admin.list_offsets(&partitions, OffsetAt::Time(*time)).await?
        } else {
            BTreeMap::new()
        };
        let left = BTreeMap::from_iter(ends.into_iter().map(|(at, end)| {
            let wanted = match start {
                Start::Last(count) => Some(end - count),
                Start::Offset(offset) => Some(*offset),
                Start::Time(_) => by_time.get(&at).copied(),
                Start::Cursor(text) => text.split(',').find_map(|it| {
                    it.trim().strip_prefix(&format!("{}:", at.partition))?.parse().ok()
                }),
                Start::Live => None,
            };
            let first = wanted.unwrap_or(end).max(firsts.get(&at).copied().unwrap_or(0)).min(end);
            (at, first..if matches!(start, Start::Live) { i64::MAX } else { end })
        }));
        (config.isolation_level, config.auto_offset_reset, config.fetch_max_bytes) =
            (IsolationLevel::ReadCommitted, OffsetReset::Earliest, 2 << 20);
        let mut consumer = Consumer::new(call.person.client(), config)?;
        consumer.assign(
            left.iter()
                .filter(|it| !it.1.is_empty())
                .map(|(at, range)| (at.clone(), Position::Offset(range.start))),
        )?;
        let mut scan = Self {
            call: call.clone(),
            consumer,
            left,
            total: 0,
            filter,
            schemas: Schemas::default(),
            read: 0,
            _places: places,
        };
        scan.total = scan.offsets_left();
        Ok(scan)
    }

    fn offsets_left(&self) -> i64 {
        self.left.values().fold(0, |all, it| all.saturating_add((it.end - it.start).max(0)))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.offsets_left() == 0
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        1.0 - self.offsets_left() as f64 / self.total.max(1) as f64
    }

    /// Where another scan would go on.
    pub(crate) fn cursor(&self) -> String {
        listed(
            self.left
                .iter()
                .filter(|it| !it.1.is_empty())
                .map(|(at, range)| format!("{}:{}", at.partition, range.start)),
        )
        .replace(' ', "")
    }

    pub(crate) fn misfit(&self) -> Option<&str> {
        self.filter.as_ref()?.misfit()
    }

    /// Those of the next poll that pass. Once it has `most`, it passes over the poll's others, and has to end unless it is live.
    pub(crate) async fn next(&mut self, most: usize) -> Result<Vec<Shown>> {
        self.sift(most, usize::MAX).await
    }

    /// Of those that pass in each partition, only the `newest` so many are decoded and returned.
    async fn sift(&mut self, most: usize, newest: usize) -> Result<Vec<Shown>> {
        let mut found = Vec::new();
        if let Ok(records) =
            tokio::time::timeout(LOOK_AGAIN, self.consumer.poll(RECORDS_A_POLL)).await
        {
            let records = records?;
            self.schemas.learn(&self.call, &records).await;
            let (mut filter, schemas, mut left) =
                (self.filter.take(), self.schemas.clone(), std::mem::take(&mut self.left));
            let sift = move || {
                let (mut found, mut read) = (Vec::new(), 0);
                for (at, run) in records.into_runs() {
                    let Some(range) = left.get_mut(&at) else { continue };
                    let (mut passed, end) = (Vec::new(), range.end);
                    for record in run.iter().take_while(|it| it.offset() < end) {
                        if found.len() + passed.len() == most {
                            break;
                        }
                        (range.start, read) = (record.offset() + 1, read + 1);
                        if filter.as_mut().is_none_or(|it| it.passes(record, &schemas)) {
                            passed.push(record);
                        }
                    }
                    if passed.len() > newest {
                        passed.sort_by_key(|it| Reverse((it.timestamp(), it.offset())));
                        passed.truncate(newest);
                    }
                    found.extend(passed.into_iter().map(|it| schemas.show(it)));
                }
                (found, read, filter, left)
            };
            let read;
            (found, read, self.filter, self.left) = tokio::task::spawn_blocking(sift)
                .await
                .map_err(|_| bad("the search has met a bug; please report it"))?;
            self.read += read;
        }
        for (at, range) in self.left.iter_mut().filter(|it| found.len() < most && !it.1.is_empty())
        {
            range.start = range.start.max(self.consumer.position(at).unwrap_or(0));
        }
        self.left.iter().filter(|it| it.1.is_empty()).for_each(|it| _ = self.consumer.pause(it.0));
        Ok(found)
    }

    /// The latest so many, newest first.
    pub(crate) async fn latest(call: &Call, topic: &str, count: usize) -> Result<Vec<Shown>> {
        let (mut scan, mut all) =
            (Self::open(call, topic, None, &Start::Last(2 * count as i64), "").await?, Vec::new());
        while !scan.is_over() {
            scan.keep_latest(&mut all, count).await?;
        }
        Ok(all)
    }

    /// Reads on, and leaves in `all` the latest so many.
    pub(crate) async fn keep_latest(&mut self, all: &mut Vec<Shown>, count: usize) -> Result<()> {
        all.extend(self.sift(usize::MAX, count).await?);
        all.sort_by_key(|it| Reverse((it.raw.timestamp, it.raw.offset)));
        all.truncate(count);
        Ok(())
    }
}
