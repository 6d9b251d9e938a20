//! Too many, too slow and too greedy clients, beside one that behaves.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use moldau_wire::encode_request;
use moldau_wire::messages::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::client::Client;
use crate::metrics::Scrape;
use crate::node::{Node, assert_contains};
use crate::requests::{batch, fetch_request, long_poll, produce_request, produced, start};

const MAX_RESIDENT_BYTES: usize = 500_000_000;

fn is_served(client: &mut Client) -> bool {
    client.is_answered(&ApiVersionsRequest::default())
}

#[track_caller]
fn assert_serves_within_its_memory(node: &Node) {
    let mut client = Client::connect(node);
    let value = "v".repeat(900_000);
    let offset = client.produce(&batch(&value)).unwrap();
    assert!(client.consume(offset) == [(offset, value)]);
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let peak = peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024;
        println!("at most {} MB were resident", peak / 1_000_000);
        assert!(peak < MAX_RESIDENT_BYTES, "{peak} bytes were resident");
    }
}

fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum }).unwrap();
}

#[test]
fn five_thousand_idle_or_stuck_connections_cost_little() {
    allow_many_sockets();
    let (node, _) = start(&[], &[]);
    let mut idle = Vec::from_iter((0..5000).map(|_| Client::connect(&node)));
    assert!(idle.iter_mut().all(is_served));
    assert_serves_within_its_memory(&node);

    let request = encode_request(&produce_request("none", 1, &[0; 120_000]), 12, 0, "");
    for client in &mut idle {
        client.write(&[&request[..], &[0]].concat());
        client.read_frame().unwrap();
    }
    assert_serves_within_its_memory(&node);
}

#[test]
fn two_hundred_halves_of_huge_requests_starve_nobody() {
    let (mut node, _) = start(&[], &[]);
    let (address, megabyte) = (node.address(), vec![0; 1_000_000]);
    let streams = Vec::from_iter((0..200).map(|_| TcpStream::connect(address).unwrap()));
    std::thread::scope(|scope| {
        for mut stream in &streams {
            let megabyte = &megabyte;
            scope.spawn(move || {
                stream.set_write_timeout(Some(Duration::from_secs(30)))?;
                stream.write_all(&100_000_000_u32.to_be_bytes())?;
                (0..50).try_for_each(|_| stream.write_all(megabyte))
            });
        }
        let evictions = |node: &Node| node.log().matches("queued.max.request.bytes").count();
        node.wait_for("two rounds of evictions", |node| (evictions(node) >= 4).then_some(()));
        assert_serves_within_its_memory(&node);
        streams.iter().for_each(|stream| _ = stream.shutdown(std::net::Shutdown::Both));
    });
}

#[test]
fn two_hundred_clients_that_never_read_starve_nobody() {
    let (mut node, mut client) = start(&[], &[]);
    client.produce(&batch(&"x".repeat(30_000))).unwrap();
    // Ranges this small are copied, so each reply takes 45 MB if it can.
    let topics = Vec::from_iter((0..1500).map(|index| format!("t{index}")));
    let mut greedy = FetchRequest::default();
    for name in &topics {
        client.create(name, &[]);
        produced(&client.call(&produce_request(name, 1, &batch(&"x".repeat(30_000))))).unwrap();
        greedy.topics.extend(fetch_request(name, 0).topics);
    }
    let mut clients = Vec::from_iter((0..200).map(|_| Client::connect(&node)));
    clients.iter_mut().for_each(|client| _ = client.send(&greedy));
    // They are sent away only while somebody goes short, and may all have been answered by then.
    node.wait_for("an eviction", |node| {
        let mut reader = Client::connect(node);
        reader.send(&greedy);
        _ = reader.read_frame();
        node.log().contains("queued.max.request.bytes").then_some(())
    });
    assert_serves_within_its_memory(&node);
}

#[test]
fn requests_larger_than_the_memory_for_them_take_turns() {
    let (node, mut reader) =
        start(&["queued.max.request.bytes=1", "message.max.bytes=30000000"], &[]);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let mut client = Client::connect(&node);
            scope.spawn(move || {
                (0..2).for_each(|_| _ = client.produce(&batch(&"x".repeat(20_000_000))).unwrap())
            });
        }
    });
    assert_eq!(reader.fetch(0).high_watermark, 6);
}

#[test]
fn connections_are_limited_in_all_and_by_address_but_never_those_of_nodes() {
    for limit in [
        "max.connections=2",
        "max.connections.per.ip=2",
        "max.connections.per.ip.overrides=127.0.0.1:2",
    ] {
        let (mut node, first) = start(&[limit], &[]);
        let mut second = Client::connect(&node);
        assert!(is_served(&mut second));
        assert!(!is_served(&mut Client::connect(&node)));
        node.wait_for_log("has 2 connections");

        let _silent = Vec::from_iter((0..100).map(|_| Client::connect(&node)));
        assert!(Client::connect(&node).is_answered(&FindQuorumRequest {}));

        drop(first);
        node.wait_for("a free place", |node| is_served(&mut Client::connect(node)).then_some(()));
    }
}

#[test]
fn silence_ends_a_connection_but_a_wait_for_records_does_not() {
    let (node, idle) = start(&["connections.max.idle.ms=1000"], &[]);
    let (mut waiting, mut peer) = (Client::connect(&node), Client::connect(&node));
    let sent = waiting.send(&long_poll(0, 1));
    assert!(peer.is_answered(&FindQuorumRequest {}));
    idle.assert_closed();
    Client::connect(&node).assert_closed();

    Client::connect(&node).produce(&batch("late")).unwrap();
    assert_eq!(waiting.receive(sent).topics.len(), 1);
    assert!(peer.is_answered(&FindQuorumRequest {}));
}

#[test]
fn a_login_has_a_time_limit() {
    let listener = "listeners=SASL_PLAINTEXT://127.0.0.1:0";
    let mut node = Node::start(&["--set", listener, "--set", "connections.max.login.ms=100"]);
    let mut chatty = Client::connect(&node);
    node.wait_for("it to hang up", |_| (!is_served(&mut chatty)).then_some(()));
    node.wait_for_log("connections.max.login.ms");
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_file_descriptors_is_survived() {
    let (mut node, mut early) = start(&[], &[]);
    early.produce(&batch("before")).unwrap();
    let limit = Rlimit { current: Some(100), maximum: Some(100) };
    let pid = rustix::process::Pid::from_raw(node.pid() as i32);
    rustix::process::prlimit(pid, Resource::Nofile, limit).unwrap();
    let crowd = Vec::from_iter((0..200).map(|_| Client::connect(&node)));
    node.wait_for_log("cannot accept a connection");
    assert_contains(&node.log(), "Too many open files");
    early.produce(&batch("during")).unwrap();

    drop(crowd);
    assert_eq!(Client::connect(&node).values(), ["before", "during"]);
}

#[test]
fn a_size_that_is_claimed_before_the_login_takes_no_memory() {
    let node = Node::start(&[
        "--ephemeral",
        "--set=listeners=SASL_PLAINTEXT://127.0.0.1:0",
        "--set=admin.login.required=false",
    ]);
    let mut clients = Vec::from_iter((0..100).map(|_| Client::connect(&node)));
    let request = encode_request(&ApiVersionsRequest::default(), 0, 0, "");
    for client in &mut clients {
        client.write(&[&request[..], &65_000_u32.to_be_bytes()].concat());
        client.read_frame().unwrap();
    }
    assert!(Scrape::of(&node).get("moldau_buffered_bytes").unwrap() <= 400.0);
}
