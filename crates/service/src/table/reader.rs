//! Follows the topic, and publishes what it adds up to.

use std::sync::Arc;
use std::time::Duration;

use moldau_client::admin::Admin;
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, OffsetReset, Position};
use moldau_client::{Client, Error, ErrorCode, TopicPartition};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::writer::MARK;
use super::{Rows, is_missing};

const RECORDS_A_POLL: usize = 1000;
/// After so long without a record, it checks that the topic is still the same one.
const QUIET: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);
/// A write looks for its own among so many.
const MARKS_KEPT: usize = 4096;

#[derive(Clone, Default)]
pub(super) struct View<R> {
    pub(super) rows: Arc<R>,
    /// The offset of the next record.
    pub(super) position: i64,
    /// Changes with the rows. Unlike the position, markers and aborted records leave it alone.
    pub(super) revision: u64,
    /// Of the latest writes.
    pub(super) marks: imbl::Vector<u128>,
    /// It has reached the end at least once.
    pub(super) is_loaded: bool,
    /// Why it cannot read on, where waiting is unlikely to help.
    pub(super) refusal: Option<Error>,
}

pub(super) async fn follow<R: Rows>(
    client: Client,
    partition: TopicPartition,
    view: watch::Sender<View<R>>,
) {
    loop {
        let reader = Reader { client: &client, partition: &partition, view: &view };
        if let Err(error) = reader.read_from_the_start().await {
            view.send_modify(|view| view.refusal = Some(error).filter(|it| !it.is_retriable()));
        }
        sleep(PAUSE).await;
    }
}

struct Reader<'a, R> {
    client: &'a Client,
    partition: &'a TopicPartition,
    view: &'a watch::Sender<View<R>>,
}

impl<R: Rows> Reader<'_, R> {
    /// Returns when the topic has been deleted, or has lost records that were read.
    async fn read_from_the_start(&self) -> Result<(), Error> {
        let (admin, topic) = (Admin::new(self.client), &*self.partition.topic);
        let id = admin.describe_topic(topic).await?.id;
        let mut config = ConsumerConfig::default();
        (config.isolation_level, config.auto_offset_reset) =
            (IsolationLevel::ReadCommitted, OffsetReset::None);
        let mut consumer = Consumer::new(self.client, config)?;
        consumer.assign([(self.partition.clone(), Position::Earliest)])?;
        let mut next = View::<R> { revision: self.view.borrow().revision + 1, ..View::default() };
        loop {
            match timeout(QUIET, consumer.poll(RECORDS_A_POLL)).await {
                Ok(Ok(records)) => {
                    for record in records.iter() {
                        Arc::make_mut(&mut next.rows).apply(record);
                        let mark = record.headers().find(|it| it.key == MARK.as_bytes());
                        next.marks.extend(
                            mark.and_then(|it| it.value?.try_into().ok()).map(u128::from_be_bytes),
                        );
                        next.revision += 1;
                    }
                    next.marks = next.marks.skip(next.marks.len().saturating_sub(MARKS_KEPT));
                    next.position = consumer.position(self.partition).unwrap_or(0);
                    // Only at the end is no transaction half read.
                    if consumer.is_at_end() {
                        next.is_loaded = true;
                        self.view.send_replace(next.clone());
                    }
                    continue;
                }
                Ok(Err(error)) if error.code() == Some(ErrorCode::OFFSET_OUT_OF_RANGE) => break,
                Ok(Err(error)) if !error.is_retriable() => {
                    self.view.send_modify(|view| view.refusal = Some(error));
                    sleep(PAUSE).await;
                }
                _ => {}
            }
            match timeout(QUIET, admin.describe_topic(topic)).await {
                Ok(Ok(now)) if now.id != id => break,
                Ok(Err(error)) if is_missing(&error) => break,
                _ => {}
            }
        }
        tracing::error!("the topic {topic} has been deleted or has lost records; reading it anew");
        self.view.send_replace(View { revision: next.revision + 1, ..View::default() });
        Ok(())
    }
}
