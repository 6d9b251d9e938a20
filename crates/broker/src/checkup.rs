//! What can be learnt of a node's quorum from outside the node.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use moldau_config::{BrokerConfig, Settings};
use moldau_wire::messages::{FindQuorumRequest, FindQuorumResponse};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::cluster_file::ClusterFile;
use crate::control::{ImageMachine, METADATA_DIR};
use crate::link::{Connector, Links};
use crate::login::Dialers;
use crate::{Audience, StartError};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// What a data directory says of its cluster.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Membership {
    /// `None` if the node has never joined one.
    pub cluster_id: Option<String>,
    /// Their addresses, by node id.
    pub voters: BTreeMap<i32, String>,
}

impl Membership {
    /// Replays the metadata, so it fails where a start would. Changes nothing.
    pub fn read(data_dir: &Path, config: &BrokerConfig) -> Result<Self, StartError> {
        let cluster_id = ClusterFile::read(data_dir)?.map(|joined| joined.cluster_id);
        if let Some((stored, wanted)) = cluster_id.clone().zip(config.cluster_id.clone())
            && stored != wanted
        {
            return Err(StartError::OtherCluster { stored, wanted });
        }
        let dir = data_dir.join(METADATA_DIR);
        if !dir.try_exists()? || dir.read_dir()?.next().is_none() {
            return Ok(Self { cluster_id, voters: BTreeMap::new() });
        }
        let known = moldau_quorum::inspect(&dir, config.node_id, &mut ImageMachine::default())?;
        let voters = known.members.into_iter().filter(|it| it.is_voter);
        let voters = voters.map(|it| (it.member.id.node_id, it.member.address)).collect();
        Ok(Self { cluster_id, voters })
    }
}

/// Asks the node at `address` who it is and who leads, as a node with these settings and listeners
/// would. The error's kind is `PermissionDenied` if TLS or the login was refused.
pub async fn find_quorum(
    settings: &Settings,
    listeners: &[(&str, Audience)],
    address: &str,
) -> io::Result<FindQuorumResponse> {
    let dialers = Dialers::new(settings, listeners).map_err(io::Error::other)?;
    let connector = Connector::new(dialers.into(), watch::channel(Default::default()).1);
    let links = Links::keeping(0);
    timeout(ANSWER_TIMEOUT, links.call(&connector, address, &FindQuorumRequest {})).await?
}
