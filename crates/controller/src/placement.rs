//! Choosing the brokers for new partitions, or checking a client's choice.

use std::sync::Arc;

use moldau_metadata::{Image, Partition};

use crate::Refusal;
use crate::duplicates::repeated;
use crate::limits::check_cluster_size;
use crate::refusal::refuse;

/// Places the partitions of one request.
pub(crate) struct Placer<'a> {
    image: &'a Image,
    unfenced: Vec<i32>,
    /// Counts those placed so far too. It also says whose turn it is to lead, so that many small
    /// topics spread as evenly as one large one.
    cluster_partitions: usize,
}

impl<'a> Placer<'a> {
    pub(crate) fn new(image: &'a Image) -> Self {
        let unfenced = image.unfenced_brokers().map(|broker| broker.id).collect();
        Self { image, unfenced, cluster_partitions: image.partition_count() }
    }

    /// The replicas of a topic for which nobody has set a number.
    pub(crate) fn natural_replication_factor(&self) -> usize {
        self.unfenced.len().clamp(1, 3)
    }

    /// Deals out `count` partitions of `factor` replicas to the unfenced brokers in turn.
    pub(crate) fn spread(
        &mut self,
        count: usize,
        factor: usize,
    ) -> Result<Vec<Partition>, Refusal> {
        let live = self.unfenced.len();
        if factor > live {
            refuse!(
                INVALID_REPLICATION_FACTOR,
                "a replication factor of {factor} needs as many brokers, and the cluster has {live} \
                 running; lower the replication factor, or start more brokers"
            );
        }
        let first_turn = self.cluster_partitions;
        self.reserve(count)?;
        let place = |turn: usize| {
            let replicas: Arc<[i32]> =
                (turn..turn + factor).map(|turn| self.unfenced[turn % live]).collect();
            new_partition(Arc::clone(&replicas), replicas)
        };
        Ok((first_turn..first_turn + count).map(place).collect())
    }

    /// Accepts the client's own list of `factor` brokers for each partition.
    pub(crate) fn assign<'b>(
        &mut self,
        lists: impl Iterator<Item = &'b [i32]>,
        factor: usize,
    ) -> Result<Vec<Partition>, Refusal> {
        let partitions: Vec<_> =
            lists.map(|list| self.assigned(list, factor)).collect::<Result<_, _>>()?;
        self.reserve(partitions.len())?;
        Ok(partitions)
    }

    fn assigned(&self, replicas: &[i32], factor: usize) -> Result<Partition, Refusal> {
        if replicas.is_empty() {
            refuse!(INVALID_REPLICA_ASSIGNMENT, "a partition is assigned no broker; give it one");
        }
        if let Some(id) = replicas.iter().find(|&&id| self.image.broker(id).is_none()) {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "broker {id} is not in the cluster; choose among {:?}",
                self.unfenced
            );
        }
        if let Some(id) = repeated(replicas).first() {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "a partition is assigned broker {id} twice; give each replica its own broker"
            );
        }
        if replicas.len() != factor {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "the assignment {replicas:?} differs in length from the topic's other partitions; \
                 give each partition {factor}"
            );
        }
        let isr: Arc<[i32]> =
            replicas.iter().copied().filter(|id| self.unfenced.contains(id)).collect();
        if isr.is_empty() {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "none of the brokers {replicas:?} is running; start one, or choose among {:?}",
                self.unfenced
            );
        }
        Ok(new_partition(replicas.into(), isr))
    }

    fn reserve(&mut self, count: usize) -> Result<(), Refusal> {
        check_cluster_size(self.cluster_partitions, count)?;
        self.cluster_partitions += count;
        Ok(())
    }
}

fn new_partition(replicas: Arc<[i32]>, isr: Arc<[i32]>) -> Partition {
    Partition { leader: isr[0], replicas, isr, leader_epoch: 0, partition_epoch: 0 }
}
