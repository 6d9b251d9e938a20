//! An instance's own directory, `STATE_DIR/APPLICATION/N`, where `N` is the first that is not in use.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::{Config, Error, ErrorKind, Result};

/// Of the file `instance`, and of all that lies beside it.
const FORMAT: &str = "moldau-streams 1";

pub(super) struct Directory {
    pub(super) stores: PathBuf,
    /// It outlasts a restart, so that the new process ends the old one's transactions at once.
    pub(super) instance_id: String,
    _lock: File,
}

pub(super) fn new_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

impl Directory {
    pub(super) fn claim(config: &Config) -> Result<Self> {
        let mut paths = (0_u32..)
            .map(|number| config.state_dir.join(&config.application_id).join(number.to_string()));
        let claimed = paths.find_map(|path| {
            let explain = |cause| {
                format!(
                    "cannot keep state in {}: {cause}; choose another `state_dir`",
                    path.display()
                )
            };
            Self::try_claim(&path)
                .map_err(|cause| Error::of(ErrorKind::State, explain(cause)))
                .transpose()
        });
        claimed.expect("there are fewer instances than numbers")
    }

    fn try_claim(path: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(path)?;
        let lock = File::create(path.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let (file, stores) = (path.join("instance"), path.join("stores"));
        let text = match fs::read_to_string(&file) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => String::new(),
            text => text?,
        };
        let instance_id = match Vec::from_iter(text.lines())[..] {
            [FORMAT, id] => id.into(),
            [] => {
                let id = new_id();
                fs::write(file, format!("{FORMAT}\n{id}\n")).map(|()| id)?
            }
            _ => return Err(io::Error::other("a later release or another program has written it")),
        };
        Ok(Some(Self { stores, instance_id, _lock: lock }))
    }
}
