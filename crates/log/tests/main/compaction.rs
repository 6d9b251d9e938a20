use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use moldau_log::disk::{Disk, MemoryDisk};
use moldau_log::{CompactionPolicy, Guards, Log, SegmentPolicy};
use moldau_wire::batch::{Batch, BatchBuilder, BatchHeader, Header};
use moldau_wire::compression::{Codec, Decompressor};

use crate::fixture::{
    EAGER, NAME, SEGMENT_PER_BATCH, SMALL, batch, builder_at, checkpoint, open, stored_bytes,
    stored_headers, stored_records, write,
};

/// Appends `key=value` records and `key` tombstones, in a segment of their own.
fn put(log: &mut Log, timestamp: i64, records: &str) {
    let mut builder = builder_at(log.end_offset());
    for record in records.split(' ') {
        let mut parts = record.split('=').map(str::as_bytes);
        builder.push(timestamp, parts.next(), parts.next(), &[]);
    }
    write(log, &builder.finish(Codec::None), &SEGMENT_PER_BATCH, 0);
}

/// The batches are stamped 0, 10, 20 and so on.
fn log_of(disk: &MemoryDisk, batches: &[&str]) -> Log {
    let mut log = open(disk);
    (0..).zip(batches).for_each(|(number, records)| put(&mut log, 10 * number, records));
    log
}

/// Runs one pass, if one is due.
fn pass(log: &mut Log, policy: &CompactionPolicy, limit: i64, pinned: &[i64], now: i64) -> bool {
    let pinned = || Guards { pinned: pinned.iter().copied().collect(), ..Guards::default() };
    let Some(mut pass) = log.begin_compaction(policy, limit, pinned, now) else { return false };
    while let Some(rewritten) = pass.step(&|| false).unwrap() {
        assert!(log.install(rewritten));
    }
    true
}

/// Runs passes until none is due, and counts them.
fn settle(log: &mut Log, policy: &CompactionPolicy, now: i64) -> usize {
    (0..500).find(|_| !pass(log, policy, i64::MAX, &[], now)).expect("compaction comes to rest")
}

#[test]
fn the_active_segment_is_neither_compacted_nor_consulted() {
    let mut log = log_of(&MemoryDisk::default(), &["a=1 b=1", "a=2", "b=2 b=3"]);
    assert_eq!(settle(&mut log, &EAGER, 0), 1);
    assert_eq!(stored_records(&log), "1:b=1 2:a=2 3:b=2 4:b=3");
}

#[test]
fn a_copy_of_a_compacted_log_knows_where_each_epoch_ended() {
    let (mut log, mut copy) = (open(&MemoryDisk::default()), open(&MemoryDisk::default()));
    for (offset, epoch) in (0..).zip([0, 0, 1, 1, 3, 3, 3, 3]) {
        write(&mut log, &batch(offset, epoch, "a"), &SEGMENT_PER_BATCH, 0);
    }
    settle(&mut log, &EAGER, 0);
    let kept = stored_headers(&log);
    let shape: Vec<_> = kept.iter().map(|it| (it.base_offset, it.record_count)).collect();
    assert_eq!(shape, [(2, 0), (4, 0), (6, 1), (7, 1)]);
    copy.append_batches(&kept, &stored_bytes(&log), &SMALL, 0).unwrap();
    assert_eq!([0, 1].map(|epoch| copy.epochs().end_of(epoch, 8)), [Some((0, 2)), Some((1, 4))]);
}

#[test]
fn compaction_stops_at_the_limit_and_at_young_records() {
    let batches = ["a=1", "a=2", "a=3", "a=4"];
    let mut log = log_of(&MemoryDisk::default(), &batches);
    assert!(pass(&mut log, &EAGER, 2, &[], 0));
    assert_eq!(stored_records(&log), "1:a=2 2:a=3 3:a=4");

    let mut log = log_of(&MemoryDisk::default(), &batches);
    let policy = CompactionPolicy { min_lag_ms: 100, ..EAGER };
    settle(&mut log, &policy, 119);
    assert_eq!(stored_records(&log), "1:a=2 2:a=3 3:a=4");
    settle(&mut log, &policy, 120);
    assert_eq!(stored_records(&log), "2:a=3 3:a=4");
}

