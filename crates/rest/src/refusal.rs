//! The API's error codes, from those of the client and of the formats.

use std::fmt::Display;

use moldau_client::{ErrorCode, ErrorKind};
use moldau_service::ApiError;

/// Converts into the reply's error, so that handlers can use `?` on all three.
pub(crate) struct Refusal(pub(crate) ApiError);

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

pub(crate) fn refuse(code: u32, message: impl Display) -> Refusal {
    Refusal(ApiError::coded(code, message))
}

impl Refusal {
    pub(crate) fn code(&self) -> u32 {
        self.0.code()
    }

    /// The same message under another code, if it has `from`.
    pub(crate) fn recode(self, from: u32, to: u32) -> Self {
        if self.code() == from { refuse(to, self.0) } else { self }
    }

    pub(crate) fn about(self, subject: impl Display) -> Self {
        refuse(self.code(), format!("{subject}: {}", self.0))
    }
}

impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Self {
        Self(error)
    }
}

pub(crate) const UNKNOWN_TOPIC: u32 = 40403;

impl From<moldau_client::Error> for Refusal {
    fn from(error: moldau_client::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Broker(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => UNKNOWN_TOPIC,
            ErrorKind::Broker(ErrorCode::GROUP_ID_NOT_FOUND) => 404,
            _ if error.is_denied() => 40301,
            ErrorKind::Authentication => 40101,
            _ if error.is_retriable() => 50003,
            ErrorKind::Broker(ErrorCode::UNKNOWN_SERVER_ERROR) => 50002,
            ErrorKind::Broker(_) | ErrorKind::Invalid => 40002,
            _ => 50002,
        };
        refuse(code, error)
    }
}

impl From<moldau_formats::Error> for Refusal {
    fn from(error: moldau_formats::Error) -> Self {
        use moldau_formats::ErrorKind::{Data, Refused, Unavailable};
        let code = match error.kind() {
            Data => 400,
            Unavailable => 50003,
            Refused(401 | 40101) => 40101,
            Refused(403 | 40301) => 40301,
            _ => 42205,
        };
        refuse(code, error)
    }
}

impl axum::response::IntoResponse for Refusal {
    fn into_response(self) -> axum::response::Response {
        self.0.into_response()
    }
}
