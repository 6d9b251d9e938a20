//! The services that run beside the broker, or without one: which, where, and their start.

mod alone;
mod brokers;
#[cfg(feature = "connect")]
mod connect;
#[cfg(feature = "sql")]
mod sql;

use std::fmt;
use std::io::{self, ErrorKind};
use std::str::FromStr;

use moldau_config::{Endpoint, Settings};
use moldau_formats::registry::{Registry, RegistryConfig};
use moldau_service::{Answers, BrokerLogin, ListenError, Listener, Server, Service, TopicHint};
use tracing::warn;

pub use self::alone::Alone;
pub(crate) use self::brokers::{Brokers, needs_certificates, with_own_login};
use crate::Options;
use crate::listeners::{default_endpoint, is_wildcard};

/// A service other than the broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ServiceKind {
    Registry,
    Rest,
    Connect,
    Sql,
    Console,
}

/// Why a service did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServiceError {
    #[error(
        "the {title} {1}; choose another with --set {0}.listeners=http://HOST:PORT, or leave it out of \
         --services",
        title = .0.title()
    )]
    Listen(ServiceKind, ListenError),
    #[error("the {title}'s client: {1}; see `{0}.client.*`", title = .0.title())]
    Client(ServiceKind, moldau_client::Error),
    #[error("the settings of the {title}: {1}", title = .0.title())]
    Settings(ServiceKind, String),
    #[error("`schema.registry.url`: {0}")]
    RegistryUrl(moldau_formats::Error),
    #[error("this Moldau was built without the feature `{0}`; leave that out of --services")]
    NotBuilt(ServiceKind),
    #[error("a node that is only a controller runs no services; leave them out of --services")]
    NoBroker,
    #[error("cannot start a service: {0}")]
    Start(#[from] io::Error),
}

impl ServiceKind {
    pub const ALL: &[Self] = &[Self::Registry, Self::Rest, Self::Connect, Self::Sql, Self::Console];

    /// In `--services`, and the first word of its settings.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn title(self) -> &'static str {
        self.facts().1
    }

    /// With its default port, and whether it is built in.
    fn facts(self) -> (&'static str, &'static str, u16, bool) {
        match self {
            Self::Registry => ("registry", "Schema Registry", 8081, cfg!(feature = "registry")),
            Self::Rest => ("rest", "REST Proxy", 8082, cfg!(feature = "rest")),
            Self::Connect => ("connect", "Connect API", 8083, cfg!(feature = "connect")),
            Self::Sql => ("sql", "SQL service", 8088, cfg!(feature = "sql")),
            Self::Console => ("console", "console", 9021, cfg!(feature = "console")),
        }
    }

    fn listeners(self, settings: &Settings) -> Option<&Vec<Endpoint>> {
        match self {
            Self::Registry => settings.services().registry_listeners.as_ref(),
            Self::Rest => settings.services().rest_listeners.as_ref(),
            Self::Connect => settings.connect().listeners.as_ref(),
            Self::Sql => settings.sql().listeners.as_ref(),
            Self::Console => settings.console().listeners.as_ref(),
        }
    }
}

impl fmt::Display for ServiceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ServiceKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name.trim())).ok_or_else(
            || {
                let names = Vec::from_iter(Self::ALL.iter().map(|it| it.name())).join(", ");
                format!("there is no service named {name:?}; there are broker, {names}")
            },
        )
    }
}

/// Which services a node runs.
pub(crate) enum Choice<'a> {
    Named(&'a [ServiceKind]),
    /// Those whose listeners are set.
    Configured,
    /// All that can be had. One whose default port is busy is left out.
    All,
}

/// Their listeners are open, so that a busy port is known before anything else happens.
pub(crate) struct Bound(Vec<Waiting>);

struct Waiting {
    kind: ServiceKind,
    listeners: Vec<Listener>,
    /// Otherwise it is only a default, and the node starts without it if need be.
    is_insisted_on: bool,
}

