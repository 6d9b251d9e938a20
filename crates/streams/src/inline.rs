//! Runs a topology on the calling thread.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::consumer::ConsumedRecord;
use moldau_client::producer;

use crate::processor::{Environment, Incoming, Output};
use crate::state::{Base, Cache, Meter, Parts, SharedCache, Store, View};
use crate::task::Task;
use crate::window::millis;
use crate::{Config, Counts, Error, Item, Record, Result, TaskId, Topology};

pub(crate) type Bytes = Record<Option<Vec<u8>>, Option<Vec<u8>>>;

/// Runs a topology over records that it is handed, with no group, no internal topics and no disk. All
/// partitions go through one task, and the state ends with it. That suits a passing question.
pub struct Inline {
    topology: Topology,
    environment: Rc<Environment>,
    tasks: Vec<Task>,
    caches: BTreeMap<String, SharedCache>,
    outbox: Rc<Outbox>,
    /// Of what it has written itself.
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

impl Inline {
    /// Of `config`, the id, `memory`, the error policies, `coalesce_updates` and `close_when_idle` matter.
    pub fn new(topology: &Topology, config: Config) -> Result<Self> {
        config.check()?;
        let (meter, outbox, bases) =
            (Meter::default(), Rc::new(Outbox::default()), Base::sharing(config.memory));
        let open = |name: &str| Ok((name.to_owned(), Cache::open(bases().into(), &meter)?));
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
        let (offsets, counts) = Default::default();
        Ok(Self {
            topology: topology.clone(),
            environment,
            tasks,
            caches,
            outbox,
            offsets,
            wall_time: 0,
            counts,
        })
    }

    /// Takes one record of an input as far as the next repartition.
    pub fn feed(&mut self, record: ConsumedRecord<'_>) -> Result<()> {
        self.tasks.iter_mut().for_each(|it| it.stand_for(record.partition()));
        self.deliver(record.topic(), || record.into()).map(drop)
    }

    /// Whether something that was fed waits for [`settle`](Self::settle).
    pub fn is_unsettled(&self) -> bool {
        !self.outbox.0.borrow().is_empty()
    }

    /// Processes and commits all that follows from what was fed. What is written to a topic is dropped.
    pub fn settle(&mut self) -> Result<()> {
        self.settle_into(|_, _| {})
    }

    /// What has become of the records so far.
    pub fn counts(&mut self) -> Counts {
        self.tasks.iter_mut().for_each(|it| self.counts.add(it.take_counts()));
        self.counts
    }

    pub(crate) fn settle_into(&mut self, mut written: impl FnMut(String, Bytes)) -> Result<()> {
        loop {
            for task in &mut self.tasks {
                while task.has_backlog() {
                    task.work_off()?;
                }
                task.flush()?;
            }
            let is_full = self.environment.meter.get() > self.environment.config.memory / 4;
            for mut cache in self.caches.values().map(|it| it.borrow_mut()) {
                cache.apply(false)?;
                if is_full {
                    cache.evict();
                }
            }
            let sent = self.outbox.0.take();
            if sent.is_empty() && !self.tasks.iter().any(Task::has_backlog) {
                return Ok(());
            }
            for (topic, record) in sent {
                self.append(&topic, &record)?;
                written(topic, record);
            }
        }
    }

    /// Returns whether anything reads the topic.
    pub(crate) fn append(&mut self, topic: &str, record: &Bytes) -> Result<bool> {
        let offset = *self.offsets.entry(topic.into()).and_modify(|it| *it += 1).or_default();
        let (key, value, timestamp) =
            (record.key.as_deref(), record.value.as_deref(), record.timestamp);
        self.deliver(topic, || Incoming {
            offset,
            timestamp,
            key,
            value,
            headers: record.headers.clone(),
        })
    }

    fn deliver<'a>(&mut self, topic: &str, incoming: impl Fn() -> Incoming<'a>) -> Result<bool> {
        let (record, mut is_read) = (incoming(), false);
        for global in self.topology.globals().iter().filter(|it| it.topic("") == topic) {
            let mut cache = self.caches[global.name()].borrow_mut();
            cache.replay(record.key, record.value, record.timestamp);
            cache.apply(true)?;
            is_read = true;
        }
        for task in &mut self.tasks {
            let Some(input) = task.topics().iter().position(|it| it == topic) else { continue };
            if let Some(time) = task.load(input, &record)? {
                task.process(input, (record.offset, time), &incoming)?;
            }
            is_read = true;
        }
        Ok(is_read)
    }

    pub(crate) fn advance_wall_clock(&mut self, by: Duration) -> Result<()> {
        self.wall_time = millis(by + Duration::from_millis(self.wall_time as u64));
        self.tasks.iter_mut().try_for_each(|it| it.tick(self.wall_time, true))
    }

    pub(crate) fn view<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<View<K, V>> {
        let id = store.id();
        let missing = || Error::invalid(format!("this topology has no store named {}", id.name()));
        let cache = self.caches.get(id.name()).ok_or_else(missing)?;
        Ok(View::new(
            store,
            Parts::whole(id.topic(&self.environment.config.application_id), &cache.borrow().base),
        ))
    }
}
