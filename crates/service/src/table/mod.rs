//! A compacted topic as a table, which any number of nodes read and one at a time writes.
//!
//! The writer is whoever last took the table's transactional id, which fences the one before. So
//! there is no election and no forwarding: a node that has something to write takes the id, and one
//! that is frozen or cut off holds nobody up.

mod reader;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::consumer::ConsumedRecord;
use moldau_client::producer::Producer;
use moldau_client::{Client, ErrorCode, TopicPartition};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use self::reader::View;

/// Short of the time after which a request is given up.
const PATIENCE: Duration = Duration::from_secs(25);
/// How long [`Table::recent`] waits for the brokers, and how long it then does without them.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
const REST: Duration = Duration::from_secs(5);

/// What a table's records add up to. It is cloned after each poll, so use persistent collections.
pub trait Rows: Clone + Default + Send + Sync + 'static {
    /// Gets each committed record, in order. One that it cannot read is for it to report and skip.
    fn apply(&mut self, record: ConsumedRecord<'_>);
}

/// One record to write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// Compaction keeps the last record of each.
    pub key: Vec<u8>,
    /// `None` deletes the key.
    pub value: Option<Vec<u8>>,
}

/// Why a table could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// A write may have taken effect.
    #[error(
        "the topic {0} did not answer in time; a change may have taken effect, so check or repeat it"
    )]
    Timeout(Arc<str>),
    /// The brokers have refused, or cannot be reached.
    #[error(transparent)]
    Client(#[from] moldau_client::Error),
    /// Writing to it would lose data.
    #[error(
        "the topic {0} is not only compacted, and would forget its records; set its cleanup.policy to compact"
    )]
    NotCompacted(Arc<str>),
    /// The decision or the reader has panicked.
    #[error("the table in {0} has met a bug; please report it, with the log")]
    Bug(Arc<str>),
}

/// The first partition of a topic, kept in memory. It does nothing before its first use, and makes
/// the topic at its first write. Clones share everything.
pub struct Table<R>(Arc<Shared<R>>);

struct Shared<R> {
    client: Client,
    partition: TopicPartition,
    transactional_id: String,
    view: watch::Sender<View<R>>,
    probe: Mutex<Probe>,
    /// Until then, [`Table::recent`] does not ask the brokers.
    rests_until: parking_lot::Mutex<Option<Instant>>,
    /// `Some` while this node may still be the writer.
    pen: Mutex<Option<Producer>>,
    /// For [`Table::put`].
    pencil: Mutex<Option<Producer>>,
}

#[derive(Default)]
struct Probe {
    reader: JoinSet<()>,
    /// When the end was last asked for, and the answer. `None` is a topic that does not exist.
    last: Option<(Instant, Option<i64>)>,
}

impl<R: Rows> Table<R> {
    /// All who write to the topic must use the same `transactional_id`.
    pub fn new(client: &Client, topic: &str, transactional_id: &str) -> Self {
        Self(Arc::new(Shared {
            client: client.clone(),
            partition: TopicPartition::new(topic, 0),
            transactional_id: transactional_id.into(),
            view: watch::Sender::default(),
            probe: Mutex::default(),
            rests_until: None.into(),
            pen: Mutex::default(),
            pencil: Mutex::default(),
        }))
    }

    /// What has been read so far, which is nothing before the first use.
    pub fn known(&self) -> Arc<R> {
        Arc::clone(&self.0.view.borrow().rows)
    }

    /// With every write that any node had acknowledged before this call.
    pub async fn current(&self) -> Result<Arc<R>, TableError> {
        Ok(self.0.within(PATIENCE, self.0.catch_up()).await?.rows)
    }

    /// Like [`current`](Self::current), but while the brokers do not answer, what was last read.
    pub async fn recent(&self) -> Result<Arc<R>, TableError> {
        if !self.0.view.borrow().is_loaded {
            return self.current().await;
        }
        if self.0.rests_until.lock().is_none_or(|until| until < Instant::now())
            && self.0.within(SHORT_PATIENCE, self.0.catch_up()).await.is_err()
        {
            *self.0.rests_until.lock() = Some(Instant::now() + REST);
        }
        Ok(self.known())
    }

