//! The changes that can be made to an image, and how they are stored.
//!
//! ```text
//! batch:  batch version (i16) | record count (u32) | record | record | ...
//! record: type (i8) | version (i8) | fields, as declared below
//! ```
//!
//! Type numbers and the layouts of released versions never change.

mod access;

use std::sync::Arc;

use bytes::Bytes;
use moldau_auth::acl::Acl;
use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_wire::{DecodeError, Reader, Uuid, Wire, Writer, wire_structs};

use self::access::{StoredAcl, StoredCredential, StoredQuotas};
use crate::{
    Cluster, Configs, Endpoint, Node, Partition, QuotaEntity, QuotaValues, Reassignment, Status,
    Topic,
};

/// Each record states a result, so replaying it involves no decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataRecord {
    Cluster(Cluster),
    /// Adds a node, or replaces the one with its id.
    Node(Node),
    /// Adds a topic without partitions.
    CreateTopic {
        id: Uuid,
        name: String,
        has_natural_replication: bool,
    },
    /// Ends a topic's [natural replication](Topic::has_natural_replication).
    ReplicationChosen {
        topic_id: Uuid,
    },
    /// Replaces a partition, or adds the next one.
    Partition {
        topic_id: Uuid,
        index: i32,
        state: Partition,
    },
    /// Replaces all of a topic's overrides.
    TopicConfigs {
        topic_id: Uuid,
        configs: Configs,
    },
    DeleteTopic {
        id: Uuid,
    },
    /// Replaces all the dynamic settings of one broker or, with `None`, the cluster's defaults.
    BrokerConfigs {
        broker_id: Option<i32>,
        configs: Configs,
    },
    /// Replaces all of a group's overrides. The group need not exist.
    GroupConfigs {
        group_id: String,
        configs: Configs,
    },
    /// Marks every lower producer id as given out.
    NextProducerId(i64),
    AddAcl(Acl),
    RemoveAcl(Acl),
    /// Sets or removes what is kept of a user's password for one hash.
    Credential {
        user: String,
        hash: ScramHash,
        credential: Option<ScramCredential>,
    },
    /// Replaces all of an entity's quotas.
    Quotas {
        entity: QuotaEntity,
        values: QuotaValues,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("a batch of metadata has the unknown version {0}; run the release that wrote it")]
    UnknownBatchVersion(i16),
    #[error(
        "version {version} of metadata record type {kind} is unknown; \
         run the release that wrote it"
    )]
    UnknownRecord { kind: i8, version: i8 },
    #[error("a metadata record is malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("a metadata record has the unknown {what} {code}; run the release that wrote it")]
    UnknownCode { what: &'static str, code: i8 },
    #[error("a batch of metadata has {0} bytes after its last record")]
    TrailingBytes(usize),
}

const BATCH_VERSION: i16 = 1;
const RECORD_VERSION: i8 = 0;

const NODE: i8 = 1;
const CREATE_TOPIC: i8 = 2;
const PARTITION: i8 = 3;
const TOPIC_CONFIGS: i8 = 4;
const DELETE_TOPIC: i8 = 5;
const BROKER_CONFIGS: i8 = 6;
const NEXT_PRODUCER_ID: i8 = 7;
const CLUSTER: i8 = 8;
const REPLICATION_CHOSEN: i8 = 9;
const GROUP_CONFIGS: i8 = 10;
const ADD_ACL: i8 = 11;
const REMOVE_ACL: i8 = 12;
const CREDENTIAL: i8 = 13;
const QUOTAS: i8 = 14;

const ALL_BROKERS: i32 = -1;

