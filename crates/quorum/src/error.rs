//! Why opening the log, or writing to it, can fail.

use std::io;
use std::path::{Path, PathBuf};

use crate::{MAX_RECORD_BYTES, VoterId};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use {path}: {cause}; check its permissions and the free space on its disk")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged: {problem}; restore the data directory from a backup")]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{path} has format version {version}, which this release cannot read; \
         run the release that wrote it, or a later one"
    )]
    UnknownVersion { path: PathBuf, version: i16 },
    #[error(
        "{path} belongs to {owner}, but this is node {opener}; \
         set node.id as it was, or use another data directory"
    )]
    WrongOwner { path: PathBuf, owner: VoterId, opener: i32 },
    #[error("cannot start the metadata log: {0}")]
    Failed(String),
}

impl OpenError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// If the lead was lost while the record was in flight, the next leader may still commit it.
    #[error("this node does not lead the metadata quorum; ask the leader")]
    NotLeader,
    #[error(
        "a metadata change of {0} bytes is over the limit of {MAX_RECORD_BYTES}; \
         split it into smaller ones"
    )]
    TooLarge(usize),
    /// The quorum was closed, or its disk or state machine failed. It does not recover.
    #[error("the metadata log has stopped: {0}")]
    Stopped(String),
}
