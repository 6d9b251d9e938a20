//! Order, acknowledgements, and settings that take effect at once.

use moldau_wire::ErrorCode;
use moldau_wire::batch::{BatchBuilder, BatchHeader};
use moldau_wire::compression::Codec;
use moldau_wire::messages::ListOffsetsPartition;

use crate::requests::*;

#[test]
fn pipelined_requests_keep_their_order_whatever_their_acks() {
    let (_node, mut client) = start(&[], &[]);
    let values: Vec<_> = (0..400).map(|number| number.to_string()).collect();
    let mut due = Vec::new();
    for ((offset, value), acks) in (0..).zip(&values).zip([-1, 0, 1].into_iter().cycle()) {
        let sent = client.send(&produce_request(TOPIC, acks, &batch(value)));
        due.extend((acks != 0).then_some((offset, sent)));
    }
    for (offset, sent) in due {
        assert_eq!(produced(&client.receive(sent)), Ok(offset));
    }
    assert_eq!(client.values(), values);
}

#[test]
fn the_end_of_the_log_counts_what_was_just_acknowledged() {
    let (_node, mut client) = start(&[], &[]);
    for offset in 0..20 {
        assert_eq!(produced(&client.call(&produce_request(TOPIC, 1, &batch("a")))), Ok(offset));
        assert_eq!(client.offset_at(ListOffsetsPartition::LATEST), offset + 1);
    }
}

#[test]
fn a_failure_without_acks_closes_the_connection() {
    let (_node, mut client) = start(&[], &[]);
    let two_acks = client.call(&produce_request(TOPIC, 2, &batch("a")));
    assert_eq!(produced(&two_acks), Err(ErrorCode::INVALID_REQUIRED_ACKS));
    client.send(&produce_request("missing", 0, &batch("a")));
    client.assert_closed();
}

#[test]
fn max_message_bytes_applies_to_the_next_request() {
    let (_node, mut client) = start(&[], &[]);
    let batch = batch("a");
    assert_eq!(client.produce(&batch), Ok(0));
    client.configure("max.message.bytes", &(batch.len() - 1).to_string());
    assert_eq!(client.produce(&batch), Err(ErrorCode::MESSAGE_TOO_LARGE));
    client.configure("max.message.bytes", &batch.len().to_string());
    assert_eq!(client.produce(&batch), Ok(1));
}

#[test]
fn compression_type_applies_to_the_next_request() {
    let (_node, mut client) = start(&[], &[]);
    let names = ["uncompressed", "gzip", "snappy", "lz4", "zstd"];
    let forced = names.into_iter().zip(Codec::ALL.map(Some));
    for (name, forced) in forced.chain([("producer", None)]) {
        client.configure("compression.type", name);
        for sent in Codec::ALL {
            let mut builder = BatchBuilder::default();
            builder.push(now_ms(), None, Some(name.as_bytes()), &[]);
            let offset = client.produce(&builder.finish(sent)).unwrap();
            let fetched = client.fetch(offset);
            let stored = BatchHeader::parse(&fetched_bytes(&fetched)).unwrap().attributes.codec();
            assert_eq!(stored, Ok(forced.unwrap_or(sent)), "{sent:?} into {name}");
            assert_eq!(records(&fetched), [(offset, name.to_owned())]);
        }
    }
}

#[test]
fn log_append_time_replaces_the_producers() {
    let (_node, mut client) = start(&[], &[("message.timestamp.type", "LogAppendTime")]);
    let before = now_ms();
    let response = client.call(&produce_request(TOPIC, -1, &batch_at(5, None, Some("a"))));
    let stamped = response.topics[0].partitions[0].log_append_time_ms;
    assert!((before..=now_ms()).contains(&stamped));
    assert_eq!(client.values(), ["a"]);
    assert_eq!([stamped, stamped + 1].map(|time| client.offset_at(time)), [0, -1]);
}
