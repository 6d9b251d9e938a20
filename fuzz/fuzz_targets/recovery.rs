//! The input writes a valid log and then damages its files. Opening it fails with an error, or gives
//! a log that can be read, and that a second opening leaves as it is.

#![no_main]

use std::io::IoSlice;
use std::path::Path;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use moldau_log::disk::{Access, Disk, MemoryDisk};
use moldau_log::{Log, LogError, Recover, Recovery, SegmentPolicy, Storage};
use moldau_wire::batch::{Batch, BatchBuilder, BatchHeader, HEADER_LEN};
use moldau_wire::compression::Codec;
use moldau_wire::{DecodeError, Uuid, crc32c};

const NAME: &str = "topic-0";
const POLICY: SegmentPolicy =
    SegmentPolicy { max_bytes: 400, max_ms: i64::MAX, index_interval_bytes: 100 };
const MAX_STEPS: usize = 32;

#[derive(Debug, Arbitrary)]
enum Step {
    Append { records: u8, timestamp: u8 },
    Trim(u8),
    Checkpoint,
}

#[derive(Debug, Arbitrary)]
enum Damage {
    Flip {
        at: u16,
        bits: u8,
    },
    /// Flips, then mends the checksum, whether the file is a checkpoint or a segment.
    Forge {
        at: u16,
        bits: u8,
    },
    Cut(u16),
    Extend(Vec<u8>),
    Remove,
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Step>, Vec<(u8, Damage)>)| {
    let (steps, damages) = input;
    let disk = MemoryDisk::default();
    let written = write(&disk, &steps);
    damages.iter().take(MAX_STEPS).for_each(|(file, damage)| apply(&disk, *file, damage));

    let opened = open(&disk);
    if damages.is_empty() {
        assert_eq!(opened.as_ref().unwrap().0.end_offset(), written);
    }
    let Ok((log, _)) = opened else { return };
    let offsets = log.start_offset()..log.end_offset();
    for start in offsets.clone().take(4 * MAX_STEPS) {
        _ = log.reader(start..offsets.end).map(|reader| reader.read(200));
    }
    _ = log.search_time(128, offsets).run();

    let (again, recovery) = open(&disk).unwrap();
    assert_eq!((again.end_offset(), recovery.bytes_cut), (log.end_offset(), 0));
});

fn open(disk: &MemoryDisk) -> Result<(Log, Recovery), LogError> {
    let storage = Storage::new(disk.clone(), "".into(), 4);
    Log::open(&storage, NAME, Uuid::from_u128(1), &mut Stateless, &POLICY, 0)
}

/// Returns the end offset.
fn write(disk: &MemoryDisk, steps: &[Step]) -> i64 {
    let (mut log, _) = open(disk).unwrap();
    for step in steps.iter().take(MAX_STEPS) {
        match *step {
            Step::Append { records, timestamp } => {
                let base_offset = log.end_offset();
                let header = BatchHeader { base_offset, leader_epoch: 0, ..Default::default() };
                let mut builder = BatchBuilder::like(&header);
                (0..=records % 4).for_each(|_| builder.push(timestamp.into(), None, None, &[]));
                let bytes = builder.finish(Codec::None);
                let header = BatchHeader::parse(&bytes).unwrap();
                log.append(&header, &bytes[HEADER_LEN..], &POLICY, 0).unwrap();
            }
            Step::Trim(offset) => log.advance_start(log.end_offset().min(offset.into())),
            Step::Checkpoint => {
                if let Some(job) = log.begin_checkpoint(Vec::new) {
                    log.finish_checkpoint(job.run().unwrap());
                }
            }
        }
    }
    log.end_offset()
}

fn apply(disk: &MemoryDisk, file: u8, damage: &Damage) {
    let mut names = disk.list(Path::new(NAME)).unwrap_or_default();
    names.sort();
    let Some(name) = names.get(usize::from(file) % names.len().max(1)) else { return };
    let path = Path::new(NAME).join(name);
    let mut bytes = vec![0; disk.size(&path).unwrap() as usize];
    disk.open(&path).unwrap().read_at(0, &mut bytes, Access::Blocking).unwrap();

    let len = bytes.len().max(1);
    match damage {
        Damage::Flip { at, bits } | Damage::Forge { at, bits } => {
            if let Some(byte) = bytes.get_mut(usize::from(*at) % len) {
                *byte ^= bits;
            }
        }
        Damage::Cut(at) => bytes.truncate(usize::from(*at) % len),
        Damage::Extend(more) => bytes.extend(more),
        Damage::Remove => return disk.remove_file(&path).unwrap(),
    }
    if matches!(damage, Damage::Forge { .. }) {
        reseal(name, &mut bytes);
    }
    disk.create(&path).unwrap().write_at(0, &mut [IoSlice::new(&bytes)]).unwrap();
}

fn reseal(name: &str, mut bytes: &mut [u8]) {
    if name == "checkpoint"
        && let Some((content, crc)) = bytes.split_last_chunk_mut()
    {
        *crc = crc32c(content).to_be_bytes();
        return;
    }
    while let Ok(mut header) = BatchHeader::parse(bytes)
        && let Some(batch) = bytes.split_off_mut(..header.size)
    {
        header.seal(&batch[HEADER_LEN..]);
        batch[..HEADER_LEN].copy_from_slice(&header.to_bytes());
    }
}

struct Stateless;

impl Recover for Stateless {
    fn restore(&mut self, _: &[u8]) -> Result<(), DecodeError> {
        Ok(())
    }

    fn replay(&mut self, _: &Batch<'_>) {}
}
