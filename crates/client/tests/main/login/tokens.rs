//! Where tokens come from.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use moldau_client::{ClientConfig, ErrorKind};
use moldau_testkit::{TestNode, TokenIssuer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{assert_fails, assert_refused, config, connect, start, write_and_read};

const URL: &str = "sasl.oauthbearer.token.endpoint.url";

pub(super) fn start_with_issuer(
    settings: &[(&str, &str)],
) -> (TestNode, TokenIssuer, ClientConfig) {
    let issuer = TokenIssuer::new();
    let usual = [
        ("sasl.enabled.mechanisms", "SCRAM-SHA-512,OAUTHBEARER"),
        ("sasl.oauthbearer.jwks.endpoint.url", &*issuer.jwks_url()),
        ("sasl.oauthbearer.clock.skew.seconds", "0"),
    ];
    let node = start("SASL_PLAINTEXT", &[&usual, settings].concat());
    let config = config(&node, &[("security.protocol", "SASL_PLAINTEXT")]);
    (node, issuer, config)
}

fn with(config: &ClientConfig, key: &str, value: &str) -> ClientConfig {
    let mut config = config.clone();
    config.set(key, value).unwrap();
    config
}

/// Issues `token` to the client `app` with the secret `sesame`. Returns its URL and its requests.
async fn start_endpoint(token: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"&scope=kafka+all") {
                assert_ne!(stream.read_buf(&mut request).await.unwrap(), 0);
            }
            let request = String::from_utf8(request).unwrap();
            let is_known = request.contains("Basic YXBwOnNlc2FtZQ==");
            seen.lock().unwrap().push(request);
            let status = if is_known { "200 OK" } else { "401 Unauthorized" };
            let body = format!(r#"{{"access_token": "{token}", "expires_in": 3600}}"#);
            let reply = format!("HTTP/1.0 {status}\r\n\r\n{body}");
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    (url, requests)
}

#[tokio::test]
async fn a_token_is_given_or_read_from_a_file() {
    let (_node, issuer, base) = start_with_issuer(&[]);
    write_and_read(base.clone().with_token(issuer.token("ann"))).await;
    let named = with(&base, "sasl.oauthbearer.token", &issuer.token("ann"));
    assert!(!format!("{:?}", connect(named.clone()).await).contains("eyJ"));
    assert_refused(named.with_password("ann", "sesame"), "name and password").await;

    let expired = issuer.token_until("ann", SystemTime::now() - Duration::from_secs(60));
    assert_refused(base.clone().with_token(expired), "has expired").await;
    assert_refused(base.clone().with_token(TokenIssuer::new().token("ann")), "fresh token").await;
    assert_refused(base.clone().with_token("Bearer sesame"), "the access token alone").await;
    let failing = base.clone().with_tokens(|| async { Err(std::io::Error::other("not now")) });
    assert_fails(failing, ErrorKind::Network, "cannot get a token: not now").await;

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}\r\n", issuer.token("ann"))).unwrap();
    connect(with(&base, URL, &format!("file:{}", file.path().display()))).await;
}

#[tokio::test]
async fn a_token_is_fetched_once_for_all_connections() {
    let (_node, issuer, base) = start_with_issuer(&[]);
    let (url, requests) = start_endpoint(issuer.token("ann")).await;
    let base = with(&with(&base, URL, &url), "sasl.oauthbearer.scope", "kafka all");
    let line = "OAuthBearerLoginModule required clientId=app clientSecret=sesame;";
    write_and_read(with(&base, "sasl.jaas.config", line)).await;
    assert_eq!(requests.lock().unwrap().len(), 1);
    assert!(requests.lock().unwrap()[0].contains("\r\n\r\ngrant_type=client_credentials&"));

    let app = with(&base, "sasl.oauthbearer.client.id", "app");
    connect(with(&app, "sasl.oauthbearer.client.secret", "sesame")).await;
    let wrong = with(&app, "sasl.oauthbearer.client.secret", "sesame?");
    assert_refused(wrong, "401 Unauthorized; check the client id").await;
}
