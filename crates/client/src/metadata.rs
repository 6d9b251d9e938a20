//! Where partitions and coordinators are, remembered until somebody finds it out of date.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use moldau_wire::messages::{
    FindCoordinatorRequest, MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataTopic,
};
use moldau_wire::{ErrorCode, Uuid};
use tokio::time::{Instant, timeout};

use crate::connection::Connection;
use crate::{Client, Error, ErrorKind, Result};

/// How long a broker may take over metadata before another is asked.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same for the names of topics. It is longer, since a late answer is not used.
const NAMING_PATIENCE: Duration = Duration::from_secs(5);

/// One partition of a topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The name of the topic.
    pub topic: Arc<str>,
    /// Counted from 0.
    pub partition: i32,
}

impl TopicPartition {
    /// Does not check that the partition exists.
    pub fn new(topic: impl Into<Arc<str>>, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.partition)
    }
}

/// What has a coordinator, numbered as FindCoordinator's key types.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Coordinated {
    Group = 0,
    Transaction = 1,
}

/// Each of these makes one attempt; [`Client::retrying`] makes more.
impl Client {
    /// Asks after `topics`, or all for `None`. Partitions are in order of their index.
    pub(crate) async fn fetch_metadata(
        &self,
        topics: Option<&[&str]>,
        auto_create: bool,
    ) -> Result<MetadataResponse> {
        let ask = |connection: Connection| async move {
            let response = self.fetch_metadata_from(connection.clone(), topics, auto_create).await;
            (connection, response)
        };
        let mut asking = FuturesUnordered::from_iter([ask(self.any_broker().await?)]);
        let mut may_ask = self.known().brokers.len().saturating_sub(1);
        loop {
            match timeout(PATIENCE, asking.next()).await {
                Ok(Some((_, Err(_)))) if !asking.is_empty() => {}
                Ok(Some((connection, response))) => {
                    if response.is_ok() && !asking.is_empty() {
                        self.make_usual(&connection);
                    }
                    return response;
                }
                // A frozen broker keeps its connections open. It may also be merely slow.
                _ if may_ask > 0 && self.turn_to_another_broker() => {
                    may_ask -= 1;
                    if let Ok(Ok(connection)) = timeout(PATIENCE, self.any_broker()).await {
                        asking.push(ask(connection));
                    }
                }
                _ => {}
            }
        }
    }

    /// Asks a broker at random, since the usual one may be cut off from its cluster and not know it.
    pub(crate) async fn fetch_second_opinion(
        &self,
        topics: &[&str],
        auto_create: bool,
    ) -> Result<MetadataResponse> {
        let id = fastrand::choice(self.known().brokers.keys().copied()).unwrap_or(-1);
        let ask = async {
            self.fetch_metadata_from(self.broker(id).await?, Some(topics), auto_create).await
        };
        match timeout(PATIENCE, ask).await {
            Ok(Ok(response)) => Ok(response),
            _ => {
                self.forget_connection(id);
                self.fetch_metadata(Some(topics), auto_create).await
            }
        }
    }

    async fn fetch_metadata_from(
        &self,
        connection: Connection,
        topics: Option<&[&str]>,
        auto_create: bool,
    ) -> Result<MetadataResponse> {
        let ask =
            |name: &&str| MetadataRequestTopic { name: Some((*name).into()), ..Default::default() };
        let request = MetadataRequest {
            topics: topics.map(|names| names.iter().map(ask).collect()),
            allow_auto_topic_creation: auto_create,
            ..Default::default()
        };
        let mut response = connection.call(&request).await?;
        let mut known = self.known();
        for broker in &response.brokers {
            known.brokers.insert(broker.node_id, address(&broker.host, broker.port));
        }
        let mut is_stale = false;
        for topic in &mut response.topics {
            topic.partitions.sort_unstable_by_key(|partition| partition.index);
            let Some(name) = topic.name.clone() else { continue };
            if topic.error_code.is_error() {
                known.topics.remove(&name);
            } else {
                // What is kept goes on ageing, since a recovered cluster may have older epochs.
                let mut since = Instant::now();
                if let Some((remembered, heard_at)) = known.topics.get(&name)
                    && heard_at.elapsed() < self.config().metadata_max_age
                    && keep_newer_leaders(topic, remembered)
                {
                    (since, is_stale) = (*heard_at, true);
                }
                known.topics.insert(name, (Arc::new(topic.clone()), since));
            }
        }
        drop(known);
        if is_stale {
            self.turn_to_another_broker();
        }
        Ok(response)
    }

