use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moldau_wire::Uuid;

use crate::LogError;
use crate::directory::topic_id_among;
use crate::disk::Disk;
use crate::error::Context;
use crate::file_cache::FileCache;

/// Deleted partitions wait here, because removing large files takes long.
const TRASH: &str = "trash";
/// Directories that stood in a partition's place and cannot be recovered. Never emptied.
const STRAY: &str = "stray";

/// For a path that leads to another topic's directory.
pub(crate) fn name_is_taken(path: PathBuf) -> LogError {
    let cause = "this file system ignores case, and another topic's name differs only by that; \
                 choose another name";
    LogError::io("use", path, std::io::Error::other(cause))
}

/// The directory that holds a node's partitions.
#[derive(Debug)]
pub struct Storage {
    pub(crate) disk: Box<dyn Disk>,
    pub(crate) files: FileCache,
    root: PathBuf,
    moves: AtomicU64,
}

impl Storage {
    pub fn new(disk: impl Disk + 'static, root: PathBuf, max_open_files: usize) -> Arc<Self> {
        let files = FileCache::new(max_open_files);
        Arc::new(Self { disk: Box::new(disk), files, root, moves: AtomicU64::new(0) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The names of the partition directories that `is_known` does not claim.
    pub fn unknown_partitions(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Uuid)>, LogError> {
        let names = self.disk.list(&self.root).context("list", &self.root)?;
        let identify = |name: String| {
            let topic_id = topic_id_among(&self.disk.list(&self.root.join(&name)).ok()?)?;
            Some((name, topic_id))
        };
        Ok(names.into_iter().filter(|name| !is_known(name)).filter_map(identify).collect())
    }

    /// Moves a partition directory that no [`Log`](crate::Log) has open to the trash.
    pub fn discard(&self, name: &str) -> Result<(), LogError> {
        let names = self.disk.list(&self.root).context("list", &self.root)?;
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
            let root = self.disk.open_dir(&self.root).and_then(|root| root.sync());
            root.context("sync", &self.root)?;
        }
        names
            .iter()
            .map(|name| trash.join(name))
            .try_for_each(|path| self.disk.remove_tree(&path).context("remove", &path))
    }

    /// `None` if there is no such directory.
    pub(crate) fn list(&self, path: &Path) -> Result<Option<Vec<String>>, LogError> {
        match self.disk.list(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            listed => listed.map(Some).context("list", path),
        }
    }

    /// Moves a partition directory that no [`Log`](crate::Log) has open to where it is kept for
    /// inspection, and returns its new path.
    pub fn set_aside(&self, name: &str) -> Result<PathBuf, LogError> {
        self.move_into(STRAY, &self.root.join(name))
    }

    fn move_into(&self, folder: &str, path: &Path) -> Result<PathBuf, LogError> {
        let folder = self.root.join(folder);
        self.disk.create_dir(&folder).context("create", &folder)?;
        loop {
            let target = folder.join(self.moves.fetch_add(1, Ordering::Relaxed).to_string());
            if self.list(&target)?.is_none() {
                self.disk.rename(path, &target).context("move", path)?;
                return Ok(target);
            }
        }
    }
}
