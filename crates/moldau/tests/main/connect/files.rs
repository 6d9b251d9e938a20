//! The file connectors, and the directories that they are confined to.

use std::fs::{self, OpenOptions};
use std::io::Write;

use super::Site;
use crate::cluster::probe::until;
use crate::http::Api;
use crate::node::{Node, assert_contains};

const SOURCE: &str = "connector.class=FileStreamSource file=~/in topic=lines last.line.wait.ms=300";

fn append(site: &Site, name: &str, text: &str) {
    OpenOptions::new()
        .append(true)
        .create(true)
        .open(site.path(name))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[test]
fn a_file_is_copied_byte_for_byte_from_the_directory_where_the_node_has_started() {
    let node = Node::start(&["--set", "group.initial.rebalance.delay.ms=0"]);
    let text =
        [&b"one\n\n\n  Gr\xc3\xbc\xc3\x9fe \t\nLatin \xe4\n"[..], &[b'x'; 400_000], b"\nlast\n"]
            .concat();
    fs::write(node.home().join("faust.txt"), &text).unwrap();
    Api::new(node.service_url("Connect API")).check(
        "POST /connectors {'name':'in','config':{'connector.class':'org.apache.kafka.connect.file.FileStreamSourceConnector',
         |'tasks.max':'1','topic':'faust','file':'faust.txt'}} => 201 {'type':'source'}
         PUT /connectors/out/config {'connector.class':'file-stream-sink','topics':'faust','file':'copy.txt'} => 201
         PUT /connectors/x/config {'connector.class':'FileStreamSink','topics':'t','file':'moldau-data/x'} => 400 no connector may touch
         PUT /connectors/x/config {'connector.class':'FileStreamSink','topics':'t','file':'../x'} => 400 --set connect.file.roots=",
    );
    until(|| fs::read(node.home().join("copy.txt")).unwrap_or_default() == text, |it| *it);
}

#[test]
fn a_node_that_is_open_to_the_network_has_no_root() {
    let node = Node::start(&["--set", "connect.listeners=http://0.0.0.0:0"]);
    let api = Api::new(node.service_url("Connect API").replace("0.0.0.0", "127.0.0.1"));
    api.check("PUT /connectors/x/config {'connector.class':'FileStreamSink','topics':'t','file':'x'} => 400 is outside");
}

#[test]
fn a_mark_carriage_returns_and_a_missing_newline_read_like_a_clean_file() {
    let site = Site::start();
    site.put("in", SOURCE);
    site.until_state("in", "RUNNING");
    append(&site, "in", "\u{feff}a\r\n\r\nb");
    site.until_values("lines", &["a", "", "b"]);
    append(&site, "in", "\r\nc\n");
    site.until_values("lines", &["a", "", "b", "c"]);
}

#[test]
fn rotation_and_truncation_lose_and_repeat_nothing() {
    let site = Site::start();
    append(&site, "in", "a\n");
    site.put("in", SOURCE);
    site.until_values("lines", &["a"]);
    fs::rename(site.path("in"), site.path("in.3")).unwrap();
    append(&site, "in.3", "b\n");
    append(&site, "in", "c\n");
    site.until_values("lines", &["a", "b", "c"]);
    fs::write(site.path("in"), "d, longer\n").unwrap();
    site.until_values("lines", &["a", "b", "c", "d, longer"]);
    fs::write(site.path("saved"), "d, longer\ne\n").unwrap();
    fs::rename(site.path("saved"), site.path("in")).unwrap();
    site.until_values("lines", &["a", "b", "c", "d, longer", "e"]);

    site.api.check("PUT /connectors/in/stop => 204");
    until(
        || site.api.json("GET /connectors/in/offsets")["offsets"][0]["offset"]["position"].clone(),
        |it| *it == 12,
    );
    site.api.check("PATCH /connectors/in/offsets {'offsets':[{'partition':{'filename':'other'},'offset':null}]} => 200");
    for (text, name) in [("f\n", "in.2"), ("g\n", "in.1")] {
        append(&site, "in", text);
        fs::rename(site.path("in"), site.path(name)).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    append(&site, "in", "h\n");
    site.api.check("PUT /connectors/in/resume => 202");
    site.until_values("lines", &["a", "b", "c", "d, longer", "e", "f", "g", "h"]);
}

#[test]
fn a_rotated_file_is_read_even_if_the_one_before_it_is_gone() {
    let mut site = Site::start();
    append(&site, "in", "one\n");
    site.put("in", SOURCE);
    site.until_values("lines", &["one"]);
    site.node.stop();
    for (text, name) in [("two\n", "in.1"), ("three\n", "in")] {
        fs::write(site.path(name), text).unwrap();
    }
    site.node.restart();
    site.until_values("lines", &["one", "two", "three"]);
}

#[test]
fn restarts_do_not_repeat_the_lines_before_one_that_is_too_long() {
    let site = Site::start();
    append(&site, "in", &format!("a\n{}\n", "x".repeat(5000)));
    site.put("in", &format!("{SOURCE} producer.override.max.request.size=2000"));
    site.until_trace("in", "max.request.size");
    site.until_trace("in", "a record for lines: it has");
    site.until_values("lines", &["a"]);
}

#[test]
fn both_go_on_where_they_were_after_a_restart_of_the_node() {
    let mut site = Site::start();
    append(&site, "in", "a\n");
    site.put("in", SOURCE);
    site.put("out", "connector.class=FileStreamSink file=~/out topics=lines");
    site.until_file("out", "a\n");
    site.node.stop();
    append(&site, "in", "b\n");
    site.node.restart();
    site.until_file("out", "a\nb\n");
}

#[test]
fn a_link_that_is_swapped_in_later_is_not_followed() {
    let (site, outside) = (Site::start(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&outside, "secret\n").unwrap();
    site.put("in", SOURCE);
    site.until_state("in", "RUNNING");
    std::os::unix::fs::symlink(&outside, site.path("in")).unwrap();
    site.until_trace("in", "is outside");
    site.until_values("lines", &[]);
    assert_contains(&site.refusal(SOURCE), "is outside");
}
