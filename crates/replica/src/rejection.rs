use moldau_wire::ErrorCode;
use moldau_wire::batch::BatchError;
use moldau_wire::compression::DecompressError;
use moldau_wire::messages::RecordError;

/// Why a batch was not appended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub code: ErrorCode,
    pub message: Option<String>,
    /// The records to blame, if it is not the whole batch.
    pub records: Vec<RecordError>,
}

impl Rejection {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { message: Some(message.to_string()), ..code.into() }
    }
}

impl From<ErrorCode> for Rejection {
    fn from(code: ErrorCode) -> Self {
        Self { code, message: None, records: Vec::new() }
    }
}

impl From<BatchError> for Rejection {
    fn from(error: BatchError) -> Self {
        let code = match error {
            // Only this code is retriable: the network may be to blame.
            BatchError::BadChecksum { .. } | BatchError::BadLength(_) => ErrorCode::CORRUPT_MESSAGE,
            // On this one, producers split the batch.
            BatchError::Decompress(DecompressError::TooLarge(_)) => ErrorCode::MESSAGE_TOO_LARGE,
            _ => ErrorCode::INVALID_RECORD,
        };
        Self::new(code, error)
    }
}
