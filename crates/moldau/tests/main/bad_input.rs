//! Bad input costs its own request or connection, and nothing else.

use std::fs;

use moldau_wire::batch::{BatchBuilder, BatchHeader, HEADER_LEN};
use moldau_wire::compression::{Codec, Compression, MAX_DECOMPRESSED_BYTES};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, encode_request};

use crate::client::Client;
use crate::node::assert_contains;
use crate::requests::*;

fn sized(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

/// A frame with a null client id.
fn frame(api_key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    sized(
        &[&api_key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 1, 255, 255], body]
            .concat(),
    )
}

fn sealed(mut header: BatchHeader, payload: &[u8]) -> Vec<u8> {
    header.seal(payload);
    [&header.to_bytes()[..], payload].concat()
}

#[test]
fn a_bad_frame_closes_its_connection_after_the_replies_that_are_due() {
    let (node, mut bystander) = start(&["socket.request.max.bytes=100000"], &[]);
    let produce = encode_request(&produce_request(TOPIC, 1, &batch("lost")), 12, 1, "");
    let cases = [
        ("empty", sized(&[])),
        ("negative size", vec![0xff; 8]),
        ("oversized", 100_001_u32.to_be_bytes().to_vec()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("half a header", sized(&[0, 3, 0])),
        ("unknown API", frame(9999, 0, &[])),
        ("future version", frame(3, 999, &[])),
        ("lying array", frame(3, 1, &[0x7f, 0xff, 0xff, 0xff])),
        ("lying string", frame(3, 1, &[0, 0, 0, 1, 0x7f, 0xff, b'a'])),
        ("endless varint", frame(3, 12, &[0xff; 9])),
        ("lying records", sized(&produce[4..produce.len() - 10])),
    ];
    for (count, (name, bytes)) in (1..).zip(&cases) {
        let mut client = Client::connect(&node);
        let earlier = client.send(&produce_request(TOPIC, -1, &batch(name)));
        client.write(bytes);
        assert_eq!(produced(&client.receive(earlier)), Ok(count - 1), "{name}");
        client.assert_closed();
        assert_eq!(bystander.fetch(0).high_watermark, count, "{name}");
    }
    assert_eq!(node.log().matches("closed the connection").count(), cases.len(), "{}", node.log());
    assert!(!node.log().contains("panic"), "{}", node.log());
}

#[test]
fn half_a_frame_holds_up_nobody_and_is_never_served() {
    let (node, mut bystander) = start(&["num.network.threads=1"], &[]);
    let whole = encode_request(&produce_request(TOPIC, 1, &batch("lost")), 12, 1, "");
    let mut stalled = Client::connect(&node);
    stalled.write(&whole[..whole.len() - 1]);
    assert_eq!(bystander.produce(&batch("kept")), Ok(0));
    stalled.finish_writing();
    stalled.assert_closed();
    assert_eq!(bystander.values(), ["kept"]);
}

#[test]
fn a_bad_batch_costs_only_its_request() {
    let (_node, mut client) = start(&[], &[]);
    let good = batch("good");
    let (header, payload) = (BatchHeader::parse(&good).unwrap(), &good[HEADER_LEN..]);
    let with_byte = |at: usize, byte| {
        let mut bytes = good.clone();
        bytes[at] = byte;
        bytes
    };
    assert_eq!(client.produce(&with_byte(good.len() - 2, 0)), Err(ErrorCode::CORRUPT_MESSAGE));

    let mut not_gzip = header;
    not_gzip.attributes.set_codec(Codec::Gzip);
    for (name, bytes) in [
        ("nothing", Vec::new()),
        ("cut short", good[..good.len() - 1].to_vec()),
        ("old format", with_byte(16, 1)),
        ("no records", sealed(BatchHeader::default(), &[])),
        ("lying count", sealed(BatchHeader { record_count: i32::MAX, ..header }, payload)),
        ("lying offsets", sealed(BatchHeader { last_offset_delta: 5, ..header }, payload)),
        ("lying record", sealed(header, &[0xfe, 0xff, 0xff, 0xff, 0x0f, 0])),
        ("lying codec", sealed(not_gzip, payload)),
    ] {
        assert_eq!(client.produce(&bytes), Err(ErrorCode::INVALID_RECORD), "{name}");
    }
    assert_eq!(client.produce(&good), Ok(0));
}

fn bomb() -> Vec<u8> {
    let mut mebibyte = Vec::new();
    Compression::from(Codec::Zstd).compress(&vec![0; 1 << 20], &mut mebibyte);
    let mut header = BatchHeader::parse(&batch("")).unwrap();
    header.attributes.set_codec(Codec::Zstd);
    sealed(header, &mebibyte.repeat(8 * (MAX_DECOMPRESSED_BYTES >> 20)))
}

/// The replies to one request that holds all of `batches` for the same partition.
fn produce_each(client: &mut Client, batches: &[Vec<u8>]) -> Vec<ProducedPartition> {
    let entry = |batch: &Vec<u8>| produce_request(TOPIC, 1, batch).topics.remove(0).partitions;
    let mut request = produce_request(TOPIC, 1, &[]);
    request.topics[0].partitions = batches.iter().flat_map(entry).collect();
    client.call(&request).topics.remove(0).partitions
}

#[test]
fn a_decompression_bomb_is_too_large() {
    let (_node, mut client) = start(&[], &[]);
    assert!(bomb().len() < 100_000, "small enough to pass `max.message.bytes`");
    assert_eq!(client.produce(&bomb()), Err(ErrorCode::MESSAGE_TOO_LARGE));
    assert_eq!(client.produce(&batch("good")), Ok(0));
}

#[test]
fn one_request_gets_only_so_much_decompressed() {
    let (_node, mut client) = start(&[], &[]);
    let replies = produce_each(&mut client, &vec![bomb(); 9]);
    assert!(replies.iter().all(|reply| reply.error_code == ErrorCode::MESSAGE_TOO_LARGE));
    assert_contains(replies[8].error_message.as_ref().unwrap(), "1 GiB in all");
}

#[test]
fn one_reply_names_only_so_many_bad_records() {
    let (_node, mut client) = start(&[], &[]);
    let mut from_the_future = BatchBuilder::default();
    (0..600).for_each(|_| from_the_future.push(i64::MAX, None, None, &[]));
    let replies = produce_each(&mut client, &vec![from_the_future.finish(Codec::Lz4); 3]);
    assert!(replies.iter().all(|reply| reply.error_code == ErrorCode::INVALID_TIMESTAMP));
    let named: Vec<_> = replies.iter().map(|reply| reply.record_errors.len()).collect();
    assert_eq!(named, [600, 400, 0]);
}

#[test]
fn a_topic_name_never_becomes_a_path_outside_its_place() {
    let (node, mut client) = start(&[], &[]);
    let (data_dir, invalid) = (node.data_dir(), ErrorCode::INVALID_TOPIC_EXCEPTION);
    let home = data_dir.parent().unwrap();
    let count = || [&*data_dir, home].map(|path| fs::read_dir(path).unwrap().count());
    let before = count();
    let (absolute, long) = (format!("{}/out", home.display()), "x".repeat(250));
    for name in ["", ".", "..", "../out", "a/b", "a\\b", "a\0b", "a\nb", "é", &absolute, &long] {
        assert_eq!(client.try_create(name, &[]), Err(invalid), "{name:?}");
        assert_eq!(client.metadata(name).error_code, invalid, "{name:?}");
        assert!(produced(&client.call(&produce_request(name, 1, &batch("x")))).is_err());
    }
    assert_eq!(count(), before);

    // These are legal, though they look like the broker's own files or push a file name's limit.
    for name in ["metadata", "trash", "...", &long[1..]] {
        client.create(name, &[]);
        assert_eq!(produced(&client.call(&produce_request(name, -1, &batch("x")))), Ok(0));
    }
}

#[test]
fn a_client_that_is_too_old_is_named_in_the_log() {
    let (mut node, mut client) = start(&[], &[]);
    client.send_at(2, &produce_request(TOPIC, 1, &batch("old")));
    client.assert_closed();
    node.wait_for_log("too old: it sent Produce v2");
    assert_contains(&node.log(), Client::ID);
}

#[test]
fn a_client_that_is_too_new_learns_the_versions() {
    let (_node, mut client) = start(&[], &[]);
    let sent = client.send_at(999, &ApiVersionsRequest::default());
    let refusal = client.receive(sent.answered_at(0));
    assert_eq!(refusal.error_code, ErrorCode::UNSUPPORTED_VERSION);
    let own = refusal.api_keys.iter().find(|api| api.api_key == 18).unwrap();
    let retried = client.call_at(0, &ApiVersionsRequest::default());
    assert!(retried.api_keys.contains(own));
    let is_missing = |key| retried.api_keys.iter().all(|api| api.api_key != key);
    let missing: Vec<_> =
        APIS.iter().filter(|api| is_missing(api.key)).map(|api| api.name).collect();
    let only_inside_ask_controller =
        ["RegisterNode", "NodeHeartbeat", "ChangeIsr", "AllocateProducerIds"];
    assert_eq!(missing, only_inside_ask_controller);
}