wire_structs! {
    struct StoredCluster {
        id: String,
        feature_level: i16,
    }
    struct StoredNode {
        id: i32,
        epoch: i64,
        revision: i64,
        incarnation_id: Uuid,
        directory_id: Uuid,
        voter_id: Uuid,
        is_broker: bool,
        is_controller: bool,
        should_vote: bool,
        is_cordoned: bool,
        status: i8,
        rack: Option<String>,
        endpoints: Vec<StoredEndpoint>,
        quorum_address: String,
        release: String,
        max_feature_level: i16,
    }
    struct StoredEndpoint {
        listener: String,
        host: String,
        port: u16,
    }
    struct StoredCreateTopic {
        id: Uuid,
        name: String,
        has_natural_replication: bool,
    }
    struct StoredPartition {
        topic_id: Uuid,
        index: i32,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        eligible: Vec<i32>,
        suspect: Vec<i32>,
        /// Both are empty unless a reassignment is under way.
        moving_from: Vec<i32>,
        moving_to: Vec<i32>,
        leader: i32,
        leader_epoch: i32,
        partition_epoch: i32,
    }
    struct StoredTopicConfigs {
        topic_id: Uuid,
        configs: Vec<StoredConfig>,
    }
    struct StoredTopicId {
        id: Uuid,
    }
    struct StoredBrokerConfigs {
        broker_id: i32,
        configs: Vec<StoredConfig>,
    }
    struct StoredGroupConfigs {
        group_id: String,
        configs: Vec<StoredConfig>,
    }
    struct StoredConfig {
        key: String,
        value: String,
    }
    struct StoredNextProducerId {
        id: i64,
    }
}

impl MetadataRecord {
    /// The records that add `topic` to an image.
    pub fn for_new_topic(topic: &Topic) -> impl Iterator<Item = Self> {
        let topic_id = topic.id;
        let create = Self::CreateTopic {
            id: topic_id,
            name: topic.name.clone(),
            has_natural_replication: topic.has_natural_replication,
        };
        let configs = (!topic.configs.is_empty())
            .then(|| Self::TopicConfigs { topic_id, configs: topic.configs.clone() });
        let partitions = topic.indexed_partitions().map(move |(index, state)| Self::Partition {
            topic_id,
            index,
            state: state.clone(),
        });
        [create].into_iter().chain(configs).chain(partitions)
    }

    /// Encodes records that take effect together, as one entry of the metadata log.
    pub fn encode_batch(records: &[Self]) -> Bytes {
        let mut writer = Writer::new(RECORD_VERSION.into(), true);
        writer.write(&BATCH_VERSION);
        writer.write(&u32::try_from(records.len()).expect("the cluster's size is limited"));
        for record in records {
            record.encode(&mut writer);
        }
        writer.into_bytes().into()
    }

    pub fn decode_batch(batch: &[u8]) -> Result<Vec<Self>, RecordError> {
        // The limit for requests does not apply: a snapshot of a large cluster is over it.
        let mut reader =
            Reader::new(batch, RECORD_VERSION.into(), true).with_element_limit(usize::MAX);
        match reader.read()? {
            BATCH_VERSION => {}
            version => return Err(RecordError::UnknownBatchVersion(version)),
        }
        let count: u32 = reader.read()?;
        let records = (0..count).map(|_| Self::decode(&mut reader)).collect::<Result<_, _>>()?;
        match reader.rest().len() {
            0 => Ok(records),
            extra => Err(RecordError::TrailingBytes(extra)),
        }
    }

