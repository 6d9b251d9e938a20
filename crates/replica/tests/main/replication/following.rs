//! How a follower's log comes to equal its leader's.

use fastrand::Rng;
use moldau_log::disk::MemoryDisk;
use moldau_replica::FollowError;
use moldau_wire::batch::BatchBuilder;
use moldau_wire::messages::ReplicaId;

use super::Trio;
use crate::fixture::{NOW, checkpoint, send, stored_bytes};

#[test]
fn a_follower_keeps_what_its_leader_has_even_beyond_its_own_high_watermark() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.fetch(2);
    trio.append(3);
    trio.elect(2);
    trio.fetch(1);
    assert_eq!((trio.node(1).high_watermark(), trio.end_of(1)), (0, 2));
}

#[test]
fn logs_that_alternated_in_leading_agree_after_several_cuts() {
    let mut trio = Trio::new();
    trio.append(1);
    trio.catch_up(&[2, 3]);
    for leader in [1, 2, 1, 2, 1, 2] {
        trio.elect(leader);
        trio.append(1);
    }
    let ends = [(); 3].map(|()| {
        trio.fetch(1);
        trio.end_of(1)
    });
    assert_eq!(ends, [3, 2, 1]);
    trio.catch_up(&[1]);
}

#[test]
fn a_shorter_log_is_cut_too_if_the_leader_never_knew_its_last_epoch() {
    let mut trio = Trio::new();
    trio.append(3);
    trio.elect(2);
    trio.append(1);
    trio.elect(1);
    trio.fetch(2);
    assert_eq!(trio.end_of(2), 0);
    trio.catch_up(&[2]);
}

#[test]
fn a_log_that_differs_counts_for_nothing_however_long_it_is() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.append(5);
    trio.elect(2);
    trio.append(2);
    trio.fetch(1);
    assert_eq!((trio.committed(), trio.end_of(1)), (0, 0));
    trio.catch_up(&[1]);
    assert_eq!(trio.committed(), 2);
}

#[test]
fn after_an_unclean_election_the_high_watermark_falls_with_the_cut_for_good() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.catch_up(&[2, 3]);
    trio.set_isr(&[1, 2]);
    trio.append(2);
    trio.catch_up(&[2]);
    checkpoint(trio.node(1));
    trio.set_isr(&[3]);
    trio.elect(3);
    trio.append(3);
    trio.catch_up(&[1]);
    assert_eq!(trio.node(1).high_watermark(), 2);
    trio.restart(1, |disk| disk.after_power_loss(&mut Rng::with_seed(0), 1.0));
    assert_eq!((trio.node(1).high_watermark(), trio.end_of(1)), (2, 5));
}

#[test]
fn a_follower_behind_the_start_of_the_log_starts_over_even_inside_a_batch() {
    for start in [4, 5, 7] {
        let mut trio = Trio::new();
        send(trio.leader(), BatchBuilder::idempotent(7, 0, 0), 2).unwrap();
        trio.catch_up(&[2, 3]);
        trio.set_isr(&[1, 2]);
        trio.append(2);
        trio.append(3);
        trio.catch_up(&[2]);
        assert_eq!(trio.leader().delete_records(start), Ok(start));
        trio.catch_up(&[3]);
        let follower = trio.node(3);
        assert_eq!((follower.log().start_offset(), follower.high_watermark()), (start, 7));
        assert!(follower.active_producers().is_empty(), "it has missed what they wrote since");
        assert_eq!(trio.asked(), Some(vec![1, 2, 3]));
        trio.restart(3, MemoryDisk::after_kill);
        trio.catch_up(&[3]);
    }
}

#[test]
fn deleted_records_are_gone_once_every_follower_in_sync_says_so() {
    let mut trio = Trio::new();
    trio.append(4);
    trio.catch_up(&[2, 3]);
    assert_eq!(trio.leader().delete_records(3), Ok(3));
    trio.catch_up(&[2]);
    assert_eq!(trio.leader().low_watermark(), 0);
    assert_eq!(Vec::from_iter(trio.leader().followers_holding(1)), [3]);
    trio.catch_up(&[3]);
    assert_eq!(trio.leader().low_watermark(), 3);
}

#[test]
fn news_and_positions_that_come_twice_or_from_another_epoch_are_passed_over() {
    let mut trio = Trio::new();
    trio.append(2);
    let (news, records) = trio.answer_for(2);
    (0..2).for_each(|_| trio.node(2).follow(&news, &records, NOW).unwrap());
    assert_eq!(stored_bytes(trio.node(2)), records);

    let position = trio.node(2).position(1).unwrap();
    trio.elect(1);
    trio.node(3).follow(&news, &records, NOW).unwrap();
    assert_eq!(trio.end_of(3), 0);
    let from = ReplicaId { node_id: 2, epoch: 1 };
    assert!(trio.leader().serve_follower(from, &position, NOW).is_none());
}

#[test]
fn damaged_or_misplaced_batches_are_not_copied() {
    let mut trio = Trio::new();
    trio.append(2);
    let (news, mut records) = trio.answer_for(2);
    let twice = trio.node(2).follow(&news, &records.repeat(2), NOW);
    assert!(matches!(twice, Err(FollowError::OutOfPlace(0))));
    *records.last_mut().unwrap() ^= 1;
    assert!(matches!(trio.node(2).follow(&news, &records, NOW), Err(FollowError::Damaged(_))));
    assert_eq!(trio.end_of(2), 0);
}
