//! The group coordinator, on `__consumer_offsets`.

use std::sync::Arc;

use moldau_config::{BrokerConfig, ConfigMap};
use moldau_groups::{Assignor, Catalog, Config, Effects, Reply, Timing, TopicInfo, TopicLookup};
use moldau_metadata::OFFSETS_TOPIC;
use moldau_replica::{Mark, WaiterId};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Attributes, BatchHeader, Marker, Record};
use tokio::sync::oneshot;

use super::journal::Journal;
pub(crate) use super::journal::Transaction;
use super::slot::{Core, ReplayError, Slot};
use crate::node::Node;
use crate::view::View;

/// Takes a reply, and the offset up to which the log must be committed before it is sent.
pub(crate) type Waiter = oneshot::Sender<(Reply, i64)>;
pub(crate) type Shard = moldau_groups::Shard<Waiter>;

/// What a shard's operation is given besides the shard.
pub(crate) struct Turn<'a> {
    pub(crate) now: i64,
    pub(crate) waiter: Waiter,
    view: &'a View,
}

impl<'a> Turn<'a> {
    pub(crate) fn topics(&self) -> impl TopicLookup + use<'a> {
        topics_of(self.view)
    }
}

fn topics_of(view: &View) -> impl TopicLookup {
    |name: &str| {
        let topic = view.topic(name).ok()?;
        Some(TopicInfo { id: topic.metadata.id, partitions: topic.partitions.len() as i32 })
    }
}

fn catalog_of<'a>(node: &Node, view: &'a View) -> &'a Arc<Catalog> {
    view.catalog.get_or_init(|| {
        let timing = |overrides: &ConfigMap| {
            let config = view.settings.group(overrides);
            Timing {
                session_timeout_ms: config.consumer_session_timeout_ms,
                heartbeat_interval_ms: config.consumer_heartbeat_interval_ms,
                assignment_interval_ms: config.consumer_assignment_interval_ms,
            }
        };
        let names = view.image.topics().map(|topic| topic.name.as_str());
        let topics = names.filter_map(|name| Some((name, topics_of(view)(name)?)));
        let own = view.image.group_configs().map(|(id, configs)| (id.to_owned(), timing(configs)));
        let catalog = Catalog::new(topics, timing(&ConfigMap::new()), own.collect());
        Arc::new(catalog.guarded_by(node.policy.as_ref(), view.image.acls()))
    })
}

