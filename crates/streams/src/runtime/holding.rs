//! A task in a thread's hands, from its assignment until it runs: leasing its stores, finding its
//! offsets, and restoring.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::consumer::{Commit, Control, Position};
use tokio::task::JoinSet;

use super::following::{self, Follower, Offsets};
use super::instance::{Instance, persistently};
use super::running::{Failure, Running, stream_time_in};
use super::{TaskState, wall_time};
use crate::processor::Environment;
use crate::state::{Lease, SharedCache};
use crate::task::Task;
use crate::topology::is_internal_topic;
use crate::{Error, Result, TaskId};

pub(super) struct Holding {
    id: TaskId,
    /// None for a standby.
    pub(super) inputs: Vec<TopicPartition>,
    pub(super) stores: Vec<HeldStore>,
    stage: Stage,
    /// Where it has first started, for inputs without a committed offset. It outlasts a rollback.
    origins: Offsets,
    failure: Option<Failure>,
}

pub(super) struct HeldStore {
    pub(super) name: String,
    pub(super) changelog: TopicPartition,
    pub(super) cache: SharedCache,
    _lease: Lease,
}

enum Stage {
    Assigned,
    Locating(Vec<Lease>, JoinSet<Result<Option<Bearings>>>),
    Following(Bearings),
    Running(Box<Running>),
}

struct Bearings {
    commits: BTreeMap<TopicPartition, Commit>,
    origins: Offsets,
    changelog_ends: Offsets,
}

/// What a thread lends to the tasks that it holds.
pub(super) struct Tools<'a> {
    pub(super) instance: &'a Arc<Instance>,
    pub(super) environment: &'a Rc<Environment>,
    pub(super) consumer: &'a Control,
    pub(super) follower: &'a mut Follower,
}

impl Holding {
    pub(super) fn new(id: TaskId, inputs: Vec<TopicPartition>) -> Self {
        Self {
            id,
            inputs,
            stores: Vec::new(),
            stage: Stage::Assigned,
            origins: Offsets::new(),
            failure: None,
        }
    }

    pub(super) fn is_standby(&self) -> bool {
        self.inputs.is_empty()
    }

    pub(super) fn state(&self) -> TaskState {
        match &self.stage {
            _ if self.is_standby() => TaskState::Standby,
            Stage::Running(it) if it.stopped_by.is_some() => TaskState::Stopped,
            Stage::Running(_) => TaskState::Running,
            _ => TaskState::Restoring,
        }
    }

    /// Whether it waits for something other than records.
    pub(super) fn is_starting(&self) -> bool {
        matches!(self.stage, Stage::Assigned | Stage::Locating(..))
    }

    #[inline]
    pub(super) fn running(&mut self) -> Option<&mut Running> {
        if let Stage::Running(running) = &mut self.stage { Some(running) } else { None }
    }

    /// Its next run stops short of this.
    pub(super) fn remember(&mut self, failure: Failure) {
        self.failure = Some(failure);
    }

    /// Drops all that is not committed, and lets go of the stores.
    pub(super) fn release(&mut self, tools: &mut Tools<'_>) -> Result<()> {
        self.stage = Stage::Assigned;
        self.inputs.iter().for_each(|it| _ = tools.consumer.pause(it));
        self.stores.drain(..).try_for_each(|it| tools.follower.remove(&it.changelog))
    }

    /// Goes on to the next stage if it can. It never waits for a broker, since other tasks are running.
    pub(super) fn advance(&mut self, tools: &mut Tools<'_>) -> Result<()> {
        let is_standby = self.is_standby();
        match &mut self.stage {
            Stage::Assigned => self.locate(tools),
            Stage::Locating(leases, lookup) => match lookup.try_join_next() {
                Some(Ok(found)) => {
                    let leases = std::mem::take(leases);
                    found?.map_or(Ok(()), |bearings| self.follow(leases, bearings, tools))
                }
                Some(Err(panic)) => std::panic::resume_unwind(panic.into_panic()),
                None => Ok(()),
            },
            Stage::Following(it)
                if !is_standby && tools.follower.has_reached(&it.changelog_ends) =>
            {
                self.start(tools)
            }
            Stage::Following(_) | Stage::Running(_) => Ok(()),
        }
    }

    fn changelogs(&self, instance: &Instance) -> Vec<TopicPartition> {
        let stores = &instance.topology.parts()[self.id.sub_topology].stores;
        stores
            .iter()
            .map(|it| {
                TopicPartition::new(it.topic(&instance.config.application_id), self.id.partition)
            })
            .collect()
    }

