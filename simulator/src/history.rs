//! What has been committed in one partition, against which every replica and client is held.
//!
//! A record enters when it is first acknowledged, read, or passed by any high watermark.

use std::collections::BTreeMap;
use std::ops::Range;

use moldau_log::Log;
use moldau_wire::batch::{Attributes, Batch};
use moldau_wire::compression::Decompressor;

use crate::Breach;
use crate::ledger::Serial;
use crate::plan::{Kind, TopicNo};
use crate::world::World;

pub(crate) type Verdict = Result<(), (Breach, String)>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) key: Vec<u8>,
    pub(crate) value: Vec<u8>,
    pub(crate) role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Transactional { producer_id: i64 },
    Marker { producer_id: i64, is_commit: bool },
}

impl Entry {
    /// A producer's record, whose value says who sent it and as which.
    pub(crate) fn produced(producer: i64, sequence: i32) -> Self {
        let key = vec![(sequence.wrapping_mul(sequence) % 23) as u8];
        let value = [&producer.to_be_bytes()[..], &sequence.to_be_bytes()].concat();
        Self { key, value, role: Role::Plain }
    }

    pub(crate) fn value_or_tombstone(&self) -> Option<&[u8]> {
        Some(&self.value[..]).filter(|value| !value.is_empty())
    }

    /// Of a record of `__consumer_offsets`, where it follows the layout's version.
    fn committed_offset(&self) -> Option<i64> {
        Some(i64::from_be_bytes(*self.value.get(2..)?.first_chunk()?))
    }

    fn origin(&self) -> Option<(i64, i32)> {
        let (producer, sequence) = self.value.split_first_chunk()?;
        Some((i64::from_be_bytes(*producer), i32::from_be_bytes(sequence.try_into().ok()?)))
    }
}

pub(crate) struct History {
    kind: Kind,
    entries: BTreeMap<i64, Entry>,
    offsets_by_origin: BTreeMap<(i64, i32), i64>,
    /// Of the records that are in no transaction, or in a committed one.
    newest_by_key: BTreeMap<Vec<u8>, i64>,
    /// The records that await a marker, by producer. A copy of a deleted one has no serial.
    open: BTreeMap<i64, Vec<(i64, Option<Serial>)>>,
    /// Whether each of the other transactional records is committed.
    fates: BTreeMap<i64, bool>,
    /// The same by transaction, until the ledger is told.
    untold_fates: Vec<(Serial, bool)>,
    /// The highest high watermark under each leader epoch.
    ends_by_epoch: BTreeMap<i32, i64>,
    /// Retention or DeleteRecords has given up the records below this.
    pub(crate) trimmed_to: i64,
}

impl History {
    pub(crate) fn new(kind: Kind) -> Self {
        let (entries, offsets_by_origin, newest_by_key, ends_by_epoch) = Default::default();
        let (open, fates, untold_fates, trimmed_to) = Default::default();
        Self {
            kind,
            entries,
            offsets_by_origin,
            newest_by_key,
            open,
            fates,
            untold_fates,
            ends_by_epoch,
            trimmed_to,
        }
    }

    pub(crate) fn open_transactions(&self) -> impl Iterator<Item = Serial> {
        self.open.values().flatten().filter_map(|(_, serial)| *serial)
    }

    pub(crate) fn holds(&self, offset: i64, entry: &Entry) -> bool {
        self.entries.get(&offset) == Some(entry)
    }

    pub(crate) fn end(&self) -> i64 {
        self.entries.last_key_value().map_or(0, |(offset, _)| offset + 1)
    }

    pub(crate) fn note_high_watermark(&mut self, leader_epoch: i32, offset: i64) {
        let end = self.ends_by_epoch.entry(leader_epoch).or_default();
        *end = offset.max(*end);
    }

