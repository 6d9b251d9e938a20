//! What the high watermark waits for.

use std::sync::Arc;
use std::task::Waker;

use fastrand::Rng;
use moldau_config::{FlushPolicy, TopicConfig};
use moldau_metadata::{Partition, Reassignment};
use moldau_replica::WaiterId;
use moldau_wire::ErrorCode;

use super::Trio;
use crate::fixture::{MAX_LAG_MS, NOW, checkpoint, sync};

#[test]
fn it_is_the_lowest_end_in_sync_and_needs_no_sync_by_default() {
    for policy in [FlushPolicy::Auto, FlushPolicy::Background] {
        let mut trio = Trio::flushing(policy);
        trio.append(2);
        trio.fetch(3);
        trio.append(1);
        trio.catch_up(&[2]);
        assert_eq!(trio.committed(), 0, "what was sent to 3 may not have arrived");
        assert!(trio.leader().reader(0).unwrap().is_none());
        trio.fetch(3);
        assert_eq!(trio.committed(), 2);
        trio.fetch(3);
        assert_eq!([trio.committed(), trio.node(3).high_watermark()], [3, 3]);
        assert!(trio.replicas.iter_mut().all(|replica| !replica.claim_sync(NOW)));
    }
}

#[test]
fn always_waits_for_the_sync_of_every_replica() {
    for order in [[1, 2, 3], [2, 3, 1], [3, 1, 2]] {
        let mut trio = Trio::flushing(FlushPolicy::Always);
        trio.append(2);
        trio.catch_up(&[2, 3]);
        for id in order {
            assert_eq!(trio.committed(), 0, "before {id} has synced");
            assert!(trio.node(id).claim_sync(NOW));
            sync(trio.node(id));
            trio.catch_up(&[2, 3]);
        }
        assert_eq!(trio.committed(), 2);
    }
}

#[test]
fn a_leader_left_alone_syncs_first_unless_the_policy_is_background() {
    for (flush_policy, unsynced) in [(FlushPolicy::Auto, 0), (FlushPolicy::Background, 2)] {
        let min_insync_replicas = Some(1);
        let mut trio =
            Trio::with(TopicConfig { flush_policy, min_insync_replicas, ..TopicConfig::default() });
        trio.set_isr(&[1]);
        trio.append(2);
        assert_eq!(trio.committed(), unsynced);
        sync(trio.leader());
        assert_eq!(trio.committed(), 2);
    }
}

#[test]
fn it_freezes_below_the_minimum_where_acks_all_is_refused() {
    let mut trio = Trio::flushing(FlushPolicy::Background);
    let waiting = trio.append(1).end;
    trio.set_isr(&[1]);
    trio.append(1);
    assert_eq!(trio.committed(), 0);
    assert!(trio.leader().poll_committed(waiting, WaiterId(1), Waker::noop()).is_pending());
    let refusal = trio.leader().check_enough_replicas().unwrap_err();
    assert_eq!(refusal.code, ErrorCode::NOT_ENOUGH_REPLICAS);

    trio.catch_up(&[2]);
    assert_eq!(trio.committed(), 0, "a candidate does not make up the number");
    trio.set_isr(&[1, 2]);
    assert_eq!((trio.committed(), trio.leader().check_enough_replicas()), (2, Ok(())));
    assert_eq!(trio.leader().take_woken().count(), 1);
}

#[test]
fn the_minimum_is_capped_at_the_number_of_replicas() {
    let mut trio =
        Trio::with(TopicConfig { min_insync_replicas: Some(5), ..TopicConfig::default() });
    trio.append(1);
    trio.catch_up(&[2, 3]);
    assert_eq!((trio.committed(), trio.leader().check_enough_replicas()), (1, Ok(())));
    trio.set_isr(&[1, 2]);
    assert!(trio.leader().check_enough_replicas().is_err());
}

