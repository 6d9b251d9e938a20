//! A source's loop: poll, transform, convert, send; and commit the offsets after their records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_client::producer::{self, Delivery, Producer, RecordHeader};
use moldau_client::{Client, TopicPartition};
use moldau_formats::serializers::Part;
use serde_json::Value as Json;

use super::Run;
use super::tolerance::{Fault, Tolerance};
use crate::plan::Plan;
use crate::plugin::SourceHooks;
use crate::secrets::Secrets;
use crate::source::AnySource;
use crate::{Batch, Context, Error, Record, Result, offsets};

/// Readers see nothing of a transaction until it ends.
const LONGEST_TRANSACTION: Duration = Duration::from_millis(100);
const RECORD_OVERHEAD: usize = 256;
/// So many bound the memory of the deliveries that wait for a commit.
const MAX_TRACKED: usize = 100_000;

struct Pump<'a> {
    run: &'a Run,
    plan: Plan,
    client: Client,
    tolerance: Tolerance<'a>,
    producer: Producer,
    /// Something has been sent since the last commit.
    is_open: bool,
    last_commit: Instant,
    tracked: Vec<Option<(Arc<str>, Delivery)>>,
    /// Since the last commit, and since the start.
    used: BTreeSet<Arc<str>>,
    created: BTreeSet<Arc<str>>,
    buffers: [Vec<u8>; 2],
}

pub(super) async fn run(
    run: &Run,
    mut plan: Plan,
    mut cx: Context,
    hooks: SourceHooks,
    secrets: &Secrets,
    has_failed: bool,
) -> Result<()> {
    let (tolerance, client) = (Tolerance::new(run, &plan, &cx, secrets), cx.client.clone());
    plan.producer.transactional_id = plan
        .is_exactly_once
        .then(|| offsets::transactional_id(&run.site, &cx.name, cx.index, cx.count));
    let producer = Producer::new(&client, plan.producer.clone())?;
    let start = async {
        offsets::prepare_topic(&run.site, &client).await?;
        if plan.is_exactly_once {
            take_over(run, &cx, &producer).await?;
        }
        cx.offsets = offsets::read(&run.site, &client, &cx.name).await?;
        (hooks.start)(cx).await
    };
    let Some(mut source) = run.unless_stopped(start).await? else { return Ok(()) };
    run.started.notify_one();
    let (tracked, used, created, buffers) = Default::default();
    let mut pump = Pump {
        run,
        plan,
        client,
        tolerance,
        producer,
        is_open: false,
        last_commit: Instant::now(),
        tracked,
        used,
        created,
        buffers,
    };
    let outcome = pump.run(&mut *source, has_failed).await;
    // Or its records could land among those of its successor.
    _ = run.unless_stopped(async { Ok(pump.producer.close().await?) }).await;
    outcome
}

/// Fences whoever has had this work. A task of an earlier layout that is only now starting finds out
/// below that it is outdated, and one that was quicker is fenced here.
async fn take_over(run: &Run, cx: &Context, producer: &Producer) -> Result<()> {
    producer.init_transactions().await?;
    let catalog = run.site.catalog.current().await?;
    if catalog.order(&run.id, &run.site).is_none_or(|it| it.config != run.order.config) {
        return Err(Error::passing("its settings have changed meanwhile"));
    }
    let earlier = catalog.layouts(&cx.name).iter().copied().filter(|it| *it != cx.count);
    offsets::fence(&run.site, &cx.client, &cx.name, earlier).await
}

