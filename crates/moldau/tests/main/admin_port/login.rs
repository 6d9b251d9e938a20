//! Who may use the admin port, and what the audit file says of it.

use std::time::{Duration, SystemTime};

use moldau_client::admin::{Acl, Admin, Operation, ResourcePattern};
use moldau_client::{Client, ClientConfig};
use moldau_testkit::TokenIssuer;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::logs::objects;
use super::{get, launch, put_level, send};
use crate::node::{Node, assert_contains};

const SECURED: [&str; 5] = [
    "listeners=SASL_PLAINTEXT://127.0.0.1:0",
    "authorizer.class.name=standard",
    "super.users=User:root",
    "initial.user=root",
    "initial.password=root-secret",
];

fn start(settings: &[&str]) -> (Node, String) {
    let (mut node, url) = launch(&[&SECURED, settings].concat());
    node.wait_until_ready();
    (node, url)
}

fn status(request: RequestBuilder) -> u16 {
    send(request)[..3].parse().unwrap()
}

fn as_root(request: RequestBuilder) -> RequestBuilder {
    request.basic_auth("root", Some("root-secret"))
}

#[test]
fn a_sasl_listener_puts_all_but_the_probes_behind_a_login() {
    let (_node, url) = start(&[]);
    assert_eq!(["/healthz", "/readyz"].map(|path| status(get(&url, path))), [200; 2]);
    for path in ["/metrics", "/log-level"] {
        assert_eq!(status(get(&url, path)), 401);
        assert_eq!(status(get(&url, path).basic_auth("root", Some("guess"))), 401);
        assert_eq!(status(get(&url, path).basic_auth("nobody", Some("root-secret"))), 401);
        assert_eq!(status(get(&url, path).bearer_auth("root-secret")), 401);
        assert_eq!(status(as_root(get(&url, path)).header("host", "node.example")), 200);
    }
    let from_a_page = as_root(put_level(&url, "off")).header("origin", "https://shop.example");
    assert_eq!(status(from_a_page), 403);

    let (_node, url) = start(&["admin.login.required=false"]);
    assert_eq!(status(get(&url, "/metrics")), 200);
}

#[test]
fn a_token_logs_in_while_it_is_valid() {
    let issuer = TokenIssuer::new();
    let keys = format!("sasl.oauthbearer.jwks.endpoint.url={}", issuer.jwks_url());
    let (_node, url) = start(&[
        "sasl.enabled.mechanisms=OAUTHBEARER",
        &keys,
        "registry.listeners=",
        "rest.listeners=",
        "connect.listeners=",
        "sql.listeners=",
        "console.listeners=",
    ]);
    let expired = issuer.token_until("root", SystemTime::now() - Duration::from_secs(600));
    let forged = TokenIssuer::new().token("root");
    let tokens = [issuer.token("root"), issuer.token("alice"), expired, forged];
    let statuses = tokens.map(|token| status(get(&url, "/metrics").bearer_auth(token)));
    assert_eq!(statuses, [200, 403, 401, 401]);
}

#[test]
fn no_token_or_stored_user_passes_for_the_nodes_own_login() {
    let issuer = TokenIssuer::new();
    let (node, url) = start(&[
        "sasl.enabled.mechanisms=PLAIN,OAUTHBEARER",
        &format!("sasl.oauthbearer.jwks.endpoint.url={}", issuer.jwks_url()),
        "sasl.username=node",
        "sasl.password=node-secret",
        "initial.user=node",
    ]);
    assert_eq!(status(get(&url, "/metrics").basic_auth("node", Some("root-secret"))), 401);
    assert_eq!(status(get(&url, "/metrics").bearer_auth(issuer.token("node"))), 401);

    let mut client = crate::client::Client::connect(&node);
    client.choose("OAUTHBEARER");
    let reply = client.say(&moldau_auth::sasl::bearer::message(&issuer.token("node")));
    assert_contains(&reply.error_message.unwrap(), "the nodes' own login");
}

#[test]
fn the_nodes_own_user_logs_in_without_a_quorum() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let waiting = [
        "process.roles=broker",
        &format!("controller.quorum.voters=2@{}", silent.local_addr().unwrap()),
        "listener.security.protocol.map=CONTROLLER:SASL_PLAINTEXT",
        "sasl.username=node",
        "sasl.password=node-secret",
    ];
    let (_node, url) = launch(&[SECURED, waiting].concat());
    assert_eq!(status(get(&url, "/metrics").basic_auth("node", Some("node-secret"))), 200);
    assert_contains(&send(as_root(get(&url, "/metrics"))), "has not read its users yet");
}

#[test]
fn rights_come_from_the_acls_and_the_audit_file_tells_all_but_secrets() {
    let file = NamedTempFile::new().unwrap();
    let audit = format!("audit.log.file={}", file.path().display());
    let (node, url) = start(&[&audit, "logging.level=trace"]);
    let as_user = |user, password| {
        let config = ClientConfig::new(node.address().to_string()).with_password(user, password);
        async { Client::connect_with(config).await.map(|client| Admin::new(&client)) }
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let root = as_user("root", "root-secret").await.unwrap();
        root.set_password("alice", "alice-secret").await.unwrap();
        let may_look = Acl::allow("User:alice", Operation::Describe, ResourcePattern::cluster());
        root.create_acls(&[may_look]).await.unwrap();
        as_user("alice", "wrong-secret").await.unwrap_err();
        let alice = as_user("alice", "alice-secret").await.unwrap();
        alice.delete_user("root").await.unwrap_err();
    });
    let as_alice = |request: RequestBuilder| request.basic_auth("alice", Some("alice-secret"));
    assert_eq!(status(as_alice(get(&url, "/metrics"))), 200);
    assert_contains(&send(as_alice(get(&url, "/log-level"))), "lacks DescribeConfigs");
    assert_contains(&send(as_alice(put_level(&url, "off"))), "lacks AlterConfigs");
    assert_eq!(status(get(&url, "/metrics").basic_auth("alice", Some("wrong-secret"))), 401);
    assert_eq!(status(as_root(put_level(&url, "off"))), 200);

    let text = std::fs::read_to_string(&file).unwrap();
    let lines = objects(&text);
    for expected in [
        json!({ "message": "login", "principal": "User:alice", "method": "SCRAM-SHA-512" }),
        json!({ "message": "failed login", "listener": "SASL_PLAINTEXT", "host": "127.0.0.1" }),
        json!({ "message": "failed login", "listener": "admin", "host": "127.0.0.1" }),
        json!({ "message": "denied", "principal": "User:alice", "operation": "Alter" }),
        json!({ "message": "denied", "principal": "User:alice", "request": "PUT /log-level" }),
        json!({ "message": "changed", "principal": "User:root", "request": "CreateAcls" }),
        json!({ "principal": "User:root", "change": "set the log level to off" }),
    ] {
        let fits = |line: &Value| expected.as_object().unwrap().iter().all(|(k, v)| line[k] == *v);
        assert!(lines.iter().any(fits), "no {expected} in {text}");
    }
    assert!(!node.log().contains("audit: "));
    assert!(!(text + &node.log()).contains("-secret"));
}
