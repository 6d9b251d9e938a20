//! Fits a [`StateMachine`] to openraft, and keeps its snapshot on disk.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::room::Room;
use crate::types::{LogId, Record, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::{OpenError, StateMachine, disk, format, frame};

/// How much of the log a new snapshot would replace.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
}

pub(crate) struct Machine<S> {
    state: S,
    applied: SnapshotMeta,
    backlog: Arc<Mutex<Backlog>>,
    file: SnapshotFile,
}

impl<S: StateMachine> Machine<S> {
    /// Restores `state` from the snapshot at `path`, if there is one.
    pub(crate) fn open(path: &Path, state: S, room: &Room) -> Result<Self, OpenError> {
        let snapshot = read_snapshot(path)?;
        let file = SnapshotFile {
            path: path.into(),
            current: Arc::new(snapshot.clone().into()),
            writers: watch::Sender::new(()),
            room: room.clone(),
        };
        let mut machine =
            Self { state, applied: SnapshotMeta::default(), backlog: Arc::default(), file };
        if let Some(snapshot) = snapshot {
            machine.restore(snapshot).map_err(OpenError::failed)?;
        }
        Ok(machine)
    }

    pub(crate) fn last_applied(&self) -> Option<LogId> {
        self.applied.last_log_id
    }

    pub(crate) fn backlog(&self) -> Arc<Mutex<Backlog>> {
        Arc::clone(&self.backlog)
    }

    /// Closes once this machine, and every snapshot that it is still saving, is gone.
    pub(crate) fn lifetime(&self) -> watch::Receiver<()> {
        self.file.writers.subscribe()
    }

    fn restore(&mut self, snapshot: Snapshot) -> io::Result<()> {
        restore(&mut self.state, &snapshot)?;
        self.applied = snapshot.meta;
        *self.backlog.lock() = Backlog::default();
        Ok(())
    }
}

impl<S: StateMachine> RaftStateMachine<Types> for Machine<S> {
    type SnapshotData = Bytes;
    type SnapshotBuilder = UnsavedSnapshot;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<E>(&mut self, mut entries: E) -> io::Result<()>
    where
        E: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let index = entry.log_id.index;
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(Record(record)) => {
                    self.backlog.lock().bytes += record.len() as u64;
                    apply(&mut self.state, index, record)?;
                }
                EntryPayload::Membership(members) => {
                    self.applied.last_membership =
                        StoredMembership::new(Some(entry.log_id), members);
                }
            }
            self.backlog.lock().entries += 1;
            self.applied.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> UnsavedSnapshot {
        *self.backlog.lock() = Backlog::default();
        let snapshot = Snapshot { meta: self.applied.clone(), snapshot: self.state.snapshot() };
        UnsavedSnapshot { snapshot, file: self.file.clone() }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, state: Bytes) -> io::Result<()> {
        let snapshot = Snapshot { meta: meta.clone(), snapshot: state };
        self.file.save(snapshot.clone()).await?;
        self.restore(snapshot)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let current = Arc::clone(&self.file.current);
        // A save holds the lock while it syncs.
        disk::blocking(move || Ok(current.lock().clone())).await
    }
}

/// A snapshot that openraft saves in the background while later records are applied.
pub(crate) struct UnsavedSnapshot {
    snapshot: Snapshot,
    file: SnapshotFile,
}

impl RaftSnapshotBuilder<Types> for UnsavedSnapshot {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.file.save(self.snapshot.clone()).await?;
        Ok(self.snapshot.clone())
    }
}

#[derive(Clone)]
struct SnapshotFile {
    path: PathBuf,
    current: Arc<Mutex<Option<Snapshot>>>,
    writers: watch::Sender<()>,
    room: Room,
}

impl SnapshotFile {
    async fn save(&self, snapshot: Snapshot) -> io::Result<()> {
        let (path, current) = (self.path.clone(), Arc::clone(&self.current));
        let save = move || {
            let mut current = current.lock();
            // One from the leader can overtake one that is being built here.
            if current.as_ref().is_some_and(|c| c.meta.last_log_id > snapshot.meta.last_log_id) {
                return Ok(());
            }
            write_snapshot(&path, &snapshot)?;
            *current = Some(snapshot.clone());
            Ok(())
        };
        self.room.write(save).await.map_err(disk::writing(&self.path))
    }
}

pub(crate) fn apply(state: &mut impl StateMachine, index: u64, record: Bytes) -> io::Result<()> {
    let applied = state.apply(index, record);
    applied.map_err(|error| io::Error::other(format!("cannot apply record {index}: {error}")))
}

pub(crate) fn restore(state: &mut impl StateMachine, snapshot: &Snapshot) -> io::Result<()> {
    let index = snapshot.meta.last_log_id.map_or(0, |id| id.index);
    let restored = state.restore(index, snapshot.snapshot.clone());
    restored.map_err(|error| io::Error::other(format!("cannot load the snapshot: {error}")))
}

pub(crate) fn write_snapshot(path: &Path, snapshot: &Snapshot) -> io::Result<()> {
    disk::replace(path, &frame::new_file(&format::encode_snapshot(snapshot))?).map(drop)
}

pub(crate) fn read_snapshot(path: &Path) -> Result<Option<Snapshot>, OpenError> {
    let Some(file) = disk::read(path)? else { return Ok(None) };
    let body = frame::parse(path, &file)?.first;
    format::decode_snapshot(&body).map(Some).map_err(|problem| OpenError::damaged(path, problem))
}
