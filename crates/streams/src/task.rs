//! One sub-topology for one partition. It knows no broker, queue or clock.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::processor::{
    Clock, Environment, Hook, Hooks, Incoming, Made, Origin, Scope, Setup, guarded,
};
use crate::state::SharedCache;
use crate::topology::Role;
use crate::window::{MAX_TIME, millis};
use crate::{Counts, Result, Topology};

/// The unit of work that moves between threads and instances. It prints as `0_3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskId {
    /// Its number in [`Topology::describe`].
    pub sub_topology: usize,
    /// Of each of that part's inputs.
    pub partition: i32,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.sub_topology, self.partition)
    }
}

pub(crate) struct Task {
    scope: Scope,
    /// For each of the scope's topics.
    sources: Vec<Vec<Box<dyn Origin>>>,
    /// By node, so parents come first.
    steps: BTreeMap<usize, Rc<dyn Hooks>>,
    /// By the wall clock.
    last_input_at: i64,
}

impl Task {
    /// `caches` are restored. A `stream_time` of -1 means that no record has ever come.
    pub(crate) fn start(
        topology: &Topology,
        id: TaskId,
        environment: &Rc<Environment>,
        caches: &BTreeMap<String, SharedCache>,
        (stream_time, wall_time): (i64, i64),
    ) -> Result<Self> {
        let part = &topology.parts()[id.sub_topology];
        for store in part.stores.iter().filter(|it| it.0.shape.is_some()) {
            caches[store.name()].borrow_mut().load_timeline()?;
        }
        let application = &environment.config.application_id;
        let mut scope = Scope {
            task: id,
            environment: Rc::clone(environment),
            topics: part.inputs.iter().map(|it| it.name(application)).collect(),
            input: None,
            stream_time,
            wall_time,
            timers: Default::default(),
            counts: Counts::default(),
            has_backlog: true,
            excused: 0,
        };
        let mut sources = Vec::from_iter(part.inputs.iter().map(|_| Vec::new()));
        let (mut steps, mut inlets) = (BTreeMap::new(), BTreeMap::<usize, Box<dyn Any>>::new());
        for &index in part.nodes.iter().rev() {
            let node = &topology.nodes()[index];
            let children = Vec::from_iter(topology.children(index).map(|it| &*inlets[&it]));
            let setup = &mut Setup { scope: &mut scope, node: index, listed: &node.stores, caches };
            match (guarded(|| (node.make)(setup, &node.name, &children))?, &node.role) {
                (Made::Source(source), Role::Source(topic)) => {
                    let input =
                        part.inputs.iter().position(|it| it == topic).expect("its own input");
                    sources[input].insert(0, source);
                }
                (Made::Source(_), _) => unreachable!("only a source makes one"),
                (Made::Step(hooks, inlet), _) => {
                    _ = (steps.insert(index, hooks), inlets.insert(index, inlet))
                }
            }
        }
        Ok(Self { scope, sources, steps, last_input_at: wall_time })
    }

    pub(crate) fn topics(&self) -> &[String] {
        &self.scope.topics
    }

    /// For a task that gets the records of all partitions.
    pub(crate) fn stand_for(&mut self, partition: i32) {
        self.scope.task.partition = partition;
    }

    pub(crate) fn stream_time(&self) -> i64 {
        self.scope.stream_time
    }

    pub(crate) fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.scope.counts)
    }

    /// Reads the next record of an input, and returns its timestamp unless it is skipped.
    #[inline]
    pub(crate) fn load(&mut self, input: usize, record: &Incoming<'_>) -> Result<Option<i64>> {
        let (topic, sources) = (&self.scope.topics[input], &mut self.sources[input]);
        match guarded(|| {
            sources.iter_mut().try_fold(0, |time, it| Ok(it.load(topic, record)?.max(time)))
        }) {
            Ok(time) => Ok(Some(time)),
            Err(error) => self.scope.excuse(error, true, Some((input, record))).map(|()| None),
        }
    }

    /// Processes what is loaded of an input. `record` gives its bytes again, for a dead letter.
    #[inline]
    pub(crate) fn process<'a>(
        &mut self,
        input: usize,
        (offset, time): (i64, i64),
        record: impl FnOnce() -> Incoming<'a>,
    ) -> Result<()> {
        let Self { scope, sources, .. } = self;
        (scope.input, scope.stream_time) = (Some((input, offset)), scope.stream_time.max(time));
        (scope.counts.processed, self.last_input_at) =
            (scope.counts.processed + 1, scope.wall_time);
        let outcome = guarded(|| sources[input].iter_mut().try_for_each(|it| it.forward(scope)));
        scope.input = None;
        outcome.or_else(|error| self.scope.excuse(error, false, Some((input, &record()))))?;
        self.punctuate(Clock::Stream, self.scope.stream_time)
    }

    /// Whether it wants [`work_off`](Self::work_off) before the next record.
    pub(crate) fn has_backlog(&self) -> bool {
        self.scope.has_backlog
    }

    pub(crate) fn work_off(&mut self) -> Result<()> {
        self.scope.has_backlog = false;
        self.call_all(Hook::Advance(0))
    }

    /// `is_caught_up` says that no input has a record left, here or on the brokers.
    pub(crate) fn tick(&mut self, wall_time: i64, is_caught_up: bool) -> Result<()> {
        self.scope.wall_time = wall_time;
        self.punctuate(Clock::Wall, wall_time)?;
        let (quiet, time) = (wall_time - self.last_input_at, self.scope.stream_time);
        match self.scope.environment.config.close_when_idle {
            Some(limit) if is_caught_up && time >= 0 && quiet >= millis(limit) => {
                self.call_all(Hook::Advance(MAX_TIME.min(time + quiet)))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn next_timer(&self) -> Option<i64> {
        self.scope.timers.next_by_wall_clock()
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.call_all(Hook::Flush)
    }

    #[inline]
    fn punctuate(&mut self, clock: Clock, now: i64) -> Result<()> {
        while let Some((node, timer)) = self.scope.timers.take_due(clock, now) {
            self.call(node, Hook::Punctuate(timer, now))?;
        }
        Ok(())
    }

    fn call_all(&mut self, hook: Hook) -> Result<()> {
        Vec::from_iter(self.steps.keys().copied())
            .into_iter()
            .try_for_each(|node| self.call(node, hook))
    }

    fn call(&mut self, node: usize, hook: Hook) -> Result<()> {
        guarded(|| self.steps[&node].call(hook, &mut self.scope))
            .or_else(|it| self.scope.excuse(it, false, None))
    }
}
