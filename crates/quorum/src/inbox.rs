//! Answers the messages of peers.

use std::sync::Arc;

use bytes::Bytes;
use moldau_wire::crc32c;
use openraft::raft::AppendEntriesResponse;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::message::{self, Append, Ballot, Chunk, Refusal, Reply, Request, require};
use crate::timing::LOYALTY;
use crate::types::{Raft, Vote};
use crate::{StateMachine, VoterId, format};

pub(crate) struct Inbox<S: StateMachine> {
    raft: Raft<S>,
    arriving: Mutex<Option<ArrivingSnapshot>>,
    /// No pre-vote is granted before this. openraft has a lease for that too, but one false alarm
    /// turns it off for the rest of the term.
    loyal_until: Mutex<Option<Instant>>,
    pub(crate) leader_heard_at: Arc<Mutex<Instant>>,
}

struct ArrivingSnapshot {
    sender: Vote,
    total_crc: u32,
    bytes: Vec<u8>,
}

impl<S: StateMachine> Inbox<S> {
    pub(crate) fn new(raft: Raft<S>) -> Self {
        let leader_heard_at = Arc::new(Mutex::new(Instant::now()));
        Self { raft, arriving: Mutex::default(), loyal_until: Mutex::default(), leader_heard_at }
    }

    /// Until the leader is heard again.
    pub(crate) fn end_loyalty(&self) {
        *self.loyal_until.lock() = None;
    }

    pub(crate) async fn handle(&self, message: Bytes) -> Bytes {
        let reply = self.answer(message).await.unwrap_or_else(|refusal| {
            tracing::debug!("refusing a quorum message: {refusal}");
            Reply { refusal: Some(refusal.to_string()), ..Reply::default() }
        });
        message::encode(&reply)
    }

    async fn answer(&self, message: Bytes) -> Result<Reply, Refusal> {
        let Request { to, vote, append, ballot, chunk, transfer } = message::decode(&message)?;
        drop(message);
        let (wanted, found) = (VoterId::from(to), *self.raft.node_id());
        if wanted != found {
            return Err(Refusal::Misaddressed { wanted, found });
        }
        let vote = message::checked_vote(vote)?;
        require(vote.leader_id.node_id != found, "it claims to come from its receiver")?;
        require(vote.committed != ballot.is_some(), "its sender has the wrong role")?;
        match (append, ballot, chunk, transfer) {
            (Some(append), None, None, None) => self.append(vote, append).await,
            (None, Some(ballot), None, None) => self.vote(vote, ballot).await,
            (None, None, Some(chunk), None) => self.install(vote, chunk).await,
            (None, None, None, Some(transfer)) => {
                let outcome = self.raft.handle_transfer_leader(transfer.check(vote)?).await;
                Ok(Reply { accepted: outcome.map_err(stopped)?.is_ok(), ..Reply::default() })
            }
            _ => Err(Refusal::Malformed("it does not ask for exactly one thing".to_owned())),
        }
    }

    async fn append(&self, vote: Vote, append: Append) -> Result<Reply, Refusal> {
        let response = self.raft.append_entries(append.check(vote)?).await.map_err(stopped)?;
        if let AppendEntriesResponse::HigherVote(higher) = response {
            return Ok(Reply { vote: Some(higher.into()), ..Reply::default() });
        }
        *self.loyal_until.lock() = Some(Instant::now() + LOYALTY);
        *self.leader_heard_at.lock() = Instant::now();
        // A leader that was replaced will never send the rest.
        self.arriving.lock().take_if(|arriving| arriving.sender != vote);
        Ok(Reply { accepted: response.is_success(), ..Reply::default() })
    }

    async fn vote(&self, vote: Vote, ballot: Ballot) -> Result<Reply, Refusal> {
        let is_loyal = self.loyal_until.lock().is_some_and(|end| Instant::now() < end);
        let withheld = ballot.is_pre_vote && is_loyal;
        let response = if ballot.is_pre_vote {
            self.raft.pre_vote(ballot.check(vote)?).await
        } else {
            self.raft.vote(ballot.check(vote)?).await
        };
        let response = response.map_err(stopped)?;
        Ok(Reply {
            refusal: None,
            accepted: response.vote_granted && !withheld,
            vote: Some(response.vote.into()),
            last: response.last_log_id.map(Into::into),
        })
    }

    async fn install(&self, vote: Vote, chunk: Chunk) -> Result<Reply, Refusal> {
        let Some(whole) = self.gather(vote, chunk)? else {
            return Ok(Reply { accepted: true, ..Reply::default() });
        };
        let snapshot = format::decode_snapshot(&whole)?;
        drop(whole);
        let (last, members_since) =
            (snapshot.meta.last_log_id, *snapshot.meta.last_membership.log_id());
        require(members_since.is_some() && members_since <= last, "its snapshot has no members")?;
        message::check_known(&vote, last)?;
        let response = self.raft.install_full_snapshot(vote, snapshot).await.map_err(stopped)?;
        Ok(Reply { accepted: true, vote: Some(response.vote.into()), ..Reply::default() })
    }

    /// Keeps `chunk`, and returns the whole snapshot if it was the last.
    fn gather(&self, sender: Vote, chunk: Chunk) -> Result<Option<Vec<u8>>, Refusal> {
        let Chunk { total_len, total_crc, offset, bytes } = chunk;
        let mut slot = self.arriving.lock();
        if offset == 0 && slot.as_ref().is_none_or(|other| other.sender <= sender) {
            *slot = Some(ArrivingSnapshot { sender, total_crc, bytes: Vec::new() });
        }
        let continued = slot.take_if(|so_far| {
            (so_far.sender, so_far.total_crc, so_far.bytes.len() as u64)
                == (sender, total_crc, offset)
        });
        let mut arriving = continued.ok_or(Refusal::ChunkOutOfOrder)?;
        arriving.bytes.extend_from_slice(&bytes);
        if (arriving.bytes.len() as u64) < total_len {
            *slot = Some(arriving);
            return Ok(None);
        }
        require(crc32c(&arriving.bytes) == total_crc, "its snapshot's checksum is wrong")?;
        Ok(Some(arriving.bytes))
    }
}

fn stopped(cause: impl ToString) -> Refusal {
    Refusal::Stopped(cause.to_string())
}
