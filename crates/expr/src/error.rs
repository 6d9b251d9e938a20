//! What is wrong, and where in the text.

use std::fmt::{self, Display};

const MAX_MESSAGE_CHARS: usize = 2000;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A mistake in a text, or a value that an operation cannot take.
#[derive(Debug, Clone)]
pub struct Error(Option<Box<(String, Option<Position>)>>);

/// Both count from 1. All positions are equal, so that two expressions are if they say the same.
#[derive(Debug, Clone, Copy, Default)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl PartialEq for Position {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Error {
    /// An operator has met a null. It makes the nearest value null, and is not worth a report.
    pub(crate) const NULL: Self = Self(None);

    pub fn new(message: impl Display) -> Self {
        let mut message = message.to_string();
        if let Some((end, _)) = message.char_indices().nth(MAX_MESSAGE_CHARS) {
            message.replace_range(end.., "…");
        }
        Self(Some((message, None).into()))
    }

    /// The first position that it is given counts.
    #[must_use]
    #[doc(hidden)]
    pub fn at(mut self, position: Position) -> Self {
        self.0.iter_mut().for_each(|it| _ = it.1.get_or_insert(position));
        self
    }

    #[doc(hidden)]
    pub fn position(&self) -> Option<Position> {
        self.0.as_ref()?.1
    }

    pub(crate) fn is_of_null(&self) -> bool {
        self.0.is_none()
    }
}

impl Position {
    pub fn error(self, message: impl Display) -> Error {
        Error::new(message).at(self)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            Some((message, Some(Position { line, column }))) => {
                write!(f, "line {line}, column {column}: {message}")
            }
            Some((message, None)) => f.write_str(message),
            None => f.write_str("an operand is null"),
        }
    }
}

impl std::error::Error for Error {}

impl From<moldau_formats::Error> for Error {
    fn from(error: moldau_formats::Error) -> Self {
        Self::new(error)
    }
}

/// The one of `known` that `name` is probably a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_uppercase();
    let distances =
        known.into_iter().map(|it| (strsim::osa_distance(&name, &it.to_uppercase()), it));
    distances.min().filter(|it| it.0 <= (name.len() / 3).clamp(1, 3)).map(|it| it.1)
}

/// The end of a message.
pub(crate) fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known)
        .map_or(String::new(), |it| format!("; did you mean {}?", crate::quote_name(it)))
}
