//! The changes that can be made to an image, and how they are stored.
//!
//! ```text
//! batch:  batch version (i16) | record count (u32) | record | record | ...
//! record: type (i8) | version (i8) | fields, as declared below
//! ```
//!
//! Type numbers and the layouts of released versions never change.

use std::sync::Arc;

use bytes::Bytes;
use moldau_wire::{DecodeError, Reader, Uuid, Wire, Writer, wire_structs};

use crate::{Broker, Configs, Endpoint, Partition, Topic};

/// Each record states a result, so replaying it involves no decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataRecord {
    /// Adds a broker, or replaces the one with its id.
    Broker(Broker),
    /// Adds a topic without partitions.
    CreateTopic {
        id: Uuid,
        name: String,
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
    /// Marks every lower producer id as given out.
    NextProducerId(i64),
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
    #[error("a batch of metadata has {0} bytes after its last record")]
    TrailingBytes(usize),
}

const BATCH_VERSION: i16 = 0;
const RECORD_VERSION: i8 = 0;

const BROKER: i8 = 1;
const CREATE_TOPIC: i8 = 2;
const PARTITION: i8 = 3;
const TOPIC_CONFIGS: i8 = 4;
const DELETE_TOPIC: i8 = 5;
const BROKER_CONFIGS: i8 = 6;
const NEXT_PRODUCER_ID: i8 = 7;

const ALL_BROKERS: i32 = -1;

wire_structs! {
    struct StoredBroker {
        id: i32,
        epoch: i64,
        directory_id: Uuid,
        rack: Option<String>,
        endpoints: Vec<StoredEndpoint>,
        fenced: bool,
    }
    struct StoredEndpoint {
        listener: String,
        host: String,
        port: u16,
    }
    struct StoredCreateTopic {
        id: Uuid,
        name: String,
    }
    struct StoredPartition {
        topic_id: Uuid,
        index: i32,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        leader: i32,
        leader_epoch: i32,
        partition_epoch: i32,
    }
    struct StoredTopicConfigs {
        topic_id: Uuid,
        configs: Vec<StoredConfig>,
    }
    struct StoredDeleteTopic {
        id: Uuid,
    }
    struct StoredBrokerConfigs {
        broker_id: i32,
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
        let create = Self::CreateTopic { id: topic_id, name: topic.name.clone() };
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
            Self::Broker(broker) => write(writer, BROKER, StoredBroker::from(broker)),
            Self::CreateTopic { id, name } => {
                write(writer, CREATE_TOPIC, StoredCreateTopic { id, name });
            }
            Self::Partition { topic_id, index, state } => {
                write(writer, PARTITION, StoredPartition::new(topic_id, index, &state));
            }
            Self::TopicConfigs { topic_id, configs } => {
                let configs = store_configs(configs);
                write(writer, TOPIC_CONFIGS, StoredTopicConfigs { topic_id, configs });
            }
            Self::DeleteTopic { id } => write(writer, DELETE_TOPIC, StoredDeleteTopic { id }),
            Self::BrokerConfigs { broker_id, configs } => {
                let (broker_id, configs) =
                    (broker_id.unwrap_or(ALL_BROKERS), store_configs(configs));
                write(writer, BROKER_CONFIGS, StoredBrokerConfigs { broker_id, configs });
            }
            Self::NextProducerId(id) => {
                write(writer, NEXT_PRODUCER_ID, StoredNextProducerId { id })
            }
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, RecordError> {
        Ok(match (reader.read()?, reader.read()?) {
            (BROKER, RECORD_VERSION) => Self::Broker(reader.read::<StoredBroker>()?.into()),
            (CREATE_TOPIC, RECORD_VERSION) => {
                let StoredCreateTopic { id, name } = reader.read()?;
                Self::CreateTopic { id, name }
            }
            (PARTITION, RECORD_VERSION) => reader.read::<StoredPartition>()?.into(),
            (TOPIC_CONFIGS, RECORD_VERSION) => {
                let StoredTopicConfigs { topic_id, configs } = reader.read()?;
                Self::TopicConfigs { topic_id, configs: load_configs(configs) }
            }
            (DELETE_TOPIC, RECORD_VERSION) => {
                Self::DeleteTopic { id: reader.read::<StoredDeleteTopic>()?.id }
            }
            (BROKER_CONFIGS, RECORD_VERSION) => {
                let StoredBrokerConfigs { broker_id, configs } = reader.read()?;
                let broker_id = (broker_id != ALL_BROKERS).then_some(broker_id);
                Self::BrokerConfigs { broker_id, configs: load_configs(configs) }
            }
            (NEXT_PRODUCER_ID, RECORD_VERSION) => {
                Self::NextProducerId(reader.read::<StoredNextProducerId>()?.id)
            }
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

impl From<Broker> for StoredBroker {
    fn from(Broker { id, epoch, directory_id, rack, endpoints, fenced }: Broker) -> Self {
        let store = |Endpoint { listener, host, port }| StoredEndpoint { listener, host, port };
        let endpoints = endpoints.into_iter().map(store).collect();
        Self { id, epoch, directory_id, rack, endpoints, fenced }
    }
}

impl From<StoredBroker> for Broker {
    fn from(stored: StoredBroker) -> Self {
        let StoredBroker { id, epoch, directory_id, rack, endpoints, fenced } = stored;
        let load = |StoredEndpoint { listener, host, port }| Endpoint { listener, host, port };
        let endpoints = endpoints.into_iter().map(load).collect();
        Self { id, epoch, directory_id, rack, endpoints, fenced }
    }
}

impl StoredPartition {
    fn new(topic_id: Uuid, index: i32, state: &Partition) -> Self {
        let &Partition { leader, leader_epoch, partition_epoch, .. } = state;
        let (replicas, isr) = (state.replicas.to_vec(), state.isr.to_vec());
        Self { topic_id, index, replicas, isr, leader, leader_epoch, partition_epoch }
    }
}

impl From<StoredPartition> for MetadataRecord {
    fn from(stored: StoredPartition) -> Self {
        let StoredPartition { topic_id, index, leader, leader_epoch, partition_epoch, .. } = stored;
        let replicas = Arc::<[i32]>::from(stored.replicas);
        // Nearly always the same list, so it is kept once.
        let isr = if *stored.isr == *replicas { Arc::clone(&replicas) } else { stored.isr.into() };
        let state = Partition { replicas, isr, leader, leader_epoch, partition_epoch };
        Self::Partition { topic_id, index, state }
    }
}
