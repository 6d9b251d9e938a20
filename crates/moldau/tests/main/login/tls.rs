use moldau_testkit::Authority;
use moldau_wire::ErrorCode;
use moldau_wire::messages::MetadataRequest;

use super::{connect, refusal, start};
use crate::client::Client;
use crate::node::{Node, assert_contains};
use crate::requests::{TOPIC, batch};

fn tls_node(authority: &Authority, keystore: &str, more: &[&str]) -> Node {
    let keystore = format!("ssl.keystore.location={keystore}");
    let truststore = format!("ssl.truststore.location={}", authority.truststore());
    start(&[&["listeners=SSL://127.0.0.1:0", &keystore, &truststore], more].concat())
}

fn trusting(
    authority: &Authority,
    node: &Node,
    keystore: &str,
) -> Result<Client, moldau_net::DialError> {
    let truststore = ("ssl.truststore.location", &*authority.truststore());
    connect(node, &[("security.protocol", "SSL"), truststore, ("ssl.keystore.location", keystore)])
}

#[test]
fn records_of_every_size_pass_through_tls() {
    let authority = Authority::new();
    let mut node = tls_node(&authority, &authority.issue("node", &["127.0.0.1"]), &[]);
    let mut client = trusting(&authority, &node, "").unwrap();
    client.create(TOPIC, &[]);
    let values = [1, 40_000, 900_000, 3]
        .map(|len| "0123456789".chars().cycle().take(len).collect::<String>());
    for value in &values {
        client.produce(&batch(value)).unwrap();
    }
    assert!(client.values() == values);
    assert!(!Client::connect(&node).is_answered(&MetadataRequest::default()));
    node.wait_for_log("the peer does not speak TLS");
}

#[test]
fn a_client_refuses_a_stranger_and_a_certificate_for_another_host() {
    let authority = Authority::new();
    let node = tls_node(&authority, &authority.issue("node", &["elsewhere"]), &[]);
    assert_contains(&refusal(trusting(&Authority::new(), &node, "")), "is not trusted");
    assert_contains(&refusal(trusting(&authority, &node, "")), "is for another host");
}

#[test]
fn a_certificate_is_a_login_under_the_mapping_rules() {
    let authority = Authority::new();
    let node = tls_node(
        &authority,
        &authority.issue("node", &["127.0.0.1"]),
        &[
            "ssl.client.auth=required",
            "ssl.principal.mapping.rules=RULE:^CN=(.*)@shop$/$1/L",
            "authorizer.class.name=standard",
            "super.users=User:ann",
        ],
    );
    let client = |keystore: &str| trusting(&authority, &node, keystore).unwrap();
    client(&authority.issue("Ann@shop", &[])).create(TOPIC, &[]);
    let denied = client(&authority.issue("bo@shop", &[])).produce(&batch("x"));
    assert_eq!(denied, Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED));

    let stranger = Authority::new();
    for keystore in ["", &stranger.issue("ann@shop", &[]), &authority.issue("ann@home", &[])] {
        assert!(!client(keystore).is_answered(&MetadataRequest::default()));
    }
}

#[test]
fn a_replaced_certificate_is_used_without_a_restart_and_a_broken_one_is_not() {
    let (old, new) = (Authority::new(), Authority::new());
    let keystore = old.issue("node", &["127.0.0.1"]);
    let mut node = tls_node(&old, &keystore, &[]);
    let mut early = trusting(&old, &node, "").unwrap();

    std::fs::write(&keystore, "half written").unwrap();
    node.wait_for("a warning", |node| {
        trusting(&old, node, "").unwrap();
        node.log().contains("keeping the old TLS keys").then_some(())
    });
    std::fs::copy(new.issue("node", &["127.0.0.1"]), &keystore).unwrap();
    node.wait_for("the new certificate", |node| trusting(&new, node, "").ok());
    assert!(early.is_answered(&MetadataRequest::default()));
}
