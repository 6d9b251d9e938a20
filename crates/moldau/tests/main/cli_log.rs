//! `moldau log`, and the line of JSON with which `serve` says that it is ready.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::node::assert_contains;
use crate::requests::*;

/// Whether it succeeded, and what it printed.
fn log(args: &[&str], path: &Path) -> (bool, String) {
    let moldau =
        Command::new(env!("CARGO_BIN_EXE_moldau")).arg("log").args(args).arg(path).output();
    let output = moldau.unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_log_is_dumped_and_damage_is_located() {
    let (node, mut client) = start(&[], &[]);
    for value in ["one", "two\x1b"] {
        client.produce(&batch(value)).unwrap();
    }
    assert_contains(&log(&["dump"], &node.data_dir()).1, r#"value "two\u001b""#);
    let lines = log(&["dump", "--json"], &node.data_dir()).1;
    let last: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!((&last["offset"], &last["value"]), (&1.into(), &"two\x1b".into()));
    assert!(log(&["verify"], &node.data_dir()).0);

    let segment = &segments(&node)[0];
    let mut bytes = fs::read(segment).unwrap();
    fs::write(segment, [&bytes[..], &[0; 20_000]].concat()).unwrap();
    assert!(log(&["dump"], segment).0);
    assert_contains(&log(&["verify"], segment).1, "2 records, then 20000 zeros");
    fs::write(segment, [&bytes[..], &[0; 20_000], &[1]].concat()).unwrap();
    assert!(!log(&["dump"], segment).0);

    *bytes.last_mut().unwrap() ^= 1;
    fs::write(segment, bytes).unwrap();
    let (is_sound, report) = log(&["verify"], segment);
    assert!(!is_sound);
    assert_contains(&report, &format!("1 records, then at byte {}", batch("one").len()));
}

#[test]
fn serve_names_its_address_in_one_line_of_json() {
    let directory = tempfile::TempDir::new().unwrap();
    let mut serve = Command::new(env!("CARGO_BIN_EXE_moldau"))
        .args(["serve", "--ephemeral", "--json", "--set", "listeners=PLAINTEXT://127.0.0.1:0"])
        .args(["--set", "admin.listeners="])
        .env("TMPDIR", directory.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(serve.stdout.take().unwrap()).lines().next();
    let ready = line.and_then(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    let connected =
        ready.and_then(|ready| TcpStream::connect(ready["bootstrap_servers"].as_str()?).ok());
    serve.kill().unwrap();
    serve.wait().unwrap();
    assert!(connected.is_some());
}
