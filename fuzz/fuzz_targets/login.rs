//! All that is read before anybody has logged in, by a server or a client. None of it logs one in.

#![no_main]

use std::sync::LazyLock;

use moldau_auth::PrincipalMapping;
use moldau_auth::jaas::Jaas;
use moldau_auth::jwt::{Expected, Keys};
use moldau_auth::sasl::{ScramClient, ScramHash, ScramServer, bearer, plain};

const HASH: ScramHash = ScramHash::Sha256;
const JWKS: &[u8] =
    br#"{"keys":[{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}"#;

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::parse(JWKS).unwrap());

/// The fuzzer cannot guess a random nonce, so `@` in its input stands for it.
fn with_nonce(input: &str, message: &[u8]) -> Vec<u8> {
    let message = String::from_utf8_lossy(message);
    let nonce = message.split(',').find_map(|it| it.strip_prefix("r=")).unwrap_or_default();
    input.replacen('@', nonce, 2).into()
}

fn scram(first: &[u8], second: &str) {
    if let Ok((server, challenge)) = ScramServer::start(HASH, first, |_| None) {
        assert!(server.finish(&with_nonce(second, &challenge)).is_err());
    }
    let (client, opening) = ScramClient::start(HASH, "user");
    if let Ok((proof, _)) = client.answer(&with_nonce(second, &opening), |_, _| vec![7; 32]) {
        assert!(proof.check(first).is_err());
    }
}

fn token(token: &str) {
    let expected =
        Expected { issuer: None, audiences: vec![], subject_claim: "sub".into(), clock_skew_ms: 0 };
    assert!(KEYS.check(token, &expected, 0).is_err());
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut halves = data.splitn(2, |&byte| byte == b'\n');
    let first = halves.next().unwrap_or_default();
    let second = String::from_utf8_lossy(halves.next().unwrap_or_default());
    if let Ok((user, password)) = plain::parse(first) {
        assert_eq!(plain::parse(&plain::message(user, password)), Ok((user, password)));
    }
    scram(first, &second);
    bearer::parse(first).into_iter().for_each(|(_, it)| token(it));
    token(&second);
    _ = Keys::parse(first);
    _ = Jaas::parse(&second);
    if let Ok(mapping) = PrincipalMapping::parse(&second) {
        mapping.apply("CN=Žofie,O=shop");
    }
});
