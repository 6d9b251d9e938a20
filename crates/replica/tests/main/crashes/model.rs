//! What clients have sent and been promised, and what a replica may therefore hold.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use moldau_config::TopicConfig;
use moldau_replica::{Checker, Replica, check_batch};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Batch, BatchBuilder};
use moldau_wire::compression::{Codec, Decompressor};

use crate::fixture::{NOW, stored_bytes};

pub(super) const PRODUCERS: i64 = 3;
const IN_FLIGHT: usize = 5;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::default();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Record {
    key: u8,
    /// Random, so that a record of another offset or topic cannot pass for this one.
    value: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Sent {
    producer: i64,
    pub(super) base_offset: i64,
    records: Vec<Record>,
    bytes: Vec<u8>,
}

impl Sent {
    /// The base offset that the replica answers with.
    pub(super) fn send(
        &self,
        replica: &mut Replica,
        config: &TopicConfig,
    ) -> Result<i64, ErrorCode> {
        let checked = DECOMPRESSOR.with_borrow_mut(|decompressor| {
            let mut checker = Checker { decompressor, budget: None, accepts_zstd: true, now: NOW };
            check_batch(&self.bytes, config, &mut checker).unwrap()
        });
        let appended = replica.append(&checked, NOW).map_err(|rejection| rejection.code)?;
        Ok(appended.base_offset)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Model {
    pub(super) topic_id: u128,
    batches: Vec<Rc<Sent>>,
    /// By offset.
    records: Vec<Record>,
    pub(super) acknowledged: i64,
    /// The result of the last DeleteRecords that completed.
    pub(super) lowest_start: i64,
    /// As far as retention and DeleteRecords have gone, completed or not.
    pub(super) highest_start: i64,
}

impl Model {
    pub(super) fn next_batch(&self, rng: &mut Rng) -> Sent {
        let producer = rng.i64(0..PRODUCERS);
        let sequence: usize = self.sent_by(producer).map(|sent| sent.records.len()).sum();
        // The keys in use drift, so that many a tombstone stays the last word on its key.
        let first_key = (self.end() / 4) as u8;
        let records: Vec<_> = (0..rng.usize(1..=3))
            .map(|_| Record {
                key: first_key + rng.u8(..3),
                value: (rng.u8(..3) > 0).then(|| rng.u64(..)),
            })
            .collect();
        let mut builder = BatchBuilder::idempotent(producer, 0, sequence as i32);
        for Record { key, value } in &records {
            let value = value.map(u64::to_be_bytes);
            builder.push(NOW, Some(&[*key]), value.as_ref().map(|value| &value[..]), &[]);
        }
        // Mostly none, because setting up a codec takes longer than all the rest.
        let codec = Codec::ALL.get(rng.usize(..10)).copied().unwrap_or_default();
        Sent { producer, base_offset: self.end(), records, bytes: builder.finish(codec) }
    }

    pub(super) fn note(&mut self, sent: Sent) {
        self.records.extend(&sent.records);
        self.batches.push(Rc::new(sent));
    }

    /// The batches whose replies a producer may have missed.
    pub(super) fn in_flight(&self, producer: i64) -> impl Iterator<Item = &Rc<Sent>> {
        self.sent_by(producer).rev().take(IN_FLIGHT)
    }

    /// A crash may take whole batches that were not acknowledged, from the end.
    pub(super) fn note_recovery(&mut self, end: i64) {
        assert!(
            end >= self.acknowledged,
            "{} were acknowledged; {end} are left",
            self.acknowledged
        );
        let is_boundary = self.batches.iter().any(|sent| sent.base_offset == end);
        assert!(is_boundary || end == self.end(), "no batch ended at offset {end}");
        self.batches.retain(|sent| sent.base_offset < end);
        self.records.truncate(end as usize);
    }

    pub(super) fn verify(&self, replica: &Replica, is_compacted: bool) {
        let (start, end) = (replica.log().start_offset(), replica.log().end_offset());
        assert_eq!(end, self.end());
        assert!(start >= self.lowest_start, "deleted records are back, from offset {start}");
        assert!(start <= self.highest_start, "the log has lost its start, up to offset {start}");

        let mut present = BTreeSet::new();
        for (offset, record) in stored_records(replica) {
            assert!(present.last() < Some(&offset), "offset {offset} is out of order");
            assert_eq!(record, self.records[offset], "at offset {offset}");
            present.insert(offset);
        }
        let visible = start as usize..end as usize;
        for missing in visible.clone().filter(|offset| !present.contains(offset)) {
            assert!(is_compacted, "offset {missing} is lost");
            let Record { key, value } = self.records[missing];
            let mut same_key = visible.clone().filter(|&other| self.records[other].key == key);
            if same_key.next_back() == Some(missing) {
                assert_eq!(value, None, "the newest value of key {key} is lost");
                assert!(!same_key.any(|older| present.contains(&older)), "key {key} is back");
            }
        }
    }

    fn end(&self) -> i64 {
        self.records.len() as i64
    }

    fn sent_by(&self, producer: i64) -> impl DoubleEndedIterator<Item = &Rc<Sent>> {
        self.batches.iter().filter(move |sent| sent.producer == producer)
    }
}

fn stored_records(replica: &Replica) -> Vec<(usize, Record)> {
    let mut stored = Vec::new();
    for batch in Batch::all(&stored_bytes(replica)).map(Result::unwrap) {
        batch.verify_checksum().unwrap();
        DECOMPRESSOR.with_borrow_mut(|decompressor| {
            for record in batch.records(decompressor).unwrap().map(Result::unwrap) {
                let key = record.key.unwrap()[0];
                let value = record.value.map(|value| u64::from_be_bytes(value.try_into().unwrap()));
                stored.push((record.offset as usize, Record { key, value }));
            }
        });
    }
    stored
}
