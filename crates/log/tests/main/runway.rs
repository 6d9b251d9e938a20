//! The zeros ahead of a log that is synced in small steps.

use std::path::Path;

use fastrand::Rng;
use moldau_log::disk::{Disk, MemoryDisk};
use moldau_log::{Log, Repair, SegmentPolicy};

use crate::fixture::{
    NAME, Replayed, SMALL, TOPIC_ID, batch, checkpoint, in_memory, open, recover, state_at,
    stored_bytes, sync, synced_part, write,
};

const ROOMY: SegmentPolicy =
    SegmentPolicy { max_bytes: 30_000, index_interval_bytes: 4096, ..SMALL };

fn append(log: &mut Log, records: usize) {
    write(log, &batch(log.end_offset(), 0, &"k".repeat(records)), &ROOMY, 0);
}

fn append_and_sync(log: &mut Log, times: usize) {
    for _ in 0..times {
        append(log, 40);
        log.lay_runway();
        sync(log);
    }
}

/// What the segments' files hold beside the log's batches.
fn zeros(disk: &MemoryDisk, log: &Log) -> u64 {
    let files = disk.list(Path::new(NAME)).unwrap().into_iter().filter(|it| it.ends_with(".log"));
    files.map(|it| disk.size(&Path::new(NAME).join(it)).unwrap()).sum::<u64>() - log.size()
}

#[test]
fn only_a_busy_log_has_a_runway_and_none_outlasts_a_checkpoint() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_and_sync(&mut log, 10);
    assert_eq!(zeros(&disk, &log), 0);

    // Past the end of the first segment.
    append_and_sync(&mut log, 90);
    assert!((1..log.size()).contains(&zeros(&disk, &log)));
    checkpoint(&mut log);
    log.lay_runway();
    assert_eq!((zeros(&disk, &log), zeros(&synced_part(&disk), &log)), (0, 0));
}

#[test]
fn none_outlasts_a_cut() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_and_sync(&mut log, 100);
    log.truncate(log.end_offset() - 1, state_at).unwrap();
    assert_eq!(zeros(&synced_part(&disk), &log), 0);
}

#[test]
fn after_a_crash_it_is_no_torn_tail_and_a_repair_loses_no_record() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_and_sync(&mut log, 30);
    assert!(zeros(&disk, &log) > 0);

    let left = synced_part(&disk);
    let repair = Repair::plan(&in_memory(&left), NAME, TOPIC_ID, &mut Replayed::default()).unwrap();
    assert!(repair.losses().iter().all(|it| it.offsets.is_empty()));
    repair.carry_out(Vec::new(), &ROOMY, 0).unwrap();
    assert!(stored_bytes(&open(&left)) == stored_bytes(&log));

    let left = synced_part(&disk);
    let (again, recovery, _) = recover(&in_memory(&left)).unwrap();
    assert_eq!((recovery.bytes_cut, zeros(&left, &again)), (0, 0));
    assert!(stored_bytes(&again) == stored_bytes(&log));
}

#[test]
fn a_loss_of_power_keeps_all_that_was_synced_and_invents_nothing() {
    for seed in 0..20 {
        let (mut random, mut disk) = (Rng::with_seed(seed), MemoryDisk::default());
        let mut log = open(&disk);
        for _ in 0..3 {
            append_and_sync(&mut log, random.usize(20..80));
            let synced = log.size() as usize;
            (0..random.u8(..5)).for_each(|_| append(&mut log, random.usize(1..200)));
            log.lay_runway();
            let _unfinished = random.bool().then(|| log.begin_checkpoint(Vec::new));
            let written = stored_bytes(&log);

            let survival = [0.0, 0.5, 0.98][random.usize(..3)];
            disk = disk.after_power_loss(&mut random, survival);
            log = open(&disk);
            let found = stored_bytes(&log);
            assert!(found.len() >= synced && written.starts_with(&found), "seed {seed}");
            assert_eq!(zeros(&disk, &log), 0, "seed {seed}");
        }
    }
}
