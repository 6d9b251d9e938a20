//! Opening real files that a crash, or something worse, has left.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use moldau_log::disk::OsDisk;
use moldau_log::{Log, LogError, Recovery, Storage};
use moldau_wire::{Uuid, crc32c};
use tempfile::TempDir;

use crate::fixture::{
    BATCH_BYTES, NAME, Replayed, SMALL, TOPIC_ID, append_at, checkpoint, recover, single_record,
    stored_bytes,
};

struct Files(TempDir);

impl Files {
    /// A log of so many batches before its checkpoint, and after it.
    fn with(checkpointed: i64, later: i64) -> Self {
        let files = Self(TempDir::new().unwrap());
        let mut log = files.open().unwrap().0;
        append_at(&mut log, 0..checkpointed);
        checkpoint(&mut log);
        append_at(&mut log, checkpointed..checkpointed + later);
        files
    }

    fn open(&self) -> Result<(Log, Recovery, Replayed), LogError> {
        recover(&Storage::new(OsDisk, self.0.path().to_owned(), 100))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(NAME).join(name)
    }

    fn edit(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path(name)).unwrap();
        edit(&mut bytes);
        fs::write(self.path(name), bytes).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// The error that opening gives, having changed nothing.
    fn refusal(&self) -> String {
        let before = contents(&self.path(""));
        let error = self.open().unwrap_err();
        assert_eq!(contents(&self.path("")), before);
        error.to_string()
    }
}

fn contents(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())
    };
    fs::read_dir(directory).unwrap().map(Result::unwrap).map(read).collect()
}

fn segment(base_offset: i64) -> String {
    format!("{base_offset:020}.log")
}

fn batches(count: i64) -> Vec<u8> {
    (0..count).flat_map(|offset| single_record(offset, offset)).collect()
}

#[test]
fn only_what_follows_the_checkpoint_is_reread() {
    let files = Files::with(5, 3);
    let (mut log, recovery, replayed) = files.open().unwrap();
    assert_eq!(recovery, Recovery { bytes_reread: 3 * BATCH_BYTES, bytes_cut: 0 });
    assert_eq!(replayed, Replayed { state: b"state".to_vec(), offsets: vec![5, 6, 7] });
    assert_eq!((log.synced_offset(), stored_bytes(&log)), (5, batches(8)));

    checkpoint(&mut log);
    files.edit(&segment(0), |bytes| bytes.fill(0xff));
    let (log, recovery, _) = files.open().unwrap();
    assert_eq!(recovery, Recovery::default());
    assert!(matches!(log.reader(0..8).unwrap().read(1000), Err(LogError::Damaged { .. })));
}

#[test]
fn garbage_at_the_end_is_cut_time_after_time() {
    let (files, mut rng) = (Files::with(1, 0), Rng::with_seed(0));
    for end in 1..20 {
        let next = single_record(end, end);
        let garbage = match end % 5 {
            0 => vec![0; 4096],
            1 => (0..rng.usize(1..200)).map(|_| rng.u8(..)).collect(),
            2 => next[..rng.usize(1..next.len())].to_vec(),
            3 => [&next[..next.len() - 1], &[0xff], &single_record(end + 1, 0)].concat(),
            _ => single_record(end - 1, 0),
        };
        files.edit(&segment((end - 1) / 2 * 2), |bytes| bytes.extend(&garbage));
        // Zeros go as well, but are taken for a runway and not for a torn batch.
        let torn = if end % 5 == 0 { 0 } else { garbage.len() as u64 };
        assert_eq!(files.open().unwrap().1.bytes_cut, torn);

        let (mut log, recovery, _) = files.open().unwrap();
        assert_eq!((recovery.bytes_cut, stored_bytes(&log)), (0, batches(end)));
        append_at(&mut log, [end]);
        if end % 3 == 0 {
            checkpoint(&mut log);
        }
    }
}

