//! Random logs are cut while each file operation in turn fails, and then the power does.

use std::cell::Cell;

use fastrand::Rng;
use moldau_log::disk::{Fault, MemoryDisk};
use moldau_log::{CompactionPolicy, Log, LogError, SegmentPolicy};
use moldau_wire::batch::Batch;

use crate::fixture::{
    EAGER, SMALL, append_keys, batch, batches_in, checkpoint, compact, in_memory, open, recover,
    state_at, sync, synced_part, write,
};

const SEGMENTS: SegmentPolicy = SegmentPolicy { max_bytes: 300, ..SMALL };

#[derive(Debug, Clone, PartialEq, Eq)]
struct Contents {
    start: i64,
    end: i64,
    batches: Vec<u8>,
    epochs: Vec<Option<i32>>,
}

impl Contents {
    fn of(log: &Log) -> Self {
        let (start, end) = (log.start_offset(), log.end_offset());
        let epochs = (start..end).map(|offset| log.epochs().at(offset)).collect();
        Self { start, end, batches: batches_in(log), epochs }
    }

    fn empty(at: i64) -> Self {
        Self { start: at, end: at, batches: Vec::new(), epochs: Vec::new() }
    }

    fn truncated(&self, offset: i64) -> Self {
        let headers = Batch::all(&self.batches).map(|batch| batch.unwrap().header);
        let (kept, cut): (Vec<_>, Vec<_>) = headers.partition(|h| h.last_offset() < offset);
        let end = cut.first().map_or(offset, |first| first.base_offset.min(offset));
        if end <= self.start {
            return Self::empty(end);
        }
        let batches = self.batches[..kept.iter().map(|header| header.size).sum()].to_vec();
        Self { end, batches, epochs: self.epochs[..(end - self.start) as usize].to_vec(), ..*self }
    }
}

/// A log with gaps, epochs, a moved start, compacted segments and earlier cuts, not all of which
/// its checkpoint knows. All its records are synced, so that a crash has one old log to go back to.
fn random_log(rng: &mut Rng) -> (MemoryDisk, Log) {
    let disk = MemoryDisk::default();
    let (mut log, mut epoch) = (open(&disk), 0);
    for _ in 0..rng.usize(..30) {
        match rng.u8(..16) {
            0 => checkpoint(&mut log),
            1 => compact(&mut log, &CompactionPolicy { segments: SEGMENTS, ..EAGER }),
            2 => log.advance_start(rng.i64(0..=log.end_offset() / 2)),
            3 => log.truncate((log.end_offset() - rng.i64(0..4)).max(0), state_at).unwrap(),
            _ => {
                epoch += i32::from(rng.u8(..4) == 0);
                let keys: String = (0..rng.u8(1..4)).map(|_| rng.char('a'..='e')).collect();
                let base = log.end_offset() + rng.i64(-6..3).max(0);
                write(&mut log, &batch(base, epoch, &keys), &SEGMENTS, 0);
            }
        }
    }
    sync_if_written(&disk, &mut log);
    (disk, log)
}

fn sync_if_written(disk: &MemoryDisk, log: &mut Log) {
    if disk.operations() > 0 {
        sync(log);
    }
}

/// The contents and the owner's state. The log must also take a batch, and keep it.
fn recovered(disk: &MemoryDisk) -> (Contents, Vec<u8>, Vec<i64>) {
    let (mut log, _, replayed) = recover(&in_memory(disk)).unwrap();
    let contents = Contents::of(&log);
    append_keys(&mut log, 1000, "z");
    sync(&mut log);
    assert_eq!(Contents::of(&open(&synced_part(disk))), Contents::of(&log));
    (contents, replayed.state, replayed.offsets)
}

/// Returns false if the cut needed fewer operations.
fn cut_with_fault(seed: u64, operation: u64, fault: Fault) -> bool {
    let case = format!("seed {seed}, {fault:?} at {operation}");
    let rng = &mut Rng::with_seed(seed);
    let (disk, mut log) = random_log(rng);
    let (before, old) = (Contents::of(&log), recovered(&synced_part(&disk)));
    let is_reset = before.start == before.end || rng.u8(..3) == 0;
    let offset = rng.i64(if is_reset { 0..before.end + 5 } else { before.start..before.end });
    let after = if is_reset { Contents::empty(offset) } else { before.truncated(offset) };
    let new = (after.clone(), state_at(after.end), Vec::new());

    let failing = disk.operations() + operation;
    disk.fail_at(failing, fault);
    let was_asked = Cell::new(false);
    let state = |end| {
        was_asked.set(true);
        state_at(end)
    };
    let outcome = if is_reset { log.reset(offset, state) } else { log.truncate(offset, state) };
    assert_eq!(outcome.is_err(), disk.operations() > failing, "{case}");
    match &outcome {
        Ok(()) => assert_eq!(Contents::of(&log), after, "{case}"),
        Err(LogError::Failed { .. }) => {}
        Err(_) => assert_eq!((Contents::of(&log), was_asked.get()), (before, false), "{case}"),
    }

    rng.seed(seed ^ (operation << 32));
    let mut disks = vec![disk.after_kill()];
    disks.extend([0.0, 0.3, 0.5, 0.8].map(|survival| disk.after_power_loss(rng, survival)));
    // A recovery that finishes the cut may be interrupted too.
    let interrupted = disk.after_kill();
    interrupted.fail_at(rng.u64(..14), Fault::Crash);
    drop(recover(&in_memory(&interrupted)));
    disks.push(interrupted.after_power_loss(rng, 0.5));
    for found in disks.iter().map(recovered) {
        let is_expected = found == new || (outcome.is_err() && found == old);
        assert!(is_expected, "{case}: found {found:?}\nold {old:?}\nnew {new:?}");
    }
    outcome.is_err()
}

#[test]
fn a_crash_in_a_cut_leaves_the_old_log_or_the_new_one() {
    for seed in 0..150 {
        for fault in [Fault::Once, Fault::Crash] {
            let operations = (0..).take_while(|&at| cut_with_fault(seed, at, fault)).count();
            assert!(operations >= 10, "seed {seed} met only {operations} operations");
        }
    }
}
