//! `moldau user`, `moldau acl` and `moldau quota`.

use std::io::{Seek, Write};
use std::process::Command;

use moldau_testkit::{TestCluster, TestNode};
use serde_json::json;

use crate::cli_admin::{assert_fails, moldau, report, stdout};
use crate::node::assert_contains;

fn with_acls() -> TestNode {
    TestNode::start_with(&[
        ("authorizer.class.name", "standard"),
        ("super.users", "User:ANONYMOUS"),
    ])
}

fn fed(mut command: Command, input: &[u8]) -> Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    command.stdin(file);
    command
}

/// The rows of the table that a command prints, with one space between cells.
#[track_caller]
fn rows(node: &TestNode, line: &str) -> Vec<String> {
    let printed = stdout(&mut moldau(node, line));
    let rows = printed.lines().skip(1).take_while(|row| !row.is_empty());
    rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect()
}

#[track_caller]
fn assert_wrong_usage(node: &TestNode, line: &str, expected: &str) {
    let output = moldau(node, line).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&output.stderr), expected);
    assert_eq!(output.status.code(), Some(2), "{line}");
}

#[test]
fn a_user_is_created_changed_listed_and_deleted() {
    let node = TestNode::start();
    let run = |line: &str| fed(moldau(&node, &format!("user {line} --password-stdin")), b"secret");
    assert_fails(&mut run("password zoë"), "`moldau user create`");
    assert_eq!(stdout(&mut run("create zoë")), "Created user \"zoë\".\n");
    assert_fails(&mut run("create User:zoë"), "`moldau user password`");
    assert_fails(&mut run("create *"), "everybody");
    assert_eq!(stdout(&mut run("password zoë --json")), "{\"changed\":\"zoë\"}\n");
    assert_eq!(rows(&node, "user list"), ["zoë SCRAM-SHA-256,SCRAM-SHA-512"]);

    assert_eq!(report(&node, "user delete zoë"), json!({ "deleted": "zoë" }));
    assert_eq!(report(&node, "user list"), json!([]));
    assert_fails(&mut moldau(&node, "user delete zoë"), "does not exist");
}

#[test]
fn the_first_user_of_a_locked_cluster_hands_out_passwords_and_rights() {
    let mut cluster = TestCluster::start_with(
        3,
        &[
            (
                "listener.security.protocol.map",
                "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
            ),
            ("sasl.username", "node"),
            ("sasl.password", "of-the-nodes"),
            ("initial.user", "root"),
            ("initial.password", "first"),
            ("authorizer.class.name", "standard"),
            ("super.users", "User:root"),
        ],
    );
    let servers = cluster.bootstrap_servers();
    let run = |(user, password): (&str, &str), line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
        command.args(line.split(' ')).args(["-b", &servers]);
        command.args(["-Xsecurity.protocol=SASL_PLAINTEXT", "-Xsasl.mechanism=SCRAM-SHA-512"]);
        command.args([format!("-Xsasl.username={user}"), format!("-Xsasl.password={password}")]);
        command
    };
    let (root, alice) = (("root", "first"), ("alice", " pä ss "));
    let as_saved_on_windows = format!("\u{feff}{}\r\n", alice.1);
    stdout(&mut fed(
        run(root, "user create alice --password-stdin"),
        as_saved_on_windows.as_bytes(),
    ));
    stdout(&mut run(root, "acl allow alice --producer --topic-prefix shop."));
    stdout(run(root, "user password root --password-env NEW").env("NEW", "second"));

    cluster.ids().into_iter().for_each(|id| cluster.kill(id));
    cluster.restart_all(&cluster.ids());
    assert_fails(&mut run(root, "user list"), "password");
    assert_contains(&stdout(&mut run(("root", "second"), "user list")), "alice");
    stdout(&mut run(alice, "topic create shop.orders"));
    assert_fails(&mut run(alice, "topic create other"), "TOPIC_AUTHORIZATION_FAILED");
    assert_fails(&mut run(alice, "acl allow alice -t * -o all"), "CLUSTER_AUTHORIZATION_FAILED");
}

