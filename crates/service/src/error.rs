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
