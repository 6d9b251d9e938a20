use std::io;
use std::path::PathBuf;

use moldau_log::LogError;
use moldau_quorum::OpenError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error(transparent)]
    Metadata(#[from] OpenError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(
        "{} holds partitions such as {partition}, but its metadata is gone; \
         restore the `metadata` directory, or start from an empty data directory",
        data_dir.display()
    )]
    MetadataLost { data_dir: PathBuf, partition: String },
    #[error("cannot register this broker: {0}")]
    Registration(String),
    #[error("cannot set up the broker's threads and sockets: {0}")]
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
