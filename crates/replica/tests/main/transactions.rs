//! Transactions on one replica: who may begin and end them, and what readers are told.

use fastrand::Rng;
use moldau_config::TopicConfig;
use moldau_log::disk::MemoryDisk;
use moldau_replica::{CheckedBatch, Enrolment, Replica};
use moldau_wire::ErrorCode as E;
use moldau_wire::batch::{Batch, BatchBuilder, Marker, NO_NUMBER};

use crate::fixture::*;

/// A producer of version 1, in the transaction with this number.
#[derive(Clone, Copy)]
pub(crate) struct Writer {
    id: i64,
    epoch: i16,
    number: i32,
    sequence: i32,
}

impl Writer {
    pub(crate) fn new(id: i64) -> Self {
        Self { id, epoch: 0, number: 1, sequence: 0 }
    }

    fn try_write(
        &mut self,
        replica: &mut Replica,
        key: &str,
        enrolment: Option<Enrolment>,
    ) -> Result<i64, E> {
        let mut builder = BatchBuilder::transactional(self.id, self.epoch, self.sequence);
        builder.push(NOW, Some(key.as_bytes()), Some(b"value"), &[]);
        let batch = CheckedBatch::own(builder).with_enrolment(enrolment);
        let appended = replica.append(&batch, NOW).map_err(|rejection| rejection.code)?;
        self.sequence += 1;
        Ok(appended.base_offset)
    }

    pub(crate) fn write(&mut self, replica: &mut Replica, key: &str) -> Result<i64, E> {
        self.try_write(replica, key, Some(Enrolment { number: self.number, is_version_2: false }))
    }

    fn marker(&self, is_commit: bool) -> Marker {
        let Self { id: producer_id, epoch: producer_epoch, number, .. } = *self;
        Marker { producer_id, producer_epoch, number, is_commit, coordinator_epoch: 3 }
    }

    pub(crate) fn end(&mut self, replica: &mut Replica, is_commit: bool) {
        assert!(replica.append_marker(&self.marker(is_commit), NOW).unwrap().1);
        self.number = self.number.wrapping_add(1) & i32::MAX;
    }
}

fn stable(replica: &mut Replica) -> i64 {
    sync(replica);
    replica.last_stable_offset()
}

pub(crate) fn aborted(replica: &Replica, offsets: std::ops::Range<i64>) -> Vec<(i64, i64)> {
    replica
        .aborts()
        .overlapping(offsets)
        .iter()
        .map(|it| (it.producer_id, it.first_offset))
        .collect()
}

#[test]
fn readers_stop_at_the_oldest_transaction_until_its_marker_is_committed() {
    let (mut replica, mut a, mut b) =
        (fresh(TopicConfig::default()), Writer::new(1), Writer::new(2));
    append(&mut replica, 2);
    a.write(&mut replica, "k").unwrap();
    b.write(&mut replica, "k").unwrap();
    assert_eq!(stable(&mut replica), 2);
    assert!(replica.stable_reader(2).unwrap().is_none());
    a.end(&mut replica, true);
    assert_eq!(replica.last_stable_offset(), 2);
    assert_eq!(stable(&mut replica), 3);
    b.end(&mut replica, false);
    assert_eq!(stable(&mut replica), 6);
}

#[test]
fn a_late_write_opens_nothing_and_a_late_marker_ends_nothing() {
    for first_number in [1, i32::MAX] {
        let mut replica = fresh(TopicConfig::default());
        let mut writer = Writer { number: first_number, ..Writer::new(1) };
        assert_eq!(writer.try_write(&mut replica, "k", None), Err(E::INVALID_TXN_STATE));
        let mut late = writer;
        writer.end(&mut replica, false);
        assert_eq!(late.write(&mut replica, "k"), Err(E::INVALID_TXN_STATE));
        assert_eq!(writer.write(&mut replica, "k"), Ok(1));
        assert_eq!(writer.try_write(&mut replica, "k", None), Ok(2));
        assert!(!replica.append_marker(&late.marker(false), NOW).unwrap().1);
        assert_eq!((stable(&mut replica), replica.log().end_offset()), (1, 3));
    }
}

