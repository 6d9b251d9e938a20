//! Transactions over a change of leader.

use super::Trio;
use crate::fixture::NOW;
use crate::transactions::{Writer, aborted, compact, compacted};

#[test]
fn a_cut_reopens_the_transaction_whose_marker_it_takes() {
    let (mut trio, mut writer) = (Trio::new(), Writer::new(7));
    writer.write(trio.leader(), "k").unwrap();
    trio.catch_up(&[2, 3]);
    let mut again = writer;
    writer.end(trio.leader(), false);
    trio.elect(2);
    trio.append(2);
    trio.catch_up(&[1, 3]);
    assert_eq!((trio.node(1).high_watermark(), trio.node(1).last_stable_offset()), (3, 0));
    assert_eq!(aborted(trio.node(1), 0..3), []);

    again.end(trio.leader(), false);
    trio.catch_up(&[1, 3]);
    assert_eq!((trio.node(1).last_stable_offset(), aborted(trio.node(1), 0..1)), (4, vec![(7, 0)]));
}

#[test]
fn after_an_unclean_election_a_transaction_that_lost_its_marker_is_open_everywhere() {
    let (mut trio, mut writer) = (Trio::new(), Writer::new(7));
    writer.write(trio.leader(), "k").unwrap();
    trio.catch_up(&[2, 3]);
    trio.set_isr(&[1, 2]);
    writer.end(trio.leader(), true);
    trio.catch_up(&[2]);
    assert_eq!(trio.node(1).last_stable_offset(), 2);
    trio.set_isr(&[3]);
    trio.elect(3);
    trio.append(2);
    trio.catch_up(&[1]);
    assert_eq!(trio.node(1).last_stable_offset(), 0);
}

#[test]
fn a_marker_stays_until_every_replica_has_it() {
    let (mut trio, mut writer) = (Trio::with(compacted()), Writer::new(7));
    writer.write(trio.leader(), "k").unwrap();
    trio.catch_up(&[2, 3]);
    trio.set_isr(&[1, 2]);
    writer.end(trio.leader(), false);
    trio.append(1);
    trio.catch_up(&[2]);
    for now in [NOW, NOW + 5000] {
        assert_eq!(compact(trio.leader(), now), "1! 2");
    }
    (0..4).for_each(|_| trio.fetch(3));
    assert_eq!((trio.node(3).last_stable_offset(), aborted(trio.node(3), 0..1)), (3, vec![(7, 0)]));
    trio.set_isr(&[1, 2, 3]);
    assert_eq!(compact(trio.leader(), NOW + 100_000), "2");
}
