//! One sink for S3, HDFS and local directories, which writes each record into exactly one file.
//!
//! A partition's records gather in memory, in a file for each directory that the `partitioner` names.
//! When it is time, the `ledger` publishes all of them at once.

mod format;
mod gathering;
mod ledger;
mod partitioner;
mod store;

use std::collections::BTreeMap;
use std::marker::PhantomData;

use moldau_client::TopicPartition;
use moldau_client::admin::Admin;
use moldau_connect::{
    Config, Connector, Context, Error, Offsets, Received, Rejects, Result, Roots, Setting, Sink,
};

use self::gathering::{Gathering, Rules};
use self::ledger::Ledger;
use self::store::Store;
pub(crate) use self::store::{Hdfs, S3};

/// Past either, a task publishes its largest partition early.
const MAX_GATHERED_BYTES: usize = 128 << 20;
const MAX_OPEN_FILES: usize = 1000;

const SETTINGS: &[Setting] = &[
    Setting::number(
        "flush.size",
        1,
        "A partition's files are published once they have so many records together.",
    )
    .required(),
    Setting::text("store.url", "The server; or `file:///PATH` for a local directory."),
    Setting::text("topics.dir", "The directory for the topics' directories.").default("topics"),
    Setting::text("logs.dir", "The directory in which it notes what it has published.")
        .default("logs"),
    Setting::number(
        "rotate.interval.ms",
        -1,
        "Also once a record's time is so far from the first one's, or in another directory's span.",
    )
    .default("-1"),
    Setting::number(
        "rotate.schedule.interval.ms",
        -1,
        "Also at each multiple of this on the clock of `timezone`.",
    )
    .default("-1"),
    Setting::choice(
        "schema.compatibility",
        &["NONE", "BACKWARD", "FORWARD", "FULL"],
        "With NONE, each change of the schema begins a new file; with the others, only one that does not fit.",
    ),
    Setting::choice("behavior.on.null.values", &["fail", "ignore"], "What a tombstone does."),
    Setting::choice("avro.codec", &["null", "deflate", "snappy"], "How Avro is compressed."),
    Setting::choice(
        "parquet.codec",
        &["snappy", "none", "gzip", "zstd"],
        "How Parquet is compressed.",
    ),
    Setting::text("file.delim", "What separates the parts of a file's name.").default("+"),
    Setting::number("filename.offset.zero.pad.width", 0, "The digits of an offset in it.")
        .at_most(100)
        .default("10"),
];

/// What sets S3 and HDFS apart.
pub(crate) trait Service: 'static {
    const CLASSES: &[&str];
    const SETTINGS: &[Setting];
    const NAMES_LAST_OFFSET: bool;

    /// It does not connect yet.
    fn store(config: &Config, roots: &Roots) -> Result<Store>;
}

pub(crate) struct StorageSink<S> {
    cx: Context,
    rules: Rules,
    store: Store,
    partitions: BTreeMap<TopicPartition, Partition>,
    service: PhantomData<S>,
}

struct Partition {
    ledger: Ledger,
    gathering: Option<Gathering>,
}

impl<S: Service> Connector for StorageSink<S> {
    const CLASSES: &[&str] = S::CLASSES;

    fn settings() -> Vec<Setting> {
        [S::SETTINGS, SETTINGS, partitioner::SETTINGS].concat()
    }

    fn check(config: &Config, roots: &Roots) -> Result<()> {
        Rules::new(config, S::NAMES_LAST_OFFSET)?;
        store::check(config, roots)
    }
}

impl<S: Service> Sink for StorageSink<S> {
    async fn start(cx: Context) -> Result<Self> {
        let (rules, store) =
            (Rules::new(&cx.config, S::NAMES_LAST_OFFSET)?, S::store(&cx.config, &cx.roots)?);
        Ok(Self { cx, rules, store, partitions: BTreeMap::new(), service: PhantomData })
    }

    async fn put(&mut self, records: &[Received], rejects: &mut Rejects) -> Result<()> {
        for run in records.chunk_by(|a, b| a.from == b.from) {
            let from = &run[0].from;
            if !self.partitions.contains_key(from) {
                let topic_id = Admin::new(&self.cx.client).describe_topic(&from.topic).await?.id;
                let ledger = Ledger::recover(&self.store, &self.cx, from, topic_id).await?;
                self.partitions.insert(from.clone(), Partition { ledger, gathering: None });
            }
            let partition = self.partitions.get_mut(from).expect("just inserted");
            for received in run {
                if let Some(error) = partition.add(received, &self.rules, &self.store).await? {
                    rejects.add(received, error)?;
                }
            }
            self.keep_within_bounds().await?;
        }
        Ok(())
    }

    async fn flush(&mut self, offsets: &mut Offsets) -> Result<()> {
        for (at, partition) in &mut self.partitions {
            if partition.gathering.as_ref().is_some_and(|it| it.is_overdue(&self.rules)) {
                partition.publish(&self.rules, &self.store).await?;
            }
            offsets.extend(partition.gathering.as_ref().map(|it| (at.clone(), it.offsets.start)));
        }
        Ok(())
    }

    fn forget(&mut self, partition: &TopicPartition) {
        self.partitions.remove(partition);
    }
}

impl<S> StorageSink<S> {
    async fn keep_within_bounds(&mut self) -> Result<()> {
        let bytes =
            |partition: &Partition| partition.gathering.as_ref().map_or(0, Gathering::bytes);
        while self.partitions.values().map(bytes).sum::<usize>() > MAX_GATHERED_BYTES {
            let largest = self
                .partitions
                .values_mut()
                .max_by_key(|it| bytes(it))
                .expect("the sum is not zero");
            largest.publish(&self.rules, &self.store).await?;
        }
        Ok(())
    }
}

impl Partition {
    /// Returns why the record can be in no file, if so.
    async fn add(
        &mut self,
        received: &Received,
        rules: &Rules,
        store: &Store,
    ) -> Result<Option<Error>> {
        if received.offset < self.ledger.next_offset() {
            return Ok(None);
        }
        let mut entry = match rules.entry(received) {
            Ok(Some(entry)) => entry,
            other => return Ok(other.err()),
        };
        if self
            .gathering
            .as_ref()
            .is_some_and(|it| it.file_count() >= MAX_OPEN_FILES || !it.admits(&mut entry, rules))
        {
            self.publish(rules, store).await?;
        }
        let gathering = self.gathering.get_or_insert_with(|| Gathering::new(&entry, rules));
        let refusal = gathering.add(entry, rules).err();
        if gathering.is_full(rules) {
            self.publish(rules, store).await?;
        }
        self.gathering.take_if(|it| it.file_count() == 0);
        Ok(refusal)
    }

    async fn publish(&mut self, rules: &Rules, store: &Store) -> Result<()> {
        let Some(gathering) = self.gathering.take() else { return Ok(()) };
        let end = gathering.offsets.end;
        self.ledger.publish(store, gathering.finish(rules)?, end).await
    }
}