#[test]
fn a_doubtful_password_creates_no_user() {
    let node = TestNode::start();
    for (input, expected) in [
        (&b""[..], "is empty"),
        (b"\r\n", "is empty"),
        (b"one\ntwo\n", "line break"),
        (b"\xff\xfea\0", "not UTF-8"),
        (&[b'x'; 1025], "longer than 1024"),
        ("€".repeat(5000).as_bytes(), "longer than 1024"),
    ] {
        assert_fails(&mut fed(moldau(&node, "user create a --password-stdin"), input), expected);
    }
    assert_fails(&mut fed(moldau(&node, "user create a"), b"secret"), "no terminal");
    let by_value = moldau(&node, "user create a --password-env hunter2").output().unwrap();
    let complaint = String::from_utf8(by_value.stderr).unwrap();
    assert!(complaint.contains("is not set") && !complaint.contains("hunter2"), "{complaint}");
    assert_eq!(report(&node, "user list"), json!([]));
}

#[test]
fn roles_and_operations_become_acls() {
    let node = with_acls();
    assert_eq!(
        rows(&node, "acl allow alice --producer --topic-prefix shop. --transactional-id till"),
        [
            "allow User:alice * write topic prefixed shop.",
            "allow User:alice * create topic prefixed shop.",
            "allow User:alice * describe topic prefixed shop.",
            "allow User:alice * write transactional-id literal till",
            "allow User:alice * describe transactional-id literal till",
        ]
    );
    assert_eq!(
        rows(&node, "acl allow User:CN=b,O=c --consumer -t * --group-prefix app- --host ::1"),
        [
            "allow User:CN=b,O=c ::1 read topic literal *",
            "allow User:CN=b,O=c ::1 describe topic literal *",
            "allow User:CN=b,O=c ::1 read group prefixed app-",
        ]
    );
    let denied = json!([{
        "permission": "deny", "principal": "User:*", "host": "*", "operation": "read",
        "type": "topic", "pattern": "literal", "name": "keys",
    }]);
    assert_eq!(report(&node, "acl deny * --consumer -t keys"), denied);
    let many = "acl allow a b --cluster -o ALTER_CONFIGS,alter --host 10.0.0.1 --host 10.0.0.2";
    assert_eq!(rows(&node, many).len(), 8);
    assert_eq!(rows(&node, "acl list").len(), 5 + 3 + 1 + 8);
}

#[test]
fn a_list_shows_all_that_bears_on_a_user_or_a_resource() {
    let node = with_acls();
    for line in ["a -t shop.orders", "b --topic-prefix shop.", "* -t *", "a -t shop", "b -g shop.x"]
    {
        report(&node, &format!("acl allow {line} -o read"));
    }
    for (choice, expected) in [
        ("a", &["*", "shop", "shop.orders"][..]),
        ("-t shop.orders", &["*", "shop.", "shop.orders"]),
        ("b -t shop.orders", &["*", "shop."]),
        ("--topic-prefix shop.o", &["*", "shop.", "shop.orders"]),
        ("-t shop", &["*", "shop"]),
        ("-g *", &["shop.x"]),
        ("--cluster", &[]),
    ] {
        let listed = report(&node, &format!("acl list {choice}"));
        let names = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["name"]));
        assert_eq!(names, expected, "{choice}");
    }
}

