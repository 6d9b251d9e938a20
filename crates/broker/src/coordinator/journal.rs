//! A shard's way to write to its partition.

use std::sync::Arc;

use moldau_replica::{CheckedBatch, Enrolment, Rejection, Replica};
use moldau_transactions::Producer;
use moldau_wire::ErrorCode;
use moldau_wire::batch::{BatchBuilder, Marker, NO_SEQUENCE};

use super::slot::Slot;
use crate::node::Node;

/// The most that a record adds to its key and value.
const RECORD_OVERHEAD: usize = 32;

/// Lent to one operation. If a write fails, the operation passes the error on, and the shard is
/// loaded anew.
pub(super) struct Journal<'a, C> {
    pub(super) node: &'a Arc<Node>,
    pub(super) slot: &'a Arc<Slot<C>>,
    pub(super) now: i64,
    /// Of the log that the shard reflects.
    pub(super) end_offset: i64,
}

/// The transaction that records belong to.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transaction {
    pub(crate) producer: Producer,
    pub(crate) enrolment: Option<Enrolment>,
}

impl<C> Journal<'_, C> {
    /// Records that must be atomic fit one batch; the shard sees to that.
    pub(super) fn append<'r>(
        &mut self,
        records: impl Iterator<Item = (&'r [u8], Option<&'r [u8]>)>,
        max_batch_bytes: usize,
        transaction: Option<Transaction>,
    ) -> Result<(), ErrorCode> {
        let (mut records, now) = (records.peekable(), self.now);
        while records.peek().is_some() {
            let mut builder = transaction.map_or_else(BatchBuilder::default, |it| {
                BatchBuilder::transactional(it.producer.id, it.producer.epoch, NO_SEQUENCE)
            });
            while let Some((key, value)) = records.next_if(|(key, value)| {
                let size = RECORD_OVERHEAD + key.len() + value.map_or(0, <[u8]>::len);
                builder.record_count() == 0 || builder.uncompressed_size() + size <= max_batch_bytes
            }) {
                builder.push(now, Some(key), value, &[]);
            }
            let batch =
                CheckedBatch::own(builder).with_enrolment(transaction.and_then(|it| it.enrolment));
            let appended = self.change(|replica| replica.append(&batch, now))?;
            self.end_offset = appended.map_err(|rejection| rejection.code)?.end.offset;
        }
        Ok(())
    }

    /// Only markers change the answer, and they too are written under the shard's lock.
    pub(super) fn check(
        &self,
        transaction: Transaction,
    ) -> Result<Result<(), Rejection>, ErrorCode> {
        let Transaction { producer, enrolment } = transaction;
        self.change(|replica| replica.check_transactional(producer.id, producer.epoch, enrolment))
    }

    /// The inner result says whether it was written, or why it was refused.
    pub(super) fn append_marker(
        &mut self,
        marker: &Marker,
    ) -> Result<Result<bool, ErrorCode>, ErrorCode> {
        let appended = self.change(|replica| replica.append_marker(marker, self.now))?;
        Ok(appended.map(|(end, is_written)| {
            self.end_offset = self.end_offset.max(end.offset);
            is_written
        }))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Replica) -> T) -> Result<T, ErrorCode> {
        self.slot.partition.change(self.now, |replica| {
            match replica.mark(0) == self.slot.origin {
                true => Ok(change(replica)),
                // Another broker has led meanwhile, and the shard knows nothing of what it wrote.
                false => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            }
        })?
    }
}
