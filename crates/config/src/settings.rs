//! The layers of settings, and the values that result from them.

use std::sync::Arc;

use crate::key::{Case, Key};
use crate::validate::{check_node, declared_broker_key};
use crate::{
    AccessConfig, AdminConfig, BrokerConfig, ConfigError, ConfigMap, LimitsConfig, ServicesConfig,
    TopicConfig, broker_key,
};

/// The layer that a value comes from, strongest first. `source as i8` is its number in
/// DescribeConfigs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Topic = 1,
    Group = 8,
    /// Set at run time for this broker.
    DynamicBroker = 2,
    /// Set at run time for every broker.
    DynamicCluster = 3,
    /// Set when the node started.
    Static = 4,
    Default = 5,
}

/// A node's settings at one moment. Immutable, and cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Settings(Arc<Resolved>);

#[derive(Debug, Default)]
struct Resolved {
    layers: Layers,
    broker: BrokerConfig,
    access: AccessConfig,
    limits: LimitsConfig,
    admin: AdminConfig,
    services: ServicesConfig,
    connect: crate::ConnectConfig,
    sql: crate::SqlConfig,
    console: crate::ConsoleConfig,
    topic_defaults: TopicConfig,
}

/// Holds only declared keys with canonical values.
#[derive(Default)]
pub(crate) struct Layers {
    per_broker: ConfigMap,
    cluster_wide: ConfigMap,
    at_start: ConfigMap,
}

impl Settings {
    /// Checks a node's static settings, alone and together.
    pub fn new(at_start: &ConfigMap) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        for (name, value) in at_start {
            let value = declared_broker_key(name)?.canonical(value, Case::Any)?;
            layers.at_start.insert(name.clone(), value);
        }
        let settings = Self::resolve(layers);
        check_node(&settings)?;
        Ok(settings)
    }

    /// The same static settings under these dynamic ones, which replace any earlier ones.
    ///
    /// Entries that [`validate_broker`](crate::validate_broker) would refuse are passed over: another
    /// release may have stored them, and that must not stop a node.
    pub fn with_dynamic(&self, cluster_wide: &ConfigMap, per_broker: &ConfigMap) -> Self {
        Self::resolve(Layers {
            per_broker: usable_dynamic(per_broker),
            cluster_wide: usable_dynamic(cluster_wide),
            at_start: self.static_values().clone(),
        })
    }

    /// What was set when the node started.
    pub fn static_values(&self) -> &ConfigMap {
        &self.0.layers.at_start
    }

    pub fn broker(&self) -> &BrokerConfig {
        &self.0.broker
    }

    pub fn access(&self) -> &AccessConfig {
        &self.0.access
    }

    pub fn limits(&self) -> &LimitsConfig {
        &self.0.limits
    }

    pub fn admin(&self) -> &AdminConfig {
        &self.0.admin
    }

    pub fn services(&self) -> &ServicesConfig {
        &self.0.services
    }

    pub fn console(&self) -> &crate::ConsoleConfig {
        &self.0.console
    }

    pub fn sql(&self) -> &crate::SqlConfig {
        &self.0.sql
    }

    pub fn connect(&self) -> &crate::ConnectConfig {
        &self.0.connect
    }

    /// The settings of a topic with these overrides. As with dynamic settings, an entry that
    /// [`validate_topic`](crate::validate_topic) would refuse is passed over.
    pub fn topic(&self, overrides: &ConfigMap) -> TopicConfig {
        if overrides.is_empty() {
            return self.0.topic_defaults.clone();
        }
        TopicConfig::read(|key| {
            override_of(key, overrides).or_else(|| self.layers().inherited(key))
        })
    }

    pub(crate) fn layers(&self) -> &Layers {
        &self.0.layers
    }

    fn resolve(layers: Layers) -> Self {
        Self(Arc::new(Resolved {
            broker: BrokerConfig::read(|key| layers.effective(key)),
            access: AccessConfig::read(|key| layers.effective(key)),
            limits: LimitsConfig::read(|key| layers.effective(key)),
            admin: AdminConfig::read(|key| layers.effective(key)),
            services: ServicesConfig::read(|key| layers.effective(key)),
            connect: crate::ConnectConfig::read(|key| layers.effective(key)),
            sql: crate::SqlConfig::read(|key| layers.effective(key)),
            console: crate::ConsoleConfig::read(|key| layers.effective(key)),
            topic_defaults: TopicConfig::read(|key| layers.inherited(key)),
            layers,
        }))
    }
}

/// Only the keys, since some values are passwords.
impl std::fmt::Debug for Layers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.strongest_first().map(|(_, layer)| layer.keys())).finish()
    }
}

impl Layers {
    pub(crate) fn strongest_first(&self) -> [(Source, &ConfigMap); 3] {
        [
            (Source::DynamicBroker, &self.per_broker),
            (Source::DynamicCluster, &self.cluster_wide),
            (Source::Static, &self.at_start),
        ]
    }

    /// What a broker key is set to under its own name or, failing that, under a fallback's.
    pub(crate) fn effective(&self, key: &Key) -> Option<String> {
        let own = self.strongest_first().into_iter().find_map(|(_, layer)| layer.get(key.name));
        own.cloned().or_else(|| {
            key.fallbacks.iter().find_map(|fallback| {
                Some(scale(self.at_start.get(fallback.key.name)?, fallback.factor))
            })
        })
    }

    /// What the broker's settings make of a topic or group key.
    pub(crate) fn inherited(&self, key: &Key) -> Option<String> {
        self.effective(broker_key(key.broker_name?)?)
    }
}

pub(crate) fn override_of(key: &Key, overrides: &ConfigMap) -> Option<String> {
    key.canonical(overrides.get(key.name)?, Case::Exact).ok()
}

fn usable_dynamic(map: &ConfigMap) -> ConfigMap {
    let usable = |name: &String| {
        let key = broker_key(name).filter(|key| key.dynamic)?;
        Some((name.clone(), override_of(key, map)?))
    };
    map.keys().filter_map(usable).collect()
}

/// Converts to a finer unit. -1 means "no limit" in every unit.
fn scale(value: &str, factor: i64) -> String {
    match value.parse::<i64>() {
        Ok(number) if factor > 1 && number > 0 => number.saturating_mul(factor).to_string(),
        _ => value.to_owned(),
    }
}
