//! The keys of the SQL service.

use std::path::PathBuf;

use crate::admin::are_http;
use crate::endpoint::Endpoint;
use crate::key::{Key, declare_keys, key};
use crate::services::URLS;
use crate::{Password, Settings};

const DEFAULTS: &str = "sql.default.";
/// The service checks those itself.
static DEFAULT_KEY: Key = key("sql.default").of::<String>("The default of a property of queries.");

declare_keys! {
    /// The SQL service's settings.
    #[derive(Debug, Clone, PartialEq)]
    pub struct SqlConfig {
        /// Where SQL is served. When not set, it is `--host` with port 8088.
        listeners: Option<Vec<Endpoint>> = key("sql.listeners").only(URLS, are_http);
        /// The URL at which other nodes ask this one for its part of a table. When not set, it is the first
        /// listener's, with this machine's name in place of a wildcard.
        advertised_url: Option<String> = key("sql.advertised.url");
        /// The nodes with the same id share their streams, tables and queries.
        service_id: String = key("sql.service.id").default("default_").only("up to 30 of a-z A-Z 0-9 . _ -", |it: &str| {
            it.len() <= 30 && it.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        });
        /// Where queries keep their stores. When not set, it is `sql` in the data directory, or `moldau-state`
        /// on a node without a broker.
        state_dir: Option<PathBuf> = key("sql.state.dir");
        /// The most memory for one query's stores and their caches.
        query_memory_bytes: i64 = key("sql.query.memory.bytes").default("67108864").at_least(1 << 20);
        /// The most push queries, and pull queries that read a topic, that one node runs at once.
        max_push_queries: i32 = key("sql.max.push.queries").default("100").at_least(0);
        /// After this long without a heartbeat, other nodes take over a node's share of each query.
        session_timeout_ms: i32 = key("sql.session.timeout.ms").default("10000").at_least(2000);
        /// The Connect worker for statements about connectors, which gets each caller's login. When not set,
        /// it is this node's own.
        connect_url: Option<Password> = key("sql.connect.url");
    }
}

pub(crate) fn default_key(name: &str) -> Option<&'static Key> {
    name.starts_with(DEFAULTS).then_some(&DEFAULT_KEY)
}

impl Settings {
    /// Each `sql.default.PROPERTY`, as its property and value.
    pub fn sql_properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.static_values()
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(DEFAULTS)?, value.as_str())))
    }
}
