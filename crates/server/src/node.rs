//! Starts and stops a node.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use moldau_broker::{Broker, Event, StopError};
use moldau_config::{BrokerConfig, ConfigError, Endpoint, Settings};
use tracing::{info, warn};

use crate::admin::{self, AdminError, AdminPort, LogLevel};
use crate::data_dir::DataDir;
use crate::schema_guard::RegistryGuard;
use crate::services::{self, Bound, Brokers, Choice, Running, ServiceError, ServiceKind};
use crate::{DataDirError, ListenError, Listening, TopologyError, listeners, topology};

/// What a node is started with.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    pub settings: Settings,
    pub storage: Storage,
    /// Where listeners without a setting of their own bind. The default is 127.0.0.1.
    pub host: Option<String>,
    /// Those beside the broker. With `None`, a node that has its process to itself runs all, or none
    /// if `process.roles` is set; any other runs those whose listeners are set.
    pub services: Option<Vec<ServiceKind>>,
    /// Where the settings have come from, which connectors must not read.
    pub settings_file: Option<PathBuf>,
    /// Sources and sinks of your own, beside the built-in ones.
    #[cfg(feature = "connect")]
    pub connectors: Vec<moldau_connect::Plugin>,
    /// SQL functions of your own, beside the built-in ones. Every node needs the same.
    #[cfg(feature = "sql")]
    pub functions: Vec<moldau_sql::Function>,
}

/// Where a node keeps its data.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Storage {
    /// In the directory that `log.dirs` names.
    #[default]
    Configured,
    Directory(PathBuf),
    /// In a temporary directory that goes when the node stops. Replies wait for no sync.
    Ephemeral,
}

/// Why a node did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Topology(#[from] TopologyError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Admin(#[from] AdminError),
    #[error("`log.dirs` names {0} directories, but Moldau uses exactly one; name only that one")]
    DirectoryCount(usize),
    #[error(transparent)]
    DataDir(#[from] DataDirError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Broker(#[from] moldau_broker::StartError),
}

/// A running node. End it with [`Node::stop`].
#[must_use]
pub struct Node {
    /// These two come first, because they need the broker until they have ended.
    services: Running,
    admin: Option<AdminPort>,
    admin_urls: Vec<String>,
    broker: Broker,
    listening: Vec<Listening>,
    /// Last, so that the directory stays locked for as long as the broker exists.
    data_dir: DataDir,
}

impl Node {
    /// Blocks until the node serves requests, which in a cluster takes a majority of its voters.
    pub fn start(options: &Options) -> Result<Self, StartError> {
        let (events, first) = mpsc::channel();
        let node = Self::launch(options, events)?;
        match first.recv().expect("the node holds the sender") {
            Event::Ready => Ok(node),
            Event::Ended(error) => Err(error.into()),
        }
    }

    /// Starts the node without waiting for its cluster. `events` hears when it is ready, and if it
    /// ends by itself. It has an admin port only if `admin.listeners` is set.
    pub fn launch(options: &Options, events: Sender<Event>) -> Result<Self, StartError> {
        Self::assemble(options, events, None)
    }

    /// Like [`launch`](Self::launch), for a node that has its process to itself. It takes the default
    /// admin port, at which the process's `log_level` can be changed.
    #[doc(hidden)]
    pub fn launch_as_process(
        options: &Options,
        events: Sender<Event>,
        log_level: Arc<dyn LogLevel>,
    ) -> Result<Self, StartError> {
        Self::assemble(options, events, Some(log_level))
    }

    fn assemble(
        options: &Options,
        events: Sender<Event>,
        log_level: Option<Arc<dyn LogLevel>>,
    ) -> Result<Self, StartError> {
        let config = options.settings.broker();
        topology::check_roles(config)?;
        // Binding comes first, so that a busy port leaves no new directory behind.
        let (listening, sockets): (Vec<_>, Vec<_>) =
            listeners::bind_all(&options.settings, options.host.as_deref())?.into_iter().unzip();
        let host = options.host.as_deref();
        let admin_listeners = admin::bind_if_wanted(&options.settings, host, log_level.is_some())?;
        let services = Bound::new(
            &choose(options, &listening, log_level.is_some())?,
            &options.settings,
            host,
        )?;
        let admin_urls = Vec::from_iter(admin_listeners.iter().map(moldau_service::Listener::url));
        let data_dir = open_data_dir(&options.storage, config)?;
        let mut settings = settings_in_force(options, &listening, &admin_urls, data_dir.path())?;
        if !services.is_empty() {
            settings = services::with_own_login(settings, &listening)?;
        }
        let brokers = Brokers::Own(&settings, &listening);
        let registry = services.registry(&settings, brokers.own_login())?;

        let listeners = listening.iter().zip(sockets).map(|(listening, socket)| {
            let Endpoint { name, address } = listening.advertised.clone();
            let (advertised_host, advertised_port) = (address.host, address.port);
            moldau_broker::Listener {
                name,
                audience: listening.audience,
                socket,
                advertised_host,
                advertised_port,
            }
        });
        let broker = Broker::start(moldau_broker::Options {
            settings: settings.clone(),
            data_dir: data_dir.path().to_owned(),
            directory_id: data_dir.identity().directory_id,
            listeners: listeners.collect(),
            quorum_address: topology::quorum_address(config, &listening),
            bootstrap_controllers: topology::bootstrap_controllers(config),
            events,
            schema_guard: Arc::new(RegistryGuard::new(registry.clone())),
        })?;
        let topics = moldau_service::TopicHint::new(broker.handle().topic_finder());
        let services = services.start(options, &brokers, registry.as_ref(), &topics)?;
        let admin = (!admin_listeners.is_empty()).then(|| {
            AdminPort::start(
                admin_listeners,
                &options.settings,
                broker.handle(),
                services.answers.clone(),
                log_level,
            )
        });
        Ok(Self { services, admin: admin.transpose()?, admin_urls, broker, listening, data_dir })
    }

