//! How much a reader has yet to read.
//!
//! The distance to the end is not that: markers, aborted records and compaction's gaps have offsets
//! too. So the batches ahead of the reader are fetched, and their headers counted.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use moldau_wire::batch::{Attributes, Batch};
use moldau_wire::messages::{FetchPartition, FetchRequest, FetchTopic};
use moldau_wire::{ErrorCode, Records, Uuid};

use super::{Admin, OffsetAt, by_topic, check};
use crate::{Result, TopicPartition};

/// How much is read of all partitions together, unless that leaves each less than the least.
const SAMPLE_BYTES: usize = 32 << 20;
const LEAST_BYTES_EACH: usize = 16 << 10;
const MOST_BYTES_EACH: usize = 4 << 20;
/// The last version of Fetch that takes names.
const BY_NAME: i16 = 12;

/// What lies between a position and the end of its partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// The offset just past the last record.
    pub end: i64,
    /// Without transaction markers and aborted records.
    pub records: i64,
    /// False for a long backlog, whose rest is taken to be as dense as its beginning, and for one
    /// that starts inside a batch which compaction has thinned.
    pub is_exact: bool,
    /// The timestamp of the first of them, in milliseconds since 1970.
    pub oldest_timestamp: Option<i64>,
}

impl Admin {
    /// The backlog from each of `positions`, such as a group's committed offsets.
    pub async fn backlogs(
        &self,
        positions: &BTreeMap<TopicPartition, i64>,
    ) -> Result<BTreeMap<TopicPartition, Backlog>> {
        self.backlogs_from_sample(positions, SAMPLE_BYTES).await
    }

    /// Cheaper and less exact, for asking often.
    #[doc(hidden)]
    pub async fn backlogs_from_sample(
        &self,
        positions: &BTreeMap<TopicPartition, i64>,
        bytes: usize,
    ) -> Result<BTreeMap<TopicPartition, Backlog>> {
        self.retrying(|| async {
            let partitions: Vec<_> = positions.keys().cloned().collect();
            let starts = self.list_offsets(&partitions, OffsetAt::Earliest).await?;
            let mut counts = BTreeMap::new();
            for (at, end) in self.list_offsets(&partitions, OffsetAt::Latest).await? {
                let from = positions.get(&at).max(starts.get(&at)).map_or(end, |&it| it.min(end));
                counts.insert(at, Count { from, next: from, end, ..Count::default() });
            }
            // A batch over its partition's share comes only if it is the first in the reply.
            while self.sample(&mut counts, bytes).await? {}
            Ok(counts.into_iter().map(|(at, count)| (at, count.into_backlog())).collect())
        })
        .await
    }

    /// Reads from the partitions of which nothing has been read. Returns whether any had something.
    async fn sample(
        &self,
        counts: &mut BTreeMap<TopicPartition, Count>,
        bytes: usize,
    ) -> Result<bool> {
        let unread = counts.iter().filter(|(_, it)| it.next == it.from && it.from < it.end);
        let unread: Vec<_> = unread.map(|(at, _)| at.clone()).collect();
        let share = (bytes / unread.len().max(1)).clamp(LEAST_BYTES_EACH, MOST_BYTES_EACH);
        let mut has_advanced = false;
        for (leader, led) in self.by_leader(&unread).await? {
            let asks = led.iter().map(|at| {
                let (index, fetch_offset, max_bytes) =
                    (at.partition, counts[at].from, share as i32);
                (at, FetchPartition { index, fetch_offset, max_bytes, ..Default::default() })
            });
            let topic = |name, partitions| FetchTopic { name, topic_id: Uuid::ZERO, partitions };
            let (topics, max_bytes) = (by_topic(asks, topic), SAMPLE_BYTES as i32);
            let request = FetchRequest { topics, max_bytes, ..Default::default() };
            let connection = self.client.broker(leader).await?;
            let response = connection.call_up_to(&request, BY_NAME, Duration::ZERO).await?;
            check(response.error_code, "measure a backlog", None)?;
            for topic in response.topics {
                for fetched in topic.partitions {
                    let at = TopicPartition::new(&*topic.name, fetched.index);
                    if fetched.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
                        // Retention has overtaken the position since we asked for the start.
                        continue;
                    }
                    check(fetched.error_code, &format!("measure the backlog of {at}"), None)?;
                    if let (Some(count), Some(Records::Bytes(bytes))) =
                        (counts.get_mut(&at), fetched.records)
                    {
                        Batch::all(&bytes).map_while(|it| it.ok()).for_each(|it| count.add(&it));
                        has_advanced |= count.next > count.from;
                    }
                }
            }
        }
        Ok(has_advanced)
    }
}

#[derive(Default)]
struct Count {
    from: i64,
    next: i64,
    end: i64,
    certain: Run,
    has_guessed: bool,
    /// By producer, the records whose transaction has not been seen to end.
    undecided: HashMap<i64, Run>,
}

/// Some records, with the offset and timestamp of the first.
#[derive(Clone, Copy, Default)]
struct Run(i64, Option<(i64, i64)>);

impl Run {
    fn add(&mut self, Self(records, first): Self) {
        *self = Self(self.0 + records, self.1.into_iter().chain(first).min());
    }
}

impl Count {
    fn add(&mut self, batch: &Batch<'_>) {
        let header = &batch.header;
        if header.next_offset() <= self.next || self.next >= self.end {
            return;
        }
        self.next = header.next_offset();
        if header.attributes.has(Attributes::CONTROL) {
            let ended = self.undecided.remove(&header.producer_id).unwrap_or_default();
            if batch.marker().is_some_and(|marker| marker.is_commit) {
                self.certain.add(ended);
            }
            return;
        }
        let offsets = self.next.min(self.end) - header.base_offset.max(self.from);
        let records = i64::from(header.record_count).min(offsets).max(0);
        // Which of a thinned batch's records lie ahead, its header does not say.
        self.has_guessed |= header.base_offset < self.from
            && (1..=header.last_offset_delta).contains(&header.record_count);
        let has_first_time = header.base_offset >= self.from
            && !header.attributes.has(Attributes::LOG_APPEND_TIME | Attributes::DELETE_HORIZON);
        let time = if has_first_time { header.base_timestamp } else { header.max_timestamp };
        let run = Run(records, (records > 0).then_some((header.base_offset, time)));
        match header.attributes.has(Attributes::TRANSACTIONAL) {
            true => self.undecided.entry(header.producer_id).or_default().add(run),
            false => self.certain.add(run),
        }
    }

    fn into_backlog(mut self) -> Backlog {
        self.undecided.into_values().for_each(|run| self.certain.add(run));
        let Run(counted, first) = self.certain;
        let (read, unread) = (self.next - self.from, (self.end - self.next).max(0));
        let density = if counted > 0 { counted as f64 / read as f64 } else { 1.0 };
        Backlog {
            end: self.end,
            records: counted.saturating_add((unread as f64 * density).round() as i64),
            is_exact: unread == 0 && !self.has_guessed,
            oldest_timestamp: first.map(|(_, time)| time).filter(|&time| time >= 0),
        }
    }
}
