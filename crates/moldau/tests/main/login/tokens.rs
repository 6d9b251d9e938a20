use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use moldau_auth::sasl::bearer;
use moldau_testkit::TokenIssuer;
use moldau_wire::ErrorCode;
use moldau_wire::messages::SaslAuthenticateRequest;

use super::start;
use crate::client::Client;
use crate::node::{Node, assert_contains};

fn token_node(jwks_url: &str) -> Node {
    start(&[
        "listeners=SASL_PLAINTEXT://127.0.0.1:0",
        "sasl.enabled.mechanisms=OAUTHBEARER",
        "registry.listeners=",
        "rest.listeners=",
        "connect.listeners=",
        "sql.listeners=",
        "console.listeners=",
        "sasl.oauthbearer.clock.skew.seconds=0",
        &format!("sasl.oauthbearer.jwks.endpoint.url={jwks_url}"),
    ])
}

/// The session's lifetime, or why there is none.
fn show(node: &Node, token: &str) -> Result<i64, String> {
    let mut client = Client::connect(node);
    client.choose("OAUTHBEARER");
    let reply = client.say(&bearer::message(token));
    if reply.auth_bytes.is_empty() {
        assert_eq!(reply.error_code, ErrorCode::NONE);
        return Ok(reply.session_lifetime_ms);
    }
    let reply = client.say(bearer::ACKNOWLEDGEMENT);
    assert_eq!(reply.error_code, ErrorCode::SASL_AUTHENTICATION_FAILED);
    client.assert_closed();
    Err(reply.error_message.unwrap())
}

/// Serves whatever the text is at the time.
fn web_server(text: &Arc<Mutex<String>>) -> String {
    let (listener, text) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(text));
    let url = format!("http://{}/keys", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let text = text.lock().unwrap();
            _ = write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len());
        }
    });
    url
}

#[test]
fn a_session_lasts_as_long_as_its_token() {
    let issuer = TokenIssuer::new();
    let node = token_node(&issuer.jwks_url());
    let token = issuer.token("ann");
    assert!((3_000_000..=3_600_000).contains(&show(&node, &token).unwrap()));
    assert_contains(&node.log(), "User:ann");

    assert_contains(
        &show(&node, &issuer.token_until("ann", SystemTime::now())).unwrap_err(),
        "expired",
    );
    assert_contains(&show(&node, &TokenIssuer::new().token("ann")).unwrap_err(), "signature");
    let claims = token.split('.').nth(1).unwrap();
    let unsigned = format!("eyJhbGciOiJub25lIn0.{claims}.");
    assert_contains(&show(&node, &unsigned).unwrap_err(), "not signed");
    assert!(!node.log().contains(claims));
}

#[test]
fn keys_on_the_web_are_followed_as_they_change() {
    let (old, new, jwks) = (TokenIssuer::new(), TokenIssuer::new(), Arc::default());
    let mut node = token_node(&web_server(&jwks));

    // Without keys nobody is refused, since a client would not try again.
    let mut early = Client::connect(&node);
    early.choose("OAUTHBEARER");
    let auth_bytes = bearer::message(&old.token("ann")).into();
    assert!(!early.is_answered(&SaslAuthenticateRequest { auth_bytes }));

    *jwks.lock().unwrap() = old.jwks();
    std::thread::sleep(Duration::from_millis(1100));
    assert!(show(&node, &old.token("ann")).is_ok());

    *jwks.lock().unwrap() = new.jwks();
    node.wait_for("the new key", |node| show(node, &new.token("ann")).ok());
    assert!(show(&node, &old.token("ann")).is_err());
}
