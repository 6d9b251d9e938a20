//! Runs a topology inside a test.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::producer;

use crate::processor::{Environment, Incoming, Output};
use crate::state::{Base, Cache, Meter, Parts, SharedCache, Store, View};
use crate::task::Task;
use crate::window::millis;
use crate::{Config, Counts, Data, Error, Format, Item, Record, Result, TaskId, Topology};

type Bytes = Record<Option<Vec<u8>>, Option<Vec<u8>>>;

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
    topology: Topology,
    environment: Rc<Environment>,
    tasks: Vec<Task>,
    caches: BTreeMap<String, SharedCache>,
    outbox: Rc<Outbox>,
    written: BTreeMap<String, Vec<Bytes>>,
    offsets: BTreeMap<String, i64>,
    wall_time: i64,
    counts: Counts,
}

#[derive(Default)]
struct Outbox(RefCell<VecDeque<(String, Bytes)>>);

impl Output for Outbox {
    fn send(&self, it: producer::Record<'_>) -> Result<()> {
        let mut record = Record::new(
            it.key.map(Into::into),
            it.value.map(Into::into),
            it.timestamp.unwrap_or(0),
        );
        record
            .headers
            .extend(it.headers.into_iter().map(|it| (it.name.into(), it.value.map(Into::into))));
        self.0.borrow_mut().push_back((it.topic.into(), record));
        Ok(())
    }

    fn partition_count(&self, _: &str) -> Result<i32> {
        Ok(1)
    }
}

impl TestDriver {
    /// With the default settings.
    pub fn new(topology: &Topology) -> Result<Self> {
        Self::with_config(topology, Config::new("test", ""))
    }

    /// Of `config`, the id, the error policies, `coalesce_updates` and `close_when_idle` matter.
    pub fn with_config(topology: &Topology, config: Config) -> Result<Self> {
        config.check()?;
        let (meter, outbox) = (Meter::default(), Rc::new(Outbox::default()));
        let open =
            |name: &str| Ok((name.to_owned(), Cache::open(Base::unbounded().into(), &meter)?));
        let caches =
            topology.stores().map(|it| open(it.name())).collect::<Result<BTreeMap<_, _>>>()?;
        let globals = topology
            .globals()
            .iter()
            .map(|it| (it.name().into(), caches[it.name()].borrow().base.clone()));
        let environment = Rc::new(Environment {
            config: Arc::new(config),
            output: outbox.clone(),
            meter,
            globals: globals.collect(),
        });
        let start = |sub_topology: usize| {
            let own = topology.parts()[sub_topology]
                .stores
                .iter()
                .map(|it| (it.name().into(), caches[it.name()].clone()));
            Task::start(
                topology,
                TaskId { sub_topology, partition: 0 },
                &environment,
                &own.collect(),
                (-1, 0),
            )
        };
        let tasks = (0..topology.parts().len()).map(start).collect::<Result<_>>()?;
        let (written, offsets, counts) = Default::default();
        Ok(Self {
            topology: topology.clone(),
            environment,
            tasks,
            caches,
            outbox,
            written,
            offsets,
            wall_time: 0,
            counts,
        })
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
            if !self.deliver(topic, &record.map(|_, _| bytes))? {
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
        self.wall_time = millis(by + Duration::from_millis(self.wall_time as u64));
        for index in 0..self.tasks.len() {
            self.tasks[index].tick(self.wall_time, true)?;
        }
        self.settle()
    }

    /// A store's contents.
    pub fn view<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<View<K, V>> {
        let id = store.id();
        let missing = || Error::invalid(format!("this topology has no store named {}", id.name()));
        let cache = self.caches.get(id.name()).ok_or_else(missing)?;
        Ok(View::new(
            store,
            Parts::whole(id.topic(&self.environment.config.application_id), &cache.borrow().base),
        ))
    }

    /// What has become of the records so far.
    pub fn counts(&mut self) -> Counts {
        self.tasks.iter_mut().for_each(|it| self.counts.add(it.take_counts()));
        self.counts
    }

    /// Returns whether anything reads the topic.
    fn deliver(&mut self, topic: &str, record: &Bytes) -> Result<bool> {
        let offset = *self.offsets.entry(topic.into()).and_modify(|it| *it += 1).or_default();
        let (key, value, timestamp) =
            (record.key.as_deref(), record.value.as_deref(), record.timestamp);
        let incoming =
            || Incoming { offset, timestamp, key, value, headers: record.headers.clone() };
        let mut is_read = false;
        for global in self.topology.globals().iter().filter(|it| it.topic("") == topic) {
            let mut cache = self.caches[global.name()].borrow_mut();
            cache.replay(key, value, timestamp);
            cache.apply(true)?;
            is_read = true;
        }
        for task in &mut self.tasks {
            let Some(input) = task.topics().iter().position(|it| it == topic) else { continue };
            if let Some(time) = task.load(input, &incoming())? {
                task.process(input, (offset, time), incoming)?;
            }
            is_read = true;
        }
        Ok(is_read)
    }

    fn settle(&mut self) -> Result<()> {
        loop {
            for task in &mut self.tasks {
                while task.has_backlog() {
                    task.work_off()?;
                }
                task.flush()?;
            }
            self.caches.values().try_for_each(|it| it.borrow_mut().apply(false))?;
            let sent = self.outbox.0.take();
            if sent.is_empty() && !self.tasks.iter().any(Task::has_backlog) {
                return Ok(());
            }
            for (topic, record) in sent {
                self.deliver(&topic, &record)?;
                self.written.entry(topic).or_default().push(record);
            }
        }
    }
}
