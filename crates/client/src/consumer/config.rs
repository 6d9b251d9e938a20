//! The consumer's settings.

use std::sync::Arc;
use std::time::Duration;

use super::Interceptor;
use super::assignor::{self, Assignor, CooperativeSticky, Range};
use crate::config::{parse, parse_millis, unknown_key};
use crate::{Error, ErrorKind, Result};

/// Half of the largest reply that a connection takes.
const MAX_FETCH_BYTES: usize = 128 << 20;
const LONGEST_SESSION: Duration = Duration::from_millis(u32::MAX as u64);

/// Where to start when there is no committed offset, or the log no longer holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetReset {
    /// At the oldest record that is still kept.
    Earliest,
    /// At the end, so that only new records are read.
    Latest,
    /// Nowhere: `poll` fails until the caller seeks. So it does when a log has been truncated.
    None,
}

/// Which records of transactions are read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IsolationLevel {
    /// All, as soon as they are replicated, even if they are aborted.
    #[default]
    ReadUncommitted = 0,
    /// Only committed ones. Nothing is read beyond the start of a transaction that is still open.
    ReadCommitted = 1,
}

/// How the members of a group come by their partitions. One group can have members of both kinds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupProtocol {
    /// All members join anew for each rebalance, and one of them assigns.
    #[default]
    Classic,
    /// KIP-848: the broker assigns, and only members whose share changes take part.
    Consumer,
}

/// How to consume. The defaults are those of the Java client.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConsumerConfig {
    /// `group.id`: needed to subscribe and to commit.
    pub group_id: Option<String>,
    /// `group.instance.id`: makes a static member, which can restart without a rebalance.
    pub group_instance_id: Option<String>,
    /// `group.protocol`: classic or consumer.
    pub group_protocol: GroupProtocol,
    /// `group.remote.assignor`: under the consumer protocol, the broker's assignor that this member
    /// votes for, such as uniform or range.
    pub remote_assignor: Option<String>,
    /// `auto.offset.reset`
    pub auto_offset_reset: OffsetReset,
    /// `isolation.level`: read_uncommitted or read_committed.
    pub isolation_level: IsolationLevel,
    /// `enable.auto.commit`: commits a poll's records once the next poll has begun, and on close.
    pub enable_auto_commit: bool,
    /// `auto.commit.interval.ms`
    pub auto_commit_interval: Duration,
    /// `session.timeout.ms`: how long the group waits for a heartbeat, and how long a member that
    /// gets no answer goes on reading. Under the consumer protocol the broker sets the former.
    pub session_timeout: Duration,
    /// `heartbeat.interval.ms`: also how long a rebalance can go unnoticed. Under the consumer
    /// protocol the broker sets it instead.
    pub heartbeat_interval: Duration,
    /// `max.poll.interval.ms`: a member that goes this long between polls loses its partitions.
    pub max_poll_interval: Duration,
    /// `partition.assignment.strategy`, best first. Rebalances are cooperative if all of them are.
    /// For the classic protocol only.
    pub assignors: Vec<Arc<dyn Assignor>>,
    /// `fetch.min.bytes`: how much the broker waits for.
    pub fetch_min_bytes: usize,
    /// `fetch.max.wait.ms`: how long it waits for that.
    pub fetch_max_wait: Duration,
    /// `fetch.max.bytes`: the most in one reply, up to 128 MiB. A larger batch still comes alone.
    pub fetch_max_bytes: usize,
    /// `max.partition.fetch.bytes`: the same for each partition.
    pub max_partition_fetch_bytes: usize,
    /// `check.crcs`: verifies each batch's checksum.
    pub check_crcs: bool,
    /// Each record and each commit passes through these, in order.
    pub interceptors: Vec<Arc<dyn Interceptor>>,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            group_id: None,
            group_instance_id: None,
            group_protocol: GroupProtocol::default(),
            remote_assignor: None,
            auto_offset_reset: OffsetReset::Latest,
            isolation_level: IsolationLevel::default(),
            enable_auto_commit: true,
            auto_commit_interval: Duration::from_secs(5),
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(3),
            max_poll_interval: Duration::from_secs(300),
            assignors: vec![Arc::new(Range), Arc::new(CooperativeSticky)],
            fetch_min_bytes: 1,
            fetch_max_wait: Duration::from_millis(500),
            fetch_max_bytes: 50 << 20,
            max_partition_fetch_bytes: 1 << 20,
            check_crcs: true,
            interceptors: Vec::new(),
        }
    }
}

impl ConsumerConfig {
    /// The keys that [`set`](Self::set) takes.
    pub const KEYS: &[&str] = &[
        "group.id",
        "group.instance.id",
        "group.protocol",
        "group.remote.assignor",
        "auto.offset.reset",
        "isolation.level",
        "enable.auto.commit",
        "auto.commit.interval.ms",
        "session.timeout.ms",
        "heartbeat.interval.ms",
        "max.poll.interval.ms",
        "partition.assignment.strategy",
        "fetch.min.bytes",
        "fetch.max.wait.ms",
        "fetch.max.bytes",
        "max.partition.fetch.bytes",
        "check.crcs",
    ];

