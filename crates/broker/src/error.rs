use std::io;
use std::path::PathBuf;

use moldau_log::LogError;
use moldau_quorum::{OpenError, ProposeError};

/// Why a node did not start, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error(transparent)]
    Security(#[from] crate::SecurityError),
    #[error(transparent)]
    Metadata(#[from] OpenError),
    #[error("{0}; check the disk, then restart")]
    Quorum(ProposeError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(
        "{} has been part of a cluster, but its metadata is gone; restore the `metadata` \
         directory, name the other controllers in controller.quorum.voters, or start from an empty \
         data directory",
        data_dir.display()
    )]
    MetadataLost { data_dir: PathBuf },
    #[error("{} cannot be read; restore that file from a backup", .0.display())]
    Unreadable(PathBuf),
    #[error(
        "the data directory has cluster.id={stored}, not {wanted}; set cluster.id={stored}, or \
         pass another --data-dir"
    )]
    OtherCluster { stored: String, wanted: String },
    #[error("the controller has refused this node: {0}")]
    Refused(String),
    #[error("another process has registered with node.id={0}; give each node an id of its own")]
    Superseded(i32),
    #[error("node {0} has been decommissioned; its data directory can be deleted")]
    Decommissioned(i32),
    #[error("cannot set up the broker's threads, sockets and files: {0}")]
    System(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StopError {
    #[error("{0} partitions could not be synced; the log above says why")]
    Unsynced(usize),
    #[error("cannot close the metadata log: {0}")]
    Metadata(#[source] io::Error),
}
