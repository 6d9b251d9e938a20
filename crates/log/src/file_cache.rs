//! Bounds the number of open files, with no lock in common on the way to one that is open.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::LogError;
use crate::directory::Directory;
use crate::disk::{Access, File};

/// Closes the files that have gone unused longest, by the clock algorithm.
#[derive(Debug)]
pub(crate) struct FileCache {
    capacity: usize,
    open: Mutex<VecDeque<Weak<Mutex<Slot>>>>,
}

#[derive(Debug, Default)]
struct Slot {
    file: Option<Arc<dyn File>>,
    used: bool,
    removed: bool,
}

impl FileCache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity: capacity.max(1), open: Mutex::default() }
    }

    /// Gives descriptors back to the process. Returns whether it had any.
    pub(crate) fn close_oldest(&self, count: usize) -> bool {
        let mut open = self.open.lock();
        let slots = std::iter::from_fn(|| open.pop_front()).filter_map(|slot| slot.upgrade());
        slots.filter_map(|slot| slot.lock().file.take()).take(count).count() > 0
    }

    /// Closes the files that nobody has used since the last call.
    pub(crate) fn close_unused(&self) {
        self.open.lock().retain(|slot| {
            let Some(slot) = slot.upgrade() else { return false };
            let mut state = slot.lock();
            if !std::mem::take(&mut state.used) {
                state.file = None;
            }
            state.file.is_some()
        });
    }

    fn admit(&self, slot: &Arc<Mutex<Slot>>) {
        let mut open = self.open.lock();
        let mut second_chances = open.len();
        while open.len() >= self.capacity {
            let Some(oldest) = open.pop_front().and_then(|slot| slot.upgrade()) else { continue };
            let mut state = oldest.lock();
            if std::mem::take(&mut state.used) && second_chances > 0 {
                second_chances -= 1;
                open.push_back(Arc::downgrade(&oldest));
            } else {
                state.file = None;
            }
        }
        open.push_back(Arc::downgrade(slot));
    }
}

/// A file of a partition, opened when it is needed.
#[derive(Debug)]
pub(crate) struct CachedFile {
    pub(crate) directory: Arc<Directory>,
    pub(crate) name: Box<str>,
    slot: Arc<Mutex<Slot>>,
}

impl CachedFile {
    pub(crate) fn new(directory: &Arc<Directory>, name: String) -> Self {
        Self { directory: Arc::clone(directory), name: name.into(), slot: Arc::default() }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.directory.path_of(&self.name)
    }

    pub(crate) fn error(&self, action: &'static str, source: io::Error) -> LogError {
        LogError::io(action, self.path(), source)
    }

    /// Writes `first` and then `second`, drawing on the reserve if need be.
    pub(crate) fn write_at(
        &self,
        file: &dyn File,
        position: u64,
        [first, second]: [&[u8]; 2],
    ) -> io::Result<()> {
        let write = || file.write_at(position, &mut [IoSlice::new(first), IoSlice::new(second)]);
        self.directory.storage.persevere(write)
    }

    pub(crate) fn truncate(&self, file: &dyn File, size: u64) -> io::Result<()> {
        self.directory.storage.persevere(|| file.truncate(size))
    }

    pub(crate) fn create(&self) -> Result<Arc<dyn File>, LogError> {
        self.directory.create_file(&self.name).map(|file| self.keep(file))
    }

    /// The handle stays usable after the cache has closed its own, or the file has been removed.
    pub(crate) fn get(&self, access: Access) -> Result<Arc<dyn File>, LogError> {
        if self.directory.is_superseded() {
            return Err(LogError::Removed);
        }
        let mut slot = self.slot.lock();
        slot.used = true;
        if let Some(file) = &slot.file {
            return Ok(Arc::clone(file));
        }
        drop(slot);
        if access == Access::Cached {
            return Err(LogError::NotCached);
        }
        match self.directory.with_path("open", &self.name, |disk, path| disk.open(path)) {
            Ok(file) => Ok(self.keep(file)),
            Err(_) if self.slot.lock().removed => Err(LogError::Removed),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn size(&self) -> Result<u64, LogError> {
        self.directory.with_path("measure", &self.name, |disk, path| disk.size(path))
    }

    pub(crate) fn sync(&self) -> Result<(), LogError> {
        self.directory.sync_file(&*self.get(Access::Blocking)?, &self.name)
    }

    pub(crate) fn remove(&self) -> Result<(), LogError> {
        let open =
            std::mem::replace(&mut *self.slot.lock(), Slot { removed: true, ..Slot::default() });
        drop(open);
        self.directory.remove_file(&self.name)
    }

    fn keep(&self, file: Arc<dyn File>) -> Arc<dyn File> {
        let was_closed = self.slot.lock().file.replace(Arc::clone(&file)).is_none();
        if was_closed {
            self.directory.storage.files.admit(&self.slot);
        }
        file
    }
}
