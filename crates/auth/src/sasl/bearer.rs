//! OAUTHBEARER (RFC 7628): a token that somebody else has issued.

use super::{SaslError, split_header, text};

const SEPARATOR: char = '\u{1}';

/// The server's answer to a bad token. The login fails after the client has acknowledged it.
pub const REFUSAL: &[u8] = br#"{"status":"invalid_token"}"#;
pub const ACKNOWLEDGEMENT: &[u8] = &[SEPARATOR as u8];

pub fn message(token: &str) -> Vec<u8> {
    format!("n,,{SEPARATOR}auth=Bearer {token}{SEPARATOR}{SEPARATOR}").into()
}

/// Whom the client wants to act for, which may be empty, and the token. Extensions are passed over.
pub fn parse(message: &[u8]) -> Result<(String, &str), SaslError> {
    let (acts_for, pairs) = split_header(text(message)?)?;
    let auth = pairs.split(SEPARATOR).find_map(|pair| pair.strip_prefix("auth="));
    match auth.and_then(|auth| auth.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok((acts_for, token.trim()))
        }
        _ => Err(SaslError::Malformed("it has no bearer token")),
    }
}
