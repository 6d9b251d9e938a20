use std::task::{Poll, Waker};

use moldau_config::TopicConfig;
use moldau_log::disk::{Fault, MemoryDisk};
use moldau_replica::{Replica, WaiterId};
use moldau_wire::ErrorCode;

use crate::fixture::{append, fresh, open, sync};

fn poll(replica: &mut Replica, waiter: u64, offset: i64) -> Poll<Result<(), ErrorCode>> {
    replica.poll_committed(replica.mark(offset), WaiterId(waiter), Waker::noop())
}

/// Commits one more record, and counts whom that wakes.
fn commit(replica: &mut Replica) -> usize {
    append(replica, 1);
    assert_eq!(replica.take_woken().count(), 0);
    sync(replica);
    replica.take_woken().count()
}

#[test]
fn each_waiter_is_woken_once_at_its_earliest_offset() {
    let mut replica = fresh(TopicConfig::default());
    for (waiter, offset) in [(1, 1), (2, 3), (2, 1), (2, 2), (3, 3), (4, 2)] {
        assert!(poll(&mut replica, waiter, offset).is_pending());
    }
    replica.stop_waiting(WaiterId(4));
    assert_eq!([(); 4].map(|()| commit(&mut replica)), [2, 0, 1, 0]);
    assert_eq!(poll(&mut replica, 1, 4), Poll::Ready(Ok(())));
}

#[test]
fn a_failed_sync_ends_every_wait_but_keeps_what_was_committed() {
    let disk = MemoryDisk::default();
    let mut replica = open(&disk, TopicConfig::default());
    commit(&mut replica);
    assert!(poll(&mut replica, 1, 2).is_pending());
    append(&mut replica, 1);
    disk.fail_at(disk.operations(), Fault::Once);
    sync(&mut replica);
    assert_eq!(replica.take_woken().count(), 1);
    assert_eq!(poll(&mut replica, 1, 2), Poll::Ready(Err(ErrorCode::KAFKA_STORAGE_ERROR)));
    assert_eq!(poll(&mut replica, 1, 1), Poll::Ready(Ok(())));
}

#[test]
fn deleting_the_topic_ends_every_wait_even_if_a_sync_then_succeeds() {
    let mut replica = fresh(TopicConfig::default());
    commit(&mut replica);
    append(&mut replica, 1);
    assert!(poll(&mut replica, 1, 2).is_pending());
    let outcome = replica.begin_sync().run();
    replica.delete(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION).unwrap();
    replica.finish_sync(outcome);
    assert_eq!(replica.take_woken().count(), 1);
    assert_eq!(poll(&mut replica, 1, 2), Poll::Ready(Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)));
}
