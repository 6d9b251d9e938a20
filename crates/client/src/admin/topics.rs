//! Creating, describing, growing and deleting topics.

use std::collections::HashMap;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    self, ConfigValue, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest,
    MetadataTopic, ReplicaAssignment, TopicToDelete, TopicToGrow,
};

use super::{Admin, check, is_unknown_topic, only};
use crate::{Error, Result, TopicPartition};

/// Stands for a count that is left to the broker.
const BROKER_DEFAULT: i16 = -1;

/// A topic to create. What is not set is left to the broker's defaults.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewTopic(messages::NewTopic);

impl NewTopic {
    /// A name has up to 249 letters, digits, `.`, `_` and `-`.
    pub fn new(name: impl Into<String>) -> Self {
        Self(messages::NewTopic {
            name: name.into(),
            num_partitions: BROKER_DEFAULT.into(),
            replication_factor: BROKER_DEFAULT,
            ..Default::default()
        })
    }

    /// How many partitions, in place of the broker's `num.partitions`.
    pub fn partitions(mut self, count: i32) -> Self {
        self.0.num_partitions = count;
        self
    }

    /// How many copies of each, in place of the broker's `default.replication.factor`.
    pub fn replication_factor(mut self, factor: i16) -> Self {
        self.0.replication_factor = factor;
        self
    }

    /// Adds a partition on these brokers, of which the first is the preferred leader. Takes the
    /// place of [`partitions`](Self::partitions) and [`replication_factor`](Self::replication_factor).
    pub fn partition_on(mut self, brokers: &[i32]) -> Self {
        let index = self.0.assignments.len() as i32;
        self.0.assignments.push(ReplicaAssignment { index, broker_ids: brokers.into() });
        self
    }

    /// Adds a setting such as `retention.ms`.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.configs.push(ConfigValue { name: key.into(), value: Some(value.into()) });
        self
    }
}

/// A topic, and where its partitions are.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topic {
    /// Unique within the cluster.
    pub name: String,
    /// Tells this topic from an earlier one of the same name.
    pub id: String,
    /// Whether the brokers keep it for their own use.
    pub is_internal: bool,
    /// In order of their index.
    pub partitions: Vec<Partition>,
}

/// The brokers that hold a partition, by id.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Counted from 0.
    pub index: i32,
    /// `None` while no broker serves it.
    pub leader: Option<i32>,
    /// All that should have a copy, the preferred leader first.
    pub replicas: Vec<i32>,
    /// Those that keep up with the leader, and the leader itself.
    pub in_sync_replicas: Vec<i32>,
}

impl Topic {
    /// How many replicas its first partition has.
    pub fn replication_factor(&self) -> usize {
        self.partitions.first().map_or(0, |partition| partition.replicas.len())
    }

    /// Its partitions, as other calls take them.
    pub fn topic_partitions(&self) -> Vec<TopicPartition> {
        self.partitions.iter().map(|each| TopicPartition::new(&*self.name, each.index)).collect()
    }

    fn from_metadata(topic: MetadataTopic) -> Self {
        let partitions = topic.partitions.into_iter().map(|partition| Partition {
            index: partition.index,
            leader: (partition.leader_id >= 0).then_some(partition.leader_id),
            replicas: partition.replicas,
            in_sync_replicas: partition.isr,
        });
        Self {
            name: topic.name.unwrap_or_default(),
            id: topic.topic_id.to_string(),
            is_internal: topic.is_internal,
            partitions: partitions.collect(),
        }
    }
}

impl Admin {
    /// Returns once the topic shows in the cluster's metadata.
    pub async fn create_topic(&self, topic: NewTopic) -> Result<Topic> {
        let name = topic.0.name.clone();
        self.request_topic(topic, false).await?;
        self.wait_for_partitions(&name, 1).await
    }

    /// Fails as [`create_topic`](Self::create_topic) would, and creates nothing.
    pub async fn validate_topic(&self, topic: NewTopic) -> Result<()> {
        self.request_topic(topic, true).await
    }

