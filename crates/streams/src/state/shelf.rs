//! The bases that an instance holds, which outlast the tasks that use them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::base::Allowance;
use super::disk::Disk;
use super::{Base, StoreId};
use crate::Result;

pub(crate) struct Shelf {
    disk: Option<Disk>,
    allowance: Arc<Allowance>,
    slots: Mutex<BTreeMap<String, Slot>>,
}

struct Slot {
    base: Arc<Base>,
    /// `None` while it is leased.
    unused_since: Option<Instant>,
}

/// The right to write to a base. A task that moves between two threads waits for it.
pub(crate) struct Lease {
    pub(crate) base: Arc<Base>,
    shelf: Arc<Shelf>,
    name: String,
}

/// A store that has changed its medium or the width of its segments is another one.
fn name(store: &StoreId, partition: i32) -> String {
    let (medium, shape) = (if store.0.is_in_memory { "memory" } else { "disk" }, store.0.shape);
    format!("{}/{partition}/{medium}/{}", store.name(), shape.map_or(0, |it| it.width))
}

impl Shelf {
    /// `memory` is shared between the disk's caches and the stores in memory, if there are both.
    pub(crate) fn open(
        directory: Option<&Path>,
        memory: usize,
        has_stores_in_memory: bool,
    ) -> Result<Arc<Self>> {
        let share = if directory.is_some() && has_stores_in_memory { memory / 2 } else { memory };
        let disk = directory.map(|it| Disk::open(it, share)).transpose()?;
        let regions = disk.as_ref().map_or(Ok(Vec::new()), Disk::regions)?.into_iter();
        let slots = regions.map(|(name, region, checkpoint)| {
            (
                name,
                Slot {
                    base: Base::on_disk(region, checkpoint).into(),
                    unused_since: Some(Instant::now()),
                },
            )
        });
        let allowance = Arc::new(Allowance { limit: share, used: 0.into() });
        Ok(Arc::new(Self { disk, allowance, slots: Mutex::new(slots.collect()) }))
    }

    /// `None` while another thread has it.
    pub(crate) fn lease(
        self: &Arc<Self>,
        store: &StoreId,
        partition: i32,
    ) -> Result<Option<Lease>> {
        let (name, mut slots) = (name(store, partition), self.slots.lock());
        let base = match slots.get_mut(&name) {
            Some(slot) => slot.unused_since.take().map(|_| Arc::clone(&slot.base)),
            None => {
                let base = Arc::new(match self.disk.as_ref().filter(|_| !store.0.is_in_memory) {
                    Some(disk) => Base::on_disk(disk.add_region(&name)?, Default::default()),
                    None => Base::in_memory(Arc::clone(&self.allowance)),
                });
                slots.insert(name.clone(), Slot { base: Arc::clone(&base), unused_since: None });
                Some(base)
            }
        };
        Ok(base.map(|base| Lease { base, shelf: Arc::clone(self), name }))
    }

    /// How many offsets of its changelog this instance has.
    pub(crate) fn progress(&self, store: &StoreId, partition: i32) -> i64 {
        let slots = self.slots.lock();
        slots
            .get(&name(store, partition))
            .map_or(0, |it| it.base.checkpoint().offsets.values().sum())
    }

    /// Empties the bases that nobody has used for `delay`.
    pub(crate) fn sweep(self: &Arc<Self>, delay: Duration) -> Result<()> {
        let mut stale = Vec::new();
        for (name, slot) in self.slots.lock().iter_mut() {
            let is_empty = slot.base.checkpoint().offsets.is_empty();
            if slot.unused_since.take_if(|since| since.elapsed() >= delay && !is_empty).is_some() {
                stale.push(Lease {
                    base: Arc::clone(&slot.base),
                    shelf: Arc::clone(self),
                    name: name.clone(),
                });
            }
        }
        stale.into_iter().try_for_each(|lease| lease.base.clear())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(slot) = self.shelf.slots.lock().get_mut(&self.name) {
            slot.unused_since = Some(Instant::now());
        }
    }
}
