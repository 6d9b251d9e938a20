//! The metadata log: opaque records, ordered and made durable by Raft. Start at [`Quorum`] and
//! [`StateMachine`], then at [`RaftQuorum::open`].
//!
//! Knows nothing of what the records mean or of sockets, and lets no openraft type out. Its
//! directory holds two files: `log` (identity, votes and entries) and `snapshot`.
//!
//! openraft warns of every failed call to a peer, several times a second. A program should leave
//! the target `openraft` out of its log: whatever stops the quorum is in [`RaftQuorum::stopped`].
//!
//! Internal to Moldau: its API is not promised.

mod directory;
mod disk;
mod error;
mod format;
mod frame;
mod inbox;
mod log_store;
mod machine;
mod message;
mod network;
mod node;
mod recovery;
mod room;
mod status;
mod steering;
#[cfg(test)]
mod storage_suite;
mod succession;
mod supervisor;
mod timing;
mod types;

use std::{fmt, io};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use moldau_wire::Uuid;

pub use error::{OpenError, ProposeError};
pub use node::{Options, RaftQuorum};
pub use recovery::{Survivor, inspect, refound};
pub use room::Relief;
pub use status::{MemberState, Status};

/// The largest record that can be proposed.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// A replicated log of records. Every node's [`StateMachine`] sees the same ones in the same order.
pub trait Quorum {
    /// Appends `record`, and returns its index once it is committed and applied on this node.
    ///
    /// `epoch` is that of the [`Leadership`] under which the caller decided on the record. It keeps
    /// a node that lost the lead and won it back from writing a decision made on stale state.
    /// Dropping the future does not withdraw the record. Proposals that overlap may be ordered
    /// either way.
    fn propose(
        &self,
        epoch: u64,
        record: Bytes,
    ) -> impl Future<Output = Result<u64, ProposeError>> + Send;

    /// Who leads now. This node is named only once it has applied all that earlier leaders wrote,
    /// and only while a majority answers it. Another is named until a successor is heard of,
    /// or it has been silent for seconds.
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

    /// Replaces the whole state with one from [`snapshot`](Self::snapshot), which covers the
    /// log up to and including `index`.
    fn restore(&mut self, index: u64, snapshot: Bytes) -> Result<(), Self::Error>;
}

/// Carries messages to the [`RaftQuorum::handle`] of other nodes. Each is under 80 MiB.
pub trait Transport: Send + Sync + 'static {
    /// One request, one reply. Safe to cancel; calls may overlap.
    fn call(&self, to: &Member, message: Bytes) -> BoxFuture<'static, io::Result<Bytes>>;
}

/// A voter or a learner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: VoterId,
    /// `HOST:PORT`.
    pub address: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leadership {
    /// The leader's `node.id`. `None` during an election, and once the quorum has stopped.
    pub leader: Option<i32>,
    /// Never falls, and rises whenever the same node is elected again. After a contested election
    /// a second node may take over within one epoch.
    pub epoch: u64,
}

/// A voter's identity. A node whose directory was wiped is a different voter, so it cannot vote
/// twice in one election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VoterId {
    pub node_id: i32,
    /// Drawn at random when the log is created, and stored in it.
    pub directory_id: Uuid,
}

impl fmt::Display for VoterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} (directory {})", self.node_id, self.directory_id)
    }
}
