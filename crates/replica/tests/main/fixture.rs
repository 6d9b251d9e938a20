use std::path::PathBuf;
use std::sync::Arc;

use moldau_config::{CleanupPolicy, TopicConfig};
use moldau_log::disk::MemoryDisk;
use moldau_log::{LogError, Storage};
use moldau_metadata::{Image, Partition};
use moldau_replica::{Appended, Assignment, CheckedBatch, Identity, Replica};
use moldau_wire::batch::{Batch, BatchBuilder, BatchHeader};
use moldau_wire::{ErrorCode, Uuid};

pub(crate) const NOW: i64 = 1_700_000_000_000;
pub(crate) const MAX_LAG_MS: i64 = 30_000;
pub(crate) const COMPACT: CleanupPolicy = CleanupPolicy { compact: true, delete: false };

/// It keeps few files open, so that they are often opened again.
pub(crate) fn storage(disk: &MemoryDisk) -> Arc<Storage> {
    Storage::new(disk.clone(), PathBuf::new(), 3)
}

pub(crate) fn open_on(
    node_id: i32,
    storage: &Arc<Storage>,
    topic_id: u128,
    assignment: Assignment<'_>,
) -> Result<Replica, LogError> {
    let identity =
        Identity { topic: "orders", topic_id: Uuid::from_u128(topic_id), index: 0, node_id };
    let (mut replica, _) = Replica::open(storage, identity, assignment, NOW)?;
    // Taking a role is a change like any other, and would wake the test's first waiters.
    assert_eq!(replica.take_woken().count(), 0);
    Ok(replica)
}

/// For node 1, as the partition's only replica.
fn with_sole_assignment<T>(config: TopicConfig, take: impl FnOnce(Assignment<'_>) -> T) -> T {
    let state =
        Partition { replicas: [1].into(), isr: [1].into(), leader: 1, ..Partition::default() };
    let (config, image) = (Arc::new(config), Image::default());
    take(Assignment { config: &config, state: &state, image: &image, max_lag_ms: MAX_LAG_MS })
}

pub(crate) fn reconfigure(replica: &mut Replica, config: TopicConfig) {
    with_sole_assignment(config, |assignment| replica.update(assignment, NOW));
}

pub(crate) fn open_topic(
    storage: &Arc<Storage>,
    topic_id: u128,
    config: TopicConfig,
) -> Result<Replica, LogError> {
    with_sole_assignment(config, |assignment| open_on(1, storage, topic_id, assignment))
}

pub(crate) fn open(disk: &MemoryDisk, config: TopicConfig) -> Replica {
    open_topic(&storage(disk), 1, config).unwrap()
}

pub(crate) fn fresh(config: TopicConfig) -> Replica {
    open(&MemoryDisk::default(), config)
}

/// Appends `count` records that all have one key.
pub(crate) fn send(
    replica: &mut Replica,
    mut builder: BatchBuilder,
    count: usize,
) -> Result<Appended, ErrorCode> {
    (0..count).for_each(|_| builder.push(NOW, Some(b"key"), Some(b"value"), &[]));
    replica.append(&CheckedBatch::own(builder), NOW).map_err(|rejection| rejection.code)
}

pub(crate) fn append(replica: &mut Replica, count: usize) {
    send(replica, BatchBuilder::default(), count).unwrap();
}

pub(crate) fn sync(replica: &mut Replica) {
    let outcome = replica.begin_sync().run();
    replica.finish_sync(outcome);
}

pub(crate) fn checkpoint(replica: &mut Replica) {
    if let Some(job) = replica.begin_checkpoint().unwrap() {
        replica.finish_checkpoint(job.run()).unwrap();
    }
}

/// The log from its start to its end, committed or not.
pub(crate) fn stored_bytes(replica: &Replica) -> Vec<u8> {
    let log = replica.log();
    let (mut bytes, mut next) = (Vec::new(), log.start_offset());
    while let Some(reader) = log.reader(next..log.end_offset()) {
        let read = reader.read(1 << 20).unwrap();
        next = Batch::all(&read).last().unwrap().unwrap().header.next_offset();
        bytes.extend(read);
    }
    assert_eq!(next, log.end_offset(), "a reader must reach the end of the log");
    bytes
}

pub(crate) fn stored_headers(replica: &Replica) -> Vec<BatchHeader> {
    Batch::all(&stored_bytes(replica)).map(|batch| batch.unwrap().header).collect()
}
