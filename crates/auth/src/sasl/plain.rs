//! PLAIN (RFC 4616): the password itself, so it needs TLS.

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::{SaslError, ScramHash, check_acts_for_self, check_user, text};

pub fn message(user: &str, password: &str) -> Vec<u8> {
    format!("\0{user}\0{password}").into()
}

/// The user and the password.
pub fn parse(message: &[u8]) -> Result<(&str, &str), SaslError> {
    let parts: Vec<_> = text(message)?.splitn(4, '\0').collect();
    let [acts_for, user, password] = parts[..] else {
        return Err(SaslError::Malformed("PLAIN has three parts"));
    };
    check_user(user)?;
    check_acts_for_self(acts_for, user)?;
    if password.is_empty() { Err(SaslError::WrongCredentials) } else { Ok((user, password)) }
}

/// Its time tells nothing of where the two differ.
pub fn is_same_password(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| ScramHash::Sha256.digest(it.as_bytes()));
    verify_slices_are_equal(&one, &other).is_ok()
}
