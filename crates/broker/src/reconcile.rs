//! Bringing this broker's partitions in line with the metadata. It waits for the disk.

use std::sync::Arc;

use moldau_config::{Settings, TopicConfig};
use moldau_log::LogError;
use moldau_metadata::{Image, Topic};
use moldau_replica::{Assignment, Identity, Replica};
use moldau_wire::ErrorCode;

use crate::clock::now_ms;
use crate::disk::outage::{self, Outage};
use crate::node::Node;
use crate::partition::Partition;
use crate::view::{LocalTopic, View};

/// Opens, updates and deletes partitions, then shows requests the result. A revisit also looks at
/// the topics that have not changed, for offline partitions to bring back.
pub(crate) fn reconcile(node: &Arc<Node>, image: Image, is_revisit: bool) {
    node.newest_image.store(Arc::new(image.clone()));
    let old = node.view.load_full();
    let settings = node.settings_under(&image);
    let has_new_defaults = image.cluster_configs() != old.image.cluster_configs()
        || image.broker_configs(node.id) != old.image.broker_configs(node.id);
    node.metrics.note_metadata(node.id, &old.image, &image);
    let has_new_nodes = !image.has_same_nodes(&old.image);
    if has_new_nodes {
        log_node_changes(node.id, &old.image, &image);
    }

    // First, because a new topic may need the name of a deleted one.
    let is_deleted = |topic: &&Arc<LocalTopic>| image.topic_by_id(topic.metadata.id).is_none();
    let deleted = old.topics().filter(is_deleted).map(|topic| delete_topic(node, topic)).count();

    let mut adoption =
        Adoption { node, image: &image, settings: &settings, has_new_nodes, reread: 0 };
    let mut adopt = |topic: &Arc<Topic>| match old.topic_by_id(topic.id).ok() {
        Some(known) if has_new_defaults || known.metadata.configs != topic.configs => {
            adoption.topic(topic, Arc::new(settings.topic(&topic.configs)), Some(known))
        }
        Some(known) if Arc::ptr_eq(&known.metadata, topic) && !has_new_nodes && !is_revisit => {
            Arc::clone(known)
        }
        Some(known) => adoption.topic(topic, Arc::clone(&known.config), Some(known)),
        None => adoption.topic(topic, Arc::new(settings.topic(&topic.configs)), None),
    };
    let topics: Vec<_> = image.topics().map(&mut adopt).collect();
    if adoption.reread > 0 {
        let bytes = adoption.reread;
        tracing::info!("recovered from an unclean stop by rereading {bytes} bytes of log");
    }

    node.view.store(Arc::new(View::new(image, settings, &topics)));
    node.coordinators.reconcile(node, deleted > 0);
    node.housekeeping.ring();
    if has_new_defaults {
        node.cleaning.ring();
    }
}

fn log_node_changes(own_id: i32, old: &Image, new: &Image) {
    for node in new.all_nodes().filter(|_| new.nodes().any(|other| other.id != own_id)) {
        if old.node(node.id).is_some_and(|before| before.status != node.status) {
            tracing::info!(
                "node {} is now {}",
                node.id,
                format!("{:?}", node.status).to_lowercase()
            );
        }
    }
}

struct Adoption<'a> {
    node: &'a Node,
    image: &'a Image,
    settings: &'a Settings,
    has_new_nodes: bool,
    reread: u64,
}

