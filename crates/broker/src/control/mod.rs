//! This node's part in running the cluster, all of it on the `control` thread.
//!
//! Every node follows the metadata log (here), joins the cluster and stays in it (`member`), and
//! puts requests to the active controller (`ask`). The node that leads the quorum is that
//! controller (`office`, `questions`).

mod ask;
mod discovery;
mod isr;
mod member;
mod office;
mod questions;
mod transport;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use moldau_config::BrokerConfig;
use moldau_metadata::{Image, ReplayError};
use moldau_quorum::{Member, OpenError, Quorum, RaftQuorum, Relief, StateMachine};
use tokio::runtime::Handle;
use tokio::sync::watch;

pub(crate) use self::ask::{ask, ask_at};
pub(crate) use self::discovery::describe_self;
pub(crate) use self::isr::IsrChanges;
pub(crate) use self::member::{Profile, hand_over, take_part};
use self::office::Office;
pub(crate) use self::questions::answer;
use self::transport::Peers;
use crate::link::Connector;
use crate::login::Dialers;

pub(crate) const METADATA_DIR: &str = "metadata";

/// The metadata as of an index of its log.
#[derive(Debug, Clone, Default)]
pub(crate) struct Committed {
    pub(crate) index: u64,
    pub(crate) image: Image,
}

#[derive(Default)]
pub(crate) struct ImageMachine {
    pub(crate) image: Image,
    published: watch::Sender<Committed>,
}

impl StateMachine for ImageMachine {
    type Error = ReplayError;

    fn apply(&mut self, index: u64, record: Bytes) -> Result<(), ReplayError> {
        self.image.replay_batch(&record)?;
        self.published.send_replace(Committed { index, image: self.image.clone() });
        Ok(())
    }

    fn snapshot(&self) -> Bytes {
        self.image.snapshot()
    }

    fn restore(&mut self, index: u64, snapshot: Bytes) -> Result<(), ReplayError> {
        self.image = Image::from_snapshot(&snapshot)?;
        self.published.send_replace(Committed { index, image: self.image.clone() });
        Ok(())
    }
}

pub(crate) struct Control {
    pub(crate) quorum: RaftQuorum<ImageMachine>,
    runtime: Handle,
    peers: Arc<Peers>,
    office: Office,
    committed: watch::Receiver<Committed>,
    /// The index up to which requests see the metadata.
    visible: watch::Sender<u64>,
    is_stopping: watch::Sender<bool>,
}

impl Control {
    /// Must run on the runtime that is to drive the quorum.
    pub(crate) async fn open(
        data_dir: &Path,
        config: &BrokerConfig,
        dialers: Arc<Dialers>,
        relief: Arc<dyn Relief>,
    ) -> Result<Self, OpenError> {
        let machine = ImageMachine::default();
        let committed = machine.published.subscribe();
        let mut options = moldau_quorum::Options::new(data_dir.join(METADATA_DIR), config.node_id);
        options.relief = Some(relief);
        let peers = Arc::new(Peers::new(config, Connector::new(dialers, committed.clone())));
        Ok(Self {
            quorum: RaftQuorum::open(options, machine, peers.clone()).await?,
            runtime: Handle::current(),
            peers,
            office: Office::default(),
            committed,
            visible: watch::Sender::new(0),
            is_stopping: watch::Sender::new(false),
        })
    }

    pub(crate) fn connector(&self) -> &Connector {
        &self.peers.connector
    }

    /// The committed metadata, which requests may not see yet.
    fn committed(&self) -> Committed {
        self.committed.borrow().clone()
    }

    /// Changes whenever a new view has been published.
    pub(crate) fn views(&self) -> watch::Receiver<u64> {
        self.visible.subscribe()
    }

    /// Where the node that leads the quorum takes requests, as far as this one knows.
    fn leader_addresses(&self) -> Vec<String> {
        let (leader, members) = (self.quorum.leadership().leader, self.quorum.status().members);
        let found = members.iter().find(|it| it.is_voter && Some(it.member.id.node_id) == leader);
        found.map_or_else(Vec::new, |it| self.addresses_of(&it.member))
    }

    fn addresses_of(&self, member: &Member) -> Vec<String> {
        self.peers.addresses_of(member.id.node_id, &member.address)
    }
}