    fn encode(&self, writer: &mut Writer) {
        fn write(writer: &mut Writer, kind: i8, fields: impl Wire) {
            writer.write(&kind);
            writer.write(&RECORD_VERSION);
            writer.write(&fields);
        }
        match self.clone() {
            Self::Cluster(Cluster { id, feature_level }) => {
                write(writer, CLUSTER, StoredCluster { id, feature_level });
            }
            Self::Node(node) => write(writer, NODE, StoredNode::from(node)),
            Self::CreateTopic { id, name, has_natural_replication } => {
                write(
                    writer,
                    CREATE_TOPIC,
                    StoredCreateTopic { id, name, has_natural_replication },
                );
            }
            Self::ReplicationChosen { topic_id } => {
                write(writer, REPLICATION_CHOSEN, StoredTopicId { id: topic_id });
            }
            Self::Partition { topic_id, index, state } => {
                write(writer, PARTITION, StoredPartition::new(topic_id, index, &state));
            }
            Self::TopicConfigs { topic_id, configs } => {
                let configs = store_configs(configs);
                write(writer, TOPIC_CONFIGS, StoredTopicConfigs { topic_id, configs });
            }
            Self::DeleteTopic { id } => write(writer, DELETE_TOPIC, StoredTopicId { id }),
            Self::BrokerConfigs { broker_id, configs } => {
                let (broker_id, configs) =
                    (broker_id.unwrap_or(ALL_BROKERS), store_configs(configs));
                write(writer, BROKER_CONFIGS, StoredBrokerConfigs { broker_id, configs });
            }
            Self::GroupConfigs { group_id, configs } => {
                let configs = store_configs(configs);
                write(writer, GROUP_CONFIGS, StoredGroupConfigs { group_id, configs });
            }
            Self::NextProducerId(id) => {
                write(writer, NEXT_PRODUCER_ID, StoredNextProducerId { id })
            }
            Self::AddAcl(acl) => write(writer, ADD_ACL, StoredAcl::from(acl)),
            Self::RemoveAcl(acl) => write(writer, REMOVE_ACL, StoredAcl::from(acl)),
            Self::Credential { user, hash, credential } => {
                write(writer, CREDENTIAL, StoredCredential::new(user, hash, credential));
            }
            Self::Quotas { entity, values } => {
                write(writer, QUOTAS, StoredQuotas::new(entity, values));
            }
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, RecordError> {
        Ok(match (reader.read()?, reader.read()?) {
            (CLUSTER, RECORD_VERSION) => {
                let StoredCluster { id, feature_level } = reader.read()?;
                Self::Cluster(Cluster { id, feature_level })
            }
            (NODE, RECORD_VERSION) => Self::Node(reader.read::<StoredNode>()?.try_into()?),
            (CREATE_TOPIC, RECORD_VERSION) => {
                let StoredCreateTopic { id, name, has_natural_replication } = reader.read()?;
                Self::CreateTopic { id, name, has_natural_replication }
            }
            (REPLICATION_CHOSEN, RECORD_VERSION) => {
                Self::ReplicationChosen { topic_id: reader.read::<StoredTopicId>()?.id }
            }
            (PARTITION, RECORD_VERSION) => reader.read::<StoredPartition>()?.into(),
            (TOPIC_CONFIGS, RECORD_VERSION) => {
                let StoredTopicConfigs { topic_id, configs } = reader.read()?;
                Self::TopicConfigs { topic_id, configs: load_configs(configs) }
            }
            (DELETE_TOPIC, RECORD_VERSION) => {
                Self::DeleteTopic { id: reader.read::<StoredTopicId>()?.id }
            }
            (BROKER_CONFIGS, RECORD_VERSION) => {
                let StoredBrokerConfigs { broker_id, configs } = reader.read()?;
                let broker_id = (broker_id != ALL_BROKERS).then_some(broker_id);
                Self::BrokerConfigs { broker_id, configs: load_configs(configs) }
            }
            (GROUP_CONFIGS, RECORD_VERSION) => {
                let StoredGroupConfigs { group_id, configs } = reader.read()?;
                Self::GroupConfigs { group_id, configs: load_configs(configs) }
            }
            (NEXT_PRODUCER_ID, RECORD_VERSION) => {
                Self::NextProducerId(reader.read::<StoredNextProducerId>()?.id)
            }
            (ADD_ACL, RECORD_VERSION) => Self::AddAcl(reader.read::<StoredAcl>()?.try_into()?),
            (REMOVE_ACL, RECORD_VERSION) => {
                Self::RemoveAcl(reader.read::<StoredAcl>()?.try_into()?)
            }
            (CREDENTIAL, RECORD_VERSION) => reader.read::<StoredCredential>()?.try_into()?,
            (QUOTAS, RECORD_VERSION) => reader.read::<StoredQuotas>()?.into(),
            (kind, version) => return Err(RecordError::UnknownRecord { kind, version }),
        })
    }
}

fn store_configs(configs: Configs) -> Vec<StoredConfig> {
    configs.into_iter().map(|(key, value)| StoredConfig { key, value }).collect()
}

fn load_configs(configs: Vec<StoredConfig>) -> Configs {
    configs.into_iter().map(|StoredConfig { key, value }| (key, value)).collect()
}

impl From<Node> for StoredNode {
    fn from(node: Node) -> Self {
        let store = |Endpoint { listener, host, port }| StoredEndpoint { listener, host, port };
        Self {
            id: node.id,
            epoch: node.epoch,
            revision: node.revision,
            incarnation_id: node.incarnation_id,
            directory_id: node.directory_id,
            voter_id: node.voter_id,
            is_broker: node.is_broker,
            is_controller: node.is_controller,
            should_vote: node.should_vote,
            is_cordoned: node.is_cordoned,
            rack: node.rack,
            quorum_address: node.quorum_address,
            release: node.release,
            max_feature_level: node.max_feature_level,
            endpoints: node.endpoints.into_iter().map(store).collect(),
            status: match node.status {
                Status::Fenced => 0,
                Status::Active => 1,
                Status::Stopping => 2,
                Status::Retired => 3,
            },
        }
    }
}

impl TryFrom<StoredNode> for Node {
    type Error = RecordError;

    fn try_from(stored: StoredNode) -> Result<Self, RecordError> {
        let load = |StoredEndpoint { listener, host, port }| Endpoint { listener, host, port };
        Ok(Self {
            id: stored.id,
            epoch: stored.epoch,
            revision: stored.revision,
            incarnation_id: stored.incarnation_id,
            directory_id: stored.directory_id,
            voter_id: stored.voter_id,
            is_broker: stored.is_broker,
            is_controller: stored.is_controller,
            should_vote: stored.should_vote,
            is_cordoned: stored.is_cordoned,
            rack: stored.rack,
            quorum_address: stored.quorum_address,
            release: stored.release,
            max_feature_level: stored.max_feature_level,
            endpoints: stored.endpoints.into_iter().map(load).collect(),
            status: match stored.status {
                0 => Status::Fenced,
                1 => Status::Active,
                2 => Status::Stopping,
                3 => Status::Retired,
                code => return Err(RecordError::UnknownCode { what: "status", code }),
            },
        })
    }
}

impl StoredPartition {
    fn new(topic_id: Uuid, index: i32, state: &Partition) -> Self {
        let moving = state.reassignment.as_deref();
        Self {
            topic_id,
            index,
            replicas: state.replicas.to_vec(),
            isr: state.isr.to_vec(),
            eligible: state.eligible.to_vec(),
            suspect: state.suspect.to_vec(),
            moving_from: moving.map(|moving| moving.from.clone()).unwrap_or_default(),
            moving_to: moving.map(|moving| moving.to.clone()).unwrap_or_default(),
            leader: state.leader,
            leader_epoch: state.leader_epoch,
            partition_epoch: state.partition_epoch,
        }
    }
}

impl From<StoredPartition> for MetadataRecord {
    fn from(stored: StoredPartition) -> Self {
        let replicas = Arc::<[i32]>::from(stored.replicas);
        // Nearly every list is empty or that of the replicas, and neither needs an allocation.
        let share = |ids: Vec<i32>| match ids.as_slice() {
            [] => Arc::default(),
            same if *same == *replicas => Arc::clone(&replicas),
            other => other.into(),
        };
        let (from, to) = (stored.moving_from, stored.moving_to);
        let state = Partition {
            isr: share(stored.isr),
            eligible: share(stored.eligible),
            suspect: share(stored.suspect),
            replicas,
            reassignment: (!to.is_empty()).then(|| Arc::new(Reassignment { from, to })),
            leader: stored.leader,
            leader_epoch: stored.leader_epoch,
            partition_epoch: stored.partition_epoch,
        };
        Self::Partition { topic_id: stored.topic_id, index: stored.index, state }
    }
}
