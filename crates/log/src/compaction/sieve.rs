//! Decides which records stay.

use std::collections::BTreeSet;

use moldau_wire::batch::{Attributes, Batch, BatchBuilder, BatchError, BatchHeader, Record};
use moldau_wire::compression::{Codec, Decompressor};

use super::Guards;
use super::newest_offsets::NewestOffsets;

/// How soon a marker that had to be kept past its time is looked at again.
const MARKER_RECHECK_MS: i64 = 60_000;

/// Takes the batches in order, from the start of the log.
#[derive(Debug)]
pub(super) struct Sieve {
    pub(super) newest: NewestOffsets,
    /// The table knows nothing of the records from here on.
    pub(super) end: i64,
    pub(super) now: i64,
    pub(super) new_horizon: i64,
    /// The producers that have kept a record since their last marker.
    pub(super) awaiting_markers: BTreeSet<i64>,
}

impl Sieve {
    /// The batch without what may go; `None` if it stays as it is.
    pub(super) fn thin(
        &mut self,
        batch: &Batch<'_>,
        guards: &Guards,
        decompressor: &mut Decompressor,
    ) -> Result<Option<Vec<u8>>, BatchError> {
        let header = &batch.header;
        if header.base_offset >= self.end {
            return Ok(None);
        }
        let records = batch.records(decompressor)?;
        if header.attributes.has(Attributes::CONTROL) {
            let (stays, horizon) = self.fate_of_marker(header, guards);
            return rebuild(header, horizon, records.flatten().filter(|_| stays), stays.into());
        }

        let is_aborted = guards.is_aborted(header);
        let tombstones_expired = header.delete_horizon().is_some_and(|at| at <= self.now);
        let (newest, end) = (&self.newest, self.end);
        let survives = |record: &Record<'_>| {
            let superseded = record.key.is_none_or(|key| newest.has_newer(key, record.offset));
            let expired = tombstones_expired && record.value.is_none();
            !is_aborted && (record.offset >= end || !(superseded || expired))
        };
        let (mut survivors, mut has_tombstone) = (0, false);
        for record in records.clone() {
            let record = record?;
            if survives(&record) {
                survivors += 1;
                has_tombstone |= record.value.is_none();
            }
        }
        if survivors > 0 && header.attributes.has(Attributes::TRANSACTIONAL) {
            self.awaiting_markers.insert(header.producer_id);
        }
        // A tombstone's time starts to run once all that it deletes is gone.
        let begun = (header.last_offset() < end).then_some(self.new_horizon);
        let horizon = header.delete_horizon().or(begun).filter(|_| has_tombstone);
        rebuild(header, horizon, records.flatten().filter(survives), survivors)
    }

    /// Whether it stays, and until when. Its time starts to run once its records are gone.
    fn fate_of_marker(&mut self, header: &BatchHeader, guards: &Guards) -> (bool, Option<i64>) {
        let has_records = self.awaiting_markers.remove(&header.producer_id);
        match header.delete_horizon() {
            _ if header.record_count == 0 => (false, None),
            _ if has_records => (true, None),
            None => (true, Some(self.new_horizon)),
            Some(at) if at > self.now => (true, Some(at)),
            Some(_) if guards.keeps_markers => (true, Some(self.now + MARKER_RECHECK_MS)),
            Some(_) => (false, None),
        }
    }
}

/// `None` if that changes nothing.
fn rebuild<'a>(
    header: &BatchHeader,
    horizon: Option<i64>,
    survivors: impl Iterator<Item = Record<'a>>,
    count: i32,
) -> Result<Option<Vec<u8>>, BatchError> {
    if count == header.record_count && horizon == header.delete_horizon() {
        return Ok(None);
    }
    let mut header =
        BatchHeader { base_timestamp: horizon.unwrap_or(header.base_timestamp), ..*header };
    header.attributes.set(Attributes::DELETE_HORIZON, horizon.is_some());
    let mut builder = BatchBuilder::like(&header);
    survivors.for_each(|record| builder.keep(&record));
    let codec = if count == 0 { Codec::None } else { header.attributes.codec()? };
    Ok(Some(builder.finish(codec)))
}
