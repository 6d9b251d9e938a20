//! Running out of space: a file of reserved bytes, and whether the disk counts as full.
//!
//! A write that finds no room shrinks the reserve a little and is tried again, so whoever else is
//! filling the disk gets only crumbs. It also makes the disk count as full, and it is for the
//! writers to hold back from then on what can wait.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::disk::{Capacity, File};
use crate::error::{Context, lacks_space};
use crate::{LogError, Storage};

const FILE_NAME: &str = "reserve";
/// The reserve takes at most one part in so many of the file system.
const LARGEST_SHARE: u64 = 16;
/// What a write's first failure frees. Each further one frees twice as much.
const FIRST_SLICE: u64 = 64 << 10;

/// As last measured. Reading it takes no lock.
#[derive(Debug, Default)]
pub struct Space {
    file: Mutex<Option<Arc<dyn File>>>,
    /// What the reserve should hold. As much again is left free beside it.
    wanted: AtomicU64,
    reserved: AtomicU64,
    available: AtomicU64,
    total: AtomicU64,
    is_full: AtomicBool,
}

impl Space {
    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    pub fn total_bytes(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// Not counting the reserve.
    pub fn available_bytes(&self) -> u64 {
        self.available.load(Relaxed)
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.reserved.load(Relaxed)
    }

    /// What can be written before the disk counts as full.
    pub fn headroom(&self) -> u64 {
        self.spare().saturating_sub(2 * self.wanted.load(Relaxed))
    }

    /// Whether so many percent of a whole reserve are left, in it or beside it. Writers that stop
    /// at different shares leave the rest to those that matter more.
    pub fn has_left(&self, percent: u64) -> bool {
        !self.is_full() || self.spare() >= self.wanted.load(Relaxed) / 100 * percent
    }

    fn spare(&self) -> u64 {
        self.reserved_bytes() + self.available_bytes()
    }

    /// For a write that has failed `attempt + 1` times. Returns whether anything was freed.
    pub(crate) fn draw(&self, attempt: u32) -> bool {
        let file = self.file.lock();
        self.available.store(0, Relaxed);
        self.is_full.store(true, Relaxed);
        let before = self.reserved_bytes();
        let after = before.saturating_sub(FIRST_SLICE << attempt);
        let is_freed = after < before && file.as_ref().is_some_and(|it| it.truncate(after).is_ok());
        if is_freed {
            self.reserved.store(after, Relaxed);
        }
        is_freed
    }

    /// Brings the reserve as near to `wanted` as the disk allows, and returns what is then free.
    fn resize(&self, file: &dyn File, wanted: u64, available: u64) -> io::Result<u64> {
        let before = self.reserved_bytes();
        // The last slice stays free for the write that it was drawn for.
        let after = wanted.min(before + available.saturating_sub(FIRST_SLICE));
        if after < before {
            file.truncate(after)?;
        } else if after > before
            && let Err(error) = file.allocate(after)
        {
            file.truncate(before)?;
            // A quota shows only here. Where nothing can be allocated, the free bytes must do.
            return Ok(if lacks_space(&error) { 0 } else { available });
        }
        self.reserved.store(after, Relaxed);
        Ok(available + before - after)
    }
}

impl Storage {
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Measures the disk, tops the reserve up to `reserve_bytes`, and decides whether the disk is
    /// full. Only this ends a full disk, so call it regularly.
    pub fn tend_space(&self, reserve_bytes: u64) -> Result<(), LogError> {
        let (space, path) = (&self.space, self.root().join(FILE_NAME));
        let mut file = space.file.lock();
        if file.is_none() && reserve_bytes > 0 {
            *file = self.open_reserve().context("open", &path)?;
        }
        let Capacity { total, mut available } =
            self.disk.capacity(self.root()).context("measure", self.root())?;
        let wanted = reserve_bytes.min(total / LARGEST_SHARE);
        if let Some(file) = &*file {
            available = space.resize(&**file, wanted, available).context("resize", &path)?;
        }
        space.total.store(total, Relaxed);
        space.wanted.store(wanted, Relaxed);
        space.available.store(available, Relaxed);
        // More than it took to become full, so that leaders are not handed to and fro.
        let needed = if space.is_full() { wanted / 2 + FIRST_SLICE } else { 0 };
        space.is_full.store(space.headroom() <= needed, Relaxed);
        Ok(())
    }

    /// `None` if there is no room even for an empty file.
    fn open_reserve(&self) -> io::Result<Option<Arc<dyn File>>> {
        let path = self.root().join(FILE_NAME);
        let file = match self.disk.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.disk.create(&path),
            opened => opened,
        };
        let file = match file {
            Err(error) if lacks_space(&error) => return Ok(None),
            file => file?,
        };
        let size = self.disk.size(&path)?;
        // A copy from a backup may be all holes.
        _ = file.allocate(size);
        self.space.reserved.store(size, Relaxed);
        Ok(Some(file))
    }
}
