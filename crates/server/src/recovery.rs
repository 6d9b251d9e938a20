//! Rebuilding a lost quorum in a stopped node's data directory.

use std::ops::Deref;
use std::path::Path;

use crate::StartError;
use crate::data_dir::DataDir;

/// A plan, during whose life no node can start in the directory.
pub struct Recovery {
    plan: moldau_broker::Recovery,
    data_dir: DataDir,
}

impl Recovery {
    /// Changes nothing.
    pub fn plan(data_dir: &Path) -> Result<Self, StartError> {
        let data_dir = DataDir::existing(data_dir)?;
        let plan = moldau_broker::Recovery::plan(data_dir.path(), data_dir.identity().node_id);
        Ok(Self { plan: plan.map_err(moldau_broker::StartError::from)?, data_dir })
    }

    pub fn node_id(&self) -> i32 {
        self.data_dir.identity().node_id
    }

    /// Makes the node the only voter of its cluster.
    pub fn carry_out(self) -> Result<(), StartError> {
        Ok(self.plan.carry_out().map_err(moldau_broker::StartError::from)?)
    }
}

impl Deref for Recovery {
    type Target = moldau_broker::Recovery;

    fn deref(&self) -> &Self::Target {
        &self.plan
    }
}