#[test]
fn a_pass_waits_for_the_dirty_ratio_unless_a_record_is_overdue() {
    let policy = CompactionPolicy { min_dirty_ratio: 0.5, max_lag_ms: 1000, ..EAGER };
    let mut log = log_of(&MemoryDisk::default(), &["a=1", "b=1", "c=1", "a=2"]);
    assert_eq!(settle(&mut log, &policy, 30), 1);
    put(&mut log, 40, "b=2");
    assert_eq!(settle(&mut log, &policy, 1030), 0);
    assert_eq!(settle(&mut log, &policy, 1031), 1);
    assert_eq!(stored_records(&log), "1:b=1 2:c=1 3:a=2 4:b=2");
    assert_eq!(settle(&mut log, &policy, 1041), 1, "an overdue active segment is closed");
    assert_eq!(stored_records(&log), "2:c=1 3:a=2 4:b=2");
}

#[test]
fn a_thinned_batch_keeps_its_offsets_producer_codec_and_survivors_whole() {
    for codec in Codec::ALL {
        let mut log = open(&MemoryDisk::default());
        let mut builder = BatchBuilder::like(&BatchHeader {
            base_offset: 5,
            leader_epoch: 3,
            producer_id: 7,
            producer_epoch: 2,
            base_sequence: 40,
            ..BatchHeader::default()
        });
        let header = Header { key: b"trace", value: Some(b"1") };
        for (timestamp, key) in [(10, b"a"), (11, b"b"), (12, b"a")] {
            builder.push(timestamp, Some(key), Some(b"1"), &[header]);
        }
        let sent = builder.finish(codec);
        write(&mut log, &sent, &SEGMENT_PER_BATCH, 0);
        ["a=2", "z=1"].iter().for_each(|records| put(&mut log, 20, records));
        settle(&mut log, &EAGER, 0);

        let stored = stored_bytes(&log);
        let (sent, thinned) = (Batch::parse(&sent).unwrap(), Batch::parse(&stored).unwrap());
        let BatchHeader { size, crc, .. } = thinned.header;
        let expected = BatchHeader { base_timestamp: 11, max_timestamp: 11, ..sent.header };
        assert_eq!(thinned.header, BatchHeader { size, crc, record_count: 1, ..expected });
        let [mut one, mut other] = [(); 2].map(|()| Decompressor::default());
        assert!(thinned.records(&mut one).unwrap().eq(sent.records(&mut other).unwrap().nth(1)));
    }
}

#[test]
fn a_tombstone_is_stamped_by_its_first_pass_and_goes_at_that_horizon() {
    let disk = MemoryDisk::default();
    let mut log = log_of(&disk, &["a=1", "a b=1", "z=1"]);
    settle(&mut log, &EAGER, 1000);
    let header = stored_headers(&log)[0];
    assert_eq!((header.attributes.0, header.base_timestamp), (0x40, 1100));
    assert_eq!(log.search_time(0, 0..4).run().unwrap().unwrap().timestamp, 10);

    put(&mut log, 30, "y=1");
    assert_eq!(settle(&mut log, &EAGER, 1099), 1);
    assert_eq!(stored_records(&log), "1:a 2:b=1 3:z=1 4:y=1");

    checkpoint(&mut log);
    let mut log = open(&disk.after_kill());
    assert_eq!(settle(&mut log, &EAGER, 1099), 0);
    assert_eq!(settle(&mut log, &EAGER, 1100), 1);
    assert_eq!(stored_records(&log), "2:b=1 3:z=1 4:y=1");
}

#[test]
fn pinned_batches_and_the_last_one_stay_even_when_empty() {
    let mut log = log_of(&MemoryDisk::default(), &["a=1", "a=2 a=3", "a=4", "a"]);
    let policy = CompactionPolicy { max_lag_ms: 1, ..EAGER };
    for now in [1000, 1100] {
        assert!(pass(&mut log, &policy, 5, &[2], now));
    }
    let headers = stored_headers(&log);
    let left: Vec<_> =
        headers.iter().map(|it| (it.base_offset, it.last_offset(), it.record_count)).collect();
    assert_eq!(left, [(1, 2, 0), (4, 4, 0)]);
    assert_eq!(settle(&mut log, &policy, 9000), 0);
}

