//! The file in which a node notes the cluster that it has joined, and how its last run ended.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use moldau_config::properties;

use crate::StartError;

const FILE_NAME: &str = "cluster.properties";
const DRAFT_NAME: &str = "cluster.properties.new";

/// The data directory's format version covers this file.
#[derive(Debug)]
pub(crate) struct ClusterFile {
    pub(crate) cluster_id: String,
    /// The last run that ended with everything synced; -1 if none has. A crash leaves this as it
    /// was, and by then the node has a later epoch.
    pub(crate) cleanly_stopped_epoch: i64,
    /// How many partitions had a directory then. One without it opens as an empty log.
    pub(crate) directories: usize,
}

impl ClusterFile {
    /// `None` if the node has never joined a cluster.
    pub(crate) fn read(data_dir: &Path) -> Result<Option<Self>, StartError> {
        let path = data_dir.join(FILE_NAME);
        if !path.try_exists()? {
            return Ok(None);
        }
        let file = properties::read(&path).unwrap_or_default();
        let value = |key| file.iter().rfind(|it| it.key == key).map(|it| it.value.as_str());
        let cluster_id = value("cluster.id").filter(|id| !id.is_empty()).map(str::to_owned);
        let epoch = value("cleanly.stopped.epoch").and_then(|epoch| epoch.parse().ok());
        let directories = value("directories").and_then(|count| count.parse().ok()).unwrap_or(0);
        match cluster_id.zip(epoch) {
            Some((cluster_id, cleanly_stopped_epoch)) => {
                Ok(Some(Self { cluster_id, cleanly_stopped_epoch, directories }))
            }
            None => Err(StartError::Unreadable(path)),
        }
    }

    /// The epoch, unless partitions have lost their files since. The node must then not be
    /// trusted to hold all that is committed.
    pub(crate) fn vouched_epoch(&self, data_dir: &Path) -> io::Result<i64> {
        let missing = self.directories.saturating_sub(count_directories(data_dir)?);
        if missing == 0 {
            return Ok(self.cleanly_stopped_epoch);
        }
        tracing::warn!(
            "{} has {missing} partition directories fewer than at the last clean stop, so this \
             start counts as one after a crash; a partition without one is empty unless another \
             replica has it",
            data_dir.display()
        );
        Ok(-1)
    }

    /// After a crash the file is either the old one or the new one.
    pub(crate) fn write(&self, data_dir: &Path) -> io::Result<()> {
        let Self { cluster_id, cleanly_stopped_epoch, directories } = self;
        let text = format!(
            "# Written by Moldau. Do not edit it.\n\
             cluster.id={cluster_id}\n\
             cleanly.stopped.epoch={cleanly_stopped_epoch}\n\
             directories={directories}\n"
        );
        let draft = data_dir.join(DRAFT_NAME);
        let mut file = File::create(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(draft, data_dir.join(FILE_NAME))?;
        File::open(data_dir)?.sync_all()
    }
}

/// Those that are named like a partition's.
pub(crate) fn count_directories(data_dir: &Path) -> io::Result<usize> {
    fs::read_dir(data_dir)?.try_fold(0, |count, entry| {
        let name = entry?.file_name();
        let index = name.to_str().and_then(|name| name.rsplit_once('-')?.1.parse::<u32>().ok());
        Ok(count + usize::from(index.is_some()))
    })
}
