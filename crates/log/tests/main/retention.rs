use std::path::Path;

use moldau_log::SegmentPolicy;
use moldau_log::disk::{Disk, MemoryDisk};

use crate::fixture::{
    BATCH_BYTES, NAME, SMALL, append_at, checkpoint, open, single_record, stored_records, write,
};

fn segment_count(disk: &MemoryDisk) -> usize {
    disk.list(Path::new(NAME)).unwrap().iter().filter(|name| name.ends_with(".log")).count()
}

#[test]
fn age_is_the_largest_timestamp_and_the_first_survivor_shields_the_rest() {
    let mut log = open(&MemoryDisk::default());
    append_at(&mut log, [20, 10, 50, 10, 10, 10, 60]);
    let starts = [120, 121, 150, 151].map(|now| {
        log.apply_retention(Some(100), None, 7, now);
        log.start_offset()
    });
    assert_eq!(starts, [0, 2, 2, 6]);
}

#[test]
fn records_without_timestamps_age_from_their_arrival() {
    let mut log = open(&MemoryDisk::default());
    write(&mut log, &single_record(0, -1), &SMALL, 1000);
    let starts = [1100, 1101].map(|now| {
        log.apply_retention(Some(100), None, 1, now);
        log.start_offset()
    });
    assert_eq!(starts, [0, 1]);
}

#[test]
fn size_never_falls_below_the_limit() {
    let mut log = open(&MemoryDisk::default());
    append_at(&mut log, 0..7);
    let starts = [5 * BATCH_BYTES + 1, 5 * BATCH_BYTES, 1].map(|max_bytes| {
        log.apply_retention(None, Some(max_bytes), 7, 0);
        log.start_offset()
    });
    assert_eq!(starts, [0, 2, 6]);
}

#[test]
fn nothing_goes_at_or_beyond_the_high_watermark() {
    let mut log = open(&MemoryDisk::default());
    append_at(&mut log, 0..7);
    log.apply_retention(Some(0), Some(0), 3, 1000);
    assert_eq!(log.start_offset(), 2);
}

#[test]
fn the_active_segment_expires_too_and_files_go_with_the_checkpoint() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_at(&mut log, 0..3);
    log.apply_retention(Some(0), None, 3, 1000);
    assert_eq!(segment_count(&disk), 2);
    checkpoint(&mut log);
    assert_eq!(segment_count(&disk), 0);

    let mut log = open(&disk);
    assert_eq!((log.start_offset(), log.end_offset()), (3, 3));
    log.apply_retention(Some(0), None, 3, 1000);
    assert!(!log.has_changed_since_checkpoint(), "an idle log writes nothing");
    append_at(&mut log, [0]);
    assert_eq!(stored_records(&open(&disk)), "3:k=v");
}

#[test]
fn a_segment_rolls_by_the_timestamps_of_its_records_not_the_clock() {
    let (disk, policy) =
        (MemoryDisk::default(), SegmentPolicy { max_bytes: 1 << 20, max_ms: 100, ..SMALL });
    let mut log = open(&disk);
    let counts = [(500, 0), (600, 9000), (0, 9000), (601, 0)].map(|(timestamp, now)| {
        let batch = single_record(log.end_offset(), timestamp);
        write(&mut log, &batch, &policy, now);
        segment_count(&disk)
    });
    assert_eq!(counts, [1, 1, 1, 2]);
}
