//! `moldau doctor`, on nodes that run, that have stopped, and that could never start.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant, SystemTime};

use moldau_testkit::{Authority, TestCluster, TestNode};
use serde_json::Value;
use tempfile::TempDir;

use crate::disks::damage;
use crate::node::{PATIENCE, assert_contains};
use crate::requests::{batch, segments, start};

const DAY: Duration = Duration::from_secs(86_400);

fn run(data_dir: &Path, settings: &[&str], flags: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.arg("doctor").arg("--data-dir").arg(data_dir).args(flags).env_clear();
    let defaults = ["listeners=PLAINTEXT://127.0.0.1:0", "admin.listeners="];
    command.args(defaults.iter().chain(settings).flat_map(|setting| ["--set", setting]));
    command.output().unwrap()
}

/// The findings, as lines such as `fault disk: ...`, after checking the counts and the exit status.
#[track_caller]
fn examine(data_dir: &Path, settings: &[&str]) -> String {
    let output = run(data_dir, settings, &["--json"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap();
    let faults = findings.iter().filter(|it| it["level"] == "fault").count();
    assert_eq!(report["faults"], faults);
    assert_eq!(output.status.code(), Some((faults > 0).into()));
    let line = |finding: &Value| {
        let [level, area, message] = ["level", "area", "message"].map(|it| finding[it].as_str());
        format!("{} {}: {}\n", level.unwrap(), area.unwrap(), message.unwrap())
    };
    findings.iter().map(line).collect()
}

fn examine_new(settings: &[&str]) -> String {
    examine(TempDir::new().unwrap().path(), settings)
}

#[track_caller]
fn assert_finds(findings: &str, start: &str, part: &str) {
    let is_found = findings.lines().any(|line| line.starts_with(start) && line.contains(part));
    assert!(is_found, "no {start:?} with {part:?} in:\n{findings}");
}

#[track_caller]
fn assert_none(findings: &str, start: &str) {
    assert!(!findings.lines().any(|line| line.starts_with(start)), "{start:?} in:\n{findings}");
}

/// Every file and directory, with the time of its last change.
fn tree(path: &Path) -> Vec<(PathBuf, SystemTime)> {
    let mut all = vec![(path.to_owned(), path.metadata().unwrap().modified().unwrap())];
    all.extend(path.read_dir().into_iter().flatten().flat_map(|it| tree(&it.unwrap().path())));
    all.sort();
    all
}

#[test]
fn before_the_first_start_it_creates_nothing() {
    let home = TempDir::new().unwrap();
    let before = tree(home.path());
    let audit = format!("audit.log.file={}/audit.log", home.path().display());
    let findings = examine(&home.path().join("new/data"), &[&audit]);
    for area in ["settings", "listeners", "disk", "certificates", "quorum"] {
        assert_finds(&findings, &format!("ok {area}"), "");
    }
    assert_none(&findings, "fault");
    assert_eq!(tree(home.path()), before);
}

#[test]
fn it_tells_a_running_node_from_a_stopped_one_and_from_a_strangers_port() {
    let mut node = TestNode::start();
    let listeners = format!("listeners=PLAINTEXT://{}", node.bootstrap_servers());
    let findings = examine(node.data_dir(), &[&listeners]);
    assert_finds(&findings, "ok disk", "node 1 is running in");
    assert_finds(&findings, "ok listeners", "takes connections");
    assert_none(&findings, "fault");
    assert_finds(&examine_new(&[&listeners]), "fault listeners", "stop what has that port");

    node.stop();
    let before = tree(node.data_dir());
    let findings = examine(node.data_dir(), &[]);
    assert_finds(&findings, "ok disk", "holds the data of node 1");
    assert_finds(&findings, "ok quorum", "its only voter");
    assert_eq!(tree(node.data_dir()), before);
}

#[test]
fn it_finds_what_would_stop_a_start() {
    let mut node = TestNode::start();
    node.stop();
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let admin = format!("admin.listeners=http://{}", busy.local_addr().unwrap());
    for (setting, start, part) in [
        ("num.partitons=1", "fault settings", "did you mean `num.partitions`"),
        ("process.roles=broker", "fault settings", "no other node is named as one"),
        ("logging.level=loud", "fault settings", "`logging.level` is \"loud\""),
        ("audit.log.file=/", "fault settings", "not a regular file"),
        ("listeners=CONTROLLER://127.0.0.1:0", "fault listeners", "none for clients"),
        (&admin, "fault listeners", "choose another in `admin.listeners`"),
        ("node.id=2", "fault disk", "set node.id=1"),
        ("admin.listeners=https://127.0.0.1:0", "fault certificates", "ssl.keystore.location"),
        ("cluster.id=AAAAAAAAAAAAAAAAAAAABw", "fault quorum", "the data directory has cluster.id"),
    ] {
        assert_finds(&examine(node.data_dir(), &[setting]), start, part);
    }

    let metadata = node.data_dir().join("metadata");
    assert_finds(&examine(&metadata, &[]), "fault disk", "not empty and not Moldau's");
    fs::write(metadata.join("log"), "something else altogether, and long enough").unwrap();
    assert_finds(&examine(node.data_dir(), &[]), "fault quorum", "metadata/log");
    fs::remove_dir_all(metadata).unwrap();
    assert_finds(&examine(node.data_dir(), &[]), "fault quorum", "its metadata is gone");
}

#[test]
fn it_names_a_partition_that_the_node_has_found_damaged() {
    let (mut node, mut client) = start(&["log.scrub.backoff.ms=0"], &[]);
    client.produce(&batch("doomed")).unwrap();
    assert_none(&examine(&node.data_dir(), &[]), "fault");
    damage(&segments(&node)[0], "doomed");
    node.wait_for_log("orders-0 is offline");
    node.stop();
    assert_finds(&examine(&node.data_dir(), &[]), "fault disk", "orders-0 is damaged");
}

#[test]
fn a_warning_fails_only_the_strict() {
    let home = TempDir::new().unwrap();
    let lenient = run(home.path(), &["num.io.threads=8"], &[]);
    let table = String::from_utf8(lenient.stdout).unwrap();
    assert_finds(&table, "warning  settings", "no effect in Moldau: num.io.threads");
    assert_contains(&table, "The node has 0 faults and ");
    assert!(lenient.status.success());
    assert_eq!(run(home.path(), &["num.io.threads=8"], &["--strict"]).status.code(), Some(1));
}

#[test]
fn it_warns_of_what_is_open_to_the_network() {
    let findings = examine_new(&[
        "listeners=PLAINTEXT://0.0.0.0:0,CONTROLLER://0.0.0.0:0",
        "advertised.listeners=PLAINTEXT://localhost:0,CONTROLLER://localhost:0",
        "admin.listeners=http://0.0.0.0:0",
    ]);
    for part in ["delete every topic", "pose as a node", "change the log level", "to itself"] {
        assert_finds(&findings, "warning listeners", part);
    }
    assert_none(&examine_new(&["admin.listeners=http://127.0.0.1:0"]), "warning listeners");

    let findings = examine_new(&[
        "listeners=SASL_PLAINTEXT://0.0.0.0:0",
        "advertised.listeners=SASL_PLAINTEXT://localhost:0",
        "admin.listeners=http://0.0.0.0:0",
        "sasl.username=node",
        "sasl.password=secret",
    ]);
    assert_finds(&findings, "warning listeners", "is not encrypted");
    assert_finds(&findings, "warning listeners", "cross the network in the clear");
    assert_finds(&findings, "warning settings", "ACLs are off");
    assert!(!findings.contains("without a login"), "{findings}");
}

#[test]
fn it_reads_the_certificates() {
    let (authority, now) = (Authority::new(), SystemTime::now());
    let with = |host, end, mode| {
        let keystore = authority.issue_until("node", &[host], end);
        fs::set_permissions(&keystore, Permissions::from_mode(mode)).unwrap();
        examine_new(&[
            "listeners=SSL://127.0.0.1:0",
            &format!("ssl.keystore.location={keystore}"),
            &format!("ssl.truststore.location={}", authority.truststore()),
        ])
    };
    let sound = with("127.0.0.1", now + DAY * 31, 0o640);
    assert_finds(&sound, "ok certificates", "CN=node is valid until");
    assert_none(&sound, "warning certificates");
    assert_finds(&with("127.0.0.1", now - DAY, 0o600), "fault certificates", "CN=node expired at");
    let weak = with("elsewhere.example", now + DAY * 29, 0o644);
    for part in ["CN=node expires at", "does not name 127.0.0.1", "can read the private key"] {
        assert_finds(&weak, "warning certificates", part);
    }
}

#[test]
fn it_finds_the_voters_in_the_metadata_and_counts_those_that_answer() {
    let mut cluster = TestCluster::start(3);
    let data_dir = cluster.data_dir(1).to_owned();
    // An election may be under way.
    let until_led = |count: &str| {
        let deadline = Instant::now() + PATIENCE;
        while !examine(&data_dir, &[]).contains(&format!("ok quorum: {count} of 3 voters answer")) {
            assert!(Instant::now() < deadline, "{}", examine(&data_dir, &[]));
        }
    };
    until_led("3");
    cluster.kill(1);
    until_led("2");
    cluster.kill(2);
    let findings = examine(&data_dir, &[]);
    assert_finds(&findings, "warning quorum: voter 2 at", "does not answer");
    assert_finds(&findings, "warning quorum", "1 of 3 voters answer, and they wait for this one");
    cluster.kill(3);
    assert_finds(&examine(&data_dir, &[]), "fault quorum", "there is no majority");
}

#[test]
fn it_checks_whom_the_settings_name_as_controllers() {
    let mut other = TestNode::start();
    let address = other.bootstrap_servers().to_owned();
    let as_second = |settings: &[&str]| {
        examine_new(&[&["node.id=2", "process.roles=broker"], settings].concat())
    };
    let (right, wrong) = (format!("1@{address}"), format!("7@{address}"));
    let [right, wrong] = [right, wrong].map(|voter| format!("controller.quorum.voters={voter}"));
    assert_finds(&as_second(&[&right]), "ok quorum", "1 of 1 voters answer");
    assert_finds(&as_second(&[&wrong]), "warning quorum", "where node 1 answers");
    let stranger = as_second(&[&right, "cluster.id=AAAAAAAAAAAAAAAAAAAABw"]);
    assert_finds(&stranger, "warning quorum", "belongs to cluster");
    assert_finds(&stranger, "fault quorum", "0 of 1");

    let bootstrap = format!("controller.quorum.bootstrap.servers={address}");
    assert_finds(&as_second(&[&bootstrap]), "ok quorum", "a cluster to join");
    other.stop();
    assert_finds(&as_second(&[&bootstrap]), "fault quorum", "this node would wait");
}

#[test]
fn it_logs_in_to_a_voter_as_the_node_would() {
    let listeners = ("listeners", "SASL_PLAINTEXT://127.0.0.1:0");
    let voter =
        TestNode::start_with(&[listeners, ("sasl.username", "node"), ("sasl.password", "right")]);
    let with = |setting| {
        examine_new(&[
            "node.id=2",
            "process.roles=broker",
            "listeners=SASL_PLAINTEXT://127.0.0.1:0",
            "listener.security.protocol.map=CONTROLLER:SASL_PLAINTEXT",
            &format!("controller.quorum.voters=1@{}", voter.bootstrap_servers()),
            "sasl.username=node",
            setting,
        ])
    };
    assert_finds(&with("sasl.password=right"), "ok quorum", "1 of 1 voters answer");
    assert_finds(&with("sasl.password=wrong"), "warning quorum", "do not accept each other");
    let without_password = with("num.partitions=1");
    assert_finds(&without_password, "fault settings", "sasl.password");
    assert_finds(&without_password, "warning quorum", "was not checked");
}
