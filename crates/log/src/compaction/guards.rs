//! What a log's owner knows, and compaction has to respect.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::batch::{Attributes, BatchHeader};

#[derive(Debug, Default)]
pub struct Guards {
    /// Offsets whose batches must stay, even if empty.
    pub pinned: BTreeSet<i64>,
    /// The marker's offset of each aborted transaction, by its producer and first offset.
    pub aborted: BTreeMap<(i64, i64), i64>,
    /// Another replica may hold a transaction's records and still lack its marker.
    pub keeps_markers: bool,
}

impl Guards {
    pub(super) fn is_pinned(&self, header: &BatchHeader) -> bool {
        self.pinned.range(header.base_offset..=header.last_offset()).next().is_some()
    }

    pub(super) fn is_aborted(&self, header: &BatchHeader) -> bool {
        let BatchHeader { producer_id, base_offset, attributes, .. } = *header;
        let mut begun = self.aborted.range((producer_id, i64::MIN)..=(producer_id, base_offset));
        attributes.has(Attributes::TRANSACTIONAL)
            && begun.next_back().is_some_and(|(_, &marker)| base_offset < marker)
    }
}