    /// Resolves once [`known`](Self::known) is no longer `rows`.
    pub async fn changed_from(&self, rows: &Arc<R>) {
        _ = self.0.view.subscribe().wait_for(|view| !Arc::ptr_eq(&view.rows, rows)).await;
    }

    /// Writes without taking the id, so in no order with the writes of other nodes. It is for a
    /// table in which each row has one natural author.
    pub async fn put(&self, changes: &[Change]) -> Result<(), TableError> {
        if changes.is_empty() { Ok(()) } else { self.0.within(PATIENCE, self.0.put(changes)).await }
    }

    /// Writes what `decide` returns, all or none of it, directly after the rows that it has seen. If
    /// others get in between, it decides again. It runs on a thread that may block.
    ///
    /// A decision that changes nothing takes the id from nobody. A write goes on when its caller leaves.
    pub async fn write<T, E, D>(&self, decide: D) -> Result<T, E>
    where
        D: Fn(&R) -> Result<(Vec<Change>, T), E> + Send + Sync + 'static,
        T: Send + 'static,
        E: From<TableError> + Send + 'static,
    {
        let shared = Arc::clone(&self.0);
        let task =
            tokio::spawn(async move { shared.within(PATIENCE, shared.write(decide.into())).await });
        task.await.map_err(|_| self.0.bug())??
    }
}

impl<R> Clone for Table<R> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<R: Rows> Shared<R> {
    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, TableError>>,
    ) -> Result<T, TableError> {
        timeout(limit, work)
            .await
            .unwrap_or_else(|_| Err(TableError::Timeout(self.partition.topic.clone())))
    }

    fn bug(&self) -> TableError {
        TableError::Bug(self.partition.topic.clone())
    }

    /// A write is acknowledged once its writer has read it, so the last stable offset is past it.
    /// The view is loaded unless the topic does not exist.
    async fn catch_up(&self) -> Result<View<R>, TableError> {
        match self.stable_end().await? {
            Some(end) => self.until(|view| view.is_loaded && view.position >= end).await,
            None => Ok(View { is_loaded: false, ..self.view.borrow().clone() }),
        }
    }

    /// One question to the broker serves all who were waiting when it was asked.
    async fn stable_end(&self) -> Result<Option<i64>, TableError> {
        let arrived = Instant::now();
        let mut probe = self.probe.lock().await;
        if let Some((_, end)) = probe.last.filter(|&(asked, _)| asked > arrived) {
            return Ok(end);
        }
        let (asked, partitions) = (Instant::now(), std::slice::from_ref(&self.partition));
        let end = match Admin::new(&self.client).list_offsets(partitions, OffsetAt::Stable).await {
            Err(error) if is_missing(&error) => None,
            offsets => Some(offsets?.into_values().next().unwrap_or(0)),
        };
        if probe.reader.try_join_next().is_some() {
            return Err(self.bug());
        }
        if end.is_some() && probe.reader.is_empty() {
            probe.reader.spawn(reader::follow(
                self.client.clone(),
                self.partition.clone(),
                self.view.clone(),
            ));
        }
        probe.last = Some((asked, end));
        Ok(end)
    }

    async fn until(&self, has_arrived: impl Fn(&View<R>) -> bool) -> Result<View<R>, TableError> {
        let mut views = self.view.subscribe();
        let view = views
            .wait_for(|it| has_arrived(it) || it.refusal.is_some())
            .await
            .map_err(|_| self.bug())?;
        view.refusal
            .clone()
            .filter(|_| !has_arrived(&view))
            .map_or(Ok(view.clone()), |it| Err(it.into()))
    }
}

fn is_missing(error: &moldau_client::Error) -> bool {
    error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
}