    /// There is at least one, and those for clients come first.
    pub fn listening(&self) -> &[Listening] {
        &self.listening
    }

    /// Such as `http://127.0.0.1:9644`, with the real port.
    pub fn admin_urls(&self) -> &[String] {
        &self.admin_urls
    }

    /// With the real ports.
    pub fn service_urls(&self) -> &[(ServiceKind, String)] {
        &self.services.urls
    }

    /// The absolute path of the data directory.
    pub fn data_dir(&self) -> &Path {
        self.data_dir.path()
    }

    /// Blocks until the requests under way are answered and every log is synced.
    pub fn stop(self) -> Result<(), StopError> {
        if let Some(admin) = &self.admin {
            admin.let_go_of_the_broker();
        }
        drop(self.services);
        self.broker.stop()
    }
}

fn choose<'a>(
    options: &'a Options,
    listening: &[Listening],
    is_process: bool,
) -> Result<Choice<'a>, ServiceError> {
    let Options { settings, services, .. } = options;
    let is_unguarded = services::needs_certificates(settings, listening);
    Ok(match services.as_deref() {
        Some([_, ..]) if !listening[0].serves_clients() => return Err(ServiceError::NoBroker),
        Some(named) => {
            if is_unguarded && !named.is_empty() {
                warn!(
                    "no listener has SASL, so whoever can call a service acts with this node's certificate"
                );
            }
            Choice::Named(named)
        }
        None if !listening[0].serves_clients() => Choice::Named(&[]),
        None if !is_process => Choice::Configured,
        None if settings.static_values().contains_key("process.roles") => Choice::Named(&[]),
        None if is_unguarded => {
            info!(
                "only the broker runs, because a service could not tell its callers apart without a SASL listener; --services overrules that"
            );
            Choice::Named(&[])
        }
        None => Choice::All,
    })
}

fn open_data_dir(storage: &Storage, config: &BrokerConfig) -> Result<DataDir, StartError> {
    Ok(match data_dir_path(storage, config)? {
        Some(path) => DataDir::open(path, config)?,
        None => DataDir::temporary(config)?,
    })
}

/// `None` for a temporary one.
pub(crate) fn data_dir_path<'a>(
    storage: &'a Storage,
    config: &'a BrokerConfig,
) -> Result<Option<&'a Path>, StartError> {
    match (storage, config.log_dirs.as_slice()) {
        (Storage::Ephemeral, _) => Ok(None),
        (Storage::Directory(path), _) | (Storage::Configured, [path]) => Ok(Some(path)),
        (Storage::Configured, paths) => Err(StartError::DirectoryCount(paths.len())),
    }
}

/// Adds what the options and the system decided, so that DescribeConfigs tells the truth.
fn settings_in_force(
    options: &Options,
    listening: &[Listening],
    admin_urls: &[String],
    data_dir: &Path,
) -> Result<Settings, ConfigError> {
    let list = |endpoint: fn(&Listening) -> &Endpoint| {
        listening.iter().map(|each| endpoint(each).to_string()).collect::<Vec<_>>().join(",")
    };
    let mut values = options.settings.static_values().clone();
    values.insert("listeners".into(), list(|each| &each.bound));
    values.insert("advertised.listeners".into(), list(|each| &each.advertised));
    values.insert("admin.listeners".into(), admin_urls.join(","));
    values.insert("log.dirs".into(), data_dir.display().to_string());
    if matches!(options.storage, Storage::Ephemeral) {
        values.entry("log.flush.policy".into()).or_insert("background".into());
    }
    Settings::new(&values)
}
