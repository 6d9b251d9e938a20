//! One running member of the quorum.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use openraft::async_runtime::WatchReceiver;
use openraft::impls::ProgressResponder;
use openraft::{Config, EmptyNode, Raft, RaftMetrics, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::log_store::LogStore;
use crate::machine::{Backlog, Machine};
use crate::network::NoPeers;
use crate::types::{LeaderId, Record, Types};
use crate::{
    Leadership, MAX_RECORD_BYTES, OpenError, ProposeError, Quorum, StateMachine, VoterId, disk,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Created if it is missing. The caller keeps other processes out of it.
    pub dir: PathBuf,
    pub id: VoterId,
    /// A snapshot replaces the log once the log has this many entries...
    pub snapshot_after_entries: u64,
    /// ...or this many bytes of records. Both bound the log's memory and the time to open it.
    pub snapshot_after_bytes: u64,
}

impl Options {
    pub fn new(dir: impl Into<PathBuf>, id: VoterId) -> Self {
        Self { dir: dir.into(), id, snapshot_after_entries: 2000, snapshot_after_bytes: 4 << 20 }
    }
}

/// The [`Quorum`] on openraft. Its tasks run on the tokio runtime that opened it, which needs timers
/// enabled; its methods may be called from any other.
pub struct RaftQuorum<S: StateMachine> {
    id: VoterId,
    raft: Raft<Types, Machine<S>>,
    log: LogStore,
    leadership: watch::Receiver<Leadership>,
    supervisor: JoinHandle<()>,
    machine_lifetime: watch::Receiver<()>,
    was_blank: bool,
}

impl<S: StateMachine> RaftQuorum<S> {
    /// Opens the log, founding a quorum of one if the directory is blank. Returns once this node
    /// leads and `state` has been given every record.
    pub async fn open(options: Options, state: S) -> Result<Self, OpenError> {
        let id = options.id;
        // Nothing else runs on the Raft thread yet, so this may block it.
        let (log, machine) = open_storage(&options.dir, id, state)?;
        let (backlog, machine_lifetime) = (machine.backlog(), machine.lifetime());
        let raft = Raft::new(id, raft_config(), NoPeers, log.clone(), machine)
            .await
            .map_err(OpenError::failed)?;
        let was_blank = !raft.is_initialized().await.map_err(OpenError::failed)?;
        let (publisher, leadership) = watch::channel(Leadership::default());
        let supervisor = tokio::spawn(supervise(raft.clone(), options, backlog, publisher));

        let quorum = Self { id, raft, log, leadership, supervisor, machine_lifetime, was_blank };
        quorum.take_the_lead().await?;
        Ok(quorum)
    }

    /// Whether [`open`](Self::open) found no earlier quorum in the directory.
    pub fn was_blank(&self) -> bool {
        self.was_blank
    }

    /// Waits until the quorum has stopped for good, and says why.
    pub async fn stopped(&self) -> ProposeError {
        let mut leadership = self.leadership.clone();
        while leadership.changed().await.is_ok() {}
        ProposeError::Stopped(self.stop_reason())
    }

    /// Stops Raft and marks the log as cleanly closed. No record depends on this to be durable.
    pub async fn close(&self) -> io::Result<()> {
        self.raft.shutdown().await.map_err(io::Error::other)?;
        self.stopped().await;
        // The caller may unlock the directory next, so a snapshot being saved must finish first.
        _ = self.machine_lifetime.clone().changed().await;
        self.log.seal().await
    }

    /// A sole voter has nobody to wait for, so it stands at once instead of after a timeout.
    async fn take_the_lead(&self) -> Result<(), OpenError> {
        if self.was_blank {
            let founders = BTreeMap::from([(self.id, EmptyNode::new())]);
            self.raft.initialize(founders).await.map_err(OpenError::failed)?;
        } else {
            self.raft.trigger().elect(false).await.map_err(OpenError::failed)?;
        }
        match self.leadership.clone().wait_for(|now| now.leader == Some(self.id.node_id)).await {
            Ok(_) => Ok(()),
            Err(_) => Err(OpenError::Failed(self.stop_reason())),
        }
    }

    fn stop_reason(&self) -> String {
        match &self.raft.metrics().borrow_watched().running_state {
            Err(fatal) => fatal.to_string(),
            Ok(()) => "its task has ended".to_owned(),
        }
    }
}

impl<S: StateMachine> Quorum for RaftQuorum<S> {
    async fn propose(&self, epoch: u64, record: Bytes) -> Result<u64, ProposeError> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(ProposeError::TooLarge(record.len()));
        }
        let (responder, outcome) = ProgressResponder::complete_only();
        let leader = LeaderId { term: epoch, node_id: self.id };
        let write = self.raft.write(Record(record)).with_leader(leader).responder(responder);
        write.await.map_err(|fatal| ProposeError::Stopped(fatal.to_string()))?;
        match outcome.await {
            Ok(Ok(written)) => Ok(written.log_id.index),
            Ok(Err(_)) => Err(ProposeError::NotLeader),
            Err(_) => Err(self.stopped().await),
        }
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

pub(crate) fn open_storage<S: StateMachine>(
    dir: &Path,
    id: VoterId,
    state: S,
) -> Result<(LogStore, Machine<S>), OpenError> {
    let (log_path, snapshot_path) = (dir.join("log"), dir.join("snapshot"));
    disk::create_dir(dir).map_err(OpenError::io(dir))?;
    let machine = Machine::open(&snapshot_path, state)?;
    let log = match disk::read(&log_path)? {
        Some(file) => LogStore::recover(&log_path, &file, id)?,
        None if machine.last_applied().is_none() => LogStore::create(&log_path, id)?,
        None => return Err(OpenError::damaged(dir, "it has a snapshot but no log")),
    };
    if machine.last_applied() < log.purged() {
        return Err(OpenError::damaged(dir, "the snapshot that its log starts from is missing"));
    }
    Ok((log, machine))
}

fn raft_config() -> Arc<Config> {
    Arc::new(Config {
        cluster_name: "moldau".to_owned(),
        enable_pre_vote: Some(true),
        // The commit index is not stored, so a restarted leader learns it by a new election.
        enable_leader_restore: Some(false),
        // Ticks drive heartbeats and election timeouts. A sole voter needs neither, and sleeps.
        enable_tick: false,
        // openraft counts only entries, so `supervise` asks for the snapshots.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        purge_batch_size: 1,
        // Looking for a second proposal to batch costs each one a timer tick.
        api_batch_capacity: 1,
        ..Config::default()
    })
}

/// Publishes leader changes and asks for snapshots, until Raft stops.
async fn supervise<S: StateMachine>(
    raft: Raft<Types, Machine<S>>,
    options: Options,
    backlog: Arc<Mutex<Backlog>>,
    publisher: watch::Sender<Leadership>,
) {
    let mut metrics = raft.metrics();
    let mut last_progress = (None, None);
    loop {
        let now = metrics.borrow_watched().clone();
        if now.running_state.is_err() {
            break;
        }
        let leadership = leadership_of(&now);
        publisher.send_if_modified(|last| std::mem::replace(last, leadership) != leadership);

        let Backlog { entries, bytes } = *backlog.lock();
        let due =
            entries >= options.snapshot_after_entries || bytes >= options.snapshot_after_bytes;
        // Asking wakes this loop, so ask once for each step of progress.
        let progress = (now.last_applied, now.snapshot);
        let progressed = std::mem::replace(&mut last_progress, progress) != progress;
        if due && progressed && raft.trigger().snapshot().await.is_err() {
            break;
        }
        if metrics.changed().await.is_err() {
            break;
        }
    }
    publisher.send_modify(|last| last.leader = None);
}

fn leadership_of(metrics: &RaftMetrics<Types>) -> Leadership {
    // A leader opens its term with a blank entry. Once that is applied, so is all before it.
    let caught_up =
        metrics.last_applied.is_some_and(|id| id.leader_id.term == metrics.current_term)
            && metrics.state.is_leader();
    let leader = metrics.current_leader.filter(|leader| *leader != metrics.id || caught_up);
    Leadership { leader: leader.map(|id| id.node_id), epoch: metrics.current_term }
}
