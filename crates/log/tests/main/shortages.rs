//! Running out of space and of file descriptors.

use std::path::Path;
use std::sync::Arc;

use moldau_log::disk::{Disk, MemoryDisk};
use moldau_log::{Log, LogError, Storage};
use moldau_wire::batch::Batch;

use crate::fixture::*;

const MIB: u64 = 1 << 20;

/// Of 16 MiB, one of them in reserve.
fn small_disk() -> (MemoryDisk, Arc<Storage>) {
    let disk = MemoryDisk::default();
    disk.set_capacity(Some(16 * MIB));
    let storage = in_memory(&disk);
    storage.tend_space(100 * MIB).unwrap();
    assert_eq!((storage.space().reserved_bytes(), storage.space().is_full()), (MIB, false));
    (disk, storage)
}

/// As another program would.
fn leave_free(disk: &MemoryDisk, bytes: u64) {
    let filler = disk.create(Path::new("filler")).unwrap();
    filler.allocate(disk.capacity(Path::new("")).unwrap().available - bytes).unwrap();
}

fn try_append(log: &mut Log) -> Result<(), LogError> {
    let bytes = single_record(log.end_offset(), 0);
    let batch = Batch::parse(&bytes).unwrap();
    log.append(&batch.header, batch.payload(), &SMALL, 0)
}

#[test]
fn a_disk_is_full_before_it_has_no_room_and_until_it_has_more() {
    let (disk, storage) = small_disk();
    let is_full = [MIB + 1, MIB, MIB + 1, 2 * MIB].map(|free| {
        leave_free(&disk, free);
        storage.tend_space(MIB).unwrap();
        storage.space().is_full()
    });
    assert_eq!(is_full, [false, true, true, false]);
}

#[test]
fn the_reserve_outlasts_a_program_that_takes_all_that_is_freed() {
    let (disk, storage) = small_disk();
    let mut log = recover(&storage).unwrap().0;
    for round in 1..=5 {
        leave_free(&disk, 0);
        append_at(&mut log, [0, 0]);
        leave_free(&disk, 0);
        log.advance_start(2 * round - 1);
        checkpoint(&mut log);
    }
    assert!(storage.space().is_full() && storage.space().has_left(25));
    assert!(!storage.space().has_left(50));
    assert_eq!(stored_records(&open(&synced_part(&disk))), "9:k=v");

    leave_free(&disk, 3 * MIB);
    storage.tend_space(MIB).unwrap();
    assert_eq!((storage.space().reserved_bytes(), storage.space().is_full()), (MIB, false));
}

#[test]
fn a_reserve_serves_the_next_run() {
    let (disk, _) = small_disk();
    leave_free(&disk, 0);
    let storage = in_memory(&disk.after_kill());
    storage.tend_space(MIB).unwrap();
    assert!(storage.space().is_full());
    try_append(&mut recover(&storage).unwrap().0).unwrap();
}

#[test]
fn with_no_reserve_left_a_write_fails_and_leaves_nothing_behind() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_at(&mut log, [0]);
    disk.set_capacity(Some(BATCH_BYTES + 30));
    assert!(try_append(&mut log).unwrap_err().is_shortage());
    assert!(log.begin_checkpoint(Vec::new).unwrap().run().unwrap_err().is_shortage());
    let (reopened, recovery, _) = recover(&in_memory(&disk.after_kill())).unwrap();
    assert_eq!((reopened.end_offset(), recovery.bytes_cut), (1, 0));

    disk.set_capacity(None);
    try_append(&mut log).unwrap();
    checkpoint(&mut log);
    assert_eq!(stored_records(&open(&synced_part(&disk))), "0:k=v 1:k=v");
}

#[test]
fn idle_files_are_closed_when_descriptors_run_out() {
    let disk = MemoryDisk::default();
    disk.set_max_open(Some(1));
    let mut log = open(&disk);
    append_at(&mut log, 0..20);
    checkpoint(&mut log);
    disk.set_max_open(Some(2));
    assert_eq!(stored_headers(&log).len(), 20);

    disk.set_max_open(Some(0));
    assert!(try_append(&mut log).unwrap_err().is_shortage());
    disk.set_max_open(None);
    try_append(&mut log).unwrap();
    sync(&mut log);
    assert_eq!(open(&synced_part(&disk)).end_offset(), 21);
}

#[test]
fn a_cut_that_runs_out_of_space_is_left_to_the_next_opening() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_at(&mut log, 0..4);
    checkpoint(&mut log);
    disk.set_capacity(Some(0));
    assert!(matches!(log.truncate(1, state_at), Err(LogError::Interrupted { .. })));
    disk.set_capacity(None);
    log.abandon();
    let mut log = open(&disk);
    log.truncate(1, state_at).unwrap();
    assert_eq!(stored_records(&log), "0:k=v");
}
