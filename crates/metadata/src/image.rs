//! The cluster's metadata at one point in the log.

use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use moldau_auth::acl::Acls;
use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_wire::Uuid;

use crate::{
    Cluster, Configs, MetadataRecord, Node, Partition, Quotas, RecordError, Status, Topic,
    collision_key,
};

static NO_CONFIGS: Configs = Configs::new();

/// Changed only by replaying records. A clone takes constant time, and later replays leave it as
/// it was. A topic that no record touches keeps its `Arc`, so `Arc::ptr_eq` finds what changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    cluster: Option<Arc<Cluster>>,
    nodes: OrdMap<i32, Arc<Node>>,
    // The only map that holds the topics, so that a run of records edits one in place.
    topics: OrdMap<Arc<str>, Arc<Topic>>,
    names_by_id: OrdMap<Uuid, Arc<str>>,
    names_by_collision_key: OrdMap<Arc<str>, Arc<str>>,
    partition_count: usize,
    broker_configs: OrdMap<Option<i32>, Arc<Configs>>,
    group_configs: OrdMap<Arc<str>, Arc<Configs>>,
    next_producer_id: i64,
    acls: Acls,
    credentials: OrdMap<(String, ScramHash), Arc<ScramCredential>>,
    quotas: Quotas,
}

/// A record that cannot be read, or that the controller could not have written at this point.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Unreadable(#[from] RecordError),
    #[error("a record creates topic `{name}` with id {id}, but that name or id is taken")]
    TopicExists { name: String, id: Uuid },
    #[error("a record changes the topic with id {0}, which does not exist")]
    UnknownTopic(Uuid),
    #[error("a record sets partition {index} of `{topic}`, which has only {count}")]
    PartitionGap { topic: String, index: i32, count: usize },
}

