//! A decision in the making. Every change of an existing node or partition goes through here, so
//! that none can forget an epoch, an election or the end of a move.

use std::collections::BTreeMap;

use moldau_config::{Settings, TopicConfig};
use moldau_metadata::{Image, MetadataRecord, NO_LEADER, Node, Partition, Status, Topic};
use moldau_wire::Uuid;
use moldau_wire::messages::PartitionId;

use crate::refusal::refuse;
use crate::sessions::Sessions;
use crate::{Proposal, Refusal};

pub(crate) struct Draft<'a> {
    base: &'a Image,
    settings: &'a Settings,
    sessions: Option<&'a Sessions>,
    /// `base` with the nodes as they will be.
    image: Image,
    records: Vec<MetadataRecord>,
    /// A partition gets one record, however often it is edited.
    partitions: BTreeMap<PartitionId, Partition>,
    configs: BTreeMap<Uuid, TopicConfig>,
}

/// One partition as it is being changed. The rules are its methods, each in its own file.
pub(crate) struct Edit<'a> {
    pub(crate) id: PartitionId,
    pub(crate) state: Partition,
    pub(crate) config: &'a TopicConfig,
    /// Only its nodes are up to date.
    pub(crate) image: &'a Image,
    /// Without them, no suspect is elected cleanly.
    pub(crate) sessions: Option<&'a Sessions>,
    /// The leader says, in this very change, that the replicas in sync have synced what is committed.
    pub(crate) is_synced: bool,
}

impl Edit<'_> {
    pub(crate) fn is_active(&self, id: i32) -> bool {
        self.image.broker(id).is_some_and(|broker| broker.status == Status::Active)
    }
}

/// The record that replaces a node's.
pub(crate) fn revised(node: Node) -> MetadataRecord {
    MetadataRecord::Node(Node { revision: node.revision + 1, ..node })
}

impl<'a> Draft<'a> {
    pub(crate) fn new(base: &'a Image, settings: &'a Settings) -> Self {
        let (records, partitions, configs) = Default::default();
        Self { base, settings, sessions: None, image: base.clone(), records, partitions, configs }
    }

    pub(crate) fn with_sessions(self, sessions: &'a Sessions) -> Self {
        Self { sessions: Some(sessions), ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.partitions.is_empty()
    }

    pub(crate) fn push(&mut self, record: MetadataRecord) {
        self.records.push(record);
    }

    pub(crate) fn revise(&mut self, node: Node) {
        let record = revised(node);
        self.image.replay(record.clone()).expect("a node's record fits any image");
        self.records.push(record);
    }

    /// Makes a change, and then whatever follows from it. `None` if there is no such partition.
    pub(crate) fn edit<R>(
        &mut self,
        id: PartitionId,
        change: impl FnOnce(&mut Edit<'_>) -> R,
    ) -> Option<R> {
        let topic = self.base.topic_by_id(id.topic_id)?;
        topic.partition(id.index)?;
        Some(self.edit_in(topic, id.index, change))
    }

    /// As [`edit`](Self::edit), for a partition that a client names.
    pub(crate) fn edit_named(
        &mut self,
        name: &str,
        index: i32,
        change: impl FnOnce(&mut Edit<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Some(topic) = self.base.topic(name) else {
            refuse!(UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic; check the name");
        };
        if topic.partition(index).is_none() {
            refuse!(
                UNKNOWN_TOPIC_OR_PARTITION,
                "`{name}` has no partition {index}; give one below {}",
                topic.partitions.len()
            );
        }
        self.edit_in(topic, index, change)
    }

    pub(crate) fn edit_where(
        &mut self,
        mut is_wanted: impl FnMut(&Partition) -> bool,
        mut change: impl FnMut(&mut Edit<'_>),
    ) {
        for topic in self.base.topics() {
            for (index, stored) in topic.indexed_partitions() {
                let id = PartitionId { topic_id: topic.id, index };
                if is_wanted(self.partitions.get(&id).unwrap_or(stored)) {
                    self.edit_in(topic, index, &mut change);
                }
            }
        }
    }

    /// Holds the elections, and ends the moves, that have become possible.
    pub(crate) fn settle(&mut self) {
        self.edit_where(|state| state.leader == NO_LEADER || state.reassignment.is_some(), |_| {});
    }

    pub(crate) fn finish<R>(mut self, reply: R) -> Proposal<R> {
        self.records.extend(self.partitions.into_iter().map(|(id, state)| {
            MetadataRecord::Partition { topic_id: id.topic_id, index: id.index, state }
        }));
        Proposal { records: self.records, reply }
    }

    fn edit_in<R>(
        &mut self,
        topic: &Topic,
        index: i32,
        change: impl FnOnce(&mut Edit<'_>) -> R,
    ) -> R {
        let id = PartitionId { topic_id: topic.id, index };
        let stored = &topic.partitions[index as usize];
        let before = self.partitions.get(&id).unwrap_or(stored);
        let config =
            self.configs.entry(topic.id).or_insert_with(|| self.settings.topic(&topic.configs));
        let (image, sessions) = (&self.image, self.sessions);
        let mut edit =
            Edit { id, state: before.clone(), config, image, sessions, is_synced: false };

        let outcome = change(&mut edit);
        edit.elect_if_leaderless();
        edit.complete_move();

        let mut state = edit.state;
        if state != *before {
            let has_lost_replica = before.replicas.iter().any(|id| !state.replicas.contains(id));
            let is_renewed = state.leader_epoch != before.leader_epoch;
            if state.leader != before.leader || has_lost_replica || is_renewed {
                state.leader_epoch = stored.leader_epoch + 1;
            }
            state.partition_epoch = stored.partition_epoch + 1;
            self.partitions.insert(id, state);
        }
        outcome
    }
}
