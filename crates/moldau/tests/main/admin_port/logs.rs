//! The level and the form of the node's log, and the audit file.

use std::io::Write;
use std::net::TcpStream;

use serde_json::Value;

use super::{get, put_level, send};
use crate::node::{Node, assert_contains};

/// Causes a line at the level `debug`, and waits until the node has written it, if it does.
fn send_nonsense(url: &str) {
    let mut tcp = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    tcp.write_all(b"\0\r\n\r\n").unwrap();
    std::io::read_to_string(tcp).unwrap();
    send(get(url, "/healthz"));
}

pub(super) fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn the_level_changes_without_a_restart() {
    let node = Node::start(&["--set", "logging.level=error"]);
    let url = node.admin_url();
    assert_eq!(send(get(&url, "/log-level")), r#"200 {"level":"error"}"#);
    send_nonsense(&url);
    assert_eq!(node.log(), "");

    assert_eq!(send(put_level(&url, "moldau=debug")), r#"200 {"level":"moldau=debug"}"#);
    assert_contains(&send(put_level(&url, "loud")), r#"400 {"error_code":400,"message":"expected"#);
    assert_eq!(send(get(&url, "/log-level")), r#"200 {"level":"moldau=debug"}"#);
    send_nonsense(&url);
    assert_contains(&node.log(), "DEBUG an HTTP connection has ended");
    assert_contains(&node.log(), "audit: changed principal=User:ANONYMOUS");
}

#[test]
fn every_line_can_be_json() {
    let mut node = Node::start(&["--set", "logging.format=json", "--set", "num.io.threads=8"]);
    node.stop();
    let lines = objects(&node.log());
    assert_eq!(lines[0]["level"], "WARN");
    assert!(lines.iter().any(|line| line["url"] == node.admin_url()), "{lines:?}");
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}
