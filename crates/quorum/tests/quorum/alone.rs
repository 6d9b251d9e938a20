//! A quorum of one, and its files.

use std::fs;
use std::path::PathBuf;

use bytes::Bytes;
use moldau_quorum::{Leadership, MAX_RECORD_BYTES, OpenError, Options, ProposeError, Quorum};
use tempfile::TempDir;

use crate::harness::{Net, Node};

struct Disk {
    options: Options,
    _root: TempDir,
}

impl Disk {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self { options: Options::new(root.path().join("data/metadata"), 1), _root: root }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.options.dir.join(file)
    }

    fn log(&self) -> Vec<u8> {
        fs::read(self.path("log")).unwrap()
    }

    async fn open(&self) -> Result<Node, OpenError> {
        let node = Node::open(self.options.clone(), &Net::default()).await?;
        if node.quorum.is_blank() {
            node.quorum.found(vec![node.member()]).await?;
        }
        let mut seen = node.quorum.leadership();
        while seen.leader.is_none() {
            tokio::select! {
                now = node.quorum.leader_change(seen) => seen = now,
                why = node.quorum.stopped() => return Err(OpenError::Failed(why.to_string())),
            }
        }
        Ok(node)
    }

    async fn refusal(&self) -> OpenError {
        self.open().await.err().expect("it should not open")
    }

    /// One whole run of a node: returns the text that it found.
    async fn run(&self, records: &[&str]) -> String {
        let node = self.open().await.unwrap();
        let found = node.text();
        for record in records {
            node.write(record).await.unwrap();
        }
        node.quorum.close().await.unwrap();
        found
    }
}

/// The clock is paused, and moves only when the runtime has nothing to do but wait for a timer.
#[tokio::test(start_paused = true)]
async fn opening_waits_for_no_election_timeout() {
    let (disk, start) = (Disk::new(), tokio::time::Instant::now());
    disk.run(&["a"]).await;
    assert_eq!(disk.run(&[]).await, "a");
    // openraft spaces reports of finished writes a microsecond apart, which rounds up to a tick.
    assert!(start.elapsed().as_millis() < 20, "{:?}", start.elapsed());
}

#[tokio::test]
async fn records_are_applied_in_order_and_again_after_reopening() {
    let disk = Disk::new();
    let node = disk.open().await.unwrap();
    let first = node.quorum.leadership();
    let id = node.quorum.id();
    assert_eq!(first.leader, Some(1));
    let (a, b) = tokio::join!(node.write("a"), node.write("b"));
    assert!(a.unwrap() < b.unwrap());
    assert_eq!(node.text(), "ab");
    node.quorum.close().await.unwrap();

    let node = disk.open().await.unwrap();
    assert_eq!(node.quorum.id(), id);
    assert!(node.quorum.leadership().epoch > first.epoch);
    assert_eq!(node.text(), "ab");
}

#[tokio::test]
async fn a_stale_or_oversized_proposal_is_refused() {
    let disk = Disk::new();
    disk.run(&[]).await;
    let node = disk.open().await.unwrap();
    let epoch = node.quorum.leadership().epoch;
    assert_eq!(node.quorum.propose(epoch - 1, "a".into()).await, Err(ProposeError::NotLeader));
    let huge = Bytes::from(vec![0; MAX_RECORD_BYTES + 1]);
    let refused = node.quorum.propose(epoch, huge).await;
    assert_eq!(refused, Err(ProposeError::TooLarge(MAX_RECORD_BYTES + 1)));
    node.write("b").await.unwrap();
    assert_eq!(node.text(), "b");
}

#[tokio::test]
async fn closing_ends_the_leadership() {
    let disk = Disk::new();
    let node = disk.open().await.unwrap();
    let seen = node.quorum.leadership();
    let (now, closed) = tokio::join!(node.quorum.leader_change(seen), node.quorum.close());
    closed.unwrap();
    assert_eq!(now, Leadership { leader: None, ..seen });
    assert!(matches!(node.write("a").await, Err(ProposeError::Stopped(_))));
}

