//! What one worker's routes and tasks share.

use moldau_client::Client;
use moldau_client::consumer::ConsumerConfig;
use moldau_client::producer::ProducerConfig;
use moldau_config::{ConfigMap, ConnectConfig, Settings};
use moldau_formats::registry::Registry;
use moldau_service::{Table, TopicHint};
use tokio::sync::Notify;

use crate::catalog::Catalog;
use crate::config::whole_match;
use crate::plugin::names_class;
use crate::secrets::Vault;
use crate::status::{Board, Statuses};
use crate::{Error, NAME, Plugin, Result, Roots, plan};

/// What a worker is started with.
#[non_exhaustive]
pub struct Options {
    /// It reads the keys that begin with `connect.`.
    pub settings: Settings,
    /// The connectors that it offers. All workers of a group need the same.
    pub plugins: Vec<Plugin>,
    /// None by default.
    pub roots: Roots,
    /// For converters that name none.
    pub registry: Option<Registry>,
    /// `HOST:PORT`, as a task's status shows it.
    pub address: String,
    /// Differs from every other worker's, and stays the same across restarts.
    pub member: String,
    /// Until its topic of settings may exist, it makes no connection.
    pub topics: TopicHint,
}

pub(crate) struct Site {
    pub(crate) config: ConnectConfig,
    /// The worker's converters and clients, as a connector would set them.
    pub(crate) defaults: ConfigMap,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) vault: Vault,
    pub(crate) registry: Option<Registry>,
    pub(crate) address: String,
    pub(crate) member: String,
    pub(crate) topics: TopicHint,
    pub(crate) client: Client,
    pub(crate) catalog: Table<Catalog>,
    pub(crate) statuses: Table<Statuses>,
    pub(crate) board: Board,
    /// The worker has something to look at.
    pub(crate) news: Notify,
}

impl Options {
    /// With the address as the member's name, and no connectors.
    pub fn new(settings: &Settings, address: &str) -> Self {
        let (plugins, roots, registry) = Default::default();
        Self {
            settings: settings.clone(),
            plugins,
            roots,
            registry,
            address: address.into(),
            member: address.into(),
            topics: TopicHint::default(),
        }
    }
}

impl Site {
    pub(crate) fn new(client: &Client, options: Options) -> Result<Self> {
        let Options { settings, plugins, roots, registry, address, member, topics } = options;
        let config = settings.connect().clone();
        let mut defaults = ConfigMap::from([
            ("key.converter".into(), config.key_converter.clone()),
            ("value.converter".into(), config.value_converter.clone()),
        ]);
        for (key, value) in settings.static_values() {
            let own = key
                .strip_prefix(NAME)
                .and_then(|it| it.strip_prefix('.'))
                .and_then(|it| it.split_once('.'));
            let known = match own {
                Some(("producer", rest)) => ProducerConfig::KEYS
                    .contains(&rest)
                    .then(|| format!("producer.override.{rest}")),
                Some(("consumer", rest)) => ConsumerConfig::KEYS
                    .contains(&rest)
                    .then(|| format!("consumer.override.{rest}")),
                Some((part @ ("key" | "value"), rest)) => Some(format!("{part}.{rest}")),
                _ => continue,
            };
            match known {
                Some(known) => _ = defaults.insert(known, value.clone()),
                None => tracing::warn!("`{key}` has no effect in Moldau"),
            }
        }
        let transactional_id = format!("{}-configs", config.group_id);
        let site = Self {
            catalog: Table::new(client, &config.config_topic, &transactional_id),
            statuses: Table::new(client, &config.status_topic, &transactional_id),
            vault: Vault {
                roots,
                variables: whole_match("connect.env.pattern", &config.env_pattern)?,
            },
            client: client.clone(),
            board: Board::default(),
            news: Notify::new(),
            config,
            defaults,
            plugins,
            registry,
            address,
            member,
            topics,
        };
        plan::check_defaults(&site).map(|()| site)
    }

    pub(crate) fn plugin(&self, class: &str) -> Result<Plugin> {
        let is_named =
            |it: &&Plugin| it.classes.iter().any(|own| names_class(class.trim(), own, "Connector"));
        self.plugins.iter().find(is_named).copied().ok_or_else(|| {
            let names = self.plugins.iter().flat_map(|it| it.classes).filter_map(|it| it.rsplit('.').next());
            Error::setting(
                "connector.class",
                format!(
                    "there is no connector {class:?}; there are {}. Moldau cannot load Java, but Apache Kafka's \
                     worker runs beside it: see \"Java connectors\" in docs/connect.md",
                    Vec::from_iter(names).join(", ")
                ),
            )
        })
    }

    pub(crate) fn plugin_of(&self, values: &ConfigMap) -> Result<Plugin> {
        let class = values.get("connector.class");
        self.plugin(class.ok_or_else(|| Error::setting("connector.class", "it has to be set"))?)
    }

    /// A connector of an unknown class has one, whose status says so.
    pub(crate) fn task_count(&self, values: &ConfigMap) -> usize {
        self.plugin_of(values).map_or(1, |it| it.task_count(values))
    }
}