#[test]
fn a_marker_with_a_higher_epoch_fences_and_restarts_the_sequence() {
    let (mut replica, mut old) = (fresh(TopicConfig::default()), Writer::new(1));
    old.write(&mut replica, "k").unwrap();
    let plain = send(&mut replica, BatchBuilder::idempotent(1, 0, 1), 1);
    assert_eq!(plain, Err(E::INVALID_TXN_STATE));
    let mut new = Writer { epoch: 1, ..old };
    new.end(&mut replica, false);
    assert_eq!(old.write(&mut replica, "k"), Err(E::INVALID_PRODUCER_EPOCH));
    assert_eq!(new.write(&mut replica, "k"), Err(E::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(Writer { sequence: 0, ..new }.write(&mut replica, "k"), Ok(2));

    let mut stranger = Writer { sequence: 4, ..Writer::new(2) };
    let enrolment = Some(Enrolment { number: 1, is_version_2: true });
    assert_eq!(
        stranger.try_write(&mut replica, "k", enrolment),
        Err(E::OUT_OF_ORDER_SEQUENCE_NUMBER)
    );
}

#[test]
fn an_operators_marker_needs_the_present_epochs() {
    let (mut replica, mut writer) =
        (fresh(TopicConfig::default()), Writer { epoch: 2, ..Writer::new(1) });
    writer.end(&mut replica, true);
    writer.write(&mut replica, "k").unwrap();
    let marker = Marker { number: NO_NUMBER, ..writer.marker(false) };
    let mut outcome =
        |marker| replica.append_marker(&marker, NOW).map(|(_, is_written)| is_written);
    assert_eq!(outcome(Marker { producer_epoch: 1, ..marker }), Err(E::INVALID_PRODUCER_EPOCH));
    assert_eq!(
        outcome(Marker { coordinator_epoch: 2, ..marker }),
        Err(E::TRANSACTION_COORDINATOR_FENCED)
    );
    assert_eq!(outcome(marker), Ok(true));
    assert_eq!(stable(&mut replica), 3);
}

#[test]
fn every_range_names_exactly_the_aborts_that_overlap_it_also_after_a_restart() {
    for seed in 0..20 {
        let (mut rng, disk) = (Rng::with_seed(seed), MemoryDisk::default());
        let mut replica = open(&disk, TopicConfig::default());
        let (mut writers, mut spans) = ([0, 1, 2, 3].map(|id| (Writer::new(id), None)), Vec::new());
        for offset in 0..40 {
            let (writer, first) = &mut writers[rng.usize(..4)];
            if rng.u8(..3) > 0 {
                first.get_or_insert(writer.write(&mut replica, "k").unwrap());
            } else {
                let is_commit = rng.bool();
                writer.end(&mut replica, is_commit);
                spans.extend(
                    first.take().filter(|_| !is_commit).map(|first| (writer.id, first, offset)),
                );
            }
            match rng.u8(..8) {
                0 => checkpoint(&mut replica),
                1 => replica = open(&disk, TopicConfig::default()),
                2 | 3 => sync(&mut replica),
                _ => {}
            }
        }
        assert_eq!(stable(&mut replica), writers.iter().filter_map(|it| it.1).min().unwrap_or(40));
        for (start, end) in (0..40).flat_map(|start| (start + 1..=40).map(move |end| (start, end)))
        {
            let overlapping =
                spans.iter().filter(|(_, first, marker)| *first < end && *marker >= start);
            let expected: Vec<_> = overlapping.map(|&(id, first, _)| (id, first)).collect();
            assert_eq!(aborted(&replica, start..end), expected, "seed {seed}, {start}..{end}");
        }
    }
}

#[test]
fn an_open_transaction_outlasts_retention_and_its_producers_expiry() {
    let mut replica =
        fresh(TopicConfig { retention_ms: 1, segment_bytes: 100, ..TopicConfig::default() });
    append(&mut replica, 1);
    Writer::new(1).write(&mut replica, "k").unwrap();
    append(&mut replica, 1);
    sync(&mut replica);
    replica.apply_retention(NOW + 10);
    (0..2).for_each(|_| replica.expire_producers(0, NOW + 10));
    assert_eq!(replica.log().start_offset(), 1);
    assert_eq!(replica.active_producers()[0].current_txn_start_offset, 1);
}

pub(crate) fn compacted() -> TopicConfig {
    TopicConfig {
        cleanup_policy: COMPACT,
        segment_bytes: 100,
        min_cleanable_dirty_ratio: 0.0,
        delete_retention_ms: 1000,
        ..TopicConfig::default()
    }
}

/// Runs a pass if one is due, and lists the offsets that still have a record; `!` is a marker.
pub(crate) fn compact(replica: &mut Replica, now: i64) -> String {
    sync(replica);
    if let Some(mut pass) = replica.begin_compaction(1 << 10, 1, now) {
        while let Some(rewritten) = pass.step(&|| false).unwrap() {
            assert!(replica.install(rewritten));
        }
    }
    let bytes = stored_bytes(replica);
    let kept = Batch::all(&bytes).flatten().filter(|batch| batch.header.record_count > 0);
    let show =
        |it: Batch<'_>| format!("{}{}", it.header.base_offset, it.marker().map_or("", |_| "!"));
    kept.map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn compaction_drops_aborted_records_and_later_their_marker() {
    let (mut replica, mut writer) = (fresh(compacted()), Writer::new(1));
    writer.write(&mut replica, "a").unwrap();
    writer.end(&mut replica, true);
    writer.write(&mut replica, "a").unwrap();
    append(&mut replica, 1);
    assert_eq!(compact(&mut replica, NOW), "0 1! 2 3");
    writer.end(&mut replica, false);
    append(&mut replica, 1);
    assert_eq!(aborted(&replica, 0..6), [(1, 2)]);
    assert_eq!(compact(&mut replica, NOW), "0 1! 3 4! 5");
    assert_eq!(aborted(&replica, 0..6), []);
    assert_eq!(compact(&mut replica, NOW + 999), "0 1! 3 4! 5");
    assert_eq!(compact(&mut replica, NOW + 1000), "0 1! 3 5");

    // The first marker's time starts only now that its record is superseded.
    writer.write(&mut replica, "a").unwrap();
    writer.end(&mut replica, true);
    append(&mut replica, 1);
    assert_eq!(compact(&mut replica, NOW + 5000), "1! 5 6 7! 8");
    assert_eq!(compact(&mut replica, NOW + 6000), "5 6 7! 8");
}
