//! Checking a signed token against a set of keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use serde_json::Value;

use crate::sasl::MAX_USER_BYTES;

/// The public keys of an issuer.
#[derive(Default)]
pub struct Keys(Vec<(Option<String>, DecodingKey)>);

/// What a token must say.
#[derive(Debug, Clone)]
pub struct Expected {
    pub issuer: Option<String>,
    /// If there is none, a token that is meant for somebody is refused.
    pub audiences: Vec<String>,
    pub subject_claim: String,
    pub clock_skew_ms: i64,
}

/// What a valid token says.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token {
    pub subject: String,
    /// With the allowance for clock skew.
    pub expires_at_ms: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    #[error("the token is no JWT")]
    Malformed,
    #[error("the token is not signed with RSA, ECDSA or EdDSA")]
    Unsigned,
    #[error("the token is signed with a key that the JWKS does not have")]
    UnknownKey,
    #[error("the token's signature is wrong")]
    Forged,
    #[error("the token has expired, or has no `exp`")]
    Expired,
    #[error("the token is not valid yet")]
    Early,
    #[error("the token's `iss` is not `sasl.oauthbearer.expected.issuer`")]
    OtherIssuer,
    #[error("the token's `aud` is not in `sasl.oauthbearer.expected.audience`")]
    OtherAudience,
    #[error("the token has no user's name in the claim `sasl.oauthbearer.sub.claim.name`")]
    NoSubject,
}

impl Keys {
    /// Reads a JWKS, and passes over the keys that are not public ones for signatures.
    pub fn parse(json: &[u8]) -> Result<Self, &'static str> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let set: Value = serde_json::from_slice(json).map_err(|_| "it is not JSON")?;
        let usable = |entry: &Value| {
            let jwk: Jwk = serde_json::from_value(entry.clone()).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
            (signs && key.family() != AlgorithmFamily::Hmac).then_some((jwk.common.key_id, key))
        };
        let keys = Vec::from_iter(set["keys"].as_array().into_iter().flatten().filter_map(usable));
        if keys.is_empty() {
            Err("its `keys` has no public key for signatures")
        } else {
            Ok(Self(keys))
        }
    }

    pub fn check(
        &self,
        token: &str,
        expected: &Expected,
        now_ms: i64,
    ) -> Result<Token, TokenError> {
        let (signed, signature) = token.rsplit_once('.').ok_or(TokenError::Malformed)?;
        let (header, claims) = signed.split_once('.').ok_or(TokenError::Malformed)?;
        let header = json(header)?;
        let algorithm = header["alg"].as_str().and_then(|name| name.parse::<Algorithm>().ok());
        let algorithm = (algorithm.filter(|it| !AlgorithmFamily::Hmac.algorithms().contains(it)))
            .ok_or(TokenError::Unsigned)?;
        if !header["crit"].is_null() {
            return Err(TokenError::Malformed);
        }
        let id = header["kid"].as_str();
        let keys = self.0.iter().filter(|(own, key)| {
            (id.is_none() || own.as_deref() == id) && key.family().algorithms().contains(&algorithm)
        });
        let mut keys = keys.peekable();
        keys.peek().ok_or(TokenError::UnknownKey)?;
        let verify =
            |key| jsonwebtoken::crypto::verify(signature, signed.as_bytes(), key, algorithm);
        if !keys.any(|(_, key)| verify(key).unwrap_or(false)) {
            return Err(TokenError::Forged);
        }
        expected.check(&json(claims)?, now_ms)
    }
}

impl Expected {
    fn check(&self, claims: &Value, now_ms: i64) -> Result<Token, TokenError> {
        let time_ms = |claim: &str| claims[claim].as_f64().map(|seconds| (seconds * 1000.0) as i64);
        let expires_at_ms = time_ms("exp").map(|it| it.saturating_add(self.clock_skew_ms));
        let expires_at_ms = expires_at_ms.filter(|&it| it > now_ms).ok_or(TokenError::Expired)?;
        if time_ms("nbf").is_some_and(|start| start > now_ms + self.clock_skew_ms) {
            return Err(TokenError::Early);
        }
        if self.issuer.as_ref().is_some_and(|issuer| claims["iss"] != **issuer) {
            return Err(TokenError::OtherIssuer);
        }
        let is_ours = |audience: &Value| self.audiences.iter().any(|ours| *audience == **ours);
        let is_for_us = match &claims["aud"] {
            Value::Null => self.audiences.is_empty(),
            Value::Array(audiences) => audiences.iter().any(is_ours),
            audience => is_ours(audience),
        };
        if !is_for_us {
            return Err(TokenError::OtherAudience);
        }
        let subject = claims[&self.subject_claim].as_str();
        let subject = subject.filter(|it| (1..=MAX_USER_BYTES).contains(&it.len()));
        Ok(Token { subject: subject.ok_or(TokenError::NoSubject)?.to_owned(), expires_at_ms })
    }
}

fn json(part: &str) -> Result<Value, TokenError> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| TokenError::Malformed)?;
    serde_json::from_slice(&bytes).map_err(|_| TokenError::Malformed)
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::TokenError::*;
    use super::*;

    fn encode(bytes: impl AsRef<[u8]>) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    /// Checks a good token at second 1,000, after `changes` to its header and claims.
    fn check(signing_seed: u8, changes: Value) -> Result<Token, TokenError> {
        let pair = |seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
        let jwks = json!({"keys": [
            {"kty": "oct", "kid": "one", "k": "c2VjcmV0"},
            {"kty": "OKP", "crv": "Ed25519", "kid": "one", "x": encode(pair(1).public_key())},
        ]});
        let mut both = json!({"alg": "EdDSA", "kid": "one", "sub": "ann", "iss": "idp", "aud": "us", "exp": 1001});
        both.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let signed = format!("{0}.{0}", encode(both.to_string()));
        let token = format!("{signed}.{}", encode(pair(signing_seed).sign(signed.as_bytes())));
        let expected = Expected {
            issuer: Some("idp".into()),
            audiences: vec!["us".into()],
            subject_claim: "sub".into(),
            clock_skew_ms: 5000,
        };
        Keys::parse(format!("\u{feff}{jwks}").as_bytes())
            .unwrap()
            .check(&token, &expected, 1_000_000)
    }

    #[test]
    fn a_good_token_names_its_user() {
        let expected = Ok(Token { subject: "ann".into(), expires_at_ms: 1_006_000 });
        for changes in [json!({}), json!({"aud": ["them", "us"], "kid": null, "nbf": 1004})] {
            assert_eq!(check(1, changes), expected);
        }
    }

    #[test]
    fn each_flaw_is_refused() {
        assert_eq!(check(2, json!({})), Err(Forged));
        for (changes, error) in [
            (json!({"alg": "none"}), Unsigned),
            (json!({"alg": "HS256"}), Unsigned),
            (json!({"alg": "RS256"}), UnknownKey),
            (json!({"kid": "two"}), UnknownKey),
            (json!({"exp": 995}), Expired),
            (json!({"exp": null}), Expired),
            (json!({"nbf": 1006}), Early),
            (json!({"iss": "other"}), OtherIssuer),
            (json!({"aud": ["them"]}), OtherAudience),
            (json!({"aud": null}), OtherAudience),
            (json!({"sub": ""}), NoSubject),
        ] {
            assert_eq!(check(1, changes.clone()), Err(error), "{changes}");
        }
    }
}