impl Image {
    /// `None` until the first node has registered.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_deref()
    }

    /// Finds a retired one too.
    pub fn node(&self, id: i32) -> Option<&Node> {
        self.nodes.get(&id).map(Arc::as_ref)
    }

    /// Retired ones too. This and the lists below are in order of id.
    pub fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref)
    }

    /// All but the retired.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all_nodes().filter(|node| node.status != Status::Retired)
    }

    /// Finds a fenced one, but not a retired one.
    pub fn broker(&self, id: i32) -> Option<&Node> {
        self.node(id).filter(|node| node.is_broker && node.status != Status::Retired)
    }

    /// Fenced ones too.
    pub fn brokers(&self) -> impl Iterator<Item = &Node> {
        self.nodes().filter(|node| node.is_broker)
    }

    /// Those that are active or stopping.
    pub fn running_brokers(&self) -> impl Iterator<Item = &Node> {
        self.brokers().filter(|broker| broker.is_running())
    }

    pub fn active_brokers(&self) -> impl Iterator<Item = &Node> {
        self.brokers().filter(|broker| broker.status == Status::Active)
    }

    pub fn has_same_nodes(&self, other: &Self) -> bool {
        self.nodes.ptr_eq(&other.nodes) || self.nodes == other.nodes
    }

    /// Whether no record has touched a topic between the two. Takes constant time, so it may say
    /// no of images that were built apart.
    pub fn shares_topics(&self, other: &Self) -> bool {
        self.topics.ptr_eq(&other.topics)
    }

    /// In order of name.
    pub fn topics(&self) -> impl ExactSizeIterator<Item = &Arc<Topic>> {
        self.topics.values()
    }

    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(name)
    }

    pub fn topic_by_id(&self, id: Uuid) -> Option<&Arc<Topic>> {
        self.topic(self.names_by_id.get(&id)?)
    }

    /// The topic whose name is `name` if `.` and `_` count as the same.
    pub fn colliding_topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topic(self.names_by_collision_key.get(collision_key(name).as_str())?)
    }

    /// Over all topics.
    pub fn partition_count(&self) -> usize {
        self.partition_count
    }

    /// The dynamic defaults of every broker.
    pub fn cluster_configs(&self) -> &Configs {
        self.broker_configs.get(&None).map_or(&NO_CONFIGS, Arc::as_ref)
    }

    /// One broker's dynamic settings, which override [`cluster_configs`](Self::cluster_configs).
    pub fn broker_configs(&self, id: i32) -> &Configs {
        self.broker_configs.get(&Some(id)).map_or(&NO_CONFIGS, Arc::as_ref)
    }

    /// The groups that have overrides, in order of id.
    pub fn group_configs(&self) -> impl ExactSizeIterator<Item = (&str, &Configs)> {
        self.group_configs.iter().map(|(group_id, configs)| (&**group_id, &**configs))
    }

    /// One group's overrides.
    pub fn configs_of_group(&self, group_id: &str) -> &Configs {
        self.group_configs.get(group_id).map_or(&NO_CONFIGS, Arc::as_ref)
    }

    /// The lowest producer id that no broker has been given.
    pub fn next_producer_id(&self) -> i64 {
        self.next_producer_id
    }

    pub fn acls(&self) -> &Acls {
        &self.acls
    }

    pub fn credential(&self, user: &str, hash: ScramHash) -> Option<&ScramCredential> {
        self.credentials.get(&(user.to_owned(), hash)).map(Arc::as_ref)
    }

    /// In order of user.
    pub fn credentials(
        &self,
    ) -> impl ExactSizeIterator<Item = (&str, ScramHash, &ScramCredential)> {
        self.credentials.iter().map(|((user, hash), credential)| (&**user, *hash, &**credential))
    }

    pub fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    /// Applies one record. An error leaves the image unchanged.
    pub fn replay(&mut self, record: MetadataRecord) -> Result<(), ReplayError> {
        match record {
            MetadataRecord::Cluster(cluster) => self.cluster = Some(Arc::new(cluster)),
            MetadataRecord::Node(node) => {
                self.nodes.insert(node.id, Arc::new(node));
            }
            MetadataRecord::CreateTopic { id, name, has_natural_replication } => {
                self.create_topic(id, name, has_natural_replication)?;
            }
            MetadataRecord::ReplicationChosen { topic_id } => {
                Arc::make_mut(self.topic_mut(topic_id)?).has_natural_replication = false;
            }
            MetadataRecord::Partition { topic_id, index, state } => {
                self.set_partition(topic_id, index, state)?;
            }
            MetadataRecord::TopicConfigs { topic_id, configs } => {
                Arc::make_mut(self.topic_mut(topic_id)?).configs = configs;
            }
            MetadataRecord::DeleteTopic { id } => self.delete_topic(id)?,
            MetadataRecord::BrokerConfigs { broker_id, configs } if configs.is_empty() => {
                self.broker_configs.remove(&broker_id);
            }
            MetadataRecord::BrokerConfigs { broker_id, configs } => {
                self.broker_configs.insert(broker_id, Arc::new(configs));
            }
            MetadataRecord::GroupConfigs { group_id, configs } if configs.is_empty() => {
                self.group_configs.remove(group_id.as_str());
            }
            MetadataRecord::GroupConfigs { group_id, configs } => {
                self.group_configs.insert(group_id.into(), Arc::new(configs));
            }
            MetadataRecord::NextProducerId(id) => self.next_producer_id = id,
            MetadataRecord::AddAcl(acl) => self.acls.insert(acl),
            MetadataRecord::RemoveAcl(acl) => self.acls.remove(&acl),
            MetadataRecord::Credential { user, hash, credential: Some(credential) } => {
                self.credentials.insert((user, hash), Arc::new(credential));
            }
            MetadataRecord::Credential { user, hash, credential: None } => {
                self.credentials.remove(&(user, hash));
            }
            MetadataRecord::Quotas { entity, values } => self.quotas.set(entity, values),
        }
        Ok(())
    }

    /// Applies all the records of a [batch](MetadataRecord::encode_batch), or none of them.
    pub fn replay_batch(&mut self, batch: &[u8]) -> Result<(), ReplayError> {
        let mut next = self.clone();
        for record in MetadataRecord::decode_batch(batch)? {
            next.replay(record)?;
        }
        *self = next;
        Ok(())
    }

    /// Records that build this image from an empty one.
    pub fn to_records(&self) -> Vec<MetadataRecord> {
        let mut records = vec![MetadataRecord::NextProducerId(self.next_producer_id)];
        records.extend(self.cluster().cloned().map(MetadataRecord::Cluster));
        records.extend(self.all_nodes().cloned().map(MetadataRecord::Node));
        records.extend(self.broker_configs.iter().map(|(&broker_id, configs)| {
            MetadataRecord::BrokerConfigs { broker_id, configs: Configs::clone(configs) }
        }));
        records.extend(self.group_configs().map(|(group_id, configs)| {
            MetadataRecord::GroupConfigs { group_id: group_id.to_owned(), configs: configs.clone() }
        }));
        records.extend(self.acls.iter().cloned().map(MetadataRecord::AddAcl));
        records.extend(self.credentials().map(|(user, hash, credential)| {
            let (user, credential) = (user.to_owned(), Some(credential.clone()));
            MetadataRecord::Credential { user, hash, credential }
        }));
        records.extend(self.quotas.iter().map(|(entity, values)| MetadataRecord::Quotas {
            entity: entity.clone(),
            values: values.clone(),
        }));
        records.extend(self.topics().flat_map(|topic| MetadataRecord::for_new_topic(topic)));
        records
    }

    /// [`to_records`](Self::to_records) as one batch.
    pub fn snapshot(&self) -> Bytes {
        MetadataRecord::encode_batch(&self.to_records())
    }

    pub fn from_snapshot(snapshot: &[u8]) -> Result<Self, ReplayError> {
        let mut image = Self::default();
        image.replay_batch(snapshot)?;
        Ok(image)
    }

    fn create_topic(
        &mut self,
        id: Uuid,
        name: String,
        has_natural_replication: bool,
    ) -> Result<(), ReplayError> {
        if self.colliding_topic(&name).is_some() || self.names_by_id.contains_key(&id) {
            return Err(ReplayError::TopicExists { name, id });
        }
        let key = Arc::<str>::from(name.as_str());
        self.names_by_id.insert(id, Arc::clone(&key));
        self.names_by_collision_key.insert(collision_key(&name).into(), Arc::clone(&key));
        let topic = Topic {
            name,
            id,
            partitions: Vec::new(),
            configs: Configs::new(),
            has_natural_replication,
        };
        self.topics.insert(key, Arc::new(topic));
        Ok(())
    }

    fn set_partition(&mut self, id: Uuid, index: i32, state: Partition) -> Result<(), ReplayError> {
        let topic = self.topic_mut(id)?;
        let count = topic.partitions.len();
        match usize::try_from(index) {
            Ok(index) if index < count => Arc::make_mut(topic).partitions[index] = state,
            Ok(index) if index == count => {
                Arc::make_mut(topic).partitions.push(state);
                self.partition_count += 1;
            }
            _ => return Err(ReplayError::PartitionGap { topic: topic.name.clone(), index, count }),
        }
        Ok(())
    }

    fn delete_topic(&mut self, id: Uuid) -> Result<(), ReplayError> {
        let name = self.names_by_id.remove(&id);
        let topic = name.and_then(|name| self.topics.remove(&name));
        let topic = topic.ok_or(ReplayError::UnknownTopic(id))?;
        self.names_by_collision_key.remove(collision_key(&topic.name).as_str());
        self.partition_count -= topic.partitions.len();
        Ok(())
    }

    fn topic_mut(&mut self, id: Uuid) -> Result<&mut Arc<Topic>, ReplayError> {
        let name = self.names_by_id.get(&id);
        name.and_then(|name| self.topics.get_mut(name)).ok_or(ReplayError::UnknownTopic(id))
    }
}
