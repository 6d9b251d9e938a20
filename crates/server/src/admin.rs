//! The admin port: where it listens, and its life beside the broker's.

mod access;
mod alone;
mod routes;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use moldau_broker::NodeHandle;
use moldau_config::{Endpoint, Settings};
use moldau_service::{Answers, Limits, ListenError, Listener, Server, Service};
use tracing::warn;

use access::NodeAccess;
pub(crate) use alone::without_a_broker;
pub use routes::LogLevel;

use crate::listeners::default_endpoint;

pub(crate) const NAME: &str = "admin";
const DEFAULT_PORT: u16 = 9644;
const MAX_BODY_BYTES: usize = 4096;

/// Why the admin port could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    #[error(
        "the admin port {0}; choose another with --set admin.listeners=http://HOST:PORT, or none \
         with --set admin.listeners="
    )]
    Bind(ListenError),
    #[error("the admin port {0}")]
    Tls(ListenError),
    #[error("cannot start the admin port: {0}")]
    Start(#[from] io::Error),
}

/// Dropping it waits for the requests under way.
pub(crate) struct AdminPort {
    _server: Server,
    node: NodeAccess,
}

/// Those of the settings, or else the default one.
pub(crate) fn endpoints(settings: &Settings, host: Option<&str>) -> Vec<Endpoint> {
    settings
        .admin()
        .admin_listeners
        .clone()
        .unwrap_or_else(|| vec![default_endpoint(host, DEFAULT_PORT)])
}

/// Several nodes on one host start from their Kafka configs as they are, and one gets the port.
pub(crate) fn may_be_busy(settings: &Settings) -> bool {
    settings.admin().admin_listeners.is_none()
        && settings.static_values().contains_key("process.roles")
}

pub(crate) fn asks_for_login(settings: &Settings) -> bool {
    let config = settings.broker();
    let has_sasl = |Endpoint { name, .. }: &Endpoint| {
        config.listener_security_protocol_map.protocol_of(name).is_some_and(|it| it.has_sasl())
    };
    let mut listeners = config.listeners.iter().chain(&config.advertised_listeners);
    settings.admin().admin_login_required.unwrap_or_else(|| listeners.any(has_sasl))
}

/// Only a node that has its process to itself takes the default port.
pub(crate) fn bind_if_wanted(
    settings: &Settings,
    host: Option<&str>,
    is_process: bool,
) -> Result<Vec<Listener>, AdminError> {
    if !is_process && settings.admin().admin_listeners.is_none() {
        return Ok(Vec::new());
    }
    let security = settings.security(NAME, None);
    let mut listeners = Vec::new();
    for endpoint in endpoints(settings, host) {
        match Listener::bind(&endpoint, &security) {
            Ok(listener) => listeners.push(listener),
            Err(ListenError::Bind(address, cause))
                if cause.kind() == ErrorKind::AddrInUse && may_be_busy(settings) =>
            {
                warn!(
                    "this node has no admin port, because {address} is in use; choose another \
                     with admin.listeners=http://HOST:PORT"
                );
            }
            Err(error @ ListenError::Tls(..)) => return Err(AdminError::Tls(error)),
            Err(error) => return Err(AdminError::Bind(error)),
        }
    }
    Ok(listeners)
}

impl AdminPort {
    pub(crate) fn start(
        listeners: Vec<Listener>,
        settings: &Settings,
        node: NodeHandle,
        answers: Vec<Answers>,
        log_level: Option<Arc<dyn LogLevel>>,
    ) -> Result<Self, AdminError> {
        let node = NodeAccess::new(node, asks_for_login(settings));
        let delay_ms = settings.access().connection_failed_authentication_delay_ms;
        let mut limits = Limits::default();
        limits.body_bytes = MAX_BODY_BYTES;
        limits.failed_login_delay = Duration::from_millis(delay_ms as u64);
        let (probed, guarded) = (node.clone(), node.clone());
        let service = Service::new(NAME, node.clone(), limits)
            .open_routes(move || routes::probes(&probed))
            .routes(move || routes::guarded(&guarded, answers, log_level));
        Ok(Self { _server: service.start(listeners)?, node })
    }

    /// From now on it says that the node is stopping, and no longer touches the broker.
    pub(crate) fn let_go_of_the_broker(&self) {
        self.node.let_go();
    }
}
