//! Claims a data directory: locks it, and makes sure that it is blank or this node's.

use std::ffi::OsString;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use moldau_config::BrokerConfig;
use rustix::fs::Access;
use tempfile::TempDir;

use crate::identity::{self, Identity};

/// What a blank directory may hold. A file system's root has `lost+found`.
const HARMLESS: [&str; 2] = ["lost+found", identity::DRAFT_NAME];
/// The file that marks a directory as Kafka's.
const KAFKA_IDENTITY: &str = "meta.properties";

/// A directory that no other node can claim while this value lives.
pub(crate) struct DataDir {
    path: PathBuf,
    identity: Identity,
    _lock: File,
    /// Removes the directory when dropped.
    _temporary: Option<TempDir>,
}

/// A directory that a node could use, or does.
pub(crate) struct Inspection {
    pub(crate) path: PathBuf,
    pub(crate) is_blank: bool,
    pub(crate) is_locked: bool,
}

/// Why a directory cannot be used. One that is refused has not been changed.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the data directory {}: {problem}", path.display())]
pub struct DataDirError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}; give --data-dir a directory that this user can write to")]
    Io(#[from] io::Error),
    #[error("another Moldau has locked it; stop that one, or pass another --data-dir")]
    Locked,
    #[error(
        "it is Apache Kafka's, whose format differs; start Moldau with an empty --data-dir, and \
         copy the topics from the running Kafka with `moldau migrate`"
    )]
    Kafka,
    #[error("it is not empty and not Moldau's (it holds {0:?}); pass an empty or new --data-dir")]
    Foreign(OsString),
    #[error(transparent)]
    Identity(#[from] identity::ReadError),
    #[error(
        "it has node.id={stored}, not {wanted}; set node.id={stored}, or pass another --data-dir"
    )]
    OtherNode { stored: i32, wanted: i32 },
    #[error("no node has run there; name a node's data directory")]
    Unused,
}

impl DataDir {
    /// Creates the directory if need be.
    pub(crate) fn open(path: &Path, config: &BrokerConfig) -> Result<Self, DataDirError> {
        Self::claim(path, config).map_err(|problem| DataDirError { path: path.to_owned(), problem })
    }

    /// Opens a directory in which a node has run, whichever node that was.
    pub(crate) fn existing(path: &Path) -> Result<Self, DataDirError> {
        let open = || {
            if !path.join(identity::FILE_NAME).try_exists()? {
                return Err(Problem::Unused);
            }
            let (lock, identity) = (lock(path)?, Identity::read(path)?);
            Ok(Self { path: path.to_owned(), identity, _lock: lock, _temporary: None })
        };
        open().map_err(|problem| DataDirError { path: path.to_owned(), problem })
    }

    /// The id of the node that has run in a directory, and the directory unless it is running now.
    pub(crate) fn existing_unless_locked(path: &Path) -> Result<(i32, Option<Self>), DataDirError> {
        match Self::existing(path) {
            Err(DataDirError { path, problem: Problem::Locked }) => match Identity::read(&path) {
                Ok(identity) => Ok((identity.node_id, None)),
                Err(cause) => Err(DataDirError { path, problem: cause.into() }),
            },
            opened => opened.map(|it| (it.identity.node_id, Some(it))),
        }
    }

    /// Refuses what [`open`](Self::open) would, but for the lock. Changes nothing.
    pub(crate) fn inspect(path: &Path, config: &BrokerConfig) -> Result<Inspection, DataDirError> {
        let inspect = || {
            let path = std::path::absolute(path)?;
            let (mut is_blank, mut is_locked) = (true, false);
            if path.try_exists()? {
                let is_refused = |error| matches!(error, TryLockError::WouldBlock);
                is_locked = File::open(&path)?.try_lock_shared().is_err_and(is_refused);
                is_blank = own_identity(&path, config)?.is_none();
            }
            let nearest = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
            rustix::fs::access(nearest, Access::WRITE_OK).map_err(io::Error::from)?;
            Ok(Inspection { path, is_blank, is_locked })
        };
        inspect().map_err(|problem| DataDirError { path: path.to_owned(), problem })
    }

    pub(crate) fn temporary(config: &BrokerConfig) -> Result<Self, DataDirError> {
        let temporary = tempfile::Builder::new()
            .prefix("moldau-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(|cause| DataDirError { path: std::env::temp_dir(), problem: cause.into() })?;
        let opened = Self::open(temporary.path(), config)?;
        Ok(Self { _temporary: Some(temporary), ..opened })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    fn claim(path: &Path, config: &BrokerConfig) -> Result<Self, Problem> {
        let path = std::path::absolute(path)?;
        create_durably(&path)?;
        let lock = lock(&path)?;
        let identity = if let Some(identity) = own_identity(&path, config)? {
            rustix::fs::access(&path, Access::WRITE_OK).map_err(io::Error::from)?;
            identity
        } else {
            let identity = Identity::generate(config)?;
            identity.write(&path)?;
            identity
        };
        Ok(Self { path, identity, _lock: lock, _temporary: None })
    }
}

/// `None` if the directory is blank.
fn own_identity(path: &Path, config: &BrokerConfig) -> Result<Option<Identity>, Problem> {
    if !path.join(identity::FILE_NAME).try_exists()? {
        return require_blank(path).map(|()| None);
    }
    match Identity::read(path)? {
        identity if identity.node_id == config.node_id => Ok(Some(identity)),
        other => Err(Problem::OtherNode { stored: other.node_id, wanted: config.node_id }),
    }
}

/// The lock is on the directory itself, so taking it leaves no trace in somebody else's.
fn lock(path: &Path) -> Result<File, Problem> {
    let lock = File::open(path)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Problem::Locked,
        TryLockError::Error(cause) => Problem::Io(cause),
    })?;
    Ok(lock)
}

/// Syncs each new directory's parent: synced records are of no use under a name that was lost.
fn create_durably(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    if missing > 0 {
        fs::create_dir_all(path)?;
    }
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

fn require_blank(path: &Path) -> Result<(), Problem> {
    if path.join(KAFKA_IDENTITY).try_exists()? {
        return Err(Problem::Kafka);
    }
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name();
        if !HARMLESS.iter().any(|harmless| name == *harmless) {
            return Err(Problem::Foreign(name));
        }
    }
    Ok(())
}
