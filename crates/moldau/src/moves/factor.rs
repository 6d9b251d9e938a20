//! Planning the moves that give a topic another replication factor.

use std::collections::BTreeMap;

use anyhow::ensure;
use moldau_client::ErrorKind;
use moldau_client::admin::{Admin, Move, Topic};

use super::UnderWay;
use crate::output::counted;

/// Adds replicas in the emptiest racks and brokers, and drops first those that are out of sync.
pub(crate) async fn plan(
    admin: &Admin,
    topic: &Topic,
    factor: usize,
    under_way: &UnderWay,
) -> anyhow::Result<Vec<Move>> {
    let brokers = admin.describe_cluster().await?.brokers;
    let cordoned = match admin.health().await {
        Ok(health) => health.nodes.iter().filter(|it| it.is_cordoned).map(|it| it.id).collect(),
        // Apache Kafka.
        Err(error) if error.kind() == ErrorKind::Protocol => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    let open = Vec::from_iter(brokers.iter().map(|it| it.id).filter(|id| !cordoned.contains(id)));
    let rack = |id: i32| brokers.iter().find(|it| it.id == id).and_then(|it| it.rack.as_ref());
    let rack_mates = |replicas: &[i32], id| {
        replicas.iter().filter(|&&other| rack(id).is_some() && rack(other) == rack(id)).count()
    };
    let mut load = BTreeMap::<i32, isize>::new();
    for partition in admin.list_topics().await?.iter().flat_map(|it| &it.partitions) {
        partition.replicas.iter().for_each(|&id| *load.entry(id).or_default() += 1);
    }

    let mut plan = Vec::new();
    for (partition, at) in topic.partitions.iter().zip(topic.topic_partitions()) {
        let mut from = partition.replicas.clone();
        from.retain(|id| under_way.get(&at).is_none_or(|moving| !moving.removing.contains(id)));
        let mut to = from.clone();
        while to.len() < factor
            && let Some(&id) = (open.iter().filter(|id| !to.contains(id)))
                .min_by_key(|&&id| (rack_mates(&to, id), load.get(&id).copied().unwrap_or(0)))
        {
            to.push(id);
            *load.entry(id).or_default() += 1;
        }
        while to.len() > factor
            && let Some(&id) = to.iter().max_by_key(|&&id| {
                let is_behind = !partition.in_sync_replicas.contains(&id);
                (is_behind, !open.contains(&id), id != to[0], rack_mates(&to, id), load.get(&id))
            })
        {
            to.retain(|&other| other != id);
            *load.entry(id).or_default() -= 1;
        }
        ensure!(
            to.len() == factor,
            "the brokers that are running and not cordoned can give {at} only {}; \
             start more, or ask for fewer",
            counted(to.len(), "replica")
        );
        if to != from {
            plan.push(Move::new(at, from, to));
        }
    }
    Ok(plan)
}
