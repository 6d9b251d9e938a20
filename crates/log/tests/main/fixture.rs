use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use moldau_log::disk::MemoryDisk;
use moldau_log::{CompactionPolicy, Log, LogError, Recover, Recovery, SegmentPolicy, Storage};
use moldau_wire::batch::{Batch, BatchBuilder, BatchHeader};
use moldau_wire::compression::{Codec, Decompressor};
use moldau_wire::{DecodeError, Uuid};

pub(crate) const NAME: &str = "orders-0";
pub(crate) const TOPIC_ID: Uuid = Uuid::from_u128(1);
/// Two of the batches of [`append_at`] to a segment, the second with an index entry.
pub(crate) const SMALL: SegmentPolicy =
    SegmentPolicy { max_bytes: 150, max_ms: i64::MAX, index_interval_bytes: 1 };
pub(crate) const BATCH_BYTES: u64 = 70;
pub(crate) const SEGMENT_PER_BATCH: SegmentPolicy = SegmentPolicy { max_bytes: 1, ..SMALL };
pub(crate) const EAGER: CompactionPolicy = CompactionPolicy {
    segments: SEGMENT_PER_BATCH,
    min_dirty_ratio: 0.0,
    min_lag_ms: 0,
    max_lag_ms: i64::MAX,
    delete_retention_ms: 100,
    memory_bytes: 1 << 20,
    hash_secret: 1,
};

/// What recovery hands to the log's owner.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Replayed {
    pub(crate) state: Vec<u8>,
    pub(crate) offsets: Vec<i64>,
}

impl Recover for Replayed {
    fn restore(&mut self, state: &[u8]) -> Result<(), DecodeError> {
        self.state = state.to_vec();
        Ok(())
    }

    fn replay(&mut self, Batch { header, .. }: &Batch<'_>) {
        self.offsets.push(header.base_offset);
    }
}

pub(crate) fn in_memory(disk: &MemoryDisk) -> Arc<Storage> {
    Storage::new(disk.clone(), PathBuf::new(), 100)
}

pub(crate) fn recover(storage: &Arc<Storage>) -> Result<(Log, Recovery, Replayed), LogError> {
    let mut replayed = Replayed::default();
    let (log, recovery) = Log::open(storage, NAME, TOPIC_ID, &mut replayed, &SMALL, 0)?;
    Ok((log, recovery, replayed))
}

pub(crate) fn open(disk: &MemoryDisk) -> Log {
    recover(&in_memory(disk)).unwrap().0
}

pub(crate) fn write(log: &mut Log, bytes: &[u8], policy: &SegmentPolicy, now: i64) {
    let batch = Batch::parse(bytes).unwrap();
    log.append(&batch.header, batch.payload(), policy, now).unwrap();
}

pub(crate) fn builder_at(base_offset: i64) -> BatchBuilder {
    BatchBuilder::like(&BatchHeader { base_offset, leader_epoch: 0, ..BatchHeader::default() })
}

pub(crate) fn single_record(offset: i64, timestamp: i64) -> Vec<u8> {
    let mut builder = builder_at(offset);
    builder.push(timestamp, Some(b"k"), Some(b"v"), &[]);
    builder.finish(Codec::None)
}

/// Appends a batch of one record for each timestamp.
pub(crate) fn append_at(log: &mut Log, timestamps: impl IntoIterator<Item = i64>) {
    for timestamp in timestamps {
        write(log, &single_record(log.end_offset(), timestamp), &SMALL, 0);
    }
}

pub(crate) fn checkpoint(log: &mut Log) {
    if let Some(job) = log.begin_checkpoint(|| b"state".to_vec()) {
        log.finish_checkpoint(job.run().unwrap());
    }
}

/// The log from its start, as a consumer reads it.
pub(crate) fn stored_bytes(log: &Log) -> Vec<u8> {
    let bytes = batches_in(log);
    let next = headers_of(&bytes).last().map_or(log.start_offset(), BatchHeader::next_offset);
    assert_eq!(next, log.end_offset(), "a reader must reach the end of the log");
    bytes
}

pub(crate) fn stored_headers(log: &Log) -> Vec<BatchHeader> {
    headers_of(&stored_bytes(log))
}

/// Each record as `offset:key=value`, or `offset:key` for a tombstone.
pub(crate) fn stored_records(log: &Log) -> String {
    let (mut described, mut decompressor) = (Vec::new(), Decompressor::default());
    for batch in Batch::all(&stored_bytes(log)).map(Result::unwrap) {
        batch.verify_checksum().unwrap();
        for record in batch.records(&mut decompressor).unwrap().map(Result::unwrap) {
            let key = record.key.unwrap().escape_ascii();
            let value = record.value.map(|value| format!("={}", value.escape_ascii()));
            described.push(format!("{}:{key}{}", record.offset, value.unwrap_or_default()));
        }
    }
    described.join(" ")
}

/// A batch with a record for each byte of `keys`, stamped ten times its offset.
pub(crate) fn batch(base_offset: i64, leader_epoch: i32, keys: &str) -> Vec<u8> {
    let header = BatchHeader { base_offset, leader_epoch, ..BatchHeader::default() };
    let mut builder = BatchBuilder::like(&header);
    for (offset, key) in (base_offset..).zip(keys.as_bytes().chunks(1)) {
        builder.push(10 * offset, Some(key), Some(b"v"), &[]);
    }
    builder.finish(Codec::None)
}

pub(crate) fn headers_of(bytes: &[u8]) -> Vec<BatchHeader> {
    Batch::all(bytes).map(|batch| batch.unwrap().header).collect()
}

/// Appends a batch for each word.
pub(crate) fn append_keys(log: &mut Log, epoch: i32, batches: &str) {
    for keys in batches.split(' ') {
        write(log, &batch(log.end_offset(), epoch, keys), &SMALL, 0);
    }
}

/// Every batch in the log, which unlike [`stored_bytes`] may end in a gap.
pub(crate) fn batches_in(log: &Log) -> Vec<u8> {
    let (mut bytes, mut next) = (Vec::new(), log.start_offset());
    while let Some(reader) = log.reader(next..log.end_offset()) {
        let read = reader.read(1 << 20).unwrap();
        next = headers_of(&read).last().unwrap().next_offset();
        bytes.extend(read);
    }
    bytes
}

pub(crate) fn compact(log: &mut Log, policy: &CompactionPolicy) {
    let Some(mut pass) = log.begin_compaction(policy, i64::MAX, Default::default, 1) else {
        return;
    };
    while let Some(rewritten) = pass.step(&|| false).unwrap() {
        assert!(log.install(rewritten));
    }
}

pub(crate) fn sync(log: &mut Log) {
    log.finish_sync(log.begin_sync().run().unwrap());
}

/// The disk with nothing that was not synced.
pub(crate) fn synced_part(disk: &MemoryDisk) -> MemoryDisk {
    disk.after_power_loss(&mut Rng::with_seed(0), 0.0)
}

/// The owner's state after a cut.
pub(crate) fn state_at(end: i64) -> Vec<u8> {
    format!("cut at {end}").into_bytes()
}
