//! One node with damaged files, or without file descriptors. Filling a disk takes a file system of
//! its own, and so is left to `cargo xtask interop`.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use moldau_wire::ErrorCode;
use moldau_wire::messages::InitProducerIdRequest;
use serde_json::{Value, json};

use crate::client::Client;
use crate::cluster::probe::until_eq;
use crate::node::{Node, assert_contains};
use crate::requests::*;

const OFFLINE: ErrorCode = ErrorCode::KAFKA_STORAGE_ERROR;
const EAGER_SCRUBBER: &str = "log.scrub.backoff.ms=0";

/// Flips a bit in the first place where the file has `text`.
pub(crate) fn damage(path: &Path, text: &str) {
    let bytes = fs::read(path).unwrap();
    let at = bytes.windows(text.len()).position(|it| it == text.as_bytes()).unwrap();
    let file = OpenOptions::new().write(true).open(path).unwrap();
    file.write_all_at(&[bytes[at] ^ 1], at as u64).unwrap();
}

/// What `moldau log repair` prints for [`TOPIC`], or its error.
pub(crate) fn repair(data_dir: &Path, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(["log", "repair"]).arg(data_dir.join(format!("{TOPIC}-0"))).args(args);
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn with_three_records(settings: &[&str]) -> (Node, Client) {
    let (node, mut client) = start(settings, &[]);
    for value in ["first", "second", "third"] {
        client.produce(&batch(value)).unwrap();
    }
    (node, client)
}

#[test]
fn damage_takes_one_partition_offline_until_it_is_repaired_beside_the_running_node() {
    let (mut node, mut client) = with_three_records(&[EAGER_SCRUBBER]);
    client.create("healthy", &[]);
    let (data_dir, segment) = (node.data_dir(), segments(&node).remove(0));
    assert_contains(&repair(&data_dir, &["--execute"]).unwrap_err(), "the node is running");

    damage(&segment, "second");
    node.wait_for_log(&format!("orders-0 is offline: {} is damaged", segment.display()));
    assert_contains(&node.log(), "moldau log repair");
    assert_eq!(client.fetch(0).error_code, OFFLINE);
    assert_eq!(client.produce(&batch("refused")), Err(OFFLINE));
    assert_eq!(produced(&client.call(&produce_request("healthy", -1, &batch("b")))), Ok(0));

    let before = fs::read(&segment).unwrap();
    let plan = node.wait_for("the mark", |_| repair(&data_dir, &["--json"]).ok());
    let plan: Value = serde_json::from_str(&plan).unwrap();
    let (file, bytes) = (segment.file_name().unwrap().to_str(), batch("second").len());
    let loss = json!({"file": file, "first_lost": 1, "last_lost": 1, "bytes": bytes});
    assert_eq!((&plan["losses"], &plan["executed"]), (&json!([loss]), &json!(false)));
    assert_eq!(fs::read(&segment).unwrap(), before);

    assert_contains(&repair(&data_dir, &["--execute"]).unwrap(), "The partition is repaired");
    until_eq(|| client.produce(&batch("fourth")), Ok(3));
    assert_eq!(client.values(), ["first", "third", "fourth"]);
    assert_eq!(restart(&mut node).values(), ["first", "third", "fourth"]);
}

#[test]
fn damage_is_remembered_over_a_restart_and_repaired_while_the_node_is_stopped() {
    let (mut node, mut client) = start(&[EAGER_SCRUBBER], &[]);
    let id = client.call(&InitProducerIdRequest::default()).producer_id;
    client.produce(&batch("doomed")).unwrap();
    client.produce(&numbered_batch(id, 0)).unwrap();
    let data_dir = node.data_dir();
    damage(&segments(&node)[0], "doomed");
    node.wait_for_log("orders-0 is offline");
    node.stop();
    assert_eq!(restart(&mut node).fetch(0).error_code, OFFLINE);
    node.stop();

    repair(&data_dir, &["--execute"]).unwrap();
    assert_contains(&repair(&data_dir, &[]).unwrap(), "needs no repair");
    let mut client = restart(&mut node);
    assert_eq!(client.produce(&numbered_batch(id, 0)), Ok(1));
    assert_eq!(client.values(), ["0"]);
}

#[test]
fn a_partition_that_did_not_open_comes_back_without_a_restart() {
    let (mut node, _) = with_three_records(&[]);
    node.stop();
    let data_dir = node.data_dir();
    fs::write(data_dir.join("orders-0/checkpoint"), "rubbish").unwrap();
    let mut client = restart(&mut node);
    assert_eq!(client.fetch(0).error_code, OFFLINE);
    assert_contains(&repair(&data_dir, &["--execute"]).unwrap(), "no sound checkpoint");
    until_eq(|| client.produce(&batch("fourth")), Ok(3));
    assert_eq!(client.values(), ["first", "second", "third", "fourth"]);
}

#[test]
fn compaction_finds_damage_without_the_scrubbers_rounds() {
    let (mut node, mut client) =
        with_three_records(&["log.scrub.bytes.per.second=0", "log.cleaner.backoff.ms=10"]);
    damage(&segments(&node)[0], "third");
    client.configure("max.compaction.lag.ms", "1");
    client.configure("cleanup.policy", "compact");
    node.wait_for_log("orders-0 is offline");

    client.delete();
    client.create(TOPIC, &[]);
    assert_eq!(client.produce(&batch("afresh")), Ok(0));
}

#[test]
fn a_repair_of_something_else_says_what_to_name() {
    let (mut node, mut client) = with_three_records(&[]);
    let data_dir = node.data_dir();
    assert_contains(&repair(&data_dir.join("nowhere"), &[]).unwrap_err(), "DATA_DIR/orders-0");
    client.delete();
    node.stop();
    fs::create_dir(data_dir.join("orders-0")).unwrap();
    assert_contains(&repair(&data_dir, &[]).unwrap_err(), "has no partition orders-0");
}

#[cfg(target_os = "linux")]
#[test]
fn a_node_without_file_descriptors_refuses_and_then_goes_on() {
    let (mut node, mut client) = start(&[], &[]);
    let limit = node.limit_open_files(Some(0));
    assert_eq!(client.produce(&batch("refused")), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    client.create("later", &[]);
    node.wait_for_log("out of file descriptors");
    assert_eq!(client.fetch(0).error_code, ErrorCode::NONE);

    node.limit_open_files(limit);
    assert_eq!(client.produce(&batch("accepted")), Ok(0));
    until_eq(|| produced(&client.call(&produce_request("later", -1, &batch("too")))), Ok(0));
    node.stop();
    assert_eq!(restart(&mut node).values(), ["accepted"]);
}
