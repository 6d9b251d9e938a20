//! Adding partitions to a transaction, which begins it, and vouching for those that are in it.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::ErrorCode;
use moldau_wire::messages::{TopicIndexes, TxnPartitions};

use crate::Shard;
use crate::records::{LAST_EPOCH, NO_ID, Phase, State};

/// For the names and indexes of one transaction's partitions, which each of its records repeats.
const MAX_PARTITION_LIST_BYTES: usize = 900 << 10;

impl Shard {
    /// Returns the number of the transaction, once all these partitions are in it. The caller has
    /// checked that they exist.
    pub fn enrol(&mut self, request: &TxnPartitions, now: i64) -> Result<i32, ErrorCode> {
        let old = self.state(&request.transactional_id)?;
        if old.next_producer_id != NO_ID && request.producer_id == old.next_producer_id {
            return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
        }
        if request.producer_id != old.producer_id {
            return Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
        }
        let is_ongoing = match old.phase() {
            _ if request.producer_epoch != old.producer_epoch
                || old.producer_epoch > LAST_EPOCH =>
            {
                return Err(ErrorCode::PRODUCER_FENCED);
            }
            Phase::Prepared { .. } => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            phase => phase == Phase::Ongoing,
        };
        if is_ongoing && request.topics.iter().all(|topic| old.has_all(topic)) {
            return Ok(old.number);
        }
        if request.verify_only {
            return Err(ErrorCode::TRANSACTION_ABORTABLE);
        }
        let topics = union(old.topics(), &request.topics);
        let size = |topic: &TopicIndexes| 8 + topic.name.len() + 4 * topic.partitions.len();
        if topics.iter().map(size).sum::<usize>() > MAX_PARTITION_LIST_BYTES {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let mut state = State { topics: Some(topics), ..old.clone() }.entering(Phase::Ongoing, now);
        if !is_ongoing {
            (state.started_at, state.number) = (now, state.number.wrapping_add(1) & i32::MAX);
        }
        self.write(&request.transactional_id, Some(&state));
        Ok(state.number)
    }
}

impl State {
    fn has_all(&self, asked: &TopicIndexes) -> bool {
        let found = self.topics().binary_search_by(|topic| topic.name.cmp(&asked.name));
        let enrolled = found.map_or(&[][..], |at| &self.topics()[at].partitions);
        asked.partitions.iter().all(|index| enrolled.binary_search(index).is_ok())
    }
}

fn union(some: &[TopicIndexes], others: &[TopicIndexes]) -> Vec<TopicIndexes> {
    let mut all = BTreeMap::<&str, BTreeSet<i32>>::new();
    for topic in some.iter().chain(others).filter(|topic| !topic.partitions.is_empty()) {
        all.entry(&topic.name).or_default().extend(&topic.partitions);
    }
    let list = |(name, indexes): (&str, BTreeSet<i32>)| TopicIndexes {
        name: name.to_owned(),
        partitions: indexes.into_iter().collect(),
    };
    all.into_iter().map(list).collect()
}
