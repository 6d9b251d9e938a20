//! What members say to each other.
//!
//! ```text
//! message: version (i16) | CRC32C of the body | body
//! ```
//!
//! openraft asserts what a sane peer guarantees, so all of that is checked here first.

use bytes::Bytes;
use moldau_wire::{DecodeError, Reader, Wire, Writer, crc32c, wire_structs};
use openraft::LogIdOptionExt;
use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};

use crate::VoterId;
use crate::format::{DiskEntry, DiskLogId, DiskVote, DiskVoter, FormatError};
use crate::types::{Entry, LogId, Types, Vote};

const VERSION: i16 = 0;
const HEADER_LEN: usize = 6;

/// No term or index comes near this, and arithmetic below it cannot overflow.
const MAX_COUNTER: u64 = 1 << 62;

/// Why a message was not acted on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the message has version {0}, which this release cannot read")]
    UnknownVersion(i16),
    #[error("the message is malformed: {0}")]
    Malformed(String),
    #[error("the message is for {wanted}, but this is {found}")]
    Misaddressed { wanted: VoterId, found: VoterId },
    #[error("the snapshot must be sent again from its start")]
    ChunkOutOfOrder,
    #[error("the metadata log has stopped: {0}")]
    Stopped(String),
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<FormatError> for Refusal {
    fn from(error: FormatError) -> Self {
        Self::Malformed(error.to_string())
    }
}

wire_structs! {
    /// Exactly one of the optional parts is present.
    pub(crate) struct Request {
        to: DiskVoter,
        /// The sender's: as leader, or as candidate in a ballot.
        vote: DiskVote,
        append: Option<Append>,
        ballot: Option<Ballot>,
        chunk: Option<Chunk>,
        transfer: Option<Transfer>,
    }
    pub(crate) struct Append {
        previous: Option<DiskLogId>,
        committed: Option<DiskLogId>,
        entries: Vec<DiskEntry>,
    }
    pub(crate) struct Ballot {
        last: Option<DiskLogId>,
        is_pre_vote: bool,
        is_transfer: bool,
    }
    /// A piece of a snapshot, in the encoding of the file.
    pub(crate) struct Chunk {
        total_len: u64,
        total_crc: u32,
        offset: u64,
        bytes: Bytes,
    }
    pub(crate) struct Transfer {
        heir: DiskVoter,
        last: Option<DiskLogId>,
    }
    pub(crate) struct Reply {
        /// If present, the rest means nothing.
        refusal: Option<String>,
        /// The entries fit, the vote is granted, or the chunk is kept.
        accepted: bool,
        /// The receiver's: after a ballot, after a whole snapshot, and if it outranks an append.
        vote: Option<DiskVote>,
        /// The receiver's last entry, after a ballot.
        last: Option<DiskLogId>,
    }
}

pub(crate) fn encode(body: &impl Wire) -> Bytes {
    let mut writer = Writer::new(VERSION, true);
    writer.write(&VERSION);
    writer.write(&0_u32);
    writer.write(body);
    let mut message = writer.into_bytes();
    let crc = crc32c(&message[HEADER_LEN..]);
    message[size_of_val(&VERSION)..HEADER_LEN].copy_from_slice(&crc.to_be_bytes());
    message.into()
}

pub(crate) fn decode<T: Wire>(message: &[u8]) -> Result<T, Refusal> {
    let mut reader = Reader::new(message, VERSION, true);
    let version = reader.read()?;
    if version != VERSION {
        return Err(Refusal::UnknownVersion(version));
    }
    let crc: u32 = reader.read()?;
    require(crc == crc32c(reader.rest()), "its checksum is wrong")?;
    Ok(reader.read()?)
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Malformed(otherwise.to_owned())) }
}

pub(crate) fn checked_vote(vote: DiskVote) -> Result<Vote, Refusal> {
    require(vote.term < MAX_COUNTER, "its term is impossible")?;
    Ok(vote.into())
}

/// Checks that the holder of `vote` can know of the entry `id`.
pub(crate) fn check_known(vote: &Vote, id: Option<LogId>) -> Result<(), Refusal> {
    let known = id.is_none_or(|id| id.leader_id <= vote.leader_id && id.index < MAX_COUNTER);
    require(known, "it names an entry from its sender's future")
}

impl Append {
    pub(crate) fn new(request: &AppendEntriesRequest<Types>) -> Self {
        Self {
            previous: request.prev_log_id.map(Into::into),
            committed: request.leader_commit.map(Into::into),
            entries: request.entries.iter().map(Into::into).collect(),
        }
    }

    pub(crate) fn check(self, vote: Vote) -> Result<AppendEntriesRequest<Types>, Refusal> {
        let (prev_log_id, leader_commit) =
            (self.previous.map(LogId::from), self.committed.map(LogId::from));
        check_known(&vote, prev_log_id)?;
        check_known(&vote, leader_commit)?;
        let entries: Vec<_> =
            self.entries.into_iter().map(Entry::try_from).collect::<Result<_, _>>()?;
        let mut last = prev_log_id;
        for Entry { log_id, .. } in &entries {
            let follows = log_id.index == last.next_index() && Some(*log_id) > last;
            require(follows, "its entries are out of order")?;
            last = Some(*log_id);
        }
        check_known(&vote, last)?;
        Ok(AppendEntriesRequest { vote, prev_log_id, entries, leader_commit })
    }
}

impl Ballot {
    pub(crate) fn new(request: &VoteRequest<Types>, is_pre_vote: bool) -> Self {
        let last = request.last_log_id.map(Into::into);
        Self { last, is_pre_vote, is_transfer: request.leadership_transfer }
    }

    pub(crate) fn check(self, vote: Vote) -> Result<VoteRequest<Types>, Refusal> {
        let last_log_id = self.last.map(LogId::from);
        check_known(&vote, last_log_id)?;
        Ok(VoteRequest { vote, last_log_id, leadership_transfer: self.is_transfer })
    }
}

impl Transfer {
    pub(crate) fn new(request: &TransferLeaderRequest<Types>) -> Self {
        let last = request.last_log_id().copied().map(Into::into);
        Self { heir: (*request.to_node_id()).into(), last }
    }

    pub(crate) fn check(self, vote: Vote) -> Result<TransferLeaderRequest<Types>, Refusal> {
        let last = self.last.map(LogId::from);
        check_known(&vote, last)?;
        Ok(TransferLeaderRequest::new(vote, self.heir.into(), last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(term: u64, index: u64) -> DiskLogId {
        DiskLogId { term, leader: VoterId::from(1).into(), index }
    }

    /// Whether the leader of term 5 may send `entries` after `previous`.
    fn is_sane(previous: (u64, u64), entries: &[(u64, u64)]) -> bool {
        let entry = |&(term, index)| DiskEntry { id: id(term, index), ..DiskEntry::default() };
        let append = Append {
            previous: Some(id(previous.0, previous.1)),
            committed: None,
            entries: entries.iter().map(entry).collect(),
        };
        append.check(Vote::new_committed(5, 1.into())).is_ok()
    }

    #[test]
    fn entries_that_no_leader_could_send_are_refused() {
        assert!(is_sane((4, 7), &[(4, 8), (5, 9)]));
        assert!(!is_sane((4, 7), &[(4, 9)]), "a gap");
        assert!(!is_sane((4, 7), &[(3, 8)]), "a falling term");
        assert!(!is_sane((4, 7), &[(6, 8)]), "a later term than the leader's");
        assert!(!is_sane((4, u64::MAX), &[(4, 0)]), "an overflow");
    }
}