/// Dropping it waits for the requests under way.
#[derive(Default)]
pub(crate) struct Running {
    servers: Vec<Server>,
    pub(crate) urls: Vec<(ServiceKind, String)>,
    pub(crate) answers: Vec<Answers>,
}

impl Bound {
    pub(crate) fn new(
        choice: &Choice<'_>,
        settings: &Settings,
        host: Option<&str>,
    ) -> Result<Self, ServiceError> {
        let mut bound = Vec::new();
        for &kind in ServiceKind::ALL {
            let ((name, title, port, is_built), set) = (kind.facts(), kind.listeners(settings));
            let is_insisted_on = match choice {
                Choice::Named(kinds) => kinds.contains(&kind),
                Choice::Configured | Choice::All => set.is_some(),
            };
            if !is_insisted_on && set.is_some_and(|it| !it.is_empty()) {
                warn!(
                    "`{name}.listeners` has no effect, because --services does not include {name}"
                );
            }
            let is_default = is_built && matches!(choice, Choice::All);
            if !is_insisted_on && !is_default {
                continue;
            }
            let (endpoints, security) = (
                set.cloned().unwrap_or(vec![default_endpoint(host, port)]),
                settings.security(name, None),
            );
            match endpoints
                .iter()
                .map(|it| Listener::bind(it, &security))
                .collect::<Result<Vec<_>, _>>()
            {
                Ok(none) if none.is_empty() => {}
                Ok(listeners) => bound.push(Waiting { kind, listeners, is_insisted_on }),
                Err(ListenError::Bind(address, cause))
                    if cause.kind() == ErrorKind::AddrInUse && !is_insisted_on =>
                {
                    warn!(
                        "this node has no {title}, because {address} is in use; choose another with {name}.listeners=http://HOST:PORT"
                    );
                }
                Err(error) => return Err(ServiceError::Listen(kind, error)),
            }
        }
        Ok(Self(bound))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn urls(&self) -> impl Iterator<Item = (ServiceKind, String)> {
        self.0.iter().flat_map(|it| it.listeners.iter().map(|listener| (it.kind, listener.url())))
    }

    /// The one that the settings name, or else this node's own, for which `own_login` serves.
    pub(crate) fn registry(
        &self,
        settings: &Settings,
        own_login: Option<(String, String)>,
    ) -> Result<Option<Registry>, ServiceError> {
        let own =
            self.urls().find(|it| it.0 == ServiceKind::Registry).map(|(_, url)| reachable(&url));
        let named =
            settings.services().schema_registry_url.as_ref().map(|it| it.expose().to_owned());
        let own_login = own_login.filter(|_| named.is_none());
        let Some(mut config) = named.or(own).map(RegistryConfig::new) else { return Ok(None) };
        let given = settings
            .services()
            .schema_registry_user_info
            .as_ref()
            .and_then(|it| it.expose().split_once(':'));
        if let Some((user, password)) = given.or(own_login.as_ref().map(|it| (&*it.0, &*it.1))) {
            config = config.with_password(user, password);
        }
        let security = settings.security(ServiceKind::Registry.name(), None);
        if let Some(path) = &security.ssl_truststore_location {
            config = config.with_truststore(
                path,
                security.ssl_truststore_password.as_ref().map(|it| it.expose()),
            );
        }
        Registry::with_config(&config).map(Some).map_err(ServiceError::RegistryUrl)
    }

    pub(crate) fn start(
        self,
        options: &Options,
        brokers: &Brokers<'_>,
        registry: Option<&Registry>,
        topics: &TopicHint,
    ) -> Result<Running, ServiceError> {
        let mut running = Running { urls: self.urls().collect(), ..Running::default() };
        for Waiting { kind, listeners, is_insisted_on } in self.0 {
            let server = match build(
                kind,
                &listeners,
                options,
                brokers,
                &Neighbours { registry, urls: &running.urls, topics },
            ) {
                Err(error @ ServiceError::Client(..)) if !is_insisted_on => {
                    warn!("this node has no {}, because of {error}", kind.title());
                    running.urls.retain(|it| it.0 != kind);
                    continue;
                }
                service => service?.start(listeners)?,
            };
            running.answers.push(server.answers());
            // Dropped in this order, so that each outlives those that call it.
            running.servers.insert(0, server);
        }
        Ok(running)
    }
}

/// What else runs in the process.
#[cfg_attr(not(feature = "sql"), allow(dead_code))]
struct Neighbours<'a> {
    registry: Option<&'a Registry>,
    urls: &'a [(ServiceKind, String)],
    topics: &'a TopicHint,
}

