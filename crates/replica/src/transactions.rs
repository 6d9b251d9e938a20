//! The transactions in a log: which hold readers back, and which were aborted.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use moldau_wire::batch::{Attributes, BatchHeader, Marker};
use moldau_wire::messages::AbortedTransaction;
use moldau_wire::wire_structs;

const NO_MARKER: i64 = -1;

wire_structs! {
    #[derive(Copy)]
    pub(crate) struct Span {
        producer_id: i64,
        first_offset: i64,
        marker_offset: i64,
    }

    #[derive(Copy)]
    pub(crate) struct Abort {
        span: Span,
        /// No later abort began below this, which ends a search.
        others_from: i64,
    }

    pub(crate) struct StoredTransactions {
        unstable: Vec<Span>,
        aborts: Vec<Abort>,
        forgotten_to: i64,
    }
}

/// The aborted transactions of a log, in the order of their markers. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Aborts(imbl::Vector<Abort>);

impl Aborts {
    /// Those that have a record or their marker among `offsets`.
    pub fn overlapping(&self, offsets: Range<i64>) -> Vec<AbortedTransaction> {
        let mut found = Vec::new();
        for index in self.count_before(offsets.start)..self.0.len() {
            let Abort { span: Span { producer_id, first_offset, .. }, others_from } = self.0[index];
            if first_offset < offsets.end {
                found.push(AbortedTransaction { producer_id, first_offset });
            }
            if others_from >= offsets.end {
                break;
            }
        }
        found
    }

    fn count_before(&self, offset: i64) -> usize {
        let found = self.0.binary_search_by_key(&offset, |abort| abort.span.marker_offset);
        found.unwrap_or_else(|before| before)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Transactions {
    /// By first offset: those that are open, or whose marker is not committed yet.
    unstable: BTreeMap<i64, Span>,
    /// The first offsets of the open ones, by producer.
    open: BTreeMap<i64, i64>,
    /// The others, in the order of their markers.
    ending: VecDeque<Span>,
    aborts: Aborts,
    /// Below this lie markers of which nothing is remembered, so a cut could not be undone.
    forgotten_to: i64,
}

impl Transactions {
    pub(crate) fn note(&mut self, header: &BatchHeader, marker: Option<Marker>) {
        let BatchHeader { producer_id, base_offset: offset, attributes, .. } = *header;
        // Compaction may have emptied the batch, and removed its marker.
        if !attributes.has(Attributes::TRANSACTIONAL) || header.record_count == 0 {
            return;
        }
        if !attributes.has(Attributes::CONTROL) {
            if !self.open.contains_key(&producer_id) {
                self.add(Span { producer_id, first_offset: offset, marker_offset: NO_MARKER });
            }
        } else if let Some(marker) = marker
            && let Some(first_offset) = self.open.remove(&producer_id)
        {
            let span = Span { producer_id, first_offset, marker_offset: offset };
            self.add(span);
            if !marker.is_commit {
                let mut others = self.unstable.keys().filter(|&&first| first != first_offset);
                let others_from = others.next().map_or(offset + 1, |&first| first);
                self.aborts.0.push_back(Abort { span, others_from });
            }
        }
    }

    fn add(&mut self, span: Span) {
        self.unstable.insert(span.first_offset, span);
        match span.marker_offset {
            NO_MARKER => _ = self.open.insert(span.producer_id, span.first_offset),
            _ => self.ending.push_back(span),
        }
    }

    pub(crate) fn note_committed(&mut self, high_watermark: i64) {
        while let Some(span) = self.ending.pop_front_if(|it| it.marker_offset < high_watermark) {
            self.unstable.remove(&span.first_offset);
            self.forgotten_to = span.marker_offset + 1;
        }
    }

    pub(crate) fn first_unstable_offset(&self) -> Option<i64> {
        self.unstable.keys().next().copied()
    }

    /// Where the producer's open transaction began.
    pub(crate) fn open_since(&self, producer_id: i64) -> Option<i64> {
        self.open.get(&producer_id).copied()
    }

    pub(crate) fn aborts(&self) -> &Aborts {
        &self.aborts
    }

    /// Each one's producer and first offset, and its marker's offset.
    pub(crate) fn aborted_spans(&self) -> impl Iterator<Item = ((i64, i64), i64)> {
        let spans = self.aborts.0.iter().map(|abort| abort.span);
        spans.map(|span| ((span.producer_id, span.first_offset), span.marker_offset))
    }

    /// For when the aborted records below `offset` are gone.
    pub(crate) fn forget_aborts_before(&mut self, offset: i64) {
        if self.aborts.0.front().is_some_and(|first| first.span.marker_offset < offset) {
            self.aborts.0 = self.aborts.0.skip(self.aborts.count_before(offset));
        }
    }

    /// Only a cut of committed records goes further back than is remembered.
    pub(crate) fn can_truncate(&self, end_offset: i64) -> bool {
        end_offset >= self.forgotten_to
    }

    pub(crate) fn truncate(&mut self, end_offset: i64) {
        let mut stored = self.to_stored();
        stored.unstable.retain(|span| span.first_offset < end_offset);
        for span in stored.unstable.iter_mut().filter(|span| span.marker_offset >= end_offset) {
            span.marker_offset = NO_MARKER;
        }
        stored.aborts.retain(|abort| abort.span.marker_offset < end_offset);
        *self = Self::from_stored(stored);
    }

    pub(crate) fn to_stored(&self) -> StoredTransactions {
        StoredTransactions {
            unstable: self.unstable.values().copied().collect(),
            aborts: self.aborts.0.iter().copied().collect(),
            forgotten_to: self.forgotten_to,
        }
    }

    pub(crate) fn from_stored(stored: StoredTransactions) -> Self {
        let StoredTransactions { mut unstable, aborts, forgotten_to } = stored;
        let mut all = Self { aborts: Aborts(aborts.into()), forgotten_to, ..Self::default() };
        unstable.sort_by_key(|span| span.marker_offset);
        unstable.into_iter().for_each(|span| all.add(span));
        all
    }
}
