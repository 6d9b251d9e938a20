use std::fmt;
use std::sync::Arc;

use moldau_wire::ErrorCode;

/// What every call of this crate returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, with a guess at the cause. Cheap to clone, since one failure can end many records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
    remedy: Option<Remedy>,
}

/// What a transactional producer's caller must do, whatever the kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Remedy {
    Retry,
    Abort,
    Stop,
}

/// What sort of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A broker refused, with this code.
    Broker(ErrorCode),
    /// A broker could not be reached, or the connection broke. The request may have taken effect.
    Network,
    /// The request may have taken effect.
    Timeout,
    /// The broker has refused the login or this side's certificate, or its own is not trusted.
    Authentication,
    /// The peer does not speak the protocol, or no version that we do.
    Protocol,
    /// A setting or an argument is wrong.
    Invalid,
    /// A key, a value or a batch could not be encoded or decoded.
    Format,
    /// The producer or consumer has been closed.
    Closed,
    /// The transaction was given up, by an abort or by cancelling one of its calls.
    Aborted,
}

const DENIED: [ErrorCode; 3] = [
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
    ErrorCode::GROUP_AUTHORIZATION_FAILED,
    ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
];

/// The codes with which a broker says "not now" or "not here".
const RETRIABLE: &[ErrorCode] = &[
    ErrorCode::CORRUPT_MESSAGE,
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::LEADER_NOT_AVAILABLE,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::REQUEST_TIMED_OUT,
    ErrorCode::BROKER_NOT_AVAILABLE,
    ErrorCode(9),  // REPLICA_NOT_AVAILABLE, which only Apache Kafka sends.
    ErrorCode(13), // NETWORK_EXCEPTION, likewise.
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::NOT_ENOUGH_REPLICAS,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::NOT_CONTROLLER,
    ErrorCode::CONCURRENT_TRANSACTIONS,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::FETCH_SESSION_ID_NOT_FOUND,
    ErrorCode::INVALID_FETCH_SESSION_EPOCH,
    ErrorCode::FENCED_LEADER_EPOCH,
    ErrorCode::UNKNOWN_LEADER_EPOCH,
    ErrorCode::OFFSET_NOT_AVAILABLE,
    ErrorCode::UNSTABLE_OFFSET_COMMIT,
    ErrorCode::UNKNOWN_TOPIC_ID,
    ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR,
];

impl Error {
    /// For interceptors, serializers and the like.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into(), remedy: None }
    }

    /// A refusal. `doing` completes "cannot ...", and `detail` is the broker's own message.
    pub(crate) fn broker(code: ErrorCode, doing: impl fmt::Display, detail: Option<&str>) -> Self {
        let naming_rule = (code == ErrorCode::INVALID_TOPIC_EXCEPTION).then_some(
            "choose a name of 1 to 249 ASCII letters, digits, `.`, `_` and `-` that is not an \
             internal topic's",
        );
        let detail = detail.filter(|detail| !detail.is_empty());
        let message = match missing_right(code).or(detail).or(naming_rule) {
            Some(detail) => format!("cannot {doing}: {detail} ({code})"),
            None => format!("cannot {doing}: the broker answered {code}"),
        };
        Self::new(ErrorKind::Broker(code), message)
    }

    pub(crate) fn check(
        code: ErrorCode,
        doing: impl fmt::Display,
        detail: Option<&str>,
    ) -> Result<()> {
        if code.is_error() { Err(Self::broker(code, doing, detail)) } else { Ok(()) }
    }

    /// The sort of failure, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The broker's code, if it was a broker that refused.
    pub fn code(&self) -> Option<ErrorCode> {
        if let ErrorKind::Broker(code) = self.kind { Some(code) } else { None }
    }

    /// Whether the ACLs on a topic, a group or the cluster do not allow it.
    #[doc(hidden)]
    pub fn is_denied(&self) -> bool {
        self.code().is_some_and(|code| DENIED.contains(&code))
    }

    /// Whether the same call may succeed later. The client has already retried for its timeout.
    pub fn is_retriable(&self) -> bool {
        match (self.remedy, self.kind) {
            (Some(remedy), _) => remedy == Remedy::Retry,
            (None, ErrorKind::Broker(code)) => RETRIABLE.contains(&code),
            (None, kind) => matches!(kind, ErrorKind::Network | ErrorKind::Timeout),
        }
    }

    /// Whether the transaction has failed. It has not committed, and after
    /// [`abort_transaction`](crate::producer::Producer::abort_transaction) the producer can go on.
    pub fn needs_abort(&self) -> bool {
        self.remedy == Some(Remedy::Abort)
    }

    /// Whether the producer has lost its `transactional.id`, usually to a newer one, and can do
    /// nothing more. A commit that was being retried may have taken effect.
    pub fn is_fenced(&self) -> bool {
        self.remedy == Some(Remedy::Stop)
    }

    pub(crate) fn worth_retrying(self) -> Self {
        Self { remedy: Some(Remedy::Retry), ..self }
    }

    pub(crate) fn needing_abort(self) -> Self {
        Self { remedy: Some(Remedy::Abort), ..self }
    }

    pub(crate) fn fencing(self) -> Self {
        Self { remedy: Some(Remedy::Stop), ..self }
    }
}

/// Brokers say no more than the code does.
fn missing_right(code: ErrorCode) -> Option<&'static str> {
    macro_rules! on {
        ($resource:literal) => {
            concat!("no ACL on the ", $resource, " allows this user that; see `moldau acl allow`")
        };
    }
    Some(match code {
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => on!("topic"),
        ErrorCode::GROUP_AUTHORIZATION_FAILED => on!("group"),
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED => on!("cluster"),
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => on!("transactional id"),
        _ => return None,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
