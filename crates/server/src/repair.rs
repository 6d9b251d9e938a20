//! Repairing a damaged partition, while its node is stopped or has taken it offline.

use std::fs::{File, TryLockError};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::DataDirError;
use crate::data_dir::DataDir;

/// A plan, during whose life no other repair of the partition can begin.
pub struct Repair {
    plan: moldau_broker::Repair,
    path: PathBuf,
    lock: File,
    /// `None` if the node is running.
    data_dir: Option<DataDir>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    #[error("cannot use {}: {cause}; name a directory such as DATA_DIR/orders-0", path.display())]
    NotAPartition { path: PathBuf, cause: io::Error },
    #[error("another repair of {} is under way; wait for it", .0.display())]
    Locked(PathBuf),
    #[error("the node has meanwhile replaced or deleted {}; nothing has changed", .0.display())]
    Replaced(PathBuf),
    #[error("the node could not use files of another user; run this as the user with id {0}")]
    OtherUser(u32),
    #[error(transparent)]
    DataDir(#[from] DataDirError),
    #[error(transparent)]
    Partition(#[from] moldau_broker::RepairError),
}

impl Repair {
    /// Reads the whole partition in the directory `path`, and changes nothing.
    pub fn plan(path: &Path) -> Result<Self, RepairError> {
        let unusable = |cause| RepairError::NotAPartition { path: path.to_owned(), cause };
        let path = path.canonicalize().map_err(unusable)?;
        let place = path.parent().zip(path.file_name()).filter(|_| path.is_dir());
        let (root, name) = place.ok_or_else(|| unusable(io::ErrorKind::NotADirectory.into()))?;
        let (node_id, data_dir) = DataDir::existing_unless_locked(root)?;
        let lock = File::open(&path).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => RepairError::Locked(path.clone()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let name = name.to_string_lossy();
        let plan = moldau_broker::Repair::plan(root, node_id, &name, data_dir.is_none())?;
        Ok(Self { plan, path, lock, data_dir })
    }

    pub fn is_node_running(&self) -> bool {
        self.data_dir.is_none()
    }

    /// Gives up what is damaged. Returns where the damaged files went.
    pub fn carry_out(self) -> Result<Vec<PathBuf>, RepairError> {
        let own = rustix::process::geteuid().as_raw();
        match (self.lock.metadata(), self.path.metadata()) {
            (Ok(planned), _) if planned.uid() != own => Err(RepairError::OtherUser(planned.uid())),
            (Ok(planned), Ok(now)) if planned.ino() == now.ino() => Ok(self.plan.carry_out()?),
            _ => Err(RepairError::Replaced(self.path)),
        }
    }

    /// Has the node copy the partition from another replica in place of that.
    pub fn leave_to_replicas(self) -> Result<(), RepairError> {
        Ok(self.plan.leave_to_replicas()?)
    }
}

impl Deref for Repair {
    type Target = moldau_broker::Repair;

    fn deref(&self) -> &Self::Target {
        &self.plan
    }
}
