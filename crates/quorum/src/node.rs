//! One running member of the quorum.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, ForwardReason};
use openraft::impls::ProgressResponder;
use openraft::{BasicNode, Config, Instant as _, SnapshotPolicy};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use crate::directory::open_storage;
use crate::inbox::Inbox;
use crate::log_store::LogStore;
use crate::network::Network;
use crate::room::{Relief, Room};
use crate::supervisor::supervise;
use crate::timing::{BACKOFF, ELECTION_TIMEOUT_MS, HEARTBEAT_MS};
use crate::types::{LeaderId, Metrics, Raft, Record, Types};
use crate::{
    Leadership, MAX_RECORD_BYTES, Member, OpenError, ProposeError, Quorum, StateMachine, Status,
    Transport, VoterId, status,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Created if it is missing. The caller keeps other processes out of it.
    pub dir: PathBuf,
    pub node_id: i32,
    /// A snapshot replaces the log once the log has this many entries...
    pub snapshot_after_entries: u64,
    /// ...or this many bytes of records. Both bound the log's memory and the time to open it.
    pub snapshot_after_bytes: u64,
    /// Without it, a write that lacks space or descriptors stops the quorum.
    pub relief: Option<Arc<dyn Relief>>,
}

impl Options {
    pub fn new(dir: impl Into<PathBuf>, node_id: i32) -> Self {
        let (dir, relief) = (dir.into(), None);
        Self { dir, node_id, snapshot_after_entries: 2000, snapshot_after_bytes: 4 << 20, relief }
    }
}

/// The [`Quorum`] on openraft. Its tasks run on the tokio runtime that opened it, and its methods
/// may be called from any other. Both need timers enabled.
pub struct RaftQuorum<S: StateMachine> {
    pub(crate) raft: Raft<S>,
    pub(crate) leadership: watch::Receiver<Leadership>,
    pub(crate) steering: Mutex<()>,
    pub(crate) campaign: Mutex<()>,
    pub(crate) inbox: Inbox<S>,
    log: LogStore,
    room: Room,
    network: Network,
    supervisor: JoinHandle<()>,
    machine_lifetime: watch::Receiver<()>,
}

impl<S: StateMachine> RaftQuorum<S> {
    /// Opens the log and gives `state` its snapshot. Later records follow once a leader says that
    /// they are committed. Never founds a quorum, and never waits for a leader.
    pub async fn open(
        options: Options,
        state: S,
        transport: Arc<dyn Transport>,
    ) -> Result<Self, OpenError> {
        // Nothing else runs on the Raft thread yet, so this may block it.
        let room = Room::new(options.relief.clone());
        let (log, machine) = open_storage(&options.dir, options.node_id, state, &room)?;
        let (id, network) = (log.owner(), Network::new(transport));
        let (backlog, machine_lifetime) = (machine.backlog(), machine.lifetime());
        let raft = Raft::new(id, raft_config()?, network.clone(), log.clone(), machine)
            .await
            .map_err(OpenError::failed)?;
        // Raft has published its first metrics by the time it answers.
        raft.is_initialized().await.map_err(OpenError::failed)?;
        // A sole voter has nobody to wait for, so it stands at once instead of after a timeout.
        if raft.voter_ids().eq([id]) {
            raft.trigger().elect(false).await.map_err(OpenError::failed)?;
        }
        let (publisher, leadership) = watch::channel(Leadership::default());
        let inbox = Inbox::new(raft.clone());
        let heard = Arc::clone(&inbox.leader_heard_at);
        let supervisor =
            supervise(raft.clone(), network.clone(), options, backlog, heard, publisher);
        Ok(Self {
            inbox,
            supervisor: tokio::spawn(supervisor),
            steering: Mutex::default(),
            campaign: Mutex::default(),
            raft,
            leadership,
            log,
            room,
            network,
            machine_lifetime,
        })
    }

    pub fn id(&self) -> VoterId {
        self.log.owner()
    }

    /// Whether this node has, so far, no membership and no entry.
    pub fn is_blank(&self) -> bool {
        self.log.is_blank() && self.metrics().last_log_index.is_none()
    }

    /// Founds a quorum of `voters`, which include this node, and stands for election.
    ///
    /// Only one founder calls this. The others are blank nodes that vote for it and take its entries.
    pub async fn found(&self, voters: Vec<Member>) -> Result<(), OpenError> {
        let voters: BTreeMap<_, _> =
            voters.into_iter().map(|voter| (voter.id, BasicNode::new(voter.address))).collect();
        self.raft.initialize(voters).await.map_err(OpenError::failed)?;
        let wait = self.raft.wait(None);
        let shown = wait.metrics(|now| now.last_log_index.is_some(), "the founders").await;
        shown.map(drop).map_err(OpenError::failed)
    }

    /// Answers a peer's [`Transport::call`]. A message that is malformed, or meant for another
    /// [`VoterId`], is answered with a refusal.
    pub async fn handle(&self, message: Bytes) -> Bytes {
        self.inbox.handle(message).await
    }

    pub fn status(&self) -> Status {
        self.status_from(&self.metrics())
    }

    /// Waits until the quorum has stopped for good, and says why.
    pub async fn stopped(&self) -> ProposeError {
        let mut leadership = self.leadership.clone();
        while leadership.changed().await.is_ok() {}
        self.stop_reason().unwrap_or_else(|| ProposeError::Stopped("its task has ended".to_owned()))
    }

