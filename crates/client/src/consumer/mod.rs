//! Reading records, alone or in a group. Start at [`Consumer`].
//!
//! Background tasks find leaders and offsets (`locate`), fetch ahead (`fetch`) and take part in the
//! group (`group`, by way of `classic` or `remote`). They meet the caller in `state`, so a poll
//! does no I/O of its own.

mod aborted;
pub mod assignor;
mod chunk;
mod classic;
mod commit;
mod config;
mod control;
mod fetch;
mod group;
mod locate;
mod membership;
mod offset;
mod records;
mod remote;
mod state;

use std::ops::Deref;
use std::sync::Arc;

pub use config::{ConsumerConfig, GroupProtocol, IsolationLevel, OffsetReset};
pub use control::Control;
use futures_util::{FutureExt, Stream, StreamExt};
pub use group::Rebalance;
pub use membership::GroupMetadata;
use moldau_wire::Pattern;
pub use moldau_wire::batch::Header;
pub use offset::Commit;
pub use records::{ConsumedRecord, Interceptor, OwnedRecord, Records};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::chunk::Chunk;
use self::config::invalid;
use self::group::Topics;
use self::state::Turn;
use crate::{Client, Error, ErrorKind, Result, TopicPartition};

/// Where in a partition to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The group's offset, or failing that where `auto.offset.reset` says.
    #[default]
    Committed,
    /// The oldest record that is still kept.
    Earliest,
    /// The end, so that only new records are read.
    Latest,
    /// This offset. If the log does not hold it, `auto.offset.reset` decides.
    Offset(i64),
    /// The first record at or after these milliseconds since 1970, or failing that the end.
    Time(i64),
}

/// Reads the partitions that it is assigned, or its share of the topics that it subscribes to.
/// Seeking, pausing and committing are in [`Control`].
///
/// Dropping it neither commits nor leaves the group; [`close`](Self::close) does both.
///
/// ```
/// # use moldau_client::producer::{Producer, Record};
/// use moldau_client::TopicPartition;
/// use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
/// use moldau_client::format::Utf8;
///
/// # #[tokio::main] async fn main() -> moldau_client::Result<()> {
/// # let node = moldau_testkit::TestNode::start();
/// # let client = moldau_client::Client::connect(node.bootstrap_servers()).await?;
/// # let producer = Producer::new(&client, Default::default())?;
/// # producer.send(Record::to("greetings").partition(0).value("hello")).await?.await?;
/// let mut consumer = Consumer::new(&client, ConsumerConfig::default())?;
/// consumer.assign([(TopicPartition::new("greetings", 0), Position::Earliest)])?;
/// for record in consumer.poll(500).await?.iter() {
///     assert_eq!(record.value_as(&Utf8)?, Some("hello"));
/// }
/// consumer.close().await
/// # }
/// ```
#[derive(Debug)]
pub struct Consumer {
    control: Control,
    tasks: JoinSet<()>,
    /// An interceptor's error, which waits behind the records that came before it.
    rejection: Option<Error>,
}

impl Consumer {
    /// Must be called within a tokio runtime.
    pub fn new(client: &Client, config: ConsumerConfig) -> Result<Self> {
        config.validate()?;
        let control = Control::new(client.clone(), config);
        let mut tasks = JoinSet::new();
        tasks.spawn(locate::run(control.clone()));
        tasks.spawn(fetch::run(control.clone()));
        if control.0.config.commits_automatically() {
            tasks.spawn(control.clone().commit_periodically());
        }
        Ok(Self { control, tasks, rejection: None })
    }

    /// Joins the group at the next poll, for these topics in place of any before. A topic that does
    /// not exist is waited for, not created.
    pub fn subscribe(&mut self, topics: &[&str]) -> Result<()> {
        if topics.is_empty() {
            return Err(invalid("there are no topics to subscribe to; name at least one"));
        }
        self.subscribe_to(Topics::Named(topics.iter().map(|&topic| topic.into()).collect()))
    }

    /// Subscribes to the topics whose whole name matches a regular expression in RE2's syntax.
    ///
    /// Under the classic protocol internal topics are left out, and new ones are noticed within
    /// `metadata.max.age.ms`. Under the consumer protocol the broker does the matching.
    pub fn subscribe_pattern(&mut self, pattern: &str) -> Result<()> {
        let whole = Pattern::new(pattern)
            .map_err(|error| invalid(format!("{pattern:?} is no regular expression: {error}")))?;
        self.subscribe_to(Topics::Matching(whole, pattern.into()))
    }

    /// Reads these partitions in place of any before, without joining a group.
    pub fn assign(
        &mut self,
        partitions: impl IntoIterator<Item = (TopicPartition, Position)>,
    ) -> Result<()> {
        let partitions: Vec<_> = partitions.into_iter().collect();
        partitions.iter().try_for_each(|&(_, position)| self.check(position))?;
        let before = self.assignment();
        self.update(|state| {
            if state.subscription.is_some() {
                return Err(invalid("this consumer has subscribed; use another to assign"));
            }
            before.iter().for_each(|id| state.remove(id));
            partitions.iter().for_each(|(id, position)| state.seek(id, *position));
            Ok(())
        })
    }

