//! One partition's replica: what may be appended, what is committed, and who waits for what.
//! Start at [`check_batch`], then [`Replica::append`]; `commit` has the rules of replication.
//!
//! Synchronous, and knows nothing of sockets, threads or the system clock. Whatever waits for the
//! disk is handed to the caller as a job.
//!
//! Internal to Moldau: its API is not promised.

mod check;
mod commit;
mod damage;
mod follower;
mod import;
mod lag;
mod leader;
mod maintenance;
mod offsets;
mod producers;
mod rejection;
mod replica;
mod space;
mod stored;
mod transactional;
mod transactions;
mod waiters;

pub use check::{CheckError, CheckedBatch, Checker, check_batch};
pub use damage::{Repair, may_refill};
pub use follower::{FollowError, cuts_log};
pub use lag::FollowerLag;
pub use leader::News;
pub use rejection::Rejection;
pub use replica::{Appended, Assignment, Identity, Replica};
pub use transactional::Enrolment;
pub use transactions::Aborts;
pub use waiters::{Mark, WaiterId};