    fn locate(&mut self, tools: &Tools<'_>) -> Result<()> {
        let (instance, TaskId { sub_topology, partition }) = (Arc::clone(tools.instance), self.id);
        let has_state = instance.topology.stores().any(|it| it.0.global_topic.is_none());
        if has_state && partition >= instance.topics.task_counts[sub_topology] {
            let topics = Vec::from_iter(instance.inputs(sub_topology)).join(" or ");
            return Err(Error::invalid(format!(
                "{topics} has got more partitions, so its keys have moved; restart the application"
            )));
        }
        let leases = instance.topology.parts()[sub_topology]
            .stores
            .iter()
            .map(|it| instance.shelf.lease(it, partition));
        let Some(leases) = leases.collect::<Result<_>>()? else { return Ok(()) };
        let (inputs, changelogs, consumer) =
            (self.inputs.clone(), self.changelogs(&instance), tools.consumer.clone());
        let mut lookup = JoinSet::new();
        lookup.spawn(async move {
            persistently(&instance.board, || bearings(&instance, &consumer, &inputs, &changelogs))
                .await
        });
        self.stage = Stage::Locating(leases, lookup);
        Ok(())
    }

    fn follow(
        &mut self,
        leases: Vec<Lease>,
        bearings: Bearings,
        tools: &mut Tools<'_>,
    ) -> Result<()> {
        let stores = &tools.instance.topology.parts()[self.id.sub_topology].stores;
        for ((store, changelog), lease) in
            stores.iter().zip(self.changelogs(tools.instance)).zip(leases)
        {
            let cache = following::open(
                tools.instance,
                &lease.base,
                &changelog.topic,
                &bearings.changelog_ends,
                &tools.environment.meter,
            )?;
            tools.follower.add(changelog.clone(), &cache);
            self.stores.push(HeldStore {
                name: store.name().into(),
                changelog,
                cache,
                _lease: lease,
            });
        }
        self.stage = Stage::Following(bearings);
        self.advance(tools)
    }

    fn start(&mut self, tools: &mut Tools<'_>) -> Result<()> {
        let Stage::Following(Bearings { commits, origins, .. }) = &self.stage else {
            return Ok(());
        };
        self.stores.iter().try_for_each(|it| tools.follower.remove(&it.changelog))?;
        let caches = self.stores.iter().map(|it| (it.name.clone(), Rc::clone(&it.cache))).collect();
        let times = (commits.values().filter_map(stream_time_in).max().unwrap_or(-1), wall_time());
        let task =
            Task::start(&tools.instance.topology, self.id, tools.environment, &caches, times)?;
        let starts = task.topics().iter().map(|topic| {
            let partition = self.inputs.iter().find(|it| *it.topic == *topic)?;
            let committed = commits.get(partition).map(|it| it.offset);
            let first = committed.or_else(|| {
                Some(*self.origins.entry(partition.clone()).or_insert(*origins.get(partition)?))
            })?;
            _ = tools.consumer.seek(partition, Position::Offset(first));
            Some((partition.clone(), first, committed))
        });
        let starts = starts.collect();
        let mut running = Running::new(task, starts, self.failure.clone());
        running.observe(tools.consumer);
        self.stage = Stage::Running(running.into());
        Ok(())
    }
}

/// The offsets are asked for first, which waits for a predecessor's transaction. The changelogs' ends
/// then cover all that it has committed, and restoring up to them waits for its markers too.
async fn bearings(
    instance: &Instance,
    consumer: &Control,
    inputs: &[TopicPartition],
    changelogs: &[TopicPartition],
) -> Result<Bearings> {
    let (admin, config) = (Admin::new(&instance.client), &instance.config);
    let commits =
        if inputs.is_empty() { BTreeMap::new() } else { consumer.commits(inputs).await? };
    let new = inputs.iter().filter(|it| !commits.contains_key(it)).cloned();
    let (at_end, at_start): (Vec<_>, Vec<_>) = new.partition(|it| {
        config.start_at_end && !is_internal_topic(&config.application_id, &it.topic)
    });
    let mut origins = admin.list_offsets(&at_start, OffsetAt::Earliest).await?;
    origins.append(&mut admin.list_offsets(&at_end, OffsetAt::Stable).await?);
    Ok(Bearings {
        commits,
        origins,
        changelog_ends: admin.list_offsets(changelogs, OffsetAt::Latest).await?,
    })
}