    /// Sets one of [`KEYS`](Self::KEYS), by Kafka's name for it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let flag = || parse(key, value, "true or false");
        let size = || parse(key, value, "a number of bytes");
        let millis = || parse_millis(key, value);
        let expected = |what| invalid(format!("`{key}` is {value:?}; expected {what}"));
        match key {
            "group.id" => self.group_id = Some(value.into()),
            "group.instance.id" => self.group_instance_id = Some(value.into()),
            "group.protocol" => {
                self.group_protocol = match &*value.trim().to_ascii_lowercase() {
                    "classic" => GroupProtocol::Classic,
                    "consumer" => GroupProtocol::Consumer,
                    _ => return Err(expected("classic or consumer")),
                }
            }
            "group.remote.assignor" => self.remote_assignor = Some(value.trim().into()),
            "auto.offset.reset" => {
                self.auto_offset_reset = match &*value.trim().to_ascii_lowercase() {
                    "earliest" => OffsetReset::Earliest,
                    "latest" => OffsetReset::Latest,
                    "none" => OffsetReset::None,
                    _ => return Err(expected("earliest, latest or none")),
                }
            }
            "isolation.level" => {
                self.isolation_level = match &*value.trim().to_ascii_lowercase() {
                    "read_uncommitted" => IsolationLevel::ReadUncommitted,
                    "read_committed" => IsolationLevel::ReadCommitted,
                    _ => return Err(expected("read_uncommitted or read_committed")),
                }
            }
            "enable.auto.commit" => self.enable_auto_commit = flag()?,
            "auto.commit.interval.ms" => self.auto_commit_interval = millis()?,
            "session.timeout.ms" => self.session_timeout = millis()?,
            "heartbeat.interval.ms" => self.heartbeat_interval = millis()?,
            "max.poll.interval.ms" => self.max_poll_interval = millis()?,
            "partition.assignment.strategy" => {
                let named = value.split(',').map(|name| assignor::by_name(name.trim()));
                self.assignors = (named.collect::<Option<_>>())
                    .ok_or_else(|| expected("range, roundrobin or cooperative-sticky"))?;
            }
            "fetch.min.bytes" => self.fetch_min_bytes = size()?,
            "fetch.max.wait.ms" => self.fetch_max_wait = millis()?,
            "fetch.max.bytes" => self.fetch_max_bytes = size()?,
            "max.partition.fetch.bytes" => self.max_partition_fetch_bytes = size()?,
            "check.crcs" => self.check_crcs = flag()?,
            _ => return Err(unknown_key(key, Self::KEYS)),
        }
        Ok(())
    }

    pub(super) fn validate(&self) -> Result<()> {
        let sizes = [self.fetch_min_bytes, self.fetch_max_bytes, self.max_partition_fetch_bytes];
        let is_classic = self.group_protocol == GroupProtocol::Classic;
        let strategy =
            |of: &Self| Vec::from_iter(of.assignors.iter().map(|it| it.name().to_owned()));
        let problem = if [&self.group_id, &self.group_instance_id].contains(&&Some(String::new())) {
            "`group.id` or `group.instance.id` is empty; give a name or leave it out"
        } else if self.group_instance_id.is_some() && self.group_id.is_none() {
            "`group.instance.id` does nothing without a group; set `group.id`"
        } else if self.heartbeat_interval.is_zero() || self.auto_commit_interval.is_zero() {
            "`heartbeat.interval.ms` and `auto.commit.interval.ms` must be above 0"
        } else if is_classic && self.remote_assignor.is_some() {
            "`group.remote.assignor` needs `group.protocol` to be consumer"
        } else if !is_classic && strategy(self) != strategy(&Self::default()) {
            "under `group.protocol=consumer` the broker assigns; set `group.remote.assignor` in \
             place of `partition.assignment.strategy`"
        } else if self.session_timeout.is_zero() || self.session_timeout > LONGEST_SESSION {
            "`session.timeout.ms` must be above 0, and can be 49 days at most"
        } else if is_classic && self.heartbeat_interval >= self.session_timeout {
            "`heartbeat.interval.ms` must be below `session.timeout.ms`; a third is usual"
        } else if self.assignors.is_empty() {
            "`partition.assignment.strategy` is empty; name an assignor"
        } else if sizes.iter().any(|&size| size > MAX_FETCH_BYTES) {
            "`fetch.min.bytes`, `fetch.max.bytes` and `max.partition.fetch.bytes` end at 128 MiB"
        } else {
            return Ok(());
        };
        Err(invalid(problem))
    }

    pub(super) fn group(&self) -> Result<&str> {
        let missing = || invalid("subscribing and committed offsets need a group; set `group.id`");
        self.group_id.as_deref().ok_or_else(missing)
    }

    pub(super) fn commits_automatically(&self) -> bool {
        self.enable_auto_commit && self.group_id.is_some()
    }
}

pub(super) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