    async fn request_topic(&self, topic: NewTopic, validate_only: bool) -> Result<()> {
        let name = topic.0.name.clone();
        let request = CreateTopicsRequest {
            topics: vec![topic.0],
            timeout_ms: self.timeout_ms(),
            validate_only,
        };
        self.retrying(|| async {
            let created = only(self.controller().await?.call(&request).await?.topics)?;
            let doing = format!("create topic {name:?}");
            check(created.error_code, &doing, created.error_message.as_deref())
        })
        .await
    }

    /// Every topic, internal ones too, in order of name.
    pub async fn list_topics(&self) -> Result<Vec<Topic>> {
        let metadata = self.retrying(|| self.client.fetch_metadata(None, false)).await?;
        let mut topics: Vec<_> = metadata.topics.into_iter().map(Topic::from_metadata).collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// Always asks a broker, and never creates the topic.
    pub async fn describe_topic(&self, name: &str) -> Result<Topic> {
        self.retrying(|| self.fresh_topic(name)).await
    }

    /// How many partitions a topic has. A missing topic is an error.
    pub async fn partition_count(&self, topic: &str) -> Result<i32> {
        Ok(self.describe_topic(topic).await?.partitions.len() as i32)
    }

    /// Adds partitions until there are `total`, which changes the partition of most keys.
    pub async fn grow_topic(&self, name: &str, total: i32) -> Result<Topic> {
        let request = CreatePartitionsRequest {
            topics: vec![TopicToGrow { name: name.into(), count: total, assignments: None }],
            timeout_ms: self.timeout_ms(),
            ..Default::default()
        };
        self.retrying(|| async {
            let grown = only(self.controller().await?.call(&request).await?.results)?;
            check(grown.error_code, &format!("grow topic {name:?}"), grown.error_message.as_deref())
        })
        .await?;
        self.wait_for_partitions(name, total).await
    }

    /// Deletes the topic with its records, and returns once it is gone from the metadata.
    pub async fn delete_topic(&self, name: &str) -> Result<()> {
        let doing = format!("delete topic {name:?}");
        let request = DeleteTopicsRequest {
            topics: vec![TopicToDelete { name: Some(name.into()), ..Default::default() }],
            topic_names: vec![name.into()],
            timeout_ms: self.timeout_ms(),
        };
        let id = self.describe_topic(name).await?.id;
        self.retrying(|| async {
            let deleted = only(self.controller().await?.call(&request).await?.topics)?;
            check(deleted.error_code, &doing, deleted.error_message.as_deref())
        })
        .await?;
        self.retrying(|| async {
            match self.fresh_topic(name).await {
                Ok(topic) if topic.id == id => Err(not_yet_visible(name)),
                Err(error) if !is_unknown_topic(&error) => Err(error),
                _ => Ok(()),
            }
        })
        .await
    }

    pub(super) async fn fresh_topic(&self, name: &str) -> Result<Topic> {
        only(self.fresh_topics(&[name]).await?)
    }

    /// With one request, and in the order of `names`, which are distinct.
    pub(super) async fn fresh_topics(&self, names: &[&str]) -> Result<Vec<Topic>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let described = self.client.fetch_metadata(Some(names), false).await?.topics.into_iter();
        let mut by_name: HashMap<_, _> =
            described.map(|it| (it.name.clone().unwrap_or_default(), it)).collect();
        let take = |&name: &&str| {
            let topic = only(Vec::from_iter(by_name.remove(name)))?;
            check(topic.error_code, &format!("find topic {name:?}"), None)?;
            Ok(Topic::from_metadata(topic))
        };
        names.iter().map(take).collect()
    }

    /// Brokers hear of a change a little after the controller has acknowledged it.
    async fn wait_for_partitions(&self, name: &str, count: i32) -> Result<Topic> {
        let visible = || async {
            let topic = self.fresh_topic(name).await?;
            let has_all = topic.partitions.len() as i32 >= count;
            if has_all { Ok(topic) } else { Err(not_yet_visible(name)) }
        };
        self.client.retrying(visible).await
    }
}

fn not_yet_visible(name: &str) -> Error {
    let detail = "it was accepted, but the brokers do not show it yet";
    let doing = format!("confirm the change to topic {name:?}");
    Error::broker(ErrorCode::REQUEST_TIMED_OUT, doing, Some(detail))
}