impl Pump<'_> {
    async fn run(&mut self, source: &mut dyn AnySource, has_failed: bool) -> Result<()> {
        let is_exactly_once = self.plan.is_exactly_once;
        let interval =
            if is_exactly_once { LONGEST_TRANSACTION } else { self.run.flush_interval() };
        let (mut batch, mut reached) = (Batch::default(), BTreeMap::new());
        while !self.run.is_stopping() {
            let polled = source.poll(&mut batch).await;
            let is_wary = has_failed && !is_exactly_once && !self.tolerance.is_tolerant();
            let pause = match polled
                .and_then(|it| if is_wary { self.rehearse(&batch).map(|()| it) } else { Ok(it) })
            {
                Ok(pause) => pause,
                // What the earlier polls have found is whole, and need not be written twice.
                Err(error) => return self.commit(reached, source).await.and(Err(error)),
            };
            for (record, is_tracked) in batch.records.drain(..) {
                let sent = self.send(record).await?;
                if is_tracked {
                    self.tracked.push(sent);
                }
            }
            reached.append(&mut batch.reached);
            let is_idle = is_exactly_once && !pause.is_zero();
            if is_idle
                || self.last_commit.elapsed() + pause >= interval
                || self.tracked.len() > MAX_TRACKED
            {
                self.commit(std::mem::take(&mut reached), source).await?;
            }
            // Even without a pause, the producer's tasks need their turn on this thread.
            tokio::task::yield_now().await;
            if !pause.is_zero() {
                self.run.pause(pause).await;
            }
        }
        self.commit(reached, source).await
    }

    /// Or each restart would write the records before a bad one once more.
    fn rehearse(&mut self, batch: &Batch) -> Result<()> {
        for mut record in batch.records.iter().map(|it| it.0.clone()) {
            let is_kept = self.plan.chain.iter().try_fold(true, |is_kept, link| {
                Ok::<_, Error>(is_kept && link.apply(&mut record, None)?)
            });
            let outcome = is_kept.and_then(|it| {
                if it {
                    encode(&mut self.plan, &record, &mut self.buffers)
                        .map(drop)
                        .map_err(|it| it.error)
                } else {
                    Ok(())
                }
            });
            outcome.map_err(|it| {
                it.map_message(|text| format!("a record for {}: {text}", record.topic))
            })?;
        }
        Ok(())
    }

    #[inline]
    async fn open(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_open, true) && self.plan.is_exactly_once {
            self.producer.begin_transaction().await?;
        }
        Ok(())
    }

    /// `None` if it is filtered out or skipped.
    #[inline]
    async fn send(&mut self, mut record: Record) -> Result<Option<(Arc<str>, Delivery)>> {
        for link in &self.plan.chain {
            match link.apply(&mut record, None) {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) => {
                    return Box::pin(self.skip(Fault::of_transform(&link.class, error), &record))
                        .await;
                }
            }
        }
        if !self.used.contains(&record.topic) {
            Box::pin(self.note_topic(&record.topic)).await?;
        }
        self.open().await?;
        let mut failing_since = None;
        loop {
            let fault = match encode(&mut self.plan, &record, &mut self.buffers) {
                Ok(encoded) => {
                    let delivery = self.producer.send(encoded).await?;
                    return Ok(Some((record.topic, delivery)));
                }
                Err(fault) => fault,
            };
            if !Box::pin(self.tolerance.waits_out(&fault, &mut failing_since)).await {
                return Box::pin(self.skip(fault, &record)).await;
            }
        }
    }

    async fn skip<T>(&mut self, fault: Fault, record: &Record) -> Result<Option<T>> {
        self.tolerance
            .excuse(fault, format!("a record for {}", record.topic), None)
            .await
            .map(|()| None)
    }

    async fn note_topic(&mut self, topic: &Arc<str>) -> Result<()> {
        self.used.insert(Arc::clone(topic));
        if self.created.insert(Arc::clone(topic)) {
            self.plan.creation.create(&self.client, topic).await?;
        }
        Ok(())
    }

    async fn commit(
        &mut self,
        reached: BTreeMap<String, Json>,
        source: &mut dyn AnySource,
    ) -> Result<()> {
        self.last_commit = Instant::now();
        if !self.is_open && reached.is_empty() && self.tracked.is_empty() {
            return Ok(());
        }
        self.open().await?;
        // In a transaction too, since every starting source waits while an offset is uncommitted.
        self.producer.flush().await?;
        offsets::send(&self.run.site, &self.producer, &self.run.id.connector, &reached).await?;
        match self.plan.is_exactly_once {
            true => self.producer.commit_transaction().await?,
            false => self.producer.flush().await?,
        }
        self.is_open = false;
        self.run.report_topics(&mut self.used);
        let mut places = Vec::with_capacity(self.tracked.len());
        for sent in self.tracked.drain(..) {
            places.push(match sent {
                Some((topic, delivery)) => delivery
                    .await
                    .ok()
                    .filter(|it| it.offset >= 0)
                    .map(|it| (TopicPartition::new(topic, it.partition), it.offset)),
                None => None,
            });
        }
        source.written(places);
        Ok(())
    }
}

#[inline]
fn encode<'a>(
    plan: &mut Plan,
    record: &'a Record,
    [key, value]: &'a mut [Vec<u8>; 2],
) -> Result<producer::Record<'a>, Fault> {
    let Plan { keys, values, config, producer, .. } = plan;
    let key = keys
        .write(&record.topic, &record.key, key)
        .map_err(|it| Fault::of_converter(config, Part::Key, it))?;
    let value = values
        .write(&record.topic, &record.value, value)
        .map_err(|it| Fault::of_converter(config, Part::Value, it))?;
    let mut size =
        RECORD_OVERHEAD + [key, value].into_iter().flatten().map(<[u8]>::len).sum::<usize>();
    let mut encoded = producer::Record::to(&record.topic);
    (encoded.partition, encoded.timestamp) = (record.partition, record.timestamp);
    (encoded.key, encoded.value) = (key.map(Into::into), value.map(Into::into));
    for (name, value) in &record.headers {
        size += 10 + name.len() + value.as_ref().map_or(0, Vec::len);
        encoded
            .headers
            .push(RecordHeader { name: name.into(), value: value.as_deref().map(Into::into) });
    }
    // The producer's own refusal would cost the whole transaction.
    if size > producer.max_request_size {
        let advice =
            "raise `producer.override.max.request.size`, and the topic's `max.message.bytes`";
        return Err(Fault::of_connector(
            config,
            Error::new(format!("it has {size} bytes; {advice}")),
        ));
    }
    Ok(encoded)
}
