//! Runs a topology inside a test.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::inline::Bytes;
use crate::state::{Store, View};
use crate::{Config, Counts, Data, Error, Format, Inline, Item, Record, Result, Topology};

/// Runs a topology with no broker, no thread and no disk. Every topic has one partition. Each call
/// returns once all that follows from it is processed and committed. The wall clock starts at 0.
///
/// ```
/// use moldau_streams::{Builder, TestDriver};
///
/// let builder = Builder::new();
/// builder.stream::<String, i64>("tips").group_by_key().reduce(|a, b| a + b).updates().to("totals");
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send("tips", "ann".to_owned(), 2_i64, 1000)?;
/// driver.send("tips", "ann".to_owned(), 3_i64, 2000)?;
/// let totals = driver.take::<String, i64>("totals")?;
/// assert_eq!((totals[1].value, totals[1].timestamp), (5, 2000));
/// # Ok::<(), moldau_streams::Error>(())
/// ```
pub struct TestDriver {
    inline: Inline,
    written: BTreeMap<String, Vec<Bytes>>,
}

impl TestDriver {
    /// With the default settings.
    pub fn new(topology: &Topology) -> Result<Self> {
        Self::with_config(topology, Config::new("test", ""))
    }

    /// Of `config`, the id, `memory`, the error policies, `coalesce_updates` and `close_when_idle` matter.
    pub fn with_config(topology: &Topology, config: Config) -> Result<Self> {
        Ok(Self { inline: Inline::new(topology, config)?, written: BTreeMap::new() })
    }

    /// Puts one record into an input topic. An error is the one that would stop its task.
    pub fn send<K: Data, V: Data>(
        &mut self,
        topic: &str,
        key: K,
        value: V,
        timestamp: i64,
    ) -> Result<()> {
        self.send_all(topic, [Record::new(key, value, timestamp)], &K::format(), &V::format())
    }

    /// The same for several records in other formats, with one commit at their end.
    pub fn send_all<K: Item, V: Item>(
        &mut self,
        topic: &str,
        records: impl IntoIterator<Item = Record<K, V>>,
        keys: &Format<K>,
        values: &Format<V>,
    ) -> Result<()> {
        for record in records {
            let bytes =
                (keys.to_bytes(topic, &record.key)?, values.to_bytes(topic, &record.value)?);
            if !self.inline.append(topic, &record.map(|_, _| bytes))? {
                return Err(Error::invalid(format!("the topology does not read {topic:?}")));
            }
        }
        self.settle()
    }

    /// Takes out what the topology has written to `topic` since the last call.
    pub fn take<K: Data, V: Data>(&mut self, topic: &str) -> Result<Vec<Record<K, V>>> {
        self.take_with(topic, &K::format(), &V::format())
    }

    /// The same in other formats.
    pub fn take_with<K: Item, V: Item>(
        &mut self,
        topic: &str,
        keys: &Format<K>,
        values: &Format<V>,
    ) -> Result<Vec<Record<K, V>>> {
        let read = |record: Bytes| {
            let pair = (
                keys.read(topic, record.key.as_deref())?,
                values.read(topic, record.value.as_deref())?,
            );
            Ok(record.map(|_, _| pair))
        };
        self.written.remove(topic).unwrap_or_default().into_iter().map(read).collect()
    }

    /// Moves the wall clock, which fires timers and closes the windows of idle streams.
    pub fn advance_wall_clock(&mut self, by: Duration) -> Result<()> {
        self.inline.advance_wall_clock(by)?;
        self.settle()
    }

    /// A store's contents.
    pub fn view<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<View<K, V>> {
        self.inline.view(store)
    }

    /// What has become of the records so far.
    pub fn counts(&mut self) -> Counts {
        self.inline.counts()
    }

    fn settle(&mut self) -> Result<()> {
        self.inline.settle_into(|topic, record| self.written.entry(topic).or_default().push(record))
    }
}
