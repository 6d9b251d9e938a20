//! Starting and stopping the broker's threads, in the order in which they depend on each other.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use moldau_config::Settings;
use moldau_log::Storage;
use moldau_log::disk::OsDisk;
use moldau_metadata::Image;
use moldau_wire::Uuid;
use moldau_wire::messages::NamedAddress;
use rustix::process::{Resource, getrlimit};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::cluster_file::{ClusterFile, count_directories};
use crate::control::{self, Control, Profile};
use crate::disk::{outage, scrubber, space};
use crate::log_limit::LogLimit;
use crate::login::Security;
use crate::network::{Audience, Listener, Network};
use crate::node::Node;
use crate::pool::{PoolThreads, Pools};
use crate::pressure::Connections;
use crate::view::View;
use crate::worker::{RuntimeThread, Worker};
use crate::{
    NodeHandle, SchemaGuard, StartError, StopError, access, cleaner, coordinator, housekeeping,
};

#[derive(Debug)]
pub struct Options {
    pub settings: Settings,
    /// Exists, and the caller keeps other processes out of it.
    pub data_dir: PathBuf,
    pub directory_id: Uuid,
    pub listeners: Vec<Listener>,
    /// `HOST:PORT` of the listener at which other nodes reach this one for the quorum.
    pub quorum_address: String,
    /// Controllers, other than this node, through which to join a cluster.
    pub bootstrap_controllers: Vec<String>,
    pub events: Sender<Event>,
    pub schema_guard: Arc<dyn SchemaGuard>,
}

#[derive(Debug)]
pub enum Event {
    /// The node has joined its cluster, and serves requests.
    Ready,
    /// The node has no part in its cluster, and should be stopped.
    Ended(StartError),
}

/// A running node. Dropping it without [`stop`](Self::stop) ends it as a crash would.
pub struct Broker {
    // Dropped in this order: each may still hand work to those below it.
    network: Network,
    workers: Vec<Worker>,
    membership: JoinHandle<()>,
    control_thread: RuntimeThread,
    _pool_threads: PoolThreads,
    node: Arc<Node>,
}

impl Broker {
    /// Starts the threads, and does not wait for the cluster: an [`Event`] tells how joining went.
    pub fn start(options: Options) -> Result<Self, StartError> {
        let Options { settings, data_dir, listeners, .. } = options;
        let config = settings.broker().clone();
        let joined = ClusterFile::read(&data_dir)?;
        if let (Some(joined), Some(wanted)) = (&joined, &config.cluster_id)
            && joined.cluster_id != *wanted
        {
            let (stored, wanted) = (joined.cluster_id.clone(), wanted.clone());
            return Err(StartError::OtherCluster { stored, wanted });
        }
        let for_clients = listeners.iter().filter(|it| it.audience != Audience::Quorum);
        let profile = Profile {
            directory_id: options.directory_id,
            listeners: for_clients.map(advertised).collect(),
            quorum_address: options.quorum_address,
            cleanly_stopped_epoch: joined
                .as_ref()
                .map_or(Ok(-1), |it| it.vouched_epoch(&data_dir))?,
        };
        let inter_broker = listeners.iter().find(|it| it.audience == Audience::ClientsAndNodes);

        let named = Vec::from_iter(listeners.iter().map(|it| (it.name.as_str(), it.audience)));
        let security = Security::new(&settings, &named)?;
        let dialers = Arc::clone(&security.dialers);

        let (pools, pool_threads) = Pools::new(std::thread::available_parallelism()?.get())?;
        let control_thread = RuntimeThread::start("control")?;
        let storage = Storage::new(OsDisk, data_dir.clone(), max_open_log_files());
        space::take_up_reserve(&storage, &config);
        let relief = Arc::new(space::StorageRelief(Arc::clone(&storage)));
        let network_runtime = Network::runtime(config.num_network_threads as usize)?;
        let node = Arc::new(Node {
            id: config.node_id,
            joined_cluster: joined.map_or_else(OnceLock::new, |it| it.cluster_id.into()),
            epoch: OnceLock::new(),
            bootstrap_controllers: options.bootstrap_controllers,
            inter_broker_listener: inter_broker.map(|it| it.name.clone()).unwrap_or_default(),
            is_serving: watch::Sender::new(false),
            has_caught_up: false.into(),
            events: options.events,
            policy: access::policy(settings.access(), &security),
            security,
            schema_guard: options.schema_guard,
            connections: Connections::new(settings.limits(), max_client_sockets()).into(),
            quotas: Default::default(),
            complaints: LogLimit::new(20, 1000),
            audit: Default::default(),
            metrics: Default::default(),
            newest_image: ArcSwap::default(),
            view: ArcSwap::from_pointee(View::new(Image::default(), settings, &[])),
            storage,
            disk: Default::default(),
            pools,
            control: control_thread.complete(async move {
                Control::open(&data_dir, &config, dialers, relief).await
            })?,
            isr_changes: Arc::default(),
            throttles: Default::default(),
            coordinators: Default::default(),
            transaction_peers: Default::default(),
            network_runtime: network_runtime.handle().clone(),
            fetch_sessions: Default::default(),
            producer_ids: Default::default(),
            housekeeping: Arc::default(),
            cleaning: Arc::default(),
        });

        let workers = vec![
            housekeeping::start(&node)?,
            cleaner::start(&node)?,
            coordinator::start(&node)?,
            scrubber::start(&node)?,
            space::start(&node)?,
        ];
        let network = Network::start(&node, network_runtime, listeners, control_thread.handle())?;
        let own = Arc::clone(&node);
        let membership = control_thread.handle().spawn(async move {
            let reason = control::take_part(Arc::clone(&own), profile).await;
            own.is_serving.send_replace(false);
            _ = own.events.send(Event::Ended(reason));
        });
        Ok(Self { network, workers, membership, control_thread, _pool_threads: pool_threads, node })
    }

