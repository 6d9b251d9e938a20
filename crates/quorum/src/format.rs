//! The bodies of frames: openraft's values in a layout that is ours. Messages reuse its parts.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use moldau_wire::{DecodeError, Reader, Uuid, Wire, Writer, wire_structs};
use openraft::{BasicNode, EntryPayload};

use crate::VoterId;
use crate::frame::VERSION;
use crate::types::{
    Entry, LeaderId, LogId, Membership, Record, Snapshot, SnapshotMeta, StoredMembership, Vote,
};

/// A body whose checksum is right and whose contents are not.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error(transparent)]
    Layout(#[from] DecodeError),
    #[error("it holds an impossible set of voters ({0})")]
    Members(String),
}

/// The first frame of the log: everything up to the moment the file was written.
pub(crate) struct Checkpoint {
    pub(crate) owner: VoterId,
    pub(crate) purged: Option<LogId>,
    pub(crate) vote: Option<Vote>,
    pub(crate) entries: Vec<Entry>,
}

/// Every later frame.
#[derive(Default)]
pub(crate) struct Change {
    pub(crate) vote: Option<Vote>,
    pub(crate) entries: Vec<Entry>,
}

wire_structs! {
    struct DiskCheckpoint {
        owner: DiskVoter,
        purged: Option<DiskLogId>,
        contents: DiskChange,
    }
    struct DiskChange {
        vote: Option<DiskVote>,
        entries: Vec<DiskEntry>,
    }
    struct DiskSnapshot {
        last: Option<DiskLogId>,
        members_since: Option<DiskLogId>,
        members: DiskMembers,
        state: Bytes,
    }
    /// With neither a record nor members, it is the blank entry that opens a term.
    pub(crate) struct DiskEntry {
        id: DiskLogId,
        record: Option<Bytes>,
        members: Option<DiskMembers>,
    }
    pub(crate) struct DiskMembers {
        /// Two sets while the voters are changing.
        voter_sets: Vec<Vec<DiskVoter>>,
        /// Learners too.
        nodes: Vec<DiskMember>,
    }
    pub(crate) struct DiskMember {
        id: DiskVoter,
        address: String,
    }
    pub(crate) struct DiskVote {
        term: u64,
        candidate: DiskVoter,
        elected: bool,
    }
    pub(crate) struct DiskLogId {
        term: u64,
        leader: DiskVoter,
        index: u64,
    }
    pub(crate) struct DiskVoter {
        node_id: i32,
        directory_id: Uuid,
    }
}

impl Checkpoint {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(&DiskCheckpoint {
            owner: self.owner.into(),
            purged: self.purged.map(Into::into),
            contents: DiskChange::new(self.vote, &self.entries),
        })
    }

    pub(crate) fn decode(body: &[u8]) -> Result<Self, FormatError> {
        let DiskCheckpoint { owner, purged, contents } = decode(body)?;
        let Change { vote, entries } = contents.try_into()?;
        Ok(Self { owner: owner.into(), purged: purged.map(Into::into), vote, entries })
    }
}

impl Change {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(&DiskChange::new(self.vote, &self.entries))
    }

    pub(crate) fn decode(body: &[u8]) -> Result<Self, FormatError> {
        decode::<DiskChange>(body)?.try_into()
    }
}

pub(crate) fn encode_snapshot(Snapshot { meta, snapshot }: &Snapshot) -> Vec<u8> {
    encode(&DiskSnapshot {
        last: meta.last_log_id.map(Into::into),
        members_since: meta.last_membership.log_id().map(Into::into),
        members: meta.last_membership.membership().into(),
        state: snapshot.clone(),
    })
}

pub(crate) fn decode_snapshot(body: &[u8]) -> Result<Snapshot, FormatError> {
    let DiskSnapshot { last, members_since, members, state } = decode(body)?;
    let last_membership = match members_since {
        Some(since) => StoredMembership::new(Some(since.into()), members.try_into()?),
        None => StoredMembership::default(),
    };
    let meta = SnapshotMeta { last_log_id: last.map(Into::into), last_membership };
    Ok(Snapshot { meta, snapshot: state })
}

