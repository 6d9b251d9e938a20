//! How a node ends.

use std::fs::File;
use std::net::TcpStream;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;

use crate::node::{Node, assert_contains, serve};

/// A node that is stuck in its start, reading its settings from a pipe until that is dropped.
fn starting_node() -> (Node, File) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let mut node = Node::spawn(serve(&["--config", path.to_str().unwrap()]));
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = node
        .wait_for("it to open the pipe", |_| rustix::fs::open(&path, flags, Mode::empty()).ok());
    (node, pipe.into())
}

#[test]
fn sigterm_and_ctrl_c_stop_it_cleanly_despite_an_idle_client() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut node = Node::start(&[]);
        let _idle = TcpStream::connect(node.address()).unwrap();
        node.signal(signal);
        assert!(node.wait_for_exit().success(), "{}", node.log());
        assert_contains(&node.log(), "stopped");
    }
}

#[test]
fn a_signal_during_the_start_is_not_lost() {
    let (mut node, pipe) = starting_node();
    node.signal(Signal::TERM);
    node.wait_for_log("stopping");
    drop(pipe);
    assert!(node.wait_for_exit().success(), "{}", node.log());
}

#[test]
fn a_second_signal_ends_it_at_once() {
    let (mut node, _pipe) = starting_node();
    node.signal(Signal::INT);
    node.wait_for_log("a second signal");
    node.signal(Signal::INT);
    assert_eq!(node.wait_for_exit().code(), Some(130));
}
