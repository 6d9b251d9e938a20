//! One thread: a member of the group, which polls, processes and commits.

mod commit;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_client::TopicPartition;
use moldau_client::consumer::{
    Commit, Consumer, GroupProtocol, IsolationLevel, Rebalance, Records,
};
use tokio::sync::{mpsc, oneshot};

use super::board::Holdings;
use super::following::Follower;
use super::holding::{Holding, Tools};
use super::instance::Instance;
use super::protocol::{self, Briefing, TaskAssignor};
use super::running::Failure;
use super::writer::Writer;
use super::{TaskState, is_fatal, wall_time};
use crate::processor::Environment;
use crate::{Counts, Error, ErrorKind, Result, TaskId};

const RECORDS_A_POLL: usize = 4096;
/// A task takes so many records before the next has its turn.
const RECORDS_A_TURN: usize = 128;
/// Between two looks at the group, the timers and the tasks that are starting.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const WHILE_STARTING: Duration = Duration::from_millis(2);

/// The consumer's callback waits until the sender is dropped.
type Event = (Rebalance, oneshot::Sender<()>);

struct Worker {
    instance: Arc<Instance>,
    index: usize,
    consumer: Consumer,
    events: mpsc::UnboundedReceiver<Event>,
    writer: Rc<Writer>,
    follower: Follower,
    environment: Rc<Environment>,
    tasks: BTreeMap<TaskId, Holding>,
    /// The last round has ended with records still queued.
    is_behind: bool,
    last_commit: Instant,
    last_purge: Instant,
    purged: Vec<(TopicPartition, Commit)>,
    counts: Counts,
    /// As the board has them.
    published: Vec<(TaskId, TaskState)>,
}

/// Why a round has ended early.
enum Setback {
    OfTask(TaskId, Failure),
    OfThread(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::OfThread(error)
    }
}

pub(super) fn run(instance: &Arc<Instance>, index: usize) -> Result<()> {
    let _context = instance.io.enter();
    let mut worker = Worker::new(instance, index)?;
    let mut outcome = Ok(());
    while outcome.is_ok() && !instance.board.is_stopping() {
        outcome = worker.round().or_else(|setback| worker.recover(setback));
        worker.publish();
    }
    worker.close(outcome)
}

