//! The one shape of every refusal.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::Json;

/// Why a request failed.
#[derive(Debug, Clone, thiserror::Error, serde::Serialize, utoipa::ToSchema)]
#[error("{message}")]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// The HTTP status, which a service may follow with two more digits.
    error_code: u32,
    /// The cause and the cure.
    message: String,
}

impl ApiError {
    /// With the status as its `error_code`.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, error_code: status.as_u16().into(), message: message.to_string() }
    }

    /// For the APIs in which the status is the first three digits of the `error_code`.
    pub fn coded(error_code: u32, message: impl Display) -> Self {
        let status = if error_code > 999 { error_code / 100 } else { error_code };
        let status =
            StatusCode::from_u16(status as u16).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self::new(status, message).with_code(error_code)
    }

    /// The status, perhaps with two more digits.
    pub fn code(&self) -> u32 {
        self.error_code
    }

    /// With a finer `error_code`, such as 40401.
    #[must_use]
    pub fn with_code(self, error_code: u32) -> Self {
        Self { error_code, ..self }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