#[test]
fn emptied_batches_do_not_mislead_a_search_by_time() {
    let mut log = open(&MemoryDisk::default());
    for (timestamp, records) in [(90, "a=1"), (80, "a=2"), (50, "a=3"), (10, "z=1")] {
        put(&mut log, timestamp, records);
    }
    assert!(pass(&mut log, &EAGER, 4, &[0, 1], 0));
    assert_eq!(log.search_time(40, 0..4).run().unwrap().map(|found| found.offset), Some(2));
    assert_eq!(log.max_timestamp(), Some(50));
}

#[test]
fn a_table_too_small_for_the_keys_reaches_the_same_end_in_several_passes() {
    for seed in 0..20 {
        let (disk, mut rng) = (MemoryDisk::default(), Rng::with_seed(seed));
        let policy = CompactionPolicy {
            segments: SegmentPolicy { max_bytes: rng.u32(1..600), ..SMALL },
            memory_bytes: rng.usize(..200),
            delete_retention_ms: 0,
            ..EAGER
        };
        let (mut log, mut newest) = (open(&disk), BTreeMap::new());
        for _ in 0..25 {
            let records: Vec<_> = (log.end_offset()..log.end_offset() + rng.i64(1..8))
                .map(|offset| {
                    let (key, is_value) = (rng.char('a'..='p'), rng.u8(..3) > 0);
                    let record = if is_value { format!("{key}={offset}") } else { key.into() };
                    newest.insert(key, is_value.then(|| (offset, format!("{offset}:{record}"))));
                    record
                })
                .collect();
            put(&mut log, 0, &records.join(" "));
        }
        let end = log.end_offset();
        put(&mut log, 0, "z=1");
        assert!(settle(&mut log, &policy, 0) > 2, "seed {seed}");
        checkpoint(&mut log);

        let mut values: BTreeMap<_, _> = newest.into_values().flatten().collect();
        values.insert(end, format!("{end}:z=1"));
        let mut log = open(&disk.after_kill());
        assert_eq!(stored_records(&log), Vec::from_iter(values.into_values()).join(" "));
        assert_eq!(settle(&mut log, &policy, 9000), 0, "seed {seed}");
    }
}

#[test]
fn a_pass_that_is_asked_to_stop_even_once_loses_nothing_and_leaves_nothing() {
    for stop_at in 0..12 {
        let disk = MemoryDisk::default();
        let mut log = log_of(&disk, &["a=1 b=1", "c=1 a=2", "z=1"]);
        let asked = Cell::new(0);
        let should_stop = || asked.replace(asked.get() + 1) == stop_at;
        let mut pass = log.begin_compaction(&EAGER, 5, Default::default, 0).unwrap();
        while let Some(rewritten) = pass.step(&should_stop).unwrap() {
            assert!(log.install(rewritten));
        }
        checkpoint(&mut log);
        assert!(stored_records(&log).ends_with("1:b=1 2:c=1 3:a=2 4:z=1"), "stopped at {stop_at}");
        assert_eq!(segment_names(&disk).len(), 3);
    }
}

#[test]
fn a_rewrite_of_what_retention_has_taken_is_dropped() {
    let disk = MemoryDisk::default();
    let mut log = log_of(&disk, &["a=1", "b=1", "z=1"]);
    let mut pass = log.begin_compaction(&EAGER, 3, Default::default, 0).unwrap();
    let rewritten = pass.step(&|| false).unwrap().unwrap();
    log.advance_start(1);
    assert!(!log.install(rewritten));
    checkpoint(&mut log);
    assert_eq!((stored_records(&log).as_str(), segment_names(&disk).len()), ("1:b=1 2:z=1", 2));
}

#[test]
fn a_log_that_was_never_synced_opens_after_losing_power_in_a_pass() {
    let disk = MemoryDisk::default();
    let mut log = log_of(&disk, &["a=1", "a=2", "z=1"]);
    assert!(pass(&mut log, &EAGER, 3, &[], 0));
    for seed in 0..50 {
        let log = open(&disk.after_power_loss(&mut Rng::with_seed(seed), 0.5));
        assert!("0:a=1 1:a=2 2:z=1".starts_with(&stored_records(&log)));
    }
}

fn segment_names(disk: &MemoryDisk) -> Vec<String> {
    let names = disk.list(Path::new(NAME)).unwrap();
    names.into_iter().filter(|name| name.ends_with(".log")).collect()
}
