//! What a node finds after a kill, a clean stop, or damage to its files.

use std::fs::{self, OpenOptions};
use std::io::Write;

use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::node::{assert_contains, refusal};
use crate::requests::*;

const REREADING: &str = "rereading";

#[test]
fn a_retry_is_recognised_after_a_kill_and_after_a_stop() {
    let (mut node, mut client) = start(&[], &[]);
    let id = client.call(&InitProducerIdRequest::default()).producer_id;
    let send = |client: &mut Client, sequences: [i32; 3]| {
        sequences.map(|sequence| client.produce(&numbered_batch(id, sequence)))
    };
    assert_eq!(send(&mut client, [0, 1, 1]), [Ok(0), Ok(1), Ok(1)]);
    assert_eq!(send(&mut restart(&mut node), [0, 1, 2]), [Ok(0), Ok(1), Ok(2)]);
    node.stop();
    let (mut client, gap) = (restart(&mut node), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(send(&mut client, [2, 4, 3]), [Ok(2), gap, Ok(3)]);
    assert_eq!(client.values(), ["0", "1", "2", "3"]);
    assert!(client.call(&InitProducerIdRequest::default()).producer_id > id);
}

#[test]
fn deleted_records_stay_deleted_after_a_kill() {
    let (mut node, mut client) = start(&[], &[]);
    for value in ["a", "b", "c"] {
        client.produce(&batch(value)).unwrap();
    }
    let partitions = vec![DeleteRecordsPartition { index: 0, offset: 2 }];
    let topics = vec![DeleteRecordsTopic { name: TOPIC.into(), partitions }];
    let response = client.call(&DeleteRecordsRequest { topics, timeout_ms: 60_000 });
    assert_eq!(response.topics[0].partitions[0].low_watermark, 2);

    let mut client = restart(&mut node);
    assert_eq!(client.values(), ["c"]);
    assert_eq!(client.fetch(1).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
}

#[test]
fn a_restart_begins_a_new_leader_epoch() {
    let (mut node, mut client) = start(&[], &[]);
    let old = client.metadata(TOPIC).partitions[0].leader_epoch;
    client.produce(&batch("a")).unwrap();
    let mut client = restart(&mut node);
    let new = client.metadata(TOPIC).partitions[0].leader_epoch;
    assert!(new > old);
    client.produce(&batch("b")).unwrap();

    let ends = [old, new].map(|leader_epoch| {
        let partitions = vec![LeaderEpochPartition { leader_epoch, ..Default::default() }];
        let topics = vec![LeaderEpochTopic { name: TOPIC.into(), partitions }];
        let response = client.call(&OffsetForLeaderEpochRequest { topics, replica_id: -1 });
        response.topics[0].partitions[0].end_offset
    });
    assert_eq!(ends, [1, 2]);
    let codes = [old, new, new + 1].map(|epoch| {
        let mut request = fetch_request(TOPIC, 0);
        request.topics[0].partitions[0].current_leader_epoch = epoch;
        fetched(client.call(&request)).error_code
    });
    assert_eq!(
        codes,
        [ErrorCode::FENCED_LEADER_EPOCH, ErrorCode::NONE, ErrorCode::UNKNOWN_LEADER_EPOCH]
    );
}

#[test]
fn sigterm_waits_for_no_parked_fetch_and_leaves_nothing_to_reread() {
    let (mut node, mut client) = start(&[], &[]);
    client.produce(&batch("a")).unwrap();
    let mut client = restart(&mut node);
    assert_contains(&node.log(), REREADING);

    let mut consumer = Client::connect(&node);
    consumer.send(&long_poll(0, i32::MAX));
    client.produce(&batch("b")).unwrap();
    assert!(!consumer.has_reply());
    node.stop();
    assert_eq!(restart(&mut node).values(), ["a", "b"]);
    assert!(!node.log().contains(REREADING), "{}", node.log());
}

#[test]
fn a_torn_tail_is_cut() {
    let (mut node, mut client) = start(&[], &[]);
    client.produce(&batch("whole")).unwrap();
    let mut segment = OpenOptions::new().append(true).open(&segments(&node)[0]).unwrap();
    segment.write_all(&batch("torn")[..65]).unwrap();
    let mut client = restart(&mut node);
    assert_contains(&node.log(), "cut a torn tail of 65 bytes");
    assert_eq!(client.produce(&batch("next")), Ok(1));
    assert_eq!(client.values(), ["whole", "next"]);
}

#[test]
fn a_damaged_partition_is_offline_while_the_others_serve() {
    let (mut node, mut client) = start(&[], &[]);
    client.create("healthy", &[]);
    client.produce(&batch("a")).unwrap();
    node.stop();
    let segment = segments(&node).remove(0);
    fs::write(&segment, "stump").unwrap();

    let mut client = restart(&mut node);
    assert_contains(&node.log(), "partition orders-0 is offline");
    assert_eq!(client.produce(&batch("b")), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(client.fetch(0).error_code, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!(produced(&client.call(&produce_request("healthy", -1, &batch("b")))), Ok(0));
    assert_eq!(fs::read(segment).unwrap(), b"stump");

    client.delete();
    client.create(TOPIC, &[]);
    assert_eq!(client.produce(&batch("afresh")), Ok(0));
}

#[test]
fn partitions_without_their_metadata_are_refused_and_kept() {
    let (mut node, mut client) = start(&[], &[]);
    client.produce(&batch("precious")).unwrap();
    node.stop();
    let data_dir = node.data_dir();
    fs::remove_dir_all(data_dir.join("metadata")).unwrap();
    // The first refusal must not leave behind what would satisfy the second start.
    for _ in 0..2 {
        let error = refusal(&["--data-dir", data_dir.to_str().unwrap()]);
        assert_contains(&error, "but its metadata is gone");
    }
    assert_eq!(segments(&node).len(), 1);
}
