//! Saying no.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AlterConfigsResponse, CreatePartitionsResponse, CreateTopicsResponse, DeleteTopicsResponse,
};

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

/// A reply with one outcome for each item of its request.
pub trait Reply {
    /// Turns every success into `refusal`, for when the proposal's records were not committed.
    fn retract(&mut self, refusal: &Refusal);
}

macro_rules! replies {
    ($($response:ident.$items:ident),*) => {$(
        impl Reply for $response {
            fn retract(&mut self, refusal: &Refusal) {
                for item in self.$items.iter_mut().filter(|item| item.error_code == ErrorCode::NONE) {
                    item.error_code = refusal.code;
                    item.error_message = Some(refusal.message.clone());
                }
            }
        }
    )*};
}

replies!(
    CreateTopicsResponse.topics,
    DeleteTopicsResponse.topics,
    CreatePartitionsResponse.results,
    AlterConfigsResponse.results
);
