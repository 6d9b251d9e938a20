//! The transaction coordinator, on `__transaction_state`.

use std::sync::Arc;
use std::time::Duration;

use moldau_config::BrokerConfig;
use moldau_metadata::TRANSACTIONS_TOPIC;
use moldau_replica::WaiterId;
use moldau_transactions::{Config, Effects, Ending, Filter, Shard};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{BatchHeader, Record};
use moldau_wire::messages::ListedTransaction;
use tokio::time::{Instant, timeout_at};

use super::journal::Journal;
use super::slot::{Core, ReplayError, Slot};
use crate::node::Node;
use crate::partition::new_waiter_id;
use crate::transactions::markers;

/// How long a request waits for the last transaction's markers. Sending its client away to ask
/// again would take far longer than they do.
pub(crate) const MARKER_PATIENCE: Duration = Duration::from_millis(100);
/// Fits the smallest segment.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// Runs an operation on the id's shard, and waits for its outcome to be committed. While that is
/// CONCURRENT_TRANSACTIONS, it tries again for as long as `patience`.
pub(crate) async fn ask<T>(
    node: &Arc<Node>,
    waiter: WaiterId,
    transactional_id: &str,
    patience: Duration,
    operation: impl Fn(&mut Shard, i64) -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    let slot = node.coordinators.transactions.holding(transactional_id)?;
    let deadline = Instant::now() + patience;
    loop {
        let progress = slot.progress.notified();
        let (outcome, end_offset) = operate(node, &slot, &operation)?;
        let is_early = matches!(outcome, Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        if !is_early || Instant::now() >= deadline || timeout_at(deadline, progress).await.is_err()
        {
            return slot.committed(node, end_offset, waiter).await.and(outcome);
        }
    }
}

/// Over every shard on this broker.
pub(crate) async fn list(
    node: &Arc<Node>,
    waiter: WaiterId,
    filter: &Filter,
) -> Result<Vec<ListedTransaction>, ErrorCode> {
    let mut all = Vec::new();
    for slot in node.coordinators.transactions.own() {
        let (listed, end_offset) = operate(node, &slot, |shard, now| shard.list(filter, now))?;
        slot.committed(node, end_offset, waiter).await?;
        all.extend(listed?);
    }
    Ok(all)
}

fn operate<T>(
    node: &Arc<Node>,
    slot: &Arc<Slot<Shard>>,
    operation: impl FnOnce(&mut Shard, i64) -> T,
) -> Result<(T, i64), ErrorCode> {
    slot.operate(node, |shard, journal| {
        let outcome = operation(shard, journal.now);
        carry_out(shard, journal).map(|()| (outcome, journal.end_offset))
    })
}

fn carry_out(shard: &mut Shard, journal: &mut Journal<'_, Shard>) -> Result<(), ErrorCode> {
    let Effects { records, endings } = shard.take_effects();
    let records = records.iter().map(|record| (&record.key[..], record.value.as_deref()));
    journal.append(records, MAX_BATCH_BYTES, None)?;
    for ending in endings {
        let (node, slot) = (Arc::clone(journal.node), Arc::clone(journal.slot));
        journal.node.network_runtime.spawn(finish(node, slot, ending, journal.end_offset));
    }
    Ok(())
}

/// If this gives up, the partition's next coordinator starts again.
async fn finish(node: Arc<Node>, slot: Arc<Slot<Shard>>, ending: Ending, decided_at: i64) {
    if slot.partition.committed(slot.mark(decided_at), new_waiter_id()).await.is_ok()
        && markers::deliver(&node, &ending, || slot.is_current()).await
    {
        _ = operate(&node, &slot, |shard, now| shard.complete(&ending, now));
        slot.progress.notify_waiters();
    }
}

impl Core for Shard {
    const TOPIC: &str = TRANSACTIONS_TOPIC;

    fn empty(config: &BrokerConfig, leader_epoch: i32) -> Self {
        let config = Config {
            max_timeout_ms: config.transaction_max_timeout_ms,
            id_expiration_ms: config.transactional_id_expiration_ms.into(),
        };
        Self::new(config, leader_epoch)
    }

    fn replay_record(&mut self, _: &BatchHeader, record: &Record<'_>) -> Result<(), ReplayError> {
        Ok(self.replay(record.key.unwrap_or_default(), record.value)?)
    }

    fn resume(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode> {
        self.loaded();
        carry_out(self, journal)
    }

    fn deadline(&self) -> Option<i64> {
        self.next_deadline()
    }

    fn meet_deadline(&mut self, journal: &mut Journal<'_, Self>) -> Result<(), ErrorCode> {
        self.tick(journal.now);
        carry_out(self, journal)
    }
}
