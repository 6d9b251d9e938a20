//! Both sides of each SASL mechanism. No error quotes a message, since messages hold secrets.

pub mod bearer;
mod credential;
pub mod plain;
mod scram;

use std::fmt;
use std::str::FromStr;

pub use credential::{ScramCredential, ScramHash};
pub use scram::{ScramClient, ScramServer, ServerProof};

/// The longest name of a user, in bytes.
pub const MAX_USER_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mechanism {
    Plain,
    Scram(ScramHash),
    OAuthBearer,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is no SASL mechanism of Moldau's; choose PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or \
     OAUTHBEARER (Kerberos, or GSSAPI, is not supported)"
)]
pub struct UnknownMechanism(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaslError {
    #[error("the SASL message is malformed: {0}")]
    Malformed(&'static str),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the user is unknown or the password is wrong")]
    WrongCredentials,
    #[error("the server has not proved that it knows the password")]
    UnprovenServer,
}

impl Mechanism {
    pub const ALL: [Self; 4] = [
        Self::Plain,
        Self::Scram(ScramHash::Sha256),
        Self::Scram(ScramHash::Sha512),
        Self::OAuthBearer,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(ScramHash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(ScramHash::Sha512) => "SCRAM-SHA-512",
            Self::OAuthBearer => "OAUTHBEARER",
        }
    }
}

impl FromStr for Mechanism {
    type Err = UnknownMechanism;

    fn from_str(text: &str) -> Result<Self, UnknownMechanism> {
        let found = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| UnknownMechanism(text.chars().take(40).collect()))
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn text(message: &[u8]) -> Result<&str, SaslError> {
    str::from_utf8(message).map_err(|_| SaslError::Malformed("it is not UTF-8"))
}

fn check_user(user: &str) -> Result<(), SaslError> {
    match user.len() {
        1..=MAX_USER_BYTES => Ok(()),
        _ => Err(SaslError::Malformed("a user's name has 1 to 1024 bytes")),
    }
}

/// A login may name whom it acts for, and that can only be the user.
pub fn check_acts_for_self(acts_for: &str, user: &str) -> Result<(), SaslError> {
    match acts_for.is_empty() || acts_for == user {
        true => Ok(()),
        false => Err(SaslError::Unsupported("acting for another user")),
    }
}

/// Splits off the header that SCRAM and OAUTHBEARER share (RFC 5801), and gives whom it acts for.
fn split_header(message: &str) -> Result<(String, &str), SaslError> {
    let mut parts = message.splitn(3, ',');
    let (Some(binding), Some(acts_for), Some(rest)) = (parts.next(), parts.next(), parts.next())
    else {
        return Err(SaslError::Malformed("it has no header"));
    };
    match (binding, acts_for.strip_prefix("a=")) {
        ("n" | "y", Some(name)) => Ok((unescape_name(name)?, rest)),
        ("n" | "y", None) if acts_for.is_empty() => Ok((String::new(), rest)),
        _ if binding.starts_with("p=") => Err(SaslError::Unsupported("channel binding")),
        _ => Err(SaslError::Malformed("it has no header")),
    }
}

fn unescape_name(escaped: &str) -> Result<String, SaslError> {
    let is_escape = |after: &str| after.starts_with("2C") || after.starts_with("3D");
    match escaped.split('=').skip(1).all(is_escape) {
        true => Ok(escaped.replace("=2C", ",").replace("=3D", "=")),
        false => Err(SaslError::Malformed("a name has a bare `=`")),
    }
}
