//! All of an instance's stores on disk, in one tree, so that they share one memtable and one cache.
//!
//! A key begins with the four bytes of its region's number. Region 0 maps each other region's name to
//! a JSON object with its number and checkpoint. Nothing is synced: after a loss of power the journal
//! ends at some whole batch, and the changelog has the rest.

use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fjall::compaction::Leveled;
use fjall::config::{PartitioningPolicy, PinningPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode, Slice};
use serde::{Deserialize, Serialize};

use super::Checkpoint;
use super::base::Change;
use super::layout::fuse;
use super::pages::Span;
use super::sorted::head;
use crate::{Error, ErrorKind, Result};

const CATALOG: [u8; 4] = [0; 4];
/// From so many rows on, a replay writes a table directly, past the journal and the memtable.
const BULK: usize = 10_000;
/// Of a row in the memtable, beside its key and value.
const ROW_BYTES: usize = 72;
/// Tables are small, so merging each four of them into the next level would rewrite it all the time.
const UNMERGED_TABLES: u8 = 12;
/// The least that fjall allows.
const JOURNAL_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub(super) struct Disk {
    database: Database,
    tree: Keyspace,
    memtable_bytes: usize,
    /// What the memtable holds. fjall's own count never forgets what an ingestion has flushed.
    unflushed: Arc<AtomicUsize>,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    number: u32,
    checkpoint: Checkpoint,
}

pub(super) struct Region {
    disk: Disk,
    name: String,
    number: u32,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    let advice =
        "if there is room, delete the state directory, and it is restored from the changelogs";
    Error::of(ErrorKind::State, format!("a store on disk has failed: {cause}; {advice}"))
}

impl Disk {
    pub(super) fn open(directory: &Path, memory: usize) -> Result<Self> {
        // A second worker would spin for as long as the first compacts.
        let database = (Database::builder(directory).worker_threads(1))
            .cache_size(memory as u64 / 2)
            .max_journaling_size(JOURNAL_BYTES)
            .open()
            .map_err(failed)?;
        // Indexes and filters go through the cache, or they would grow with the state.
        let options = || {
            (KeyspaceCreateOptions::default()
                .filter_block_pinning_policy(PinningPolicy::new([true, false])))
            .index_block_pinning_policy(PinningPolicy::new([true, false]))
            .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
            .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
            .compaction_strategy(Arc::new(Leveled::default().with_l0_threshold(UNMERGED_TABLES)))
        };
        let tree = database.keyspace("stores", options).map_err(failed)?;
        // A memtable takes about twice what it counts.
        Ok(Self { database, tree, memtable_bytes: memory / 4, unflushed: Arc::default() })
    }

    pub(super) fn regions(&self) -> Result<Vec<(String, Region, Checkpoint)>> {
        let listed = self.tree.prefix(CATALOG).map(|row| {
            let (key, value) = row.into_inner().map_err(failed)?;
            let Listing { number, checkpoint } = serde_json::from_slice(&value).map_err(failed)?;
            let name = String::from_utf8_lossy(&key[CATALOG.len()..]).into_owned();
            Ok((name.clone(), Region { disk: self.clone(), name, number }, checkpoint))
        });
        listed.collect()
    }

    /// Not to be called from two threads at once.
    pub(super) fn add_region(&self, name: &str) -> Result<Region> {
        let highest = self.regions()?.iter().map(|it| it.1.number).max().unwrap_or(0);
        let region = Region { disk: self.clone(), name: name.into(), number: highest + 1 };
        region.apply(Vec::new(), &Checkpoint::default(), false).map(|()| region)
    }
}

impl Region {
    fn key(&self, key: &[u8]) -> Slice {
        fuse(&self.number.to_be_bytes(), key)
    }

    fn bounds(&self, (low, high): Span<'_>) -> (Bound<Slice>, Bound<Slice>) {
        let or = |bound: Bound<&[u8]>, whole| match bound {
            Bound::Unbounded => whole,
            bound => bound.map(|it| self.key(it)),
        };
        let next = Slice::new(&(self.number + 1).to_be_bytes());
        (or(low, Bound::Included(self.key(&[]))), or(high, Bound::Excluded(next)))
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        self.disk.tree.get(self.key(key)).map_err(failed)
    }

    pub(super) fn range(
        &self,
        span: Span<'_>,
    ) -> impl DoubleEndedIterator<Item = Result<(Slice, Slice)>> + use<> {
        self.disk.tree.range(self.bounds(span)).map(|row| {
            let (key, value) = row.into_inner().map_err(failed)?;
            Ok((Slice::new(&key[CATALOG.len()..]), value))
        })
    }

    pub(super) fn last_key(&self) -> Result<Option<Slice>> {
        self.range((Bound::Unbounded, Bound::Unbounded)).next_back().map(|it| Ok(it?.0)).transpose()
    }

    pub(super) fn apply(
        &self,
        mut changes: Vec<Change<'_>>,
        checkpoint: &Checkpoint,
        is_replay: bool,
    ) -> Result<()> {
        let Disk { database, tree, memtable_bytes, unflushed } = &self.disk;
        // A memtable, too, takes keys faster in their order.
        changes.sort_by_cached_key(|&(key, _)| (head(key), key));
        if is_replay && changes.len() >= BULK {
            self.ingest(changes.drain(..)).map_err(failed)?;
            unflushed.store(0, Ordering::Relaxed);
        }
        let sizes = changes.iter().map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len));
        let added = sizes.sum::<usize>() + (changes.len() + 2) * ROW_BYTES;
        let mut batch = database.batch().durability(Some(PersistMode::Buffer));
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(tree, self.key(key), value),
                None => batch.remove(tree, self.key(key)),
            }
        }
        let listing = Listing { number: self.number, checkpoint: checkpoint.clone() };
        batch.insert(
            tree,
            fuse(&CATALOG, self.name.as_bytes()),
            serde_json::to_vec(&listing).map_err(failed)?,
        );
        batch.commit().map_err(failed)?;
        if unflushed.fetch_add(added, Ordering::Relaxed) + added > *memtable_bytes {
            unflushed.store(0, Ordering::Relaxed);
            tree.rotate_memtable_and_wait().map_err(failed)?;
        }
        Ok(())
    }

    fn ingest<'a>(&self, mut sorted: impl Iterator<Item = Change<'a>>) -> fjall::Result<()> {
        let mut table = self.disk.tree.start_ingestion()?;
        sorted.try_for_each(|(key, value)| match value {
            Some(value) => table.write(self.key(key), value),
            None => table.write_tombstone(self.key(key)),
        })?;
        table.finish()
    }

    /// The checkpoint goes first, so that a region that is half cleared is cleared again.
    pub(super) fn clear(&self) -> Result<()> {
        let mut rows = self.range((Bound::Unbounded, Bound::Unbounded)).peekable();
        loop {
            let keys = rows.by_ref().take(BULK).map(|it| Ok(it?.0)).collect::<Result<Vec<_>>>()?;
            let deletions = keys.iter().map(|key| (&**key, None));
            self.apply(deletions.collect(), &Checkpoint::default(), false)?;
            if rows.peek().is_none() {
                return Ok(());
            }
        }
    }
}
