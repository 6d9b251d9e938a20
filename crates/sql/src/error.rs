//! Why a statement has failed.

use std::fmt::{self, Display};

use moldau_client::ErrorCode;
use moldau_service::{ApiError, TableError};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub(crate) struct Error {
    pub(crate) kind: Kind,
    message: String,
}

/// Each is its `error_code`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    BadRequest = 40000,
    Invalid = 40001,
    WrongRoute = 40002,
    TooManyQueries = 40003,
    Denied = 40301,
    NotFound = 40400,
    AssertionFailed = 41700,
    NoRegistry = 42801,
    /// A query has failed as it ran.
    Failed = 50000,
    Unavailable = 50302,
}

impl Kind {
    pub(crate) fn error(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

pub(crate) fn invalid(message: impl Display) -> Error {
    Kind::Invalid.error(message)
}

/// Returns from the function with an error of the statement, at a position if `at:` gives one.
macro_rules! refuse {
    (at: $at:expr, $($message:tt)*) => {
        return Err($at.error(format!($($message)*)).into())
    };
    ($($message:tt)*) => {
        return Err($crate::error::invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// The end of a message about a name that is not known.
pub(crate) fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    moldau_expr::nearest(name, known)
        .map(|it| format!("; did you mean {}?", moldau_expr::quote_name(it)))
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<moldau_expr::Error> for Error {
    fn from(error: moldau_expr::Error) -> Self {
        invalid(error)
    }
}

impl From<moldau_formats::Error> for Error {
    fn from(error: moldau_formats::Error) -> Self {
        if error.kind() == moldau_formats::ErrorKind::Unavailable {
            Kind::Unavailable
        } else {
            Kind::Invalid
        }
        .error(error)
    }
}

impl From<moldau_client::Error> for Error {
    fn from(error: moldau_client::Error) -> Self {
        match error.code() {
            _ if error.is_denied() => Kind::Denied,
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Kind::Invalid,
            _ if error.is_retriable() => Kind::Unavailable,
            _ => Kind::Invalid,
        }
        .error(error)
    }
}

impl From<moldau_streams::Error> for Error {
    fn from(error: moldau_streams::Error) -> Self {
        match error.kind() {
            moldau_streams::ErrorKind::Invalid => Kind::Invalid,
            moldau_streams::ErrorKind::NotHere => Kind::Unavailable,
            _ => Kind::Failed,
        }
        .error(error)
    }
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        Kind::Unavailable.error(error)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        match error.code() {
            403 | 40301 => Kind::Denied,
            503 => Kind::Unavailable,
            _ => Kind::BadRequest,
        }
        .error(error)
    }
}

/// To a topology, an outage is worth another try, and anything else is one record's failure.
impl From<Error> for moldau_streams::Error {
    fn from(error: Error) -> Self {
        match error.kind {
            Kind::Unavailable => {
                moldau_client::Error::new(moldau_client::ErrorKind::Network, error).into()
            }
            _ => Self::new(error),
        }
    }
}
