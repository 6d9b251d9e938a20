use std::path::PathBuf;
use std::sync::{Arc, Weak};

use moldau_log::disk::{Access, File, MemoryDisk};
use moldau_log::{Log, LogError, ReadLimits, Storage};

use crate::fixture::{Replayed, SMALL, TOPIC_ID, append_at, checkpoint, in_memory, recover};

const LIMITS: ReadLimits = ReadLimits { max_bytes: 0, at_least_one_batch: true };
const MAX_OPEN: usize = 4;

fn logs(count: usize) -> Vec<Log> {
    let storage = Storage::new(MemoryDisk::default(), PathBuf::new(), MAX_OPEN);
    let open = |index| {
        let (name, mut replayed) = (format!("orders-{index}"), Replayed::default());
        let (mut log, _) = Log::open(&storage, &name, TOPIC_ID, &mut replayed, &SMALL, 0).unwrap();
        append_at(&mut log, 0..5);
        checkpoint(&mut log);
        log
    };
    (0..count).map(open).collect()
}

/// The file that holds `offset`, for as long as something else keeps it open.
fn file_of(log: &Log, offset: i64, access: Access) -> Result<Weak<dyn File>, LogError> {
    let range = log.reader(offset..5).unwrap().locate(LIMITS, access)?;
    Ok(Arc::downgrade(&range.file))
}

#[test]
fn all_logs_together_keep_no_more_files_open_than_allowed() {
    let (logs, mut files) = (logs(10), Vec::new());
    for log in logs.iter().cycle().take(30) {
        for offset in [0, 2, 4] {
            files.push(file_of(log, offset, Access::Blocking).unwrap());
            files.retain(|file| file.strong_count() > 0);
            assert!((1..=MAX_OPEN).contains(&files.len()), "{} are open", files.len());
        }
    }
}

#[test]
fn a_read_that_must_not_wait_opens_no_file() {
    let logs = logs(10);
    assert!(matches!(file_of(&logs[0], 0, Access::Cached), Err(LogError::NotCached)));
    file_of(&logs[0], 0, Access::Blocking).unwrap();
    file_of(&logs[0], 0, Access::Cached).unwrap();
}

#[test]
fn deleting_a_log_closes_its_files() {
    let mut log = logs(1).remove(0);
    let file = file_of(&log, 0, Access::Blocking).unwrap();
    assert_eq!(file.strong_count(), 1);
    log.delete().unwrap();
    assert_eq!(file.strong_count(), 0);
}

#[test]
fn a_file_that_goes_unused_is_closed_and_opens_again() {
    let storage = in_memory(&MemoryDisk::default());
    let mut log = recover(&storage).unwrap().0;
    append_at(&mut log, 0..5);
    let files = [0, 4].map(|offset| file_of(&log, offset, Access::Blocking).unwrap());
    for _ in 0..2 {
        file_of(&log, 4, Access::Cached).unwrap();
        storage.close_unused_files();
    }
    assert_eq!(files.map(|it| it.strong_count()), [0, 1]);
    file_of(&log, 0, Access::Blocking).unwrap();
}
