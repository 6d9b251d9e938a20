//! Repairing one damaged partition, which no node has open.

use std::ops::Range;
use std::path::{Path, PathBuf};

use moldau_config::{Settings, TopicConfig};
use moldau_log::disk::OsDisk;
use moldau_log::{LogError, Loss, Storage};
use moldau_quorum::OpenError;
use moldau_replica::Identity;

use crate::clock::now_ms;
use crate::control::{ImageMachine, METADATA_DIR};

const OPEN_FILES: usize = 16;

/// What a repair would do. Making the plan changes nothing.
pub struct Repair {
    /// The other brokers that had all committed records, as far as this node has heard.
    pub other_holders: Vec<i32>,
    /// Whether the node has found the partition damaged.
    pub is_marked: bool,
    plan: moldau_replica::Repair,
    config: TopicConfig,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    #[error(transparent)]
    Metadata(#[from] OpenError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("node {node_id} has no partition {name}; name a directory such as DATA_DIR/orders-0")]
    Unknown { node_id: i32, name: String },
    #[error(
        "the node is running, and has not taken {0} offline; stop the node, and run this again"
    )]
    InUse(String),
}

impl Repair {
    /// Unless `is_running`, the caller keeps nodes out of `data_dir`.
    pub fn plan(
        data_dir: &Path,
        node_id: i32,
        name: &str,
        is_running: bool,
    ) -> Result<Self, RepairError> {
        let mut machine = ImageMachine::default();
        moldau_quorum::inspect(&data_dir.join(METADATA_DIR), node_id, &mut machine)?;
        let find = || {
            let (topic, index) = name.rsplit_once('-')?;
            let (topic, index) = (machine.image.topic(topic)?, index.parse().ok()?);
            let identity = Identity { topic: &topic.name, topic_id: topic.id, index, node_id };
            let state = topic.partition(index).filter(|it| it.replicas.contains(&node_id))?;
            (identity.directory_name() == name).then_some((topic, identity, state))
        };
        let (topic, identity, state) =
            find().ok_or_else(|| RepairError::Unknown { node_id, name: name.to_owned() })?;
        let storage = Storage::new(OsDisk, data_dir.to_owned(), OPEN_FILES);
        let is_marked = storage.is_marked_damaged(name);
        if is_running && !is_marked {
            return Err(RepairError::InUse(name.to_owned()));
        }
        let others = state.replicas.iter().copied().filter(|&id| id != node_id);
        Ok(Self {
            other_holders: others.filter(|&id| state.counts_on(id)).collect(),
            is_marked,
            plan: moldau_replica::Repair::plan(&storage, identity)?,
            config: Settings::default().topic(&topic.configs),
        })
    }

    pub fn losses(&self) -> &[Loss] {
        self.plan.log.losses()
    }

    /// Those of the repaired log.
    pub fn offsets(&self) -> Range<i64> {
        self.plan.log.offsets()
    }

    pub fn has_checkpoint(&self) -> bool {
        self.plan.log.has_checkpoint()
    }

    /// Gives up what is damaged. Returns where the damaged files went.
    pub fn carry_out(self) -> Result<Vec<PathBuf>, RepairError> {
        Ok(self.plan.carry_out(&self.config, now_ms())?)
    }

    /// Has the node copy the partition from another replica in place of that.
    pub fn leave_to_replicas(self) -> Result<(), RepairError> {
        if self.is_marked { Ok(()) } else { Ok(self.plan.log.mark_damaged()?) }
    }
}
