use std::time::{Duration, Instant};

use moldau_auth::sasl::plain;
use moldau_net::DialError;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::{ROOT, connect, refusal, start};
use crate::client::Client;
use crate::node::{self, Node, assert_contains};
use crate::requests::{TOPIC, batch};

const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
const JAAS: &str = "listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.\
                    security.plain.PlainLoginModule required user_ann=\"a1\" user_bo=\"b2\";";

fn sasl_node(more: &[&str]) -> Node {
    let listener = "listeners=SASL_PLAINTEXT://127.0.0.1:0";
    let mechanisms = format!("sasl.enabled.mechanisms={}", MECHANISMS.join(","));
    start(&[&[listener, &mechanisms, JAAS], &ROOT[..], more].concat())
}

fn log_in(node: &Node, mechanism: &str, user: &str, password: &str) -> Result<Client, DialError> {
    let (user, password) = (("sasl.username", user), ("sasl.password", password));
    connect(
        node,
        &[("security.protocol", "SASL_PLAINTEXT"), ("sasl.mechanism", mechanism), user, password],
    )
}

impl Client {
    pub(crate) fn choose(&mut self, mechanism: &str) -> SaslHandshakeResponse {
        self.call(&SaslHandshakeRequest { mechanism: mechanism.into() })
    }

    pub(crate) fn say(&mut self, message: &[u8]) -> SaslAuthenticateResponse {
        self.call(&SaslAuthenticateRequest { auth_bytes: message.to_vec().into() })
    }

    fn say_password(&mut self, user: &str, password: &str) -> SaslAuthenticateResponse {
        assert_eq!(self.choose("PLAIN").error_code, ErrorCode::NONE);
        self.say(&plain::message(user, password))
    }
}

#[test]
fn a_stored_user_logs_in_with_each_mechanism_and_only_with_the_password() {
    let node = sasl_node(&[]);
    log_in(&node, "PLAIN", "root", "sesame").unwrap().create(TOPIC, &[]);
    for (offset, mechanism) in (0..).zip(MECHANISMS) {
        let mut client = log_in(&node, mechanism, "root", "sesame").unwrap();
        assert_eq!(client.produce(&batch("x")), Ok(offset));
        for (user, password) in [("root", "barley"), ("nobody", "sesame")] {
            let cause = refusal(log_in(&node, mechanism, user, password));
            assert_contains(&cause, "the user is unknown or the password is wrong");
        }
    }
    let log = node.log();
    assert_eq!(
        (log.matches("failed login").count(), log.matches("User:root").count() >= 4),
        (6, true)
    );
    assert!(!log.contains("sesame") && !log.contains("barley"), "{log}");
}

#[test]
fn the_users_of_a_jaas_line_log_in_with_plain() {
    let node = sasl_node(&[]);
    assert!(log_in(&node, "PLAIN", "ann", "a1").is_ok());
    refusal(log_in(&node, "PLAIN", "ann", "b2"));
    refusal(log_in(&node, "SCRAM-SHA-256", "ann", "a1"));
}

#[test]
fn before_a_login_only_the_versions_are_told() {
    let node = sasl_node(&[]);
    let mut client = Client::connect(&node);
    assert!(client.is_answered(&ApiVersionsRequest::default()));
    assert!(!client.is_answered(&MetadataRequest::default()));

    let mut half_way = Client::connect(&node);
    half_way.choose("PLAIN");
    assert!(!half_way.is_answered(&MetadataRequest::default()));

    let mut unchosen = Client::connect(&node);
    assert_eq!(unchosen.say(b"\0ann\0a1").error_code, ErrorCode::ILLEGAL_SASL_STATE);
    unchosen.assert_closed();

    let mut large = Client::connect(&node);
    large.write(&70_000_u32.to_be_bytes());
    large.assert_closed();
}

#[test]
fn a_failure_is_answered_late_and_ends_the_connection() {
    let node = sasl_node(&["connection.failed.authentication.delay.ms=400"]);
    let (mut client, start) = (Client::connect(&node), Instant::now());
    assert_eq!(client.say_password("ann", "no").error_code, ErrorCode::SASL_AUTHENTICATION_FAILED);
    assert!(start.elapsed() >= Duration::from_millis(400));
    client.assert_closed();

    let mut client = Client::connect(&node);
    let reply = client.choose("GSSAPI");
    assert_eq!(reply.error_code, ErrorCode::UNSUPPORTED_SASL_MECHANISM);
    assert_eq!(reply.mechanisms, MECHANISMS);
    client.assert_closed();
}

#[test]
fn after_the_oldest_handshake_messages_come_bare() {
    let node = sasl_node(&[]);
    for (password, is_right) in [("a1", true), ("a2", false)] {
        let mut client = Client::connect(&node);
        client.call_at(0, &SaslHandshakeRequest { mechanism: "PLAIN".into() });
        client.write(&[&[0, 0, 0, 7], &plain::message("ann", password)[..]].concat());
        assert_eq!(client.read_frame().ok(), is_right.then(Vec::new));
        assert_eq!(client.is_answered(&MetadataRequest::default()), is_right);
    }
}

#[test]
fn a_session_lasts_while_the_same_user_renews_it() {
    let node = sasl_node(&["connections.max.reauth.ms=2000"]);
    let mut clients = [(); 3].map(|()| Client::connect(&node));
    for client in &mut clients {
        assert_eq!(client.say_password("ann", "a1").session_lifetime_ms, 2000);
    }
    std::thread::sleep(Duration::from_millis(2100));
    let [mut renewing, mut lapsed, mut changing] = clients;
    assert_eq!(renewing.say_password("ann", "a1").error_code, ErrorCode::NONE);
    assert!(renewing.is_answered(&MetadataRequest::default()));
    assert!(!lapsed.is_answered(&MetadataRequest::default()));
    assert_eq!(changing.say_password("bo", "b2").error_code, ErrorCode::SASL_AUTHENTICATION_FAILED);
    changing.assert_closed();
}

#[test]
fn a_listener_without_sasl_says_so_and_goes_on() {
    let node = start(&[]);
    assert_contains(&refusal(log_in(&node, "PLAIN", "ann", "a1")), "takes no login");
    let mut client = Client::connect(&node);
    assert_eq!(client.say(b"").error_code, ErrorCode::ILLEGAL_SASL_STATE);
    assert!(client.is_answered(&MetadataRequest::default()));
}

#[test]
fn settings_that_cannot_work_stop_the_start() {
    for (setting, cause) in [
        ("sasl.enabled.mechanisms=GSSAPI", "Kerberos"),
        ("sasl.enabled.mechanisms=OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url"),
        ("sasl.jaas.config=ScramLoginModule required password=\"sesame", "never closed"),
        ("sasl.username=node", "needs a user and a password"),
        ("controller.quorum.voters=1@127.0.0.1:1,2@127.0.0.1:2", "CONTROLLER"),
        ("listeners=SASL_SSL://127.0.0.1:0", "ssl.keystore.location"),
    ] {
        let message =
            node::refusal(&["--set", "listeners=SASL_PLAINTEXT://127.0.0.1:0", "--set", setting]);
        assert!(message.contains(cause) && !message.contains("sesame"), "{message}");
    }
}

#[test]
fn a_listener_open_to_the_network_is_warned_of() {
    assert_contains(&start(&["listeners=PLAINTEXT://0.0.0.0:0"]).log(), "NO LOGIN");
    assert!(!start(&["listeners=SASL_PLAINTEXT://0.0.0.0:0"]).log().contains("NO LOGIN"));
}
