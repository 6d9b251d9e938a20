//! What an instance's threads share, and their start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::consumer::{ConsumerConfig, IsolationLevel, OffsetReset};
use moldau_client::{Client, TopicPartition};
use tokio::runtime::Handle;

use super::board::Board;
use super::directory::{self, Directory};
use super::globals::Globals;
use super::topics::{self, Topics};
use super::{is_fatal, no_thread, worker};
use crate::state::Shelf;
use crate::{Config, Result, TaskId, Topology};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// A wait is reported at once, and then about once a minute.
const QUIET_ATTEMPTS: u32 = 120;
/// As deep as a main thread's, since a record passes through all its steps on it.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Instance {
    pub(super) id: String,
    pub(super) topology: Topology,
    pub(super) config: Arc<Config>,
    pub(super) client: Client,
    pub(super) io: Handle,
    pub(super) topics: Topics,
    pub(super) shelf: Arc<Shelf>,
    pub(super) board: Arc<Board>,
}

pub(super) fn run(
    topology: Topology,
    config: Config,
    client: Client,
    board: Arc<Board>,
) -> Result<()> {
    let has = |in_memory| topology.stores().any(|it| it.0.is_in_memory == in_memory);
    let directory =
        (has(false) || config.is_exactly_once()).then(|| Directory::claim(&config)).transpose()?;
    let on_disk = directory.as_ref().filter(|_| has(false)).map(|it| &*it.stores);
    let shelf = Shelf::open(on_disk, config.memory / 2, has(true))?;
    let mut io = tokio::runtime::Builder::new_multi_thread();
    let io = io
        .worker_threads(config.threads.div_ceil(2))
        .thread_name("streams-io")
        .enable_all()
        .build()
        .map_err(no_thread)?;
    let _context = io.enter();

    let prepare = persistently(&board, || topics::prepare(&topology, &config, &client));
    let Some(topics) = io.block_on(prepare)? else { return Ok(()) };
    board.status().task_counts.clone_from(&topics.task_counts);
    let id = directory.as_ref().map_or_else(directory::new_id, |it| it.instance_id.clone());
    let instance = Arc::new(Instance {
        id,
        topology,
        config: config.into(),
        client,
        io: io.handle().clone(),
        topics,
        shelf,
        board,
    });
    let Some(mut globals) = Globals::load(&instance)? else { return Ok(()) };

    std::thread::scope(|scope| {
        let instance = &instance;
        let start = |index| {
            let thread = std::thread::Builder::new()
                .name(format!("streams-{index}"))
                .stack_size(STACK_BYTES);
            thread
                .spawn_scoped(scope, move || {
                    instance.board.see_through(|| worker::run(instance, index))
                })
                .map(drop)
        };
        let workers =
            if instance.topology.parts().is_empty() { 0 } else { instance.config.threads };
        instance.board.see_through(|| {
            (0..workers).try_for_each(start).map_err(no_thread)?;
            while !instance.board.is_stopping() {
                globals.follow()?;
                instance.shelf.sweep(instance.config.state_cleanup_delay)?;
            }
            Ok(())
        });
    });
    Ok(())
}

/// Repeats `attempt` until it succeeds or fails for good. `None` if the instance stops first.
pub(super) async fn persistently<T, F: Future<Output = Result<T>>>(
    board: &Board,
    attempt: impl Fn() -> F,
) -> Result<Option<T>> {
    let attempts = async {
        let mut failures = 0;
        loop {
            match attempt().await {
                Err(error) if !is_fatal(&error) && failures % QUIET_ATTEMPTS == 0 => {
                    tracing::warn!("waiting: {error}")
                }
                Err(error) if !is_fatal(&error) => {}
                outcome => return outcome,
            }
            failures += 1;
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
    };
    tokio::select! {
        outcome = attempts => outcome.map(Some),
        () = board.stopping() => Ok(None),
    }
}

impl Instance {
    /// For each thread that has caches.
    pub(super) fn cache_bytes(&self) -> usize {
        self.config.memory
            / 2
            / (self.config.threads + usize::from(!self.topology.globals().is_empty()))
    }

    /// For reading without a group.
    pub(super) fn consumer_config(&self) -> ConsumerConfig {
        let mut config = self.config.consumer.clone();
        (config.group_instance_id, config.enable_auto_commit) = (None, false);
        (config.isolation_level, config.auto_offset_reset) =
            (IsolationLevel::ReadCommitted, OffsetReset::Earliest);
        config
    }

    /// Of a sub-topology, in the order that its tasks have them.
    pub(super) fn inputs(&self, sub_topology: usize) -> impl Iterator<Item = String> {
        self.topology.parts()[sub_topology]
            .inputs
            .iter()
            .map(|it| it.name(&self.config.application_id))
    }

    /// During an upgrade, a leader with another topology may split a task's partitions. It then waits.
    pub(super) fn is_whole(&self, (task, partitions): &(TaskId, Vec<TopicPartition>)) -> bool {
        let has_it = |topic: &String| {
            self.topics.described[topic].partitions.len() > task.partition as usize
        };
        self.inputs(task.sub_topology).filter(has_it).count() <= partitions.len()
    }

    /// The tasks that these partitions make up.
    pub(super) fn tasks_of(
        &self,
        partitions: &[TopicPartition],
    ) -> BTreeMap<TaskId, Vec<TopicPartition>> {
        let parts = 0..self.topology.parts().len();
        let readers =
            BTreeMap::from_iter(parts.flat_map(|part| self.inputs(part).map(move |it| (it, part))));
        let mut tasks = BTreeMap::<_, Vec<_>>::new();
        for it in partitions {
            if let Some(&sub_topology) = readers.get(&*it.topic) {
                tasks
                    .entry(TaskId { sub_topology, partition: it.partition })
                    .or_default()
                    .push(it.clone());
            }
        }
        tasks
    }
}
