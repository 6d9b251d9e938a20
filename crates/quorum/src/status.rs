//! What a node knows of the quorum's members.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::types::Membership;
use crate::{Leadership, Member, VoterId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub leadership: Leadership,
    /// As far as this node knows. After a restart it lags until a leader is heard from.
    pub committed: u64,
    pub last_index: u64,
    /// In the order of their ids.
    pub members: Vec<MemberState>,
    /// The voters as of the last change that is complete. Until a change is, the quorum still needs
    /// a majority of these, so they are the ones to show to somebody who may stop a node.
    pub settled_voters: BTreeSet<VoterId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberState {
    pub member: Member,
    /// While the voters are changing, both the old and the new ones vote.
    pub is_voter: bool,
    /// The last index that it holds. Known on the leader, once the member has answered.
    pub matched: Option<u64>,
    /// Since its last answer, or else since this leader first called it. Known on the leader.
    pub silent_for: Option<Duration>,
}

/// The members, without what only a leader knows of them.
pub(crate) fn members_of(membership: &Membership) -> Vec<MemberState> {
    let states = membership.nodes().map(|(&id, node)| MemberState {
        member: Member { id, address: node.addr.clone() },
        is_voter: membership.voter_ids().any(|voter| voter == id),
        matched: None,
        silent_for: None,
    });
    states.collect()
}
