use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Nothing was lost, and the operation may be tried again.
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// What is on the disk is now unknown, so the log must not be used until it is opened again.
    #[error("cannot make {path} durable: {source}; check the disk, then reboot the machine")]
    Failed { path: PathBuf, source: io::Error },
    /// A cut ran out of space or descriptors half-way. Opening the log again finishes it.
    #[error("cannot finish cutting the log at {path}: {source}")]
    Interrupted { path: PathBuf, source: io::Error },
    #[error("{path} is damaged: {problem}")]
    Damaged { path: PathBuf, problem: String },
    #[error("{path} has format version {version}; it needs a newer Moldau")]
    NewerFormat { path: PathBuf, version: i16 },
    /// A read that was allowed only the cache needs the disk.
    #[error("the data is not cached")]
    NotCached,
    /// The segment or the whole log was deleted, or the log was cut, under the operation.
    #[error("the data has been deleted")]
    Removed,
}

/// Whether space or file descriptors have run out, which passes.
pub fn is_shortage(error: &io::Error) -> bool {
    lacks_space(error) || lacks_descriptors(error)
}

pub(crate) fn lacks_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub(crate) fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

impl LogError {
    /// Whether nothing is wrong but a [shortage](is_shortage).
    pub fn is_shortage(&self) -> bool {
        matches!(self, Self::Io { source, .. } if is_shortage(source))
    }

    /// For reading what is known to have been written.
    pub(crate) fn unreadable_as_damage(self) -> Self {
        let Self::Io { path, source, .. } = &self else { return self };
        match (source.kind(), Errno::from_io_error(source)) {
            (io::ErrorKind::NotFound, _) => Self::damaged(path, "it is missing"),
            (io::ErrorKind::UnexpectedEof, _) => Self::damaged(path, "it has lost its end"),
            (_, Some(Errno::IO | Errno::BADMSG)) => Self::damaged(path, source),
            _ => self,
        }
    }

    pub(crate) fn damaged(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn io(action: &'static str, path: impl AsRef<Path>, source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::WouldBlock => Self::NotCached,
            _ => Self::Io { action, path: path.as_ref().to_owned(), source },
        }
    }
}

pub(crate) trait Context<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, LogError>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, LogError> {
        self.map_err(|source| LogError::io(action, path, source))
    }
}
