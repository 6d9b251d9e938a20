//! A partition's directory: made at the first write, and shared with the jobs that outlive a lock.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use moldau_wire::Uuid;
use parking_lot::{Mutex, RwLock};

use crate::disk::{Disk, File};
use crate::storage::name_is_taken;
use crate::{LogError, Storage};

/// The id is the name of an empty file, which no crash can leave half written.
const TOPIC_ID_PREFIX: &str = "topic-id.";

pub(crate) fn topic_id_among(names: &[String]) -> Option<Uuid> {
    names.iter().find_map(|name| name.strip_prefix(TOPIC_ID_PREFIX)?.parse().ok())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    NotYet,
    Present,
    /// The path may by now belong to a new topic of the same name.
    Removed,
}

#[derive(Debug)]
pub(crate) struct Directory {
    pub(crate) storage: Arc<Storage>,
    name: Box<str>,
    topic_id: Uuid,
    presence: RwLock<Presence>,
    /// How often the log had been cut when this began to stand for its directory.
    pub(crate) cuts: u64,
    /// The log has been cut since, and goes on with a successor.
    superseded: AtomicBool,
    /// Counts the changes of names that must survive a crash.
    names_changed: AtomicU64,
    durability: Mutex<Durability>,
    /// The log's change count in the newest checkpoint. Held while one is being written.
    pub(crate) checkpointed: Mutex<u64>,
}

#[derive(Debug, Default)]
struct Durability {
    /// `None` until this process has synced the directory and its own name in the root.
    names_synced: Option<u64>,
    failed: bool,
}

impl Directory {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        name: &str,
        topic_id: Uuid,
        presence: Presence,
    ) -> Arc<Self> {
        Arc::new(Self::unshared(storage, name, topic_id, presence))
    }

    fn unshared(storage: &Arc<Storage>, name: &str, topic_id: Uuid, presence: Presence) -> Self {
        Self {
            storage: Arc::clone(storage),
            name: name.into(),
            topic_id,
            presence: RwLock::new(presence),
            cuts: 0,
            superseded: AtomicBool::new(false),
            names_changed: AtomicU64::new(0),
            durability: Mutex::default(),
            checkpointed: Mutex::new(0),
        }
    }

    /// Hands the files to a successor. To whoever still holds `self`, they have been removed.
    pub(crate) fn supersede(&self) -> Arc<Self> {
        self.superseded.store(true, Ordering::SeqCst);
        // Each lock waits for the operation that is under way.
        let presence = std::mem::replace(&mut *self.presence.write(), Presence::Removed);
        let failed = self.durability.lock().failed;
        Arc::new(Self {
            cuts: self.cuts + 1,
            durability: Mutex::new(Durability { names_synced: None, failed }),
            ..Self::unshared(&self.storage, &self.name, self.topic_id, presence)
        })
    }

    pub(crate) fn is_superseded(&self) -> bool {
        self.superseded.load(Ordering::SeqCst)
    }

    pub(crate) fn is_present(&self) -> bool {
        *self.presence.read() == Presence::Present
    }

    /// Makes every later sync fail, and so every checkpoint.
    pub(crate) fn fail(&self) {
        *self.durability.lock() = Durability { names_synced: None, failed: true };
    }

    pub(crate) fn list(&self) -> Result<Vec<String>, LogError> {
        self.with_path("list", "", |disk, path| disk.list(path))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn path_of(&self, file: &str) -> PathBuf {
        self.storage.root().join(&*self.name).join(file)
    }

    /// Acts on one of the directory's paths, unless the directory has been removed.
    pub(crate) fn with_path<T>(
        &self,
        action: &'static str,
        file: &str,
        act: impl Fn(&dyn Disk, &Path) -> io::Result<T>,
    ) -> Result<T, LogError> {
        let presence = self.presence.read();
        if *presence == Presence::Removed {
            return Err(LogError::Removed);
        }
        let path = self.path_of(file);
        self.storage.act(action, &path, |disk| act(disk, &path))
    }

    pub(crate) fn create_file(&self, name: &str) -> Result<Arc<dyn File>, LogError> {
        if *self.presence.read() == Presence::NotYet {
            self.create()?;
        }
        let file = self.with_path("create", name, |disk, path| disk.create(path))?;
        self.note_changed_name();
        Ok(file)
    }

    /// Succeeds if the directory is already there.
    pub(crate) fn create(&self) -> Result<(), LogError> {
        let mut presence = self.presence.write();
        if *presence == Presence::NotYet {
            let (storage, path) = (&self.storage, self.storage.root().join(&*self.name));
            storage.act("create", &path, |disk| disk.create_dir(&path))?;
            let owner = topic_id_among(&storage.act("list", &path, |disk| disk.list(&path))?);
            if owner.is_some_and(|owner| owner != self.topic_id) {
                return Err(name_is_taken(path));
            }
            self.write_topic_id()?;
            *presence = Presence::Present;
        }
        if *presence == Presence::Removed { Err(LogError::Removed) } else { Ok(()) }
    }

    pub(crate) fn write_topic_id(&self) -> Result<(), LogError> {
        let marker = self.path_of(&format!("{TOPIC_ID_PREFIX}{}", self.topic_id));
        self.storage.act("create", &marker, |disk| disk.create(&marker).map(drop))
    }

    pub(crate) fn note_changed_name(&self) {
        self.names_changed.fetch_add(1, Ordering::SeqCst);
    }

    /// Succeeds if the file is not there.
    pub(crate) fn remove_file(&self, name: &str) -> Result<(), LogError> {
        self.with_path("remove", name, |disk, path| match disk.remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }

    /// Moves the directory to the trash. Every later use of its paths fails.
    pub(crate) fn discard(&self) -> Result<(), LogError> {
        let mut presence = self.presence.write();
        match std::mem::replace(&mut *presence, Presence::Removed) {
            Presence::Present => self.storage.trash(&self.name),
            Presence::NotYet | Presence::Removed => Ok(()),
        }
    }

    /// Syncs a file that holds records.
    pub(crate) fn sync_file(&self, file: &dyn File, name: &str) -> Result<(), LogError> {
        self.sync_once(&mut self.durability.lock(), file, name)
    }

    /// Makes the names of the files durable, and the directory's own.
    pub(crate) fn sync_names(&self) -> Result<(), LogError> {
        let mut durability = self.durability.lock();
        let changed = self.names_changed.load(Ordering::SeqCst);
        if durability.names_synced == Some(changed) {
            return Ok(());
        }
        let directory = self.with_path("open", "", |disk, path| disk.open_dir(path))?;
        self.sync_once(&mut durability, &*directory, "")?;
        drop(directory);
        if durability.names_synced.is_none() {
            let root = self.storage.root();
            let root = self.storage.act("open", root, |disk| disk.open_dir(root))?;
            self.sync_once(&mut durability, &*root, "..")?;
        }
        durability.names_synced = Some(changed);
        Ok(())
    }

    /// The kernel reports a failure to one caller and may drop the pages. So syncs take turns, and
    /// none is believed after one has failed.
    fn sync_once(
        &self,
        durability: &mut Durability,
        file: &dyn File,
        name: &str,
    ) -> Result<(), LogError> {
        // A failure that was reported here would be hidden from the successor.
        if self.is_superseded() {
            return Err(LogError::Removed);
        }
        let outcome = if durability.failed {
            Err(io::Error::other("an earlier sync failed"))
        } else {
            file.sync()
        };
        durability.failed = outcome.is_err();
        outcome.map_err(|source| LogError::Failed { path: self.path_of(name), source })
    }
}
