//! Why a setting is refused.

/// A refused setting. Kafka answers these with INVALID_CONFIG for a topic or a group, and
/// INVALID_REQUEST for a broker.
///
/// Only the values of declared keys are ever quoted, and never a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("unknown setting `{key}`; {}", suggest(*.nearest))]
    UnknownKey { key: String, nearest: Option<&'static str> },

    #[error("invalid value `{value}` for `{key}`: expected {expected}")]
    BadValue { key: String, value: String, expected: String },

    #[error("`{key}` cannot change while the node runs; set it at start-up")]
    Static { key: String },

    #[error("`{key}` is a Kafka setting that has no effect in Moldau; leave it out")]
    KafkaOnly { key: String },

    #[error(
        "`{key}` asks for security that Moldau does not provide (no Kerberos, delegation tokens or \
         Java classes); remove it, and see docs/security.md for what there is"
    )]
    Security { key: String },

    /// A value that is valid alone, but not together with another.
    #[error("`{key}` {problem}")]
    Conflict { key: String, problem: String },
}

impl ConfigError {
    /// The key at fault.
    pub fn key(&self) -> &str {
        match self {
            Self::UnknownKey { key, .. }
            | Self::BadValue { key, .. }
            | Self::Static { key }
            | Self::KafkaOnly { key }
            | Self::Security { key }
            | Self::Conflict { key, .. } => key,
        }
    }

    pub(crate) fn bad_value(key: &str, value: &str, expected: String) -> Self {
        Self::BadValue { key: key.to_owned(), value: excerpt(value), expected }
    }

    pub(crate) fn conflict(key: &str, problem: String) -> Self {
        Self::Conflict { key: key.to_owned(), problem }
    }
}

fn suggest(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("did you mean `{name}`?"),
        None => "docs/configuration.md lists them all".to_owned(),
    }
}

/// Someone else's text, made fit for a message of one line.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    let mut excerpt = String::new();
    for (count, char) in text.chars().enumerate() {
        match char {
            _ if count == MAX_CHARS => return excerpt + "...",
            _ if char.is_control() => excerpt.extend(char.escape_default()),
            _ => excerpt.push(char),
        }
    }
    excerpt
}
