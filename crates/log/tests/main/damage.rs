//! Scrubbing a log, and repairing it.

use std::io::IoSlice;
use std::ops::Range;
use std::path::{Path, PathBuf};

use moldau_log::disk::{Access, Disk, Fault, MemoryDisk};
use moldau_log::{Log, LogError, Repair};
use moldau_wire::compression::Codec;

use crate::fixture::*;

/// Three segments of two records each: `a` to `c` in epoch 0, and `d` to `f` in epoch 1.
fn six_records() -> (MemoryDisk, Log) {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_keys(&mut log, 0, "a b c");
    append_keys(&mut log, 1, "d e f");
    checkpoint(&mut log);
    (disk, log)
}

fn segment(base_offset: i64) -> PathBuf {
    format!("{NAME}/{base_offset:020}.log").into()
}

fn flip(disk: &MemoryDisk, path: &Path, position: u64, bits: u8) {
    let (file, mut byte) = (disk.open(path).unwrap(), [0]);
    file.read_at(position, &mut byte, Access::Blocking).unwrap();
    file.write_at(position, &mut [IoSlice::new(&[byte[0] ^ bits])]).unwrap();
    file.sync().unwrap();
}

/// The bytes that it has read.
fn scrub(log: &Log) -> Result<u64, LogError> {
    let (mut bytes, mut offset) = (0, 0);
    while let Some(mut scrub) = log.begin_scrub(offset) {
        while !scrub.is_done() {
            bytes += scrub.step(1)?;
        }
        offset = scrub.end_offset();
    }
    Ok(bytes)
}

#[track_caller]
fn damaged_file(error: LogError) -> PathBuf {
    let LogError::Damaged { path, .. } = error else { panic!("not damage: {error}") };
    path
}

/// Returns the offsets that the plan said would be lost.
fn try_repair(disk: &MemoryDisk) -> Result<Vec<i64>, LogError> {
    let repair = Repair::plan(&in_memory(disk), NAME, TOPIC_ID, &mut Replayed::default())?;
    let lost = repair.losses().iter().flat_map(|loss| loss.offsets.clone()).collect();
    repair.carry_out(b"repaired".to_vec(), &SMALL, 0).map(|_| lost)
}

/// Requires that the repair names these offsets, and that all others are there afterwards.
#[track_caller]
fn assert_repair_loses(disk: &MemoryDisk, lost: Range<i64>) {
    assert_eq!(try_repair(disk).unwrap(), Vec::from_iter(lost.clone()));
    let (mut log, _, replayed) = recover(&in_memory(&synced_part(disk))).unwrap();
    assert_eq!(replayed.state, b"repaired");
    scrub(&log).unwrap();
    assert_eq!(stored_records(&log), records_but(lost));
    assert_eq!((log.epochs().end_of(0, 6), log.end_offset()), (Some((0, 3)), 6));
    append_keys(&mut log, 1, "g");
    assert!(stored_records(&log).ends_with("6:g=v"));
}

fn records_but(lost: Range<i64>) -> String {
    let kept = (0..).zip('a'..='f').filter(|(offset, _)| !lost.contains(offset));
    Vec::from_iter(kept.map(|(offset, key)| format!("{offset}:{key}=v"))).join(" ")
}

#[test]
fn damage_to_any_byte_is_found_and_costs_one_batch() {
    // A batch's leader epoch has no checksum.
    let checked = (0..BATCH_BYTES).filter(|byte| !(12..16).contains(byte));
    for (offset, byte) in checked.flat_map(|byte| (0..6).map(move |offset| (offset, byte))) {
        let (disk, log) = six_records();
        assert_eq!(scrub(&log).unwrap(), 6 * BATCH_BYTES);
        let path = segment(offset / 2 * 2);
        flip(&disk, &path, offset as u64 % 2 * BATCH_BYTES + byte, 0x10);
        assert_eq!(damaged_file(scrub(&log).unwrap_err()), path, "byte {byte} of {offset}");
        assert_repair_loses(&disk, offset..offset + 1);
    }
}

#[test]
fn a_missing_segment_leaves_a_batch_for_each_epoch() {
    let (disk, log) = six_records();
    disk.remove_file(&segment(2)).unwrap();
    assert_eq!(damaged_file(scrub(&log).unwrap_err()), segment(2));
    assert_repair_loses(&disk, 2..4);
    let epochs = stored_headers(&open(&disk)).into_iter().map(|header| header.leader_epoch);
    assert_eq!(Vec::from_iter(epochs), [0, 0, 0, 1, 1, 1]);
}

#[test]
fn a_log_that_has_lost_its_end_keeps_its_end_offset() {
    let (disk, log) = six_records();
    disk.open(&segment(4)).unwrap().truncate(BATCH_BYTES + 5).unwrap();
    assert_eq!(damaged_file(scrub(&log).unwrap_err()), segment(4));
    assert_repair_loses(&disk, 5..6);
    assert_eq!(disk.size(Path::new(&format!("stray/{NAME}.{:020}.log", 4))).unwrap(), 75);
}

