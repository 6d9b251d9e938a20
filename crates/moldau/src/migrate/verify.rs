//! Reads both clusters as a `read_committed` consumer does, and compares every record.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use anyhow::{bail, ensure};
use moldau_client::admin::OffsetAt;
use moldau_client::consumer::{
    Consumer, ConsumerConfig, IsolationLevel, OffsetReset, OwnedRecord, Position,
};
use moldau_client::{ErrorCode, TopicPartition};

use super::topics::Survey;
use super::{Migration, Side};

const RECORDS_A_POLL: usize = 2000;
/// A position also moves past markers, of which a poll says nothing.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub(super) struct Verifier<'a> {
    migration: &'a Migration,
    readers: [Reader; 2],
    /// All before it has been compared.
    done: BTreeMap<TopicPartition, i64>,
    count: usize,
}

struct Reader {
    consumer: Consumer,
    queue: VecDeque<OwnedRecord>,
}

impl<'a> Verifier<'a> {
    pub(super) fn new(migration: &'a Migration) -> anyhow::Result<Self> {
        let readers = [Reader::new(&migration.source)?, Reader::new(&migration.target)?];
        Ok(Self { migration, readers, done: BTreeMap::new(), count: 0 })
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Up to where the copies are stable now.
    pub(super) async fn advance(
        &mut self,
        survey: &Survey,
        mut show: impl FnMut(usize),
    ) -> anyhow::Result<()> {
        let (Migration { source, target, .. }, all) = (self.migration, survey.partitions());
        let ends = target.admin.list_offsets(&all, OffsetAt::Stable).await?;
        let starts = [
            source.admin.list_offsets(&all, OffsetAt::Earliest).await?,
            target.admin.list_offsets(&all, OffsetAt::Earliest).await?,
        ];
        for (wanted, at) in survey
            .topics
            .iter()
            .flat_map(|it| it.original.topic_partitions().into_iter().map(move |at| (it, at)))
        {
            let from = starts
                .iter()
                .chain([&self.done])
                .filter_map(|it| it.get(&at))
                .max()
                .copied()
                .unwrap_or(0);
            let range = from..ends.get(&at).copied().unwrap_or(0);
            match self.compare(&at, range, wanted.is_compacted(), &mut show).await {
                // Retention has moved a start, and the next round begins there.
                Err(error)
                    if error.downcast_ref().and_then(moldau_client::Error::code)
                        == Some(ErrorCode::OFFSET_OUT_OF_RANGE) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// A copy is not compacted until it is promoted, so it may have records that the source has dropped since.
    async fn compare(
        &mut self,
        at: &TopicPartition,
        range: Range<i64>,
        is_compacted: bool,
        show: &mut impl FnMut(usize),
    ) -> anyhow::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let [source, target] = &mut self.readers;
        for reader in [&mut *source, &mut *target] {
            reader.queue.clear();
            reader.consumer.assign([(at.clone(), Position::Offset(range.start))])?;
        }
        let mut original = source.next(at, range.end).await?;
        while let Some(copy) = target.next(at, range.end).await? {
            match &original {
                Some(it) if it.offset < copy.offset => break,
                Some(it) if it.offset == copy.offset => {
                    ensure!(
                        *it == copy,
                        "{at} differs at offset {}; delete the copy to start again",
                        copy.offset
                    );
                    (self.count, original) = (self.count + 1, source.next(at, range.end).await?);
                    self.count.is_multiple_of(10_000).then(|| show(self.count));
                }
                _ => ensure!(
                    is_compacted,
                    "{at} has offset {} here but not there; delete the copy to start again",
                    copy.offset
                ),
            }
        }
        if let Some(missing) = original {
            bail!(
                "{at} has offset {} there but not here; delete the copy to start again",
                missing.offset
            );
        }
        self.done.insert(at.clone(), range.end);
        Ok(())
    }
}

impl Reader {
    fn new(side: &Side) -> moldau_client::Result<Self> {
        let mut config = ConsumerConfig::default();
        (config.isolation_level, config.auto_offset_reset) =
            (IsolationLevel::ReadCommitted, OffsetReset::None);
        // The next partition has to wait for the fetch under way.
        config.fetch_max_wait = Duration::from_millis(10);
        Ok(Self { consumer: Consumer::new(&side.client, config)?, queue: VecDeque::new() })
    }

    /// `None` at `end`.
    async fn next(
        &mut self,
        at: &TopicPartition,
        end: i64,
    ) -> moldau_client::Result<Option<OwnedRecord>> {
        while self.queue.is_empty() && self.consumer.position(at).is_none_or(|it| it < end) {
            if let Ok(records) =
                tokio::time::timeout(LOOK_AGAIN, self.consumer.poll(RECORDS_A_POLL)).await
            {
                self.queue.extend(records?.iter().map(OwnedRecord::from));
            }
        }
        let next = self.queue.pop_front().filter(|it| it.offset < end);
        if next.is_none() {
            self.consumer.pause(at)?;
        }
        Ok(next)
    }
}
