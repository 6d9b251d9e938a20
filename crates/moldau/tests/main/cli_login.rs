//! How the commands encrypt and log in.

use std::io::Write;
use std::process::Command;

use moldau_testkit::{Authority, TestNode};
use tempfile::NamedTempFile;

use crate::cli_admin::{assert_fails, moldau, stdout};
use crate::node::{Node, assert_contains, serve};

fn start() -> (TestNode, Authority) {
    let authority = Authority::new();
    let node = TestNode::start_with(&[
        ("listeners", "SASL_SSL://127.0.0.1:0"),
        ("ssl.keystore.location", &authority.issue("node", &["127.0.0.1"])),
        ("ssl.truststore.location", &authority.truststore()),
        ("sasl.username", "admin"),
        ("sasl.password", "sesame"),
        ("authorizer.class.name", "standard"),
    ]);
    (node, authority)
}

fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

/// What the command says on standard error, which never includes the password.
#[track_caller]
fn complaints(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() == succeeds && !stderr.contains("sesame"), "{stderr}");
    stderr
}

#[test]
fn a_user_logs_in_with_the_password_in_the_environment() {
    let (node, authority) = start();
    let run = |user: &str, password: &str, line: &str| {
        let mut command = moldau(&node, &format!("--login {user} {line}"));
        command.args(["--truststore", &authority.truststore()]).env("MOLDAU_PASSWORD", password);
        command
    };
    stdout(run("admin", "sesame", "user create ann --password-env NEW").env("NEW", "pass word "));
    stdout(&mut run("admin", "sesame", "topic create t"));
    assert_fails(&mut run("ann", "pass word ", "consume t -e"), "no ACL on the topic allows");
    stdout(&mut run("admin", "sesame", "acl allow ann --topic t --operation read,write"));
    let lines = file("one\ntwo\n");
    complaints(run("ann", "pass word ", "produce t").arg("--file").arg(lines.path()), true);
    assert_eq!(
        stdout(&mut run("ann", "pass word ", "consume t --from-beginning -e")),
        "one\ntwo\n"
    );

    let wrong = complaints(&mut run("ann", "sesame", "topic list"), false);
    assert_contains(&wrong, "check the user's name and password");
    assert_fails(&mut run("ann", "", "topic list"), "the password is empty");
    assert_fails(run("ann", "", "topic list").env_remove("MOLDAU_PASSWORD"), "set MOLDAU_PASSWORD");
    assert_fails(&mut moldau(&node, "topic list --tls"), "is not trusted");
    assert_fails(
        moldau(&node, "topic list").args(["--truststore", &authority.truststore()]),
        "a login",
    );
}

#[test]
fn a_file_for_kafkas_tools_works_as_it_is() {
    let (node, authority) = start();
    let text = format!(
        "\u{feff}# From the platform team\r\n\
         security.protocol=SASL_SSL\r\n\
         sasl.mechanism=SCRAM-SHA-256\r\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n  \
             username=\"admin\" \\\r\n  password=\"sesame\";\r\n\
         ssl.truststore.type=PEM\r\n\
         ssl.truststore.location={}\r\n\
         session.timeout.ms=45000\r\n\
         acks=all\r\n",
        authority.truststore()
    );
    let with = |more: &str, line: &str, succeeds| {
        let file = file(&format!("{text}{more}"));
        complaints(moldau(&node, line).arg("--command-config").arg(file.path()), succeeds)
    };
    assert_eq!(with("", "topic create t", true), "");
    assert_eq!(with("", "consume t -e", true), "");
    assert_contains(&with("", "topic list -X sasl.username=ann", false), "(user \"ann\")");

    let foreign = "client.dns.lookup=use_all_dns_ips\nsasl.login.refresh.window.factor=0.8\nsesame";
    let note = with(foreign, "topic list", true);
    assert_contains(&note, ": client.dns.lookup, sasl.login.refresh.window.factor, line 13");
    let unknown = with("ssl.engine.factory.class=com.example.Own", "topic list", false);
    assert_contains(&unknown, "line 11: there is no setting `ssl.engine.factory.class`");
    assert_contains(&with("sasl.mechanism=GSSAPI", "topic list", false), "Kerberos");
    assert_fails(&mut moldau(&node, "topic list --command-config absent"), "cannot read absent");
}

#[test]
fn the_password_for_commands_is_no_setting_of_a_node() {
    let mut command = serve(&["--ephemeral"]);
    command.env("MOLDAU_PASSWORD", "sesame");
    let mut node = Node::spawn(command);
    node.wait_until_ready();
    assert!(!node.log().to_lowercase().contains("password"), "{}", node.log());
}

#[test]
fn a_locked_node_suggests_no_command_that_it_would_refuse() {
    let node = Node::start(&["--ephemeral", "--set", "listeners=SASL_PLAINTEXT://127.0.0.1:0"]);
    assert_contains(&node.output(), "Clients need security.protocol=SASL_PLAINTEXT");
    assert!(!node.output().contains("kcat"), "{}", node.output());
}
