//! A sink's loop: poll, convert, transform, put; and commit the offsets of what is flushed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::TopicPartition;
use moldau_client::admin::Admin;
use moldau_client::consumer::{ConsumedRecord, Consumer, Rebalance, Records};
use moldau_config::ConfigMap;
use moldau_formats::serializers::Part;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::Run;
use super::tolerance::{Fault, Tolerance};
use crate::catalog::TaskId;
use crate::plan::Plan;
use crate::plugin::Role;
use crate::plugin::Start;
use crate::secrets::Secrets;
use crate::sink::AnySink;
use crate::{Context, Offsets, Received, Record, Rejects, Result};

const TIME_TO_LEAVE: Duration = Duration::from_secs(3);

struct Drain<'a> {
    run: &'a Run,
    plan: Plan,
    tolerance: Tolerance<'a>,
    sink: Box<dyn AnySink>,
    consumer: Consumer,
    /// Past what has been put, in the partitions that this task still has.
    delivered: Offsets,
    committed: Offsets,
    used: BTreeSet<Arc<str>>,
}

pub(crate) fn group_of(name: &str, config: &ConfigMap) -> String {
    config
        .get("consumer.override.group.id")
        .map_or_else(|| format!("connect-{name}"), |it| it.trim().into())
}

/// A task is a static member, so that its successor has its partitions at once. One without a
/// successor has to be removed.
pub(crate) async fn leave_group(admin: &Admin, id: &TaskId, config: &ConfigMap) {
    let (group, member) = (group_of(&id.connector, config), id.to_string());
    _ = timeout(TIME_TO_LEAVE, admin.remove_static_member(&group, &member)).await;
}

pub(super) async fn leave(run: &Run) {
    let is_sink =
        run.site.plugin_of(&run.order.config).is_ok_and(|it| matches!(it.role, Role::Sink(_)));
    if let Some(client) = run.client().ok().filter(|_| is_sink) {
        leave_group(&Admin::new(&client), &run.id, &run.order.config).await;
    }
}

pub(super) async fn run(
    run: &Run,
    mut plan: Plan,
    cx: Context,
    start: Start<dyn AnySink>,
    secrets: &Secrets,
) -> Result<()> {
    plan.consumer.group_id = Some(group_of(&cx.name, &run.order.config));
    plan.consumer.group_instance_id = Some(run.id.to_string());
    let (tolerance, mut consumer) = (
        Tolerance::new(run, &plan, &cx, secrets),
        Consumer::new(&cx.client, plan.consumer.clone())?,
    );
    let Some(sink) = run.unless_stopped(start(cx)).await? else { return Ok(()) };
    // The consumer waits until the event's sender is dropped.
    let (sender, mut events) = mpsc::unbounded_channel();
    consumer.on_rebalance(move |event, _| {
        let (done, is_done) = oneshot::channel::<()>();
        _ = sender.send((event, done));
        async { _ = is_done.await }
    });
    match plan.config.get("topics.regex") {
        Some(pattern) => consumer.subscribe_pattern(pattern)?,
        None => consumer
            .subscribe(&Vec::from_iter(plan.config.list("topics").iter().map(String::as_str)))?,
    }
    run.started.notify_one();

    let most = plan.config.count("consumer.override.max.poll.records");
    let (delivered, committed, used) = Default::default();
    let mut drain = Drain { run, plan, tolerance, sink, consumer, delivered, committed, used };
    let mut due = Instant::now() + run.flush_interval();
    loop {
        tokio::select! {
            biased;
            () = run.stopping() => return drain.commit().await,
            Some((event, _until_done)) = events.recv() => drain.rebalance(event).await?,
            () = sleep_until(due) => {
                drain.commit().await?;
                due = Instant::now() + run.flush_interval();
            }
            polled = drain.consumer.poll(most) => match polled {
                Ok(records) => drain.deliver(records).await?,
                Err(error) if error.is_retriable() => tracing::warn!("the task {} is still trying: {error}", run.id),
                Err(error) => return Err(error.into()),
            },
        }
    }
}

