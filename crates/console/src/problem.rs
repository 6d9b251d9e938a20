//! Why a page, a part of one, or an action has not come about.

use std::fmt::Display;

use axum::http::StatusCode;
use maud::Markup;
use moldau_client::ErrorCode;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone)]
pub(crate) enum Problem {
    Refused(StatusCode, String),
    /// The action waits for a yes: its button's words, and what it would do.
    Unconfirmed(&'static str, Markup),
}

pub(crate) fn bad(message: impl Display) -> Problem {
    Problem::Refused(StatusCode::BAD_REQUEST, message.to_string())
}

pub(crate) fn down(message: impl Display) -> Problem {
    Problem::Refused(StatusCode::SERVICE_UNAVAILABLE, message.to_string())
}

impl Problem {
    pub(crate) fn status(&self) -> StatusCode {
        if let Self::Refused(status, _) = self { *status } else { StatusCode::OK }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text =
            if let Self::Refused(_, message) = self { message } else { "this has to be confirmed" };
        let mut letters = text.chars();
        write!(
            f,
            "{}{}",
            String::from_iter(letters.next().map(|it| it.to_ascii_uppercase())),
            letters.as_str()
        )
    }
}

impl maud::Render for Problem {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

impl From<moldau_client::Error> for Problem {
    fn from(error: moldau_client::Error) -> Self {
        match error.code() {
            _ if error.is_denied() => Self::Refused(
                StatusCode::FORBIDDEN,
                format!("your ACLs do not allow this: {error}"),
            ),
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::GROUP_ID_NOT_FOUND) => {
                Self::Refused(StatusCode::NOT_FOUND, error.to_string())
            }
            _ if error.is_retriable() => down(error),
            _ => bad(error),
        }
    }
}

impl From<moldau_formats::Error> for Problem {
    fn from(error: moldau_formats::Error) -> Self {
        match error.kind() {
            moldau_formats::ErrorKind::Unavailable => {
                down(format!("the Schema Registry is down: {error}"))
            }
            _ => bad(error),
        }
    }
}
