use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moldau_wire::Uuid;

use crate::directory::topic_id_among;
use crate::disk::Disk;
use crate::error::{Context, lacks_descriptors, lacks_space};
use crate::file_cache::FileCache;
use crate::{LogError, Space};

/// Deleted partitions wait here, because removing large files takes long.
const TRASH: &str = "trash";
/// Directories that stood in a partition's place and cannot be recovered. Never emptied.
const STRAY: &str = "stray";
/// Each frees twice as much as the one before, so by then there is nothing left to free.
const MAX_ATTEMPTS: u32 = 24;

/// For a path that leads to another topic's directory.
pub(crate) fn name_is_taken(path: PathBuf) -> LogError {
    let cause = "this file system ignores case, and another topic's name differs only by that; \
                 choose another name";
    LogError::io("use", path, io::Error::other(cause))
}

/// The directory that holds a node's partitions.
#[derive(Debug)]
pub struct Storage {
    pub(crate) disk: Box<dyn Disk>,
    pub(crate) files: FileCache,
    pub(crate) space: Space,
    root: PathBuf,
    moves: AtomicU64,
    descriptor_shortages: AtomicU64,
}

impl Storage {
    pub fn new(disk: impl Disk + 'static, root: PathBuf, max_open_files: usize) -> Arc<Self> {
        let files = FileCache::new(max_open_files);
        let (space, moves, descriptor_shortages) = Default::default();
        Arc::new(Self { disk: Box::new(disk), files, space, root, moves, descriptor_shortages })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Closes the files of logs that nobody has used since the last call.
    pub fn close_unused_files(&self) {
        self.files.close_unused();
    }

    /// Frees some of what an operation lacked on its `attempt`, counted from 0: reserved space, or
    /// the descriptors of idle files. Returns whether to try again.
    pub fn relieve(&self, error: &io::Error, attempt: u32) -> bool {
        if attempt >= MAX_ATTEMPTS {
            false
        } else if lacks_descriptors(error) {
            self.descriptor_shortages.fetch_add(1, Ordering::Relaxed);
            self.files.close_oldest(2 << attempt)
        } else {
            lacks_space(error) && self.space.draw(attempt)
        }
    }

    /// Runs an operation that is safe to repeat, until there is no more [relief](Self::relieve).
    pub fn persevere<T>(&self, mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let mut attempt = 0;
        loop {
            match operation() {
                Err(error) if self.relieve(&error, attempt) => attempt += 1,
                outcome => return outcome,
            }
        }
    }

    /// How often a file could not be opened for lack of descriptors.
    pub fn descriptor_shortages(&self) -> u64 {
        self.descriptor_shortages.load(Ordering::Relaxed)
    }

    pub(crate) fn act<T>(
        &self,
        action: &'static str,
        path: &Path,
        act: impl Fn(&dyn Disk) -> io::Result<T>,
    ) -> Result<T, LogError> {
        self.persevere(|| act(&*self.disk)).context(action, path)
    }

    /// The names of the partition directories that `is_known` does not claim.
    pub fn unknown_partitions(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Uuid)>, LogError> {
        let names = self.act("list", &self.root, |disk| disk.list(&self.root))?;
        let identify = |name: String| {
            let topic_id = topic_id_among(&self.list(&self.root.join(&name)).ok()??)?;
            Some((name, topic_id))
        };
        Ok(names.into_iter().filter(|name| !is_known(name)).filter_map(identify).collect())
    }

    /// Moves a partition directory that no [`Log`](crate::Log) has open to the trash.
    pub fn discard(&self, name: &str) -> Result<(), LogError> {
        let names = self.act("list", &self.root, |disk| disk.list(&self.root))?;
        if !names.iter().any(|listed| listed == name) {
            return Err(name_is_taken(self.root.join(name)));
        }
        self.trash(name)
    }

    /// For a directory that is known to have exactly this name.
    pub(crate) fn trash(&self, name: &str) -> Result<(), LogError> {
        self.move_into(TRASH, &self.root.join(name)).map(drop)
    }

    /// Frees the space of deleted partitions.
    pub fn empty_trash(&self) -> Result<(), LogError> {
        let trash = self.root.join(TRASH);
        let names = self.list(&trash)?.unwrap_or_default();
        if !names.is_empty() {
            // A directory must not come back under its old name with only some of its files.
            self.act("sync", &self.root, |disk| disk.open_dir(&self.root)?.sync())?;
        }
        names
            .iter()
            .map(|name| trash.join(name))
            .try_for_each(|path| self.act("remove", &path, |disk| disk.remove_tree(&path)))
    }

    /// `None` if there is no such directory.
    pub(crate) fn list(&self, path: &Path) -> Result<Option<Vec<String>>, LogError> {
        match self.persevere(|| self.disk.list(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            listed => listed.map(Some).context("list", path),
        }
    }

    /// Moves a partition directory that no [`Log`](crate::Log) has open to where it is kept for
    /// inspection, and returns its new path.
    pub fn set_aside(&self, name: &str) -> Result<PathBuf, LogError> {
        self.move_into(STRAY, &self.root.join(name))
    }

    /// Moves what was [set aside](Self::set_aside) on to the trash.
    pub fn discard_stray(&self, path: &Path) -> Result<(), LogError> {
        self.move_into(TRASH, path).map(drop)
    }

    /// Sets one file of a partition aside.
    pub(crate) fn keep_aside(&self, name: &str, file: &str) -> Result<PathBuf, LogError> {
        let (folder, path) = (self.root.join(STRAY), self.root.join(name).join(file));
        let target = folder.join(format!("{name}.{file}"));
        self.act("create", &folder, |disk| disk.create_dir(&folder))?;
        self.act("move", &path, |disk| disk.rename(&path, &target)).map(|()| target)
    }

    fn move_into(&self, folder: &str, path: &Path) -> Result<PathBuf, LogError> {
        let folder = self.root.join(folder);
        self.act("create", &folder, |disk| disk.create_dir(&folder))?;
        loop {
            let target = folder.join(self.moves.fetch_add(1, Ordering::Relaxed).to_string());
            if self.list(&target)?.is_none() {
                self.act("move", path, |disk| disk.rename(path, &target))?;
                return Ok(target);
            }
        }
    }
}
