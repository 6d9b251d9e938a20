use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use moldau_auth::acl::Policy;
use moldau_config::{Address, Settings};
use moldau_log::Storage;
use moldau_metadata::Image;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::api::FetchSessions;
use crate::audit::Audit;
use crate::cluster_file::ClusterFile;
use crate::control::{Control, IsrChanges};
use crate::coordinator::Coordinators;
use crate::disk::Disk;
use crate::log_limit::LogLimit;
use crate::login::Security;
use crate::metrics::Metrics;
use crate::pool::Pools;
use crate::pressure::Connections;
use crate::quotas::Quotas;
use crate::replication::Throttles;
use crate::view::View;
use crate::worker::Alarm;
use crate::{Event, SchemaGuard, transactions};

/// What all the broker's threads share.
pub(crate) struct Node {
    pub(crate) id: i32,
    /// Set once the node has joined a cluster, in this run or an earlier one.
    pub(crate) joined_cluster: OnceLock<String>,
    /// Set once this run has registered.
    pub(crate) epoch: OnceLock<i64>,
    /// Where to look for a cluster to join.
    pub(crate) bootstrap_controllers: Vec<String>,
    /// The name of the listener that followers fetch from. Empty on a node that is no broker.
    pub(crate) inter_broker_listener: String,
    pub(crate) is_serving: watch::Sender<bool>,
    /// Set once all its replicas have been seen in sync.
    pub(crate) has_caught_up: AtomicBool,
    pub(crate) events: Sender<Event>,
    pub(crate) view: ArcSwap<View>,
    /// Ahead of the view's while that is being made, when replicas already turn clients away.
    pub(crate) newest_image: ArcSwap<Image>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) disk: Disk,
    pub(crate) pools: Pools,
    pub(crate) control: Control,
    pub(crate) isr_changes: Arc<IsrChanges>,
    pub(crate) throttles: Throttles,
    pub(crate) coordinators: Coordinators,
    pub(crate) transaction_peers: transactions::Peers,
    pub(crate) network_runtime: Handle,
    pub(crate) fetch_sessions: FetchSessions,
    /// What is left of the block that the controller gave this broker.
    pub(crate) producer_ids: tokio::sync::Mutex<Range<i64>>,
    pub(crate) housekeeping: Arc<Alarm>,
    pub(crate) cleaning: Arc<Alarm>,
    /// `None` without an authorizer.
    pub(crate) policy: Option<Policy>,
    pub(crate) security: Security,
    pub(crate) schema_guard: Arc<dyn SchemaGuard>,
    pub(crate) connections: Arc<Connections>,
    pub(crate) quotas: Quotas,
    /// For the log's lines about connections.
    pub(crate) complaints: LogLimit,
    pub(crate) audit: Audit,
    pub(crate) metrics: Metrics,
}

impl Node {
    pub(crate) fn cluster_id(&self) -> Option<&str> {
        self.joined_cluster.get().map(String::as_str)
    }

    /// The only cluster that this node may join, if there is one.
    pub(crate) fn expected_cluster_id(&self) -> Option<String> {
        let configured = || self.view.load().settings.broker().cluster_id.clone();
        self.joined_cluster.get().cloned().or_else(configured)
    }

    pub(crate) fn note_registration(&self, cluster_id: String, epoch: i64) -> io::Result<()> {
        if self.cluster_id().is_none() {
            let file = ClusterFile { cluster_id, cleanly_stopped_epoch: -1, directories: 0 };
            self.storage.persevere(|| file.write(self.storage.root()))?;
            _ = self.joined_cluster.set(file.cluster_id);
        }
        _ = self.epoch.set(epoch);
        Ok(())
    }

    /// Where another broker serves this one.
    pub(crate) fn address_of(&self, broker: &moldau_metadata::Node) -> Option<String> {
        let endpoint = broker.endpoint(&self.inter_broker_listener)?;
        Some(Address { host: endpoint.host.clone(), port: endpoint.port }.to_string())
    }

    /// This node's settings with the dynamic ones of `image`.
    pub(crate) fn settings_under(&self, image: &Image) -> Settings {
        let view = self.view.load();
        let dynamic = (image.cluster_configs(), image.broker_configs(self.id));
        if dynamic == (view.image.cluster_configs(), view.image.broker_configs(self.id)) {
            return view.settings.clone();
        }
        view.settings.with_dynamic(dynamic.0, dynamic.1)
    }
}
