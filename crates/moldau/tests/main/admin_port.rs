//! The admin port and the node's own log.

mod login;
mod logs;

use std::io::ErrorKind;
use std::net::TcpListener;

use moldau_client::admin::{Admin, ConfigChange, NewTopic, Resource};
use moldau_testkit::Authority;
use reqwest::{Certificate, Client, RequestBuilder};
use rustix::process::Signal;
use serde_json::Value;

use crate::connect::write;
use crate::http::block_on;
use crate::node::{Node, assert_contains, refusal, serve};

fn http() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn get(url: &str, path: &str) -> RequestBuilder {
    http().get(format!("{url}{path}"))
}

fn put_level(url: &str, level: &str) -> RequestBuilder {
    http().put(format!("{url}/log-level")).body(serde_json::json!({ "level": level }).to_string())
}

/// The status and the body, as in `200 ok`.
fn send(request: RequestBuilder) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let response = request.send().await.unwrap();
        format!("{} {}", response.status().as_u16(), response.text().await.unwrap().trim_end())
    })
}

/// Starts a node without waiting for its cluster, and returns its admin URL too.
fn launch(settings: &[&str]) -> (Node, String) {
    let args = Vec::from_iter(settings.iter().flat_map(|setting| ["--set", setting]));
    let mut node = Node::spawn(serve(&args));
    node.wait_for_log("the admin port is open");
    let log = node.log();
    let url = log.split_once("is open url=").unwrap().1.lines().next().unwrap().to_owned();
    (node, url)
}

#[test]
fn it_answers_probes_and_describes_itself() {
    let node = Node::start(&[]);
    let url = node.admin_url();
    assert_eq!(send(get(&url, "/healthz")), "200 ok");
    assert_eq!(send(get(&url, "/readyz")), "200 ok");
    assert!(send(get(&url, "/metrics")).starts_with("200 "));
    assert_contains(&send(get(&url, "/metrics").header("host", "shop.example")), "403 ");
    let from_a_page = put_level(&url, "off").header("origin", "https://shop.example");
    assert_contains(&send(from_a_page), "a page of another site");

    let description: Value = serde_json::from_str(&send(get(&url, "/openapi.json"))[4..]).unwrap();
    let paths = Vec::from_iter(description["paths"].as_object().unwrap().keys());
    assert_eq!(paths, ["/healthz", "/log-level", "/metrics", "/readyz"]);
}

#[test]
fn a_node_that_waits_for_its_quorum_is_alive_and_not_ready() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let voters = format!("controller.quorum.voters=2@{}", silent.local_addr().unwrap());
    let (mut node, url) = launch(&["process.roles=broker", &voters]);
    assert_eq!(send(get(&url, "/healthz")), "200 ok");
    assert_contains(
        &send(get(&url, "/readyz")),
        r#"503 {"error_code":503,"message":"the node has"#,
    );
    assert!(send(get(&url, "/metrics")).starts_with("200 "));
    node.stop();
}

#[test]
fn a_node_that_returns_is_not_ready_until_its_replicas_have_caught_up() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let voters = format!("controller.quorum.voters=1@{address}");
    let _leader = Node::start(&["--set", &format!("listeners=PLAINTEXT://{address}")]);
    let (mut node, _) = launch(&["node.id=2", "process.roles=broker", &voters]);
    node.wait_until_ready();
    let client = block_on(moldau_client::Client::connect(&address.to_string())).unwrap();
    let (admin, rate) = (Admin::new(&client), "leader.replication.throttled.rate");
    let topic = NewTopic::new("t").partition_on(&[1, 2]);
    block_on(admin.create_topic(topic.config("leader.replication.throttled.replicas", "*")))
        .unwrap();
    let change = |it| block_on(admin.alter_configs(Resource::Broker(1), &[it])).unwrap();
    change(ConfigChange::set(rate, "1000"));
    node.stop();
    write(&address.to_string(), "t", &[&*"x".repeat(500_000); 8]);

    node.restart();
    let probe = |node: &Node| send(get(&node.admin_url(), "/readyz"));
    assert_contains(&probe(&node), "still catching up: 1;");
    change(ConfigChange::set(rate, "1000000000"));
    node.wait_for("it to catch up", |it| (probe(it) == "200 ok").then_some(()));
}

#[test]
fn a_node_that_stops_is_alive_and_not_ready() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let voters = format!("controller.quorum.voters=1@{address}");
    let controller = Node::start(&["--set", &format!("listeners=PLAINTEXT://{address}")]);
    let (mut node, url) = launch(&["node.id=2", "process.roles=broker", &voters]);
    node.wait_until_ready();
    // The stop lasts, because nobody answers the request to hand its partitions over.
    controller.signal(Signal::STOP);
    node.signal(Signal::TERM);
    node.wait_for("it to say so", |_| {
        send(get(&url, "/readyz")).contains("the node is stopping").then_some(())
    });
    assert_eq!(send(get(&url, "/healthz")), "200 ok");
    controller.signal(Signal::CONT);
    assert!(node.wait_for_exit().success());
}

#[test]
fn a_busy_default_port_is_a_warning_only_with_process_roles() {
    // Only Linux answers at all of 127/8.
    let last = || if cfg!(target_os = "linux") { fastrand::u8(1..255) } else { 0 };
    let host = format!("127.{}.{}.{}", last(), last(), last().max(1));
    let _occupant = TcpListener::bind((&*host, 9644))
        .inspect_err(|error| assert_eq!(error.kind(), ErrorKind::AddrInUse));
    let start = |setting: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_moldau"));
        command.args(["serve", "--host", &host, "--set", "listeners=PLAINTEXT://127.0.0.1:0"]);
        command.args(["--set", setting]).env_clear();
        Node::spawn(command)
    };
    let mut refused = start("node.id=1");
    assert_eq!(refused.wait_for_exit().code(), Some(1));
    assert_contains(&refused.log(), &format!("the admin port cannot listen on {host}:9644"));

    let mut started = start("process.roles=broker,controller");
    started.wait_until_ready();
    assert_contains(&started.log(), "this node has no admin port");

    let chosen = format!("admin.listeners=http://{host}:9644");
    let error = refusal(&["--set", "process.roles=broker,controller", "--set", &chosen]);
    assert_contains(&error, "choose another with --set admin.listeners=");
}

#[test]
fn an_empty_setting_opens_none_and_a_wrong_one_is_one_line() {
    assert!(!Node::start(&["--set", "admin.listeners="]).output().contains("metrics"));
    for (setting, expected) in [
        ("admin.listeners=PLAINTEXT://127.0.0.1:0", "expected a comma-separated list of http://"),
        ("admin.listeners=https://127.0.0.1:0", "ssl.keystore.location"),
        ("logging.level=loud", "`logging.level` is \"loud\": expected off,"),
        ("audit.log.file=missing/audit.log", "give `audit.log.file` a file"),
        ("audit.log.file=.", "not a regular file"),
    ] {
        assert_contains(&refusal(&["--set", setting]), expected);
    }
}

#[test]
fn https_takes_the_settings_of_the_listener_named_admin() {
    let authority = Authority::new();
    let keystore = authority.issue("node", &["127.0.0.1"]);
    let keystore = format!("listener.name.admin.ssl.keystore.location={keystore}");
    let (_node, url) = launch(&["admin.listeners=https://127.0.0.1:0", &keystore]);
    assert!(url.starts_with("https://"));
    let trusted = Certificate::from_pem(&std::fs::read(authority.truststore()).unwrap()).unwrap();
    let client = Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    assert_eq!(send(client.get(url + "/healthz")), "200 ok");
}
