//! Tells which batches of a fetch belong to aborted transactions.

use std::cmp::Reverse;
use std::collections::HashSet;

use moldau_wire::batch::{Attributes, BatchHeader};
use moldau_wire::messages::AbortedTransaction;

#[derive(Debug, Default)]
pub(super) struct Aborted {
    /// Those that begin beyond the batches seen so far, the nearest last.
    ahead: Vec<AbortedTransaction>,
    /// The producers that are between such a beginning and its marker.
    open: HashSet<i64>,
}

impl Aborted {
    pub(super) fn new(mut ahead: Vec<AbortedTransaction>) -> Self {
        ahead.sort_unstable_by_key(|transaction| Reverse(transaction.first_offset));
        Self { ahead, open: HashSet::new() }
    }

    /// Must be shown every batch, in order.
    pub(super) fn hides(&mut self, batch: &BatchHeader) -> bool {
        while let Some(begun) = self.ahead.pop_if(|next| next.first_offset < batch.next_offset()) {
            self.open.insert(begun.producer_id);
        }
        if batch.attributes.has(Attributes::CONTROL) {
            self.open.remove(&batch.producer_id);
        }
        batch.attributes.has(Attributes::TRANSACTIONAL) && self.open.contains(&batch.producer_id)
    }
}
