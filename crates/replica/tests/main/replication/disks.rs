//! Full disks and damaged batches, between a leader and its followers.

use moldau_log::Storage;
use moldau_log::disk::Disk;
use moldau_replica::{FollowError, Identity, may_refill};
use moldau_wire::{ErrorCode, Uuid};

use super::*;
use crate::fixture::send;

const MIB: u64 = 1 << 20;

impl Trio {
    /// Opens the node's replica of `topic` on a disk with a reserve of 1 MiB.
    fn give_reserve(&mut self, id: i32, topic: &str) -> Arc<Storage> {
        let Self { config, state, image, disks, .. } = &*self;
        let storage = storage(&disks[slot(id)]);
        storage.tend_space(MIB).unwrap();
        let identity = Identity { topic, topic_id: Uuid::from_u128(1), index: 0, node_id: id };
        let assignment = Assignment { config, state, image, max_lag_ms: MAX_LAG_MS };
        *self.node(id) = Replica::open(&storage, identity, assignment, NOW).unwrap().0;
        storage
    }

    /// Has the disk measured with `free` bytes beside the reserve.
    fn leave_free(&mut self, id: i32, storage: &Storage, free: u64) {
        let disk = &self.disks[slot(id)];
        disk.set_capacity(Some(16 * MIB));
        let filler = disk.create("filler".as_ref()).unwrap();
        filler.allocate(disk.capacity("".as_ref()).unwrap().available - free).unwrap();
        storage.tend_space(MIB).unwrap();
        self.node(id).note_space();
    }
}

#[test]
fn a_full_leader_refuses_new_batches_and_still_knows_a_retry() {
    let mut trio = Trio::new();
    let storage = trio.give_reserve(1, "orders");
    let numbered = |sequence| BatchBuilder::idempotent(7, 0, sequence);
    let first = send(trio.leader(), numbered(0), 1).unwrap();
    trio.leave_free(1, &storage, 0);
    assert_eq!(send(trio.leader(), numbered(1), 1), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(send(trio.leader(), numbered(0), 1), Ok(first));
    trio.leave_free(1, &storage, 2 * MIB);
    assert_eq!(send(trio.leader(), numbered(1), 1).unwrap().base_offset, 1);
}

#[test]
fn offsets_are_committed_until_a_quarter_of_the_reserve_is_left() {
    let mut trio = Trio::new();
    let storage = trio.give_reserve(1, "__consumer_offsets");
    trio.leave_free(1, &storage, 0);
    let accepted = (0..100).take_while(|_| send(trio.leader(), Default::default(), 1000).is_ok());
    assert!((30..100).contains(&accepted.count()));
    assert!((MIB / 8..=MIB / 4).contains(&storage.space().reserved_bytes()));
}

#[test]
fn a_full_follower_copies_only_while_in_sync_and_stays_out_until_it_has_room() {
    let mut trio = Trio::new();
    let storage = trio.give_reserve(3, "orders");
    trio.leave_free(3, &storage, 0);
    trio.append(2);
    trio.catch_up(&[2, 3]);
    trio.set_isr(&[1, 2]);
    trio.catch_up(&[2, 3]);
    assert_eq!(trio.asked(), None);

    trio.append(1);
    trio.catch_up(&[2]);
    trio.leader().delete_records(2).unwrap();
    trio.fetch(3);
    assert_eq!((trio.node(3).log().start_offset(), trio.end_of(3)), (2, 2));

    trio.leave_free(3, &storage, 2 * MIB);
    trio.catch_up(&[3]);
    assert_eq!(trio.asked(), Some(vec![1, 2, 3]));
}

#[test]
fn a_follower_that_is_sent_damage_makes_its_leader_doubt_now_and_then() {
    let mut trio = Trio::new();
    trio.append(1);
    let (news, mut records) = trio.answer_for(2);
    assert_eq!(trio.leader().take_doubt(NOW), None);
    *records.last_mut().unwrap() ^= 1;
    assert!(matches!(trio.node(2).follow(&news, &records, NOW), Err(FollowError::Damaged(_))));
    let doubts = [0, 1000, 30_000].map(|later| {
        trio.report(2);
        trio.leader().take_doubt(NOW + later)
    });
    assert_eq!(doubts, [Some(0), None, Some(0)]);
}

#[test]
fn a_replica_is_emptied_only_under_a_later_leader_that_does_not_count_on_it() {
    let free = Partition { isr: [1].into(), leader: 1, leader_epoch: 5, ..Partition::default() };
    assert!(may_refill(&free, 2, 4));
    for held in [
        Partition { leader_epoch: 4, ..free.clone() },
        Partition { leader: -1, ..free.clone() },
        Partition { isr: [1, 2].into(), ..free.clone() },
        Partition { eligible: [2].into(), ..free.clone() },
        Partition { suspect: [2].into(), ..free.clone() },
    ] {
        assert!(!may_refill(&held, 2, 4), "{held:?}");
    }
}