#[tokio::test]
async fn a_record_that_cannot_be_applied_stops_the_quorum_and_says_why() {
    let disk = Disk::new();
    let node = disk.open().await.unwrap();
    assert!(node.write("poison").await.unwrap_err().to_string().contains("it is poison"));
    assert!(node.quorum.stopped().await.to_string().contains("it is poison"));
    assert!(disk.refusal().await.to_string().contains("it is poison"));
}

#[tokio::test]
async fn a_crash_at_any_byte_of_the_log_keeps_the_acknowledged_records() {
    let disk = Disk::new();
    let node = disk.open().await.unwrap();
    node.write("a").await.unwrap();
    let acknowledged = disk.log().len();
    node.write("b").await.unwrap();
    let whole = disk.log();
    node.quorum.close().await.unwrap();

    for len in acknowledged..=whole.len() {
        fs::write(disk.path("log"), &whole[..len]).unwrap();
        let survivors = if len == whole.len() { "ab" } else { "a" };
        assert_eq!(disk.run(&["c"]).await, survivors, "cut at {len}");
        assert_eq!(disk.run(&[]).await, format!("{survivors}c"), "cut at {len}");
    }
}

#[tokio::test]
async fn a_crash_while_founding_is_finished_by_the_next_start() {
    let disk = Disk::new();
    disk.run(&[]).await;
    let whole = disk.log();
    // The first frame arrives by rename, so no crash leaves less of it.
    let first_frame_end = 22 + u32::from_be_bytes(whole[10..14].try_into().unwrap()) as usize;
    for len in (first_frame_end..whole.len()).step_by(11) {
        fs::write(disk.path("log"), &whole[..len]).unwrap();
        disk.run(&["a"]).await;
        assert_eq!(disk.run(&[]).await, "a", "cut at {len}");
    }
}

#[tokio::test]
async fn damage_is_reported_and_left_alone_even_in_the_last_record() {
    for victim in ["early", "final"] {
        let disk = Disk::new();
        disk.run(&["early", "final"]).await;
        let mut log = disk.log();
        let at = log.windows(5).position(|bytes| bytes == victim.as_bytes()).unwrap();
        log[at] ^= 1;
        fs::write(disk.path("log"), &log).unwrap();
        assert!(matches!(disk.refusal().await, OpenError::Damaged { .. }));
        assert_eq!(disk.log(), log);
    }
}

#[tokio::test]
async fn another_identity_or_format_is_refused() {
    let mut disk = Disk::new();
    disk.run(&[]).await;
    disk.options.node_id = 2;
    assert!(matches!(disk.refusal().await, OpenError::WrongOwner { opener: 2, .. }));
    let mut log = disk.log();
    log[9] = 1;
    fs::write(disk.path("log"), log).unwrap();
    assert!(matches!(disk.refusal().await, OpenError::UnknownVersion { version: 1, .. }));
}

#[tokio::test]
async fn snapshots_bound_the_log_by_entries_and_by_bytes() {
    let record = "x".repeat(1000);
    for (entries, bytes) in [(5, u64::MAX), (u64::MAX, 5000)] {
        let mut disk = Disk::new();
        disk.options.snapshot_after_entries = entries;
        disk.options.snapshot_after_bytes = bytes;
        disk.run(&[record.as_str(); 200]).await;
        // Well over the limit, because writes go on while a snapshot is saved.
        assert!(disk.log().len() < 100_000, "{} bytes", disk.log().len());
        assert_eq!(disk.run(&[]).await, record.repeat(200));
    }
}

#[tokio::test]
async fn a_lost_or_damaged_file_is_not_taken_for_a_blank_start() {
    let mut disk = Disk::new();
    disk.options.snapshot_after_entries = 5;
    disk.run(&["a"; 100]).await;
    for file in ["log", "snapshot"].map(|name| disk.path(name)) {
        let contents = fs::read(&file).unwrap();
        fs::remove_file(&file).unwrap();
        assert!(matches!(disk.refusal().await, OpenError::Damaged { .. }));
        fs::write(&file, &contents[..30]).unwrap();
        assert!(matches!(disk.refusal().await, OpenError::Damaged { .. }));
        fs::write(&file, contents).unwrap();
    }
    assert_eq!(disk.run(&[]).await, "a".repeat(100));
}