impl Adoption<'_> {
    fn topic(
        &mut self,
        topic: &Arc<Topic>,
        config: Arc<TopicConfig>,
        known: Option<&Arc<LocalTopic>>,
    ) -> Arc<LocalTopic> {
        let (node, now) = (self.node, now_ms());
        let max_lag_ms = self.settings.broker().replica_lag_time_max_ms;
        let all_have_changed =
            self.has_new_nodes || known.is_none_or(|known| !Arc::ptr_eq(&known.config, &config));
        let mut partitions = Vec::with_capacity(topic.partitions.len());
        for (index, state) in topic.indexed_partitions() {
            let held = known.and_then(|known| known.partition(index).ok());
            let before = known.and_then(|known| known.metadata.partition(index));
            let assignment = Assignment { config: &config, state, image: self.image, max_lag_ms };
            let identity = identity(node, topic, index);
            partitions.push(match (held, state.replicas.contains(&node.id)) {
                (Some(offline), true)
                    if outage::prepare_reopening(node, identity, offline, state, &config) =>
                {
                    let earlier = offline.outage.lock().clone();
                    Some(self.open(identity, assignment, earlier, now))
                }
                (Some(partition), true) => {
                    if all_have_changed || before != Some(state) {
                        _ = partition.change(now, |replica| replica.update(assignment, now));
                    }
                    Some(Arc::clone(partition))
                }
                (Some(partition), false) => {
                    delete(node, topic, index, partition, ErrorCode::NOT_LEADER_OR_FOLLOWER);
                    None
                }
                (None, true) => Some(self.open(identity, assignment, None, now)),
                (None, false) => None,
            });
        }
        Arc::new(LocalTopic { metadata: Arc::clone(topic), config, partitions })
    }

    fn open(
        &mut self,
        identity: Identity<'_>,
        assignment: Assignment<'_>,
        earlier: Option<Outage>,
        now: i64,
    ) -> Arc<Partition> {
        let (node, name) = (self.node, identity.directory_name());
        let opened = match Replica::open(&node.storage, identity, assignment, now) {
            Ok((replica, recovery)) => {
                self.reread += recovery.bytes_reread;
                if earlier.is_some() {
                    tracing::info!("partition {name} is online again");
                }
                Ok(replica)
            }
            Err(error) => {
                Err(outage::after_failed_open(node, &name, assignment.state, &error, earlier))
            }
        };
        let partition = Partition::new(opened, node);
        // Starts the sync of a recovered tail, if something waits for that.
        _ = partition.change(now, |_| ());
        partition
    }
}

fn identity<'a>(node: &Node, topic: &'a Topic, index: i32) -> Identity<'a> {
    Identity { topic: &topic.name, topic_id: topic.id, index, node_id: node.id }
}

fn delete_topic(node: &Node, topic: &LocalTopic) {
    for (index, _, partition) in topic.held() {
        delete(node, &topic.metadata, index, partition, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    }
}

fn delete(node: &Node, topic: &Topic, index: i32, partition: &Arc<Partition>, reason: ErrorCode) {
    let name = identity(node, topic, index).directory_name();
    let deleted = partition.change(now_ms(), |replica| replica.delete(reason));
    if let Err(error) = deleted.unwrap_or_else(|_never_opened| node.storage.discard(&name)) {
        tracing::error!("the files of deleted partition {name} stay until a restart: {error}");
    }
}

/// Removes the partitions that were deleted or moved away while this node was down. Unless
/// `trusts_image`, they are only set aside: the metadata may be a recovery's, and not know them.
pub(crate) fn clear_out_unassigned(
    node: &Node,
    image: &Image,
    trusts_image: bool,
) -> Result<(), LogError> {
    let assigned = |name: &str| {
        let (topic, index) = name.rsplit_once('-')?;
        let topic = image.topic(topic)?;
        Some((topic.id, topic.partition(index.parse().ok()?)?.replicas.contains(&node.id)))
    };
    let is_settled =
        |name: &str| trusts_image && assigned(name).is_some_and(|(_, is_ours)| is_ours);
    for (name, topic_id) in node.storage.unknown_partitions(is_settled)? {
        match assigned(&name) {
            Some((id, true)) if id == topic_id => {}
            // A live topic's directory under another name is somebody's copy.
            None if image.topic_by_id(topic_id).is_some() => {}
            _ if trusts_image => {
                tracing::info!("removing {name}, which was deleted or has moved to other brokers");
                node.storage.discard(&name)?;
            }
            _ => {
                let aside = node.storage.set_aside(&name)?;
                tracing::warn!(
                    "the cluster has no use for {name}; moved it to {}",
                    aside.display()
                );
            }
        }
    }
    Ok(())
}