    pub fn handle(&self) -> NodeHandle {
        NodeHandle(Arc::clone(&self.node))
    }

    /// Hands its partitions over, answers the requests under way, then syncs everything. Blocks.
    pub fn stop(mut self) -> Result<(), StopError> {
        let node = Arc::clone(&self.node);
        if *node.is_serving.borrow() {
            self.control_thread.complete(async move { control::hand_over(&node).await });
        }
        self.network.drain();
        self.membership.abort();
        self.workers.clear();
        let node = Arc::clone(&self.node);
        self.control_thread.complete(async move {
            let closed = node.control.quorum.close().await;
            match checkpoint_all(&node).await {
                0 => note_clean_stop(&node).and(closed).map_err(StopError::Metadata),
                unsynced => Err(StopError::Unsynced(unsynced)),
            }
        })
    }
}

fn advertised(listener: &Listener) -> NamedAddress {
    let (name, host) = (listener.name.clone(), listener.advertised_host.clone());
    NamedAddress { name, host, port: listener.advertised_port }
}

/// Half of what the process may open; the rest is for connections.
fn max_open_log_files() -> usize {
    const MOST: u64 = 50_000;
    getrlimit(Resource::Nofile).current.map_or(MOST, |limit| MOST.min(limit / 2)) as usize
}

/// The rest, less what other nodes, syncs and the admin port need.
fn max_client_sockets() -> usize {
    let limit = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
    let rest = limit - max_open_log_files();
    rest - (rest / 4).min(1024)
}

/// Returns how many partitions failed.
async fn checkpoint_all(node: &Node) -> usize {
    let jobs: Vec<_> = (node.view.load().partitions())
        .filter(|partition| !outage::is_on_record(partition))
        .filter(|partition| {
            partition.inspect(|replica| replica.log().has_changed_since_checkpoint()) != Ok(false)
        })
        .cloned()
        .map(|partition| node.pools.syncs.run(move || partition.checkpoint()))
        .collect();
    let has_failed =
        |outcome: &&Result<(), _>| **outcome == Err(moldau_wire::ErrorCode::KAFKA_STORAGE_ERROR);
    join_all(jobs).await.iter().filter(has_failed).count()
}

fn note_clean_stop(node: &Node) -> std::io::Result<()> {
    let Some((cluster_id, &epoch)) = node.cluster_id().zip(node.epoch.get()) else { return Ok(()) };
    let directories = count_directories(node.storage.root())?;
    let file = ClusterFile {
        cluster_id: cluster_id.to_owned(),
        cleanly_stopped_epoch: epoch,
        directories,
    };
    node.storage.persevere(|| file.write(node.storage.root()))
}