impl Worker {
    fn new(instance: &Arc<Instance>, index: usize) -> Result<Self> {
        let (config, mut settings) = (&instance.config, instance.consumer_config());
        let writer = Rc::new(Writer::new(instance, index)?);
        (settings.group_id, settings.group_protocol) =
            (Some(config.application_id.clone()), GroupProtocol::Classic);
        settings.group_instance_id =
            config.consumer.group_instance_id.as_ref().map(|it| format!("{it}-{index}"));
        settings.assignors = vec![Arc::new(TaskAssignor(Arc::clone(instance)))];
        if !config.is_exactly_once()
            && config.consumer.isolation_level == IsolationLevel::ReadUncommitted
        {
            settings.isolation_level = IsolationLevel::ReadUncommitted;
        }
        let (mut consumer, (sender, events)) =
            (Consumer::new(&instance.client, settings)?, mpsc::unbounded_channel());
        consumer.on_rebalance(move |event, _| {
            let (done, is_done) = oneshot::channel();
            _ = sender.send((event, done));
            async { _ = is_done.await }
        });
        let topics =
            Vec::from_iter((0..instance.topology.parts().len()).flat_map(|it| instance.inputs(it)));
        consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))?;
        let globals = instance.board.status().globals.clone();
        let environment = Environment {
            config: Arc::clone(config),
            output: writer.clone(),
            meter: Rc::default(),
            globals,
        };
        Ok(Self {
            instance: Arc::clone(instance),
            index,
            consumer,
            events,
            writer,
            follower: Follower::new(instance)?,
            environment: environment.into(),
            tasks: BTreeMap::new(),
            is_behind: false,
            last_commit: Instant::now(),
            last_purge: Instant::now(),
            purged: Vec::new(),
            counts: Counts::default(),
            published: Vec::new(),
        })
    }

    fn round(&mut self) -> Result<(), Setback> {
        self.poll()?;
        self.with_each_task(|_, task, tools| task.advance(tools))?;
        self.process()?;
        if self.last_commit.elapsed() >= self.instance.config.commits_every() {
            self.commit()?;
        }
        self.keep_within_memory()
    }

    fn with_each_task(
        &mut self,
        mut each: impl FnMut(TaskId, &mut Holding, &mut Tools<'_>) -> Result<()>,
    ) -> Result<()> {
        let Self { instance, environment, consumer, follower, tasks, .. } = self;
        let tools = &mut Tools { instance, environment, consumer, follower };
        tasks.iter_mut().try_for_each(|(&id, task)| each(id, task, tools))
    }

    fn patience(&mut self) -> Duration {
        let timers = self
            .tasks
            .values_mut()
            .filter_map(|it| it.running().filter(|it| it.stopped_by.is_none())?.task.next_timer());
        let timer =
            timers.min().map(|due| Duration::from_millis((due - wall_time()).max(0) as u64));
        let commit = self
            .instance
            .config
            .commits_every()
            .saturating_sub(self.last_commit.elapsed())
            .max(WHILE_STARTING);
        let usual = if self.tasks.values().any(Holding::is_starting) {
            WHILE_STARTING
        } else {
            LONGEST_PAUSE
        };
        usual.min(commit).min(timer.unwrap_or(usual))
    }

    fn poll(&mut self) -> Result<(), Setback> {
        let patience = self.patience();
        let Self { instance, consumer, follower, events, is_behind, .. } = self;
        let (mut input, mut changes, mut event) =
            (Ok(Records::default()), Ok(Records::default()), None);
        instance.io.block_on(async {
            tokio::select! {
                // Even a thread that is behind has to poll, or the group would wait for it.
                polled = consumer.poll(if *is_behind { 1 } else { RECORDS_A_POLL }) => input = polled.map_err(Error::from),
                polled = follower.poll() => changes = polled,
                next = events.recv() => event = next,
                () = tokio::task::yield_now(), if *is_behind => {}
                () = tokio::time::sleep(patience) => {}
            }
        });
        let ridden_out = |polled: Result<Records>| match polled {
            Err(error) if !is_fatal(&error) => {
                tracing::warn!("still trying: {error}");
                Ok(Records::default())
            }
            polled => polled,
        };
        let changes = ridden_out(changes)?;
        self.counts.restored += changes.len() as u64;
        self.follower.take(changes);
        for (partition, run) in ridden_out(input)?.into_runs() {
            let task = self.tasks.values_mut().find(|it| it.inputs.contains(&partition));
            task.and_then(Holding::running)
                .into_iter()
                .for_each(|it| it.enqueue(&partition, run.clone()));
        }
        self.tasks
            .values_mut()
            .filter_map(Holding::running)
            .for_each(|it| it.observe(&self.consumer));
        match event {
            Some((event, _until_done)) => Ok(self.rebalance(event)?),
            None => Ok(()),
        }
    }

    fn process(&mut self) -> Result<(), Setback> {
        let (began, now) = (Instant::now(), wall_time());
        let (meter, limit) = (&self.environment.meter, self.instance.cache_bytes());
        let time = LONGEST_PAUSE.min(self.instance.config.commits_every());
        let mut tasks =
            Vec::from_iter(self.tasks.iter_mut().filter_map(|(&id, it)| Some((id, it.running()?))));
        tasks.iter_mut().try_for_each(|(id, it)| {
            it.tick(now).map_err(|error| Setback::OfTask(*id, error.into()))
        })?;
        // Rounds that end early must not always favour the same task.
        fastrand::shuffle(&mut tasks);
        while let Some((id, running)) = tasks.pop() {
            let mut steps = 0;
            while steps < RECORDS_A_TURN && running.step().map_err(|it| Setback::OfTask(id, it))? {
                // The clock is read seldom, but at once for records that are slow.
                steps += 1;
                if meter.get() > limit || steps.is_power_of_two() && began.elapsed() > time {
                    self.is_behind = true;
                    return Ok(());
                }
            }
            if steps == RECORDS_A_TURN {
                tasks.insert(0, (id, running));
            }
        }
        self.is_behind = false;
        Ok(())
    }

    /// The consumer goes on once this returns, so a setback is dealt with here.
    fn rebalance(&mut self, event: Rebalance) -> Result<()> {
        let gone = match event {
            Rebalance::Revoked(partitions) => {
                self.commit().or_else(|it| self.recover(it)).map(|()| partitions)?
            }
            Rebalance::Lost(partitions) => self.roll_back().map(|()| partitions)?,
            Rebalance::Assigned(partitions) => {
                partitions.iter().for_each(|it| _ = self.consumer.pause(it));
                return self.take_assignment();
            }
            _ => return Ok(()),
        };
        self.drop_tasks(|_, task| task.inputs.iter().any(|it| gone.contains(it)))
    }

    fn take_assignment(&mut self) -> Result<()> {
        let Briefing { standby, endpoints } =
            protocol::decode(self.consumer.assignment_data().as_ref());
        let endpoints = endpoints
            .iter()
            .flat_map(|(endpoint, tasks)| tasks.iter().map(|&it| (it, endpoint.clone())));
        self.instance.board.status().endpoints = endpoints.collect();
        // A leader that runs another version of the topology may name tasks that this one lacks.
        let (parts, counts) = (self.instance.topology.parts(), &self.instance.topics.task_counts);
        let exists = |it: &TaskId| {
            counts.get(it.sub_topology).is_some_and(|&count| (0..count).contains(&it.partition))
        };
        let standby = standby
            .into_iter()
            .filter(|it| exists(it) && !parts[it.sub_topology].stores.is_empty());
        let mut wanted = BTreeMap::from_iter(standby.map(|it| (it, Vec::new())));
        wanted.extend(
            self.instance
                .tasks_of(&self.consumer.assignment())
                .into_iter()
                .filter(|it| self.instance.is_whole(it)),
        );

        let is_changed = |id: TaskId, task: &Holding| wanted.get(&id) != Some(&task.inputs);
        if self.tasks.iter().any(|(&id, it)| !it.is_standby() && is_changed(id, it)) {
            self.commit().or_else(|it| self.recover(it))?;
        }
        self.drop_tasks(is_changed)?;
        wanted.into_iter().for_each(|(id, inputs)| {
            _ = self.tasks.entry(id).or_insert_with(|| Holding::new(id, inputs))
        });
        Ok(())
    }

    fn drop_tasks(&mut self, is_gone: impl Fn(TaskId, &Holding) -> bool) -> Result<()> {
        self.with_each_task(
            |id, task, tools| if is_gone(id, task) { task.release(tools) } else { Ok(()) },
        )?;
        self.tasks.retain(|&id, task| !is_gone(id, task));
        self.publish();
        Ok(())
    }

    fn recover(&mut self, setback: Setback) -> Result<()> {
        match setback {
            Setback::OfTask(id, failure) if failure.error.kind() == ErrorKind::Record => {
                self.tasks.get_mut(&id).into_iter().for_each(|it| it.remember(failure.clone()));
            }
            Setback::OfTask(_, Failure { error, .. }) | Setback::OfThread(error) => {
                match is_fatal(&error) {
                    true => return Err(error),
                    false => tracing::warn!("going back to the last commit: {error}"),
                }
            }
        }
        self.roll_back()
    }

    /// Every task starts again. Its stores hold all that is committed, unless a commit's answer was
    /// lost; then restoring brings the rest.
    fn roll_back(&mut self) -> Result<()> {
        self.counts.rollbacks += 1;
        self.publish();
        self.with_each_task(
            |_, task, tools| if task.is_standby() { Ok(()) } else { task.release(tools) },
        )?;
        self.publish();
        self.writer.start_over()
    }

    fn publish(&mut self) {
        self.tasks
            .values_mut()
            .filter_map(Holding::running)
            .for_each(|it| self.counts.add(it.task.take_counts()));
        let (states, mut status) =
            (self.tasks.iter().map(|(&id, it)| (id, it.state())), self.instance.board.status());
        status.counts.add(std::mem::take(&mut self.counts));
        if states.clone().eq(self.published.iter().copied()) {
            return;
        }
        self.published = states.collect();
        let running = self
            .tasks
            .values()
            .filter(|it| matches!(it.state(), TaskState::Running | TaskState::Stopped));
        let bases = running
            .flat_map(|it| &it.stores)
            .map(|it| (it.name.clone(), it.changelog.partition, it.cache.borrow().base.clone()));
        status
            .threads
            .insert(self.index, Holdings { tasks: self.published.clone(), bases: bases.collect() });
    }

    fn close(mut self, outcome: Result<()>) -> Result<()> {
        let outcome = outcome.and_then(|()| match self.commit() {
            // As after any rebalance or outage, whoever gets the tasks does that work again.
            Err(Setback::OfThread(error)) if !is_fatal(&error) => {
                tracing::warn!("stopping without a last commit: {error}");
                Ok(())
            }
            Err(Setback::OfTask(_, Failure { error, .. }) | Setback::OfThread(error)) => {
                Err(error.within("the last commit has failed"))
            }
            Ok(()) => Ok(()),
        });
        self.writer.close();
        let released = self.drop_tasks(|_, _| true);
        drop(self.events);
        let leave = async {
            tokio::time::timeout(
                self.instance.config.consumer.heartbeat_interval * 5,
                self.consumer.close(),
            )
            .await
        };
        _ = self.instance.io.block_on(leave);
        outcome.and(released)
    }
}
