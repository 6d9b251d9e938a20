//! An application's settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::ClientConfig;
use moldau_client::consumer::ConsumerConfig;
use moldau_client::producer::ProducerConfig;

use crate::topology::check_name;
use crate::{Error, Result};

const MIN_MEMORY: usize = 1 << 20;
const MAX_THREADS: usize = 256;

/// What a failure may do to the results.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantee {
    /// Records since the last commit are processed again, and their outputs may be written twice.
    AtLeastOnce,
    /// Outputs, state and offsets commit in one transaction. Read the outputs with `read_committed`.
    ExactlyOnce,
}

/// What becomes of a record that cannot be read or processed. It is always counted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// Its task commits all that came before it, and stops. Other tasks go on.
    Stop,
    /// It is left out. What it has done up to the failure stays.
    Skip,
    /// The same, and it is copied to this topic, with headers that say what happened.
    DeadLetter(String),
}

/// A function that is shown errors.
#[derive(Clone)]
pub struct Observer(pub(crate) Arc<dyn Fn(&Error) + Send + Sync>);

impl Observer {
    /// `look` runs on the task's thread.
    pub fn new(look: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self(Arc::new(look))
    }
}

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Observer")
    }
}

/// How to run a [`Topology`](crate::Topology). All instances of an application share its id.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// Names the consumer group, and begins the names of the internal topics.
    pub application_id: String,
    /// At least once by default.
    pub guarantee: Guarantee,
    /// Each runs some of the tasks. One by default.
    pub threads: usize,
    /// How often to commit: by default each second, or every 100 ms under exactly-once. A full cache
    /// commits sooner.
    pub commit_interval: Option<Duration>,
    /// The bytes for all stores and their caches. 128 MiB by default.
    pub memory: usize,
    /// Lets a table pass on only each key's latest update, at a commit, in place of every one.
    pub coalesce_updates: bool,
    /// Where stores on disk are kept: `./moldau-state` by default. Instances can share it.
    pub state_dir: PathBuf,
    /// How long the state of a task that has moved away is kept. Ten minutes by default.
    pub state_cleanup_delay: Duration,
    /// So many other instances keep a copy of each task's state, to take over quickly.
    pub standby_replicas: usize,
    /// Whatever other instances need to reach this one for queries, such as `HOST:PORT`.
    pub endpoint: Option<String>,
    /// For a record that its source's formats or timestamp extractor refuse.
    pub on_unreadable: OnError,
    /// For an error or a panic in a later step.
    pub on_failure: OnError,
    /// Sees each error that those two let pass.
    pub on_skip: Option<Observer>,
    /// Once a task has had no input for this long, its windows close by the wall clock.
    pub close_when_idle: Option<Duration>,
    /// Where the application has no offset yet, it starts at the end and not at the beginning.
    pub start_at_end: bool,
    /// Of the internal topics. By default the broker's, and three where there are three brokers.
    pub replication_factor: Option<i16>,
    /// How often processed records are deleted from repartition topics. 30 seconds by default.
    pub purge_interval: Duration,
    /// The brokers, and the login.
    pub client: ClientConfig,
    /// Its group, assignor, offset reset and commits are set by the library, and under exactly-once
    /// its isolation level. A `group_instance_id` makes the instance's threads static members.
    pub consumer: ConsumerConfig,
    /// Its transactional id is set by the library.
    pub producer: ProducerConfig,
}

impl Config {
    /// The defaults, with the brokers at `HOST:PORT`, or at several separated by commas.
    pub fn new(application_id: impl Into<String>, bootstrap_servers: &str) -> Self {
        let (mut consumer, mut producer) = (ConsumerConfig::default(), ProducerConfig::default());
        // A partition that is resumed has to wait for the fetch under way.
        consumer.fetch_max_wait = Duration::from_millis(100);
        (consumer.fetch_max_bytes, consumer.heartbeat_interval) = (4 << 20, Duration::from_secs(1));
        // Whoever takes over from a crashed instance waits this long for its transaction.
        (producer.transaction_timeout, producer.buffer_memory) = (Duration::from_secs(10), 8 << 20);
        Self {
            application_id: application_id.into(),
            guarantee: Guarantee::AtLeastOnce,
            threads: 1,
            commit_interval: None,
            memory: 128 << 20,
            coalesce_updates: false,
            state_dir: "moldau-state".into(),
            state_cleanup_delay: Duration::from_secs(600),
            standby_replicas: 0,
            endpoint: None,
            on_unreadable: OnError::Stop,
            on_failure: OnError::Stop,
            on_skip: None,
            close_when_idle: None,
            start_at_end: false,
            replication_factor: None,
            purge_interval: Duration::from_secs(30),
            client: ClientConfig::new(bootstrap_servers),
            consumer,
            producer,
        }
    }

    pub(crate) fn is_exactly_once(&self) -> bool {
        self.guarantee == Guarantee::ExactlyOnce
    }

    pub(crate) fn commits_every(&self) -> Duration {
        let usual = Duration::from_millis(if self.is_exactly_once() { 100 } else { 1000 });
        self.commit_interval.unwrap_or(usual)
    }

    /// The most that the key, the value and the headers of a record may take.
    pub(crate) fn max_record_bytes(&self) -> usize {
        const BATCH_OVERHEAD: usize = 256;
        self.producer.max_request_size.saturating_sub(BATCH_OVERHEAD)
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_name("an application's id", &self.application_id)?;
        for policy in [&self.on_unreadable, &self.on_failure] {
            if let OnError::DeadLetter(topic) = policy {
                check_name("a dead-letter topic", topic)?;
            }
        }
        let problem = if !(1..=MAX_THREADS).contains(&self.threads) {
            "`threads` must be from 1 to 256"
        } else if self.memory < MIN_MEMORY {
            "`memory` is in bytes, and must be at least 1 MiB"
        } else if self.is_exactly_once()
            && self.commits_every() >= self.producer.transaction_timeout
        {
            "every transaction would time out; set `commit_interval` below `producer.transaction_timeout`"
        } else if self.consumer.group_id.is_some() || self.producer.transactional_id.is_some() {
            "the group and the transactional ids follow from `application_id`; leave them unset"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }
}
