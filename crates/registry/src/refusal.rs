//! The API's error codes.

use std::fmt::Display;

use moldau_client::{ErrorCode, ErrorKind};
use moldau_service::{ApiError, TableError};

use crate::subject::Subject;

pub(crate) fn no_subject(subject: &Subject) -> ApiError {
    ApiError::coded(
        40401,
        format!("subject {subject} not found; GET /subjects lists those there are"),
    )
}

pub(crate) fn no_version(subject: &Subject, version: impl Display) -> ApiError {
    ApiError::coded(40402, format!("version {version} of subject {subject} not found"))
}

pub(crate) fn no_schema(which: impl Display) -> ApiError {
    ApiError::coded(40403, format!("schema {which} not found"))
}

pub(crate) fn invalid_schema(cause: impl Display) -> ApiError {
    ApiError::coded(42201, format!("invalid schema: {cause}"))
}

pub(crate) fn not_permitted(cause: impl Display) -> ApiError {
    ApiError::coded(42205, cause)
}

pub(crate) fn invalid_subject(cause: impl Display) -> ApiError {
    ApiError::coded(42208, cause)
}

pub(crate) fn too_large(cause: impl Display) -> ApiError {
    ApiError::coded(42209, format!("the schema is too large: {cause}"))
}

pub(crate) fn of_store(error: TableError) -> ApiError {
    match &error {
        TableError::Timeout(_) => ApiError::coded(50002, error),
        TableError::Client(it) if it.code() == Some(ErrorCode::MESSAGE_TOO_LARGE) => {
            too_large(error)
        }
        TableError::Client(it) if it.kind() == ErrorKind::Authentication => ApiError::coded(
            50001,
            format!(
                "the registry cannot log in to the brokers; check `registry.client.*`: {error}"
            ),
        ),
        _ => ApiError::coded(50001, format!("the registry cannot use its topic: {error}")),
    }
}
