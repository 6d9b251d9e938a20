//! Look-ups by offset and time, against a list of what was written.

use std::io::IoSlice;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use moldau_log::disk::{Access, Disk, MemoryDisk};
use moldau_log::{Log, LogError, ReadLimits, SegmentPolicy};
use moldau_wire::compression::Codec;

use crate::fixture::{NAME, append_at, builder_at, checkpoint, open, write};

struct Written {
    offsets: Range<i64>,
    timestamps: Vec<i64>,
    bytes: Vec<u8>,
    segment: usize,
}

/// Batches with gaps between them and timestamps that rise only roughly.
fn fill(log: &mut Log, rng: &mut Rng) -> Vec<Written> {
    let policy = SegmentPolicy {
        max_bytes: [1000, 8000, 1 << 20][rng.usize(..3)],
        max_ms: i64::MAX,
        index_interval_bytes: [0, 300, 4096][rng.usize(..3)],
    };
    let (mut written, mut segment, mut size) = (Vec::new(), 0, 0);
    for _ in 0..rng.usize(1..400) {
        let base = log.end_offset() + if rng.u8(..5) == 0 { rng.i64(1..20) } else { 0 };
        let timestamps: Vec<_> =
            (0..rng.usize(1..4)).map(|_| (base + rng.i64(-40..40)).max(-1)).collect();
        let mut builder = builder_at(base);
        for &timestamp in &timestamps {
            builder.push(timestamp, None, Some(&vec![0; rng.usize(..60)]), &[]);
        }
        let bytes = builder.finish(if rng.u8(..8) == 0 { Codec::Snappy } else { Codec::None });
        write(log, &bytes, &policy, 0);
        size += bytes.len();
        if size > policy.max_bytes as usize {
            (segment, size) = (segment + 1, bytes.len());
        }
        written.push(Written { offsets: base..log.end_offset(), timestamps, bytes, segment });
        if rng.u8(..100) == 0 {
            checkpoint(log);
        }
    }
    written
}

fn expected_bytes(written: &[Written], offsets: &Range<i64>, limits: ReadLimits) -> Vec<u8> {
    let rest = &written[written.partition_point(|batch| batch.offsets.end <= offsets.start)..];
    let mut bytes = Vec::new();
    for batch in rest {
        let fits = bytes.len() + batch.bytes.len() <= limits.max_bytes
            || (bytes.is_empty() && limits.at_least_one_batch);
        if !fits || batch.offsets.end > offsets.end || batch.segment != rest[0].segment {
            break;
        }
        bytes.extend_from_slice(&batch.bytes);
    }
    bytes
}

fn check_look_ups(log: &Log, written: &[Written], rng: &mut Rng) {
    let end = log.end_offset();
    for _ in 0..25 {
        let start = rng.i64(0..end);
        let offsets = start..if rng.bool() { end } else { rng.i64(start + 1..=end) };

        let max_bytes = [0, rng.usize(..300), rng.usize(..10_000), usize::MAX][rng.usize(..4)];
        let limits = ReadLimits { max_bytes, at_least_one_batch: rng.bool() };
        let range = log.reader(offsets.clone()).unwrap().locate(limits, Access::Blocking).unwrap();
        let mut bytes = vec![0; range.len];
        range.file.read_at(range.position, &mut bytes, Access::Blocking).unwrap();
        assert!(bytes == expected_bytes(written, &offsets, limits), "{offsets:?}, {limits:?}");

        let target = rng.i64(0..end + 50);
        let expected = (written.iter())
            .flat_map(|batch| batch.offsets.clone().zip(batch.timestamps.iter().copied()))
            .find(|(offset, timestamp)| offsets.contains(offset) && *timestamp >= target);
        let found = log.search_time(target, offsets.clone()).run().unwrap();
        let found = found.map(|found| (found.offset, found.timestamp));
        assert_eq!(found, expected, "time {target} in {offsets:?}");
    }
    let timestamps = written.iter().flat_map(|batch| batch.timestamps.iter().copied());
    assert_eq!(log.max_timestamp(), timestamps.max().filter(|&max| max >= 0));
    assert!(log.reader(end..end + 1).is_none());
}

#[test]
fn look_ups_agree_with_a_list_whatever_state_the_index_is_in() {
    let mut harmed = 0;
    for seed in 0..30 {
        println!("seed {seed}");
        let (disk, rng) = (MemoryDisk::default(), &mut Rng::with_seed(seed));
        let mut log = open(&disk);
        let written = fill(&mut log, rng);
        check_look_ups(&log, &written, rng);
        check_look_ups(&open(&disk.after_kill()), &written, rng);
        checkpoint(&mut log);
        check_look_ups(&open(&disk.after_kill()), &written, rng);

        for harm in [scribble, shorten, remove] {
            let disk = disk.after_kill();
            let names = disk.list(Path::new(NAME)).unwrap();
            for name in names.iter().filter(|name| name.ends_with(".idx")) {
                harm(&disk, &Path::new(NAME).join(name), rng);
                harmed += 1;
            }
            let mut log = open(&disk);
            check_look_ups(&log, &written, rng);
            checkpoint(&mut log);
            check_look_ups(&open(&disk.after_kill()), &written, rng);
        }
    }
    assert!(harmed > 0);
}

fn scribble(disk: &MemoryDisk, path: &Path, rng: &mut Rng) {
    for _ in 0..10 {
        let position = rng.u64(..disk.size(path).unwrap());
        disk.open(path).unwrap().write_at(position, &mut [IoSlice::new(&[rng.u8(..)])]).unwrap();
    }
}

fn shorten(disk: &MemoryDisk, path: &Path, rng: &mut Rng) {
    disk.open(path).unwrap().truncate(rng.u64(..disk.size(path).unwrap())).unwrap();
}

fn remove(disk: &MemoryDisk, path: &Path, _: &mut Rng) {
    disk.remove_file(path).unwrap();
}

#[test]
fn a_reader_sees_nothing_later_and_a_located_range_outlives_its_file() {
    let disk = MemoryDisk::default();
    let mut log = open(&disk);
    append_at(&mut log, [1]);
    let reader = log.reader(0..10).unwrap();
    let before = reader.read(1000).unwrap();
    append_at(&mut log, [2]);
    let limits = ReadLimits { max_bytes: 1000, at_least_one_batch: true };
    let range = reader.locate(limits, Access::Cached).unwrap();

    log.advance_start(2);
    checkpoint(&mut log);
    assert!(matches!(reader.read(1000), Err(LogError::Removed)));
    let mut after = vec![0; range.len];
    range.file.read_at(range.position, &mut after, Access::Blocking).unwrap();
    assert_eq!(after, before);
}
