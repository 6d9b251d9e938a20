use fastrand::Rng;
use moldau_config::TopicConfig;
use moldau_log::disk::{Fault, MemoryDisk};
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;

use crate::fixture::{COMPACT, NOW, append, checkpoint, fresh, open, send, stored_headers, sync};

#[test]
fn delete_records_lands_mid_batch_and_stops_at_the_high_watermark() {
    let mut replica = fresh(TopicConfig::default());
    append(&mut replica, 4);
    sync(&mut replica);
    append(&mut replica, 1);
    let out_of_range = Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    let starts = [2, 1, 5, -2].map(|offset| replica.delete_records(offset));
    assert_eq!(starts, [Ok(2), Ok(2), out_of_range, out_of_range]);
    assert_eq!(replica.reader(1).err(), out_of_range.err());
    assert_eq!(replica.search_time(0).run().unwrap().unwrap().offset, 2);
    assert_eq!(replica.search_max_timestamp().unwrap().run().unwrap().unwrap().offset, 0);
    assert_eq!(replica.delete_records(-1), Ok(4));
}

#[test]
fn a_topic_that_is_only_compacted_deletes_nothing() {
    let config = TopicConfig { cleanup_policy: COMPACT, retention_ms: 0, ..TopicConfig::default() };
    let mut replica = fresh(config);
    append(&mut replica, 1);
    sync(&mut replica);
    assert_eq!(replica.delete_records(1), Err(ErrorCode::POLICY_VIOLATION));
    replica.apply_retention(NOW + 1);
    assert_eq!(replica.log().start_offset(), 0);
}

#[test]
fn delete_records_holds_when_it_is_the_retry_of_one_that_a_kill_cut_short() {
    for failing in 0.. {
        let disk = MemoryDisk::default();
        let mut replica = open(&disk, TopicConfig::default());
        append(&mut replica, 4);
        checkpoint(&mut replica);
        assert_eq!(replica.delete_records(2), Ok(2));
        disk.fail_at(disk.operations() + failing, Fault::Crash);
        if replica.begin_checkpoint().unwrap().unwrap().run().is_ok() {
            return assert!(failing > 0);
        }

        let disk = disk.after_kill();
        let mut replica = open(&disk, TopicConfig::default());
        assert_eq!(replica.delete_records(2), Ok(2));
        checkpoint(&mut replica);
        let disk = disk.after_power_loss(&mut Rng::with_seed(0), 0.0);
        assert_eq!(open(&disk, TopicConfig::default()).log().start_offset(), 2);
    }
}

#[test]
fn compaction_keeps_the_last_batch_of_a_producer_until_it_expires() {
    let mut replica = fresh(TopicConfig {
        cleanup_policy: COMPACT,
        segment_bytes: 100,
        min_cleanable_dirty_ratio: 0.0,
        ..TopicConfig::default()
    });
    send(&mut replica, BatchBuilder::idempotent(7, 0, 0), 1).unwrap();
    send(&mut replica, BatchBuilder::idempotent(7, 0, 1), 1).unwrap();
    for expected in [[(1, 0), (2, 1), (3, 1)].as_slice(), &[(4, 1), (5, 1)]] {
        (0..2).for_each(|_| append(&mut replica, 1));
        sync(&mut replica);
        replica.expire_producers(0, NOW);
        let mut pass = replica.begin_compaction(1 << 10, 1, NOW).unwrap();
        while let Some(rewritten) = pass.step(&|| false).unwrap() {
            assert!(replica.install(rewritten));
        }
        let headers = stored_headers(&replica);
        let left: Vec<_> = headers.iter().map(|it| (it.base_offset, it.record_count)).collect();
        assert_eq!(left, expected);
    }
}
