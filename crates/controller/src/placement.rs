//! Choosing the brokers for new partitions, or checking a client's choice.

use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_metadata::{Image, NO_LEADER, Partition, Status, Topic};

use crate::Refusal;
use crate::duplicates::repeated;
use crate::in_sync::{enough, filtered};
use crate::layout::Layout;
use crate::limits::check_cluster_size;
use crate::refusal::refuse;

/// Places the partitions of one request.
pub(crate) struct Placer<'a> {
    image: &'a Image,
    /// Made when first needed, since it counts every partition of the cluster.
    layout: Option<Layout>,
    /// Counts those placed so far too.
    cluster_partitions: usize,
}

impl<'a> Placer<'a> {
    pub(crate) fn new(image: &'a Image) -> Self {
        Self { image, layout: None, cluster_partitions: image.partition_count() }
    }

    /// Places `count` partitions of `factor` replicas, for a new topic or one that is `growing`.
    pub(crate) fn spread(
        &mut self,
        growing: Option<&Topic>,
        config: &TopicConfig,
        count: usize,
        factor: usize,
    ) -> Result<Vec<Partition>, Refusal> {
        let image = self.image;
        let open = open_brokers(image).count();
        if factor > open {
            refuse!(
                INVALID_REPLICATION_FACTOR,
                "a replication factor of {factor} needs as many brokers, and the cluster has {open} \
                 that take replicas; lower the replication factor, or start more brokers"
            );
        }
        self.reserve(count)?;
        let layout = self.layout();
        layout.start_topic(growing);
        let place = |_| {
            let mut replicas = Vec::from_iter(layout.best_leader(|_| true));
            for _ in 1..factor {
                replicas.extend(layout.best_addition(&replicas).map(|site| site.id));
            }
            layout.count(&replicas, 1);
            new_partition(image, config, replicas.into())
        };
        Ok((0..count).map(place).collect())
    }

    /// Accepts the client's own list of `factor` brokers for each partition.
    pub(crate) fn assign<'b>(
        &mut self,
        config: &TopicConfig,
        lists: impl Iterator<Item = &'b [i32]>,
        factor: usize,
    ) -> Result<Vec<Partition>, Refusal> {
        let partitions: Vec<_> =
            lists.map(|list| self.assigned(config, list, factor)).collect::<Result<_, _>>()?;
        self.reserve(partitions.len())?;
        let layout = self.layout();
        partitions.iter().for_each(|state| layout.count(&state.replicas, 1));
        Ok(partitions)
    }

    fn assigned(
        &self,
        config: &TopicConfig,
        replicas: &[i32],
        factor: usize,
    ) -> Result<Partition, Refusal> {
        check_replicas(self.image, replicas, &[])?;
        if replicas.len() != factor {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "the assignment {replicas:?} differs in length from the topic's other partitions; \
                 give each partition {factor}"
            );
        }
        let state = new_partition(self.image, config, replicas.into());
        if state.leader == NO_LEADER {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "none of the brokers {replicas:?} is running; start one, or choose among {:?}",
                self.image.active_brokers().map(|broker| broker.id).collect::<Vec<_>>()
            );
        }
        Ok(state)
    }

    fn layout(&mut self) -> &mut Layout {
        let image = self.image;
        self.layout.get_or_insert_with(|| Layout::new(image, image.partition_count() as u64))
    }

    fn reserve(&mut self, count: usize) -> Result<(), Refusal> {
        check_cluster_size(self.cluster_partitions, count)?;
        self.cluster_partitions += count;
        Ok(())
    }
}

/// The brokers that may be given replicas, whether they are running or not.
pub(crate) fn open_brokers(image: &Image) -> impl Iterator<Item = i32> {
    image.brokers().filter(|broker| !broker.is_cordoned).map(|broker| broker.id)
}

/// Checks a client's list for a partition that is on the `current` brokers.
pub(crate) fn check_replicas(
    image: &Image,
    replicas: &[i32],
    current: &[i32],
) -> Result<(), Refusal> {
    if replicas.is_empty() {
        refuse!(INVALID_REPLICA_ASSIGNMENT, "a partition is assigned no broker; give it one");
    }
    for &id in replicas {
        let fault = match image.broker(id) {
            None => "not in the cluster",
            Some(broker) if broker.is_cordoned && !current.contains(&id) => "cordoned",
            Some(_) => continue,
        };
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "broker {id} is {fault}; choose among {:?}",
            open_brokers(image).collect::<Vec<_>>()
        );
    }
    if let Some(id) = repeated(replicas).first() {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "a partition is assigned broker {id} twice; give each replica its own broker"
        );
    }
    Ok(())
}

fn new_partition(image: &Image, config: &TopicConfig, replicas: Arc<[i32]>) -> Partition {
    let is_active = |id| image.broker(id).is_some_and(|broker| broker.status == Status::Active);
    let isr = filtered(&replicas, is_active);
    // Nothing is committed yet, so even a broker that is away holds all that is.
    let needs_standbys = isr.len() < enough(config, replicas.len());
    let eligible = filtered(&replicas, |id| needs_standbys && !isr.contains(&id));
    let leader = isr.first().copied().unwrap_or(NO_LEADER);
    Partition { replicas, isr, eligible, leader, ..Partition::default() }
}
