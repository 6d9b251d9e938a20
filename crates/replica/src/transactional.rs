//! Who may begin and end a transaction on this partition.
//!
//! A transaction begins here only with its coordinator's word, which names it by number, and each
//! marker leaves its number in the log. So whatever is delayed on the way, no transaction begins
//! after its own marker, and no marker ends a later one.

use moldau_wire::ErrorCode;
use moldau_wire::batch::{Attributes, BatchHeader, Marker, NO_NUMBER};

use crate::{Aborts, CheckedBatch, Mark, Rejection, Replica};

/// A coordinator's word that a partition is in a producer's ongoing transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Enrolment {
    pub number: i32,
    /// Under version 2, sequences start anew with each transaction.
    pub is_version_2: bool,
}

/// Numbers wrap at 31 bits.
fn is_after(number: i32, ended: i32) -> bool {
    ended == NO_NUMBER || number.wrapping_sub(ended) << 1 > 0
}

impl Replica {
    /// Whether a transactional write of this producer has to bring an [`Enrolment`].
    pub fn needs_enrolment(&self, producer_id: i64, epoch: i16) -> bool {
        let last = self.producers.last(producer_id);
        let is_open = self.transactions.open_since(producer_id).is_some();
        !last.is_some_and(|last| epoch < last.epoch || (epoch == last.epoch && is_open))
    }

    /// Whether the producer may write in a transaction now.
    pub fn check_transactional(
        &self,
        producer_id: i64,
        epoch: i16,
        enrolment: Option<Enrolment>,
    ) -> Result<(), Rejection> {
        let last = self.producers.check_epoch(producer_id, epoch)?.filter(|it| it.epoch == epoch);
        let ended = last.map_or(NO_NUMBER, |last| last.ended);
        if self.needs_enrolment(producer_id, epoch)
            && !enrolment.is_some_and(|enrolment| is_after(enrolment.number, ended))
        {
            let cause = "the transaction has ended before this write arrived";
            return Err(Rejection::new(ErrorCode::INVALID_TXN_STATE, cause));
        }
        Ok(())
    }

    pub(crate) fn check_transaction_of(
        &self,
        header: &BatchHeader,
        enrolment: Option<Enrolment>,
    ) -> Result<(), Rejection> {
        let BatchHeader { producer_id: id, producer_epoch, attributes, .. } = *header;
        if attributes.has(Attributes::TRANSACTIONAL) {
            self.check_transactional(id, producer_epoch, enrolment)
        } else if self.transactions.open_since(id).is_some() {
            let cause = format!("producer {id} has an open transaction here; end it first");
            Err(Rejection::new(ErrorCode::INVALID_TXN_STATE, cause))
        } else {
            Ok(())
        }
    }

    /// Returns the end to wait for, and whether the marker was written: one that repeats an
    /// earlier one is not.
    pub fn append_marker(&mut self, marker: &Marker, now: i64) -> Result<(Mark, bool), ErrorCode> {
        self.check_leading(-1)?;
        if let Some(last) = self.producers.last(marker.producer_id) {
            let is_repeated = marker.producer_epoch < last.epoch
                || (marker.producer_epoch == last.epoch && !is_after(marker.number, last.ended));
            if marker.number != NO_NUMBER && is_repeated {
                return Ok((self.mark(last.last_offset + 1), false));
            } else if marker.producer_epoch < last.epoch {
                return Err(ErrorCode::INVALID_PRODUCER_EPOCH);
            } else if marker.number == NO_NUMBER
                && marker.coordinator_epoch < last.coordinator_epoch
            {
                return Err(ErrorCode::TRANSACTION_COORDINATOR_FENCED);
            }
        }
        let batch = CheckedBatch::own(marker.batch(now));
        Ok((self.write(&batch, Some(*marker), now)?.end, true))
    }

    /// Where `read_committed` readers stop: every transaction below it has ended for good.
    pub fn last_stable_offset(&self) -> i64 {
        let first_unstable = self.transactions.first_unstable_offset().unwrap_or(i64::MAX);
        first_unstable.max(self.log.start_offset()).min(self.high_watermark)
    }

    /// To be taken together with a reader, since compaction changes both.
    pub fn aborts(&self) -> Aborts {
        self.transactions.aborts().clone()
    }
}
