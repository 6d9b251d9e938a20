use std::fmt::{self, Display};

use crate::Value;
use crate::limits::DEPTH;

/// What every call of this crate returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, and where in the value or the schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// From the inside out.
    path: Vec<String>,
}

/// What sort of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A schema, or a setting, cannot be used.
    Schema,
    /// A value does not fit its schema or its format.
    Data,
    /// The registry has refused, with this `error_code`.
    Refused(u32),
    /// The registry did not answer, or cannot now. The same call may succeed later.
    Unavailable,
}

/// Messages quote what was sent, which may be long.
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_QUOTED_CHARS: usize = 60;
const MAX_PATH_STEPS: usize = 12;

impl Error {
    /// For formats of one's own.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = cut(message.to_string(), MAX_MESSAGE_CHARS);
        Self(Box::new(Details { kind, message, path: Vec::new() }))
    }

    /// The sort of failure, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn schema(message: impl Display) -> Self {
        Self::new(ErrorKind::Schema, message)
    }

    pub(crate) fn data(message: impl Display) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn misfit(expected: impl Display, found: &Value) -> Self {
        Self::data(format!("expected {expected}, found {}", quoted(found)))
    }

    pub(crate) fn too_deep(kind: ErrorKind) -> Self {
        Self::new(kind, format!("it nests deeper than {DEPTH} levels; flatten it"))
    }

    /// Names the field or the index that the failure lies in.
    pub(crate) fn within(mut self, step: impl Display) -> Self {
        self.0.path.push(quoted(step));
        self
    }
}

pub(crate) fn quoted(text: impl Display) -> String {
    cut(text.to_string(), MAX_QUOTED_CHARS)
}

fn cut(mut text: String, chars: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(chars) {
        text.replace_range(end.., "…");
    }
    text
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, path, .. } = &*self.0;
        if path.is_empty() {
            return f.write_str(message);
        }
        f.write_str("at ")?;
        path.iter().rev().take(MAX_PATH_STEPS).try_for_each(|step| write!(f, "/{step}"))?;
        write!(f, "{}: {message}", if path.len() > MAX_PATH_STEPS { "/…" } else { "" })
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::data(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::data(message)
    }
}

impl From<Error> for moldau_client::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Unavailable => moldau_client::ErrorKind::Network,
            _ => moldau_client::ErrorKind::Format,
        };
        Self::new(kind, error)
    }
}
