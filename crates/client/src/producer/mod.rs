//! Writes records. Start at [`Producer`].
//!
//! ```
//! use moldau_client::producer::{Producer, ProducerConfig, Record};
//!
//! # #[tokio::main] async fn main() -> moldau_client::Result<()> {
//! # let node = moldau_testkit::TestNode::start();
//! # let client = moldau_client::Client::connect(node.bootstrap_servers()).await?;
//! let producer = Producer::new(&client, ProducerConfig::default())?;
//! let delivery = producer.send(Record::to("payments").key("alice").value("12.50")).await?;
//! assert_eq!(delivery.await?.offset, 0);
//! producer.close().await
//! # }
//! ```

// `send` appends to a batch in the `buffer`. One task, the `sender`, moves batches from there to their
// partition's `pipeline`, which decides what to send and to retry, and ends each batch's `delivery`.
mod buffer;
mod config;
mod delivery;
mod partitioner;
mod pipeline;
mod record;
mod sender;
mod sequence;
mod transaction;

use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio::time::{Instant, sleep, timeout_at};

use self::buffer::{Buffer, Obstacle};
pub use self::config::{Acks, ProducerConfig};
pub use self::delivery::{Ack, Delivery};
pub use self::partitioner::{Partitioner, Partitioning, partition_for_key};
pub use self::record::{Acknowledgement, Interceptor, Record, RecordHeader};
use self::sender::Sender;
use self::sequence::Sequence;
use self::transaction::{Call, Coordinators};
use crate::retry::Backoff;
use crate::{Client, Error, ErrorKind, Result};
pub use moldau_wire::compression::{Codec, Compression};

/// Batches records and delivers them, in order within each partition. Clones share everything.
///
/// Once the last clone is dropped, what is buffered is still sent for as long as the runtime lives.
/// Call [`close`](Self::close) to wait for that.
#[derive(Clone)]
pub struct Producer(Arc<Handle>);

/// Closes the producer with its last clone.
struct Handle(Arc<Shared>);

struct Shared {
    client: Client,
    config: ProducerConfig,
    buffer: Mutex<Buffer>,
    /// Where every partition starts. Asked for before the first record.
    first_sequence: OnceCell<Sequence>,
    /// Wakes the sender.
    work: Notify,
    /// Wakes those who wait for room or for a flush.
    progress: Notify,
    coordinators: Coordinators,
    /// Held by each call that begins, ends or adds offsets to a transaction.
    turn: tokio::sync::Mutex<()>,
}

impl Producer {
    /// Starts the producer's task on the current tokio runtime.
    pub fn new(client: &Client, config: ProducerConfig) -> Result<Self> {
        config.validate()?;
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| {
            Error::new(ErrorKind::Invalid, "a producer must be made inside a tokio runtime")
        })?;
        let shared = Arc::new(Shared {
            client: client.clone(),
            config,
            buffer: Mutex::default(),
            first_sequence: OnceCell::new(),
            work: Notify::new(),
            progress: Notify::new(),
            coordinators: Coordinators::default(),
            turn: tokio::sync::Mutex::default(),
        });
        runtime.spawn(Sender::new(Arc::clone(&shared)).run());
        Ok(Self(Arc::new(Handle(shared))))
    }

    /// Copies `record` into its partition's batch. Waits, for `max.block.ms` at most, only to find a
    /// new topic or for room in the buffer. If this fails or is cancelled, the record is not sent.
    ///
    /// The [`Delivery`] tells what became of the record. It may be dropped, since
    /// [`flush`](Self::flush) reports failures too. In a transaction, any failure or cancellation
    /// means that it can only be aborted.
    pub async fn send(&self, mut record: Record<'_>) -> Result<Delivery> {
        let shared = self.shared();
        record.timestamp.get_or_insert_with(now_millis);
        for interceptor in &shared.config.interceptors {
            if let Err(error) = interceptor.on_send(&mut record) {
                return Box::pin(shared.overcome(Obstacle::Refused(error), &record)).await;
            }
        }
        match shared.append(&record, None) {
            Ok(delivery) => Ok(delivery),
            // Boxed, so that the usual case does not carry this future's size.
            Err(obstacle) => Box::pin(shared.overcome(obstacle, &record)).await,
        }
    }

    /// How many partitions a topic has. One that is missing is created, as [`send`](Self::send) would.
    pub async fn partition_count(&self, topic: &str) -> Result<i32> {
        let Shared { client, config, .. } = self.shared();
        self.shared().find_topic(topic, Instant::now() + config.max_block).await?;
        Ok(client.retrying(|| client.topic(topic, false)).await?.partitions.len() as i32)
    }

    /// Sends what is buffered without lingering, and waits until each of those records is delivered
    /// or has failed. Returns the first failure since the last flush.
    pub async fn flush(&self) -> Result<()> {
        let shared = self.shared();
        let mark = shared.hurry();
        loop {
            let progress = shared.progress.notified();
            if let Some(outcome) = shared.buffer.lock().flushed(mark) {
                return outcome;
            }
            progress.await;
        }
    }

    /// Refuses further records, from clones too, and [flushes](Self::flush). A transaction that is
    /// still open is aborted.
    pub async fn close(&self) -> Result<()> {
        self.shared().buffer.lock().closed = true;
        if self.shared().config.is_transactional() {
            return self
                .abort_transaction()
                .await
                .or_else(|error| if error.is_fenced() { Ok(()) } else { Err(error) });
        }
        self.flush().await
    }

    fn shared(&self) -> &Shared {
        &self.0.0
    }
}

