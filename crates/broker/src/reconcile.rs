//! Bringing this broker's partitions in line with the metadata. It waits for the disk.

use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_log::LogError;
use moldau_metadata::{Image, Topic};
use moldau_replica::Replica;

use crate::clock::now_ms;
use crate::node::Node;
use crate::partition::Partition;
use crate::view::{LocalTopic, View, identity};

/// Opens, updates and deletes partitions, then shows requests the result.
pub(crate) fn reconcile(node: &Arc<Node>, image: Image) {
    let old = node.view.load_full();
    let settings =
        old.settings.with_dynamic(image.cluster_configs(), image.broker_configs(node.id));
    let has_new_defaults = image.cluster_configs() != old.image.cluster_configs()
        || image.broker_configs(node.id) != old.image.broker_configs(node.id);

    // First, because a new topic may need the name of a deleted one.
    let is_deleted = |topic: &&Arc<LocalTopic>| image.topic_by_id(topic.metadata.id).is_none();
    let deleted = old.topics().filter(is_deleted).map(|topic| delete(node, topic)).count();

    let mut reread = 0;
    let mut adopt = |topic: &Arc<Topic>| match old.topic_by_id(topic.id).ok() {
        Some(known) if Arc::ptr_eq(&known.metadata, topic) && !has_new_defaults => {
            Arc::clone(known)
        }
        known => {
            let config = Arc::new(settings.topic(&topic.configs));
            let known = known.map_or(&[][..], |known| &known.partitions);
            let partitions = adopt_partitions(node, topic, &config, known, &mut reread);
            Arc::new(LocalTopic { metadata: Arc::clone(topic), config, partitions })
        }
    };
    let topics: Vec<_> = image.topics().map(&mut adopt).collect();
    if reread > 0 {
        tracing::info!("recovered from an unclean stop by rereading {reread} bytes of log");
    }

    node.view.store(Arc::new(View::new(image, settings, &topics)));
    node.groups.reconcile(node, deleted > 0);
    node.housekeeping.ring();
    if has_new_defaults {
        node.cleaning.ring();
    }
}

fn adopt_partitions(
    node: &Node,
    topic: &Topic,
    config: &Arc<TopicConfig>,
    known: &[Arc<Partition>],
    reread: &mut u64,
) -> Vec<Arc<Partition>> {
    let now = now_ms();
    let mut open = |index, leader_epoch| {
        let identity = identity(topic, index);
        let opened = Replica::open(&node.storage, identity, Arc::clone(config), leader_epoch, now);
        let replica =
            opened.inspect(|(_, recovery)| *reread += recovery.bytes_reread).inspect_err(|error| {
                tracing::error!("partition {} is offline: {error}", identity.directory_name());
            });
        Partition::new(replica.ok().map(|(replica, _)| replica), &node.pools.syncs)
    };
    let adopt = |(index, state): (i32, &moldau_metadata::Partition)| {
        let epoch = state.leader_epoch;
        let partition = known.get(index as usize).cloned().unwrap_or_else(|| open(index, epoch));
        _ = partition.change(now, |replica| replica.update(Arc::clone(config), epoch));
        partition
    };
    topic.indexed_partitions().map(adopt).collect()
}

fn delete(node: &Node, topic: &LocalTopic) {
    for (index, partition) in (0..).zip(&topic.partitions) {
        let name = identity(&topic.metadata, index).directory_name();
        let deleted = partition.change(now_ms(), Replica::delete);
        if let Err(error) = deleted.unwrap_or_else(|_never_opened| node.storage.discard(&name)) {
            tracing::error!("the files of deleted partition {name} stay until a restart: {error}");
        }
    }
}

/// Discards the directories of topics whose deletion a crash interrupted.
pub(crate) fn discard_deleted(node: &Node, image: &Image) -> Result<(), LogError> {
    let is_known = |name: &str| {
        let partition = name
            .rsplit_once('-')
            .and_then(|(topic, index)| image.topic(topic)?.partition(index.parse().ok()?));
        partition.is_some()
    };
    for (name, topic_id) in node.storage.unknown_partitions(is_known)? {
        // A live topic's directory under another name is somebody's copy.
        if image.topic_by_id(topic_id).is_none() {
            tracing::info!("removing {name}, whose topic was deleted");
            node.storage.discard(&name)?;
        }
    }
    Ok(())
}
