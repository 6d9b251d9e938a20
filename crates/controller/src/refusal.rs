//! Saying no.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{OutcomeResponse, PartitionResult};

/// Kafka's code for a failure, with its cause and cure in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
}

/// Returns a [`Refusal`] with the named code and a formatted message.
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Refusal::new(moldau_wire::ErrorCode::$code, format!($($message)+)))
    };
}
pub(crate) use refuse;

impl Refusal {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }
}

/// The `error_code` and `error_message` that report `outcome`.
pub(crate) fn error_fields(outcome: Result<(), Refusal>) -> (ErrorCode, Option<String>) {
    match outcome {
        Ok(()) => (ErrorCode::NONE, None),
        Err(Refusal { code, message }) => (code, Some(message)),
    }
}

/// Kafka never starts on a request that is already out of time, even one that only validates.
pub(crate) fn check_timeout(timeout_ms: i32) -> Result<(), Refusal> {
    if timeout_ms <= 0 {
        refuse!(
            REQUEST_TIMED_OUT,
            "a timeout of {timeout_ms} ms leaves no time, so nothing was done; send a positive one"
        );
    }
    Ok(())
}

pub(crate) fn partition_result(index: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    let (error_code, error_message) = error_fields(outcome);
    PartitionResult { index, error_code, error_message }
}

pub(crate) fn outcome_response(refusal: &Refusal) -> OutcomeResponse {
    let (error_code, error_message) = error_fields(Err(refusal.clone()));
    OutcomeResponse { throttle_time_ms: 0, error_code, error_message }
}
