//! Rebuilding a lost quorum from one node's copy of the metadata, while that node is stopped.

use std::path::{Path, PathBuf};

use moldau_metadata::Image;
use moldau_quorum::OpenError;
use moldau_wire::messages::Finding;

use crate::control::{ImageMachine, METADATA_DIR};

/// What a recovery would do. Making the plan changes nothing.
#[derive(Debug)]
pub struct Recovery {
    /// The survivor's metadata ends at this index; whatever came later is lost.
    pub last_index: u64,
    /// The ids of the voters that it knew.
    pub voters: Vec<i32>,
    pub topics: Vec<String>,
    /// What is lost or at risk.
    pub findings: Vec<Finding>,
    image: Image,
    dir: PathBuf,
    node_id: i32,
    address: String,
}

impl Recovery {
    /// The caller keeps other processes out of `data_dir`.
    pub fn plan(data_dir: &Path, node_id: i32) -> Result<Self, OpenError> {
        let (dir, mut machine) = (data_dir.join(METADATA_DIR), ImageMachine::default());
        let survivor = moldau_quorum::inspect(&dir, node_id, &mut machine)?;
        let (image, findings) = moldau_controller::recover(&machine.image, node_id);
        let voters = survivor.members.iter().filter(|it| it.is_voter);
        Ok(Self {
            last_index: survivor.last_index,
            voters: voters.map(|it| it.member.id.node_id).collect(),
            topics: image.topics().map(|topic| topic.name.clone()).collect(),
            address: image.node(node_id).map(|own| own.quorum_address.clone()).unwrap_or_default(),
            findings,
            image,
            dir,
            node_id,
        })
    }

    /// Makes the survivor the only voter.
    pub fn carry_out(self) -> Result<(), OpenError> {
        moldau_quorum::refound(&self.dir, self.node_id, self.address, self.image.snapshot())
            .map(drop)
    }
}
