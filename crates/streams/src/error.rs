//! The one error type.

use std::fmt::{self, Display};

/// With this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What has failed, and what to do about it.
#[derive(Debug, Clone)]
pub struct Error(Box<Inner>);

#[derive(Debug, Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    cause: Option<moldau_client::Error>,
    names_its_node: bool,
}

/// What sort of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The topology or a setting is wrong, or does not suit the topics.
    Invalid,
    /// One record could not be read, processed or written.
    Record,
    /// A store has failed, or is full.
    State,
    /// The brokers have refused, or cannot be reached.
    Client,
    /// A query's key belongs to another instance, or to a task that is not running yet.
    NotHere,
}

impl Error {
    /// For a processor that cannot handle its record. [`OnError`](crate::OnError) says what follows.
    pub fn new(cause: impl Display) -> Self {
        Self::of(ErrorKind::Record, cause)
    }

    /// The sort of failure, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.to_string(),
            cause: None,
            names_its_node: false,
        }))
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::of(ErrorKind::Invalid, message)
    }

    pub(crate) fn client_cause(&self) -> Option<&moldau_client::Error> {
        self.0.cause.as_ref()
    }

    pub(crate) fn within(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// An error passes back through every node upstream, and only the first counts.
    #[cold]
    pub(crate) fn at_node(mut self, name: &str) -> Self {
        let is_named = std::mem::replace(&mut self.0.names_its_node, true);
        if is_named || self.kind() != ErrorKind::Record { self } else { self.within(name) }
    }
}

impl From<moldau_client::Error> for Error {
    fn from(cause: moldau_client::Error) -> Self {
        let mut error = match cause.kind() {
            moldau_client::ErrorKind::Format => Self::new(&cause),
            _ => Self::of(ErrorKind::Client, &cause),
        };
        error.0.cause = Some(cause);
        error
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
