//! Quotas on bytes and on time. A pause is checked only from below, so a slow machine passes.

use std::time::{Duration, Instant};

use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Float};

use crate::client::Client;
use crate::node::Node;
use crate::requests::{TOPIC, batch, fetch_request, fetched, produce_request, produced, records};

/// A quiet client can save up one second.
fn start() -> (Node, Client) {
    crate::requests::start(&["quota.window.num=2"], &[])
}

fn set(client: &mut Client, (kind, name): (&str, Option<&str>), key: &str, value: Option<f64>) {
    let entity = vec![QuotaEntityPart { entity_type: kind.into(), name: name.map(Into::into) }];
    let (remove, value) = (value.is_none(), Float(value.unwrap_or_default()));
    let operations = vec![QuotaOperation { key: key.into(), value, remove }];
    let entries = vec![QuotaAlteration { entity, operations }];
    let reply = client.call(&AlterClientQuotasRequest { entries, validate_only: false });
    assert_eq!(reply.entries[0].error_code, ErrorCode::NONE);
}

fn produce(client: &mut Client, bytes: usize) -> i32 {
    let reply = client.call(&produce_request(TOPIC, 1, &batch(&"x".repeat(bytes))));
    produced(&reply).unwrap();
    reply.throttle_time_ms
}

#[test]
fn a_producer_past_its_quota_is_served_told_and_not_read() {
    let (node, mut admin) = start();
    set(&mut admin, ("client-id", Some("other")), "producer_byte_rate", Some(1.0));
    assert_eq!(produce(&mut admin, 200_000), 0);

    set(&mut admin, ("user", None), "producer_byte_rate", Some(100_000.0));
    let (mut client, start) = (Client::connect(&node), Instant::now());
    assert!((1000..1010).contains(&produce(&mut client, 200_000)));
    client.metadata(TOPIC);
    assert!(start.elapsed() >= Duration::from_secs(1));

    set(&mut admin, ("user", None), "producer_byte_rate", None);
    assert_eq!(produce(&mut client, 900_000), 0);
}

#[test]
fn a_client_without_replies_is_slowed_too() {
    let (_node, mut client) = start();
    set(&mut client, ("client-id", Some(Client::ID)), "producer_byte_rate", Some(100_000.0));
    let start = Instant::now();
    for _ in 0..5 {
        client.send(&produce_request(TOPIC, 0, &batch(&"x".repeat(50_000))));
    }
    assert_eq!(client.values().len(), 5);
    assert!(start.elapsed() >= Duration::from_millis(1500));
}

#[test]
fn a_consumer_gets_what_its_quota_saves_up_and_sheds_no_debt_by_reconnecting() {
    let (node, mut client) = start();
    for _ in 0..3 {
        produce(&mut client, 100_000);
    }
    set(&mut client, ("client-id", None), "consumer_byte_rate", Some(1000.0));
    let reply = client.call(&fetch_request(TOPIC, 0));
    assert!((99_000..100_000).contains(&reply.throttle_time_ms), "{}", reply.throttle_time_ms);
    assert_eq!(records(&fetched(reply)).len(), 1);

    let reply = Client::connect(&node).call(&fetch_request(TOPIC, 1));
    assert!(reply.topics.is_empty() && reply.throttle_time_ms > 30_000);
}

#[test]
fn time_on_a_thread_counts_and_a_wait_does_not() {
    let (_node, mut client) = start();
    set(&mut client, ("user", None), "request_percentage", Some(20.0));
    let waiting = FetchRequest { max_wait_ms: 1000, min_bytes: 1, ..fetch_request(TOPIC, 0) };
    assert_eq!(client.call(&waiting).throttle_time_ms, 0);

    set(&mut client, ("user", None), "request_percentage", Some(0.01));
    let mut pauses = (0..1000).map(|_| client.call(&MetadataRequest::default()).throttle_time_ms);
    assert!(pauses.any(|pause| pause > 0));
}
