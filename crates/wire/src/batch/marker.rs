//! The control batch that ends a transaction on one partition.

use super::{Attributes, Batch, BatchBuilder, BatchHeader};
use crate::compression::Decompressor;
use crate::wire_structs;

const ABORT: [u8; 4] = [0, 0, 0, 0];
const COMMIT: [u8; 4] = [0, 0, 0, 1];

/// The number of a transaction whose marker no coordinator of ours has sent.
pub const NO_NUMBER: i32 = -1;

wire_structs! {
    #[derive(Copy)]
    pub struct Marker {
        producer_id: i64,
        producer_epoch: i16,
        /// Counts the producer's transactions, and wraps like a sequence. It lies in the batch's
        /// base sequence, which readers of markers ignore.
        number: i32 = NO_NUMBER,
        is_commit: bool,
        coordinator_epoch: i32,
    }
}

impl Marker {
    pub fn batch(&self, timestamp: i64) -> BatchBuilder {
        let mut builder = BatchBuilder::like(&BatchHeader {
            attributes: Attributes(Attributes::TRANSACTIONAL | Attributes::CONTROL),
            producer_id: self.producer_id,
            producer_epoch: self.producer_epoch,
            base_sequence: self.number,
            ..Default::default()
        });
        let key = if self.is_commit { COMMIT } else { ABORT };
        let value = [&[0, 0][..], &self.coordinator_epoch.to_be_bytes()].concat();
        builder.push(timestamp, Some(&key), Some(&value), &[]);
        builder
    }
}

impl Batch<'_> {
    /// `None` for any other batch, and for a marker that compaction has emptied.
    pub fn marker(&self) -> Option<Marker> {
        let BatchHeader { attributes, producer_id, producer_epoch, base_sequence, .. } =
            self.header;
        if !attributes.has(Attributes::CONTROL) {
            return None;
        }
        let mut decompressor = Decompressor::default();
        let record = self.records(&mut decompressor).ok()?.next()?.ok()?;
        let is_commit = match *record.key?.first_chunk()? {
            COMMIT => true,
            ABORT => false,
            _ => return None,
        };
        let coordinator_epoch = i32::from_be_bytes(*record.value?.get(2..)?.first_chunk()?);
        Some(Marker {
            producer_id,
            producer_epoch,
            number: base_sequence,
            is_commit,
            coordinator_epoch,
        })
    }
}