    /// Leaves out the ids that the broker does not know.
    pub(crate) async fn name_topics(&self, ids: &BTreeSet<Uuid>) -> Result<Vec<(Uuid, Arc<str>)>> {
        let topics = ids.iter().map(|&topic_id| MetadataRequestTopic { topic_id, name: None });
        let request = MetadataRequest {
            topics: Some(topics.collect()),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        let ask = async { self.any_broker().await?.call(&request).await };
        let late = |_| Error::new(ErrorKind::Timeout, "a broker did not name topics in time");
        let found = timeout(NAMING_PATIENCE, ask).await.map_err(late)??.topics.into_iter();
        let known = found.filter(|topic| !topic.error_code.is_error());
        Ok(known.filter_map(|topic| Some((topic.topic_id, topic.name?.into()))).collect())
    }

    /// The topic, if it is remembered and not too old.
    pub(crate) fn cached_topic(&self, name: &str) -> Option<Arc<MetadataTopic>> {
        let known = self.known();
        let (topic, since) = known.topics.get(name)?;
        (since.elapsed() < self.config().metadata_max_age).then(|| Arc::clone(topic))
    }

    pub(crate) async fn topic(&self, name: &str, auto_create: bool) -> Result<Arc<MetadataTopic>> {
        if let Some(topic) = self.cached_topic(name) {
            return Ok(topic);
        }
        let topic = self.fetch_metadata(Some(&[name]), auto_create).await?.topics.pop();
        let code = topic.as_ref().map_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, |t| t.error_code);
        let detail = (code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION).then_some("it does not exist");
        Error::check(code, format_args!("find topic {name:?}"), detail)?;
        Ok(Arc::new(topic.unwrap_or_default()))
    }

    /// For when a partition's supposed leader has said otherwise, or cannot be reached.
    pub(crate) fn forget_topic(&self, name: &str) {
        self.known().topics.remove(name);
    }

    /// The id of the broker that coordinates `group`.
    pub(crate) async fn find_coordinator(&self, group: &str) -> Result<i32> {
        self.find_coordinator_of(Coordinated::Group, group).await
    }

    pub(crate) async fn find_coordinator_of(&self, kind: Coordinated, name: &str) -> Result<i32> {
        /// The last that asks for one name.
        const VERSION: i16 = 3;
        let connection = self.any_broker().await?;
        let version = connection.version::<FindCoordinatorRequest>()?.min(VERSION);
        let request =
            FindCoordinatorRequest { key: name.into(), key_type: kind as i8, ..Default::default() };
        let found = connection.send_at(&request, version, Default::default()).await?;
        let doing = match kind {
            Coordinated::Group => format!("find the coordinator of group {name:?}"),
            Coordinated::Transaction => format!("find the coordinator of transaction {name:?}"),
        };
        Error::check(found.error_code, doing, found.error_message.as_deref())?;
        self.known().brokers.insert(found.node_id, address(&found.host, found.port));
        Ok(found.node_id)
    }
}

/// Returns whether `heard` was behind `remembered` in any partition.
fn keep_newer_leaders(heard: &mut MetadataTopic, remembered: &MetadataTopic) -> bool {
    // Without an id, a lower epoch may as well be that of a new topic of the same name.
    if heard.topic_id != remembered.topic_id || heard.topic_id == Uuid::default() {
        return false;
    }
    let mut was_behind = false;
    for (heard, remembered) in heard.partitions.iter_mut().zip(&remembered.partitions) {
        if (0..remembered.leader_epoch).contains(&heard.leader_epoch) {
            (*heard, was_behind) = (remembered.clone(), true);
        }
    }
    was_behind
}

/// Gathers neighbours of the same topic, as requests list them.
pub(crate) fn by_topic<'a, T>(
    items: impl IntoIterator<Item = (&'a TopicPartition, T)>,
) -> impl Iterator<Item = (String, Vec<T>)> {
    let mut topics: Vec<(String, Vec<T>)> = Vec::new();
    for (id, item) in items {
        match topics.last_mut() {
            Some((name, items)) if **name == *id.topic => items.push(item),
            _ => topics.push((id.topic.to_string(), vec![item])),
        }
    }
    topics.into_iter()
}

pub(crate) fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use moldau_wire::messages::MetadataPartition;

    use super::*;

    #[test]
    fn an_older_leader_of_the_same_topic_is_ignored() {
        let topic = |id, leader_id, leader_epoch| MetadataTopic {
            topic_id: Uuid::from_random(id),
            partitions: vec![MetadataPartition { leader_id, leader_epoch, ..Default::default() }],
            ..Default::default()
        };
        for (id, epoch, leader) in [(7, 4, 1), (7, 5, 2), (7, 6, 2), (7, -1, 2), (8, 4, 2)] {
            let mut heard = topic(id, 2, epoch);
            assert_eq!(keep_newer_leaders(&mut heard, &topic(7, 1, 5)), leader == 1);
            assert_eq!(heard.partitions[0].leader_id, leader);
        }
    }
}