#[test]
fn a_tear_takes_the_segments_after_it_too() {
    let files = Files::with(3, 5);
    files.edit(&segment(2), |bytes| _ = bytes.pop());
    let (mut log, recovery, _) = files.open().unwrap();
    assert_eq!((log.end_offset(), recovery.bytes_cut), (3, 5 * BATCH_BYTES - 1));
    append_at(&mut log, [3]);
    assert_eq!(stored_bytes(&files.open().unwrap().0), batches(4));
}

#[test]
fn damage_before_the_checkpoint_is_reported_and_nothing_is_cut() {
    type Harm = fn(&Files);
    let cases: [(Harm, &str); 7] = [
        (
            |files| files.edit(&segment(2), |bytes| _ = bytes.pop()),
            "139 bytes, but 140 were synced",
        ),
        (|files| files.edit(&segment(4), Vec::clear), "0 bytes, but 70 were synced"),
        (|files| files.remove(&segment(2)), "2.log is damaged: it is missing"),
        (|files| files.edit("checkpoint", |bytes| bytes[20] ^= 1), "its checksum is wrong"),
        (|files| files.edit("checkpoint", Vec::clear), "its checksum is wrong"),
        (|files| files.edit("checkpoint", raise_version), "version 2; it needs a newer Moldau"),
        (|files| files.remove(&format!("topic-id.{TOPIC_ID}")), "is damaged: `topic-id."),
    ];
    for (harm, expected) in cases {
        let files = Files::with(5, 2);
        files.edit(&segment(6), |bytes| bytes.push(0));
        harm(&files);
        let refusal = files.refusal();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

fn raise_version(checkpoint: &mut Vec<u8>) {
    checkpoint[7] += 1;
    checkpoint.truncate(checkpoint.len() - 4);
    checkpoint.extend(crc32c(checkpoint).to_be_bytes());
}

#[test]
fn a_trimmed_log_without_its_checkpoint_is_not_taken_for_a_torn_tail() {
    let trimmed = |batches| {
        let files = Files::with(batches, 0);
        let mut log = files.open().unwrap().0;
        log.advance_start(2);
        checkpoint(&mut log);
        files.remove("checkpoint");
        files
    };
    assert!(trimmed(4).refusal().contains("checkpoint is damaged: it is missing"));

    // With no index, it looks just like a new log that lost its first name with the power.
    let files = trimmed(3);
    let before = contents(&files.path(""));
    assert_eq!(files.open().unwrap().0.end_offset(), 0);
    assert_eq!(contents(&files.0.path().join("stray/0")), before);
}

#[test]
fn a_namesake_starts_empty_and_the_trash_frees_the_old_files() {
    let files = Files::with(3, 1);
    let storage = Storage::new(OsDisk, files.0.path().to_owned(), 100);
    assert_eq!(storage.unknown_partitions(|_| false).unwrap(), [(NAME.to_owned(), TOPIC_ID)]);
    let mut replayed = Replayed::default();
    let (log, _) = Log::open(&storage, NAME, Uuid::from_u128(2), &mut replayed, &SMALL, 0).unwrap();
    assert_eq!((log.end_offset(), replayed), (0, Replayed::default()));

    let trash = files.0.path().join("trash");
    assert_eq!(fs::read_dir(&trash).unwrap().count(), 1);
    storage.empty_trash().unwrap();
    assert_eq!(fs::read_dir(&trash).unwrap().count(), 0);
}

/// As happens to `Orders` and `orders` on a file system that ignores case.
#[test]
fn two_topics_never_share_a_directory() {
    let root = TempDir::new().unwrap();
    let storage = Storage::new(OsDisk, root.path().into(), 10);
    let open = |id| Log::open(&storage, NAME, id, &mut Replayed::default(), &SMALL, 0).unwrap().0;
    let (mut first, mut second) = (open(TOPIC_ID), open(Uuid::from_u128(99)));
    append_at(&mut first, [1, 2]);

    let bytes = single_record(0, 3);
    let batch = moldau_wire::batch::Batch::parse(&bytes).unwrap();
    let refusal = second.append(&batch.header, batch.payload(), &SMALL, 0).unwrap_err();
    assert!(refusal.to_string().contains("ignores case"), "{refusal}");
    second.delete().unwrap();
    assert_eq!(open(TOPIC_ID).end_offset(), 2);
}
