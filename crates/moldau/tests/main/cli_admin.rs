//! `moldau topic`, `group`, `cluster` and `completions`, and the options that they share.

use std::process::Command;

use moldau_client::Client;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_testkit::TestNode;
use serde_json::{Value, json};

/// Splits `line` at spaces.
pub(crate) fn moldau(node: &TestNode, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(line.split(' ')).args(["-b", node.bootstrap_servers()]);
    command
}

#[track_caller]
pub(crate) fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(crate) fn report(node: &TestNode, line: &str) -> Value {
    serde_json::from_str(&stdout(moldau(node, line).arg("--json"))).unwrap()
}

#[track_caller]
pub(crate) fn assert_fails(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains(expected), "{stderr}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
}

#[test]
fn a_topic_is_created_altered_described_and_deleted() {
    let node = TestNode::start();
    let create = "topic create orders --partitions 2 --replication-factor 1 -c retention.ms=5";
    assert_eq!(stdout(&mut moldau(&node, create)), "Created topic \"orders\" with 2 partitions.\n");
    assert_fails(&mut moldau(&node, create), "TOPIC_ALREADY_EXISTS");

    report(&node, "topic alter orders -p 3 -c segment.ms=60000 --delete-config retention.ms");
    assert_eq!(
        stdout(&mut moldau(&node, "topic list")),
        "NAME    PARTITIONS  REPLICATION-FACTOR\norders  3           1\n"
    );
    let described = report(&node, "topic describe orders");
    let own = json!([{ "key": "segment.ms", "value": "60000", "source": "topic" }]);
    assert_eq!((&described["configs"], &described["partitions"][2]["end"]), (&own, &json!(0)));
    assert_fails(&mut moldau(&node, "topic alter orders -p 1 -c retention.ms=5"), "were changed");

    report(&node, "topic delete orders");
    assert_eq!(report(&node, "topic list"), json!([]));
    assert_fails(&mut moldau(&node, "topic describe orders"), "does not exist");
}

#[tokio::test]
async fn a_reset_acts_only_with_execute_and_shows_in_the_lag() {
    let node = TestNode::start();
    report(&node, "topic create orders -c retention.ms=-1");
    let client = Client::connect(node.bootstrap_servers()).await.unwrap();
    let producer = Producer::new(&client, ProducerConfig::default()).unwrap();
    for second in 0..5 {
        producer.send(Record::to("orders").value("v").timestamp(second * 1000)).await.unwrap();
    }
    producer.flush().await.unwrap();
    let lag = || report(&node, "group describe billing")["total_lag"].clone();

    assert_fails(&mut moldau(&node, "group reset billing --to-latest"), "--topic");
    report(&node, "group reset billing --topic orders:0 --to-offset 2 --execute");
    assert_eq!(lag(), 3);
    for (target, new) in [
        ("--to-earliest", 0),
        ("--to-latest", 5),
        ("--to-offset 99", 5),
        ("--shift-by -1", 1),
        ("--shift-by -9", 0),
        ("--to-time 1970-01-01T01:00:03+01:00", 3),
        ("--to-time 2000-01-01T00:00:00Z", 5),
    ] {
        let plan = json!([{ "topic": "orders", "partition": 0, "old": 2, "new": new }]);
        assert_eq!(report(&node, &format!("group reset billing {target}"))["plan"], plan);
    }
    assert_eq!(lag(), 3);

    report(&node, "group delete billing");
    assert_fails(&mut moldau(&node, "group describe billing"), "GROUP_ID_NOT_FOUND");
}

#[test]
fn control_characters_are_spelt_out() {
    let node = TestNode::start();
    let name = "a\u{1b}[2J\u{9b}b";
    report(&node, "topic create orders");
    report(&node, &format!("group reset {name} -t orders --to-latest --execute"));
    assert!(stdout(&mut moldau(&node, "group list")).contains(r"a\u{1b}[2J\u{9b}b"));
    assert!(stdout(&mut moldau(&node, "group list --json")).is_ascii());
    assert_eq!(report(&node, "group list")[0]["name"], name);
    assert_fails(&mut moldau(&node, &format!("topic create t -c {name}=1")), r"a\u{1b}[2J");
}

#[test]
fn a_profile_is_checked_and_yields_to_the_command_line() {
    let (node, other) = (TestNode::start(), TestNode::start());
    let home = tempfile::tempdir().unwrap();
    let directory = home.path().join("moldau");
    std::fs::create_dir(&directory).unwrap();
    let good = format!("\u{feff}bootstrap.servers={}\r\nacks=1\r\n", other.bootstrap_servers());
    std::fs::write(directory.join("good.properties"), good).unwrap();
    std::fs::write(directory.join("bad.properties"), "acks=1\nrequest.timeout.ms=soon").unwrap();
    let info = |profile: &str| {
        let mut command = moldau(&node, &format!("cluster info --json --profile {profile}"));
        command.env("XDG_CONFIG_HOME", home.path());
        command
    };

    let cluster: Value = serde_json::from_str(&stdout(&mut info("good"))).unwrap();
    assert_eq!(format!("127.0.0.1:{}", cluster["brokers"][0]["port"]), node.bootstrap_servers());
    assert_fails(&mut info("bad"), "line 2: `request.timeout.ms`");
    assert_fails(&mut info("absent"), "absent.properties");
    assert_fails(info("good").args(["-X", "acks=1"]), "no setting `acks`");
}

#[test]
fn zookeeper_is_answered_with_the_option_to_use() {
    let node = TestNode::start();
    let old = "topic list --zookeeper localhost:2181/kafka";
    assert_fails(&mut moldau(&node, old), "-b localhost:9092");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let node = TestNode::start();
    let (_, writer) = std::io::pipe().unwrap();
    assert_eq!(stdout(moldau(&node, "cluster info").stdout(writer)), "");
}

#[test]
fn completions_know_the_options_of_subcommands() {
    let script = stdout(Command::new(env!("CARGO_BIN_EXE_moldau")).args(["completions", "bash"]));
    assert!(script.contains("--replication-factor"));
}