impl Shared {
    #[inline]
    fn append(&self, record: &Record<'_>, call: Option<&Call<'_>>) -> Result<Delivery, Obstacle> {
        let mut buffer = self.buffer.lock();
        call.map_or(Ok(()), |call| call.check(&buffer.transaction)).map_err(Obstacle::Refused)?;
        let delivery = buffer.append(record, &self.config)?;
        let is_news = buffer.senders_turn || delivery.is_first_of_batch();
        drop(buffer);
        if is_news {
            self.work.notify_one();
        }
        Ok(delivery)
    }

    async fn overcome(&self, obstacle: Obstacle, record: &Record<'_>) -> Result<Delivery> {
        if !self.config.is_transactional() {
            return self.append_after(obstacle, record, None).await;
        }
        // Being closed is the better reason, but must fail an open transaction like any other.
        let call =
            Call::begin(self).or_else(|error| self.buffer.lock().check_open().and(Err(error)))?;
        let outcome = self.append_after(obstacle, record, Some(&call)).await;
        call.finish(outcome)
    }

    async fn append_after(
        &self,
        mut obstacle: Obstacle,
        record: &Record<'_>,
        call: Option<&Call<'_>>,
    ) -> Result<Delivery> {
        let deadline = Instant::now() + self.config.max_block;
        let mut looked_up = false;
        let mut progress = None;
        loop {
            match obstacle {
                Obstacle::Refused(error) => return Err(error),
                Obstacle::NoSuchPartition(error) if looked_up => return Err(error),
                Obstacle::UnknownTopic | Obstacle::NoSuchPartition(_) => {
                    self.find_topic(&record.topic, deadline).await?;
                    looked_up = true;
                }
                Obstacle::SendersTurn => tokio::task::yield_now().await,
                // Only a wait that began before the attempt cannot miss the room being freed.
                Obstacle::Full => {
                    if let Some(progress) = progress {
                        self.hurry();
                        timeout_at(deadline, progress).await.map_err(|_| self.full())?;
                    }
                }
            }
            progress = Some(self.progress.notified());
            match self.append(record, call) {
                Ok(delivery) => return Ok(delivery),
                Err(next) => obstacle = next,
            }
        }
    }

    fn full(&self) -> Error {
        let message = format!(
            "the producer's buffer stayed full for {:?}; the brokers are down or too slow for this \
             `buffer.memory` and `max.block.ms`",
            self.config.max_block
        );
        Error::new(ErrorKind::Timeout, message)
    }

    async fn find_topic(&self, name: &str, deadline: Instant) -> Result<()> {
        let late = format!("cannot find topic {name:?} within `max.block.ms`");
        let mut failure = Error::new(ErrorKind::Timeout, late);
        let mut backoff = Backoff::default();
        let attempts = async {
            loop {
                match self.look_up(name).await {
                    Err(error) if error.is_retriable() => failure = error,
                    outcome => return outcome,
                }
                sleep(backoff.next_pause()).await;
            }
        };
        timeout_at(deadline, attempts).await.unwrap_or(Err(failure))
    }

    async fn look_up(&self, name: &str) -> Result<()> {
        self.client.forget_topic(name);
        let topic = self.client.topic(name, self.config.auto_create_topics).await?;
        if topic.partitions.is_empty() {
            let code = crate::ErrorCode::LEADER_NOT_AVAILABLE;
            return Err(Error::broker(code, format_args!("find the partitions of {name:?}"), None));
        }
        if self.config.is_idempotent() && !self.config.is_transactional() {
            self.first_sequence.get_or_try_init(|| Sequence::request(&self.client)).await?;
        }
        self.buffer.lock().learn(name, &topic, self.first_sequence.get().copied());
        Ok(())
    }

    /// Ends the linger of every batch there is, and returns a mark above them all.
    fn hurry(&self) -> u64 {
        let mark = self.buffer.lock().hurry();
        self.work.notify_one();
        mark
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.buffer.lock().closed = true;
        self.0.hurry();
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("config", &self.shared().config).finish_non_exhaustive()
    }
}

fn now_millis() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_secs() as i64 * 1000 + i64::from(since.subsec_millis())
}
