//! The records of some topics for a passing query: those that were there at its start in the order of their
//! times, and later ones as they come.

use std::collections::BTreeMap;
use std::time::Duration;

use moldau_client::TopicPartition;
use moldau_client::admin::OffsetAt;
use moldau_client::consumer::{
    ConsumedRecord, Consumer, ConsumerConfig, IsolationLevel, OffsetReset, Position, Records,
};

use super::Brokers;
use crate::error::Result;

const RECORDS_A_STEP: usize = 2000;
/// A position also moves past markers, of which a poll says nothing.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(crate) struct Feed<'a> {
    world: &'a Brokers,
    consumer: Consumer,
    /// Of two records with one time, the one in the earlier lane comes first.
    lanes: Vec<Lane>,
}

struct Lane {
    at: TopicPartition,
    /// Where the partition ended at the start.
    end: i64,
    has_history: bool,
    /// With the index of the next one.
    waiting: std::collections::VecDeque<(Records, usize)>,
}

impl Lane {
    fn head(&self) -> Option<ConsumedRecord<'_>> {
        self.waiting.front().and_then(|(records, next)| records.get(*next))
    }
}

impl<'a> Feed<'a> {
    /// Each topic is read from its start or from its end. Whatever is written after this call is read.
    pub(crate) fn open(world: &'a Brokers, topics: &[(&str, Position)]) -> Result<Self> {
        world.wait(async {
            let (admin, mut config, mut lanes, mut starts) =
                (world.admin(), ConsumerConfig::default(), Vec::<Lane>::new(), BTreeMap::new());
            for (topic, position) in topics {
                let partitions = admin.describe_topic(topic).await?.topic_partitions();
                let ends = admin.list_offsets(&partitions, OffsetAt::Stable).await?;
                let own = if matches!(position, Position::Earliest) {
                    admin.list_offsets(&partitions, OffsetAt::Earliest).await?
                } else {
                    ends.clone()
                };
                for (at, end) in ends {
                    let start = own.get(&at).copied().unwrap_or(end);
                    if !starts.contains_key(&at) {
                        starts.insert(at.clone(), Position::Offset(start));
                        lanes.push(Lane {
                            at,
                            end,
                            has_history: start < end,
                            waiting: Default::default(),
                        });
                    }
                }
            }
            (config.isolation_level, config.auto_offset_reset) =
                (IsolationLevel::ReadCommitted, OffsetReset::Earliest);
            // A partition that is resumed has to wait for the fetch under way.
            (config.fetch_max_wait, config.fetch_max_bytes) = (LOOK_AGAIN, 4 << 20);
            let mut consumer = Consumer::new(&world.client, config)?;
            consumer.assign(starts)?;
            Ok(Self { world, consumer, lanes })
        })
    }

    pub(crate) fn has_read_history(&self) -> bool {
        self.lanes.iter().all(|it| !it.has_history)
    }

    /// Hands over some records, or none after a moment. All history comes before anything later, and with
    /// `only_history` nothing does. `take` returns whether it wants more.
    pub(crate) fn next(
        &mut self,
        only_history: bool,
        mut take: impl FnMut(ConsumedRecord<'_>) -> Result<bool>,
    ) -> Result<()> {
        let is_past = only_history || !self.has_read_history();
        let is_wanted = |it: &Lane| it.has_history || !is_past;
        let is_starved = |lanes: &[Lane]| {
            if is_past {
                lanes.iter().any(|it| it.has_history && it.waiting.is_empty())
            } else {
                lanes.iter().all(|it| it.waiting.is_empty())
            }
        };
        if is_starved(&self.lanes) {
            for lane in &self.lanes {
                if is_wanted(lane) && lane.waiting.is_empty() {
                    self.consumer.resume(&lane.at)
                } else {
                    self.consumer.pause(&lane.at)
                }?;
            }
            self.poll()?;
        }
        for _ in 0..RECORDS_A_STEP {
            for lane in self.lanes.iter_mut().filter(|it| it.has_history) {
                lane.has_history = lane
                    .head()
                    .map(|it| it.offset())
                    .or_else(|| self.consumer.position(&lane.at))
                    .is_none_or(|it| it < lane.end);
            }
            let is_starved = is_starved(&self.lanes);
            let heads = self.lanes.iter_mut().filter(|it| is_wanted(it) && !it.waiting.is_empty());
            let Some(lane) =
                heads.min_by_key(|it| it.head().map(|it| it.timestamp())).filter(|_| !is_starved)
            else {
                break;
            };
            if !lane.head().map_or(Ok(true), &mut take)? {
                break;
            }
            lane.waiting[0].1 += 1;
            lane.waiting.pop_front_if(|(records, next)| *next >= records.len());
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        let Ok(records) = self.world.wait(async {
            tokio::time::timeout(LOOK_AGAIN, self.consumer.poll(RECORDS_A_STEP)).await
        }) else {
            return Ok(());
        };
        for (at, run) in records?.into_runs().filter(|it| !it.1.is_empty()) {
            self.lanes
                .iter_mut()
                .find(|it| it.at == at)
                .map(|it| it.waiting.push_back((run, 0)))
                .unwrap_or_default();
        }
        Ok(())
    }
}
