//! The file operations that a log needs, so that tests can fail them and cut the power.

mod memory;
mod os;

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

pub use memory::{Fault, MemoryDisk};
pub use os::OsDisk;

/// Nothing here survives a loss of power until it is synced: data by its file, and a name by the
/// directory that holds it.
pub trait Disk: Debug + Send + Sync {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Opens an empty file, discarding what it held before.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Opens a directory in order to sync it.
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Succeeds if the directory is already there.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    fn size(&self, path: &Path) -> io::Result<u64>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    fn remove_tree(&self, path: &Path) -> io::Result<()>;
    /// Of the file system that holds `path`.
    fn capacity(&self, path: &Path) -> io::Result<Capacity>;
}

/// In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity {
    pub total: u64,
    pub available: u64,
}

pub trait File: Debug + Send + Sync {
    /// Fills `buffer`. Under [`Access::Cached`], fails with `WouldBlock` in place of waiting.
    fn read_at(&self, position: u64, buffer: &mut [u8], access: Access) -> io::Result<()>;
    /// Writes all of `parts`, one after another.
    fn write_at(&self, position: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Makes the file take up at least `size` bytes of the disk.
    fn allocate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Says that the first `len` bytes need not stay in the page cache.
    fn uncache(&self, _len: u64) {}
    /// For sending the file without copying it, if it is a real one.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}

/// Whether a read may wait for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Cached,
    Blocking,
}