impl Neighbours<'_> {
    /// The one that a setting names, or else this node's own.
    #[cfg(any(feature = "console", feature = "sql"))]
    fn url_of(&self, kind: ServiceKind, named: Option<&moldau_config::Password>) -> Option<String> {
        named.map(|it| it.expose().into()).or(self
            .urls
            .iter()
            .find(|it| it.0 == kind)
            .map(|it| reachable(&it.1)))
    }
}

#[cfg_attr(not(feature = "connect"), allow(unused_variables))]
fn build(
    kind: ServiceKind,
    listeners: &[Listener],
    options: &Options,
    brokers: &Brokers<'_>,
    neighbours: &Neighbours<'_>,
) -> Result<Service<BrokerLogin>, ServiceError> {
    let (settings, failed) = (brokers.settings(), |error| ServiceError::Client(kind, error));
    let (client, login) =
        (brokers.client(kind).map_err(failed), brokers.login(kind).map_err(failed)?);
    match kind {
        #[cfg(feature = "registry")]
        ServiceKind::Registry => Ok(moldau_registry::service(&client?, login, settings.services())),
        #[cfg(feature = "rest")]
        ServiceKind::Rest => {
            Ok(moldau_rest::service(login, neighbours.registry.cloned(), settings.services()))
        }
        #[cfg(feature = "connect")]
        ServiceKind::Connect => {
            let worker = connect::options(listeners, options, brokers, neighbours);
            moldau_connect::service(&client?, login, worker)
                .map_err(|it| ServiceError::Settings(kind, it.to_string()))
        }
        #[cfg(feature = "sql")]
        ServiceKind::Sql => moldau_sql::service(
            &client?,
            login,
            sql::options(listeners, options, brokers, neighbours),
        )
        .map_err(|it| ServiceError::Settings(kind, it)),
        #[cfg(feature = "console")]
        ServiceKind::Console => {
            let (mut options, config) =
                (moldau_console::Options::new(settings), settings.console());
            options.connect_url =
                neighbours.url_of(ServiceKind::Connect, config.connect_url.as_ref());
            options.sql_url = neighbours.url_of(ServiceKind::Sql, config.sql_url.as_ref());
            (options.registry, options.own_login) =
                (neighbours.registry.cloned(), brokers.own_login());
            Ok(moldau_console::service(&client?, login, options))
        }
        #[allow(unreachable_patterns)]
        _ => Err(ServiceError::NotBuilt(kind)),
    }
}

/// A listener on every interface is reached on loopback.
fn reachable(url: &str) -> String {
    let parts =
        url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once(':')?)));
    match parts {
        Some((scheme, (host, port))) if is_wildcard(host.trim_matches(['[', ']'])) => {
            format!("{scheme}://localhost:{port}")
        }
        _ => url.into(),
    }
}

#[cfg(any(feature = "connect", feature = "sql"))]
fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The scheme, the host and the port under which other machines know it.
#[cfg(any(feature = "connect", feature = "sql"))]
fn advertised(listener: &Listener) -> (String, String, String) {
    let url = listener.url();
    let (scheme, address) = url.split_once("://").unwrap_or_default();
    let (host, port) = address.rsplit_once(':').unwrap_or_default();
    let host =
        if is_wildcard(host.trim_matches(['[', ']'])) { machine_name() } else { host.into() };
    (scheme.into(), host, port.into())
}
