//! Transactions, and those that hold readers back.

use std::collections::BTreeMap;
use std::time::Duration;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribeTransactionsRequest, ListTransactionsRequest};

use super::{Admin, OffsetAt, check, only, partitions_of};
use crate::metadata::Coordinated;
use crate::{Result, TopicPartition};

/// A line in the list of transactional ids.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransactionListing {
    /// Its `transactional.id`.
    pub id: String,
    /// The producer id that the cluster gave it.
    pub producer_id: i64,
    /// As in [`Transaction::state`].
    pub state: String,
}

/// The current or last transaction of a transactional id.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transaction {
    /// Its `transactional.id`.
    pub id: String,
    /// The producer id that the cluster gave it.
    pub producer_id: i64,
    /// `Empty`, `Ongoing`, `PrepareCommit`, `PrepareAbort`, `CompleteCommit` or `CompleteAbort`.
    pub state: String,
    /// In milliseconds since 1970. `None` before its first write.
    pub started_at: Option<i64>,
    /// How long it may stay open.
    pub timeout: Duration,
    /// Where it has yet to end.
    pub partitions: Vec<TopicPartition>,
}

/// The open transaction at which a partition's `read_committed` consumers stop.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blocker {
    /// Of its first record.
    pub offset: i64,
    /// Who wrote that.
    pub producer_id: i64,
    /// `None` if no coordinator means to end it: it hangs.
    pub transaction: Option<Transaction>,
}

impl Admin {
    /// The transactional ids of every broker, in order.
    pub async fn list_transactions(&self) -> Result<Vec<TransactionListing>> {
        self.transactions_of(Vec::new()).await
    }

    /// No `producer_ids` means all.
    async fn transactions_of(&self, producer_ids: Vec<i64>) -> Result<Vec<TransactionListing>> {
        let request =
            ListTransactionsRequest { producer_ids_filter: producer_ids, ..Default::default() };
        self.retrying(|| async {
            let mut by_id = BTreeMap::new();
            for broker in self.client.fetch_metadata(Some(&[]), false).await?.brokers {
                let response = self.client.broker(broker.node_id).await?.call(&request).await?;
                check(response.error_code, "list transactions", None)?;
                by_id.extend(response.transactions.into_iter().map(|it| {
                    let (id, producer_id, state) = (it.transactional_id, it.producer_id, it.state);
                    (id.clone(), TransactionListing { id, producer_id, state })
                }));
            }
            Ok(by_id.into_values().collect())
        })
        .await
    }

    /// Fails with [`ErrorCode::TRANSACTIONAL_ID_NOT_FOUND`] if there is no such id.
    pub async fn describe_transaction(&self, id: &str) -> Result<Transaction> {
        let request = DescribeTransactionsRequest { transactional_ids: vec![id.into()] };
        self.retrying(|| async {
            let node = self.client.find_coordinator_of(Coordinated::Transaction, id).await?;
            let found = only(self.client.broker(node).await?.call(&request).await?.transactions)?;
            let unknown = found.error_code == ErrorCode::TRANSACTIONAL_ID_NOT_FOUND;
            let doing = format!("describe transaction {id:?}");
            check(found.error_code, &doing, unknown.then_some("it does not exist"))?;
            Ok(Transaction {
                id: found.transactional_id,
                producer_id: found.producer_id,
                state: found.state,
                started_at: (found.start_time_ms >= 0).then_some(found.start_time_ms),
                timeout: Duration::from_millis(found.timeout_ms.try_into().unwrap_or(0)),
                partitions: partitions_of(
                    found.topics.into_iter().map(|it| (it.name, it.partitions)),
                ),
            })
        })
        .await
    }

    /// The oldest open transaction of each of `partitions` that has one.
    pub async fn blockers(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Blocker>> {
        let ends = self.list_offsets(partitions, OffsetAt::Latest).await?;
        let mut blockers = BTreeMap::new();
        for (at, stable) in self.list_offsets(partitions, OffsetAt::Stable).await? {
            if ends.get(&at).is_some_and(|&end| stable < end)
                && let Some((offset, producer_id)) = self.oldest_open(&at).await?
            {
                blockers.insert(at, Blocker { offset, producer_id, transaction: None });
            }
        }
        if blockers.is_empty() {
            return Ok(blockers);
        }
        let producer_ids = blockers.values().map(|it| it.producer_id).collect();
        for listed in self.transactions_of(producer_ids).await? {
            let transaction = self.describe_transaction(&listed.id).await?;
            for at in &transaction.partitions {
                let own = blockers.get_mut(at).filter(|it| it.producer_id == listed.producer_id);
                own.into_iter().for_each(|it| it.transaction = Some(transaction.clone()));
            }
        }
        // One that its coordinator does not know may just have ended meanwhile.
        for (at, blocker) in blockers.clone() {
            let seen = Some((blocker.offset, blocker.producer_id));
            if blocker.transaction.is_none() && self.oldest_open(&at).await? != seen {
                blockers.remove(&at);
            }
        }
        Ok(blockers)
    }

    /// Its first offset, and its producer.
    async fn oldest_open(&self, at: &TopicPartition) -> Result<Option<(i64, i64)>> {
        let producers = self.describe_producers(at).await?.into_iter();
        Ok(producers.filter_map(|it| Some((it.transaction_start?, it.id))).min())
    }
}