    /// Stops Raft and marks the log as cleanly closed. No record depends on this to be durable.
    pub async fn close(&self) -> io::Result<()> {
        self.room.stop_waiting();
        self.raft.shutdown().await.map_err(io::Error::other)?;
        self.stopped().await;
        // The caller may unlock the directory next, so a snapshot being saved must finish first.
        _ = self.machine_lifetime.clone().changed().await;
        self.log.seal().await
    }

    pub(crate) fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    pub(crate) fn status_from(&self, metrics: &Metrics) -> Status {
        let mut members = status::members_of(metrics.membership_config.membership());
        if let (Some(replication), Some(heartbeat)) = (&metrics.replication, &metrics.heartbeat) {
            for state in &mut members {
                let id = state.member.id;
                state.matched = replication.get(&id).copied().flatten().map(|last| last.index);
                let heard = heartbeat.get(&id).copied().flatten().map(|at| at.into_inner());
                let since = heard.or_else(|| self.network.called_since(id));
                let silence = since.filter(|_| id != metrics.id).map(|at| at.elapsed());
                state.silent_for = Some(silence.unwrap_or(Duration::ZERO));
            }
        }
        let committed = metrics.committed_membership_config.membership();
        Status {
            settled_voters: committed.get_joint_config().first().cloned().unwrap_or_default(),
            leadership: self.leadership(),
            committed: metrics.local_committed.map_or(0, |id| id.index),
            last_index: metrics.last_log_index.unwrap_or(0),
            members,
        }
    }

    pub(crate) fn check_leads(&self, epoch: u64) -> Result<(), ProposeError> {
        if self.leadership() == self.own_lead(epoch) { Ok(()) } else { Err(self.why_not_leading()) }
    }

    /// Runs `work` until it ends, or this node no longer leads in `epoch`.
    pub(crate) async fn while_leading<T>(
        &self,
        epoch: u64,
        work: impl Future<Output = T>,
    ) -> Result<T, ProposeError> {
        self.check_leads(epoch)?;
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = self.leader_change(self.own_lead(epoch)) => Err(self.why_not_leading()),
        }
    }

    fn own_lead(&self, epoch: u64) -> Leadership {
        Leadership { leader: Some(self.id().node_id), epoch }
    }

    fn why_not_leading(&self) -> ProposeError {
        self.stop_reason().unwrap_or(ProposeError::NotLeader)
    }

    fn stop_reason(&self) -> Option<ProposeError> {
        self.metrics().running_state.err().map(|fatal| ProposeError::Stopped(fatal.to_string()))
    }

    async fn write(&self, epoch: u64, record: Record) -> Result<u64, ProposeError> {
        let leader = LeaderId { term: epoch, node_id: self.id() };
        loop {
            let (responder, outcome) = ProgressResponder::complete_only();
            let write = self.raft.write(record.clone()).with_leader(leader).responder(responder);
            write.await.map_err(|fatal| ProposeError::Stopped(fatal.to_string()))?;
            match outcome.await {
                Ok(Ok(written)) => return Ok(written.log_id.index),
                // Nothing was appended, and a majority that is merely late will renew the lease.
                Ok(Err(refusal)) if is_lease_expired(&refusal) => {
                    tokio::time::sleep(BACKOFF.start).await;
                }
                Ok(Err(_)) => return Err(ProposeError::NotLeader),
                Err(_) => return Err(self.stopped().await),
            }
        }
    }
}

impl<S: StateMachine> Quorum for RaftQuorum<S> {
    async fn propose(&self, epoch: u64, record: Bytes) -> Result<u64, ProposeError> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(ProposeError::TooLarge(record.len()));
        }
        self.while_leading(epoch, self.write(epoch, Record(record))).await?
    }

    fn leadership(&self) -> Leadership {
        *self.leadership.borrow()
    }

    async fn leader_change(&self, seen: Leadership) -> Leadership {
        let changed = self.leadership.clone().wait_for(|now| *now != seen).await.map(|now| *now);
        match changed {
            Ok(now) => now,
            Err(_stopped) => std::future::pending().await,
        }
    }
}

impl<S: StateMachine> Drop for RaftQuorum<S> {
    fn drop(&mut self) {
        // It holds the other handle that keeps Raft running.
        self.supervisor.abort();
    }
}

fn is_lease_expired(refusal: &ClientWriteError<Types>) -> bool {
    matches!(refusal, ClientWriteError::ForwardToLeader(to) if to.reason == ForwardReason::LeaseExpired)
}

fn raft_config() -> Result<Arc<Config>, OpenError> {
    let config = Config {
        cluster_name: "moldau".to_owned(),
        heartbeat_interval: HEARTBEAT_MS,
        election_timeout_min: ELECTION_TIMEOUT_MS.start,
        election_timeout_max: ELECTION_TIMEOUT_MS.end,
        enable_pre_vote: Some(true),
        // The commit index is not stored, so a restarted leader learns it by a new election.
        enable_leader_restore: Some(false),
        // `supervise` runs the clock while it is needed.
        enable_tick: false,
        // openraft counts only entries, so `supervise` asks for the snapshots.
        snapshot_policy: SnapshotPolicy::Never,
        // So that a follower that is a moment behind needs no snapshot.
        max_in_snapshot_log_to_keep: 16,
        purge_batch_size: 1,
        // Looking for a second proposal to batch costs each one a timer tick.
        api_batch_capacity: 1,
        ..Config::default()
    };
    config.validate().map(Arc::new).map_err(OpenError::failed)
}
