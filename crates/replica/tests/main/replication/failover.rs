//! What a change of leader means to clients.

use std::task::{Poll, Waker};

use moldau_log::disk::MemoryDisk;
use moldau_metadata::NO_LEADER;
use moldau_replica::WaiterId;
use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchBuilder;

use super::Trio;
use crate::fixture::send;

/// Sends two records as producer 7, and gives their base offset.
fn produce(trio: &mut Trio, sequence: i32) -> Result<i64, ErrorCode> {
    send(trio.leader(), BatchBuilder::idempotent(7, 0, sequence), 2).map(|at| at.base_offset)
}

#[test]
fn a_request_must_name_the_leader_epoch_or_none() {
    let mut trio = Trio::new();
    trio.elect(2);
    trio.set_isr(&[1, 2]);
    let (fenced, unknown) = (ErrorCode::FENCED_LEADER_EPOCH, ErrorCode::UNKNOWN_LEADER_EPOCH);
    let outcomes = [-1, 0, 1, 2].map(|epoch| trio.leader().check_leading(epoch));
    assert_eq!(outcomes, [Ok(()), Err(fenced), Ok(()), Err(unknown)]);

    let elsewhere = Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(send(trio.node(1), BatchBuilder::default(), 1).map(drop), elsewhere);
    assert_eq!([1, 3].map(|id| trio.node(id).check_in_sync(1)), [Ok(()), elsewhere]);
}

#[test]
fn an_epoch_ends_where_the_next_known_one_starts() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.elect(2);
    trio.elect(1);
    trio.append(3);
    let ends = [0, 1, 2, 3].map(|epoch| trio.leader().end_of_epoch(epoch));
    assert_eq!(ends, [Some((0, 2)), Some((0, 2)), Some((2, 5)), None]);
}

#[test]
fn a_new_leader_names_no_latest_offset_below_what_its_predecessor_may_have_shown() {
    let mut trio = Trio::new();
    trio.append(2);
    [2, 3, 2, 3].into_iter().for_each(|id| trio.fetch(id));
    assert_eq!(trio.leader().latest_offset(), Ok(2));
    trio.elect(2);
    assert_eq!(trio.leader().latest_offset(), Err(ErrorCode::OFFSET_NOT_AVAILABLE));
    trio.catch_up(&[1, 3]);
    assert_eq!(trio.leader().latest_offset(), Ok(2));
}

#[test]
fn a_write_is_not_acknowledged_when_other_records_are_committed_at_its_offsets() {
    let mut trio = Trio::new();
    let lost = trio.append(1).end;
    let poll = |trio: &mut Trio| trio.node(1).poll_committed(lost, WaiterId(1), Waker::noop());
    assert!(poll(&mut trio).is_pending());
    trio.elect(2);
    assert_eq!(trio.node(1).take_woken().count(), 1);
    trio.append(2);
    trio.catch_up(&[1, 3]);
    trio.elect(1);
    assert_eq!(trio.committed(), 2);
    assert_eq!(poll(&mut trio), Poll::Ready(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)));
}

#[test]
fn a_new_leader_knows_the_retries_of_what_it_copied() {
    let mut trio = Trio::new();
    assert_eq!([0, 2].map(|sequence| produce(&mut trio, sequence)), [Ok(0), Ok(2)]);
    trio.fetch(2);
    trio.elect(2);
    let outcomes = [0, 2, 6, 4].map(|sequence| produce(&mut trio, sequence));
    assert_eq!(outcomes, [Ok(0), Ok(2), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER), Ok(4)]);
    assert_eq!(trio.end_of(2), 6);
}

#[test]
fn a_cut_forgets_the_batches_it_takes_and_remembers_the_five_before_them() {
    for restarts in [false, true] {
        let mut trio = Trio::new();
        for sequence in (0..20).step_by(2) {
            produce(&mut trio, sequence).unwrap();
            if sequence < 10 {
                trio.fetch(2);
            }
        }
        trio.elect(2);
        trio.append(1);
        trio.catch_up(&[1]);
        if restarts {
            trio.restart(1, MemoryDisk::after_kill);
        }
        trio.elect(1);
        assert_eq!([0, 8, 10].map(|sequence| produce(&mut trio, sequence)), [Ok(0), Ok(8), Ok(11)]);
    }
}

#[test]
fn only_the_suspects_of_a_leaderless_partition_report_their_logs() {
    let mut trio = Trio::new();
    trio.append(2);
    trio.change(|state| (state.isr, state.suspect) = ([].into(), [1, 2].into()));
    assert_eq!(trio.node(2).position_for_election(), None);
    trio.elect(NO_LEADER);
    let logs = [1, 2, 3].map(|id| {
        trio.node(id).position_for_election().map(|log| (log.last_epoch, log.end_offset))
    });
    assert_eq!(logs, [Some((0, 2)), Some((-1, 0)), None]);
}

#[test]
fn a_write_that_was_committed_before_the_leader_changed_is_still_acknowledged() {
    let mut trio = Trio::new();
    let committed = trio.append(1);
    trio.catch_up(&[2, 3]);
    let pending = trio.append(1);
    trio.elect(2);
    trio.append(3);
    trio.catch_up(&[1, 3]);
    assert_eq!([committed, pending].map(|it| trio.node(1).is_committed(it.end)), [true, false]);
}
