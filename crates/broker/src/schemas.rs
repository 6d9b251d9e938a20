//! What the broker asks of whoever knows the schemas, for a topic that has them enforced.

use futures_util::future::BoxFuture;
use moldau_config::TopicConfig;

/// The program wires one in. The broker itself knows no format and no registry.
pub trait SchemaGuard: Send + Sync + std::fmt::Debug {
    /// Of a key or a value that is not null. It must not wait, and its work must be bounded by the
    /// size of `payload`.
    fn judge(&self, topic: &str, config: &TopicConfig, is_key: bool, payload: &[u8]) -> Judgement;
}

pub enum Judgement {
    Sound,
    Unsound(String),
    /// Once this has succeeded, the same question gets one of the other answers.
    Unknown(BoxFuture<'static, Result<(), LookupError>>),
}

pub enum LookupError {
    /// The record is refused for this reason.
    Unsound(String),
    /// Its producer should try again.
    Unavailable(String),
}
