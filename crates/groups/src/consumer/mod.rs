//! The consumer protocol (KIP-848): the coordinator assigns, and each member follows at its own pace.
//!
//! Three epochs chase each other. The *group's* rises when members, subscriptions or topics change.
//! The *target's* catches up when the assignor runs. A *member's* catches up once it has given up
//! what the target takes from it, and it is given a partition only when nobody else holds that.
//!
//! All of this is durable, in `stored`. A new coordinator starts afresh only the deadlines and what
//! patterns match, in `group`. Members that speak the classic protocol are served in `guests`, and
//! `convert` turns a live group of either kind into the other.

mod assign;
mod convert;
mod describe;
mod group;
mod guests;
mod heartbeat;
mod leave;
mod offsets;
pub(crate) mod records;
mod share;
mod stored;
mod topics;

use moldau_wire::ErrorCode;

pub use self::assign::Assignor;
pub(crate) use self::group::ConsumerGroup;
pub(crate) use self::stored::Consumers;

/// An error with its explanation.
type Refusal = (ErrorCode, String);
