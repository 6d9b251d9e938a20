//! The metadata log: opaque records, ordered and made durable by Raft. Start at [`Quorum`] and
//! [`StateMachine`], which are all that the broker sees, then at [`RaftQuorum::open`].
//!
//! Knows nothing of what the records mean, and lets no openraft type out. The quorum has one
//! voter. Its directory holds two files: `log` (votes and entries) and `snapshot`.

mod disk;
mod error;
mod format;
mod frame;
mod log_store;
mod machine;
mod network;
mod node;
#[cfg(test)]
mod storage_suite;
mod types;

use std::fmt;

use bytes::Bytes;
use moldau_wire::Uuid;

pub use error::{OpenError, ProposeError};
pub use node::{Options, RaftQuorum};

/// The largest record that can be proposed.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// A replicated log of records. Every node's [`StateMachine`] sees the same ones in the same order.
pub trait Quorum {
    /// Appends `record`, and returns its index once it is committed and applied on this node.
    ///
    /// `epoch` is that of the [`Leadership`] under which the caller decided on the record. It keeps
    /// a node that lost the lead and won it back from writing a decision made on stale state.
    /// Dropping the future does not withdraw the record.
    fn propose(
        &self,
        epoch: u64,
        record: Bytes,
    ) -> impl Future<Output = Result<u64, ProposeError>> + Send;

    /// Who leads now. This node is named only once it has applied all that earlier leaders wrote.
    fn leadership(&self) -> Leadership;

    /// Waits until the leadership differs from `seen`.
    fn leader_change(&self, seen: Leadership) -> impl Future<Output = Leadership> + Send;
}

/// What committed records are applied to. It starts empty on every open and need not be durable.
///
/// An error stops the quorum: skipping a record would let this node's state drift from the others'.
pub trait StateMachine: Send + Sync + 'static {
    type Error: fmt::Display;

    /// Applies the next record. Indexes rise from 1, with gaps where Raft wrote for itself.
    fn apply(&mut self, index: u64, record: Bytes) -> Result<(), Self::Error>;

    /// Encodes the effect of every record so far, so that the log can forget them.
    fn snapshot(&self) -> Bytes;

    /// Replaces the whole state with one from [`snapshot`](Self::snapshot).
    fn restore(&mut self, snapshot: Bytes) -> Result<(), Self::Error>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leadership {
    /// The leader's `node.id`. `None` during an election, and once the quorum has stopped.
    pub leader: Option<i32>,
    /// Rises with every election.
    pub epoch: u64,
}

/// A voter's identity. A node whose directory was wiped is a different voter, so it cannot vote
/// twice in one election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VoterId {
    pub node_id: i32,
    pub directory_id: Uuid,
}

impl fmt::Display for VoterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} (directory {})", self.node_id, self.directory_id)
    }
}
