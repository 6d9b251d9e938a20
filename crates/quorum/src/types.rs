//! Our choices for openraft's type parameters.

use std::fmt;

use bytes::Bytes;
use openraft::impls::leader_id_adv;
use openraft::type_config::alias;
use openraft::{BasicNode, EntryPayload};

use crate::VoterId;
use crate::machine::Machine;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Record,
        R = (),
        NodeId = VoterId,
        Node = BasicNode,
);

pub(crate) type Entry = openraft::Entry<LeaderId, EntryPayload<Record, VoterId, BasicNode>>;
pub(crate) type Instant = alias::InstantOf<Types>;
pub(crate) type LeaderId = leader_id_adv::LeaderId<u64, VoterId>;
pub(crate) type LogId = openraft::LogId<LeaderId>;
pub(crate) type Membership = openraft::Membership<VoterId, BasicNode>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;
pub(crate) type Raft<S> = openraft::Raft<Types, Machine<S>>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, Bytes>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type Vote = openraft::Vote<LeaderId>;

/// A proposed record. It prints only its size, since openraft logs entries and one may hold a secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Record(pub(crate) Bytes);

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
