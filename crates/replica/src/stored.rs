//! What a replica keeps in its log's checkpoints.

use moldau_log::Recover;
use moldau_wire::batch::Batch;
use moldau_wire::{DecodeError, Reader, Writer, wire_structs};

use crate::producers::{Producer, Producers};
use crate::transactions::{StoredTransactions, Transactions};

/// The checkpoint's own version covers this layout.
const LAYOUT: i16 = 1;

wire_structs! {
    struct Stored {
        high_watermark: i64,
        producers: Vec<Producer>,
        transactions: StoredTransactions [0.., tag 0],
    }
}

pub(crate) fn encode(
    producers: &Producers,
    transactions: &Transactions,
    high_watermark: i64,
) -> Vec<u8> {
    let mut writer = Writer::new(LAYOUT, true);
    writer.write(&Stored {
        high_watermark,
        producers: producers.to_stored(),
        transactions: transactions.to_stored(),
    });
    writer.into_bytes()
}

#[derive(Default)]
pub(crate) struct Recovered {
    pub(crate) high_watermark: i64,
    pub(crate) producers: Producers,
    pub(crate) transactions: Transactions,
}

impl Recover for Recovered {
    fn restore(&mut self, state: &[u8]) -> Result<(), DecodeError> {
        let Stored { high_watermark, producers, transactions } =
            Reader::new(state, LAYOUT, true).read()?;
        *self = Self {
            high_watermark,
            producers: Producers::from_stored(producers),
            transactions: Transactions::from_stored(transactions),
        };
        Ok(())
    }

    fn replay(&mut self, batch: &Batch<'_>) {
        let marker = batch.marker();
        self.producers.note(&batch.header, marker);
        self.transactions.note(&batch.header, marker);
    }
}
