//! Copies the batches, and keeps this cluster's producer ids clear of theirs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use moldau_client::admin::{Batches, ConfigChange, OffsetAt, Resource};
use moldau_client::{ErrorCode, TopicPartition};

use super::Migration;
use super::topics::Survey;

const PARTITIONS_AT_ONCE: usize = 8;
const BYTES_A_FETCH: i32 = 4 << 20;
const FLOOR: &str = "producer.id.floor";
/// Far more ids than the source can hand out before it is switched off.
const HEADROOM: i64 = 1 << 32;

pub(super) struct Copier<'a> {
    migration: &'a Migration,
    /// Of the copies, once each has been looked at in this run.
    ends: BTreeMap<TopicPartition, i64>,
    starts: BTreeMap<TopicPartition, i64>,
    floor: tokio::sync::Mutex<i64>,
    bytes: Cell<u64>,
}

impl<'a> Copier<'a> {
    pub(super) async fn new(migration: &'a Migration) -> anyhow::Result<Self> {
        let configs = migration.target.admin.describe_configs(Resource::Cluster).await?;
        let floor = configs
            .into_iter()
            .find(|it| it.key == FLOOR)
            .and_then(|it| it.value?.parse().ok())
            .unwrap_or(0);
        let copier = Self {
            migration,
            ends: BTreeMap::new(),
            starts: BTreeMap::new(),
            floor: floor.into(),
            bytes: 0.into(),
        };
        let transactions = migration.source.admin.list_transactions().await.unwrap_or_default();
        copier.stay_above(transactions.iter().map(|it| it.producer_id).max().unwrap_or(0)).await?;
        Ok(copier)
    }

    pub(super) fn ends(&self) -> &BTreeMap<TopicPartition, i64> {
        &self.ends
    }

    /// Copies up to where the source ends now, and returns whether there was anything. `show` gets the
    /// bytes copied and the offsets left.
    pub(super) async fn catch_up(
        &mut self,
        survey: &Survey,
        show: impl FnMut(u64, i64),
    ) -> anyhow::Result<bool> {
        let (Migration { source, target, .. }, partitions) = (self.migration, survey.partitions());
        let (starts, ends) = (
            source.admin.list_offsets(&partitions, OffsetAt::Earliest).await?,
            source.admin.list_offsets(&partitions, OffsetAt::Latest).await?,
        );
        self.ends = target.admin.list_offsets(&partitions, OffsetAt::Latest).await?;
        let mut work = Vec::new();
        for (at, &end) in &ends {
            let (copied, start) =
                (self.ends.get(at).copied().unwrap_or(0), starts.get(at).copied().unwrap_or(0));
            ensure!(
                copied <= end,
                "{at} ends at {end} there and at {copied} here, so the source has lost records; delete the copy to start again"
            );
            if copied < end || self.starts.get(at).copied().unwrap_or(0) < start {
                work.push((at, copied, start..end));
            }
        }
        let left = Cell::new(
            work.iter().map(|(_, copied, range)| range.end - range.start.max(*copied)).sum::<i64>(),
        );
        let (has_moved, show) =
            (work.iter().any(|(_, copied, range)| *copied < range.end), RefCell::new(show));
        let note = |offsets: i64| {
            left.set((left.get() - offsets).max(0));
            show.borrow_mut()(self.bytes.get(), left.get());
        };
        let copies =
            stream::iter(work).map(|(at, copied, range)| self.copy(at, copied, range, &note));
        let reached: Vec<_> = copies.buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await?;
        self.ends.extend(reached);
        self.starts = starts;
        Ok(has_moved)
    }

    async fn copy(
        &self,
        at: &TopicPartition,
        copied: i64,
        range: std::ops::Range<i64>,
        note: &impl Fn(i64),
    ) -> anyhow::Result<(TopicPartition, i64)> {
        let Migration { source, target, .. } = self.migration;
        let mut next = copied.max(range.start);
        if next == range.end {
            target.admin.import_batches(at, &Batches::none_before(range.start)).await?;
        }
        while next < range.end {
            let mut batches = match source.admin.read_batches(at, next, BYTES_A_FETCH).await {
                // Retention has overtaken us. The next round starts from where it has left off.
                Err(error) if error.code() == Some(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                    return Ok((at.clone(), copied));
                }
                batches => batches?,
            };
            // Nothing is there although the log ends later, so compaction has removed the rest. A new
            // leader that is not sure of its end yet fails to name that, and does not name a lower one.
            if batches.size() == 0 {
                let end = source
                    .admin
                    .list_offsets(std::slice::from_ref(at), OffsetAt::Latest)
                    .await?
                    .into_values()
                    .next();
                batches = source.admin.read_batches(at, next, BYTES_A_FETCH).await?;
                batches.end = if batches.size() == 0 {
                    end.unwrap_or(next).min(range.end)
                } else {
                    batches.end
                };
            }
            ensure!(
                batches.end > next,
                "{at} gives nothing at offset {next}, although it ended at {}",
                range.end
            );
            self.stay_above(batches.max_producer_id).await?;
            let end = target.admin.import_batches(at, &batches).await?;
            self.bytes.set(self.bytes.get() + batches.size() as u64);
            note(end - next);
            next = end;
        }
        Ok((at.clone(), next))
    }

    /// Or a new producer here could be taken for the one whose batches are in a copy.
    async fn stay_above(&self, producer_id: i64) -> anyhow::Result<()> {
        let mut floor = self.floor.lock().await;
        if producer_id.saturating_add(HEADROOM / 2) >= *floor {
            let raised = producer_id.saturating_add(HEADROOM);
            self.migration
                .target
                .admin
                .alter_configs(Resource::Cluster, &[ConfigChange::set(FLOOR, &raised.to_string())])
                .await?;
            *floor = raised;
        }
        Ok(())
    }

    /// Nobody here could end them.
    pub(super) async fn open_transactions(&self) -> anyhow::Result<BTreeSet<String>> {
        let stable = self
            .migration
            .target
            .admin
            .list_offsets(&Vec::from_iter(self.ends.keys().cloned()), OffsetAt::Stable)
            .await?;
        Ok(stable
            .iter()
            .filter(|(at, offset)| **offset < self.ends[at])
            .map(|(at, _)| format!("a transaction in {} to end", at.topic))
            .collect())
    }
}
