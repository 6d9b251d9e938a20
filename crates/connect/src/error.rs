//! The one error type, and trying again.

use std::fmt::{self, Display};
use std::time::Duration;

use moldau_formats::ErrorKind;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// With this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What has failed, and what to do about it. It becomes a task's `trace`.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    key: Option<String>,
    is_passing: bool,
}

impl Error {
    /// Trying the same again will not help.
    pub fn new(cause: impl Display) -> Self {
        Self { message: cause.to_string(), key: None, is_passing: false }
    }

    /// An outage or an overload, which says nothing about the record at hand.
    pub fn passing(cause: impl Display) -> Self {
        Self { is_passing: true, ..Self::new(cause) }
    }

    /// The setting `key` is at fault.
    pub fn setting(key: &str, cause: impl Display) -> Self {
        Self { key: Some(key.into()), ..Self::new(cause) }
    }

    /// Whether it was made by [`passing`](Self::passing), or from an error like that.
    pub fn is_passing(&self) -> bool {
        self.is_passing
    }

    /// Says first where it has happened.
    #[must_use]
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// For a setting of a part, whose keys begin with `prefix`.
    pub(crate) fn under(self, prefix: &str, otherwise: &str) -> Self {
        let key = self.key.map_or(otherwise.into(), |key| format!("{prefix}{key}"));
        Self { key: Some(key), ..self }
    }

    pub(crate) fn map_message(self, change: impl FnOnce(&str) -> String) -> Self {
        Self { message: change(&self.message), ..self }
    }
}

/// Repeats `attempt` up to `retries` times while it fails with a [passing](Error::passing) error. The
/// pause doubles each time, up to a minute.
pub async fn retrying<T>(
    retries: usize,
    mut pause: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    for _ in 0..retries {
        match attempt().await {
            Err(error) if error.is_passing => tracing::debug!("trying again in {pause:?}"),
            outcome => return outcome,
        }
        tokio::time::sleep(pause.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        pause = pause.max(LONGEST_PAUSE.min(pause * 2));
    }
    attempt().await
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.iter().try_for_each(|key| write!(f, "`{key}`: "))?;
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<moldau_client::Error> for Error {
    fn from(cause: moldau_client::Error) -> Self {
        Self { is_passing: cause.is_retriable(), ..Self::new(cause) }
    }
}

impl From<moldau_formats::Error> for Error {
    fn from(cause: moldau_formats::Error) -> Self {
        // A registry that refuses the login would otherwise have every record skipped.
        let is_passing = matches!(
            cause.kind(),
            ErrorKind::Unavailable | ErrorKind::Refused(401 | 403 | 40100..40200 | 40300..40400)
        );
        Self { is_passing, ..Self::new(cause) }
    }
}

impl From<moldau_service::TableError> for Error {
    fn from(cause: moldau_service::TableError) -> Self {
        Self::passing(cause)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(cause)
    }
}