#[test]
fn it_stands_still_until_the_controller_has_freed_every_standby() {
    let eligible = |state: &mut Partition| state.eligible = [3].into();
    let suspect = |state: &mut Partition| state.suspect = [3].into();
    for make_standby in [eligible, suspect] {
        let mut trio = Trio::new();
        trio.set_isr(&[1]);
        trio.change(make_standby);
        assert_eq!(trio.asked(), None, "below the minimum the standby is needed");
        trio.set_isr(&[1, 2]);
        trio.append(1);
        trio.catch_up(&[2]);
        assert_eq!(trio.asked(), Some(vec![1, 2]));
        assert_eq!(trio.committed(), 0);
        trio.change(|state| (state.eligible, state.suspect) = Default::default());
        assert_eq!(trio.committed(), 1);
    }
}

#[test]
fn a_sole_leader_frees_standbys_only_once_it_has_synced() {
    let mut trio =
        Trio::with(TopicConfig { min_insync_replicas: Some(1), ..TopicConfig::default() });
    trio.append(2);
    trio.catch_up(&[2, 3]);
    trio.change(|state| (state.isr, state.eligible) = ([1].into(), [2].into()));
    assert_eq!(trio.asked(), None);
    sync(trio.leader());
    assert!(trio.leader().take_isr_change(NOW).unwrap().is_synced);
}

#[test]
fn a_move_to_one_replica_ends_only_once_that_one_has_synced() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.catch_up(&[2, 3]);
    let moving = Reassignment { from: vec![1, 2, 3], to: vec![3] };
    trio.change(|state| state.reassignment = Some(Arc::new(moving)));
    for id in [1, 2, 3] {
        trio.catch_up(&[2, 3]);
        assert_eq!(trio.asked(), None, "before {id} has synced");
        assert!(trio.node(id).claim_sync(NOW));
        sync(trio.node(id));
    }
    trio.fetch(3);
    assert!(trio.leader().take_isr_change(NOW).unwrap().is_synced);
}

#[test]
fn a_removal_counts_only_once_the_controller_has_made_it() {
    let mut trio = Trio::new();
    trio.append(1);
    trio.now += MAX_LAG_MS + 1;
    trio.catch_up(&[2]);
    assert_eq!(trio.asked(), Some(vec![1, 2]));
    trio.fetch(2);
    assert_eq!(trio.committed(), 0);
    trio.set_isr(&[1, 2]);
    assert_eq!(trio.committed(), 1);
}

#[test]
fn a_candidate_holds_it_back_until_it_stalls() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.catch_up(&[3]);
    trio.append(1);
    trio.catch_up(&[2]);
    assert_eq!(trio.committed(), 0);
    trio.now += 1001;
    assert_eq!((trio.asked(), trio.committed()), (None, 1));
}

#[test]
fn an_addition_that_was_asked_for_holds_it_back_until_the_metadata_answers() {
    let mut trio = Trio::new();
    trio.set_isr(&[1, 2]);
    trio.catch_up(&[3]);
    assert_eq!([trio.asked(), trio.asked()], [Some(vec![1, 2, 3]), None]);
    trio.append(1);
    trio.catch_up(&[2]);
    trio.now += 2 * MAX_LAG_MS;
    assert_eq!(trio.asked(), Some(vec![1, 2, 3]), "the first request may yet be granted");
    trio.fetch(2);
    assert_eq!(trio.committed(), 0);
    trio.change(|_refused| {});
    assert_eq!(trio.committed(), 1);
}

#[test]
fn leader_and_follower_get_it_back_from_their_checkpoints() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.fetch(2);
    [1, 2].into_iter().for_each(|id| checkpoint(trio.node(id)));
    trio.catch_up(&[2, 3]);
    // Nothing but the high watermark has changed since the last checkpoint.
    [1, 2].into_iter().for_each(|id| checkpoint(trio.node(id)));
    trio.append(1);
    trio.fetch(2);
    for id in [1, 2] {
        sync(trio.node(id));
        trio.restart(id, |disk| disk.after_power_loss(&mut Rng::with_seed(0), 0.0));
        assert_eq!((trio.node(id).high_watermark(), trio.end_of(id)), (2, 3));
    }
}
