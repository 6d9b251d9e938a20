//! Drives the controller: one decision at a time, committed by the quorum, then shown to requests.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use moldau_config::Settings;
use moldau_controller::{Proposal, Refusal, Reply};
use moldau_metadata::{Image, MetadataRecord, ReplayError};
use moldau_quorum::{OpenError, ProposeError, Quorum, RaftQuorum, StateMachine, VoterId};
use moldau_wire::ErrorCode;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};

use crate::node::Node;
use crate::reconcile::reconcile;

/// The metadata as of an index of its log.
#[derive(Debug, Clone, Default)]
struct Committed {
    index: u64,
    image: Image,
}

struct ImageMachine {
    image: Image,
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

    fn restore(&mut self, snapshot: Bytes) -> Result<(), ReplayError> {
        self.image = Image::from_snapshot(&snapshot)?;
        self.published.send_modify(|committed| committed.image = self.image.clone());
        Ok(())
    }
}

pub(crate) struct Control {
    quorum: RaftQuorum<ImageMachine>,
    runtime: Handle,
    /// Held from a decision until its records are applied, so that the next one sees them.
    turn: Mutex<()>,
    committed: watch::Receiver<Committed>,
    /// The index up to which requests see the metadata.
    visible: watch::Sender<u64>,
}

impl Control {
    /// Must run on the runtime that is to drive the quorum.
    pub(crate) async fn open(data_dir: &Path, id: VoterId) -> Result<Self, OpenError> {
        let (published, committed) = watch::channel(Committed::default());
        let options = moldau_quorum::Options::new(data_dir.join("metadata"), id);
        let machine = ImageMachine { image: Image::default(), published };
        Ok(Self {
            quorum: RaftQuorum::open(options, machine).await?,
            runtime: Handle::current(),
            turn: Mutex::new(()),
            committed,
            visible: watch::Sender::new(0),
        })
    }

    /// The committed metadata, which requests may not see yet.
    pub(crate) fn image(&self) -> Image {
        self.committed.borrow().image.clone()
    }

    /// Commits the records as one, and returns their index.
    pub(crate) async fn commit(&self, records: &[MetadataRecord]) -> Result<u64, Refusal> {
        if records.is_empty() {
            return Ok(self.committed.borrow().index);
        }
        let epoch = self.quorum.leadership().epoch;
        let proposed = self.quorum.propose(epoch, MetadataRecord::encode_batch(records)).await;
        proposed.map_err(|error| {
            let code = match error {
                ProposeError::NotLeader => ErrorCode::NOT_CONTROLLER,
                ProposeError::TooLarge(_) => ErrorCode::POLICY_VIOLATION,
                ProposeError::Stopped(_) => {
                    tracing::error!("{error}; check the disk, then restart");
                    ErrorCode::KAFKA_STORAGE_ERROR
                }
            };
            Refusal::new(code, error)
        })
    }

    /// Waits until requests see all that is committed now.
    pub(crate) async fn caught_up(&self) {
        let index = self.committed.borrow().index;
        _ = self.visible.subscribe().wait_for(|&visible| visible >= index).await;
    }

    pub(crate) async fn close(&self) -> std::io::Result<()> {
        let _turn = self.turn.lock().await;
        self.quorum.close().await
    }
}

/// Applies each committed image to this broker, skipping those that it is too slow for.
pub(crate) async fn follow_metadata(node: Arc<Node>) {
    let mut committed = node.control.committed.clone();
    committed.mark_changed();
    while committed.changed().await.is_ok() {
        let Committed { index, image } = committed.borrow_and_update().clone();
        let target = Arc::clone(&node);
        if tokio::task::spawn_blocking(move || reconcile(&target, image)).await.is_err() {
            return;
        }
        node.control.visible.send_replace(index);
    }
}

/// Puts a question to the controller, and returns its answer and whether that was committed.
/// Requests see the outcome by the time this returns.
pub(crate) async fn decide<R: Send + 'static>(
    node: &Arc<Node>,
    decision: impl FnOnce(&Image, &Settings) -> Proposal<R> + Send + 'static,
) -> (R, Result<(), Refusal>) {
    let own = Arc::clone(node);
    // A task of its own, since a caller that goes away must not give up the turn half-way.
    let task = node.control.runtime.spawn(async move {
        let control = &own.control;
        let turn = control.turn.lock().await;
        let settings = own.view.load().settings.clone();
        let Proposal { records, reply } = decision(&control.image(), &settings);
        let committed = control.commit(&records).await.map(drop);
        drop(turn);
        control.caught_up().await;
        (reply, committed)
    });
    task.await.expect("the control thread outlives its callers, and decisions do not panic")
}

/// [`decide`], for a reply that can itself report a failure to commit.
pub(crate) async fn answer<R: Reply + Send + 'static>(
    node: &Arc<Node>,
    decision: impl FnOnce(&Image, &Settings) -> Proposal<R> + Send + 'static,
) -> R {
    let (mut reply, committed) = decide(node, decision).await;
    if let Err(refusal) = committed {
        reply.retract(&refusal);
    }
    reply
}
