//! What a cut leaves, and what becomes of the work that was begun before it.

use moldau_log::disk::{Access, MemoryDisk, OsDisk};
use moldau_log::{CompactionPolicy, Log, LogError, ReadLimits, SegmentPolicy, Storage};

use crate::fixture::{
    EAGER, SMALL, append_keys, batch, batches_in, checkpoint, compact, headers_of, in_memory, open,
    recover, state_at, stored_bytes, stored_records, sync, synced_part, write,
};

fn log_of(batches: &str) -> (MemoryDisk, Log) {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_keys(&mut log, 0, batches);
    (disk, log)
}

#[test]
fn a_cut_takes_whole_batches_and_their_epochs() {
    // The offset; then the start, the end and the last epoch.
    let cases = [
        (9, (2, 7, 3)),
        (6, (2, 6, 2)),
        (5, (2, 4, 1)),
        (4, (2, 4, 1)),
        (3, (2, 3, 1)),
        (2, (1, 1, -1)),
        (0, (0, 0, -1)),
    ];
    for (offset, expected) in cases {
        let (disk, mut log) = log_of("a");
        append_keys(&mut log, 1, "bc d");
        append_keys(&mut log, 2, "ef");
        append_keys(&mut log, 3, "g");
        log.advance_start(2);
        checkpoint(&mut log);
        log.truncate(offset, state_at).unwrap();
        let (reopened, _, replayed) = recover(&in_memory(&synced_part(&disk))).unwrap();
        assert_eq!(replayed.state, if offset < 7 { state_at(expected.1) } else { b"state".into() });
        assert_eq!(stored_bytes(&reopened), stored_bytes(&log));
        for log in [log, reopened] {
            assert_eq!((log.start_offset(), log.end_offset(), log.last_epoch()), expected);
            assert_eq!(log.synced_offset(), log.end_offset());
        }
    }
}

#[test]
fn a_reset_needs_no_directory_and_refuses_a_negative_offset() {
    let root = tempfile::TempDir::new().unwrap();
    let open = || recover(&Storage::new(OsDisk, root.path().into(), 10)).unwrap().0;
    let mut log = open();
    let refusal = log.reset(-1, |_| unreachable!()).unwrap_err();
    assert!(refusal.to_string().contains("negative offset -1"), "{refusal}");
    for offset in [100, 0, 1] {
        log.reset(offset, state_at).unwrap();
        assert_eq!((open().start_offset(), open().end_offset()), (offset, offset));
        append_keys(&mut log, 0, "a b c");
        assert_eq!(stored_bytes(&open()), stored_bytes(&log));
    }
    log.delete().unwrap();
    assert!(matches!(log.reset(5, |_| unreachable!()), Err(LogError::Removed)));
}

#[test]
fn the_index_and_the_times_are_those_of_what_is_left() {
    let large = SegmentPolicy { max_bytes: 1 << 20, index_interval_bytes: 200, ..SMALL };
    for end in 1..60 {
        let disk = MemoryDisk::default();
        let mut log = open(&disk);
        (0..60).for_each(|offset| write(&mut log, &batch(offset, 0, "a"), &large, 0));
        checkpoint(&mut log);
        log.truncate(end, state_at).unwrap();
        let newest = 10 * (end - 1);
        assert_eq!(log.max_timestamp(), Some(newest));
        log.apply_retention(Some(0), None, end, newest);
        assert_eq!(log.start_offset(), 0);
        log.apply_retention(Some(0), None, end, newest + 1);
        assert_eq!(log.start_offset(), end);

        // After a start, the segment that was cut takes batches again, here of another size.
        let mut log = open(&disk.after_kill());
        (0..30).for_each(|number| write(&mut log, &batch(end + 2 * number, 1, "bc"), &large, 0));
        checkpoint(&mut log);
        for offset in 0..end + 60 {
            let first = headers_of(&log.reader(offset..end + 60).unwrap().read(0).unwrap())[0];
            assert!((first.base_offset..first.next_offset()).contains(&offset));
            let found = log.search_time(10 * offset, 0..end + 60).run().unwrap();
            assert_eq!(found.unwrap().offset, offset);
        }
    }
}