    /// Calls back when partitions come or go. That begins only during a poll or a close, and no
    /// records are delivered until the callback is done.
    pub fn on_rebalance<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        callback: impl Fn(Rebalance, Control) -> F + Send + Sync + 'static,
    ) {
        self.state().listener =
            Some(Arc::new(move |event, control| callback(event, control).boxed()));
    }

    /// Waits for records, and returns up to `max_records`; or none, once, on reaching
    /// [the end](Control::is_at_end). Cancel-safe, so it can go under a timeout or in a `select!`.
    ///
    /// An outage is ridden out, with a retriable error each `default.api.timeout.ms`. After any
    /// error the consumer can be polled again.
    pub async fn poll(&mut self, max_records: usize) -> Result<Records> {
        if max_records == 0 {
            return Err(invalid("cannot poll for 0 records; ask for at least 1"));
        }
        // A caller that always finds records must still let the heartbeats run.
        tokio::task::consume_budget().await;
        let control = self.control.clone();
        let _polling = Polling::begin(&control)?;
        loop {
            let changed = control.0.changed.notified();
            let records = self.take_intercepted(max_records)?;
            if !records.is_empty() || self.has_just_reached_end() {
                return Ok(records);
            }
            tokio::select! {
                () = changed => {}
                ended = self.tasks.join_next() => {
                    // The tasks never return, so a callback or an assignor has panicked.
                    self.tasks.abort_all();
                    let cause = ended.and_then(Result::err).map(|cause| format!(": {cause}"));
                    let message = format!("the consumer has stopped{}", cause.unwrap_or_default());
                    return Err(Error::new(ErrorKind::Closed, message));
                }
            }
        }
    }

    /// Copies of the records, one by one and without end. Only those that it has yielded count as
    /// delivered, so it can be dropped at any time.
    pub fn stream(&mut self) -> impl Stream<Item = Result<OwnedRecord>> + Send + Unpin + '_ {
        let records = futures_util::stream::unfold(self, |consumer| async move {
            loop {
                let polled = consumer.poll(1).await;
                let first = polled.map(|records| records.iter().next().map(OwnedRecord::from));
                if let Some(item) = first.transpose() {
                    return Some((item, consumer));
                }
            }
        });
        records.boxed()
    }

    /// Revokes the partitions, commits if that is automatic, and leaves the group. Partitions
    /// that have gone since the last poll are reported [lost](Rebalance::Lost) instead.
    pub async fn close(mut self) -> Result<()> {
        let control = self.control.clone();
        // A callback that has begun gets to finish.
        tokio::select! {
            () = control.until(|state| (state.turn != Turn::Group).then_some(())) => {}
            _ = self.tasks.join_next() => {}
        }
        self.tasks.shutdown().await;
        if control.state().membership.generation >= 0 {
            // The last commit may take long, and has to name the current epoch.
            self.tasks.spawn(group::send_heartbeats(control.clone()));
        }
        let revoked = group::give_up_all(&control).await;
        self.tasks.shutdown().await;
        if let Err(error) = group::leave(&control).await {
            tracing::warn!("the group will wait for the session to time out: {error}");
        }
        revoked.and(self.rejection.map_or(Ok(()), Err))
    }

    fn subscribe_to(&mut self, topics: Topics) -> Result<()> {
        self.0.config.group()?;
        let before = self.update(|state| {
            if state.subscription.is_none() && !state.partitions.is_empty() {
                return Err(invalid("this consumer has been assigned; use another to subscribe"));
            }
            state.standing.has_news = true;
            Ok(state.subscription.replace(Arc::new(topics)))
        })?;
        if before.is_none() {
            self.tasks.spawn(group::take_part(self.control.clone()));
            self.tasks.spawn(group::send_heartbeats(self.control.clone()));
        }
        Ok(())
    }

    fn has_just_reached_end(&self) -> bool {
        let mut state = self.state();
        let is_news = state.turn == Turn::Caller && !state.end_reported && state.is_at_end();
        state.end_reported |= is_news;
        is_news
    }

    /// `may_yield` says that the caller holds no records, so that a rebalance may go ahead.
    fn take(&self, max_records: usize, may_yield: bool) -> Result<Records> {
        let mut state = self.state();
        let (turn, had_room) = (state.turn, state.has_room());
        if turn == Turn::Requested && may_yield {
            state.turn = Turn::Group;
        }
        let may_read = turn == Turn::Caller && !state.standing.is_expelled();
        let taken = if may_read { state.take(max_records) } else { Ok(Records::default()) };
        let is_news = state.turn != turn || state.has_room() != had_room || taken.is_err();
        drop(state);
        if is_news {
            self.0.changed.notify_waiters();
        }
        taken
    }

    fn take_intercepted(&mut self, max_records: usize) -> Result<Records> {
        let interceptors = &self.control.0.config.interceptors;
        if interceptors.is_empty() {
            return self.take(max_records, true);
        }
        let mut records = Records::default();
        while records.len() < max_records && self.rejection.is_none() {
            let next = self.take(1, records.is_empty()).and_then(|one| {
                let Some(mut record) = one.iter().next().map(OwnedRecord::from) else {
                    return Ok(None);
                };
                interceptors.iter().try_for_each(|each| each.on_consume(&mut record))?;
                Ok(Some(record))
            });
            match next {
                Ok(Some(record)) => records.push(Arc::new(Chunk::holding(&record)), 0..1),
                Ok(None) => break,
                Err(error) => self.rejection = Some(error),
            }
        }
        self.rejection.take_if(|_| records.is_empty()).map_or(Ok(records), Err)
    }
}

impl Deref for Consumer {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

/// Stops the clock of `max.poll.interval.ms` until the poll returns or is cancelled.
struct Polling<'a>(&'a Control);

impl<'a> Polling<'a> {
    fn begin(control: &'a Control) -> Result<Self> {
        let mut state = control.state();
        if state.subscription.is_none() && state.partitions.is_empty() {
            return Err(invalid("there is nothing to poll; subscribe or assign first"));
        }
        state.polls += 1;
        state.idle_since = None;
        Ok(Self(control))
    }
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        self.0.state().idle_since = Some(Instant::now());
    }
}