impl Drain<'_> {
    async fn deliver(&mut self, records: Records) -> Result<()> {
        let (runs, mut batch) = (Vec::from_iter(records.into_runs()), Vec::new());
        let (mut ends, mut failure) = (Offsets::new(), None);
        'runs: for (from, run) in &runs {
            self.used.insert(Arc::clone(&from.topic));
            batch.reserve(run.len());
            let mut end = None;
            for original in run.iter() {
                let outcome = match self.decode(from, original) {
                    Ok(received) => Ok(received),
                    Err(fault) => Box::pin(self.overcome(fault, from, original)).await,
                };
                match outcome {
                    Ok(received) => batch.extend(received),
                    Err(error) => failure = Some(error),
                }
                end = Some(original.offset() + i64::from(failure.is_none()));
                if failure.is_some() {
                    ends.extend(end.map(|it| (from.clone(), it)));
                    break 'runs;
                }
            }
            ends.extend(end.map(|it| (from.clone(), it)));
        }
        self.put(&batch, &runs).await?;
        self.delivered.append(&mut ends);
        match failure {
            // Or each restart would write the records before the bad one again.
            Some(error) => self.commit().await.and(Err(error)),
            None => Ok(()),
        }
    }

    async fn put(&mut self, batch: &[Received], runs: &[(TopicPartition, Records)]) -> Result<()> {
        let mut rejects = Rejects { is_tolerant: self.tolerance.is_tolerant(), list: Vec::new() };
        if !batch.is_empty() {
            self.sink.put(batch, &mut rejects).await?;
        }
        for (from, offset, error) in rejects.list {
            let original = runs
                .iter()
                .filter(|it| it.0 == from)
                .flat_map(|it| it.1.iter())
                .find(|it| it.offset() == offset);
            let fault = Fault::of_connector(&self.plan.config, error);
            self.tolerance.excuse(fault, format!("offset {offset} of {from}"), original).await?;
        }
        Ok(())
    }

    /// `None` if it is filtered out.
    #[inline]
    fn decode(
        &mut self,
        from: &TopicPartition,
        original: ConsumedRecord<'_>,
    ) -> Result<Option<Received>, Fault> {
        let (Plan { keys, values, chain, config, .. }, offset) =
            (&mut self.plan, original.offset());
        let headers = original
            .headers()
            .map(|it| (String::from_utf8_lossy(it.key).into(), it.value.map(Into::into)));
        let mut record = Record {
            topic: Arc::clone(&from.topic),
            partition: Some(from.partition),
            timestamp: Some(original.timestamp()).filter(|it| *it >= 0),
            key: keys
                .read(original.key())
                .map_err(|it| Fault::of_converter(config, Part::Key, it))?,
            value: values
                .read(original.value())
                .map_err(|it| Fault::of_converter(config, Part::Value, it))?,
            headers: headers.collect(),
        };
        for link in chain {
            if !link
                .apply(&mut record, Some((from, offset)))
                .map_err(|it| Fault::of_transform(&link.class, it))?
            {
                return Ok(None);
            }
        }
        Ok(Some(Received { from: from.clone(), offset, record }))
    }

    async fn overcome(
        &mut self,
        mut fault: Fault,
        from: &TopicPartition,
        original: ConsumedRecord<'_>,
    ) -> Result<Option<Received>> {
        let mut failing_since = None;
        while self.tolerance.waits_out(&fault, &mut failing_since).await {
            match self.decode(from, original) {
                Ok(received) => return Ok(received),
                Err(again) => fault = again,
            }
        }
        self.tolerance
            .excuse(fault, format!("offset {} of {from}", original.offset()), Some(original))
            .await
            .map(|()| None)
    }

    async fn commit(&mut self) -> Result<()> {
        let mut offsets = self.delivered.clone();
        self.sink.flush(&mut offsets).await?;
        self.tolerance.flush().await?;
        self.run.report_topics(&mut self.used);
        let news = Vec::from_iter(
            offsets.into_iter().filter(|(at, offset)| self.committed.get(at) != Some(offset)),
        );
        if news.is_empty() {
            return Ok(());
        }
        match self.consumer.commit_offsets(&news).await {
            Ok(()) => self.committed.extend(news),
            Err(error) => {
                tracing::warn!("the task {} has not committed its offsets: {error}", self.run.id)
            }
        }
        Ok(())
    }

    async fn rebalance(&mut self, event: Rebalance) -> Result<()> {
        let gone = match event {
            Rebalance::Revoked(partitions) => self.commit().await.map(|()| partitions)?,
            Rebalance::Lost(partitions) => partitions,
            _ => Vec::new(),
        };
        for partition in &gone {
            self.sink.forget(partition);
            _ = (self.delivered.remove(partition), self.committed.remove(partition));
        }
        Ok(())
    }
}
