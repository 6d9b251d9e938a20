//! Long polls, sizes, sessions and look-ups by time.

use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::requests::*;

#[test]
fn a_produce_wakes_a_parked_fetch_and_the_requests_behind_it() {
    let (node, mut producer) = start(&[], &[]);
    let mut consumer = Client::connect(&node);
    let parked = consumer.send(&long_poll(0, 1));
    let behind = consumer.send(&produce_request(TOPIC, -1, &batch("behind")));
    producer.create("unrelated", &[]);
    assert!(!consumer.has_reply());

    assert_eq!(producer.produce(&batch("first")), Ok(0));
    assert_eq!(records(&fetched(consumer.receive(parked))), [(0, "first".into())]);
    assert_eq!(produced(&consumer.receive(behind)), Ok(1));
}

#[test]
fn a_fetch_waits_for_min_bytes_or_its_deadline() {
    let (node, mut producer) = start(&[], &[]);
    let (mut consumer, batch) = (Client::connect(&node), batch("a"));
    let poll = long_poll(0, 3 * batch.len() as i32);
    let parked = consumer.send(&poll);
    for count in 1..=3 {
        assert!(!consumer.has_reply());
        producer.produce(&batch).unwrap();
        let impatient = producer.call(&FetchRequest { max_wait_ms: 10, ..poll.clone() });
        assert_eq!(records(&fetched(impatient)).len(), count);
    }
    assert_eq!(records(&fetched(consumer.receive(parked))).len(), 3);
}

#[test]
fn a_backlog_meets_min_bytes_though_whole_batches_fall_short_of_it() {
    let (_node, mut client) = start(&[], &[]);
    let batch = batch("a");
    (0..3).for_each(|_| _ = client.produce(&batch).unwrap());
    let limit = 2 * batch.len() as i32 + 1;
    let mut poll = long_poll(0, limit);
    poll.topics[0].partitions[0].max_bytes = limit;
    assert_eq!(records(&fetched(client.call(&poll))).len(), 2);
}

#[test]
fn an_offset_beyond_the_end_is_refused_without_waiting() {
    let (_node, mut client) = start(&[], &[]);
    assert_eq!(fetched(client.call(&long_poll(1, 1))).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
}

#[test]
fn fetches_of_any_size_cross_segments() {
    let (node, mut client) = start(&[], &[("segment.bytes", "1048576")]);
    // On both sides of the size from which the broker sends straight from the file.
    let value = |offset: i64| offset.to_string().repeat([1, 10_000, 150_000][offset as usize % 3]);
    let expected: Vec<_> = (0..30).map(|offset| (offset, value(offset))).collect();
    for (offset, value) in &expected {
        assert_eq!(client.produce(&batch(value)), Ok(*offset));
    }
    assert!(segments(&node).len() >= 3);
    assert!(client.consume(0) == expected);

    // All at once, so that replies from memory and from files queue behind each other.
    let one_batch = |offset| FetchRequest { max_bytes: 1, ..fetch_request(TOPIC, offset) };
    let sent: Vec<_> = (0..30).map(|offset| client.send(&one_batch(offset))).collect();
    for (sent, record) in sent.into_iter().zip(expected) {
        assert!(records(&fetched(client.receive(sent))) == [record]);
    }
    // More is there than `min_bytes` asks for, though not in one segment.
    assert!(!records(&fetched(client.call(&long_poll(0, 2 << 20)))).is_empty());
}

#[test]
fn a_session_reports_only_what_has_changed() {
    let (_node, mut client) = start(&[], &[]);
    client.create("quiet", &[]);
    let mut open = FetchRequest { session_epoch: 0, ..fetch_request("quiet", 0) };
    open.topics.extend(fetch_request(TOPIC, 0).topics);
    let FetchResponse { session_id, topics, .. } = client.call(&open);
    assert!(session_id != 0 && topics.len() == 2);
    let next = |session_epoch| FetchRequest { session_id, session_epoch, ..Default::default() };
    assert_eq!(client.call(&next(1)).topics, []);

    client.produce(&batch("a")).unwrap();
    let response = client.call(&next(2));
    assert_eq!(response.topics.len(), 1);
    assert_eq!(records(&fetched(response)), [(0, "a".into())]);
    let moved_on = FetchRequest { topics: fetch_request(TOPIC, 1).topics, ..next(3) };
    assert_eq!(client.call(&moved_on).topics, []);

    client.produce(&batch("b")).unwrap();
    let forgotten =
        ForgottenTopic { name: TOPIC.into(), partitions: vec![0], ..Default::default() };
    let forget = FetchRequest { forgotten_topics: vec![forgotten], ..next(4) };
    assert_eq!(client.call(&forget).topics, []);

    assert_eq!(client.call(&next(4)).error_code, ErrorCode::INVALID_FETCH_SESSION_EPOCH);
    assert_eq!(client.call(&next(-1)).session_id, 0);
    assert_eq!(client.call(&next(5)).error_code, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn a_time_finds_the_first_record_that_is_not_older() {
    let (mut node, mut client) = start(&[], &[("segment.ms", "25"), ("retention.ms", "-1")]);
    for timestamp in [10, 30, 20, 50, 90, 60] {
        client.produce(&batch_at(timestamp, None, Some("a"))).unwrap();
    }
    assert!(segments(&node).len() >= 3);
    let times = [0, 10, 11, 20, 31, 55, 90, 91, ListOffsetsPartition::MAX_TIMESTAMP];
    let offsets = [0, 0, 1, 1, 3, 4, 4, -1, 4];
    assert_eq!(times.map(|time| client.offset_at(time)), offsets);
    let mut client = restart(&mut node);
    assert_eq!(times.map(|time| client.offset_at(time)), offsets);
}
