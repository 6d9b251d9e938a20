//! `moldau produce`, `consume` and `bench`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use moldau_testkit::TestNode;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// `command` is cut at spaces.
fn spawn(node: &TestNode, command: &str) -> Child {
    Command::new(env!("CARGO_BIN_EXE_moldau"))
        .args(command.split(' '))
        .args(["-b", node.bootstrap_servers()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn run(node: &TestNode, command: &str, input: &[u8]) -> Output {
    let mut child = spawn(node, command);
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn ok(node: &TestNode, command: &str, input: &[u8]) -> String {
    let output = run(node, command, input);
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fails(node: &TestNode, command: &str, input: &[u8], expected: &str) {
    let output = run(node, command, input);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains(expected), "{command}: {message}");
}

fn node_with(lines: &[u8]) -> TestNode {
    let node = TestNode::start();
    ok(&node, "produce t", lines);
    node
}

#[test]
fn lines_come_back_from_where_they_are_asked_for() {
    let node = node_with(b"\xef\xbb\xbfa\r\n\r\nb\r\nc");
    assert_eq!(ok(&node, "consume t --from-beginning --exit-at-end", b""), "a\n\nb\nc\n");
    assert_eq!(ok(&node, "consume t --offset 2 -n 1", b""), "b\n");
    let all = "a\n\nb\nc\n";
    for (offset, expected) in [("beginning", all), ("end", ""), ("-2", "b\nc\n"), ("-9", all)] {
        assert_eq!(ok(&node, &format!("consume t -e -o {offset}"), b""), expected, "{offset}");
    }
    assert_eq!(ok(&node, "consume t --time 2001-01-01T00:00:00Z -n 1", b""), "a\n");
    assert_eq!(ok(&node, "consume t --time 2999-01-01T00:00:00Z -e", b""), "");
    assert_eq!(ok(&node, "consume t -e", b""), "");
}

#[test]
fn keys_headers_and_raw_bytes_show_in_formats_and_json() {
    let node = TestNode::start_with(&[("num.partitions", "3")]);
    ok(&node, "produce t -p 2 -K :: -H a=1 -H b=2 --raw", b"k::v::w\n::\xff\n");
    let line = ok(&node, r"consume t --from-beginning -n 1 -f %t/%p@%o\t%k(%K)=%s(%S)%%%h\n", b"");
    assert_eq!(line, "t/2@0\tk(1)=v::w(4)%a=1,b=2\n");
    let record: Value = ok(&node, "consume t -p 2 -o 1 -e --json", b"").parse().unwrap();
    assert_eq!((&record["key"], &record["value"]), (&json!(""), &json!({ "base64": "/w==" })));
    assert_eq!(record["headers"][1], json!({ "key": "b", "value": "2" }));
}

#[test]
fn a_bad_line_stops_the_input_after_those_before_it() {
    let node = TestNode::start();
    fails(&node, "produce t -K :", b"k:a\nb\nk:c\n", "line 2: it has no \":\"");
    fails(&node, "produce t", b"d\n\xe9\ne\n", "lines sent before it: 1");
    assert_eq!(ok(&node, "consume t --from-beginning -e", b""), "a\nd\n");
}

#[test]
fn mistakes_fail_with_their_cause() {
    let node = node_with(b"a\n");
    fails(&node, "produce t --file missing.txt", b"", "cannot open missing.txt");
    fails(&node, "consume missing -e", b"", "missing");
    fails(&node, "consume t -e -p 1", b"", "no partition 1");
    fails(&node, "consume t -e -o 9", b"", "-o beginning");
    fails(&node, "consume t -e -o last", b"", "`beginning`");
    fails(&node, "produce bad/name", b"a", "ASCII letters");
    fails(&node, "consume t -e --time 1769850000", b"", "if it is seconds");
    fails(&node, "group reset g --to-time 2026-01-31T09:00:00", b"", "with its zone");
    fails(&node, "consume t -e -f %q", b"", "`%q` means nothing");
}

#[test]
fn a_record_that_the_broker_refuses_fails_the_command() {
    let node = TestNode::start_with(&[("message.max.bytes", "200")]);
    fails(&node, "produce t", &[b'a'; 500], "MESSAGE_TOO_LARGE");
}

#[test]
fn a_group_commits_only_what_was_printed() {
    let node = node_with(b"a\nb\nc\n");
    assert_eq!(ok(&node, "consume t -g g --from-beginning -n 1", b""), "a\n");

    let mut unread = spawn(&node, "consume t -g g");
    drop(unread.stdout.take());
    let output = unread.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

    assert_eq!(ok(&node, "consume t -g g -e", b""), "b\nc\n");
}

#[test]
fn lines_flow_while_the_input_is_open_and_ctrl_c_closes_cleanly() {
    let node = node_with(b"a\n");
    let mut consumer = spawn(&node, "consume t -g g --from-beginning");
    let mut producer = spawn(&node, "produce t");
    producer.stdin.as_mut().unwrap().write_all(b"b\n").unwrap();
    let printed = BufReader::new(consumer.stdout.as_mut().unwrap()).lines().take(2);
    assert_eq!(printed.map(Result::unwrap).collect::<Vec<_>>(), ["a", "b"]);

    kill_process(Pid::from_child(&consumer), Signal::INT).unwrap();
    assert!(consumer.wait().unwrap().success() && producer.wait().unwrap().success());
    assert_eq!(ok(&node, "consume t -g g --from-beginning -e", b""), "");
}

#[test]
fn a_new_group_that_finds_nothing_still_keeps_its_place() {
    let node = node_with(b"a\n");
    assert_eq!(ok(&node, "consume t -g g -e", b""), "");
    ok(&node, "produce t", b"b\n");
    assert_eq!(ok(&node, "consume t -g g -e", b""), "b\n");
}

#[test]
fn a_live_member_is_described_blocks_a_reset_and_leaves_nothing_for_a_second() {
    let node = node_with(b"a\n");
    let consume = "consume t -g g --from-beginning -X heartbeat.interval.ms=50";
    // The range assignor serves members in the order of their ids, which begin with `client.id`.
    let mut first = spawn(&node, &format!("{consume} -X client.id=first"));
    let printed = BufReader::new(first.stdout.as_mut().unwrap()).lines().next();
    let described = run(&node, "group describe g --json", b"");
    let reset = run(&node, "group reset g -t t --to-earliest --execute", b"");
    let second = run(&node, &format!("{consume} -X client.id=second -e"), b"");
    kill_process(Pid::from_child(&first), Signal::INT).unwrap();
    assert!(first.wait().unwrap().success());

    assert_eq!(printed.unwrap().unwrap(), "a");
    let group: Value = serde_json::from_slice(&described.stdout).unwrap();
    assert_eq!((&group["state"], &group["assignor"]), (&json!("Stable"), &json!("range")));
    assert_eq!(group["members"][0]["client_id"], "first");
    assert_eq!(group["partitions"][0]["member"], group["members"][0]["member"]);
    let said = |output: &Output, text| String::from_utf8_lossy(&output.stderr).contains(text);
    assert!(!reset.status.success() && said(&reset, "has members"), "{reset:?}");
    assert!(second.status.success() && said(&second, "nothing to read"), "{second:?}");
}

#[test]
fn bench_reports_its_rates_and_deletes_its_topic() {
    let node = TestNode::start();
    let report: Value = ok(&node, "bench -n 2000 -p 3 -X acks=1 --json", b"").parse().unwrap();
    for figure in ["/produce/records_per_second", "/consume/records_per_second", "/latency_ms/p99"]
    {
        assert!(report.pointer(figure).and_then(Value::as_f64) > Some(0.0), "{report}");
    }
    assert!(!ok(&node, "topic list", b"").contains("moldau-bench"));
}
