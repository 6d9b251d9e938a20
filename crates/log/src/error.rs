use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Nothing was lost, and the operation may be tried again.
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// What is on the disk is now unknown, so the log must not be used until it is opened again.
    #[error("cannot make {path} durable: {source}; check the disk, then reboot the machine")]
    Failed { path: PathBuf, source: io::Error },
    #[error(
        "{path} is damaged: {problem}; restore the partition's directory from a backup, \
         or delete the topic"
    )]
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

impl LogError {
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
