//! The numbers by which a broker tells a retry from a new batch.

use moldau_wire::batch::{BatchBuilder, BatchHeader, HEADER_LEN};
use moldau_wire::messages::InitProducerIdRequest;

use crate::{Client, Error, ErrorCode, Result};

/// A producer id, and the number of a partition's next record under it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sequence {
    pub(super) producer_id: i64,
    pub(super) epoch: i16,
    next: i32,
    is_transactional: bool,
}

impl Sequence {
    /// Starts at 0 under a new producer id.
    pub(super) async fn request(client: &Client) -> Result<Self> {
        let request = InitProducerIdRequest { transaction_timeout_ms: -1, ..Default::default() };
        let granted = client.any_broker().await?.call(&request).await?;
        Error::check(granted.error_code, "get a producer id", None)?;
        let (producer_id, epoch) = (granted.producer_id, granted.producer_epoch);
        Ok(Self { producer_id, epoch, next: 0, is_transactional: false })
    }

    pub(super) fn transactional(producer_id: i64, epoch: i16) -> Self {
        Self { producer_id, epoch, next: 0, is_transactional: true }
    }

    pub(super) fn begin_batch(self) -> BatchBuilder {
        if self.is_transactional {
            BatchBuilder::transactional(self.producer_id, self.epoch, self.next)
        } else {
            BatchBuilder::idempotent(self.producer_id, self.epoch, self.next)
        }
    }

    pub(super) fn advance(&mut self, records: i32) {
        self.next = self.next.wrapping_add(records) & i32::MAX;
    }

    /// A copy of one of our own batches, numbered from here. Advances past it.
    pub(super) fn renumber(&mut self, batch: &[u8]) -> Vec<u8> {
        let mut header = BatchHeader {
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            base_sequence: self.next,
            ..BatchHeader::parse(batch).expect("the producer built this batch")
        };
        self.advance(header.record_count);
        header.seal(&batch[HEADER_LEN..]);
        [&header.to_bytes(), &batch[HEADER_LEN..]].concat()
    }
}

/// Whether the broker cannot fit a batch's numbers to what it knows of the producer.
pub(super) fn is_misnumbered(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
                | ErrorCode::INVALID_PRODUCER_EPOCH
                | ErrorCode::UNKNOWN_PRODUCER_ID
        )
    )
}
