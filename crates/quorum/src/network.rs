//! Fits a [`Transport`] to openraft: the calling side of [`crate::inbox`].

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use moldau_wire::crc32c;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{BasicNode, Instant as _, RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;

use crate::message::{self, Append, Ballot, Chunk, Reply, Request, Transfer};
use crate::timing::{BACKOFF, call_timeout};
use crate::types::{Instant, Membership, Snapshot, Types, Vote};
use crate::{Member, Transport, VoterId, format};

const CHUNK_BYTES: usize = 4 << 20;

type Failure = Unreachable<Types>;

#[derive(Clone)]
pub(crate) struct Network {
    transport: Arc<dyn Transport>,
    /// openraft keeps a peer's client when its address changes, so each call looks here.
    addresses: Arc<Mutex<BTreeMap<VoterId, String>>>,
    /// When this node, as leader, began to call each peer.
    called_since: Arc<Mutex<BTreeMap<VoterId, Instant>>>,
    quiet: Arc<AtomicBool>,
}

impl Network {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        let (addresses, called_since, quiet) = Default::default();
        Self { transport, addresses, called_since, quiet }
    }

    pub(crate) fn set_members(&self, members: &Membership) {
        *self.addresses.lock() = members.nodes().map(|(&id, n)| (id, n.addr.clone())).collect();
    }

    pub(crate) fn called_since(&self, peer: VoterId) -> Option<Instant> {
        self.called_since.lock().get(&peer).copied()
    }

    /// While quiet, this node sends nothing as a leader.
    pub(crate) fn keep_quiet(&self, quiet: bool) {
        self.quiet.store(quiet, Ordering::Relaxed);
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, id: VoterId, node: &BasicNode) -> Peer {
        Peer { network: self.clone(), member: Member { id, address: node.addr.clone() } }
    }

    async fn new_heartbeat_client(&mut self, id: VoterId, node: &BasicNode) -> Peer {
        self.called_since.lock().insert(id, Instant::now());
        self.new_client(id, node).await
    }
}

pub(crate) struct Peer {
    network: Network,
    member: Member,
}

impl Peer {
    fn request(&self, vote: Vote) -> Request {
        Request { to: self.member.id.into(), vote: vote.into(), ..Request::default() }
    }

    /// `extra_time` is for work that the size of the message does not show.
    async fn call(&mut self, request: Request, extra_time: Duration) -> Result<Reply, Failure> {
        if request.vote.elected && self.network.quiet.load(Ordering::Relaxed) {
            return Err(self.failure("this node is leaving the others time to elect a leader"));
        }
        if let Some(address) = self.network.addresses.lock().get(&self.member.id) {
            self.member.address.clone_from(address);
        }
        let message = message::encode(&request);
        drop(request);
        let patience = call_timeout(message.len()) + extra_time;
        let call = self.network.transport.call(&self.member, message);
        let reply = tokio::time::timeout(patience, call).await.map_err(|e| self.failure(e))?;
        let reply = reply.map_err(|e| self.failure(e))?;
        match message::decode(&reply).map_err(|e| self.failure(e))? {
            Reply { refusal: Some(refusal), .. } => Err(self.failure(refusal)),
            reply => Ok(reply),
        }
    }

    fn failure(&self, cause: impl ToString) -> Failure {
        let (Member { id, address }, cause) = (&self.member, cause.to_string());
        tracing::debug!("no answer from {id} at {address}: {cause}");
        Unreachable::from_string(cause)
    }

    fn vote_in(&self, reply: &Reply) -> Result<Vote, Failure> {
        let vote = reply.vote.clone().ok_or_else(|| self.failure("its reply lacks a vote"))?;
        message::checked_vote(vote).map_err(|e| self.failure(e))
    }

    async fn canvass(
        &mut self,
        ask: VoteRequest<Types>,
        is_pre_vote: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let ballot = Some(Ballot::new(&ask, is_pre_vote));
        let reply = self.call(Request { ballot, ..self.request(ask.vote) }, Duration::ZERO).await?;
        Ok(VoteResponse::new(self.vote_in(&reply)?, reply.last.map(Into::into), reply.accepted))
    }

    /// Returns the peer's vote once it has installed the snapshot.
    async fn send_snapshot(&mut self, vote: Vote, snapshot: Snapshot) -> Result<Vote, Failure> {
        let whole = Bytes::from(format::encode_snapshot(&snapshot));
        let (total_len, total_crc) = (whole.len() as u64, crc32c(&whole));
        let mut reply = Reply::default();
        for (number, piece) in whole.chunks(CHUNK_BYTES).enumerate() {
            let offset = (number * CHUNK_BYTES) as u64;
            let chunk = Some(Chunk { total_len, total_crc, offset, bytes: whole.slice_ref(piece) });
            let is_last = offset + piece.len() as u64 == total_len;
            let installing = if is_last { call_timeout(whole.len()) } else { Duration::ZERO };
            reply = self.call(Request { chunk, ..self.request(vote) }, installing).await?;
        }
        self.vote_in(&reply)
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Bytes;

    async fn append_entries(
        &mut self,
        ask: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let request = Request { append: Some(Append::new(&ask)), ..self.request(ask.vote) };
        let reply = self.call(request, Duration::ZERO).await?;
        if reply.accepted {
            return Ok(AppendEntriesResponse::Success);
        }
        if reply.vote.is_none() && ask.prev_log_id.is_some() {
            return Ok(AppendEntriesResponse::Conflict);
        }
        match self.vote_in(&reply)? {
            higher if higher > ask.vote => Ok(AppendEntriesResponse::HigherVote(higher)),
            _ => Err(self.failure("it rejects entries without a reason").into()),
        }
    }

    async fn vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(ask, false).await
    }

    async fn pre_vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(ask, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            vote = self.send_snapshot(vote, snapshot) => Ok(SnapshotResponse::new(vote?)),
        }
    }

    async fn transfer_leader(
        &mut self,
        ask: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let transfer = Some(Transfer::new(&ask));
        let request = Request { transfer, ..self.request(*ask.from_leader()) };
        if self.call(request, Duration::ZERO).await?.accepted {
            Ok(Ok(()))
        } else {
            Err(self.failure("it is not ready to lead").into())
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        let doubled = |pause: &Duration| Some(BACKOFF.end.min(*pause * 2));
        Some(Backoff::new(iter::successors(Some(BACKOFF.start), doubled)))
    }
}
