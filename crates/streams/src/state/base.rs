//! The committed part of a store, which queries may read from any thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fjall::Slice;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::disk::Region;
use super::pages::{Entries, Read, Span, is_empty};
use crate::{Error, ErrorKind, Result};

/// Of an entry in a tree, beside its bytes.
const OVERHEAD: usize = 96;

/// Which records of its topic a base holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// Tells a topic from an earlier one of its name.
    pub(crate) topic_id: String,
    /// The next offset, by partition.
    pub(crate) offsets: BTreeMap<i32, i64>,
    /// By the wall clock.
    pub(crate) written_at: i64,
}

pub(crate) struct Base {
    medium: Medium,
    checkpoint: Mutex<Checkpoint>,
}

enum Medium {
    Memory(RwLock<BTreeMap<Slice, Slice>>, Arc<Allowance>),
    Disk(Region),
}

/// What all stores in memory may take together.
pub(super) struct Allowance {
    pub(super) limit: usize,
    pub(super) used: AtomicUsize,
}

/// A key, and its new value.
pub(super) type Change<'a> = (&'a [u8], Option<&'a [u8]>);
pub(super) type Scan<'a> = dyn Iterator<Item = Result<(Slice, Slice)>> + 'a;

impl Base {
    /// Makes bases in memory, which together may take `limit` bytes.
    pub(crate) fn sharing(limit: usize) -> impl Fn() -> Self {
        let allowance = Arc::new(Allowance { limit, used: 0.into() });
        move || Self::in_memory(Arc::clone(&allowance))
    }

    pub(super) fn in_memory(allowance: Arc<Allowance>) -> Self {
        Self { medium: Medium::Memory(RwLock::default(), allowance), checkpoint: Mutex::default() }
    }

    pub(super) fn on_disk(region: Region, checkpoint: Checkpoint) -> Self {
        Self { medium: Medium::Disk(region), checkpoint: checkpoint.into() }
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.checkpoint.lock().clone()
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        match &self.medium {
            Medium::Memory(rows, _) => Ok(rows.read().get(key).cloned()),
            Medium::Disk(region) => region.get(key),
        }
    }

    pub(super) fn last_key(&self) -> Result<Option<Slice>> {
        match &self.medium {
            Medium::Memory(rows, _) => Ok(rows.read().last_key_value().map(|it| it.0.clone())),
            Medium::Disk(region) => region.last_key(),
        }
    }

    pub(super) fn with_rows<T>(&self, span: Span<'_>, read: impl FnOnce(&mut Scan<'_>) -> T) -> T {
        match &self.medium {
            _ if is_empty(span) => read(&mut std::iter::empty()),
            Medium::Memory(rows, _) => read(
                &mut rows
                    .read()
                    .range::<[u8], _>(span)
                    .map(|(key, it)| Ok((key.clone(), it.clone()))),
            ),
            Medium::Disk(region) => read(&mut region.range(span)),
        }
    }

    /// All or nothing. With `is_replay`, the changes may outlast a crash without the checkpoint.
    pub(super) fn apply(
        &self,
        changes: Vec<Change<'_>>,
        checkpoint: &Checkpoint,
        is_replay: bool,
    ) -> Result<()> {
        match &self.medium {
            Medium::Disk(region) => region.apply(changes, checkpoint, is_replay)?,
            Medium::Memory(rows, allowance) => {
                let (mut rows, mut added, mut freed) = (rows.write(), 0, 0);
                for (key, value) in changes {
                    let size = |value: &[u8]| OVERHEAD + key.len() + value.len();
                    added += value.map_or(0, size);
                    let old = match value {
                        Some(value) => rows.insert(key.into(), value.into()),
                        None => rows.remove(key),
                    };
                    freed += old.as_deref().map_or(0, size);
                }
                allowance.used.fetch_add(added, Ordering::Relaxed);
                if allowance.used.fetch_sub(freed, Ordering::Relaxed) - freed > allowance.limit {
                    let advice = "raise `memory`, or keep them on disk";
                    let message = format!(
                        "the stores in memory have outgrown {} bytes; {advice}",
                        allowance.limit
                    );
                    return Err(Error::of(ErrorKind::State, message));
                }
            }
        }
        checkpoint.clone_into(&mut self.checkpoint.lock());
        Ok(())
    }

    pub(crate) fn clear(&self) -> Result<()> {
        *self.checkpoint.lock() = Checkpoint::default();
        match &self.medium {
            Medium::Disk(region) => region.clear(),
            Medium::Memory(rows, allowance) => {
                let rows = std::mem::take(&mut *rows.write());
                let sizes = rows.iter().map(|(key, value)| OVERHEAD + key.len() + value.len());
                allowance.used.fetch_sub(sizes.sum(), Ordering::Relaxed);
                Ok(())
            }
        }
    }
}

impl Read for Arc<Base> {
    fn scan(&self, span: Span<'_>, limit: usize, found: &mut Entries) -> Result<()> {
        self.with_rows(span, |rows| {
            rows.take(limit).try_for_each(|row| row.map(|it| found.push(it)))
        })
    }
}