#[test]
fn removing_takes_exact_matches_and_only_with_execute() {
    let node = with_acls();
    report(&node, "acl allow a --consumer --producer -t orders -g billing");
    report(&node, "acl allow * --topic-prefix ord -o read");
    report(&node, "acl deny a -t orders -o all --host ::1");
    let (denial, by_prefix) =
        ("deny User:a ::1 all topic literal orders", "allow User:* * read topic prefixed ord");
    assert_eq!(rows(&node, "acl remove a --deny"), [denial]);
    assert_eq!(rows(&node, "acl remove --host 0:0:0:0:0:0:0:1"), [denial]);
    assert_eq!(rows(&node, "acl remove *"), [by_prefix]);
    assert_eq!(rows(&node, "acl remove -t orders --allow").len(), 4);
    assert_contains(&stdout(&mut moldau(&node, "acl remove a -o write")), "add --execute");
    assert_fails(&mut moldau(&node, "acl remove -t ord --execute"), "no ACL matches");
    assert_wrong_usage(&node, "acl remove --execute", "required");
    assert_eq!(rows(&node, "acl list").len(), 7);

    let removed = stdout(&mut moldau(&node, "acl remove a --producer -t orders --execute"));
    assert!(removed.ends_with("\nRemoved 3 ACLs.\n"), "{removed}");
    assert_eq!(report(&node, "acl remove a --allow --execute")["plan"][1]["name"], "billing");
    assert_eq!(rows(&node, "acl list"), [by_prefix, denial]);
}

#[test]
fn an_acl_that_would_do_nothing_is_refused() {
    let node = with_acls();
    for (line, expected) in [
        ("deny a -o all -t shop.*", "--topic-prefix"),
        ("deny a -o all --topic-prefix *", "--topic '*'"),
        ("deny a -o all -t one,two", "repeat the flag"),
        ("deny a -o all --group-prefix=", "is empty"),
        ("deny a user:b -o all -t t", "write `User:`"),
        ("allow a -o write -t t -g g", "no request needs write on a group"),
        ("allow a --consumer -t t", "needs a --group"),
        ("allow a --producer --transactional-id x", "needs a --topic"),
        ("allow a --producer -t t -g g", "no right on a group"),
    ] {
        assert_fails(&mut moldau(&node, &format!("acl {line}")), expected);
    }
    assert_wrong_usage(&node, "acl allow a -t t", "--producer");
    assert_wrong_usage(&node, "acl allow a -o read", "--topic");
    assert_wrong_usage(&node, "acl allow a -t t -o consume", "describe-configs");
    assert_wrong_usage(&node, "acl deny a -t t -o all --host 10.0.0.0/8", "no ranges");
    assert_eq!(report(&node, "acl list"), json!([]));

    assert_fails(&mut moldau(&TestNode::start(), "acl list"), "authorizer.class.name");
}

#[test]
fn quotas_are_set_listed_and_removed() {
    let node = TestNode::start();
    let set = stdout(&mut moldau(&node, "quota set -u alice --produce 10MiB --request 12.5%"));
    assert_eq!(set, "Set 2 quotas for user \"alice\".\n");
    report(&node, "quota set --user User:alice --fetch 1.5MB");
    report(&node, "quota set --default-user --client-id reports --fetch 1025");
    report(&node, "quota set --default-client-id --request 200");
    assert_eq!(
        rows(&node, "quota list"),
        ["- <default> - - 200%", "<default> reports - 1025B/s -", "alice - 10MiB/s 1500kB/s 12.5%"]
    );
    let of_reports = json!([{
        "user": { "default": true }, "client_id": "reports",
        "produce": null, "fetch": 1025, "request": null,
    }]);
    assert_eq!(report(&node, "quota list -c reports"), of_reports);

    assert_eq!(report(&node, "quota remove -u alice --produce")["removed"]["produce"], 10 << 20);
    assert_eq!(rows(&node, "quota list -u alice"), ["alice - - 1500kB/s 12.5%"]);
    assert_fails(&mut moldau(&node, "quota remove -u alice --produce"), "no such quota");
    assert_fails(&mut moldau(&node, "quota remove -c reports"), "no such quota");
    report(&node, "quota remove -u alice");
    report(&node, "quota remove --default-client-id");

    assert_fails(&mut moldau(&node, "quota set -u * --fetch 1M"), "--default-user");
    assert_wrong_usage(&node, "quota set --fetch 1M", "--default-user");
    assert_wrong_usage(&node, "quota remove", "--default-user");
    assert_wrong_usage(&node, "quota set -u a", "--produce");
    assert_wrong_usage(&node, "quota set -u a --fetch 0", "above 0");
    assert_wrong_usage(&node, "quota set -u a --request NaN", "above 0");
    assert_eq!(report(&node, "quota list"), of_reports);
}