#[test]
fn a_compacted_segment_is_cut_in_a_gap_and_compacted_again() {
    let merging = CompactionPolicy { segments: SegmentPolicy { max_bytes: 999, ..SMALL }, ..EAGER };
    let (disk, mut log) = log_of("a b c c c c d");
    compact(&mut log, &merging);
    assert_eq!(stored_records(&log), "0:a=v 1:b=v 5:c=v 6:d=v");
    log.truncate(3, state_at).unwrap();
    assert_eq!((log.end_offset(), log.max_timestamp()), (3, Some(10)));
    assert_eq!(batches_in(&log), [batch(0, 0, "a"), batch(1, 0, "b")].concat());

    append_keys(&mut log, 1, "a e f");
    assert_eq!(stored_records(&open(&disk.after_kill())), "0:a=v 1:b=v 3:a=v 4:e=v 5:f=v");
    compact(&mut log, &merging);
    assert_eq!(stored_records(&log), "1:b=v 3:a=v 4:e=v 5:f=v");
}

#[test]
fn syncs_and_checkpoints_from_before_a_cut_change_nothing() {
    for runs_before in [true, false] {
        let (disk, mut log) = log_of("a b c d e f");
        log.advance_start(2);
        let jobs = (log.begin_sync(), log.begin_checkpoint(Vec::new).unwrap());
        let cut = |log: &mut Log| {
            log.truncate(0, state_at).unwrap();
            append_keys(log, 1, "x y z");
        };
        if !runs_before {
            cut(&mut log);
        }
        let (synced, checkpointed) = (jobs.0.run().unwrap(), jobs.1.run().unwrap());
        if runs_before {
            cut(&mut log);
        }
        log.finish_sync(synced);
        log.finish_checkpoint(checkpointed);
        assert_eq!((log.synced_offset(), log.has_changed_since_checkpoint()), (0, true));

        sync(&mut log);
        let (log, _, replayed) = recover(&in_memory(&synced_part(&disk))).unwrap();
        assert_eq!((&*stored_records(&log), replayed.state), ("0:x=v 1:y=v 2:z=v", state_at(0)));
    }
}

#[test]
fn a_pass_from_before_a_cut_is_not_installed_and_spares_its_namesake() {
    let (disk, mut log) = log_of("a b c d e");
    let mut begin = || log.begin_compaction(&EAGER, i64::MAX, Default::default, 0).unwrap();
    let (mut started, mut waiting) = (begin(), begin());
    let rewritten = started.step(&|| false).unwrap().unwrap();
    log.truncate(0, state_at).unwrap();
    append_keys(&mut log, 1, "x x y");
    assert!(!log.install(rewritten));
    compact(&mut log, &EAGER);
    assert!(started.step(&|| false).unwrap().is_none());
    assert!(waiting.step(&|| false).unwrap().is_none());
    checkpoint(&mut log);
    assert_eq!(stored_records(&open(&synced_part(&disk))), "1:x=v 2:y=v");
}

#[test]
fn readers_from_before_a_cut_never_see_what_came_after_it() {
    let (_, mut log) = log_of("a b");
    let (reader, search) = (log.reader(1..2).unwrap(), log.search_time(10, 0..2));
    let limits = ReadLimits { max_bytes: 999, at_least_one_batch: true };
    let range = reader.locate(limits, Access::Blocking).unwrap();
    log.truncate(1, state_at).unwrap();
    append_keys(&mut log, 1, "x");
    assert!(matches!(reader.read(999), Err(LogError::Removed)));
    assert!(matches!(search.run(), Err(LogError::Removed)));
    assert!(range.file.read_at(range.position, &mut vec![0; range.len], Access::Blocking).is_err());
}
