use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const LIFETIME: Duration = Duration::from_secs(3600);

/// Signs tokens for tests of OAUTHBEARER. Its JWKS file goes when it is dropped.
pub struct TokenIssuer {
    key: KeyPair,
    jwks: NamedTempFile,
}

impl TokenIssuer {
    /// Makes a new key, so no token of another issuer is accepted.
    #[expect(clippy::new_without_default, reason = "it creates a file")]
    pub fn new() -> Self {
        let key = KeyPair::generate_for(&PKCS_ED25519).expect("a source of randomness");
        let public = BASE64_URL_SAFE_NO_PAD.encode(key.public_key_raw());
        let set = json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": public }] });
        let jwks = NamedTempFile::with_prefix("moldau-test-jwks-").expect("a temporary file");
        std::fs::write(&jwks, set.to_string()).expect("a writable temporary file");
        Self { key, jwks }
    }

    /// For `sasl.oauthbearer.jwks.endpoint.url`.
    pub fn jwks_url(&self) -> String {
        format!("file:{}", self.jwks.path().display())
    }

    /// The text of that file.
    pub fn jwks(&self) -> String {
        std::fs::read_to_string(&self.jwks).expect("the file that was written")
    }

    /// A token for the user that holds for an hour.
    pub fn token(&self, user: &str) -> String {
        self.token_until(user, SystemTime::now() + LIFETIME)
    }

    /// A token for the user that expires at `end`.
    pub fn token_until(&self, user: &str, end: SystemTime) -> String {
        let end = end.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let part = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
        let header = part(json!({ "alg": "EdDSA" }));
        let signed = format!("{header}.{}", part(json!({ "sub": user, "exp": end })));
        let signature = self.key.sign(signed.as_bytes()).expect("a key that signs");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
