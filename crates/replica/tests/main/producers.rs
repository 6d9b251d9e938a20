use moldau_config::TopicConfig;
use moldau_log::disk::MemoryDisk;
use moldau_replica::Replica;
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;

use crate::fixture::{NOW, append, checkpoint, fresh, open, send, sync};

const OUT_OF_ORDER: Result<i64, ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
const DAY_MS: i64 = 86_400_000;

/// Sends two records as producer 7, and gives their base offset.
fn produce(replica: &mut Replica, epoch: i16, sequence: i32) -> Result<i64, ErrorCode> {
    send(replica, BatchBuilder::idempotent(7, epoch, sequence), 2).map(|at| at.base_offset)
}

#[test]
fn the_last_five_batches_are_recognised_and_nothing_else() {
    let mut replica = fresh(TopicConfig::default());
    for sequence in (0..12).step_by(2) {
        assert_eq!(produce(&mut replica, 0, sequence), Ok(sequence.into()));
    }
    for sequence in (2..12).step_by(2) {
        assert_eq!(produce(&mut replica, 0, sequence), Ok(sequence.into()));
    }
    for too_old_or_overlapping_or_beyond_a_gap in [0, 11, 13] {
        assert_eq!(produce(&mut replica, 0, too_old_or_overlapping_or_beyond_a_gap), OUT_OF_ORDER);
    }
    let shorter = send(&mut replica, BatchBuilder::idempotent(7, 0, 10), 1);
    assert_eq!(shorter, Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(replica.log().end_offset(), 12);
}

#[test]
fn an_unknown_producer_starts_anywhere_except_on_a_partition_never_written() {
    let mut replica = fresh(TopicConfig::default());
    assert_eq!(produce(&mut replica, 0, 40), OUT_OF_ORDER);
    append(&mut replica, 1);
    assert_eq!(produce(&mut replica, 0, 40), Ok(1));
}

#[test]
fn a_higher_epoch_starts_at_zero_and_fences_the_lower() {
    let mut replica = fresh(TopicConfig::default());
    assert_eq!(produce(&mut replica, 0, 0), Ok(0));
    assert_eq!(produce(&mut replica, 1, 2), OUT_OF_ORDER);
    assert_eq!(produce(&mut replica, 1, 0), Ok(2));
    assert_eq!(produce(&mut replica, 1, 0), Ok(2));
    assert_eq!(produce(&mut replica, 0, 0), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn sequences_wrap_between_batches_and_within_one() {
    for (first, next) in [(i32::MAX - 1, 0), (i32::MAX, 1)] {
        let mut replica = fresh(TopicConfig::default());
        append(&mut replica, 1);
        assert_eq!(produce(&mut replica, 0, first), Ok(1));
        assert_eq!(produce(&mut replica, 0, next), Ok(3));
        assert_eq!(produce(&mut replica, 0, first), Ok(1));
    }
}

#[test]
fn a_producer_outlives_its_records_and_a_restart() {
    let disk = MemoryDisk::default();
    let mut replica = open(&disk, TopicConfig::default());
    assert_eq!(produce(&mut replica, 0, 0), Ok(0));
    sync(&mut replica);
    assert_eq!(replica.delete_records(-1), Ok(2));
    checkpoint(&mut replica);

    let mut replica = open(&disk.after_kill(), TopicConfig::default());
    assert_eq!(replica.log().size(), 0);
    assert_eq!(produce(&mut replica, 0, 0), Ok(0));
    assert_eq!(produce(&mut replica, 0, 4), OUT_OF_ORDER);
    let [producer] = &replica.active_producers()[..] else { panic!("one producer has written") };
    assert_eq!(
        (producer.producer_id, producer.last_sequence, producer.last_timestamp),
        (7, 1, NOW)
    );
}

#[test]
fn a_producer_expires_by_its_timestamps_but_not_while_it_writes() {
    let mut replica = fresh(TopicConfig::default());
    assert_eq!(produce(&mut replica, 0, 0), Ok(0));
    let left = [NOW + DAY_MS, NOW + DAY_MS - 1, NOW + DAY_MS].map(|now| {
        replica.expire_producers(DAY_MS, now);
        replica.active_producers().len()
    });
    assert_eq!(left, [1, 1, 0]);
    assert_eq!(produce(&mut replica, 0, 40), Ok(2));
}
