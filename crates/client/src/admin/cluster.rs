//! Brokers and their disks.

use std::collections::BTreeMap;

use moldau_wire::messages::DescribeLogDirsRequest;

use super::{Admin, check};
use crate::connection::Connection;
use crate::{Error, ErrorKind, Result, TopicPartition};

/// A cluster and its live brokers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cluster {
    /// The same on every broker of the cluster.
    pub id: Option<String>,
    /// The broker that takes requests for the controller. It need not be the controller itself.
    pub controller: Option<i32>,
    /// In order of id.
    pub brokers: Vec<Broker>,
}

/// A broker, at the address that it advertises.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Broker {
    /// Its `node.id`.
    pub id: i32,
    /// A name or an IP address.
    pub host: String,
    /// The port of the listener through which we asked.
    pub port: i32,
    /// Its `broker.rack`, if that is set.
    pub rack: Option<String>,
}

/// A directory in which a broker keeps logs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogDir {
    /// On the broker's machine.
    pub path: String,
    /// False once the broker has given up on it after an error.
    pub is_online: bool,
    /// The size of its volume.
    pub total_bytes: Option<u64>,
    /// The free space on its volume.
    pub usable_bytes: Option<u64>,
    /// The size of each log, in bytes.
    pub partitions: BTreeMap<TopicPartition, u64>,
}

impl Admin {
    /// Asks a broker which brokers are live now.
    pub async fn describe_cluster(&self) -> Result<Cluster> {
        let metadata = self.retrying(|| self.client.fetch_metadata(Some(&[]), false)).await?;
        let brokers = metadata.brokers.into_iter().map(|broker| Broker {
            id: broker.node_id,
            host: broker.host,
            port: broker.port,
            rack: broker.rack,
        });
        let mut brokers: Vec<_> = brokers.collect();
        brokers.sort_by_key(|broker| broker.id);
        let controller = (metadata.controller_id >= 0).then_some(metadata.controller_id);
        Ok(Cluster { id: metadata.cluster_id, controller, brokers })
    }

    /// The directories of the broker with this id, and the logs in them.
    pub async fn describe_log_dirs(&self, broker: i32) -> Result<Vec<LogDir>> {
        let request = DescribeLogDirsRequest { topics: None };
        let attempt = || async {
            let response = self.listed_broker(broker).await?.call(&request).await?;
            check(response.error_code, &format!("list the logs of broker {broker}"), None)?;
            Ok(response.results)
        };
        let directories = self.retrying(attempt).await?.into_iter().map(|directory| {
            let partitions = directory.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|log| {
                    (TopicPartition::new(&*topic.name, log.index), log.size.try_into().unwrap_or(0))
                })
            });
            LogDir {
                partitions: partitions.collect(),
                path: directory.path,
                is_online: !directory.error_code.is_error(),
                total_bytes: directory.total_bytes.try_into().ok(),
                usable_bytes: directory.usable_bytes.try_into().ok(),
            }
        });
        Ok(directories.collect())
    }

    /// For an id from the caller: one that the cluster does not list is not worth waiting for.
    pub(super) async fn listed_broker(&self, id: i32) -> Result<Connection> {
        let brokers = self.client.fetch_metadata(Some(&[]), false).await?.brokers;
        let live: Vec<_> = brokers.iter().map(|broker| broker.node_id).collect();
        if !live.contains(&id) {
            let message = format!("there is no broker {id}; the live ones are {live:?}");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.client.broker(id).await
    }
}
