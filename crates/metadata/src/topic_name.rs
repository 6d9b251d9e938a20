//! Which names a topic may have. A name becomes part of a path, so these rules also keep every
//! partition inside the data directory.

pub const MAX_TOPIC_NAME_LEN: usize = 249;

/// Where group coordinators keep their state.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Where transaction coordinators keep theirs.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
const SHARE_GROUPS_TOPIC: &str = "__share_group_state";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTopicName {
    #[error("a topic name cannot be empty; give it at least one character")]
    Empty,
    #[error("a topic cannot be named `.` or `..`; choose another name")]
    Dots,
    #[error("a topic name has at most {MAX_TOPIC_NAME_LEN} characters, not {0}; shorten it")]
    TooLong(usize),
    #[error("a topic name cannot contain {0:?}; use ASCII letters, digits, `.`, `_` and `-`")]
    BadCharacter(char),
}

pub fn validate_topic_name(name: &str) -> Result<(), InvalidTopicName> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if let Some(bad) = name.chars().find(|&c| !allowed(c)) {
        return Err(InvalidTopicName::BadCharacter(bad));
    }
    match name {
        "" => Err(InvalidTopicName::Empty),
        "." | ".." => Err(InvalidTopicName::Dots),
        _ if name.len() > MAX_TOPIC_NAME_LEN => Err(InvalidTopicName::TooLong(name.len())),
        _ => Ok(()),
    }
}

/// Whether only a coordinator may write to this topic. Clients hide such topics from their lists.
pub fn is_internal(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC | SHARE_GROUPS_TOPIC)
}

/// Metric names do not tell `.` from `_`, so no two topics may have the same key.
pub fn collision_key(name: &str) -> String {
    name.replace('.', "_")
}

#[cfg(test)]
mod tests {
    use super::InvalidTopicName::*;
    use super::*;

    #[test]
    fn names_follow_kafkas_rule() {
        for good in ["a", "Orders.v2_eu-1", "...", "-", &"x".repeat(249)] {
            assert_eq!(validate_topic_name(good), Ok(()), "{good}");
        }
        for (bad, why) in [
            ("", Empty),
            (".", Dots),
            ("..", Dots),
            (&"x".repeat(250), TooLong(250)),
            ("../up", BadCharacter('/')),
            ("a b", BadCharacter(' ')),
            ("nul\0", BadCharacter('\0')),
            ("café", BadCharacter('é')),
        ] {
            assert_eq!(validate_topic_name(bad), Err(why));
        }
    }

    #[test]
    fn leading_underscores_do_not_make_a_topic_internal() {
        assert!(is_internal("__consumer_offsets"));
        assert!(!is_internal("__mine"));
    }
}
