//! Starting and stopping the broker's threads, in the order in which they depend on each other.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use moldau_config::Settings;
use moldau_controller::{Registration, register_broker};
use moldau_log::Storage;
use moldau_log::disk::OsDisk;
use moldau_metadata::{Endpoint, Image};
use moldau_quorum::VoterId;
use moldau_wire::Uuid;
use rustix::process::{Resource, getrlimit};

use crate::control::{Control, follow_metadata};
use crate::network::Network;
use crate::node::Node;
use crate::partition::new_waiter_id;
use crate::pool::{PoolThreads, Pools};
use crate::view::View;
use crate::worker::{RuntimeThread, Worker};
use crate::{StartError, StopError, cleaner, coordinator, housekeeping, reconcile};

#[derive(Debug)]
pub struct Listener {
    pub name: String,
    pub socket: TcpListener,
    pub advertised_host: String,
    pub advertised_port: u16,
}

#[derive(Debug)]
pub struct Options {
    pub settings: Settings,
    /// Exists, and the caller keeps other processes out of it.
    pub data_dir: PathBuf,
    pub cluster_id: String,
    pub directory_id: Uuid,
    pub listeners: Vec<Listener>,
}

/// A running broker. Dropping it without [`stop`](Self::stop) ends it as a crash would.
pub struct Broker {
    // Dropped in this order: each may still hand work to those below it.
    network: Network,
    workers: Vec<Worker>,
    control_thread: RuntimeThread,
    _pool_threads: PoolThreads,
    node: Arc<Node>,
}

impl Broker {
    /// Recovers the data directory, and returns once requests are served. Blocks.
    pub fn start(options: Options) -> Result<Self, StartError> {
        let Options { settings, data_dir, cluster_id, directory_id, listeners } = options;
        let config = settings.broker().clone();
        let (pools, pool_threads) = Pools::new(std::thread::available_parallelism()?.get())?;
        let control_thread = RuntimeThread::start("control")?;

        let voter = VoterId { node_id: config.node_id, directory_id };
        let storage = Storage::new(OsDisk, data_dir.clone(), max_open_log_files());
        let control =
            control_thread.complete(async move { Control::open(&data_dir, voter).await })?;
        let node = Arc::new(Node {
            id: config.node_id,
            cluster_id,
            view: ArcSwap::from_pointee(View::new(Image::default(), settings, &[])),
            storage,
            pools,
            control,
            groups: coordinator::Coordinator::default(),
            fetch_sessions: Default::default(),
            producer_ids: Default::default(),
            housekeeping: Arc::default(),
            cleaning: Arc::default(),
        });
        check_partitions_against_metadata(&node)?;

        let registration = Registration {
            id: node.id,
            directory_id,
            rack: config.broker_rack.clone(),
            endpoints: listeners.iter().map(Listener::endpoint).collect(),
        };
        control_thread.complete(join_cluster(Arc::clone(&node), registration))?;

        let workers =
            vec![housekeeping::start(&node)?, cleaner::start(&node)?, coordinator::start(&node)?];
        let network = Network::start(&node, config.num_network_threads as usize, listeners)?;
        Ok(Self { network, workers, control_thread, _pool_threads: pool_threads, node })
    }

    /// Answers the requests that are under way, then syncs everything. Blocks.
    pub fn stop(mut self) -> Result<(), StopError> {
        self.network.drain();
        self.workers.clear();
        let node = Arc::clone(&self.node);
        self.control_thread.complete(async move {
            node.control.caught_up().await;
            let unsynced = checkpoint_all(&node).await;
            node.control.close().await.map_err(StopError::Metadata)?;
            if unsynced > 0 { Err(StopError::Unsynced(unsynced)) } else { Ok(()) }
        })
    }
}

impl Listener {
    fn endpoint(&self) -> Endpoint {
        let (listener, host) = (self.name.clone(), self.advertised_host.clone());
        Endpoint { listener, host, port: self.advertised_port }
    }
}

/// Half of what the process may open; the rest is for connections.
fn max_open_log_files() -> usize {
    const MOST: u64 = 50_000;
    getrlimit(Resource::Nofile).current.map_or(MOST, |limit| MOST.min(limit / 2)) as usize
}

/// A partition that the metadata does not know was deleted, unless the metadata itself is lost.
fn check_partitions_against_metadata(node: &Node) -> Result<(), StartError> {
    let image = node.control.image();
    if image.broker(node.id).is_none()
        && let Some((partition, _)) = node.storage.unknown_partitions(|_| false)?.pop()
    {
        return Err(StartError::MetadataLost { data_dir: node.storage.root().into(), partition });
    }
    Ok(reconcile::discard_deleted(node, &image)?)
}

async fn join_cluster(node: Arc<Node>, registration: Registration) -> Result<(), StartError> {
    let refused = |refusal: moldau_controller::Refusal| StartError::Registration(refusal.message);
    let proposal = register_broker(&node.control.image(), registration).map_err(refused)?;
    node.control.commit(&proposal.records).await.map_err(refused)?;
    tokio::spawn(follow_metadata(Arc::clone(&node)));
    node.control.caught_up().await;

    // Readers must not see the high watermark lower than it was before a crash.
    let waiter = new_waiter_id();
    let partitions: Vec<_> = node.view.load().partitions().cloned().collect();
    for partition in partitions {
        _ = partition.settled(waiter).await;
    }
    Ok(())
}

/// Returns how many partitions failed.
async fn checkpoint_all(node: &Node) -> usize {
    let jobs: Vec<_> = (node.view.load().partitions())
        .filter(|partition| {
            partition.read(-1, |replica| replica.log().has_changed_since_checkpoint()) != Ok(false)
        })
        .cloned()
        .map(|partition| node.pools.syncs.run(move || partition.checkpoint()))
        .collect();
    join_all(jobs).await.iter().filter(|outcome| outcome.is_err()).count()
}