fn encode(value: &impl Wire) -> Vec<u8> {
    let mut writer = Writer::new(VERSION, true);
    writer.write(value);
    writer.into_bytes()
}

fn decode<T: Wire>(body: &[u8]) -> Result<T, DecodeError> {
    // The limit for requests does not apply: whatever was written must be readable.
    Reader::new(body, VERSION, true).with_element_limit(usize::MAX).read()
}

impl DiskChange {
    fn new(vote: Option<Vote>, entries: &[Entry]) -> Self {
        Self { vote: vote.map(Into::into), entries: entries.iter().map(Into::into).collect() }
    }
}

impl TryFrom<DiskChange> for Change {
    type Error = FormatError;

    fn try_from(change: DiskChange) -> Result<Self, FormatError> {
        let entries = change.entries.into_iter().map(Entry::try_from).collect::<Result<_, _>>()?;
        Ok(Self { vote: change.vote.map(Into::into), entries })
    }
}

impl From<&Entry> for DiskEntry {
    fn from(entry: &Entry) -> Self {
        let (record, members) = match &entry.payload {
            EntryPayload::Blank => (None, None),
            EntryPayload::Normal(Record(record)) => (Some(record.clone()), None),
            EntryPayload::Membership(members) => (None, Some(members.into())),
        };
        Self { id: entry.log_id.into(), record, members }
    }
}

impl TryFrom<DiskEntry> for Entry {
    type Error = FormatError;

    fn try_from(entry: DiskEntry) -> Result<Self, FormatError> {
        let payload = match (entry.record, entry.members) {
            (Some(record), _) => EntryPayload::Normal(Record(record)),
            (None, Some(members)) => EntryPayload::Membership(members.try_into()?),
            (None, None) => EntryPayload::Blank,
        };
        Ok(Self { log_id: entry.id.into(), payload })
    }
}

impl From<&Membership> for DiskMembers {
    fn from(members: &Membership) -> Self {
        let voters = |set: &BTreeSet<VoterId>| set.iter().map(|&id| id.into()).collect();
        Self {
            voter_sets: members.get_joint_config().iter().map(voters).collect(),
            nodes: members
                .nodes()
                .map(|(&id, node)| DiskMember { id: id.into(), address: node.addr.clone() })
                .collect(),
        }
    }
}

impl TryFrom<DiskMembers> for Membership {
    type Error = FormatError;

    fn try_from(members: DiskMembers) -> Result<Self, FormatError> {
        let voters = |set: Vec<DiskVoter>| set.into_iter().map(VoterId::from).collect();
        if members.voter_sets.is_empty() {
            return Err(FormatError::Members("there is none".to_owned()));
        }
        let nodes: BTreeMap<VoterId, _> = members
            .nodes
            .into_iter()
            .map(|node| (node.id.into(), BasicNode::new(node.address)))
            .collect();
        Self::new(members.voter_sets.into_iter().map(voters).collect(), nodes)
            .map_err(|error| FormatError::Members(error.to_string()))
    }
}

impl From<Vote> for DiskVote {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term, candidate: leader_id.node_id.into(), elected: committed }
    }
}

impl From<DiskVote> for Vote {
    fn from(DiskVote { term, candidate, elected }: DiskVote) -> Self {
        Self { leader_id: LeaderId { term, node_id: candidate.into() }, committed: elected }
    }
}

impl From<LogId> for DiskLogId {
    fn from(LogId { leader_id, index }: LogId) -> Self {
        Self { term: leader_id.term, leader: leader_id.node_id.into(), index }
    }
}

impl From<DiskLogId> for LogId {
    fn from(DiskLogId { term, leader, index }: DiskLogId) -> Self {
        Self::new(LeaderId { term, node_id: leader.into() }, index)
    }
}

impl From<VoterId> for DiskVoter {
    fn from(VoterId { node_id, directory_id }: VoterId) -> Self {
        Self { node_id, directory_id }
    }
}

impl From<DiskVoter> for VoterId {
    fn from(DiskVoter { node_id, directory_id }: DiskVoter) -> Self {
        Self { node_id, directory_id }
    }
}
