//! Rebuilding the metadata of a cluster that has lost its quorum, from one survivor's copy.
//!
//! That copy may lack the last changes, so every counter jumps past what they could have used.

use moldau_metadata::{Image, MetadataRecord, NO_LEADER, Node, Partition, Status, Topic};
use moldau_wire::Uuid;
use moldau_wire::messages::Finding;

use crate::findings::{Findings, partitions_where};
use crate::in_sync::filtered;

const NODE_JUMP: i64 = 1_000_000;
const LEADER_EPOCH_JUMP: i32 = 1000;
const PARTITION_EPOCH_JUMP: i32 = 1_000_000;
const PRODUCER_ID_JUMP: i64 = 1_000_000_000;

/// The image to found the new quorum with, and what is lost or at risk by doing so.
pub fn recover(image: &Image, survivor_id: i32) -> (Image, Vec<Finding>) {
    let mut records =
        vec![MetadataRecord::NextProducerId(image.next_producer_id() + PRODUCER_ID_JUMP)];
    let nodes = image.all_nodes().map(|node| recovered_node(node, survivor_id));
    records.extend(nodes.map(MetadataRecord::Node));

    let mut findings = Findings::default();
    let message = format!(
        "changes to topics, settings and replicas that had not reached node {survivor_id} are \
         lost; if a replica of its own fell out of sync in them, so are the records that it lacks"
    );
    findings.weakness("recent-changes", "", message);
    for Node { id, .. } in image.nodes().filter(|node| node.id != survivor_id) {
        let message = format!(
            "node {id} can return only once the `metadata` directory is removed from its data \
             directory; if it is gone for good, run `moldau cluster decommission {id}`"
        );
        findings.weakness("outdated-node", id, message);
    }
    for topic in image.topics() {
        check_topic(&mut findings, topic, survivor_id);
        records.extend(topic.indexed_partitions().map(|(index, state)| {
            let state = recovered_partition(state, survivor_id);
            MetadataRecord::Partition { topic_id: topic.id, index, state }
        }));
    }

    let mut recovered = image.clone();
    for record in records {
        recovered.replay(record).expect("each record replaces something that is in the image");
    }
    (recovered, findings.into_list())
}

fn recovered_node(node: &Node, survivor_id: i32) -> Node {
    let is_survivor = node.id == survivor_id;
    let stays_retired = node.status == Status::Retired && !is_survivor;
    Node {
        epoch: node.epoch + NODE_JUMP,
        revision: node.revision + NODE_JUMP,
        // A run from before must not be handed the new epoch by repeating its registration.
        incarnation_id: Uuid::ZERO,
        voter_id: Uuid::ZERO,
        is_controller: node.is_controller || is_survivor,
        should_vote: node.should_vote || is_survivor,
        status: if stays_retired { Status::Retired } else { Status::Fenced },
        ..node.clone()
    }
}

fn recovered_partition(state: &Partition, survivor_id: i32) -> Partition {
    let suspect = if state.counts_on(survivor_id) {
        [survivor_id].into()
    } else {
        filtered(&state.replicas, |id| state.counts_on(id))
    };
    Partition {
        replicas: state.replicas.clone(),
        suspect,
        reassignment: state.reassignment.clone(),
        leader: NO_LEADER,
        leader_epoch: state.leader_epoch + LEADER_EPOCH_JUMP,
        partition_epoch: state.partition_epoch + PARTITION_EPOCH_JUMP,
        ..Partition::default()
    }
}

fn check_topic(findings: &mut Findings, topic: &Topic, id: i32) {
    if let Some(partitions) = partitions_where(topic, |state| !state.replicas.contains(&id)) {
        let message = format!(
            "node {id} has no replica of {partitions}; the records are lost unless the brokers \
             that were in sync return with their data"
        );
        findings.fault("no-replica", &topic.name, message);
    }
    let is_behind = |state: &Partition| state.replicas.contains(&id) && !state.counts_on(id);
    if let Some(partitions) = partitions_where(topic, is_behind) {
        let message = format!(
            "node {id} was out of sync for {partitions}; there is no leader until the brokers that \
             were in sync return, or an unclean election gives up the records that it lacks"
        );
        findings.fault("out-of-sync", &topic.name, message);
    }
    if let Some(partitions) = partitions_where(topic, |state| state.suspect.contains(&id)) {
        let message = format!(
            "node {id} had stopped uncleanly and not caught up on {partitions}; it will lead, and \
             the last records may be lost"
        );
        findings.weakness("unsynced", &topic.name, message);
    }
}
