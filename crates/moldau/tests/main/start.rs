//! What a start prints, and the one line that a failed one does.

use std::net::{TcpListener, TcpStream};

use crate::node::{Node, assert_contains, refusal, serve};

#[test]
fn it_says_where_it_listens_and_what_to_try() {
    let node = Node::start(&[]);
    TcpStream::connect(node.address()).unwrap();
    assert_contains(&node.output(), &format!("kcat -b {}", node.address()));
    assert!(node.data_dir().ends_with("moldau-data"));
}

#[test]
fn a_file_and_an_environment_for_kafka_work() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "\u{feff}controller.quorum.bootstrap.servers=localhost:0\r\n\
                num.io.threads=8\r\nlog.dirs=kafka-logs\r\nnum.partition=3\r\n";
    std::fs::write(&file, text).unwrap();
    let mut command =
        serve(&["--set", "listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://localhost:0"]);
    command.arg("--config").arg(file.path());
    command.env("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://localhost:0");
    let mut node = Node::spawn(command);
    node.wait_until_ready();

    let port = node.address().port();
    assert_contains(&node.output(), &format!("(advertised as localhost:{port})"));
    assert!(node.data_dir().ends_with("kafka-logs"));
    for notice in ["num.io.threads", "did you mean `num.partitions`?"] {
        assert_eq!(node.log().matches(notice).count(), 1, "{notice} in {}", node.log());
    }
}

#[test]
fn a_busy_port_is_one_line_and_leaves_no_directory() {
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = occupant.local_addr().unwrap();
    let parent = tempfile::tempdir().unwrap();
    let data_dir = parent.path().join("data");
    let listeners = format!("listeners=PLAINTEXT://{address}");
    let error = refusal(&["--set", &listeners, "--data-dir", data_dir.to_str().unwrap()]);
    assert_contains(&error, &format!("cannot listen on {address}: Address already in use"));
    assert!(!data_dir.exists());
}

#[test]
fn each_mistake_is_one_line() {
    for (args, expected) in [
        ("--set num.partitions=many", "invalid value `many` for `num.partitions`"),
        ("--set num.partition=1", "did you mean `num.partitions`?"),
        ("--set sasl.kerberos.service.name=kafka", "asks for security"),
        ("--set listeners=SSL://127.0.0.1:0", "ssl.keystore.location"),
        ("--set listeners=CONTROLLER://127.0.0.1:0", "none for clients"),
        ("--set log.dirs=a,b", "names 2 directories"),
        ("--set process.roles=broker", "lacks controller"),
        ("--set process.roles=", "is empty"),
        ("--set process.roles=controller", "serves no clients"),
        (
            "--set process.roles=broker --set controller.quorum.voters=1@127.0.0.1:0",
            "lists this node",
        ),
        ("--set controller.quorum.voters=1@127.0.0.1:0,2@127.0.0.1:0", "twice"),
        ("--config missing.properties", "missing.properties: No such file"),
        ("--services broker,zoo", "no service named \"zoo\""),
    ] {
        assert_contains(&refusal(&args.split(' ').collect::<Vec<_>>()), expected);
    }
}

#[test]
fn a_misspelt_log_level_does_not_silence_the_log() {
    let mut command = serve(&[]);
    command.env("MOLDAU_LOG", "verbose");
    let mut node = Node::spawn(command);
    assert_eq!(node.wait_for_exit().code(), Some(1));
    assert_contains(&node.log(), "MOLDAU_LOG is \"verbose\"");
}
