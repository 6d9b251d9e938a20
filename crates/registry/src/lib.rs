//! The Schema Registry, with Confluent's HTTP API and its format of `_schemas`. Start at [`service`].
//!
//! The `catalog` is what the topic's `record`s add up to. `decide` turns a catalog and a wish into
//! further records, and knows nothing of HTTP or the brokers. The `routes` check rights and connect
//! the two through a [`Table`](moldau_service::Table), which gives all nodes' writes one order.
//!
//! Internal to Moldau: its API is not promised.

mod catalog;
mod content;
mod decide;
mod record;
mod refusal;
mod rights;
mod routes;
mod settings;
mod subject;

use moldau_client::Client;
use moldau_config::ServicesConfig;
use moldau_service::{BrokerLogin, Limits, Service, Table};

/// The service's name, and the first word of its settings.
pub const NAME: &str = "registry";

/// `client` is the service's own, with which it reads and writes its topic.
pub fn service(
    client: &Client,
    login: BrokerLogin,
    config: &ServicesConfig,
) -> Service<BrokerLogin> {
    let mut limits = Limits::default();
    // Every producer and consumer may keep a connection, and a schema grows as it is quoted.
    (limits.connections, limits.connections_per_address) = (4096, 1024);
    limits.body_bytes = 4 * moldau_formats::limits::SCHEMA_BYTES;
    let topic = &config.registry_topic;
    let registry = routes::Registry {
        table: Table::new(client, topic, &format!("moldau-registry-{topic}")),
        default_level: config.registry_compatibility,
    };
    Service::new(NAME, login, limits)
        .rewriting(routes::take_context)
        .routes(|| routes::all(registry))
}
