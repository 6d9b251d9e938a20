use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use moldau_net::Dialer;
use moldau_wire::ErrorCode;
use moldau_wire::messages::MetadataTopic;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, timeout};

use crate::connection::Connection;
use crate::retry::Backoff;
use crate::{ClientConfig, Error, ErrorKind, Result};

/// A handle to a cluster, from which producers, consumers and admin clients are made. Clones share
/// what it knows.
///
/// ```
/// # #[tokio::main] async fn main() -> moldau_client::Result<()> {
/// # let node = moldau_testkit::TestNode::start();
/// let client = moldau_client::Client::connect(node.bootstrap_servers()).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    config: ClientConfig,
    dialer: Arc<Dialer>,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
pub(crate) struct Known {
    /// Addresses, by id.
    pub(crate) brokers: BTreeMap<i32, String>,
    pub(crate) topics: HashMap<String, (Arc<MetadataTopic>, Instant)>,
    /// By address, for requests that do not park.
    connections: HashMap<String, Connection>,
    /// The address that is asked whatever any broker can answer.
    usual: Option<String>,
}

impl Known {
    fn open_connection(&self, address: &str) -> Option<Connection> {
        self.connections.get(address).filter(|open| !open.is_closed()).cloned()
    }
}

impl Client {
    /// Connects with default settings to `HOST:PORT`, or several separated by commas.
    pub async fn connect(bootstrap_servers: &str) -> Result<Self> {
        Self::connect_with(ClientConfig::new(bootstrap_servers)).await
    }

    /// Fails at once if no bootstrap server answers, or one refuses the login. Later outages are
    /// ridden out.
    pub async fn connect_with(config: ClientConfig) -> Result<Self> {
        let client = Self::new(config)?;
        client.fetch_metadata(Some(&[]), false).await?;
        Ok(client)
    }

    /// Checks the settings, and leaves connecting to its first use. For a program that may start
    /// before its brokers.
    pub fn new(config: ClientConfig) -> Result<Self> {
        config.validate()?;
        let dialer = Arc::new(config.security.dialer()?);
        Ok(Self(Arc::new(Shared { config, dialer, known: Mutex::default() })))
    }

    /// The settings with which it connected.
    pub fn config(&self) -> &ClientConfig {
        &self.0.config
    }

    pub(crate) fn known(&self) -> MutexGuard<'_, Known> {
        self.0.known.lock()
    }

    /// Repeats `attempt` while it fails retriably, for the API timeout at most.
    pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let deadline = Instant::now() + self.config().api_timeout;
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Err(error) if error.is_retriable() && Instant::now() < deadline => {}
                outcome => return outcome,
            }
            self.turn_to_another_broker();
            tokio::time::sleep(backoff.next_pause()).await;
        }
    }

    /// For after a failure: the usual broker may be frozen, or cut off from its cluster and not
    /// know it. Returns whether there is another.
    pub(crate) fn turn_to_another_broker(&self) -> bool {
        let mut known = self.known();
        let others = known.brokers.values().filter(|at| known.usual.as_ref() != Some(at));
        let other = fastrand::choice(Vec::from_iter(others)).filter(|_| known.brokers.len() > 1);
        let Some(other) = other.cloned() else { return false };
        known.usual = Some(other);
        true
    }

    pub(crate) fn make_usual(&self, connection: &Connection) {
        self.known().usual = Some(connection.address().into());
    }

    /// A shared connection to whichever broker answers.
    pub(crate) async fn any_broker(&self) -> Result<Connection> {
        let usual = self.known().usual.clone();
        if let Some(connection) = usual.as_ref().and_then(|at| self.known().open_connection(at)) {
            return Ok(connection);
        }
        let bootstrap = bootstrap_addresses(&self.config().bootstrap_servers);
        let mut candidates: Vec<_> = bootstrap.map(|address| (address, BOOTSTRAP)).collect();
        candidates.extend(self.known().brokers.values().map(|at| (at.clone(), ADVERTISED)));
        candidates.sort_by_key(|(address, _)| usual.as_ref() != Some(address));
        let mut candidates = candidates.into_iter();
        let (mut attempts, mut first_failure) = (FuturesUnordered::new(), None);
        loop {
            if let Some((address, origin)) = candidates.next() {
                attempts.push(self.shared(address, origin));
            }
            match timeout(HEAD_START, attempts.next()).await {
                Ok(Some(Ok(connection))) => {
                    self.make_usual(&connection);
                    return Ok(connection);
                }
                Ok(Some(Err(error))) if error.kind() == ErrorKind::Authentication => {
                    return Err(error);
                }
                Ok(Some(Err(error))) => _ = first_failure.get_or_insert(error),
                Ok(None) => break,
                Err(_) => {}
            }
        }
        let empty =
            || Error::new(ErrorKind::Invalid, "`bootstrap.servers` is empty; give HOST:PORT");
        Err(first_failure.unwrap_or_else(empty))
    }

    /// A shared connection to one broker.
    pub(crate) async fn broker(&self, id: i32) -> Result<Connection> {
        self.shared(self.address_of(id)?, ADVERTISED).await
    }

    /// A new connection, for requests that park or must keep their order.
    pub(crate) async fn own_connection(&self, id: i32) -> Result<Connection> {
        Connection::open(&self.address_of(id)?, ADVERTISED, self.config(), &self.0.dialer).await
    }

    /// Keeps further requests off a shared connection that seems dead. Those under way go on.
    pub(crate) fn forget_connection(&self, id: i32) {
        if let Ok(address) = self.address_of(id) {
            self.known().connections.remove(&address);
        }
    }

    fn address_of(&self, id: i32) -> Result<String> {
        self.known().brokers.get(&id).cloned().ok_or_else(|| {
            Error::broker(
                ErrorCode::LEADER_NOT_AVAILABLE,
                "reach a leader",
                Some("there is none now"),
            )
        })
    }

    async fn shared(&self, address: String, origin: &str) -> Result<Connection> {
        let open = self.known().open_connection(&address);
        if let Some(connection) = open {
            return Ok(connection);
        }
        let connection = Connection::open(&address, origin, self.config(), &self.0.dialer).await?;
        self.known().connections.insert(address, connection.clone());
        Ok(connection)
    }
}

/// How long one address may stay silent before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const BOOTSTRAP: &str = "the bootstrap server is";
const ADVERTISED: &str = "the broker advertises";

/// Takes the forms that people paste: with a scheme, with spaces, or without a port.
fn bootstrap_addresses(list: &str) -> impl Iterator<Item = String> {
    list.split([',', ' ']).filter(|item| !item.is_empty()).map(|item| {
        let address = item.split_once("://").map_or(item, |(_, address)| address);
        let has_port = address.contains(':') && !address.ends_with(']');
        if has_port { address.to_owned() } else { format!("{address}:9092") }
    })
}
