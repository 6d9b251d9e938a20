//! The Raft log and vote: held in memory, and journalled to one file.
//!
//! The file opens with a [`Checkpoint`]. Each vote or run of entries after it is one frame and one
//! sync. Truncating and purging write a new file, which is cheap because snapshots keep the log short.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

use crate::format::{Change, Checkpoint};
use crate::room::Room;
use crate::types::{Entry, LogId, Record, Types, Vote};
use crate::{OpenError, VoterId, disk, frame};

/// The records that one message to a peer may carry, unless the first alone is larger.
const BATCH_BYTES: usize = 4 << 20;

/// What a log file holds. Reading it changes nothing.
pub(crate) struct StoredLog {
    pub(crate) owner: VoterId,
    pub(crate) contents: Contents,
    end: usize,
    torn: usize,
}

impl StoredLog {
    pub(crate) fn read(path: &Path, opener: i32) -> Result<Option<Self>, OpenError> {
        let Some(file) = disk::read(path)? else { return Ok(None) };
        let frames = frame::parse(path, &file)?;
        let damaged = |problem| OpenError::damaged(path, problem);
        let Checkpoint { owner, purged, vote, entries } =
            Checkpoint::decode(&frames.first).map_err(damaged)?;
        if owner.node_id != opener {
            return Err(OpenError::WrongOwner { path: path.into(), owner, opener });
        }
        let mut contents = Contents { purged, ..Contents::default() };
        contents.apply(Change { vote, entries });
        for body in frames.rest {
            contents.apply(Change::decode(&body).map_err(damaged)?);
        }
        Ok(Some(Self { owner, contents, end: frames.end, torn: file.len() - frames.end }))
    }
}

#[derive(Clone)]
pub(crate) struct LogStore {
    owner: VoterId,
    contents: Arc<Mutex<Contents>>,
    journal: Arc<Mutex<Journal>>,
    room: Room,
}

impl LogStore {
    pub(crate) fn create(
        path: &Path,
        owner: VoterId,
        contents: Contents,
    ) -> Result<Self, OpenError> {
        let journal = Journal::create(path, &contents.checkpoint(owner));
        Ok(Self::new(owner, contents, journal.map_err(OpenError::io(path))?))
    }

    /// Takes up the log that was read from `path`, and cuts off a torn last write.
    pub(crate) fn resume(path: &Path, stored: StoredLog) -> Result<Self, OpenError> {
        let StoredLog { owner, contents, end, torn } = stored;
        if torn > 0 {
            let path = path.display();
            tracing::warn!("cutting {torn} bytes of an unfinished write off the end of {path}");
        }
        let journal = Journal::resume(path, end).map_err(OpenError::io(path))?;
        Ok(Self::new(owner, contents, journal))
    }

    fn new(owner: VoterId, contents: Contents, journal: Journal) -> Self {
        let (contents, journal) = (Arc::new(contents.into()), Arc::new(journal.into()));
        Self { owner, contents, journal, room: Room::default() }
    }

    pub(crate) fn writing_in(self, room: &Room) -> Self {
        Self { room: room.clone(), ..self }
    }

    pub(crate) fn owner(&self) -> VoterId {
        self.owner
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.contents.lock().last().is_none()
    }

    /// Ends the file with an empty frame, so that damage to the last real one cannot pass for a
    /// torn write.
    pub(crate) async fn seal(&self) -> io::Result<()> {
        self.record(Change::default()).await
    }

    async fn record(&self, change: Change) -> io::Result<()> {
        let body = change.encode();
        self.on_disk(move |journal| journal.append(&body)).await?;
        self.contents.lock().apply(change);
        Ok(())
    }

    async fn rewrite(&self, edit: impl FnOnce(&mut Contents)) -> io::Result<()> {
        let checkpoint = {
            let mut contents = self.contents.lock();
            edit(&mut contents);
            contents.checkpoint(self.owner)
        };
        self.on_disk(move |journal| {
            *journal = Journal::create(&journal.path, &checkpoint)?;
            Ok(())
        })
        .await
    }