/// Runs an operation on the group's shard, and waits for its reply to be committed. What it writes
/// belongs to `transaction`, if there is one.
pub(crate) async fn ask<R: TryFrom<Reply>>(
    node: &Arc<Node>,
    waiter: WaiterId,
    group_id: &str,
    transaction: Option<Transaction>,
    operation: impl FnOnce(&mut Shard, Turn<'_>) -> Effects<Waiter>,
) -> Result<R, ErrorCode> {
    let slot = node.coordinators.groups.holding(group_id)?;
    ask_slot(node, waiter, &slot, transaction, operation).await
}

/// Like [`ask`], of every shard on this broker.
pub(crate) async fn ask_all<R: TryFrom<Reply>>(
    node: &Arc<Node>,
    waiter: WaiterId,
    operation: impl Fn(&mut Shard, Turn<'_>) -> Effects<Waiter>,
) -> Result<Vec<R>, ErrorCode> {
    let mut replies = Vec::new();
    for slot in node.coordinators.groups.own() {
        replies.push(ask_slot(node, waiter, &slot, None, &operation).await?);
    }
    Ok(replies)
}

async fn ask_slot<R: TryFrom<Reply>>(
    node: &Arc<Node>,
    waiter: WaiterId,
    slot: &Arc<Slot<Shard>>,
    transaction: Option<Transaction>,
    operation: impl FnOnce(&mut Shard, Turn<'_>) -> Effects<Waiter>,
) -> Result<R, ErrorCode> {
    let (sender, receiver) = oneshot::channel();
    slot.operate(node, |shard, journal| {
        if let Some(Err(rejection)) = transaction.map(|it| journal.check(it)).transpose()? {
            return Ok(Err(rejection.code));
        }
        // The view is taken under the shard's lock, so a topic's deletion comes before or after.
        let turn = Turn { now: journal.now, waiter: sender, view: &node.view.load() };
        shard.set_catalog(catalog_of(node, turn.view));
        carry_out(operation(shard, turn), journal, transaction).map(Ok)
    })??;
    // A shard that is given up drops its waiters.
    let (reply, end_offset) = receiver.await.map_err(|_| ErrorCode::NOT_COORDINATOR)?;
    slot.committed(node, end_offset, waiter).await?;
    Ok(R::try_from(reply).ok().expect("an operation has one kind of reply"))
}

/// Ends a transaction's offsets on one partition, and returns the end to wait for.
pub(crate) fn append_marker(
    node: &Arc<Node>,
    index: i32,
    marker: &Marker,
) -> Result<Mark, ErrorCode> {
    let slot = node.coordinators.groups.at(index)?;
    slot.operate(node, |shard, journal| {
        let written = journal.append_marker(marker)?;
        if written == Ok(true) {
            shard.replay_marker(*marker);
        }
        Ok(written.map(|_| slot.mark(journal.end_offset)))
    })?
}

pub(super) fn forget_deleted_topics(node: &Arc<Node>) {
    for slot in node.coordinators.groups.own() {
        _ = slot.operate(node, forget_deleted_topics_of);
    }
}

fn forget_deleted_topics_of(
    shard: &mut Shard,
    journal: &mut Journal<'_, Shard>,
) -> Result<(), ErrorCode> {
    carry_out(shard.topics_deleted(topics_of(&journal.node.view.load())), journal, None)
}

fn carry_out(
    Effects { records, replies }: Effects<Waiter>,
    journal: &mut Journal<'_, Shard>,
    transaction: Option<Transaction>,
) -> Result<(), ErrorCode> {
    let records = records.iter().map(|record| (&record.key[..], record.value.as_deref()));
    let max_batch_bytes = max_batch_bytes(journal.node.view.load().settings.broker());
    journal.append(records, max_batch_bytes, transaction)?;
    replies.into_iter().for_each(|(waiter, reply)| _ = waiter.send((reply, journal.end_offset)));
    Ok(())
}

/// Room for the generation of a group with thousands of members, if a segment can hold that.
fn max_batch_bytes(config: &BrokerConfig) -> usize {
    (config.offsets_topic_segment_bytes as usize).min(8 << 20)
}

impl Core for Shard {
    const TOPIC: &str = OFFSETS_TOPIC;

    fn empty(config: &BrokerConfig, _: i32) -> Self {
        let config = Config {
            min_session_timeout_ms: config.group_min_session_timeout_ms,
            max_session_timeout_ms: config.group_max_session_timeout_ms,
            max_group_size: config.group_max_size as usize,
            max_consumer_group_size: config.group_consumer_max_size as usize,
            assignors: config
                .group_consumer_assignors
                .iter()
                .filter_map(|name| Assignor::from_name(name))
                .collect(),
            initial_rebalance_delay_ms: config.group_initial_rebalance_delay_ms.into(),
            max_offset_metadata_bytes: config.offset_metadata_max_bytes as usize,
            offsets_retention_ms: i64::from(config.offsets_retention_minutes) * 60_000,
            offsets_retention_check_interval_ms: config.offsets_retention_check_interval_ms,
            max_batch_bytes: max_batch_bytes(config),
        };
        Self::new(config, fastrand::u64(..))
    }

    fn replay_record(
        &mut self,
        batch: &BatchHeader,
        record: &Record<'_>,
    ) -> Result<(), ReplayError> {
        let key = record.key.unwrap_or_default();
        Ok(match batch.attributes.has(Attributes::TRANSACTIONAL) {
            true => self.replay_pending(batch.producer_id, key, record.value),
            false => self.replay(key, record.value),
        }?)
    }

    fn replay_marker(&mut self, marker: Marker) {
        self.end_transaction(marker.producer_id, marker.is_commit);
    }

    fn resume(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode> {
        self.set_catalog(catalog_of(journal.node, &journal.node.view.load()));
        self.loaded(journal.now);
        // Topics may have been deleted while nobody was there to drop their offsets.
        forget_deleted_topics_of(self, journal)
    }

    fn deadline(&self) -> Option<i64> {
        self.next_deadline()
    }

    fn meet_deadline(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode> {
        self.set_catalog(catalog_of(journal.node, &journal.node.view.load()));
        carry_out(self.tick(journal.now), journal, None)
    }
}
