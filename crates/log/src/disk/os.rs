use std::fs::{self, OpenOptions};
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::{Access, Capacity, Disk, File};

/// With fewer inodes left, free blocks are of no use to a log.
const FEWEST_INODES: u64 = 32;

/// The operating system's files.
#[derive(Debug, Clone, Copy, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        open(path, OpenOptions::new().read(true).write(true))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        open(path, OpenOptions::new().read(true).write(true).create(true).truncate(true))
    }

    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(fs::File::open(path)?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(path)?.map(|entry| entry.map(name)).collect()
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn capacity(&self, path: &Path) -> io::Result<Capacity> {
        let found = rustix::fs::statvfs(path)?;
        if found.f_blocks == 0 {
            // It has no size of its own, like a tmpfs without a limit.
            return Ok(Capacity { total: 0, available: i64::MAX as u64 });
        }
        let has_inodes = found.f_files == 0 || found.f_favail >= FEWEST_INODES;
        let blocks = if has_inodes { found.f_bavail } else { 0 };
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize).min(i64::MAX as u64);
        Ok(Capacity { total: bytes(found.f_blocks), available: bytes(blocks) })
    }
}

fn open(path: &Path, options: &OpenOptions) -> io::Result<Arc<dyn File>> {
    let file = options.open(path)?;
    // Otherwise each read that follows a write goes through the journal, to note the access time.
    // Only the file's owner may ask for this, and nothing else depends on it.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::NOATIME);
    Ok(Arc::new(file))
}

impl File for fs::File {
    fn read_at(&self, position: u64, buffer: &mut [u8], access: Access) -> io::Result<()> {
        match access {
            Access::Blocking => self.read_exact_at(buffer, position),
            Access::Cached => read_cached(self, position, buffer),
        }
    }

    fn write_at(&self, mut position: u64, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(self, parts, position))?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            position += written as u64;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        let flags = rustix::fs::FallocateFlags::empty();
        Ok(rustix::io::retry_on_intr(|| rustix::fs::fallocate(self, flags, 0, size))?)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn uncache(&self, len: u64) {
        let len = std::num::NonZeroU64::new(len);
        _ = rustix::fs::fadvise(self, 0, len, rustix::fs::Advice::DontNeed);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }
}

/// Any failure counts as a miss: the blocking read that follows reports it properly, and some file
/// systems cannot say what is cached.
#[cfg(target_os = "linux")]
fn read_cached(file: &fs::File, position: u64, buffer: &mut [u8]) -> io::Result<()> {
    use rustix::io::{ReadWriteFlags, preadv2};
    let wanted = buffer.len();
    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT) {
        Ok(read) if read == wanted => Ok(()),
        _ => Err(io::ErrorKind::WouldBlock.into()),
    }
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_: &fs::File, _: u64, _: &mut [u8]) -> io::Result<()> {
    Err(io::ErrorKind::WouldBlock.into())
}
