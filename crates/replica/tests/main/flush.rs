use std::io;

use moldau_config::{FlushPolicy, TopicConfig};
use moldau_log::LogError;
use moldau_log::disk::{Fault, MemoryDisk};
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;

use crate::fixture::{NOW, append, fresh, open, reconfigure, send, sync};

fn background() -> TopicConfig {
    TopicConfig { flush_policy: FlushPolicy::Background, ..TopicConfig::default() }
}

#[test]
fn records_are_committed_by_the_sync_that_began_after_them() {
    let always = TopicConfig { flush_policy: FlushPolicy::Always, ..TopicConfig::default() };
    let each_message = TopicConfig { flush_messages: 1, ..background() };
    for config in [TopicConfig::default(), always, each_message] {
        let mut replica = fresh(config);
        assert!(!replica.claim_sync(NOW));
        append(&mut replica, 2);
        assert!(replica.reader(0).unwrap().is_none());
        assert!(replica.claim_sync(NOW));
        let job = replica.begin_sync();
        append(&mut replica, 1);
        assert!(!replica.claim_sync(NOW), "one sync at a time");
        replica.finish_sync(job.run());
        assert_eq!(replica.high_watermark(), 2);
        assert!(replica.claim_sync(NOW));
    }
}

#[test]
fn background_commits_at_once_and_syncs_after_flush_messages() {
    let mut replica = fresh(TopicConfig { flush_messages: 3, ..background() });
    for round in 0..2 {
        append(&mut replica, 2);
        assert_eq!(replica.high_watermark(), 3 * round + 2);
        assert!(!replica.claim_sync(NOW + 1_000_000));
        append(&mut replica, 1);
        assert!(replica.claim_sync(NOW));
        sync(&mut replica);
    }
}

#[test]
fn background_syncs_after_flush_ms_and_again_if_that_could_not_start() {
    let mut replica = fresh(TopicConfig { flush_ms: 100, ..background() });
    append(&mut replica, 1);
    assert!(!replica.claim_sync(NOW + 99));
    assert!(replica.claim_sync(NOW + 100));
    drop(replica.begin_sync());
    let source = io::Error::other("too many open files");
    replica.finish_sync(Err(LogError::Io { action: "open", path: "orders-0".into(), source }));
    assert!(replica.claim_sync(NOW + 101));
    sync(&mut replica);
    assert!(!replica.claim_sync(NOW + 1000));
}

#[test]
fn a_change_of_policy_acts_at_once_and_takes_nothing_back() {
    let mut replica = fresh(TopicConfig::default());
    append(&mut replica, 2);
    reconfigure(&mut replica, background());
    assert_eq!(replica.high_watermark(), 2);
    reconfigure(&mut replica, TopicConfig::default());
    append(&mut replica, 1);
    assert_eq!(replica.high_watermark(), 2);
}

#[test]
fn what_a_kill_left_unsynced_is_committed_only_by_a_sync() {
    let disk = MemoryDisk::default();
    append(&mut open(&disk, TopicConfig::default()), 2);
    let mut replica = open(&disk.after_kill(), TopicConfig::default());
    assert_eq!((replica.high_watermark(), replica.log().end_offset()), (0, 2));
    assert!(replica.claim_sync(NOW));
    sync(&mut replica);
    assert_eq!(replica.high_watermark(), 2);
}

#[test]
fn a_failed_sync_of_the_segment_its_directory_or_the_root_is_final() {
    for failing in 0..3 {
        let disk = MemoryDisk::default();
        let mut replica = open(&disk, TopicConfig::default());
        append(&mut replica, 1);
        let checkpoint = replica.begin_checkpoint().unwrap().unwrap();
        disk.fail_at(disk.operations() + failing, Fault::Once);
        sync(&mut replica);

        let offline = Err(ErrorCode::KAFKA_STORAGE_ERROR);
        assert_eq!(replica.check_leading(-1), offline);
        assert_eq!(send(&mut replica, BatchBuilder::default(), 1).map(drop), offline);
        assert!(!replica.claim_sync(NOW));
        assert!(matches!(checkpoint.run(), Err(LogError::Failed { .. })));
        assert_eq!(replica.high_watermark(), 0);
    }
}
