//! Topics, settings, offsets, groups, transactions, users, ACLs, quotas and the cluster. Start at
//! [`Admin`].

mod acls;
mod backlog;
mod batches;
mod cluster;
mod configs;
mod group_offsets;
mod groups;
mod health;
mod moves;
mod nodes;
mod partitions;
mod quotas;
mod rebalances;
mod rights;
mod topics;
mod traffic;
mod transactions;
mod users;

use std::collections::BTreeMap;
use std::sync::Arc;

use moldau_wire::ErrorCode;

pub use acls::{Acl, AclFilter, ResourcePattern};
pub use backlog::Backlog;
pub use batches::Batches;
pub use cluster::{Broker, Cluster, LogDir};
pub use configs::{Config, ConfigChange, ConfigSource, Resource, Synonym};
pub use groups::{Group, GroupListing, Member};
pub use health::{Finding, Health, Node, NodeStatus};
pub use moldau_auth::acl::{Operation, PatternType, Permission, ResourceType};
pub use moves::{Election, Move, Reassignment};
pub use nodes::{Quorum, QuorumMember};
pub use partitions::{OffsetAt, ProducerState};
pub use quotas::{QuotaEntity, QuotaKind, QuotaName, Quotas};
pub use rebalances::Rebalance;
pub use topics::{NewTopic, Partition, Topic};
pub use traffic::{ClientName, Counts, Traffic, Usage};
pub use transactions::{Blocker, Transaction, TransactionListing};
pub use users::{Credential, User};

use crate::connection::Connection;
use crate::{Client, Error, ErrorKind, Result, TopicPartition};

/// Looks at a cluster and changes it.
///
/// Calls ride out outages for the API timeout, but one about a topic that does not exist fails at
/// once, with [`ErrorCode::UNKNOWN_TOPIC_OR_PARTITION`]. If a reply is lost, the repeated request may
/// report that its work is already done: that the topic exists, for example.
///
/// ```
/// use moldau_client::admin::{Admin, NewTopic};
///
/// # #[tokio::main] async fn main() -> moldau_client::Result<()> {
/// # let node = moldau_testkit::TestNode::start();
/// # let client = moldau_client::Client::connect(node.bootstrap_servers()).await?;
/// let admin = Admin::new(&client);
/// admin.create_topic(NewTopic::new("orders").partitions(3)).await?;
/// assert_eq!(admin.partition_count("orders").await?, 3);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Admin {
    client: Client,
}

impl Admin {
    /// Shares the client's connections and metadata.
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone() }
    }

    /// Like [`Client::retrying`], except that an unknown topic is final.
    async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let until_final = || {
            let outcome = attempt();
            async {
                match outcome.await {
                    Err(error) if !is_unknown_topic(&error) => Err(error),
                    outcome => Ok(outcome),
                }
            }
        };
        self.client.retrying(until_final).await?
    }

    async fn controller(&self) -> Result<Connection> {
        let id = self.client.fetch_metadata(Some(&[]), false).await?.controller_id;
        self.client.broker(id).await
    }

    /// Any broker that has just shown itself not to be frozen.
    async fn responsive_broker(&self) -> Result<Connection> {
        self.client.fetch_metadata(Some(&[]), false).await?;
        self.client.any_broker().await
    }

    async fn coordinator(&self, group: &str) -> Result<Connection> {
        self.client.broker(self.client.find_coordinator(group).await?).await
    }

    /// How long a broker may work on a request, leaving its reply time to arrive.
    fn timeout_ms(&self) -> i32 {
        let timeout = self.client.config().request_timeout.mul_f64(0.9);
        timeout.as_millis().try_into().unwrap_or(i32::MAX)
    }
}

fn is_unknown_topic(error: &Error) -> bool {
    error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
}

/// Like [`Error::check`], with words of our own for the codes that brokers send bare.
fn check(code: ErrorCode, doing: &str, detail: Option<&str>) -> Result<()> {
    let ours = match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::GROUP_ID_NOT_FOUND => {
            Some("it does not exist")
        }
        ErrorCode::NON_EMPTY_GROUP => Some("the group has members; stop them first"),
        ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC => Some("the group is reading that topic"),
        ErrorCode::OFFSET_OUT_OF_RANGE => Some("the offset is outside the log"),
        _ => None,
    };
    Error::check(code, doing, ours.or(detail))
}

/// The answer to a request about one thing.
fn only<T>(answers: Vec<T>) -> Result<T> {
    let missing =
        || Error::new(ErrorKind::Protocol, "the broker's reply leaves out what was asked");
    answers.into_iter().next().ok_or_else(missing)
}

/// Flattens the topics of a reply.
fn partitions_of(topics: impl Iterator<Item = (String, Vec<i32>)>) -> Vec<TopicPartition> {
    let each = topics.flat_map(|(name, indexes)| {
        let name = Arc::<str>::from(name);
        indexes.into_iter().map(move |index| TopicPartition::new(name.clone(), index))
    });
    each.collect()
}

/// Nests something for each partition under its topic, as requests do.
fn by_topic<'a, P, T>(
    partitions: impl IntoIterator<Item = (&'a TopicPartition, P)>,
    topic: impl Fn(String, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics = BTreeMap::<&str, Vec<P>>::new();
    for (at, item) in partitions {
        topics.entry(&at.topic).or_default().push(item);
    }
    topics.into_iter().map(|(name, items)| topic(name.into(), items)).collect()
}
