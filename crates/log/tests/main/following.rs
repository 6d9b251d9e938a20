//! Copying another log's batches.

use moldau_log::disk::{Fault, MemoryDisk};
use moldau_log::{CompactionPolicy, Log, LogError, SegmentPolicy};

use crate::fixture::{
    EAGER, SMALL, append_keys, batch, builder_at, checkpoint, compact, headers_of, open,
    stored_bytes, stored_records, sync, synced_part, write,
};

const ROOMY: SegmentPolicy = SegmentPolicy { max_bytes: 300, ..SMALL };

fn copy(log: &mut Log, bytes: &[u8], policy: &SegmentPolicy) -> Result<(), LogError> {
    log.append_batches(&headers_of(bytes), bytes, policy, 0)
}

/// Ten batches with a gap before each.
fn sparse() -> Vec<u8> {
    (1..=10).flat_map(|number| batch(5 * number, number as i32 / 3, "a")).collect()
}

#[test]
fn batches_take_one_write_for_each_segment_and_are_recovered_across_gaps() {
    let by_time = SegmentPolicy { max_bytes: 10_000, max_ms: 200, ..SMALL };
    for (policy, segments) in [(ROOMY, 3), (by_time, 2)] {
        let disk = MemoryDisk::default();
        let mut log = open(&disk);
        copy(&mut log, &sparse(), &policy).unwrap();
        // The directory and its topic id; then each segment is created, and written.
        assert_eq!(disk.operations(), 2 + 2 * segments);
        sync(&mut log);
        for log in [log, open(&synced_part(&disk))] {
            assert_eq!((stored_bytes(&log), log.last_epoch()), (sparse(), 3));
            assert_eq!(log.epochs().end_of(1, 51), Some((1, 30)));
        }
    }
}

#[test]
fn a_failed_copy_leaves_a_prefix_and_can_go_on() {
    for operation in 0..8 {
        let disk = MemoryDisk::default();
        let mut log = open(&disk);
        disk.fail_at(operation, Fault::Once);
        assert!(matches!(copy(&mut log, &sparse(), &ROOMY), Err(LogError::Io { .. })));
        let copied = stored_bytes(&log);
        assert_eq!(stored_bytes(&open(&disk.after_kill())), copied);
        copy(&mut log, sparse().strip_prefix(&*copied).unwrap(), &ROOMY).unwrap();
        assert_eq!(stored_bytes(&open(&disk.after_kill())), sparse());
    }
}

#[test]
fn a_follower_reaches_the_end_of_a_log_that_compaction_has_emptied() {
    let mut leader = open(&MemoryDisk::default());
    append_keys(&mut leader, 0, "a a a a");
    let mut tombstone = builder_at(4);
    tombstone.push(0, Some(b"a"), None, &[]);
    write(&mut leader, &tombstone.finish(moldau_wire::compression::Codec::None), &SMALL, 0);
    for _ in 0..3 {
        compact(&mut leader, &CompactionPolicy { max_lag_ms: 0, delete_retention_ms: 0, ..EAGER });
    }
    assert_eq!(stored_records(&leader), "");

    let disk = MemoryDisk::default();
    let mut follower = open(&disk);
    copy(&mut follower, &stored_bytes(&leader), &SMALL).unwrap();
    assert_eq!((follower.end_offset(), open(&disk.after_kill()).end_offset()), (5, 5));
}

#[test]
fn an_epoch_without_batches_does_not_hide_an_older_one() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    log.begin_epoch(1);
    assert_eq!(log.last_epoch(), -1);
    append_keys(&mut log, 1, "a");
    log.begin_epoch(5);
    assert_eq!(log.last_epoch(), 1);
    checkpoint(&mut log);

    log.forget_empty_epoch();
    append_keys(&mut log, 3, "b");
    log.forget_empty_epoch();
    for log in [log, open(&disk.after_kill())] {
        assert_eq!((log.last_epoch(), log.epochs().end_of(1, 2)), (3, Some((1, 1))));
    }
}

#[test]
fn a_change_of_state_calls_for_a_checkpoint_once_there_is_a_directory() {
    let mut log = open(&MemoryDisk::default());
    log.note_state_change();
    assert!(!log.has_changed_since_checkpoint());
    append_keys(&mut log, 0, "a");
    checkpoint(&mut log);
    log.note_state_change();
    assert!(log.has_changed_since_checkpoint());
}
