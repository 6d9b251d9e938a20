//! One partition's replica: what may be appended, what is committed, and who waits for what.
//! Start at [`check_batch`], then [`Replica::append`].
//!
//! Synchronous, and knows nothing of sockets, threads or the system clock. Whatever waits for the
//! disk is handed to the caller as a job.

mod check;
mod maintenance;
mod offsets;
mod producers;
mod rejection;
mod replica;
mod waiters;

pub use check::{CheckError, CheckedBatch, Checker, check_batch};
pub use rejection::Rejection;
pub use replica::{Appended, Identity, Replica};
pub use waiters::WaiterId;
