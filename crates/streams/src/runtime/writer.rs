//! A thread's producer, and the commit of its records together with its offsets.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use moldau_client::TopicPartition;
use moldau_client::consumer::{Commit, Control};
use moldau_client::producer::{Delivery, Producer, Record};

use super::instance::{Instance, persistently};
use crate::Result;
use crate::processor::Output;
use crate::state::Cache;

/// For an abort, which the next producer would otherwise see to.
const COURTESY: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    instance: Arc<Instance>,
    thread: usize,
    producer: RefCell<Producer>,
    /// Something has been sent since the last commit.
    is_open: Cell<bool>,
}

fn new_producer(instance: &Instance, thread: usize) -> Result<Producer> {
    let Instance { config, id, board, .. } = instance;
    let mut settings = config.producer.clone();
    settings.transactional_id =
        config.is_exactly_once().then(|| format!("{}-{id}-{thread}", config.application_id));
    let producer = Producer::new(&instance.client, settings)?;
    if config.is_exactly_once() {
        instance
            .io
            .block_on(persistently(board, || async { Ok(producer.init_transactions().await?) }))?;
    }
    Ok(producer)
}

impl Writer {
    pub(super) fn new(instance: &Arc<Instance>, thread: usize) -> Result<Self> {
        let producer = new_producer(instance, thread)?.into();
        Ok(Self { instance: Arc::clone(instance), thread, producer, is_open: false.into() })
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.get()
    }

    #[inline]
    fn open(&self) -> Result<()> {
        if !self.is_open.replace(true) && self.instance.config.is_exactly_once() {
            self.instance.io.block_on(self.producer.borrow().begin_transaction())?;
        }
        Ok(())
    }

    #[inline]
    fn deliver(&self, record: Record<'_>) -> Result<Delivery> {
        self.open()?;
        let producer = self.producer.borrow();
        let mut sending = pin!(producer.send(record));
        // It hardly ever has to wait, and entering the runtime would cost more than the send.
        Ok(match sending.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => self.instance.io.block_on(sending),
        }?)
    }

    /// Without a transaction, a changelog must not get ahead of the outputs: replayed on that state, an
    /// input would not cause them again.
    pub(super) fn secure_outputs(&self) -> Result<()> {
        if self.is_open() && !self.instance.config.is_exactly_once() {
            self.instance.io.block_on(self.producer.borrow().flush())?;
        }
        Ok(())
    }

    /// Sends a store's changes to its changelog, and returns the last one's delivery.
    pub(super) fn log(
        &self,
        changelog: &TopicPartition,
        cache: &mut Cache,
    ) -> Result<Option<Delivery>> {
        cache.changes().try_fold(None, |_, (key, value, timestamp)| {
            let mut record = Record::to(&changelog.topic).partition(changelog.partition).key(key);
            (record.value, record.timestamp) = (value.map(Into::into), timestamp);
            self.deliver(record).map(Some)
        })
    }

    /// The group refuses the offsets of a member that has lost its place, and with them the transaction.
    pub(super) fn commit(
        &self,
        offsets: &[(TopicPartition, Commit)],
        group: &Control,
    ) -> Result<()> {
        self.open()?;
        let producer = self.producer.borrow().clone();
        self.instance.io.block_on(async {
            if self.instance.config.is_exactly_once() {
                producer.send_offsets_to_transaction(offsets, &group.group_metadata()?).await?;
                producer.commit_transaction().await
            } else {
                producer.flush().await?;
                group.commit_offsets(offsets).await
            }
        })?;
        self.is_open.set(false);
        Ok(())
    }

    /// Afterwards nothing that was sent before can still arrive, or be committed.
    pub(super) fn start_over(&self) -> Result<()> {
        self.close();
        self.producer.replace(new_producer(&self.instance, self.thread)?);
        self.is_open.set(false);
        Ok(())
    }

    pub(super) fn close(&self) {
        let (producer, Instance { io, config, board, .. }) =
            (self.producer.borrow().clone(), &*self.instance);
        io.block_on(async {
            let patience = async {
                if !config.is_exactly_once() {
                    board.stopping().await;
                }
                tokio::time::sleep(COURTESY).await;
            };
            tokio::select! {
                _ = producer.close() => {}
                () = patience => {}
            }
        });
    }
}

impl Output for Writer {
    #[inline]
    fn send(&self, record: Record<'_>) -> Result<()> {
        self.deliver(record).map(drop)
    }

    fn partition_count(&self, topic: &str) -> Result<i32> {
        Ok(self.instance.io.block_on(self.producer.borrow().partition_count(topic))?)
    }
}
