//! What requests see: the metadata, and the partitions that it gives this broker, as of one moment.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use moldau_config::{Settings, TopicConfig};
use moldau_groups::Catalog;
use moldau_metadata::{Image, Partition as State, Topic};
use moldau_wire::{ErrorCode, Uuid};

use crate::partition::Partition;

/// Immutable. Each change of the metadata publishes a new one, so readers take no lock.
#[derive(Debug, Default)]
pub(crate) struct View {
    pub(crate) image: Image,
    pub(crate) settings: Settings,
    /// The same for the group coordinator, which fills it in when it first needs it.
    pub(crate) catalog: OnceLock<Arc<Catalog>>,
    by_name: HashMap<String, Arc<LocalTopic>>,
    by_id: HashMap<Uuid, Arc<LocalTopic>>,
}

#[derive(Debug)]
pub(crate) struct LocalTopic {
    pub(crate) metadata: Arc<Topic>,
    pub(crate) config: Arc<TopicConfig>,
    /// `None` where this broker has no replica.
    pub(crate) partitions: Vec<Option<Arc<Partition>>>,
}

/// How a request names a topic. Newer versions use the id.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum TopicRef<Name> {
    Name(Name),
    Id(Uuid),
}

impl View {
    pub(crate) fn new(image: Image, settings: Settings, topics: &[Arc<LocalTopic>]) -> Self {
        let topics = || topics.iter().cloned();
        Self {
            image,
            settings,
            catalog: OnceLock::new(),
            by_name: topics().map(|topic| (topic.metadata.name.clone(), topic)).collect(),
            by_id: topics().map(|topic| (topic.metadata.id, topic)).collect(),
        }
    }

    /// In no particular order.
    pub(crate) fn topics(&self) -> impl Iterator<Item = &Arc<LocalTopic>> {
        self.by_id.values()
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.topics().flat_map(|topic| topic.partitions.iter().flatten())
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&Arc<LocalTopic>, ErrorCode> {
        self.by_name.get(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }

    pub(crate) fn topic_by_id(&self, id: Uuid) -> Result<&Arc<LocalTopic>, ErrorCode> {
        self.by_id.get(&id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    }

    pub(crate) fn resolve(
        &self,
        topic: &TopicRef<impl AsRef<str>>,
    ) -> Result<&Arc<LocalTopic>, ErrorCode> {
        match topic {
            TopicRef::Name(name) => self.topic(name.as_ref()),
            TopicRef::Id(id) => self.topic_by_id(*id),
        }
    }

    pub(crate) fn partition(&self, topic: &str, index: i32) -> Result<&Arc<Partition>, ErrorCode> {
        self.topic(topic)?.partition(index)
    }
}

impl LocalTopic {
    pub(crate) fn partition(&self, index: i32) -> Result<&Arc<Partition>, ErrorCode> {
        let found = usize::try_from(index).ok().and_then(|index| self.partitions.get(index));
        let known = found.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        known.as_ref().ok_or(ErrorCode::NOT_LEADER_OR_FOLLOWER)
    }

    /// The partitions of which this broker has a replica.
    pub(crate) fn held(&self) -> impl Iterator<Item = (i32, &State, &Arc<Partition>)> {
        let all = self.metadata.indexed_partitions().zip(&self.partitions);
        all.filter_map(|((index, state), held)| Some((index, state, held.as_ref()?)))
    }
}
