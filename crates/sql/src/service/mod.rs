//! ksqlDB's REST API. Any node takes any request.
//!
//! The `routes` pass statements to `commands`, which edit the catalog, and the `supervisor` of each node runs
//! all the persistent queries in it. A query that a client waits for is `passing`: it has a thread, and ends
//! with its request.

mod brokers;
mod commands;
mod connectors;
mod descriptions;
mod feed;
mod inserts;
mod listings;
mod log;
mod passing;
mod print;
mod pull;
mod push;
mod replies;
mod routes;
mod supervisor;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use moldau_client::Client;
use moldau_config::{Settings, SqlConfig};
use moldau_expr::Functions;
use moldau_formats::registry::Registry;
use moldau_service::{BrokerLogin, Limits, Person, Service, Table, TopicHint};
use parking_lot::Mutex;

pub(crate) use self::brokers::{Brokers, RegistrySchemas};
pub(crate) use self::feed::Feed;
use crate::catalog::Catalog;
use crate::error::{Kind, Result};
use crate::properties::Properties;
use crate::statements::{Choices, Context};
use crate::world::SharedSchemas;

/// A script may have many statements, and each may wait for a topic.
const REPLY_TIME: Duration = Duration::from_secs(120);

/// What the service gets from its node.
#[non_exhaustive]
pub struct Options {
    /// The built-in ones by default. All nodes need the same.
    pub functions: Functions,
    pub registry: Option<Registry>,
    /// Where statements about connectors go.
    pub connect_url: Option<String>,
    /// Where persistent queries keep their stores.
    pub state_dir: PathBuf,
    /// Until its command topic may exist, it makes no connection.
    pub topics: TopicHint,
    url: String,
    settings: Settings,
}

impl Options {
    /// Other nodes reach this one at `url`.
    pub fn new(settings: &Settings, url: &str) -> Self {
        let state_dir = settings.sql().state_dir.clone().unwrap_or("moldau-state".into());
        Self {
            functions: Functions::built_in(),
            registry: None,
            connect_url: None,
            state_dir,
            topics: TopicHint::default(),
            url: url.into(),
            settings: settings.clone(),
        }
    }
}

/// This node's part of the service.
struct Node {
    options: Options,
    client: Client,
    catalog: Table<Catalog>,
    defaults: Properties,
    /// With the service's own login.
    schemas: SharedSchemas,
    log: log::ProcessingLog,
    queries: supervisor::Queries,
    passing: Mutex<BTreeMap<String, passing::Entry>>,
    /// The latest commands that this node has taken: their ids and statuses.
    history: Mutex<VecDeque<(String, serde_json::Value)>>,
    web: moldau_net::WebClients,
}

/// One request.
#[derive(Clone)]
struct Call {
    node: Arc<Node>,
    person: Person,
    world: Arc<Brokers>,
    is_over_http2: bool,
}

/// `client` is the service's own, with which the persistent queries run. Fails for a property that is not valid.
pub fn service(
    client: &Client,
    login: BrokerLogin,
    options: Options,
) -> Result<Service<BrokerLogin>, String> {
    let (mut defaults, id) = (Properties::default(), &options.settings.sql().service_id);
    for (key, value) in options.settings.sql_properties() {
        defaults.set(key, value)?.inspect(|warning| tracing::warn!("{warning}"));
    }
    let (log, writing) = log::start(client, &format!("{id}ksql_processing_log"));
    let name = command_topic(options.settings.sql());
    let node = Arc::new(Node {
        client: client.clone(),
        catalog: Table::new(client, &name, &name),
        defaults,
        schemas: Arc::new(RegistrySchemas(options.registry.clone())),
        log,
        queries: Default::default(),
        passing: Mutex::default(),
        history: Mutex::default(),
        web: moldau_net::WebClients::new(options.settings.security(crate::NAME, None)),
        options,
    });
    let mut limits = Limits::default();
    (limits.reply_time, limits.http2_streams) = (REPLY_TIME, 100);
    (limits.connections, limits.connections_per_address) = (4096, 1024);
    let (supervising, leaving) =
        (supervisor::run(Arc::clone(&node)), supervisor::stop(Arc::clone(&node)));
    let shared = Arc::clone(&node);
    let service = Service::new(crate::NAME, login, limits)
        .open_routes(move || routes::open(&shared))
        .routes(move || routes::guarded(&node));
    Ok(service
        .alongside(async move { _ = tokio::join!(supervising, writing) })
        .before_stopping(leaving))
}

fn command_topic(config: &SqlConfig) -> String {
    format!("_moldau-sql-{}commands", config.service_id)
}

impl Node {
    fn config(&self) -> &SqlConfig {
        self.options.settings.sql()
    }
}

impl Call {
    fn context<'a>(&'a self, catalog: &'a Catalog, choices: &'a Choices) -> Context<'a> {
        Context::new(
            catalog,
            &*self.world,
            &self.node.options.functions,
            choices,
            &self.node.defaults,
        )
    }

    /// To another service or node, with the caller's login.
    fn request(
        &self,
        method: reqwest::Method,
        base: &str,
        path: &[&str],
    ) -> Result<reqwest::RequestBuilder> {
        let request = self
            .node
            .web
            .request(method, base, path, "")
            .map_err(crate::error::invalid)?
            .header("content-type", "application/json");
        Ok(self
            .person
            .authorization()
            .into_iter()
            .fold(request, |request, it| request.header("authorization", it)))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        tokio::task::spawn_blocking(move || work(&call)).await.map_err(|_| {
            Kind::Failed.error("this statement has met a bug; please report it, with the log")
        })?
    }
}
