//! Who leaves the in-sync set, and who may join it.

use moldau_config::FlushPolicy;
use moldau_log::disk::MemoryDisk;
use moldau_metadata::Status;
use moldau_wire::messages::ReplicaId;

use super::{Trio, slot};
use crate::fixture::{MAX_LAG_MS, NOW, sync};

#[test]
fn an_idle_follower_never_lags_and_its_time_starts_with_the_next_record() {
    let mut trio = Trio::new();
    trio.catch_up(&[2, 3]);
    trio.now += 10 * MAX_LAG_MS;
    assert_eq!(trio.asked(), None);
    trio.append(1);
    trio.catch_up(&[2]);
    trio.now += MAX_LAG_MS;
    assert_eq!(trio.asked(), None);
    trio.now += 1;
    assert_eq!(trio.asked(), Some(vec![1, 2]));
}

#[test]
fn a_follower_one_fetch_behind_stays_but_one_that_asks_without_progress_leaves() {
    let mut trio = Trio::new();
    let asked = [(); 5].map(|()| {
        trio.append(1);
        trio.fetch(2);
        trio.report(3);
        trio.now += MAX_LAG_MS / 4;
        trio.asked()
    });
    assert_eq!(asked, [None, None, None, None, Some(vec![1, 2])]);
}

#[test]
fn joining_takes_the_high_watermark() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.append(2);
    trio.catch_up(&[2]);
    trio.fetch(3);
    assert_eq!(trio.asked(), None);
    trio.append(1);
    trio.fetch(3);
    assert_eq!(trio.asked(), Some(vec![1, 2, 3]), "it need not have the uncommitted end");
}

#[test]
fn joining_takes_the_start_of_the_epoch_when_the_high_watermark_is_lower() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.append(2);
    trio.fetch(2);
    trio.elect(2);
    trio.fetch(3);
    assert_eq!((trio.committed(), trio.asked()), (0, None));
    trio.fetch(3);
    assert_eq!(trio.asked(), Some(vec![2, 1, 3]));
}

#[test]
fn joining_under_always_takes_a_sync() {
    let mut trio = Trio::flushing(FlushPolicy::Always);
    trio.set_isr(&[1, 2]);
    trio.append(2);
    trio.fetch(2);
    [1, 2].into_iter().for_each(|id| sync(trio.node(id)));
    trio.catch_up(&[2, 3]);
    assert_eq!((trio.committed(), trio.asked()), (2, None));
    sync(trio.node(3));
    trio.fetch(3);
    assert_eq!(trio.asked(), Some(vec![1, 2, 3]));
}

#[test]
fn a_fenced_or_stopping_follower_neither_joins_nor_holds_back_commits() {
    for status in [Status::Fenced, Status::Stopping] {
        let mut trio = Trio::new();
        trio.set_isr(&[1, 2]);
        trio.catch_up(&[3]);
        trio.register(3, status);
        trio.catch_up(&[3]);
        assert_eq!(trio.asked(), None);
        trio.append(1);
        trio.catch_up(&[2]);
        assert_eq!(trio.committed(), 1);
        trio.register(3, Status::Active);
        trio.catch_up(&[3]);
        assert_eq!(trio.asked(), Some(vec![1, 2, 3]));
    }
}

#[test]
fn a_wiped_broker_inherits_no_progress_whether_its_fetch_or_its_record_comes_first() {
    for fetches_first in [true, false] {
        let mut trio = Trio::new();
        trio.set_isr(&[1, 2]);
        trio.append(2);
        trio.catch_up(&[2, 3]);
        trio.restart(3, |_| MemoryDisk::default());
        if fetches_first {
            trio.report(3);
        }
        trio.register(3, Status::Active);
        trio.report(3);
        assert_eq!(trio.asked(), None);
        trio.catch_up(&[3]);
        let change = trio.leader().take_isr_change(NOW).unwrap();
        assert_eq!(change.isr.last(), Some(&ReplicaId { node_id: 3, epoch: 2 }));
    }
}

#[test]
fn a_run_that_the_metadata_does_not_know_cannot_join_and_an_older_one_is_not_served() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.restart(3, MemoryDisk::after_kill);
    trio.catch_up(&[3]);
    assert_eq!(trio.asked(), None);
    trio.runs[slot(3)] -= 1;
    assert!(trio.report(3).is_none());
}

#[test]
fn a_follower_that_was_put_out_must_show_again_what_it_holds() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.catch_up(&[2, 3]);
    trio.set_isr(&[1, 2]);
    assert_eq!(trio.asked(), None);
    trio.restart(3, |_| MemoryDisk::default());
    trio.runs[slot(3)] -= 1;
    trio.report(3);
    assert_eq!(trio.asked(), None);
}