    async fn on_disk(
        &self,
        write: impl Fn(&mut Journal) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<()> {
        let journal = Arc::clone(&self.journal);
        let attempt = move || {
            let mut journal = journal.lock();
            if journal.failed {
                // The kernel may have dropped the unsynced pages, so a retry would prove nothing.
                return Err(io::Error::other("an earlier write failed"));
            }
            write(&mut journal)
        };
        self.room.write(attempt).await.map_err(|error| {
            let mut journal = self.journal.lock();
            journal.failed = true;
            disk::writing(&journal.path)(error)
        })
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        // Not `BTreeMap::range(range)`, which panics if the range is inverted.
        let contents = self.contents.lock();
        let onwards = contents.entries.range((range.start_bound(), Bound::Unbounded));
        let within = onwards.take_while(|(index, _)| range.contains(index));
        Ok(within.map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mut entries = self.try_get_log_entries(start..end).await?;
        let mut bytes = 0;
        let excess = entries.iter().position(|entry| {
            if let EntryPayload::Normal(Record(record)) = &entry.payload {
                bytes += record.len();
            }
            bytes > BATCH_BYTES
        });
        entries.truncate(excess.map_or(usize::MAX, |at| at.max(1)));
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.contents.lock().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.lock();
        Ok(LogState { last_purged_log_id: contents.purged, last_log_id: contents.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.record(Change { vote: Some(*vote), entries: Vec::new() }).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let entries = entries.into_iter().collect();
        self.record(Change { vote: None, entries }).await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        let end = last_kept.next_index();
        self.rewrite(|contents| contents.entries.retain(|&index, _| index < end)).await
    }

    async fn purge(&mut self, last_purged: LogId) -> io::Result<()> {
        self.rewrite(|contents| {
            contents.purged = Some(last_purged);
            contents.entries.retain(|&index, _| index > last_purged.index);
        })
        .await
    }
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) vote: Option<Vote>,
    pub(crate) purged: Option<LogId>,
    pub(crate) entries: BTreeMap<u64, Entry>,
}

impl Contents {
    pub(crate) fn last(&self) -> Option<LogId> {
        self.entries.last_key_value().map(|(_, entry)| entry.log_id).or(self.purged)
    }

    fn apply(&mut self, change: Change) {
        self.vote = change.vote.or(self.vote);
        self.entries.extend(change.entries.into_iter().map(|entry| (entry.log_id.index, entry)));
    }

    fn checkpoint(&self, owner: VoterId) -> Checkpoint {
        let entries = self.entries.values().cloned().collect();
        Checkpoint { owner, purged: self.purged, vote: self.vote, entries }
    }
}

struct Journal {
    path: PathBuf,
    file: File,
    len: usize,
    failed: bool,
}

impl Journal {
    fn create(path: &Path, checkpoint: &Checkpoint) -> io::Result<Self> {
        let contents = frame::new_file(&checkpoint.encode())?;
        let file = disk::replace(path, &contents)?;
        Ok(Self { path: path.into(), file, len: contents.len(), failed: false })
    }

    fn resume(path: &Path, len: usize) -> io::Result<Self> {
        let file = File::options().write(true).open(path)?;
        file.set_len(len as u64)?;
        // A killed process may have left its last frame, or its last rename, only in the cache.
        file.sync_data()?;
        disk::sync_entry(path)?;
        Ok(Self { path: path.into(), file, len, failed: false })
    }

    /// If it fails for a shortage, it can be repeated: the same bytes go to the same place.
    fn append(&mut self, body: &[u8]) -> io::Result<()> {
        let frame = frame::encode(self.len, body)?;
        self.file.write_all_at(&frame, self.len as u64)?;
        self.len += frame.len();
        // Whatever its cause, a failed sync must not pass for a shortage.
        self.file.sync_data().map_err(io::Error::other)
    }
}
