//! The transaction coordinator. Start at [`Shard`].
//!
//! ```text
//!        a partition            EndTxn, a timeout,             every marker
//!        is enrolled            or a new producer              is committed
//! Empty -------------> Ongoing --------------------> Prepare* --------------> Complete*
//!                         ^                                                      |
//!                         +------------------------------------------------------+
//! ```
//!
//! The two versions of the protocol differ in how a transaction ends. Under version 2 that raises
//! the producer's epoch, so each transaction has its own.
//!
//! Knows nothing of sockets, files or the system clock, and changes its state only by replaying
//! the records of `__transaction_state`.
//!
//! Internal to Moldau: its API is not promised.

mod admin;
mod end;
mod enrol;
mod init;
mod records;
mod shard;

pub use admin::Filter;
pub use records::{Record, ReplayError};
pub use shard::{Config, Effects, Ending, Producer, Shard};