    /// A leader must hold all that its predecessors committed.
    pub(crate) fn check_leader(&self, leader_epoch: i32, log_end: i64) -> Verdict {
        match self.ends_by_epoch.range(..leader_epoch).find(|(_, end)| **end > log_end) {
            Some((epoch, end)) => Err((
                Breach::Lost,
                format!("leads epoch {leader_epoch} from {log_end}; {epoch} committed up to {end}"),
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn witness(&mut self, offset: i64, entry: Entry) -> Verdict {
        if let Some(known) = self.entries.get(&offset) {
            if *known == entry {
                return Ok(());
            }
            return Err((
                Breach::Diverged,
                format!("offset {offset} is {entry:?}, and was {known:?}"),
            ));
        }
        let serial = match entry.origin().filter(|_| !self.kind.is_internal()) {
            Some(origin) => {
                self.check_origin(offset, origin)?;
                (self.offsets_by_origin[&origin] == offset).then_some(origin.0)
            }
            None => entry.committed_offset(),
        };
        let role = entry.role;
        self.entries.insert(offset, entry);
        match role {
            Role::Plain => self.note_newest(offset),
            Role::Transactional { producer_id } => {
                self.open.entry(producer_id).or_default().push((offset, serial));
            }
            Role::Marker { producer_id, is_commit } => {
                for (offset, serial) in self.open.remove(&producer_id).unwrap_or_default() {
                    self.fates.insert(offset, is_commit);
                    self.untold_fates.extend(serial.map(|serial| (serial, is_commit)));
                    if is_commit {
                        self.note_newest(offset);
                    }
                }
            }
        }
        Ok(())
    }

    fn note_newest(&mut self, offset: i64) {
        let newest = self.newest_by_key.entry(self.entries[&offset].key.clone()).or_default();
        *newest = offset.max(*newest);
    }

    /// For a transactional record that a `read_committed` consumer is shown, or passes over.
    pub(crate) fn check_filtered(&self, offset: i64, is_shown: bool) -> Verdict {
        let (breach, what) = match (self.fates.get(&offset), is_shown) {
            (None, _) => (Breach::DirtyRead, "undecided, and is read"),
            (Some(false), true) => (Breach::DirtyRead, "aborted, and is read"),
            (Some(true), false) => (Breach::Lost, "committed, and is listed as aborted"),
            _ => return Ok(()),
        };
        Err((breach, format!("offset {offset} is {what}")))
    }

    fn check_origin(&mut self, offset: i64, origin @ (producer, sequence): (i64, i32)) -> Verdict {
        let record = || format!("record {sequence} of producer {producer}, at offset {offset},");
        match self.offsets_by_origin.get(&origin) {
            // As in Kafka, a replica that never saw a deleted batch cannot know its retry.
            Some(&earlier) if earlier < self.trimmed_to => return Ok(()),
            Some(earlier) => {
                return Err((Breach::Duplicated, format!("{} is also at {earlier}", record())));
            }
            None => {}
        }
        let before = self.offsets_by_origin.range((producer, 0)..origin).next_back();
        let after = self.offsets_by_origin.range(origin..(producer + 1, 0)).next();
        if before.is_some_and(|(_, &at)| at > offset) || after.is_some_and(|(_, &at)| at < offset) {
            return Err((Breach::Reordered, format!("{} is out of order", record())));
        }
        self.offsets_by_origin.insert(origin, offset);
        Ok(())
    }

    /// Takes in all the records that someone found among `offsets`.
    pub(crate) fn witness_all(&mut self, offsets: Range<i64>, found: Vec<(i64, Entry)>) -> Verdict {
        let mut next = offsets.start;
        for (offset, entry) in found {
            self.check_gap(next..offset)?;
            self.witness(offset, entry)?;
            next = offset + 1;
        }
        self.check_gap(next..offsets.end)
    }

    /// Only compaction leaves gaps: for a marker, for an aborted record, and where a later record
    /// with the same key is committed.
    fn check_gap(&self, mut gap: Range<i64>) -> Verdict {
        let is_replaced = |offset: &i64| {
            let entry = self.entries.get(offset).filter(|_| self.kind.is_compacted());
            entry.is_some_and(|entry| {
                matches!(entry.role, Role::Marker { .. })
                    || self.fates.get(offset) == Some(&false)
                    || self.newest_by_key.get(&entry.key).is_some_and(|newest| newest > offset)
            })
        };
        match gap.find(|offset| !is_replaced(offset)) {
            Some(offset) => Err((Breach::Lost, format!("offset {offset} is missing"))),
            None => Ok(()),
        }
    }

    /// Holds a committed part of a log against the history.
    pub(crate) fn audit(&mut self, log: &Log, offsets: Range<i64>) -> Verdict {
        let (start, trimmed_to) = (log.start_offset(), self.trimmed_to);
        if start > trimmed_to {
            return Err((
                Breach::Lost,
                format!("starts at {start}; trimmed was only to {trimmed_to}"),
            ));
        }
        let offsets = offsets.start.max(start)..offsets.end;
        self.witness_all(offsets.clone(), read_log(log, offsets))
    }
}

/// The records among `offsets` in these batches, and the offset after the last batch.
pub(crate) fn parse(bytes: &[u8], offsets: &Range<i64>) -> (Vec<(i64, Entry)>, i64) {
    let (mut found, mut next) = (Vec::new(), offsets.start);
    let mut decompressor = Decompressor::default();
    for batch in Batch::all(bytes) {
        let batch = batch.expect("a log holds whole batches");
        batch.verify_checksum().expect("a log holds sound batches");
        let producer_id = batch.header.producer_id;
        let role = match batch.marker() {
            Some(marker) => Role::Marker { producer_id, is_commit: marker.is_commit },
            None if batch.header.attributes.has(Attributes::TRANSACTIONAL) => {
                Role::Transactional { producer_id }
            }
            None => Role::Plain,
        };
        for record in batch.records(&mut decompressor).expect("nothing is compressed") {
            let record = record.expect("a batch holds sound records");
            if offsets.contains(&record.offset) {
                let [key, value] =
                    [record.key, record.value].map(|it| it.unwrap_or_default().into());
                found.push((record.offset, Entry { key, value, role }));
            }
        }
        next = batch.header.next_offset();
    }
    (found, next)
}

pub(crate) fn read_log(log: &Log, mut offsets: Range<i64>) -> Vec<(i64, Entry)> {
    let mut all = Vec::new();
    while let Some(reader) =
        log.reader(offsets.start..log.end_offset()).filter(|_| !offsets.is_empty())
    {
        let (found, next) = parse(&reader.read(1 << 20).expect("the log can be read"), &offsets);
        all.extend(found);
        offsets.start = next;
    }
    all
}

impl World {
    pub(crate) fn uphold(&mut self, verdict: Verdict) {
        if let Err((breach, detail)) = verdict {
            self.fail(breach, detail);
        }
    }

    /// Follows everything that adds to a partition's history.
    pub(crate) fn judge(&mut self, topic: TopicNo, node: i32, verdict: Verdict) {
        let mut fates = std::mem::take(&mut self.histories[topic].untold_fates).into_iter();
        let verdict = verdict.and_then(|()| {
            fates.try_for_each(|(serial, fate)| self.ledger.note_marker(serial, topic, fate))
        });
        if let Err((breach, detail)) = verdict {
            self.fail(breach, format!("{} on node {node}: {detail}", self.plan.topics[topic].name));
        }
    }
}