#[test]
fn a_checkpoint_is_rebuilt_from_the_segments() {
    let (disk, _) = six_records();
    flip(&disk, &Path::new(NAME).join("checkpoint"), 20, 1);
    assert_repair_loses(&disk.after_kill(), 0..0);
    flip(&disk, &segment(0), 2 * BATCH_BYTES - 1, 1);
    assert_repair_loses(&disk, 1..2);
}

#[test]
fn a_checkpoint_with_a_sound_checksum_and_wrong_contents_never_costs_a_log_that_has_opened() {
    let (original, path) = (six_records().0, Path::new(NAME).join("checkpoint"));
    let mut bytes = vec![0; original.size(&path).unwrap() as usize];
    original.open(&path).unwrap().read_at(0, &mut bytes, Access::Blocking).unwrap();
    for (position, bits) in (0..bytes.len() - 4).flat_map(|at| [1, 2, 4, 6, 128].map(|it| (at, it)))
    {
        let (disk, mut forged) = (original.after_kill(), bytes[..bytes.len() - 4].to_vec());
        forged[position] ^= bits;
        forged.extend(moldau_wire::crc32c(&forged).to_be_bytes());
        disk.create(&path).unwrap().write_at(0, &mut [IoSlice::new(&forged)]).unwrap();
        if let Ok((first, ..)) = recover(&in_memory(&disk)) {
            let second = recover(&in_memory(&disk)).map(|it| (it.0.end_offset(), it.1.bytes_cut));
            assert_eq!(second.ok(), Some((first.end_offset(), 0)), "{bits} at {position}");
        }
    }
}

#[test]
fn a_compacted_log_is_rebuilt_without_what_compaction_had_yet_to_remove() {
    for is_installed in [false, true] {
        let disk = MemoryDisk::default();
        let mut log = open(&disk);
        append_keys(&mut log, 0, "a a b a c");
        checkpoint(&mut log);
        compact(&mut log, &EAGER);
        if is_installed {
            checkpoint(&mut log);
        }
        disk.remove_file(&Path::new(NAME).join("checkpoint")).unwrap();
        assert_eq!(try_repair(&disk).unwrap(), [0; 0]);
        let records = stored_records(&open(&disk));
        assert_eq!(records.strip_prefix("0:a=v 1:a=v ").unwrap_or(&records), "2:b=v 3:a=v 4:c=v");
    }
}

#[test]
fn a_batch_inside_a_damaged_record_is_not_taken_for_one() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    let mut outer = builder_at(0);
    outer.push(0, Some(b"outer"), Some(&batch(0, 0, "x")), &[]);
    write(&mut log, &outer.finish(Codec::None), &SMALL, 0);
    append_keys(&mut log, 0, "b");
    checkpoint(&mut log);
    flip(&disk, &segment(0), 30, 1);
    assert_eq!(try_repair(&disk).unwrap(), [0]);
    assert_eq!(stored_records(&open(&disk)), "1:b=v");
}

#[test]
fn a_marked_log_opens_only_once_it_is_sound() {
    let (disk, _) = six_records();
    let storage = in_memory(&disk);
    flip(&disk, &segment(2), 69, 1);
    storage.mark_damaged(NAME, &segment(2)).unwrap();
    assert_eq!(damaged_file(recover(&in_memory(&synced_part(&disk))).unwrap_err()), segment(2));

    let repaired = disk.after_kill();
    try_repair(&repaired).unwrap();
    assert!(in_memory(&repaired).was_repaired(NAME) && !storage.was_repaired(NAME));
    // As by putting the file back from a backup.
    flip(&disk, &segment(2), 69, 1);
    assert_eq!(stored_records(&open(&disk)), records_but(0..0));
    assert!(!storage.is_marked_damaged(NAME));
}

#[test]
fn what_is_found_in_a_segment_that_has_left_the_log_does_not_count() {
    let (_, mut log) = six_records();
    let [first, last] = [0, 5].map(|offset| log.begin_scrub(offset).unwrap());
    log.advance_start(2);
    assert_eq!([&first, &last].map(|it| log.still_has(it)), [false, true]);
    log.truncate(5, state_at).unwrap();
    assert!(!log.still_has(&last));
}

#[test]
fn a_repair_that_loses_power_can_be_run_again() {
    for operation in 0.. {
        let (disk, _) = six_records();
        flip(&disk, &segment(2), 69, 1);
        in_memory(&disk).mark_damaged(NAME, &segment(2)).unwrap();
        disk.fail_at(disk.operations() + operation, Fault::Crash);
        if try_repair(&disk).is_ok() {
            return assert!(operation > 10);
        }
        for survival in [0.0, 0.5, 1.0] {
            let disk = disk.after_power_loss(&mut fastrand::Rng::with_seed(operation), survival);
            try_repair(&disk).unwrap();
            assert_eq!(stored_records(&open(&disk)), records_but(2..3), "at {operation}");
        }
    }
}
