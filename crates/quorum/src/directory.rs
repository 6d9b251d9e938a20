//! The files of the quorum's directory, and whether they fit together.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use moldau_wire::Uuid;

use crate::log_store::{Contents, LogStore, StoredLog};
use crate::machine::Machine;
use crate::room::Room;
use crate::types::LogId;
use crate::{OpenError, StateMachine, VoterId, disk};

pub(crate) const LOG: &str = "log";
pub(crate) const SNAPSHOT: &str = "snapshot";

pub(crate) fn open_storage<S: StateMachine>(
    dir: &Path,
    node_id: i32,
    state: S,
    room: &Room,
) -> Result<(LogStore, Machine<S>), OpenError> {
    let log_path = dir.join(LOG);
    disk::create_dir(dir).map_err(OpenError::io(dir))?;
    let stored = StoredLog::read(&log_path, node_id)?;
    if let Some(stored) = &stored {
        adopt_staged_snapshot(dir, stored.owner)?;
    }
    let machine = Machine::open(&dir.join(SNAPSHOT), state, room)?;
    let log = match stored {
        Some(stored) => {
            check_no_gap(dir, machine.last_applied(), &stored)?;
            LogStore::resume(&log_path, stored)?
        }
        None if machine.last_applied().is_none() => {
            LogStore::create(&log_path, new_identity(node_id), Contents::default())?
        }
        None => return Err(OpenError::damaged(dir, "it has a snapshot but no log")),
    };
    Ok((log.writing_in(room), machine))
}

pub(crate) fn check_no_gap(
    dir: &Path,
    snapshot: Option<LogId>,
    log: &StoredLog,
) -> Result<(), OpenError> {
    if snapshot < log.contents.purged {
        return Err(OpenError::damaged(dir, "the snapshot that its log starts from is missing"));
    }
    Ok(())
}

pub(crate) fn new_identity(node_id: i32) -> VoterId {
    // The keys of this hasher come from the operating system, not from a clock.
    let random = RandomState::new();
    let bits = u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1));
    VoterId { node_id, directory_id: Uuid::from_random(bits) }
}

/// Where the snapshot of a refounded quorum waits. It counts only once the log is `owner`'s, so
/// one rename replaces both files.
pub(crate) fn staged_snapshot(dir: &Path, owner: VoterId) -> PathBuf {
    dir.join(format!("{SNAPSHOT}.for-{}", owner.directory_id))
}

pub(crate) fn adopt_staged_snapshot(dir: &Path, owner: VoterId) -> Result<(), OpenError> {
    let (staged, path) = (staged_snapshot(dir, owner), dir.join(SNAPSHOT));
    if !staged.try_exists().map_err(OpenError::io(&staged))? {
        return Ok(());
    }
    fs::rename(&staged, &path).and_then(|()| disk::sync_entry(&path)).map_err(OpenError::io(&path))
}
